package mask

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"

	"example.com/gatehouse/internal/secret/known"
)

// minKeyLineLength is the length from which one line of a multi-line secret identifies it.
const minKeyLineLength = 16

// appendPatterns appends a pattern for s of each of forms, and of each line of its value.
func appendPatterns(patterns []pattern, s *known.Secret, forms []string) []pattern {
	if lines := strings.Fields(strings.ReplaceAll(s.Value, `\n`, "\n")); len(lines) > 1 {
		// A search prints single lines of a private key.
		forms = append(forms, slices.DeleteFunc(lines, func(line string) bool { return len(line) < minKeyLineLength })...)
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		if len(form) >= minPatternLength {
			patterns = append(patterns, pattern{form, s})
		}
	}
	return patterns
}

// listEncodings returns value and its encodings, possibly with duplicates.
func listEncodings(value string) []string {
	hexText := hex.EncodeToString([]byte(value))
	interleaved := strings.ReplaceAll(value, "", "\x00") // ASCII in UTF-16, of either byte order
	forms := append(make([]string, 0, 24), value, hexText, strings.ToUpper(hexText), reverseRunes(value), interleaved[1:len(interleaved)-1])
	for offset := range 3 {
		// The characters at each end also depend on the adjacent bytes, and are left out.
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset, offset+len(value)), value...))
		core := encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
		forms = append(forms, core, strings.ReplaceAll(strings.ReplaceAll(core, "+", "-"), "/", "_"))
	}
	if !strings.ContainsFunc(value, func(r rune) bool { return r >= 0x80 || !isAlnum(byte(r)) && r != '-' && r != '_' && r != '.' }) {
		return forms
	}
	query := url.QueryEscape(value)
	component := strings.ReplaceAll(query, "+", "%20")
	quoted, _ := jsontext.AppendQuote(nil, value) // invalid UTF-8 becomes U+FFFD, as in any encoder
	jsonText := string(quoted[1 : len(quoted)-1])
	return append(forms,
		query, component, url.PathEscape(value), url.UserPassword("", value).String()[1:],
		strings.ReplaceAll(component, "%2F", "/"), // Python's quote
		unescapeBytes(component, "!'()*"),         // JavaScript's encodeURIComponent
		jsonText,
		strings.ReplaceAll(jsonText, "/", `\/`),                       // PHP
		escapeRunes(jsonText, func(r rune) bool { return r >= 0x80 }), // Python
		escapeRunes(jsonText, func(r rune) bool { return r == '<' || r == '>' || r == '&' }), // Go
		strings.ReplaceAll(value, "'", `'\''`),                                               // a shell's trace
		strings.ReplaceAll(value, "$", "$$"),                                                 // docker compose config
	)
}

func reverseRunes(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

// unescapeBytes decodes the percent escapes of the bytes in set.
func unescapeBytes(text, set string) string {
	for i := range len(set) {
		text = strings.ReplaceAll(text, url.QueryEscape(set[i:i+1]), set[i:i+1])
	}
	return text
}

// escapeRunes replaces the runes for which needsEscape returns true with \u escapes.
func escapeRunes(text string, needsEscape func(rune) bool) string {
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if !needsEscape(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
