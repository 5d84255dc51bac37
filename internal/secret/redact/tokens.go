package redact

import "strings"

// minTokenLength is the length of the shortest vendor token, prefix included.
const minTokenLength = 20

// findTokens finds vendor tokens. Each is a run of at least minTokenLength word bytes.
func findTokens(text string, report reportFunc) {
	for start := 0; ; {
		if start = findLongWord(text, start); start == len(text) {
			return
		}
		end := skipWhile(text, start+minTokenLength, isWordOrDot)
		if strings.HasSuffix(text[:start], "1//") { // the only prefix with other than word bytes
			start -= len("1//")
		}
		index := getFormatIndex()
		for i := start; i+minTokenLength <= end; i++ {
			if index.secondBytes[text[i]]>>(text[i+1]%64)&1 == 0 || !startsWord(text, i) {
				continue
			}
			length, name := matchToken(text, i)
			if name != "" {
				report(candidate{Match{i, i + length}, name, labelFormat})
			}
			i += length
			end = max(end, i)
		}
		start = end
	}
}

// findLongWord returns the offset of the first minTokenLength bytes from start that satisfy
// isWordOrDot, or len(text). It examines each window from its end, and so skips most of the text.
func findLongWord(text string, start int) int {
	for start+minTokenLength <= len(text) {
		probe := start + minTokenLength - 1
		for probe >= start && isWordOrDot(text[probe]) {
			probe--
		}
		if probe < start {
			return start
		}
		start = probe + 1
	}
	return len(text)
}

// startsWord reports whether a word starts at i, including after an escape such as \n or %3D,
// after an ANSI color code, or attached to a short flag.
func startsWord(text string, i int) bool {
	last, secondLast := byteAt(text, i-1), byteAt(text, i-2)
	return !isAlnum(last) || secondLast == '\\' || byteAt(text, i-3) == '%' ||
		secondLast == '-' && isBlank(byteAt(text, i-3)) ||
		last == 'm' && byteAt(text, skipBackWhile(text, i-1, isDigit)-1) == '[' ||
		last == 'm' && byteAt(text, skipBackWhile(text, i-1, isDigit)-1) == ';'
}

// matchToken returns the length and the name of the vendor's token at text[pos]. The name is
// empty if the text only looks like an example or an identifier.
func matchToken(text string, pos int) (length int, name string) {
	for _, format := range getFormatIndex().byFirstByte[text[pos]] {
		if !strings.HasPrefix(text[pos:], format.prefix) {
			continue
		}
		bodyStart := pos + len(format.prefix)
		body := strings.TrimRight(text[bodyStart:skipWhile(text, bodyStart, format.class)], ".")
		if len(body) < format.minBodyLength {
			continue
		}
		isIdentifier := containsClass(body, isLower) && isWordSequence(body)
		isSecret := containsClass(body, isDigit) || containsClass(body, isUpper) && !isIdentifier && !isMasked(body)
		switch format.prefix {
		case "eyJ":
			isSecret = strings.Count(body, ".") >= 2
		case "sk-": // also a prefix of CSS classes and SSH key types
			isSecret = isSecret && (measureLongestAlnumRun(body) >= 16 || containsClass(body, isDigit) && containsClass(body, isUpper))
		case "AA": // follows the bot's numeric ID
			if byteAt(text, pos-1) != ':' || pos-1-skipBackWhile(text, pos-1, isDigit) < 6 || len(body) > 33 {
				return len(format.prefix) + len(body), ""
			}
		}
		if isSecret {
			name = format.name
		}
		return len(format.prefix) + len(body), name
	}
	return 0, ""
}

func measureLongestAlnumRun(text string) (maxLength int) {
	for i := 0; i < len(text); i++ {
		end := skipWhile(text, i, isAlnum)
		maxLength, i = max(maxLength, end-i), end
	}
	return maxLength
}

// maxKeyGap is the maximum number of bytes between two lines of a key: headers, line numbers,
// indentation and string quotes.
const maxKeyGap = 160

// findPrivateKeys finds the bodies of PEM and PGP private keys, complete or
// truncated. A header without a body, as in a parser's source code, does not match.
func findPrivateKeys(text string, report reportFunc) {
	const label = "PRIVATE KEY"
	for pos := 0; ; {
		i := strings.Index(text[pos:], label)
		if i < 0 {
			return
		}
		pos += i + len(label)
		const maxHeaderLength = len("BEGIN SSH2 ENCRYPTED " + label)
		if !strings.Contains(text[max(pos-maxHeaderLength, 0):pos], "BEGIN ") {
			continue
		}
		if body := findKeyBody(text, pos); body.Start < body.End {
			report(candidate{body, "private-key", labelFormat})
			pos = body.End
		}
	}
}

func findKeyBody(text string, pos int) (body Match) {
	lastLineEnd, lastRunEnd := pos, pos
	for pos < len(text) && pos-lastLineEnd < maxKeyGap {
		switch {
		case strings.HasPrefix(text[pos:], "--END "), strings.HasPrefix(text[pos:], "-- END "):
			if body.End > 0 {
				body.End = lastRunEnd // the last line may be short
			}
			return body
		case text[pos] == '\\':
			pos += 2
		case !isBase64(text[pos]):
			pos++
		default:
			start := pos
			pos = skipWhile(text, pos, isBase64)
			run := text[start:pos]
			if !consistsOf(run, isDigit) {
				lastRunEnd = pos
			}
			if len(run) >= 40 || len(run) >= 16 && containsClass(run, isDigit) && containsClass(run, isUpper) || strings.HasPrefix(run, "MII") {
				if body.End == 0 {
					body.Start = start
				}
				body.End, lastLineEnd = pos, pos
			}
		}
	}
	return body
}
