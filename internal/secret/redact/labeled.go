package redact

import (
	"math/bits"
	"strings"

	"example.com/gatehouse/internal/text/bytemask"
)

// maxValueLength bounds the search for the end of a value. A Base64 certificate fits.
const maxValueLength = 16 << 10

// A delimiterScanner finds the bytes that can join a value to its name: = : - > and @. It
// also finds ; < and ?, which lie between them.
type delimiterScanner struct {
	// mask has a bit for each delimiter in the block that ends at blockEnd.
	mask     uint64
	blockEnd int
}

// findNext returns the offset of the first delimiter at or after pos, or len(text). pos must
// not decrease between calls.
func (s *delimiterScanner) findNext(text string, pos int) int {
	for ; pos < len(text); pos = s.blockEnd {
		if pos >= s.blockEnd {
			block, mask := bytemask.SliceBlock(text, pos), uint64(0)
			for i := 0; i < bytemask.BlockSize; i += 8 {
				w := bytemask.LoadWord(block[i : i+8])
				mask = (w.MatchRange(':', '@') | w.MatchByte('-')).ShiftInto(mask)
			}
			s.mask, s.blockEnd = mask, pos+bytemask.BlockSize
		}
		if rest := s.mask >> (pos + bytemask.BlockSize - s.blockEnd); rest != 0 {
			return pos + bits.TrailingZeros64(rest)
		}
	}
	return len(text)
}

// findLabeledSecrets finds values that a preceding name, flag, tag or URL scheme identifies as
// secret.
func findLabeledSecrets(text string, report reportFunc) {
	remainingScans := maxContextScans
	var delimiters delimiterScanner
	for i := delimiters.findNext(text, 0); i < len(text); i = delimiters.findNext(text, i+1) {
		// Each scan function returns the range that it examined, secret or not, so that no
		// value is scanned twice.
		var c candidate
		var isSecret bool
		switch {
		case text[i] == ';', text[i] == '<', text[i] == '?':
			continue
		case text[i] == '-':
			if c.Match, isSecret = scanFlagValue(text, i); isSecret {
				c.name, c.label = describeFlag(text[i:skipWhile(text, i, isWord)])
			}
		case text[i] == '>':
			c, isSecret = scanElementValue(text, i)
		case text[i] == '@':
			c, isSecret = scanDSNPassword(text, i)
		case strings.HasPrefix(text[i:], "://"):
			c, isSecret = scanURLSecret(text, i+len("://"))
		default:
			if c = findAssignedName(text, i); c.label == labelNone {
				continue
			}
			if end, ok := scanBlockScalar(text, i, c, report); ok {
				i = end - 1
				continue
			}
			c.Match, isSecret = scanAssignedValue(text, i, c, &remainingScans)
		}
		if isSecret {
			report(c)
		}
		if isSecret || c.End-c.Start > 4*maxNameLength {
			i = max(i, c.End-1)
		}
	}
}

// findNameBefore returns the start offset and text of the name that ends at end.
func findNameBefore(text string, end int) (int, string) {
	start := end
	for start > 0 && end-start < maxNameLength && isWord(text[start-1]) {
		start--
	}
	if byteAt(text, start-1) == '\\' && start < end && isOneOf(text[start], "nrt") {
		start++
	}
	return start, text[start:end]
}

