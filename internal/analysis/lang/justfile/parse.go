package justfile

import (
	"path"
	"strings"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// A module is a justfile with its imports. Expressions stay source text until they are used.
type module struct {
	file                  string
	texts                 []string
	isLoaded, isExported  map[string]bool
	settings, expressions map[string]string
	aliases, moduleFiles  map[string]string
	variableNames         []string // in source order
	recipes               map[string]*recipe
	defaultRecipe         string
}

type recipe struct {
	// header is the first line after the name, and body the lines without their indentation.
	file, header, body string
	// attributes maps each attribute to the text that follows its name.
	attributes map[string]string
}

func (r *recipe) hasAttribute(name string) bool { return r.attributes[name] != "" }

// loadModule parses file, or returns nil if it cannot be read.
func loadModule(p *machine.Process, file string) *module {
	m := &module{
		file: file, isLoaded: map[string]bool{}, isExported: map[string]bool{}, settings: map[string]string{}, expressions: map[string]string{},
		aliases: map[string]string{}, moduleFiles: map[string]string{}, recipes: map[string]*recipe{},
	}
	if m.parseFile(p, file); len(m.texts) == 0 {
		return nil
	}
	return m
}

func (m *module) isEnabled(setting string) bool { return m.settings[setting] == "true" }

func (m *module) parseFile(p *machine.Process, file string) {
	text := strings.Join(p.ReadTaskFile(file), "\n")
	if text == "" || m.isLoaded[file] {
		return
	}
	m.texts, m.isLoaded[file] = append(m.texts, text), true
	p = p.WithDir(path.Dir(file))
	for attributes := (map[string]string{}); text != "" && p.ConsumeBudget(0); {
		var line, body string
		line, text = cutStatement(text)
		if line == "" || line[0] == '[' {
			parseAttributes(&scanner{line}, attributes)
			continue
		}
		body, text = cutBody(text)
		m.parseStatement(p, &scanner{strings.TrimPrefix(line, "@")}, &recipe{file: file, attributes: attributes, body: body})
		attributes = map[string]string{}
	}
}

func parseAttributes(s *scanner, attributes map[string]string) {
	for s.hasMore() {
		if s.startsWithQuote() {
			_, s.rest = cutString(s.rest)
		} else if name := s.scanName(); name != "" {
			attributes[name] = s.rest
		}
	}
}

// parseStatement adds the statement in s to m. If it is a recipe's header, r is the rest of the recipe.
func (m *module) parseStatement(p *machine.Process, s *scanner, r *recipe) {
	keyword := s.scanName()
	header, isDeclaration := s.rest, strings.Contains(s.rest, ":=") || !strings.Contains(s.rest, ":")
	name := keyword
	if s.accept("?"); isDeclaration && lang.ContainsWord(keyword, "set alias export eager mod") && s.hasMore() && s.rest[0] != ':' {
		name = s.scanName()
	}
	switch isAssignment := s.accept(":="); {
	case keyword == "set" && isDeclaration:
		if m.settings[name] = strings.TrimSpace(s.rest); !isAssignment {
			m.settings[name] = "true"
		}
	case keyword == "alias" && isAssignment:
		m.aliases[name] = s.scanName()
	case isAssignment:
		m.variableNames, m.expressions[name], m.isExported[name] = append(m.variableNames, name), s.rest, keyword == "export"
	case keyword == "import" && isDeclaration:
		m.parseFile(p, p.Abs(strings.Trim(s.rest, `'" `)))
	case keyword == "mod" && isDeclaration:
		base := strings.Trim(s.rest, `'" `)
		if base == "" {
			base = name
		}
		m.moduleFiles[name] = lang.FindFile(p, p.Dir, base+".just", base+"/mod.just", base+"/justfile", base)
	case strings.Contains(header, ":") && (!r.hasAttribute("windows") || r.hasAttribute("linux") || r.hasAttribute("unix")):
		if r.header, m.recipes[keyword] = header, r; m.defaultRecipe == "" && r.file == m.file || r.hasAttribute("default") {
			m.defaultRecipe = keyword
		}
	}
}

// cutStatement returns the first line of text without its comment. The line continues inside
// strings and brackets, and after a backslash.
func cutStatement(text string) (statement, rest string) {
	var out strings.Builder
	for depth := 0; text != "" && (text[0] != '\n' || depth > 0); {
		length := 1
		switch text[0] {
		case '#':
			comment, _, _ := strings.Cut(text, "\n")
			text = text[len(comment):]
			continue
		case '\\':
			text = text[min(2, len(text)):]
			continue
		case '\'', '"', '`':
			_, after := cutString(text)
			length = len(text) - len(after)
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		out.WriteString(text[:length])
		text = text[length:]
	}
	return strings.TrimSpace(out.String()), strings.TrimPrefix(text, "\n")
}

// cutBody returns the indented lines at the start of text, without the first one's indentation.
func cutBody(text string) (body, rest string) {
	var out strings.Builder
	indentation := ""
	for line := range strings.Lines(text) {
		if !strings.ContainsAny(line[:1], " \t\n") {
			break
		}
		if text = text[len(line):]; out.Len() == 0 && strings.TrimSpace(line) == "" {
			continue
		} else if out.Len() == 0 {
			indentation = line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		}
		out.WriteString(strings.TrimPrefix(line, indentation))
	}
	return out.String(), text
}

// cutString returns the content of the string or backtick literal at the start of text.
func cutString(text string) (content, rest string) {
	delimiter := text[:1]
	if triple := strings.Repeat(delimiter, 3); strings.HasPrefix(text, triple) {
		delimiter = triple
	} else if delimiter == `"` {
		content, rest = lang.CutDelimited(text[1:], '"')
		return machine.Unescape(content), rest
	}
	content, rest, _ = strings.Cut(text[len(delimiter):], delimiter)
	return content, rest
}

// A scanner consumes the tokens of one statement.
type scanner struct{ rest string }

// hasMore skips whitespace, and reports whether a token follows.
func (s *scanner) hasMore() bool {
	s.rest = strings.TrimLeft(s.rest, " \t\r\n")
	return s.rest != ""
}

func (s *scanner) accept(token string) (found bool) {
	s.hasMore()
	s.rest, found = strings.CutPrefix(s.rest, token)
	return found
}

func (s *scanner) startsWithQuote() bool {
	return s.rest != "" && strings.ContainsAny(s.rest[:1], "'\"`")
}

// scanName consumes a name, or else one byte, so that a loop over tokens always ends.
func (s *scanner) scanName() string {
	if !s.hasMore() {
		return ""
	}
	end := 0
	for end < len(s.rest) && (lang.IsIdentifierByte(s.rest[end]) || s.rest[end] == '-' || strings.HasPrefix(s.rest[end:], "::")) {
		if end++; s.rest[end-1] == ':' {
			end++
		}
	}
	name := s.rest[:end]
	s.rest = s.rest[max(end, 1):]
	return name
}
