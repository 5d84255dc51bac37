package journal

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/text/digest"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCall(id, command string) gate.Call {
	return gate.Call{ID: id, Tool: "bash", Dir: "/project", Input: fmt.Appendf(nil, `{"command":%q}`, command)}
}

func assertFacts(t *testing.T, j Journal, call gate.Call, want effect.ConversationFacts) {
	t.Helper()
	if got, err := j.Observe(call); got != want || err != nil {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func forEachStore(t *testing.T, test func(*testing.T, Store)) {
	t.Run("files", func(t *testing.T) { test(t, NewFiles(t.TempDir())) })
	t.Run("memory", func(t *testing.T) { test(t, &Memory{}) })
}

func TestJournal_CountsRepeatsAndKeepsTaint(t *testing.T) {
	forEachStore(t, func(t *testing.T, store Store) {
		j, ls, pwd := Journal{store, "a"}, newCall("", "ls"), newCall("", "pwd")
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { requireNoError(t, j.Begin(ls, ls, CallEntry{DecisionID: "d"})) })
		}
		wg.Wait()
		assertFacts(t, j, ls, effect.ConversationFacts{RepeatCount: 50})
		assertFacts(t, j, pwd, effect.ConversationFacts{})
		requireNoError(t, j.SetInjectionTaint())
		requireNoError(t, j.ResetRepeatCount())
		assertFacts(t, j, ls, effect.ConversationFacts{IsTainted: true})
		assertFacts(t, Journal{store, "b"}, ls, effect.ConversationFacts{})
	})
}

func TestComplete_MatchesDecisionOnce(t *testing.T) {
	forEachStore(t, func(t *testing.T, store Store) {
		j := Journal{store, "a"}
		first, second, withoutID := newCall("1", "ls"), newCall("2", "ls"), newCall("", "cd src")
		for id, call := range map[string]gate.Call{"first": first, "second": second, "third": withoutID} {
			requireNoError(t, j.Begin(call, call, CallEntry{DecisionID: id}))
		}
		withoutID.Dir += "/src"
		for _, step := range []struct {
			call gate.Call
			want string
		}{{second, "second"}, {first, "first"}, {first, ""}, {withoutID, "third"}, {newCall("3", "ls"), ""}} {
			if entry, err := j.Complete(step.call, gate.Ran, 3); entry.DecisionID != step.want || err != nil {
				t.Errorf("call %q completed decision %q, %v; want %q", step.call.ID, entry.DecisionID, err, step.want)
			}
		}
	})
}

// The values are large enough for the log to be compacted several times.
func TestFiles_AgreesWithMapAndStaysBounded(t *testing.T) {
	store, want, random := NewFiles(t.TempDir()), map[string]string{}, rand.New(rand.NewPCG(1, 2))
	for i := range 6000 {
		r := Record{Key: fmt.Sprint("key", random.IntN(3000)), Value: fmt.Sprint(i)}
		want[r.Key] = r.Value
		requireNoError(t, store.Append("a", r, Record{Key: fmt.Sprint(callPrefix, i), Value: strings.Repeat("x", 4000)}))
	}
	for key, value := range want {
		if got, err := store.Get("a", key); err != nil || got[0].Value != value {
			t.Fatalf("%s is %+v, %v; want %s", key, got, err, value)
		}
	}
	info, err := os.Stat(filepath.Join(store.dir, digest.Strings("a")+logExtension))
	requireNoError(t, err)
	if info.Size() > compactionSize {
		t.Errorf("the log has %d bytes", info.Size())
	}
}

func TestFiles_DamageCountsAsTaint(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"log overwritten": func(path string) error { return os.WriteFile(path+logExtension, make([]byte, 4096), 0o600) },
		"log truncated":   func(path string) error { return os.Truncate(path+logExtension, 10) },
		"index deleted":   func(path string) error { return os.Remove(path + indexExtension) },
	} {
		t.Run(name, func(t *testing.T) {
			store, call := NewFiles(t.TempDir()), newCall("1", "ls")
			j := Journal{store, "a"}
			requireNoError(t, j.Begin(call, call, CallEntry{DecisionID: "d"}))
			requireNoError(t, damage(filepath.Join(store.dir, digest.Strings("a"))))
			if facts, err := j.Observe(call); !facts.IsTainted || err == nil {
				t.Fatalf("got %+v, %v", facts, err)
			}
			requireNoError(t, j.Begin(call, call, CallEntry{DecisionID: "d"}))
			assertFacts(t, j, call, effect.ConversationFacts{IsTainted: true, RepeatCount: 1})
		})
	}
}

func TestFiles_IgnoresLineOfKilledWriter(t *testing.T) {
	store, call := NewFiles(t.TempDir()), newCall("1", "ls")
	j := Journal{store, "a"}
	requireNoError(t, j.Begin(call, call, CallEntry{DecisionID: "d"}))
	log, err := os.OpenFile(filepath.Join(store.dir, digest.Strings("a")+logExtension), os.O_WRONLY|os.O_APPEND, 0)
	requireNoError(t, err)
	defer log.Close()
	_, err = log.WriteString("\n1234\t0\t0\trep")
	requireNoError(t, err)
	requireNoError(t, j.Begin(call, call, CallEntry{DecisionID: "d"}))
	assertFacts(t, j, call, effect.ConversationFacts{RepeatCount: 2})
}

func TestFiles_MigratesConversationsV1(t *testing.T) {
	store, call := NewFiles(t.TempDir()), newCall("1", "ls")
	path := filepath.Join(store.legacyDir, digest.Strings("a"))
	requireNoError(t, os.MkdirAll(store.legacyDir, 0o700))
	requireNoError(t, os.WriteFile(path+".mark", nil, 0o600))
	requireNoError(t, os.WriteFile(path+".count", []byte(digestCall(call)+"++"), 0o600))
	j := Journal{store, "a"}
	assertFacts(t, j, call, effect.ConversationFacts{IsTainted: true, RepeatCount: 3})
	requireNoError(t, j.Begin(call, call, CallEntry{DecisionID: "d"}))
	assertFacts(t, j, call, effect.ConversationFacts{IsTainted: true, RepeatCount: 4})
}

func FuzzParseLine(f *testing.F) {
	f.Add(strings.TrimSuffix(string(appendLine(nil, Record{"call:a", CallEntry{Changes: []Change{{Path: "/a"}}}.encode(), 1}, 7)), "\n"))
	f.Fuzz(func(t *testing.T, line string) {
		_, _ = decodeCallEntry(line)
		decodePathRecord(line)
		value := strings.ReplaceAll(line, "\n", "")
		encoded := string(appendLine(nil, Record{"key", value, 2}, 3))
		if r, next, err := parseLine(encoded[:len(encoded)-1]); r != (Record{"key", value, 2}) || next != 3 || err != nil {
			t.Errorf("%q was read as %+v, %d, %v", value, r, next, err)
		}
	})
}
