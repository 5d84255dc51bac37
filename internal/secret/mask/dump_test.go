package mask_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/gatehouse/internal/testutil/testenv"
)

// TestMask_Dumps masks the output of the real programs, with the secret at several alignments.
func TestMask_Dumps(t *testing.T) {
	const before, after = "beef cafe dead 12 ab 0123 4567 89", "\nPORT=80\nHOST=localhost\nMODE=development\n"
	masker := newMasker()
	for _, command := range []string{
		"xxd", "xxd -g1 -u", "xxd -e", "xxd -c8", "xxd -g8", "hexdump", "hexdump -C", "hexdump -c",
		"od", "od -x", "od -b", "od -c", "od -t x1", "od -t x4", "od -An -t x1", "od -An -t x4", "od -An -c", "od -Ax -t x1", "od -t x1 -c",
	} {
		t.Run(command, func(t *testing.T) {
			argv := strings.Fields(command)
			testenv.RequireProgram(t, argv[0])
			runDump := func(input string) string {
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Env, cmd.Stdin = []string{"LC_ALL=C"}, strings.NewReader(input)
				out, err := cmd.Output()
				if err != nil {
					t.Fatal(err)
				}
				return string(out)
			}
			for _, i := range []int{0, 3, 4, 9, 14} {
				prefix, suffix := before[:i*2], after[:i%2*len(after)]
				text := runDump(prefix + mailerValue + suffix)
				harmless := runDump(prefix + "abcdefghijklmnopqrstuvwxyz012345"[:len(mailerValue)] + suffix)
				got := masker.Mask(text)
				// What remains must be the same whatever the value.
				head, tail, isMasked := strings.Cut(got, "[REDACTED:MAILER]")
				if !isMasked || !strings.HasPrefix(harmless, head) || !strings.HasSuffix(harmless, tail) {
					t.Fatalf("masked\n%s\nas\n%s", text, got)
				}
				if masker.Mask(harmless) != harmless {
					t.Errorf("changed\n%s", harmless)
				}
				if streamed := maskStream(t, masker, slices.Collect(slices.Chunk([]byte(text), 1+i%3*i))...); streamed != got {
					t.Fatalf("streamed\n%s\nwant\n%s", streamed, got)
				}
			}
		})
	}
}
