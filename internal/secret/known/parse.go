package known

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"example.com/gatehouse/internal/secret/redact"
)

// ParseFile returns the secrets in content, which is that of the secret file at path. It accepts
// dotenv, INI, TOML, YAML, JSON, netrc, pgpass and npmrc files and bare keys, in UTF-8 or UTF-16.
//
// It is lenient where a library would reject the file, because a line that one program cannot
// parse still holds a secret. Where dialects disagree on a value, it returns each reading.
func ParseFile(path string, content []byte) []Secret {
	text := DecodeText(content)
	if strings.IndexByte(text, 0) >= 0 {
		return nil // a database or a key store
	}
	c := &collector{file: path}
	base, trimmed := filepath.Base(path), strings.TrimSpace(text)
	switch lowerBase := strings.ToLower(base); {
	case strings.Contains(lowerBase, "pgpass"):
		c.parsePgpass(text)
	case strings.Contains(lowerBase, "netrc"), strings.Contains(lowerBase, "authinfo"):
		c.parseNetrc(text)
	case strings.HasPrefix(trimmed, "{") && strings.Count(text, "{")+strings.Count(text, "[") < maxJSONContainers && gjson.Valid(trimmed):
		c.parseJSON(base, gjson.Parse(trimmed), maxJSONDepth)
		return c.secrets
	case strings.HasPrefix(trimmed, "-----BEGIN "), strings.HasPrefix(trimmed, "<"):
		// PEM, XML and PHP are left to the detector.
	case isBareKey(lowerBase, trimmed):
		c.add(base, trimmed)
	default:
		c.parseAssignments(text)
	}
	for _, d := range redact.Detect(text) {
		if value := text[d.Start:d.End]; d.IsCredential && !c.containsPart(value) {
			c.add(d.Name, value)
		}
	}
	return c.secrets
}

// containsPart reports whether value is one of the first few secrets, or a part of one.
func (c *collector) containsPart(value string) bool {
	const maxComparisons = 256 // keeps parsing linear; a redundant secret is harmless
	for _, s := range c.secrets[:min(len(c.secrets), maxComparisons)] {
		if !s.IsWholeLine && len(s.Value) <= maxComparisons && strings.Contains(s.Value, value) {
			return true
		}
	}
	return false
}

// DecodeText converts content from UTF-8 or UTF-16, with or without a byte order mark, to UTF-8
// without one.
func DecodeText(content []byte) string {
	var order binary.ByteOrder
	switch {
	case len(content) < 2:
	case bytes.HasPrefix(content, []byte{0xff, 0xfe}), content[0] != 0 && content[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(content, []byte{0xfe, 0xff}), content[0] == 0 && content[1] != 0:
		order = binary.BigEndian
	}
	if order == nil {
		return strings.TrimPrefix(string(content), "\ufeff")
	}
	units := make([]uint16, len(content)/2)
	for i := range units {
		units[i] = order.Uint16(content[2*i:])
	}
	return strings.TrimPrefix(string(utf16.Decode(units)), "\ufeff")
}

// isBareKey reports whether text is a single word with no name, as in Rails' master.key.
func isBareKey(base, text string) bool {
	return !strings.Contains(base, "env") && !strings.ContainsAny(strings.TrimRight(text, "="), "= \t\r\n") && !strings.Contains(text, "://") &&
		!strings.HasPrefix(text, "[") && !strings.HasSuffix(text, ":")
}

// parsePgpass parses lines of the form host:port:database:user:password.
func (c *collector) parsePgpass(text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		for i, fieldCount := 0, 1; i < len(line) && line[0] != '#'; i++ {
			if line[i] == '\\' {
				i++
			} else if line[i] == ':' {
				if fieldCount++; fieldCount == 5 {
					c.add("PGPASSWORD", line[i+1:])
					c.add("PGPASSWORD", unescape(line[i+1:]))
					break
				}
			}
		}
	}
}

