// Package awk analyzes awk programs: their output, and the commands, files and environment
// variables that they access.
package awk

import (
	"cmp"
	"maps"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// Input is the input of an awk program.
type Input struct {
	// Lines represents any subset of the input lines.
	Lines string
	// Names represents the input without the values of its NAME=value lines.
	Names string
	// Variables holds the command-line assignments, including FS.
	Variables map[string]string
}

type interpreter struct {
	*machine.Process
	Input
	tokens []token
	pos    int
	depth  int
	// fieldValue represents any field of the input.
	fieldValue string
	// hasNetworkFile is set once the program references a gawk /inet file.
	hasNetworkFile bool
}

// Run is the [machine.Language] of a program with this input.
func (in Input) Run(p *machine.Process, code string) {
	m := interpreter{Process: p, Input: in, tokens: tokenize(code), fieldValue: p.DeriveUnknown(in.Lines)}
	m.Variables = map[string]string{}
	maps.Copy(m.Variables, in.Variables)
	for m.pos < len(m.tokens) && p.ConsumeBudget(0) {
		switch start := m.pos; {
		case m.accept(";"):
		case m.accept("{"):
			m.evalAction(start == 0 || m.tokens[start-1].text == ";")
		default:
			m.accept("function func")
			if m.evalExpression(""); m.pos == start {
				m.pos++
			} else if !m.peekMatches("{ , ;") && m.pos == len(m.tokens) || m.peekMatches(";") { // a pattern without an action prints the matching lines
				m.Print(m.currentLine())
			}
		}
	}
}

func (m *interpreter) peek(offset int) token {
	if m.pos+offset >= len(m.tokens) {
		return token{}
	}
	return m.tokens[m.pos+offset]
}

func (m *interpreter) peekMatches(list string) bool {
	return m.peek(0).kind <= identifierToken && lang.ContainsWord(m.peek(0).text, list)
}

func (m *interpreter) accept(list string) bool {
	found := m.peekMatches(list)
	if found {
		m.pos++
	}
	return found
}

func (m *interpreter) currentLine() string { return strings.TrimSuffix(m.Lines, "\n") + "\n" }

// evalAction runs the statements up to the closing brace.
func (m *interpreter) evalAction(isUnconditional bool) {
	if isUnconditional && m.Variables["FS"] == "=" && m.peekMatches("$") && m.peek(1).text == "2" && m.peek(2).text == "=" && m.peek(3).kind == stringToken {
		m.Lines, m.fieldValue = m.Names, m.Names
	}
	for braceDepth := 1; braceDepth > 0 && m.pos < len(m.tokens); {
		switch start := m.pos; {
		case m.accept("{"):
			braceDepth++
		case m.accept("}"):
			braceDepth--
		case m.peekMatches("print printf"):
			m.evalPrint()
		case m.accept("if while for"):
			m.evalTerm()
		case m.accept("else do"):
		default:
			if m.evalExpression(""); m.pos == start {
				m.pos++
			}
		}
	}
}

func (m *interpreter) evalPrint() {
	isPrintf := m.peekMatches("printf")
	m.pos++
	var values []string
	if isParenthesized := isPrintf && m.accept("("); isParenthesized {
		values = m.evalList(")")
	} else {
		for hasMore := !m.peekMatches("; } > >> | |&") && m.pos < len(m.tokens); hasMore; hasMore = m.accept(",") {
			values = append(values, m.evalExpression("> >> | |&"))
		}
	}
	text := m.currentLine()
	if isPrintf && len(values) > 0 {
		text = lang.ApplyFormat(values[0], values[1:])
	} else if len(values) > 0 {
		text = strings.Join(values, " ") + "\n"
	}
	switch {
	case m.accept("| |&"):
		m.runCommand(m.evalExpression(""), text)
	case m.accept(">"):
		m.WriteFile(lang.ReplaceUnknowns(m.evalExpression("")), text, "")
	case m.accept(">>"):
		m.WriteFile(lang.ReplaceUnknowns(m.evalExpression("")), text, effect.Append)
	default:
		m.Print(text)
	}
}

// runCommand runs a shell command, or sends stdin to a gawk /inet file.
func (m *interpreter) runCommand(text, stdin string) {
	parts := strings.Split(text, "/")
	switch {
	case strings.HasPrefix(text, "/inet") && len(parts) == 6:
		m.hasNetworkFile = true
		m.Send(effect.Socket, parts[4]+":"+parts[5], stdin)
	case m.hasNetworkFile && lang.IsUnknown(text):
		m.RecordEffect(effect.Network, effect.ReverseShell, "awk")
	case lang.IsUnknown(text): // the input lines are executed as commands
		m.WithStdin(stdin).RunShell(text)
	default:
		lang.RunShell(m.WithStdin(stdin), text)
	}
}

// evalExpression evaluates up to a separator or an operator in terminators.
func (m *interpreter) evalExpression(terminators string) string {
	var parts []string
	isBoolean := false
	for m.pos < len(m.tokens) && !m.peekMatches("; , ) ] { } print printf") && !m.peekMatches(terminators) {
		switch {
		case m.peekMatches("| |&") && m.peek(1).text == "getline":
			m.pos += 2
			command := strings.Join(parts, "")
			m.storeGetlineResult(m.CaptureOutput(func(p *machine.Process) {
				outer := m.Process
				m.Process = p
				m.runCommand(command, "")
				m.Process = outer
			}))
			parts = nil
		case m.accept("?"):
			parts, isBoolean = nil, false
		case m.accept("== != < > <= >= ~ && || in"):
			isBoolean = true
		default:
			parts = append(parts, m.evalTerm())
		}
	}
	text := strings.Join(parts, "")
	if isBoolean || !m.ConsumeTextBudget(text) {
		return machine.Number
	}
	return text
}

// storeGetlineResult assigns data to the variable named by the next token, or else to the
// current line.
func (m *interpreter) storeGetlineResult(data string) {
	if data = m.DeriveUnknown(data); m.peek(0).kind == identifierToken {
		m.Variables[m.peek(0).text] = data
		m.pos++
	} else {
		m.fieldValue = m.DeriveUnknown(m.fieldValue, data)
		m.Lines = m.fieldValue
	}
}

func (m *interpreter) evalList(closing string) []string {
	var values []string
	for m.pos < len(m.tokens) && !m.accept(closing) && !m.peekMatches("{ }") {
		start := m.pos
		values = append(values, m.evalExpression(""))
		if !m.accept(", ;") && m.pos == start {
			m.pos++
		}
	}
	return values
}

func (m *interpreter) evalTerm() string {
	if m.depth++; m.depth > lang.MaxNesting {
		lang.ReportNestingLimit(m.Process)
		m.pos = len(m.tokens)
	}
	defer func() { m.depth-- }()
	t := m.peek(0)
	m.pos = min(m.pos+1, len(m.tokens))
	switch {
	case t.kind == stringToken:
		return t.text
	case t.kind == identifierToken:
		return m.evalIdentifier(t.text)
	case t.kind == regexpToken:
		return machine.Number
	case t.text == "(":
		return strings.Join(m.evalList(")"), " ")
	case t.text != "$":
		return ""
	}
	switch index := m.evalTerm(); {
	case index == "0":
		return strings.TrimSuffix(m.Lines, "\n")
	case index == "1" && m.Variables["FS"] == "=":
		return m.Names
	}
	return machine.TagListItem(m.fieldValue)
}

func (m *interpreter) evalIdentifier(word string) string {
	switch {
	case word[0] <= '9':
		return word
	case word == "getline":
		targetPos := m.pos
		if m.peek(0).kind == identifierToken && m.peek(1) == (token{text: "<"}) {
			m.pos++
		}
		if m.accept("<") {
			data, end := m.ReadFile(m.evalTerm()), m.pos
			m.pos = targetPos
			m.storeGetlineResult(data)
			m.pos = end
		}
		return machine.Number
	case word == "ENVIRON" && m.accept("["):
		if variable := strings.Join(m.evalList("]"), ""); machine.IsKnown(variable) {
			return m.Getenv(variable)
		}
		return m.ReadEnviron("")
	case m.accept("("):
		return m.evalCall(word, m.evalList(")"))
	case m.accept("["):
		m.evalList("]")
	}
	if m.accept("=") {
		m.Variables[word] = m.evalExpression("")
		return ""
	}
	if lang.ContainsWord(word, "NR NF FNR length") {
		return machine.Number
	}
	return cmp.Or(m.Variables[word], m.fieldValue)
}

func (m *interpreter) evalCall(function string, args []string) string {
	switch {
	case len(args) == 0, lang.ContainsWord(function, "length index match split sub gsub close int"):
	case function == "system":
		m.runCommand(args[0], "")
	case function == "sprintf":
		return lang.ApplyFormat(args[0], args[1:])
	default:
		return m.DeriveUnknown(args...)
	}
	return machine.Number
}