// findAssignedName returns the range, text and label of the name before the = or : at
// operatorIndex. For the key "value", the text and label are those of the adjacent "name".
func findAssignedName(text string, operatorIndex int) candidate {
	nameEnd := skipBackWhile(text, operatorIndex, isBlank)
	for n := 0; n < 3 && isOneOf(byteAt(text, nameEnd-1), "\"'\\]"); n++ {
		nameEnd--
	}
	if !mayEndSecretName(text[:nameEnd]) {
		return candidate{}
	}
	nameStart, name := findNameBefore(text, nameEnd)
	if len(name) < len("sig") {
		return candidate{}
	}
	c := candidate{Match: Match{nameStart, nameEnd}, name: name}
	switch precedingByte := byteAt(text, nameStart-1); {
	case strings.EqualFold(name, "value"), name == "ParameterValue":
		c.name = findPairedName(text, nameStart)
		c.label = classifyName(c.name)
	case (precedingByte == '?' || precedingByte == '&') && (name == "key" || name == "sig" || strings.EqualFold(name, "signature")):
		c.label = labelGenericKey
	case precedingByte == ';' && strings.EqualFold(name, "pwd"): // an ODBC connection string
		c.label = labelPassword
	default:
		c.label = classifyName(name)
	}
	return c
}

// scanAssignedValue examines the value that the = or : at operatorIndex assigns to key. It
// decrements remainingScans if the result depends on the surrounding lines.
func scanAssignedValue(text string, operatorIndex int, key candidate, remainingScans *int) (Match, bool) {
	nameStart, nameEnd, name, l := key.Start, key.End, key.name, key.label
	precedingByte := byteAt(text, nameStart-1)
	inQuery := (precedingByte == '?' || precedingByte == '&') && text[operatorIndex] == '='
	pos := operatorIndex + 1
	if nextByte := byteAt(text, pos); text[operatorIndex] == ':' && nextByte == '=' || text[operatorIndex] == '=' && nextByte == '>' {
		pos++
	}
	if l == labelNone || l == labelConnection || isOneOf(byteAt(text, pos), "=:") || precedingByte == '{' && byteAt(text, nameStart-2) == '$' {
		return Match{}, false
	}
	isUnspaced := text[operatorIndex] == '=' && nameEnd == operatorIndex && pos == operatorIndex+1
	if isUnspaced && isBlank(byteAt(text, pos)) {
		return Match{}, false
	}
	pos = skipWhile(text, pos, isBlank)
	if l == labelAuthorization || l == labelCookie {
		return scanHeaderValue(text, pos, l)
	}
	syntaxContext := inSource
	if isUnspaced && (isEnvVarStyle(name) || inQuery || name[0] == '-' || precedingByte == ';' || precedingByte == ':') {
		syntaxContext = inData
	}
	if precedingByte == ';' && byteAt(text, pos) == '{' { // ODBC quotes a value with braces
		m := Match{pos + 1, skipWhile(text, pos+1, func(c byte) bool { return c != '}' && c != '{' && c != '\n' })}
		return m, looksRandom(text[m.Start:m.End], 6) && !isWordSequence(text[m.Start:m.End])
	}
	if m, ok := scanQuotedValue(text, pos); ok {
		// `"password: " + p` closes a string rather than opens one.
		isClosingQuote := isQuote(precedingByte) && nameEnd == skipBackWhile(text, operatorIndex, isBlank) && precedingByte == text[pos] ||
			strings.HasPrefix(text[m.Start:m.End], " +")
		return m, !isClosingQuote && l.isSecret(text[m.Start:m.End], syntaxContext)
	}
	m := scanUnquotedValue(text, pos, inQuery || precedingByte == ';' || isLower(name[len(name)-1]) && isUnspaced)
	value := text[m.Start:m.End]
	if isExpression(value, byteAt(text, m.End)) {
		return m, false
	}
	if syntaxContext == inData || looksRandom(value, 16) && !isIdentifier(value) {
		return m, l.isSecret(value, syntaxContext)
	}
	// The value may be a variable name. It is a literal if it is delimited as in a
	// configuration file or a command.
	nextByte := byteAt(text, skipWhile(text, m.End, isBlank))
	isStandalone := isOneOf(nextByte, "\r\n#") || isUnspaced && (isBlank(byteAt(text, m.End)) || nextByte == '&') || isQuote(nextByte) || nextByte == '\\'
	isConstant := text[operatorIndex] == '=' && !isUnspaced && consistsOf(value, isDigit) && isEnvVarStyle(name)
	if isStandalone && !isUnspaced && text[operatorIndex] == '=' && l == labelPassword && isIdentifier(value) {
		if *remainingScans--; *remainingScans < 0 || isInConfigFile(text, nameStart, m) {
			return m, l.isSecret(value, inSource)
		}
	}
	if !isStandalone || isConstant || precedingByte == '.' && !isUnspaced || isIdentifier(value) && !isConfigValue(text, nameStart, operatorIndex, value) {
		return m, false
	}
	return m, l.isSecret(value, inSource)
}

