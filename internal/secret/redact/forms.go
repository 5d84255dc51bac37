package redact

import (
	"math"
	"math/bits"
	"strings"
	"sync"

	"example.com/gatehouse/internal/text/bytemask"
)

// urlPasswordName names the password of a URL or a DSN.
const urlPasswordName = "url-password"

// findPairedName returns the value of the "name" or "key" member that directly precedes the
// "value" key at keyStart, as in a Kubernetes, ECS or Cloud Run variable. It returns "" if
// there is none.
func findPairedName(text string, keyStart int) string {
	windowStart := max(keyStart-maxLabelDistance/2, 0)
	window, end := text[windowStart:keyStart], keyStart-windowStart
	var words [2]string
	for count := 0; count < len(words); {
		end = skipBackWhile(window, end, func(c byte) bool { return !isAlnum(c) && c != '}' && c != '{' && c != '-' })
		start, word := findNameBefore(window, end)
		switch end = start; {
		case word == "" && byteAt(window, start-2) == '\\': // an escaped line break
			end -= len(`\n`)
		case word == "", word == "-":
			return "" // the boundary of an object or a list item
		case consistsOf(word, isDigit): // a line number
		default:
			words[count] = word
			count++
		}
	}
	if strings.EqualFold(words[1], "name") || strings.EqualFold(words[1], "key") || words[1] == "ParameterKey" {
		return words[0]
	}
	return ""
}

// scanBlockScalar reports each line of the YAML block scalar that the : at operatorIndex assigns
// to key, and returns the offset at which the scalar ends. ok is false if there is none, or if it
// is a document with names or a format of its own.
func scanBlockScalar(text string, operatorIndex int, key candidate, report reportFunc) (end int, ok bool) {
	pos := skipWhile(text, operatorIndex+1, isBlank)
	if text[operatorIndex] != ':' || !isOneOf(byteAt(text, pos), "|>") {
		return 0, false
	}
	end = skipWhile(text, pos+1, func(c byte) bool { return isOneOf(c, "+- \r") || isDigit(c) })
	if byteAt(text, end) != '\n' {
		return 0, false
	}
	keyLine := trimLineNumber(text[strings.LastIndexByte(text[:key.Start], '\n')+1 : key.Start])
	keyIndent := skipWhile(keyLine, 0, func(c byte) bool { return isBlank(c) || c == '-' })
	for end < len(text) {
		lineEnd := skipWhile(text, end+1, func(c byte) bool { return c != '\n' })
		line := trimLineNumber(text[end+1 : lineEnd])
		indent := skipWhile(line, 0, isBlank)
		value := strings.TrimRight(line[indent:], " \r")
		if indent <= keyIndent || containsClass(value, isBlank) || !key.label.isSecret(value, inData) {
			break
		}
		start := lineEnd - len(line) + indent
		report(candidate{Match{start, start + len(value)}, key.name, key.label})
		end, ok = lineEnd, true
	}
	return end, ok
}

// scanDSNPassword examines the "user:password" before the @ at atIndex, in a MySQL DSN such as
// root:password@tcp(db:3306)/app.
func scanDSNPassword(text string, atIndex int) (candidate, bool) {
	if rest := text[atIndex+1:]; !strings.HasPrefix(rest, "tcp(") && !strings.HasPrefix(rest, "unix(") {
		return candidate{}, false
	}
	windowStart := max(atIndex-2*maxNameLength, 0)
	start := windowStart + skipBackWhile(text[windowStart:], atIndex-windowStart, func(c byte) bool { return c > ' ' && !isQuote(c) })
	if _, rest, ok := strings.Cut(text[start:atIndex], "://"); ok {
		start = atIndex - len(rest)
	}
	user, password, _ := strings.Cut(text[start:atIndex], ":")
	return candidate{Match{atIndex - len(password), atIndex}, urlPasswordName, labelPassword}, containsClass(user, isLetter) && !isPlaceholder(password)
}

// keywordForms are the forms in which no operator joins a secret to its name. scan receives the
// offset after keyword.
var keywordForms = [...]struct {
	keyword string
	scan    func(text string, pos int) (candidate, bool)
}{
	{"password ", scanNetrcPassword},
	{"configure set ", scanNameAndValue}, // the AWS CLI
	{"ENV ", scanNameAndValue},           // a Dockerfile
	{"define(", scanNameAndValue},        // PHP
	{"Bearer ", scanSchemeCredentials},
	{"Basic ", scanSchemeCredentials},
	{"Token ", scanSchemeCredentials},
	{"'token ", scanSchemeCredentials},
	{"\"token ", scanSchemeCredentials},
	{"AKIA", scanAWSKeyRow},
	{"jdbc:oracle:", scanOraclePassword},
}

// Every keyword has at least four bytes, so it starts at or just before an even offset, where
// its first or second trigram is found. One pass over those offsets finds all the keywords.
const trigramLength, trigramStride = 3, 2

// A trigramIndex maps the hash of a trigram to a bit set of keywordForms.
type trigramIndex [1 << 12]uint16

// hashTrigram hashes the low three bytes of w.
func hashTrigram(w bytemask.Word) uint32 {
	const multiplier = 0x9e3779b1 // Fibonacci hashing
	return uint32(w) * (multiplier << 8 & math.MaxUint32) >> 20
}

func loadTrigram(text string) bytemask.Word {
	return bytemask.Word(text[0]) | bytemask.Word(text[1])<<8 | bytemask.Word(text[2])<<16
}

