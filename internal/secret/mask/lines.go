package mask

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"example.com/gatehouse/internal/secret/known"
)

// A lineSet finds the known secrets that are masked only as a whole line. It is sorted by value.
type lineSet []*known.Secret

func newLineSet(secrets []*known.Secret) lineSet {
	slices.SortStableFunc(secrets, func(a, b *known.Secret) int { return strings.Compare(a.Value, b.Value) })
	return secrets
}

// find returns the lines of text that are in s.
func (s lineSet) find(text string) (matches []Match) {
	if len(s) == 0 {
		return nil
	}
	lineStart := 0
	for line := range strings.Lines(text) {
		content := trimLineEnd(line)
		for start, secret := range s.findExtensions(content) {
			if secret.Value == content[start:] {
				matches = append(matches, Match{lineStart + start, lineStart + len(content), WholeLine, secret.Name, secret.File})
				break
			}
		}
		lineStart += len(line)
	}
	return matches
}

// findIncomplete returns the offset from which appended text could make the last line of text one
// of s, or len(text).
func (s lineSet) findIncomplete(text string) int {
	lineStart := strings.LastIndexByte(text, '\n') + 1
	for start := range s.findExtensions(trimLineEnd(text[lineStart:])) {
		return lineStart + start
	}
	return len(text)
}

func trimLineEnd(line string) string { return strings.TrimRight(line, " \t\r\n") }

// findExtensions yields each offset at which the content of line may start, with the first secret
// that starts with that content.
func (s lineSet) findExtensions(line string) iter.Seq2[int, *known.Secret] {
	return func(yield func(int, *known.Secret) bool) {
		for start := max(len(line)-known.MaxLineLength, 0); start < len(line) && len(s) > 0; start++ {
			if start > 0 && isAlnum(line[start-1]) {
				continue
			}
			i, _ := slices.BinarySearchFunc(s, line[start:], func(secret *known.Secret, text string) int { return strings.Compare(secret.Value, text) })
			if i < len(s) && strings.HasPrefix(s[i].Value, line[start:]) && isLinePrefix(line[:start], s[i].File) && !yield(start, s[i]) {
				return
			}
		}
	}
}

// isLinePrefix reports whether prefix is only what grep, cat -n or diff adds to a line of file.
func isLinePrefix(prefix, file string) bool {
	const maxNumbersLength = 64
	tailStart := max(len(prefix)-maxNumbersLength, 0)
	head := prefix[:tailStart+len(strings.TrimRight(prefix[tailStart:], " \t\x00\ufeff0123456789:-+<>|→"))]
	return head == "" || head != prefix && strings.HasSuffix(head, strings.TrimRight(filepath.Base(file), "0123456789-"))
}