// isConfigValue reports whether value, which could be a variable name, is assigned in the style
// of a configuration file.
func isConfigValue(text string, nameStart, operatorIndex int, value string) bool {
	if classifyName(value) != labelNone && !containsClass(value, isDigit) || isBlank(text[operatorIndex-1]) && classifyName(strings.TrimRight(value, "0123456789")) != labelNone ||
		isBlank(text[operatorIndex-1]) && strings.Contains(value, "_") && !containsClass(value, isUpper) ||
		isEnvVarStyle(text[nameStart:operatorIndex]) && isBlank(text[operatorIndex-1]) && !looksRandom(value, 8) || strings.Contains(value, ".") && !containsClass(value, isDigit) {
		return false
	}
	switch strings.ToLower(value) {
	case "bytes", "bool", "boolean", "number", "text", "uint8", "uint16", "uint32", "uint64", "int32", "int64":
		return false
	}
	if containsClass(value, isDigit) {
		return len(value) >= 6 && !strings.Contains(value, ".") || !containsClass(value, isLetter)
	}
	lineStart := skipBackWhile(text, nameStart, isBlank)
	startsLine := byteAt(text, lineStart-1) == '\n'
	if text[operatorIndex] == ':' {
		return startsLine && (consistsOf(value, isLower) || isEnvVarStyle(text[nameStart:operatorIndex]))
	}
	return !isBlank(text[operatorIndex-1]) && !isBlank(text[operatorIndex+1])
}

// contextWindowSize is the number of bytes on each side of an assignment that isInConfigFile
// examines.
const contextWindowSize = 1 << 10

// maxContextScans bounds the calls to isInConfigFile for one text. A text with more "password =
// word" lines is treated as a password list, not as source code.
const maxContextScans = 10_000

// isInConfigFile distinguishes "password = swordfish" in a configuration file from the same
// line in source code. A setting either follows a [section] header, or starts its line and has
// a value that is not a secret-like name and does not recur within contextWindowSize bytes.
func isInConfigFile(text string, nameStart int, m Match) bool {
	value, keyStart := text[m.Start:m.End], skipBackWhile(text, nameStart, isWordOrDot)
	textBefore, textAfter := text[max(keyStart-contextWindowSize, 0):keyStart], text[m.End:min(m.End+contextWindowSize, len(text))]
	lineStart := strings.LastIndexByte(textBefore, '\n') + 1
	indent := trimLineNumber(textBefore[lineStart:])
	switch {
	case !consistsOf(indent, isBlank) && !isQuote(indent[len(indent)-1]), strings.Contains(value, "."):
		return false
	case strings.Contains(textBefore, "[") && isUnderSectionHeader(textBefore[:lineStart]):
		return true
	}
	return (indent == "" || !consistsOf(indent, isBlank)) && !strings.Contains(value, "_") && classifyName(value) == labelNone &&
		!strings.Contains(textBefore, value) && !strings.Contains(textAfter, value)
}

// isUnderSectionHeader reports whether only settings and comments follow the last [section]
// header in lines.
func isUnderSectionHeader(lines string) bool {
	for lines != "" {
		start := strings.LastIndexByte(lines[:len(lines)-1], '\n') + 1
		line := strings.TrimSpace(trimLineNumber(lines[start:]))
		switch {
		case line == "", line[0] == '#', line[0] == ';':
		case line[0] == '[':
			return line[len(line)-1] == ']' && !strings.ContainsAny(line, "(,")
		case isOneOf(line[len(line)-1], ":{}()"):
			return false
		}
		lines = lines[:start]
	}
	return false
}

