package redact

import "strings"

// A candidate is a probable secret, with the name and the label that identified it.
type candidate struct {
	Match
	name  string
	label label
}

type reportFunc func(candidate)

// findCandidates reports the probable secrets in text, in no order. They may overlap.
func findCandidates(text string, report reportFunc) {
	findLabeledSecrets(text, report)
	findKeywordSecrets(text, report)
	findTokens(text, report)
	findPrivateKeys(text, report)
}

// A Detection is a probable secret.
type Detection struct {
	Match
	// Name is the key, variable or flag that holds the value, or the name of its format, such as
	// "github-token".
	Name string
	// HasFormat is set for a vendor's token or a private key.
	HasFormat bool
	// IsCredential is set if the value has a format, or the shape of a credential. It is not set
	// for a type, an identifier, a version, a word or a dummy value.
	IsCredential bool
}

// Detect returns the matches of [Find] before they are sorted and merged.
func Detect(text string) (detections []Detection) {
	findCandidates(text, func(c candidate) { detections = appendDoubling(detections, c.toDetection(text)) })
	return detections
}

func (c candidate) toDetection(text string) Detection {
	hasFormat := c.label == labelFormat
	return Detection{c.Match, strings.TrimLeft(c.name, "-"), hasFormat, hasFormat || c.hasCredentialShape(text)}
}

// ContainsFormat reports whether text has a vendor's token or a private key. It is several times
// faster than [Detect].
func ContainsFormat(text string) (isFound bool) {
	report := func(candidate) { isFound = true }
	findTokens(text, report)
	findPrivateKeys(text, report)
	return isFound
}

// maxLabelDistance is the number of bytes before a value in which its name is expected.
const maxLabelDistance = 512

// FindIncomplete returns the offset of the first byte of text that appended text could make
// part of a secret, or len(text). detections is the result of [Detect] for text.
func FindIncomplete(text string, detections []Detection) int {
	offset := findIncompleteToken(text)
	windowStart := strings.LastIndexByte(text, '\n') + 1
	for _, d := range detections {
		if d.End+maxLabelDistance > len(text) {
			windowStart = min(windowStart, d.Start)
		}
		if d.End == len(text) {
			offset = min(offset, d.Start)
		}
	}
	windowStart = max(windowStart-maxLabelDistance, len(text)-2*maxValueLength, 0)
	// Appending what would complete a secret of each form reuses the detectors' own syntax.
	const randomText = "q7Lm2Xv9Rt4Bz8Kc1Wd6Hn3Yf5Gp0Js7Ua2Ei9Oo"
	for _, suffix := range [...]string{randomText, randomText + "@tcp("} {
		findCandidates(text[windowStart:]+suffix, func(c candidate) {
			if windowStart+c.End >= len(text) {
				offset = min(offset, windowStart+c.Start)
			}
		})
	}
	return offset
}

// findIncompleteToken returns the offset of a suffix of text that starts a vendor's token, or
// len(text).
func findIncompleteToken(text string) int {
	const maxShortTokenLength = 128 // exceeds the minimum length of every format
	for i := max(len(text)-maxShortTokenLength, 0); i < len(text); i++ {
		if !startsWord(text, i) {
			continue
		}
		for _, format := range getFormatIndex().byFirstByte[text[i]] {
			body, hasPrefix := strings.CutPrefix(text[i:], format.prefix)
			if hasPrefix && consistsOf(body, format.class) || strings.HasPrefix(format.prefix, text[i:]) {
				return i
			}
		}
	}
	// A JSON Web Token has no maximum length before its second dot.
	wordStart := skipBackWhile(text, len(text), isWordOrDot)
	if i := strings.Index(text[wordStart:], "eyJ"); i >= 0 {
		return wordStart + i
	}
	return len(text)
}
