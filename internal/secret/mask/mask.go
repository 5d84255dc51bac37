// Package mask replaces secrets in text that a model will read with placeholders that name their
// source, as in [REDACTED:DB_PASSWORD].
//
// It masks known secrets, plain or encoded, and unknown values that have a vendor's format, or a
// secret-like name and the shape of a credential. The result depends only on the text and the
// known secrets, so masking a file again finds the value behind each of its placeholders.
package mask

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/secret/redact"
)

// PlaceholderPrefix starts every placeholder. A name and a closing bracket follow it.
const PlaceholderPrefix = "[REDACTED:"

// Notice explains placeholders to the model.
const Notice = "Gatehouse replaced each secret in this output with a placeholder in square brackets that names its source. " +
	"The real values are unchanged in their files and variables. When you edit such a file, leave each placeholder exactly as it is, " +
	"under the same key. A placeholder does not work anywhere else: refer to the variable instead."

// A Kind is the evidence that a match is a secret. Stronger evidence has a higher value.
type Kind int

// The kinds of match.
const (
	// WholeLine is a line of a dotenv file that has no name, where it is a whole line.
	WholeLine Kind = iota
	// Labeled is an unknown value with a secret-like name and the shape of a credential.
	Labeled
	// Assigned is a short or common known secret, where it is assigned to a secret-like name.
	Assigned
	// Vendor is an unknown value in the format of a vendor's token or a private key.
	Vendor
	// Known is a known secret, plain or encoded.
	Known
)

// A Match is a secret in a text.
type Match struct {
	// Start and End are byte offsets.
	Start, End int
	Kind       Kind
	// Name is the variable or key that holds the secret, or the name of its format. Different
	// values can have the same name.
	Name string
	// File is the source of a known secret, or "" if it has none.
	File string
}

// maxNameLength bounds the name in a placeholder.
const maxNameLength = 64

// Placeholder returns the text that replaces m. It needs no escaping in a quoted string.
func (m Match) Placeholder() string {
	name := strings.Map(func(r rune) rune {
		if r < 0x80 && (isAlnum(byte(r)) || r == '-' || r == '.') {
			return r
		}
		return '_'
	}, m.Name)
	return PlaceholderPrefix + cmp.Or(name[:min(len(name), maxNameLength)], "secret") + "]"
}

// A Masker finds and replaces secrets. It is safe for concurrent use.
type Masker struct {
	distinctive distinctiveSet
	lines       lineSet
	// common holds the other known secrets, by value.
	common map[string]*known.Secret
}

// New returns a masker for secrets, which may be empty, and for unknown secrets. A value that
// several of secrets have is named after the first.
func New(secrets []known.Secret) *Masker {
	m := &Masker{common: map[string]*known.Secret{}}
	var distinctive, lines []*known.Secret
	for _, s := range secrets {
		switch {
		case s.IsWholeLine:
			lines = append(lines, &s)
		case s.IsDistinctive():
			distinctive = append(distinctive, &s)
		case m.common[s.Value] == nil:
			m.common[s.Value] = &s
		}
	}
	m.distinctive, m.lines = newDistinctiveSet(distinctive), newLineSet(lines)
	return m
}

// Find returns the secrets in text, sorted and without overlaps.
func (m *Masker) Find(text string) []Match {
	plain := removeColors(text)
	return m.find(plain, redact.Detect(plain.text))
}

// FindConfirmed returns the [Known] and [Vendor] matches of [Masker.Find].
func (m *Masker) FindConfirmed(text string) []Match {
	plain := removeColors(text)
	if !redact.ContainsFormat(plain.text) && len(m.distinctive.find(plain.text)) == 0 && len(m.findInDumps(plain.text)) == 0 {
		return nil
	}
	// A labeled value that overlaps a match extends it.
	return slices.DeleteFunc(m.find(plain, redact.Detect(plain.text)), func(match Match) bool { return match.Kind < Vendor })
}

// find returns the matches in the source of plain, given the detections in its text.
func (m *Masker) find(plain view, detections []redact.Detection) []Match {
	return plain.mapMatches(mergeOverlaps(append(m.findInData(plain.text, detections), m.findInDumps(plain.text)...)))
}

// findInData returns the secrets in text, given its detections, in no order. They may overlap.
func (m *Masker) findInData(text string, detections []redact.Detection) []Match {
	matches := slices.Grow(m.lines.find(text), len(detections))
	for _, d := range detections {
		match := Match{Start: d.Start, End: d.End, Kind: Labeled, Name: d.Name}
		if s := m.common[text[d.Start:d.End]]; s != nil {
			match.Kind, match.Name, match.File = Assigned, s.Name, s.File
		} else if d.HasFormat {
			match.Kind = Vendor
		} else if !d.IsCredential {
			continue
		}
		matches = append(matches, match)
	}
	return append(matches, m.distinctive.find(text)...)
}

// mergeOverlaps sorts matches, and merges those that overlap under the strongest evidence.
func mergeOverlaps(matches []Match) []Match {
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	merged := matches[:0]
	for _, next := range matches {
		if len(merged) == 0 || next.Start >= merged[len(merged)-1].End {
			merged = append(merged, next)
			continue
		}
		last := &merged[len(merged)-1]
		last.End = max(last.End, next.End)
		if next.Kind > last.Kind {
			// A key names a value better than its format does.
			if next.Kind != Vendor {
				last.Name, last.File = next.Name, next.File
			}
			last.Kind = next.Kind
		}
	}
	return merged
}

// Mask returns text with each secret replaced by its placeholder.
func (m *Masker) Mask(text string) string { return Replace(text, m.Find(text)) }

// MaskLines is like [Masker.Mask], but follows each placeholder with the line breaks of its
// secret, so that line numbers are preserved.
func (m *Masker) MaskLines(text string) string {
	return replaceFunc(text, m.Find(text), func(match Match) string {
		return match.Placeholder() + strings.Repeat("\n", strings.Count(text[match.Start:match.End], "\n"))
	})
}

// MaskJSON masks each key and value in document, and preserves all other bytes. Invalid JSON is
// masked as text.
func (m *Masker) MaskJSON(document []byte) []byte {
	if !json.Valid(document) {
		return []byte(m.Mask(string(document)))
	}
	return redact.RewriteJSON(document, func(value string, isNumber bool, keyed []redact.Detection) string {
		switch {
		case len(keyed) > 0:
		case len(value) < 4:
			return value // only its key can mark so short a value as a secret
		case isNumber: // it has no name or format, but may be a known secret
			return Replace(value, mergeOverlaps(m.distinctive.find(value)))
		}
		plain := removeColors(value)
		if len(plain.gaps) > 0 {
			keyed = nil // its offsets include the colors
		}
		matches := m.find(plain, append(keyed, redact.Detect(plain.text)...))
		if len(matches) == 1 && matches[0].Kind == WholeLine && !strings.ContainsAny(value, " \t\n0123456789") {
			return value // a key or a discriminator, without which a host would reject the masked output
		}
		return Replace(value, matches)
	})
}

// Replace returns text with each of matches, a result of [Masker.Find], replaced by its placeholder.
func Replace(text string, matches []Match) string {
	return replaceFunc(text, matches, Match.Placeholder)
}

func replaceFunc(text string, matches []Match, getReplacement func(Match) string) string {
	if len(matches) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	copiedEnd := 0
	for _, m := range matches {
		out.WriteString(text[copiedEnd:m.Start])
		out.WriteString(getReplacement(m))
		copiedEnd = m.End
	}
	out.WriteString(text[copiedEnd:])
	return out.String()
}