// trimLineNumber removes the line number prefix that cat -n, grep -n or an agent's read tool
// adds.
func trimLineNumber(line string) string {
	start := skipWhile(line, 0, isBlank)
	if end := skipWhile(line, start, isDigit); end > start {
		for _, separator := range [...]string{"\t", "→", ": ", ":", "| "} {
			if rest, ok := strings.CutPrefix(line[end:], separator); ok {
				return rest
			}
		}
	}
	return strings.TrimPrefix(line, "\ufeff")
}

func isIdentifier(value string) bool {
	return value != "" && !isDigit(value[0]) && !strings.Contains(value, "-") && consistsOf(value, isWordOrDot) &&
		(measureLongestAlnumRun(value) < 20 || !looksRandom(value, 20))
}

// isExpression reports whether an unquoted value, followed by nextByte, is source code.
func isExpression(value string, nextByte byte) bool {
	if value == "" || isOneOf(value[0], "({[<&*!|>") {
		return true
	}
	prefixEnd := skipWhile(value, 0, func(c byte) bool { return isWordOrDot(c) || c == ':' })
	if strings.HasPrefix(strings.TrimPrefix(value, "-"), "0x") && len(value) <= len("-0x12345678") || strings.HasSuffix(value, "{") {
		return true
	}
	if prefixEnd < len(value) && isOneOf(value[prefixEnd], "([{<") && (!containsClass(value[:prefixEnd], isDigit) || strings.Contains(value[:prefixEnd], ".")) || strings.Contains(value, "->") || strings.Contains(value, "::") {
		return true
	}
	if prefixEnd < len(value) && isOneOf(value[prefixEnd], "([") && (isOneOf(nextByte, ")'\",") || isOneOf(value[len(value)-1], ")]")) {
		return true
	}
	return isIdentifier(value) && (nextByte == ',' || nextByte == ')' || strings.Contains(value, ".") && classifyName(value) != labelNone)
}

// scanQuotedValue returns the content range of the string that opens at text[pos]. Its quotes
// may be backslash-escaped.
func scanQuotedValue(text string, pos int) (Match, bool) {
	isEscaped := byteAt(text, pos) == '\\'
	if isEscaped {
		pos++
	}
	quote := byteAt(text, pos)
	if !isQuote(quote) {
		return Match{}, false
	}
	end := pos + 1
	for ; end < len(text) && end-pos < maxValueLength && text[end] != '\n' && text[end] != quote; end++ {
		if text[end] == '\\' {
			if isEscaped && byteAt(text, end+1) == quote {
				break
			}
			end++
		}
	}
	return Match{pos + 1, min(end, len(text))}, true
}

// scanUnquotedValue returns the range of the unquoted value at text[pos]. If inList is set, &,
// ; and ) also terminate it.
func scanUnquotedValue(text string, pos int, inList bool) Match {
	end := pos
	for end < len(text) && end-pos < maxValueLength {
		c := text[end]
		if inList && c == ')' || c <= ' ' || isQuote(c) || c == '\\' || inList && (c == '&' || c == ';') {
			break
		}
		end++
	}
	for end > pos && isOneOf(text[end-1], ",;)&") {
		end--
	}
	return Match{pos, end}
}

// scanHeaderValue examines the value of an Authorization or Cookie header.
func scanHeaderValue(text string, pos int, l label) (Match, bool) {
	m, isQuoted := scanQuotedValue(text, pos)
	if !isQuoted {
		m = Match{pos, pos}
		for m.End < len(text) && m.End-pos < maxValueLength && !isOneOf(text[m.End], "\r\n\"'`\\") {
			m.End++
		}
	}
	start, end := l.findSecretInHeader(text[m.Start:m.End])
	if start == end {
		return m, false
	}
	return Match{m.Start + start, m.Start + end}, true
}

