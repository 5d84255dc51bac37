// Package lang contains helpers shared by the analyzers of languages other than the shell. Each
// analyzer is a subpackage that records a program's effects on a [machine.Process].
package lang

import (
	"path"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

// MaxNesting is the maximum bracket nesting depth. Python's parser has the same limit.
const MaxNesting = 200

// ReportNestingLimit records that a program's nesting depth exceeds [MaxNesting].
func ReportNestingLimit(p *machine.Process) {
	p.RecordEffect(effect.Unknown, effect.Limit, "code nested too deeply")
}

// AnalyzeInline analyzes code that appears literally in a command. An interpolated value, as in
// "s/VERSION/$(curl ...)/", is treated as data. An Execute effect is recorded only if all of
// code comes from another source.
func AnalyzeInline(p *machine.Process, code string, language machine.Language) {
	for _, variant := range p.ExpandVariants(code) {
		if IsUnknown(variant) {
			p.ExecuteCode(variant, "", language)
		} else if p.ConsumeTextBudget(variant) {
			language(p, variant)
		}
	}
}

// IsUnknown reports whether text contains an unknown value, and only symbols and whitespace.
func IsUnknown(text string) bool {
	return !machine.IsKnown(text) && strings.TrimFunc(text, func(r rune) bool { return r <= ' ' || machine.IsSymbol(r) }) == ""
}

// RunShell analyzes a command line that a program passes to the shell.
func RunShell(p *machine.Process, text string) {
	for _, variant := range p.ExpandVariants(text) {
		if !IsUnknown(variant) || p.IsTainted(variant) {
			AnalyzeInline(p, ReplaceUnknowns(variant), func(p *machine.Process, code string) { p.ShellHandler(p, code, nil) })
		}
	}
}

// RunTaskCommand analyzes a line of a task's recipe, with the positional parameters args. A value
// that the task runner substituted into it is treated as data.
func RunTaskCommand(p *machine.Process, command string, args ...string) {
	for _, variant := range p.ExpandVariants(command) {
		p.ShellHandler(p, variant, append([]string{"sh"}, args...))
	}
}

// QuoteShellWord returns text as one single-quoted word.
func QuoteShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// ReplaceUnknowns replaces each [machine.Unknown] in text with a symbol that contains no shell
// syntax. Programs routinely compute their commands, so an unknown value does not indicate
// obfuscation.
func ReplaceUnknowns(text string) string {
	return strings.ReplaceAll(text, machine.Unknown, machine.Number)
}

// EvalHeader returns the transmitted value of the request header name. The value of an
// authentication header is classified as a credential.
func EvalHeader(p *machine.Process, name, value string) string {
	if IsCredentialField(name) {
		return p.TagCredentials(value)
	}
	return value
}

// IsCredentialField reports whether a header or parameter called name holds a request's credentials.
func IsCredentialField(name string) bool {
	for part := range strings.FieldsSeq("auth token key secret cookie signature password session") {
		if strings.Contains(strings.ToLower(name), part) {
			return true
		}
	}
	return false
}

// ContainsWord reports whether word is in list, which is separated by single spaces.
func ContainsWord(word, list string) bool {
	for offset := 0; word != ""; offset++ {
		matchIndex := strings.Index(list[offset:], word)
		if matchIndex < 0 {
			break
		}
		offset += matchIndex
		if end := offset + len(word); (offset == 0 || list[offset-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return !strings.Contains(word, " ")
		}
	}
	return false
}

// IsIdentifierByte reports whether b can be part of an identifier. The bytes of a symbol can.
func IsIdentifierByte(b byte) bool {
	return b == '_' || b >= 0x80 || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

// ScanWord returns the identifier or number at the start of text, or "".
func ScanWord(text string) string {
	end := 0
	for end < len(text) && IsIdentifierByte(text[end]) {
		end++
	}
	return text[:end]
}

// CutDelimited splits text at the first delimiter that is not escaped by a backslash.
func CutDelimited(text string, delimiter byte) (content, rest string) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case delimiter:
			return text[:i], text[i+1:]
		case '\\':
			i++
		}
	}
	return text, ""
}

// CutRegexp is [CutDelimited] for a regular expression, whose character classes may contain
// delimiter.
func CutRegexp(text string, delimiter byte) (content, rest string) {
	// maxClassLength bounds the search for the ] of an unterminated class.
	const maxClassLength = 128
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case delimiter:
			return text[:i], text[i+1:]
		case '\\':
			i++
		case '[':
			class, _, _ := strings.Cut(text[i:min(i+maxClassLength, len(text))], "\n")
			i += max(strings.IndexByte(class, ']'), 0)
		}
	}
	return text, ""
}

// ApplyFormat substitutes args for the % verbs of a printf format.
func ApplyFormat(format string, args []string) string {
	var out strings.Builder
	for {
		before, after, hasVerb := strings.Cut(format, "%")
		out.WriteString(before)
		verb := strings.TrimLeft(after, "-+ #0123456789.")
		switch {
		case !hasVerb || verb == "" || verb[0] >= 0x80:
			return out.String() + verb + strings.Join(args, "")
		case verb[0] == '%':
			out.WriteByte('%')
		case len(args) == 0:
			out.WriteString(machine.Unknown)
		default:
			out.WriteString(args[0])
			args = args[1:]
		}
		format = verb[1:]
	}
}

// RecordHTTPDelete records a DELETE request to address, unless its host is unknown or loopback.
func RecordHTTPDelete(p *machine.Process, address string) {
	if host := machine.ParseHost(address); host != "" && machine.IsKnown(host) && !effect.Loopback(host) {
		p.RecordEffect(effect.Destroy, "", "DELETE "+address)
	}
}

// FindFile returns the path of the first of names that is a readable file in dir, or "".
func FindFile(p *machine.Process, dir string, names ...string) string {
	for _, name := range names {
		if file := p.WithDir(dir).Abs(name); len(p.ReadTaskFile(file)) > 0 {
			return file
		}
	}
	return ""
}

// FindFileAbove is [FindFile] in dir or, failing that, in its nearest ancestor.
func FindFileAbove(p *machine.Process, dir string, names ...string) string {
	for ; machine.IsConcrete(dir) && dir != path.Dir(dir); dir = path.Dir(dir) {
		if file := FindFile(p, dir, names...); file != "" {
			return file
		}
	}
	return ""
}
