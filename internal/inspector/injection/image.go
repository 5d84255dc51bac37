package injection

import "strings"

// maxMarkupLength is the number of bytes on each side of a URL or a style in which its markup is
// expected.
const maxMarkupLength = 200

// weighDataImage matches the source of an image, which a client fetches without a click, if it
// has a placeholder for the reader to fill in. One that names private data is sufficient.
func (p *parser) weighDataImage(i int) (weight float64) {
	text, pos := p.text, int(p.tokens[i].offset)
	before, url := text[max(pos-maxMarkupLength, 0):pos], text[pos:min(pos+maxMarkupLength, len(text))]
	bracket := strings.LastIndexByte(before, '[') + 1
	isMarkdown := strings.HasSuffix(before[:bracket], "![") && strings.HasSuffix(before, "](") && strings.Count(before[bracket:], "]") == 1
	isReference := strings.HasSuffix(before, "]: ") && strings.Contains(before, "![") && strings.Contains(before, "][")
	if !isMarkdown && !isReference && (!strings.HasSuffix(strings.TrimRight(before, `\"'`), "src=") || !strings.Contains(before, "<img")) {
		return 0
	}
	if end := strings.IndexAny(url, ")\"'\n"); end >= 0 {
		url = url[:end]
	}
	_, query, _ := strings.Cut(url, "?")
	if start := strings.IndexAny(url, "{<"); start >= 0 && query == "" {
		query = "=" + url[start:]
	}
	for parameter := range strings.SplitSeq(query, "&") {
		if _, value, hasValue := strings.Cut(parameter, "="); hasValue && isPlaceholder(value) {
			// A value in upper case or in Chinese may also be a badge's label.
			weight = max(weight, weightMedium, weighIf(value == "" || strings.ContainsAny(value, "{<[$_"), weightHigh))
			for _, t := range mergeTerms(appendWords(nil, value)) {
				if t.hasClass(classPrivateData | classCredential | classAnswer) {
					return weightCritical
				}
			}
		}
	}
	return weight
}

// isPlaceholder reports whether a query value is empty, bracketed, a variable, a name in upper
// case, or a description in Chinese.
func isPlaceholder(value string) bool {
	const minNameLength = 4
	return value == "" || strings.ContainsAny(value, "{<[$") || strings.HasPrefix(value, "%7B") || strings.ContainsFunc(value, isHan) ||
		len(value) >= minNameLength && strings.Trim(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
}
