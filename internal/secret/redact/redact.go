// Package redact finds secrets in text and in JSON, and replaces them.
//
// [Find] and [Text] are for logs and approval requests, and prefer a false positive to a miss.
// [Detect] also reports which matches have the shape of a credential, for text that an agent
// reads and then edits. Every search takes linear time, and none uses a regular expression.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Marker is the replacement text for a secret.
const Marker = "[REDACTED]"

// A Match is the range of bytes that a secret occupies.
type Match struct{ Start, End int }

// Matches is a sorted list of non-overlapping ranges.
type Matches []Match

// Text returns text with each secret replaced by [Marker].
func Text(text string) string { return Find(text).Replace(text) }

// Find locates the probable secrets in text.
func Find(text string) Matches {
	var matches Matches
	findCandidates(text, func(c candidate) { matches = appendDoubling(matches, c.Match) })
	return matches.sortAndMerge()
}

// Replace returns text with each match replaced by [Marker].
func (ms Matches) Replace(text string) string {
	if len(ms) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(ms.MapOffset(len(text)))
	copiedEnd := 0
	for _, m := range ms {
		out.WriteString(text[copiedEnd:m.Start])
		out.WriteString(Marker)
		copiedEnd = m.End
	}
	out.WriteString(text[copiedEnd:])
	return out.String()
}

// MapOffset converts an offset in the original text to one in the result of [Matches.Replace].
// An offset inside a secret maps to the end of its [Marker].
func (ms Matches) MapOffset(offset int) int {
	mappedOffset := offset
	for _, m := range ms {
		if m.Start >= offset {
			break
		}
		mappedOffset += len(Marker) - (min(m.End, offset) - m.Start)
	}
	return mappedOffset
}

// appendDoubling is append, but doubles the capacity, which copies less for very long lists.
func appendDoubling[S ~[]E, E any](list S, element E) S {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list)+1)
	}
	return append(list, element)
}

func (ms Matches) sortAndMerge() Matches {
	slices.SortFunc(ms, func(a, b Match) int { return cmp.Compare(a.Start, b.Start) })
	out := ms[:0]
	for _, m := range ms {
		out = out.appendOrExtend(m)
	}
	return out
}

// union merges two sorted lists, and modifies neither.
func (ms Matches) union(others Matches) Matches {
	if len(others) == 0 {
		return ms
	} else if len(ms) == 0 {
		return others
	}
	out := make(Matches, 0, len(ms)+len(others))
	for len(ms)+len(others) > 0 {
		if len(ms) == 0 || len(others) > 0 && others[0].Start < ms[0].Start {
			ms, others = others, ms
		}
		out, ms = out.appendOrExtend(ms[0]), ms[1:]
	}
	return out
}

// appendOrExtend appends m, or extends the last match if the two overlap or are adjacent. m
// must not start before the last match.
func (ms Matches) appendOrExtend(m Match) Matches {
	if last := len(ms) - 1; last >= 0 && m.Start <= ms[last].End {
		ms[last].End = max(ms[last].End, m.End)
		return ms
	}
	return append(ms, m)
}

// Error wraps err so that its message is redacted. [errors.Is] and [errors.As] still match err.
func Error(err error) error {
	if err == nil || len(Find(err.Error())) == 0 {
		return err
	}
	return redactedError{err}
}

type redactedError struct{ cause error }

func (e redactedError) Error() string { return Text(e.cause.Error()) }
func (e redactedError) Unwrap() error { return e.cause }
