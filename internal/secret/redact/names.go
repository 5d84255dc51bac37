package redact

import "strings"

// A label is the kind of secret that a name implies for its value.
type label int

const (
	labelNone          label = iota
	labelConnection          // a URL that may contain a password
	labelGenericKey          // STRIPE_KEY, but also a map key
	labelToken               // generated, so it looks random
	labelPassword            // user-chosen, so it may have any format
	labelAuthorization       // a scheme, then credentials
	labelCookie
	labelFormat // identified by a vendor's format, not by a name
)

// maxNameLength exceeds the length of any real variable name. Only that many trailing bytes are
// examined.
const maxNameLength = 64

// IsSecretName reports whether a variable with this name is likely to contain a secret: true
// for GITHUB_TOKEN and DATABASE_URL, false for TOKEN_FILE.
func IsSecretName(name string) bool { return classifyName(name) != labelNone }

// mayEndSecretName is a fast check that is false if text ends with three letters that end no
// labeled name, qualifier or URL signature parameter.
func mayEndSecretName(text string) bool {
	if len(text) < 3 {
		return false
	}
	a, b, c := text[len(text)-3]|0x20, text[len(text)-2]|0x20, text[len(text)-1]|0x20
	if !isLower(a) || !isLower(b) || !isLower(c) || b == 'p' && c == 'w' {
		return true
	}
	switch string([]byte{a, b, c}) {
	case "key", "ass", "pwd", "pat", "uth", "ure", "ial", "als", "eds", "ion", "kie", "dsn", "url", "uri", "ing",
		"ord", "swd", "ase", "ret", "ken", "rod", "dev", "est", "ive", "old", "new", "lue", "ata", "sig":
		return true
	}
	return false
}

// classifyName derives a label from the last two words of name, in any letter case and naming
// style.
func classifyName(name string) label {
	if name == "" {
		return labelNone
	}
	var lastBuffer, previousBuffer [maxNameLength]byte
	name = name[max(len(name)-maxNameLength, 0):]
	name, finalWord := cutLastWord(name, lastBuffer[:0])
	for len(name) > 0 && isQualifier(finalWord) {
		name, finalWord = cutLastWord(name, lastBuffer[:0])
	}
	_, previousWord := cutLastWord(name, previousBuffer[:0])

	switch string(finalWord) {
	case "key":
		return classifyKeyName(previousWord)
	case "pass", "pwd", "pw":
		switch string(previousWord) {
		case "", "old", "first", "second", "last", "next", "render", "proxy", "must", "should", "ask", "compiler", "multi", "single":
			return labelNone
		}
		return labelPassword
	case "pat", "auth", "signature":
		if len(previousWord) == 0 && string(finalWord) != "auth" {
			return labelNone
		}
		return labelGenericKey
	case "credential", "credentials", "creds":
		if string(previousWord) == "application" { // GOOGLE_APPLICATION_CREDENTIALS is a file path
			return labelNone
		}
		return labelGenericKey
	case "authorization":
		return labelAuthorization
	case "cookie":
		return labelCookie
	case "dsn":
		return labelConnection
	case "url", "uri", "string":
		switch string(previousWord) {
		case "database", "db", "postgres", "postgresql", "pg", "mysql", "mongo", "mongodb", "redis", "amqp", "broker", "connection":
			return labelConnection
		case "webhook":
			return labelGenericKey
		}
		return labelNone
	}

	switch string(previousWord) {
	case "is", "has", "use", "no", "ask", "show", "hide", "require", "enable", "skip", "max", "min", "num", "per",
		"page", "next", "prev", "continuation", "sync", "cancellation", "idempotency",
		"pad", "eos", "bos", "unk", "sep", "cls", "mask", "start", "end", "stop":
		return labelNone
	}
	for _, e := range secretSuffixes {
		if n := len(finalWord) - len(e.text); n >= 0 && string(finalWord[n:]) == e.text {
			return e.label
		}
	}
	return labelNone
}

// secretSuffixes match even without a word boundary, as in PGPASSWORD.
var secretSuffixes = [...]struct {
	text  string
	label label
}{
	{"password", labelPassword}, {"passwd", labelPassword}, {"passphrase", labelPassword}, {"sshpass", labelPassword},
	{"secret", labelPassword}, {"token", labelToken},
	{"apikey", labelToken}, {"accesskey", labelToken}, {"secretkey", labelToken}, {"privatekey", labelToken},
}

func classifyKeyName(previousWord []byte) label {
	switch string(previousWord) {
	case "api", "access", "secret", "private", "encryption", "signing", "master", "license", "account",
		"auth", "app", "client", "subscription", "deploy", "service", "admin":
		return labelToken
	case "", "public", "pub", "publishable", "site", "host", "gpg", "cache", "sort", "primary", "foreign", "partition",
		"hash", "range", "row", "object", "s3", "idempotency", "routing", "map", "config", "context", "storage",
		"project", "issue", "lock", "hot", "meta", "registry", "group", "unique":
		return labelNone
	}
	return labelGenericKey
}

