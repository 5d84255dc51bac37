package redact

import "strings"

// minPasswordLength is the length of the shortest value that has the shape of a credential.
const minPasswordLength = 6

// hasCredentialShape reports whether the value of c could be a generated token or a chosen
// password, rather than code, prose or a dummy.
func (c candidate) hasCredentialShape(text string) bool {
	value := text[c.Start:c.End]
	if c.label == labelCookie {
		return strings.ContainsFunc(value, func(r rune) bool { return r < 0x80 && isDigit(byte(r)) }) && measureLongestAlnumRun(value) >= 16
	}
	if len(value) < minPasswordLength || isVersion(value) || isCodeFragment(value) || c.isPublic(text) {
		return false
	}
	if c.label != labelPassword {
		return len(value) >= 12 && IsRandom(value)
	}
	if IsRandom(value) {
		return true
	}
	// People do choose passwords such as SuperSecret2024 to satisfy a complexity rule.
	isComplex := len(value) >= 10 && containsClass(value, isUpper) && containsClass(value, isLower) && containsClass(value, isDigit)
	if IsDummy(value) && (!isComplex || containsAnyFold(value, exampleWords)) {
		return false
	}
	isVariable := isEnvVarStyle(c.name)
	precedingText := text[max(c.Start-2, 0):c.Start]
	if isVariable && (strings.HasSuffix(strings.TrimRight(precedingText, `"'`), "=") || precedingText == ": " && consistsOf(value, isLower)) {
		return true // an environment variable holds no type or translation
	}
	// A chosen password has a letter, and a digit or a symbol, and is not a compound name.
	hasSymbol := strings.ContainsAny(value, "!@#$%^&*+")
	isName := !hasSymbol && (strings.ContainsAny(value, "._/:") || !isVariable && strings.Contains(value, "-") || isTypeName(value))
	return containsClass(value, isLetter) && (containsClass(value, isDigit) || hasSymbol) && !isName &&
		consistsOf(value, func(c byte) bool { return c > ' ' && c < 0x7f })
}

// isPublic reports whether the name of c is that of a value that looks generated and grants no
// access: a public key, a WebSocket nonce, or a signature outside a URL.
func (c candidate) isPublic(text string) bool {
	isSignature := c.label == labelGenericKey && containsAnyFold(c.name, "signature") && byteAt(text, c.Start-1) != '='
	return isSignature || c.label != labelPassword && containsAnyFold(c.name, "publickey public_key websocket-key")
}

// isTypeName reports whether value is a type with a size in its name, such as Uint8Array.
func isTypeName(value string) bool {
	for _, part := range [...]string{"int8", "Int8", "int16", "int32", "Int32", "int64", "Int64", "ase64", "ytes32", "Utf8", "UTF8", "256", "512"} {
		if strings.Contains(value, part) {
			return true
		}
	}
	return false
}

// isVersion reports whether value is a version or a version range.
func isVersion(value string) bool {
	value = strings.TrimLeft(value, "^~<>=v ")
	majorEnd := skipWhile(value, 0, isDigit)
	return majorEnd > 0 && byteAt(value, majorEnd) == '.' && (isDigit(byteAt(value, majorEnd+1)) || byteAt(value, majorEnd+1) == 'x')
}

// isCodeFragment reports whether value is an expression, a format string or a regular expression.
func isCodeFragment(value string) bool {
	if consistsOf(value, isWordOrDot) {
		return false
	}
	for _, fragment := range [...]string{"?.", "!.", "&&", "||", "==!", "=>", "()", "%s", "%v", "%d", "[^", "(?", ".*", `\s`, `\d`, "://", "arn:"} {
		if strings.Contains(value, fragment) {
			// A long generated password may contain any two symbols.
			if len(fragment) > 2 || len(value) < 16 || measureWordBytes(value)*3 > len(value) {
				return true
			}
		}
	}
	return false
}

// IsDummy reports whether value contains a word or a sequence that is typical of a default or
// an example, such as "changeme" or "test-secret-123".
func IsDummy(value string) bool { return containsAnyFold(value, exampleWords+" "+defaultWords) }

const (
	exampleWords = "test example sample dummy fake mock change replace placeholder foo xxx insecure invalid wrong"
	defaultWords = "pass secret token default postgres mysql redis admin root guest user abc123 12345"
)

// containsAnyFold reports whether the start of text contains one of the space-separated
// lower-case words, in any letter case.
func containsAnyFold(text, words string) bool {
	lower := strings.ToLower(text[:min(len(text), 4*maxNameLength)])
	for word := range strings.FieldsSeq(words) {
		if strings.Contains(lower, word) {
			return true
		}
	}
	return false
}

// IsRandom reports whether value appears to be generated: it has at least 8 bytes, all printable
// ASCII, and is neither a sequence of words nor a run of the alphabet.
func IsRandom(value string) bool {
	if len(value) < 8 || !containsClass(value, isLetter) || !consistsOf(value, func(c byte) bool { return c > ' ' && c < 0x7f }) {
		return false
	}
	if !containsClass(value, isUpper) && consistsOf(value, isWordOrDot) && measureLongestAlnumRun(value) < 8 && len(value) < 24 {
		return false // abbreviations, as in tls-cert-v2
	}
	sequentialCount := 0
	for i := 1; i < len(value); i++ {
		if value[i]-value[i-1] <= 1 {
			sequentialCount++
		}
	}
	return sequentialCount*2 < len(value) && !isWordSequence(value)
}

// isWordSequence reports whether most of value consists of words, with or without numbers
// between them, as an identifier does.
func isWordSequence(value string) bool {
	letterCount, digitRunCount := 0, 0
	for i := range len(value) {
		if isLetter(value[i]) {
			letterCount++
		} else if isDigit(value[i]) && !isDigit(byteAt(value, i-1)) {
			digitRunCount++
		}
	}
	// One number is common in a name, and several are not.
	digitWeight := max(4*digitRunCount-3, 0)
	return letterCount > 0 && measureWordBytes(value)*10 >= (letterCount+digitWeight)*7
}

// measureWordBytes returns the number of bytes of value that are in pronounceable words of at
// least three letters, in any naming style.
func measureWordBytes(value string) (byteCount int) {
	for start := 0; start < len(value); {
		end := skipWhile(value, start+1, isLower)
		if !isLetter(value[start]) {
			start++
			continue
		} else if end == start+1 && isUpper(value[start]) {
			if end = skipWhile(value, end, isUpper); isLower(byteAt(value, end)) {
				end-- // the last capital starts the next word
			}
		}
		vowelCount, consonantRun, maxConsonantRun := 0, 0, 0
		for i := start; i < end; i++ {
			if consonantRun++; isOneOf(value[i]|0x20, "aeiouy") {
				vowelCount, consonantRun = vowelCount+1, 0
			}
			maxConsonantRun = max(maxConsonantRun, consonantRun)
		}
		if end-start >= 3 && vowelCount*6 >= end-start && maxConsonantRun <= 4 {
			byteCount += end - start
		}
		start = end
	}
	return byteCount
}

// IsReference reports whether value is empty, or is a variable reference, a template, a keyword
// or a file path in place of a secret.
func IsReference(value string) bool { return isPlaceholder(value) || isFilePath(value) }

// IsCredentialName reports whether name implies that its whole value is a secret: true for
// DB_PASSWORD, false for DATABASE_URL and for STRIPE_KEY, which could be the key of a map.
func IsCredentialName(name string) bool {
	l := classifyName(name)
	return l == labelPassword || l == labelToken
}