// findSecretInHeader returns the range of the secret in a header's value, which may be empty.
func (l label) findSecretInHeader(value string) (start, end int) {
	firstWord, _, _ := strings.Cut(value, " ")
	if l == labelCookie {
		name, content, _ := strings.Cut(firstWord, "=")
		if !consistsOf(name, isWordOrDot) || strings.HasPrefix(content, "$") || strings.HasPrefix(content, Marker) || !containsClass(content, isAlnum) {
			return 0, 0
		}
		// Redact every pair, because the session cookie is rarely the first.
		for end = len(firstWord); value[end-1] == ';' && end < len(value); {
			end = skipWhile(value, end+1, func(c byte) bool { return c != ' ' })
		}
		return len(name) + 1, end
	}
	switch strings.ToLower(firstWord) {
	case "bearer", "basic", "token", "bot", "apikey", "negotiate", "ntlm":
		m := scanUnquotedValue(value, skipWhile(value, len(firstWord), isBlank), false)
		credentials := value[m.Start:m.End]
		if isPlaceholder(credentials) || describesSecret(credentials) || len(credentials) < 6 || isOneOf(credentials[0], "<{[") {
			return 0, 0
		}
		return m.Start, m.End
	}
	if looksRandom(firstWord, 16) && !isPlaceholder(firstWord) && !isExpression(strings.TrimRight(firstWord, ",;"), ' ') {
		return 0, len(firstWord)
	}
	return 0, 0
}

// scanElementValue examines the XML element whose opening tag ends at text[pos].
func scanElementValue(text string, pos int) (candidate, bool) {
	start, name := findNameBefore(text, pos)
	if byteAt(text, start-1) != '<' || len(name) < len("token") {
		return candidate{}, false
	}
	l := classifyName(name)
	if l == labelNone {
		return candidate{}, false
	}
	m := Match{pos + 1, skipWhile(text, pos+1, func(c byte) bool { return c != '<' && c != '\n' })}
	isClosed := strings.HasPrefix(text[m.End:], "</") || len(text)-m.End < len("</") // or truncated
	return candidate{m, name, l}, isClosed && l.isSecret(text[m.Start:m.End], inSource)
}

// scanURLSecret examines the URL whose authority starts at text[pos] for a password, a token
// used as the user name, or a chat webhook key.
func scanURLSecret(text string, pos int) (candidate, bool) {
	for _, webhookPrefix := range [...]string{
		"hooks.slack.com/services/", "discord.com/api/webhooks/",
		"open.feishu.cn/open-apis/bot/v2/hook/", "open.larksuite.com/open-apis/bot/v2/hook/",
	} {
		if strings.HasPrefix(text[pos:], webhookPrefix) {
			m := Match{pos + len(webhookPrefix), skipWhile(text, pos+len(webhookPrefix), func(c byte) bool { return isWord(c) || c == '/' })}
			return candidate{m, "webhook-key", labelToken}, looksRandom(text[m.Start:m.End], 16)
		}
	}
	authority := text[pos:skipWhile(text, pos, func(c byte) bool { return c > ' ' && c != '/' && c != '\\' && !isQuote(c) })]
	end := strings.LastIndexByte(authority, '@')
	if end < 0 {
		return candidate{}, false
	}
	user, urlPassword, ok := strings.Cut(authority[:end], ":")
	if !ok || urlPassword == "" || urlPassword == "x-oauth-basic" {
		return candidate{Match{pos, pos + len(user)}, "url-token", labelToken}, looksRandom(user, minTokenLength) && consistsOf(user, isWord)
	}
	return candidate{Match{pos + len(user) + 1, pos + end}, urlPasswordName, labelPassword}, !isPlaceholder(urlPassword) && !strings.ContainsAny(user, "?#")
}
