package redact

// nameClasses has one byte for each byte value: a for a letter or a digit, _ for _ and -, and a
// period for itself. A lookup avoids branches that are mispredicted in every name.
const nameClasses = "                                             _. aaaaaaaaaa      " +
	" aaaaaaaaaaaaaaaaaaaaaaaaaa    _ aaaaaaaaaaaaaaaaaaaaaaaaaa     " +
	"                                                                " +
	"                                                                "

func isDigit(c byte) bool     { return c-'0' < 10 }
func isUpper(c byte) bool     { return c-'A' < 26 }
func isLower(c byte) bool     { return c-'a' < 26 }
func isLetter(c byte) bool    { return isLower(c | 0x20) }
func isAlnum(c byte) bool     { return nameClasses[c] == 'a' }
func isBlank(c byte) bool     { return c == ' ' || c == '\t' }
func isQuote(c byte) bool     { return c == '"' || c == '\'' || c == '`' }
func isWord(c byte) bool      { return nameClasses[c] >= '_' }
func isWordOrDot(c byte) bool { return nameClasses[c] != ' ' }
func isBase64(c byte) bool    { return isAlnum(c) || c == '+' || c == '/' || c == '=' }

// isOneOf reports whether c is in set. For a few bytes, a loop is faster than strings.IndexByte.
func isOneOf(c byte, set string) bool {
	for i := range len(set) {
		if set[i] == c {
			return true
		}
	}
	return false
}

// byteAt returns text[i], or a newline if i is out of range.
func byteAt(text string, i int) byte {
	if uint(i) >= uint(len(text)) {
		return '\n'
	}
	return text[i]
}

// skipWhile returns the first offset at or after i whose byte is not in class.
func skipWhile(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

// skipBackWhile returns the start offset of the run of class bytes that ends at i.
func skipBackWhile(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

func containsClass(text string, class func(byte) bool) bool {
	for i := range len(text) {
		if class(text[i]) {
			return true
		}
	}
	return false
}

func consistsOf(text string, class func(byte) bool) bool {
	return skipWhile(text, 0, class) == len(text)
}