// isQualifier reports whether word only distinguishes between secrets, as "prod" or "v2" does.
func isQualifier(word []byte) bool {
	switch string(word) {
	case "prod", "production", "staging", "dev", "test", "live", "old", "new", "value", "base", "base64", "b64", "v1", "v2", "data":
		return true
	}
	return len(word) > 0 && isDigit(word[0])
}

// cutLastWord removes the last word from name, and appends it to buffer in lower case.
func cutLastWord(name string, buffer []byte) (rest string, word []byte) {
	end := skipBackWhile(name, len(name), func(c byte) bool { return !isAlnum(c) })
	start := skipBackWhile(name, end, isDigit)
	if isLower(byteAt(name, start-1)) {
		if start = skipBackWhile(name, start, isLower); isUpper(byteAt(name, start-1)) {
			start--
		}
	} else {
		start = skipBackWhile(name, start, isUpper)
	}
	for i := start; i < end; i++ {
		buffer = append(buffer, name[i]|0x20)
	}
	return name[:start], buffer
}

// isEnvVarStyle reports whether a name is written like an environment variable.
func isEnvVarStyle(name string) bool { return !containsClass(name, isLower) }

// isPlaceholder reports whether value is a reference, a template or a dummy value rather than a
// secret.
func isPlaceholder(value string) bool {
	if value == "" || strings.HasPrefix(value, Marker[:len(Marker)-1]) || isMasked(value) {
		return true
	}
	switch first, last := value[0], value[len(value)-1]; {
	case first == '$' && (len(value) == 1 || consistsOf(value[1:], isWord) && (isEnvVarStyle(value) || !containsClass(value, isDigit))),
		first == '<' && last == '>', first == '{' && last == '}', first == '[' && last == ']',
		first == '%' && (len(value) <= 3 || last == '%' || value[1] == '('):
		return true
	}
	if containsClass(value, func(c byte) bool { return c == '$' || c == '{' || c == '.' }) {
		for _, fragment := range [...]string{"${", "$(", "{{", "#{", "$env:", "..."} {
			if strings.Contains(value, fragment) {
				return true
			}
		}
	}
	lower := strings.ToLower(value[:min(len(value), maxNameLength)])
	switch lower {
	case "true", "false", "null", "nil", "none", "undefined", "yes", "no", "on", "off", "0", "1", "required", "optional", "redacted":
		return true
	}
	return strings.HasPrefix(lower, "your") && !containsClass(value, isDigit)
}

func isMasked(value string) bool {
	for _, r := range value {
		switch r {
		case '*', 'x', 'X', '.', '-', '_', '?', '…', '•', ' ':
		default:
			return false
		}
	}
	return true
}

// looksRandom reports whether value has at least minLength bytes and appears to be
// machine-generated.
func looksRandom(value string, minLength int) bool {
	if len(value) < minLength || containsClass(value, isBlank) {
		return false
	}
	if containsClass(value, isDigit) {
		return containsClass(value, isLetter) || len(value) >= 16
	}
	upperCount := 0
	for i := range len(value) {
		if isUpper(value[i]) {
			upperCount++
		}
	}
	return len(value) >= 16 && upperCount*3 > len(value) && containsClass(value, isLower) || measureLongestAlnumRun(value) >= 24 && upperCount == 0
}

// A valueContext is the syntactic context of a value. It determines how likely the value is to
// be data rather than code.
type valueContext int

const (
	inSource valueContext = iota // a string in a program, or a value in a configuration file
	inData                       // a variable, a flag, a query or a tool's argument
)

// isSecret reports whether a literal value, assigned to a name with label l, is a secret.
func (l label) isSecret(value string, syntaxContext valueContext) bool {
	if isPlaceholder(value) || isFilePath(value) {
		return false
	}
	switch {
	case l == labelNone, l == labelConnection:
		return false
	case l == labelGenericKey:
		return looksRandom(value, 16) && measureLongestAlnumRun(value) >= 12 && containsClass(value, isDigit)
	case syntaxContext == inData:
		return true
	case l == labelPassword:
		return len(value) >= minSecretLength && !describesSecret(value)
	}
	return looksRandom(value, 8)
}

// describesSecret reports whether text is the name of a field or a message
// about it, such as "db_password" or "Enter your password".
func describesSecret(text string) bool {
	if containsClass(text, isDigit) && !containsClass(text, isBlank) {
		return false
	}
	lower := strings.ToLower(text)
	if containsClass(text, isBlank) {
		return lower != text || strings.Contains(lower, "pass") || strings.Contains(lower, "secret")
	}
	_, word := cutLastWord(text, nil)
	switch string(word) {
	case "password", "passwd", "pass", "secret", "secrets", "passphrase", "string", "str":
		return true
	}
	return !containsClass(text, isAlnum)
}

func isFilePath(value string) bool {
	return strings.HasPrefix(value, "./") || strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "../") ||
		value[0] == '/' && strings.Count(value, "/") > 1 && !containsClass(value, isUpper)
}