func (c *collector) parseNetrc(text string) {
	for previous := ""; text != ""; {
		text = strings.TrimLeft(text, " \t\r\n")
		token, rest, isQuoted := cutQuoted(text)
		if !isQuoted {
			end := strings.IndexAny(text, " \t\r\n")
			if end < 0 {
				end = len(text)
			}
			token, rest = text[:end], text[end:]
		}
		if previous == "password" {
			c.add("password", token)
		}
		previous, text = token, rest
	}
}

const (
	// maxJSONContainers bounds the recursion of the JSON validator.
	maxJSONContainers = 100_000
	// maxJSONDepth bounds the number of times that a byte is parsed.
	maxJSONDepth = 32
)

func (c *collector) parseJSON(name string, node gjson.Result, remainingDepth int) {
	switch {
	case node.Type == gjson.String:
		c.addAssignment(name, node.Str)
	case node.Type == gjson.Number && redact.IsCredentialName(name):
		c.add(name, node.Raw)
	case node.Type == gjson.JSON && remainingDepth > 0:
		node.ForEach(func(key, child gjson.Result) bool {
			childName := name
			if key.Type == gjson.String && key.Str != "value" {
				childName = key.Str
			}
			c.parseJSON(childName, child, remainingDepth-1)
			return true
		})
	}
}

// addAssignment is addValue, and also adds the password in a registry's Base64 "user:password".
func (c *collector) addAssignment(name, value string) {
	c.addValue(name, value)
	if name == "auth" || name == "_auth" {
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
			_, password, _ := strings.Cut(string(decoded), ":")
			c.add(name, password)
		}
	}
}

// parseAssignments parses lines of the form NAME=value or NAME: value.
func (c *collector) parseAssignments(text string) {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	base := filepath.Base(c.file)
	isDotenv := strings.Contains(base, "env")
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		name, valueStart := cutName(line)
		value := strings.TrimSpace(line[valueStart:])
		switch quoted, afterQuote, isQuoted := cutQuoted(text[valueStart:]); {
		case name == "":
			if isDotenv {
				c.parseUnnamedLine(cmp.Or(strings.TrimSuffix(base, ".env"), base), line)
			}
		case isQuoted && (!strings.Contains(quoted, "\n") || endsLine(afterQuote)):
			c.addAssignment(name, quoted)
			c.addAssignment(name, unescape(quoted))
			if !endsLine(afterQuote) {
				c.addAssignment(name, value) // the quote is part of the value
			}
			_, rest, _ = strings.Cut(afterQuote, "\n")
		case strings.Trim(value, "+-") == "|", strings.Trim(value, "+-") == ">":
			var block string
			if block, rest = cutIndentedBlock(rest, measureIndent(line)); strings.Contains(block, ": ") || strings.Contains(strings.TrimRight(block, "=\r\n"), "=") {
				c.parseBlock(block)
			} else {
				c.addAssignment(name, block)
			}
		default:
			value, _, _ = strings.Cut(strings.ReplaceAll(" "+value, "\t#", " #"), " #")
			c.addAssignment(name, value)
			// Node.js starts a comment at any #, and INI at a semicolon.
			if i := strings.IndexAny(value, "#;"); i > minDistinctiveLength {
				c.addAssignment(name, value[:i])
			}
		}
		text = rest
	}
}

// parseUnnamedLine finds the keys that were pasted into a comment, and the keys and passwords on a
// line of their own.
func (c *collector) parseUnnamedLine(name, line string) {
	const minKeyLength = 16 // in prose, a shorter word that appears random is probably a name
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r#\"'`(),", r) })
	for _, word := range words {
		if len(words) == 1 || len(word) >= minKeyLength && redact.IsRandom(word) {
			c.addValue(name, word)
		}
	}
	line = strings.Trim(line, " \t\r")
	if IsDotenvFile(c.file) && mayBePassword(line) && (!c.seen[line] || !(Secret{Value: line}).IsDistinctive()) {
		c.secrets = append(c.secrets, Secret{Name: name, Value: line, File: c.file, IsWholeLine: true})
	}
}