var getTrigramIndex = sync.OnceValue(func() *trigramIndex {
	var index trigramIndex
	for i, form := range keywordForms {
		for offset := range trigramStride {
			index[hashTrigram(loadTrigram(form.keyword[offset:]))] |= 1 << i
		}
	}
	return &index
})

// findNext returns the first sampled offset from pos whose trigram may be a keyword's, or len(text).
func (index *trigramIndex) findNext(text string, pos int) int {
	// One load has three samples.
	for ; pos+8 <= len(text); pos += 3 * trigramStride {
		if w := bytemask.LoadWord(text[pos : pos+8]); index[hashTrigram(w)]|index[hashTrigram(w>>16)]|index[hashTrigram(w>>32)] != 0 {
			break
		}
	}
	for ; pos+trigramLength <= len(text); pos += trigramStride {
		if index[hashTrigram(loadTrigram(text[pos:]))] != 0 {
			return pos
		}
	}
	return len(text)
}

func findKeywordSecrets(text string, report reportFunc) {
	index := getTrigramIndex()
	// scannedEnds keeps each form from scanning a value twice.
	var scannedEnds [len(keywordForms)]int
	for pos := index.findNext(text, 0); pos < len(text); pos = index.findNext(text, pos+trigramStride) {
		for forms := index[hashTrigram(loadTrigram(text[pos:]))]; forms != 0; forms &= forms - 1 {
			i := bits.TrailingZeros16(forms)
			for start := max(pos-trigramStride+1, 0); start <= pos; start++ {
				form := &keywordForms[i]
				if start < scannedEnds[i] || !strings.HasPrefix(text[start:], form.keyword) {
					continue
				}
				c, isSecret := form.scan(text, start+len(form.keyword))
				if isSecret {
					report(c)
				}
				if isSecret || c.End-c.Start > 4*maxNameLength {
					scannedEnds[i] = c.End
				}
			}
		}
	}
}

// scanValue returns the range of the quoted or unquoted value at or after text[pos].
func scanValue(text string, pos int) Match {
	pos = skipWhile(text, min(pos, len(text)), isBlank)
	if m, ok := scanQuotedValue(text, pos); ok {
		return m
	}
	return scanUnquotedValue(text, pos, false)
}

// scanNetrcPassword examines the value of "machine HOST login NAME password SECRET".
func scanNetrcPassword(text string, pos int) (candidate, bool) {
	window := text[max(pos-2*maxNameLength, 0):pos]
	if !strings.Contains(window, "machine") {
		return candidate{}, false
	}
	fields := strings.Fields(window)
	if n := len(fields); n < 5 || fields[n-3] != "login" || !strings.HasSuffix(fields[n-5], "machine") {
		return candidate{}, false
	}
	m := scanValue(text, pos)
	return candidate{m, "password", labelPassword}, labelPassword.isSecret(text[m.Start:m.End], inData)
}

// scanNameAndValue examines `NAME value` and `'NAME', 'value'`.
func scanNameAndValue(text string, pos int) (candidate, bool) {
	start := skipWhile(text, pos, func(c byte) bool { return isBlank(c) || isQuote(c) })
	end := skipWhile(text, start, isWordOrDot)
	c := candidate{name: text[start:end]}
	if c.label = classifyName(c.name); strings.HasSuffix(c.name, "_SALT") { // WordPress
		c.label = labelPassword
	}
	if isQuote(byteAt(text, end)) {
		end++
	}
	if c.label == labelNone || !isOneOf(byteAt(text, end), " \t,") {
		return c, false
	}
	c.Match = scanValue(text, end+1)
	value := text[c.Start:c.End]
	return c, (text[end] != ',' || isQuote(byteAt(text, c.Start-1))) && c.label.isSecret(value, inSource)
}

// scanSchemeCredentials examines the credentials after an HTTP authentication scheme that has no
// header name before it, as in an exception.
func scanSchemeCredentials(text string, pos int) (candidate, bool) {
	m := Match{pos, skipWhile(text, pos, func(c byte) bool { return isBase64OrWord(c) || c == '.' || c == '~' })}
	m.End = max(pos, skipBackWhile(text, m.End, func(c byte) bool { return c == '.' }))
	value := text[m.Start:m.End]
	return candidate{m, "Authorization", labelToken}, looksRandom(value, 16) && measureLongestAlnumRun(value) >= 12 && IsRandom(value)
}

// scanOraclePassword examines the rest of jdbc:oracle:DRIVER:user/password@host.
func scanOraclePassword(text string, pos int) (candidate, bool) {
	m := Match{pos, skipWhile(text, pos, func(c byte) bool { return c > ' ' && c != '@' && !isQuote(c) })}
	_, password, _ := strings.Cut(text[m.Start:m.End], "/")
	if password == "" {
		return candidate{Match: m}, false
	}
	return candidate{Match{m.End - len(password), m.End}, urlPasswordName, labelPassword}, !isPlaceholder(password)
}

// scanAWSKeyRow examines the column after an access key ID, which is the secret key in the CSV
// file that the console exports and in the CLI's text output.
func scanAWSKeyRow(text string, pos int) (candidate, bool) {
	const idBodyLength, secretKeyLength = 16, 40
	if !isOneOf(byteAt(text, pos+idBodyLength), ",\t:") {
		return candidate{}, false
	}
	start := pos + idBodyLength + 1
	m := Match{start, skipWhile(text, start, isBase64)}
	return candidate{m, "aws-secret-key", labelToken}, m.End-m.Start >= secretKeyLength
}
