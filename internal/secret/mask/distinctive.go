package mask

import (
	"slices"
	"sync"
	"unicode/utf8"

	"example.com/gatehouse/internal/secret/known"
)

const (
	// maxEagerLength is the length above which a secret is encoded only once a text may hold it.
	// Encoding a user's private keys would otherwise be a tenth of each hook's run time.
	maxEagerLength = 128
	excerptLength  = 24
)

// A distinctiveSet finds known secrets in all of their encodings.
type distinctiveSet struct {
	// initial has an excerpt in place of each long secret. Every encoding of a secret contains an
	// encoding of its excerpt.
	initial     *patternSet
	getComplete func() *patternSet
}

// excerptMarker is the source of the patterns that are encodings of an excerpt.
var excerptMarker = known.Secret{Name: "\x00excerpt"}

func newDistinctiveSet(secrets []*known.Secret) distinctiveSet {
	var patterns []pattern
	hasExcerpt := false
	for _, s := range secrets {
		if len(s.Value) <= maxEagerLength {
			patterns = appendPatterns(patterns, s, listEncodings(s.Value))
		} else {
			patterns = appendPatterns(patterns, &excerptMarker, listEncodings(cutExcerpt(s.Value)))
			patterns, hasExcerpt = appendPatterns(patterns, s, nil), true
		}
	}
	initial := newPatternSet(patterns)
	return distinctiveSet{initial, sync.OnceValue(func() *patternSet {
		if !hasExcerpt {
			return initial
		}
		var patterns []pattern
		for _, s := range secrets {
			patterns = appendPatterns(patterns, s, listEncodings(s.Value))
		}
		return newPatternSet(patterns)
	})}
}

// cutExcerpt returns whole characters from the middle of value, where keys of one format differ.
func cutExcerpt(value string) string {
	findRuneStart := func(index int) int {
		for end := index + utf8.UTFMax - 1; index < end && !utf8.RuneStart(value[index]); {
			index++
		}
		return index
	}
	start := findRuneStart(len(value) / 2)
	return value[start:findRuneStart(start+excerptLength)]
}

// find returns the secrets in text, in no order. They may overlap.
func (d distinctiveSet) find(text string) []Match {
	matches := findUnwrapped(d.initial, text)
	if slices.ContainsFunc(matches, func(m Match) bool { return m.Name == excerptMarker.Name }) {
		return findUnwrapped(d.getComplete(), text)
	}
	return matches
}

// findUnwrapped is [patternSet.find], and also finds a pattern that is wrapped over several lines.
func findUnwrapped(patterns *patternSet, text string) []Match {
	if patterns.isEmpty() {
		return nil
	}
	matches := patterns.find(text)
	for start, end := range findWrappedRegions(text, patterns.maxLength+minWrappedLineLength) {
		joined := joinWrappedLines(text[start:end])
		for _, match := range joined.mapMatches(patterns.find(joined.text)) {
			match.Start, match.End = start+match.Start, start+match.End
			matches = append(matches, match)
		}
	}
	return matches
}