// IsDotenvFile reports whether file is named .env, .env.* or *.env.
func IsDotenvFile(file string) bool {
	base := filepath.Base(file)
	return strings.HasSuffix(base, ".env") || strings.HasPrefix(base, ".env.")
}

// MaxLineLength bounds the value of a [Secret] that is a whole line.
const MaxLineLength = 256

// mayBePassword reports whether line, which assigns nothing, is neither a comment, a section
// header, a variable's name nor a statement for a shell that sources the file.
func mayBePassword(line string) bool {
	const minLength = 4
	if len(line) < minLength || len(line) > MaxLineLength || strings.ContainsAny(line[:1], "#[") || strings.HasSuffix(line, ":") ||
		!strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return false
	}
	isName := func(word string) bool { return strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == "" }
	switch command, operands, _ := strings.Cut(line, " "); command {
	case "then", "else", "done", "esac":
		return operands != ""
	case "set":
		return !strings.HasPrefix(operands, "-") && !strings.HasPrefix(operands, "+")
	case "export", "unset":
		return !isName(strings.ReplaceAll(operands, " ", ""))
	case "if", "elif", "source", ".":
		return !strings.ContainsAny(operands, "[;./")
	}
	return !isName(line) || !strings.Contains(line, "_")
}

// parseBlock parses a document that is embedded in a YAML block scalar, one line at a time.
func (c *collector) parseBlock(block string) {
	for line := range strings.Lines(block) {
		c.parseAssignments(line)
	}
}

// cutName returns the name that line assigns, or "", and the offset of the value. An assignment
// in a comment counts, because a retired key often still works.
func cutName(line string) (name string, valueStart int) {
	operatorIndex := strings.IndexByte(line, '=')
	for _, operator := range [...]string{": ", ":\t"} {
		if i := strings.Index(line, operator); i >= 0 && (operatorIndex < 0 || i < operatorIndex) {
			operatorIndex = i
		}
	}
	if operatorIndex < 0 {
		return "", 0
	}
	words := strings.Fields(strings.TrimLeft(line[:operatorIndex], "#;- \t"))
	if len(words) == 0 || len(words) > 1 && words[0] != "export" && words[0] != "set" && words[0] != "declare" {
		return "", 0
	}
	name = strings.Trim(words[len(words)-1], `"':`)
	// An npmrc key starts with its registry, and a PowerShell variable with $env:.
	return name[strings.LastIndexByte(name, ':')+1:], operatorIndex + 1 + measureIndent(line[operatorIndex+1:])
}

// cutQuoted returns the content of the string at the start of text, and the text after it.
func cutQuoted(text string) (content, rest string, ok bool) {
	if text == "" || !strings.ContainsRune("\"'`", rune(text[0])) {
		return "", text, false
	}
	quote := text[:1]
	if strings.HasPrefix(text, quote+quote+quote) {
		quote = text[:3]
	}
	for i := len(quote); i < len(text); i++ {
		if text[i] == '\\' && quote == `"` {
			i++
		} else if strings.HasPrefix(text[i:], quote) {
			return text[len(quote):i], text[i+len(quote):], true
		}
	}
	return "", text, false
}

// endsLine reports whether the first line of text has only a separator or a comment.
func endsLine(text string) bool {
	text = strings.TrimLeft(text, " \t,;")
	return text == "" || strings.ContainsRune("\r\n#", rune(text[0]))
}

// cutIndentedBlock returns the leading lines of text that are indented by more than indent,
// without their indentation, and the remaining text.
func cutIndentedBlock(text string, indent int) (block, rest string) {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if measureIndent(line) <= indent && strings.TrimSpace(line) != "" {
			break
		}
		out.WriteString(line[measureIndent(line):])
		text = text[len(line):]
	}
	return out.String(), text
}

func measureIndent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// unescape interprets the backslash escapes in text.
func unescape(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			i++
			c = text[i]
			if j := strings.IndexByte("nrt", c); j >= 0 {
				c = "\n\r\t"[j]
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}
