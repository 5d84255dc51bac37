package grant

import (
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/sandbox"
)

func TestStore_ConsumesNewestUnexpiredGrantOnce(t *testing.T) {
	store, key := NewStore(t.TempDir()), Key{"conversation", "/project", "make"}
	synctest.Test(t, func(t *testing.T) {
		for index, lifetime := range []time.Duration{PromptLifetime, PromptLifetime, Lifetime} {
			if err := store.Add(key, &Grant{DecisionID: string(rune('a' + index))}, lifetime); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Hour)
		}
		var actual []string
		for _, k := range []Key{{"other", key.Dir, key.Command}, {key.Conversation, "/other", key.Command}, key, key, key} {
			if g, _ := store.Consume(k); g != nil {
				actual = append(actual, k.Conversation+k.Dir+":"+g.DecisionID)
			}
		}
		if expected := []string{"conversation/project:b", "conversation/project:a"}; !slices.Equal(actual, expected) {
			t.Errorf("consumed %q, expected %q", actual, expected)
		}
	})
}

func TestDerive_NamesOnlyCredentialUsers(t *testing.T) {
	var effects effect.List
	for index, argv := range [][]string{{"npm", "test"}, {"git", "status"}, {"ssh", "-V"}, {"./tool"}} {
		effects = append(effects, effect.Effect{ID: effect.ID(index + 1), Kind: effect.Run, Target: effect.Target{Name: argv[0]}, Argv: argv})
	}
	rights := Derive(&gate.Decision{Verdict: gate.Allow, Effects: effects}).BuildRights("/home/user")
	var actual []string
	for _, credential := range slices.Concat(rights.Credentials, rights.Sockets) {
		for _, program := range credential.Programs {
			actual = append(actual, program+":"+credential.Path)
		}
	}
	if expected := []string{"ssh:/home/user/.ssh"}; !slices.Equal(actual, expected) || rights.Intermediaries != nil || rights.Unconfined {
		t.Errorf("rights are %+v, expected only %q", rights, expected)
	}
}

func TestStore_RejectsRestrictionWithNUL(t *testing.T) {
	g := &Grant{Egress: sandbox.Egress{Only: [][]string{{"listed.invalid", "a\x00b"}}}}
	if err := NewStore(t.TempDir()).Add(Key{}, g, Lifetime); err == nil {
		t.Error("a grant was stored without its egress list")
	}
}

func FuzzDecode(f *testing.F) {
	seed, _ := (&Grant{DecisionID: "a", Trees: []string{"/a", "/\xff"}, Unconfined: true}).encode()
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if g, err := decode(data); err == nil {
			encoded, _ := g.encode()
			if again, err := decode(encoded); err != nil || !reflect.DeepEqual(g, again) {
				t.Errorf("%+v was decoded as %+v: %v", g, again, err)
			}
		}
	})
}
