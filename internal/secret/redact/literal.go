package redact

import (
	"encoding/binary"
	"iter"
	"strings"
)

// addLiteralMatches returns the union of matches and every occurrence of secrets in text.
func addLiteralMatches(text string, secrets []string, matches Matches) Matches {
	// Below these sizes, a pass for each secret is faster than building an index.
	const minIndexedSecrets, minIndexedTextLength = 4, 4 << 10
	var literalMatches Matches
	addUncovered := func(occurrences iter.Seq[Match]) {
		rest := matches
		for m := range occurrences {
			for len(rest) > 0 && rest[0].End < m.End {
				rest = rest[1:]
			}
			if len(rest) == 0 || rest[0].Start > m.Start {
				literalMatches = appendDoubling(literalMatches, m)
			}
		}
	}
	if len(secrets) >= minIndexedSecrets && len(text) >= minIndexedTextLength {
		addUncovered(findLiterals(text, secrets))
	} else {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				addUncovered(findLiteral(text, secret))
			}
		}
	}
	return matches.union(literalMatches.sortAndMerge())
}

// findLiteral yields the occurrences of secret in text that do not overlap each other.
func findLiteral(text, secret string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for end := 0; ; {
			i := strings.Index(text[end:], secret)
			if end += i + len(secret); i < 0 || !yield(Match{end - len(secret), end}) {
				return
			}
		}
	}
}

// findLiterals is findLiteral for all of secrets in one pass, in the order of the end offsets. It
// indexes the last minSecretLength bytes of each, where the tokens of one vendor differ.
func findLiterals(text string, secrets []string) iter.Seq[Match] {
	const hashBits, multiplier = 14, 0x9e3779b1 // Fibonacci hashing
	hashSuffix := func(s string) uint32 {
		return binary.LittleEndian.Uint32([]byte(s[len(s)-minSecretLength:])) * multiplier >> (32 - hashBits)
	}
	return func(yield func(Match) bool) {
		// Entry 1+i is secrets[i], and entry 0 ends the list of a bucket.
		buckets, next, lastEnds := new([1 << hashBits]uint16), make([]uint16, 1+len(secrets)), make([]int, 1+len(secrets))
		for i, secret := range secrets {
			bucket := &buckets[hashSuffix(secret)]
			next[1+i], *bucket = *bucket, uint16(1+i)
		}
		for end := minSecretLength; end <= len(text); end++ {
			for entry := buckets[hashSuffix(text[:end])]; entry != 0; entry = next[entry] {
				if secret := secrets[entry-1]; strings.HasSuffix(text[lastEnds[entry]:end], secret) {
					if lastEnds[entry] = end; !yield(Match{end - len(secret), end}) {
						return
					}
				}
			}
		}
	}
}
