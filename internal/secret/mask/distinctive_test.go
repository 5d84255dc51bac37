package mask

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/gatehouse/internal/secret/known"
)

func TestDistinctiveSet_ExcerptMissesNoEncodingOfLongSecret(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := append(strings.Split("abcXYZ019+/=$'<\"é語😀 \n", ""), "\x80", "\xe8")
	for range 200 {
		secret, characters := &known.Secret{Name: "KEY"}, alphabet[:9+random.IntN(len(alphabet)-8)]
		for length := maxEagerLength + random.IntN(100); len(secret.Value) <= length; {
			secret.Value += characters[random.IntN(len(characters))]
		}
		set := newDistinctiveSet([]*known.Secret{secret})
		for _, form := range listEncodings(secret.Value) {
			if got, want := set.find("> "+form), (Match{2, 2 + len(form), Known, "KEY", ""}); !slices.Contains(got, want) {
				t.Fatalf("the form %q of %q: got %v, want %v", form, secret.Value, got, want)
			}
		}
	}
}
