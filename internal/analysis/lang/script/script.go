// Package script analyzes programs in Python, JavaScript, Ruby, Perl and PHP. One
// error-tolerant evaluator tracks strings, paths and data flow in source order, and a table
// maps each language's library functions to operations. Unresolvable values are ignored,
// because computed values are routine in these languages.
package script

import (
	"cmp"
	"strings"
	"sync"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// A Language is the syntax and library model of one language.
type Language struct {
	// memberOperator and concatOperator are the member access and string concatenation
	// operators.
	memberOperator, concatOperator string
	// functionKeyword begins a function definition.
	functionKeyword string
	// interpolationPrefix begins an interpolated expression in a string.
	interpolationPrefix string
	hasSlashComments    bool
	// isPerlFamily is set for languages with variable sigils, which also allow calls without
	// parentheses.
	isPerlFamily bool

	operationTable string
	once           sync.Once
	operations     map[string]operation
}

// The supported languages.
var (
	Python = &Language{memberOperator: ".", concatOperator: "+", functionKeyword: "def", interpolationPrefix: "{", operationTable: pythonOperations}
	Node   = &Language{memberOperator: ".", concatOperator: "+", functionKeyword: "function", interpolationPrefix: "${", hasSlashComments: true, operationTable: nodeOperations}
	Ruby   = &Language{memberOperator: ".", concatOperator: "+", functionKeyword: "def", interpolationPrefix: "#{", isPerlFamily: true, operationTable: rubyOperations}
	Perl   = &Language{memberOperator: "->", concatOperator: ".", functionKeyword: "sub", interpolationPrefix: "$", isPerlFamily: true, operationTable: perlOperations}
	PHP    = &Language{memberOperator: "->", concatOperator: ".", functionKeyword: "function", interpolationPrefix: "$", hasSlashComments: true, isPerlFamily: true, operationTable: phpOperations}
)

// Run is the [machine.Language] of a program without arguments.
func (l *Language) Run(p *machine.Process, code string) { l.WithArgs(nil)(p, code) }

// WithArgs returns the [machine.Language] of a program with the command-line arguments args.
func (l *Language) WithArgs(args []string) machine.Language {
	return func(p *machine.Process, code string) {
		e := &evaluator{Process: p, Language: l, args: args, variables: map[string]value{}}
		e.createdTables, e.scriptPath = map[string]bool{}, cmp.Or(p.CurrentFile(), p.Dir+"/-")
		if p.Script != "" {
			e.referencedNames = map[string]bool{}
		}
		e.evalCode(code)
		e.invokeUncalled()
		if e.peer != "" && e.hasInteractiveShell {
			p.RecordEffect(effect.Network, effect.ReverseShell, e.peer)
		}
	}
}

type valueKind uint8

const (
	opaqueValue valueKind = iota
	stringValue
	pathValue
	fileValue // text is the path
	listValue
	environmentValue
	configParserValue // an INI parser; text is the parsed content
	argumentParserValue
	connectionValue // text is the address
	disposableDatabase
	persistentDatabase
	cloudClient
)

type value struct {
	kind valueKind
	text string
	// ref is the qualified library name that the value refers to, such as os.path.join.
	ref string
	// key is the value's name as a keyword argument or a field.
	key   string
	items []value
	// function is set for a user-defined function.
	function *function
	// original is the argument from which an encoder, such as json.dumps, derived the value.
	original *value
}

func newString(text string) value { return value{kind: stringValue, text: text} }

func (v value) itemAt(i int) value {
	for _, item := range v.items {
		if item.key == "" {
			if i--; i < 0 {
				return item
			}
		}
	}
	return value{}
}

// findField returns the keyword argument, or the field of an object argument, whose key is in
// names.
func (v value) findField(names string) (value, bool) {
	for _, item := range v.items {
		if lang.ContainsWord(item.key, names) {
			return item, true
		}
		for _, inner := range item.items {
			if item.key == "" && lang.ContainsWord(inner.key, names) {
				return inner, true
			}
		}
	}
	return value{}, false
}

type evaluator struct {
	*machine.Process
	*Language
	// scriptPath is the path of the program. Inline code has a path in the working directory.
	scriptPath string
	args       []string
	variables  map[string]value
	functions  []*function
	// referencedNames is the set of variables that a file on disk has looked up.
	referencedNames map[string]bool
	frame
	depth int
	// itemStack holds the items of the lists under evaluation, innermost last.
	itemStack []value
	shadowed  []shadowedVariable
	// effectCallCount counts the calls with side effects, including those with unresolvable
	// targets.
	effectCallCount int
	// isSpeculative is set during the evaluation of functions that have no known caller.
	isSpeculative bool
	// reevaluatedTokens counts the tokens evaluated more than once.
	reevaluatedTokens int
	// callbackValue is the value that the latest call passes to its block or callback.
	callbackValue value
	// declaredArguments holds the arguments of each call of argparse's add_argument.
	declaredArguments []value
	databaseState
	// isCloudMocked is set if the program imports a cloud mocking library.
	isCloudMocked bool
	// A connection to peer combined with an interactive shell is a reverse shell.
	peer                string
	hasInteractiveShell bool
}

// A frame is the evaluation state of a program, a function body or an interpolated expression.
type frame struct {
	tokens   []token
	pos, end int
	// baseDepth is the depth at which the frame's statements begin.
	baseDepth   int
	returnValue value
	// isTestFrame is set if the whole frame is in a test case. Otherwise only the tokens before
	// testEnd are.
	isTestFrame bool
	testEnd     int
}

// inBrackets reports whether evaluation is inside brackets, rather than at the frame's
// statement level.
func (e *evaluator) inBrackets() bool { return e.depth > e.baseDepth+1 }

// maxTextLength exceeds the length of any path or command. Longer text retains only its taint.
const maxTextLength = 1 << 14

func (e *evaluator) joinText(parts ...string) string {
	text := strings.Join(parts, "")
	if !e.ConsumeTextBudget(text) || len(text) > maxTextLength {
		return e.DeriveUnknown(text)
	}
	return text
}

// toText returns the string representation of v.
func (e *evaluator) toText(v value) string {
	switch {
	case v.kind == environmentValue:
		return e.ReadEnviron(v.text)
	case v.kind == connectionValue:
		return e.Fetch(effect.Socket, v.text)
	case v.kind == listValue && v.text == "":
		return machine.Unknown
	case (v.kind == opaqueValue || v.kind == configParserValue) && v.text == "":
		return machine.Unknown
	}
	return v.text
}

// readContent is like toText, but returns the content of an open file, and of each item of a
// list.
func (e *evaluator) readContent(v value) string {
	if v.kind == fileValue {
		return e.readPaths(v.text)
	}
	if v.kind != listValue || !e.ConsumeBudget(len(v.items)/8) {
		return e.toText(v)
	}
	parts := []string{v.text}
	for _, item := range v.items {
		if item.kind == listValue && item.key != "" { // descend one level, for files={"f": open(...)}
			item = value{text: e.DeriveUnknown(item.text, e.toText(item.itemAt(0)))}
		}
		if item.kind == fileValue {
			parts = append(parts, e.readPaths(item.text))
		} else {
			parts = append(parts, e.toText(item))
		}
	}
	return e.DeriveUnknown(parts...)
}

// maxItems is the maximum number of list items tracked individually.
const maxItems = 16

// iterateValue returns the value of the loop variable in an iteration over v.
func (e *evaluator) iterateValue(v value) value {
	if v.kind == stringValue || v.kind == pathValue || v.isHandle() {
		return v
	}
	if v.ref == envNameListRef {
		return value{ref: envNameRef}
	}
	if isWholeTable(v) {
		return value{ref: v.ref + "." + rowSuffix}
	}
	if v.kind != listValue || len(v.items) == 0 || len(v.items) > maxItems {
		if v.kind == environmentValue || v.kind == configParserValue { // iteration yields only the keys
			return value{}
		}
		return value{text: e.DeriveUnknown(e.readContent(v))}
	}
	var texts []string
	for _, item := range v.items {
		if text := e.toText(item); len(v.items) == 1 || len(e.ExpandVariants(text)) == 1 {
			texts = append(texts, text)
		}
	}
	if len(texts) == 0 || v.items[0].kind == listValue {
		return value{text: e.readContent(v)}
	}
	return value{kind: v.items[0].kind, text: e.NewChoice(texts...)}
}

// evalCode evaluates code, and returns the value of its first expression.
func (e *evaluator) evalCode(code string) value {
	outer := e.frame
	e.frame = frame{tokens: e.tokenize(code), baseDepth: e.depth}
	first := e.evalSequence(len(e.tokens)).itemAt(0)
	e.frame = outer
	return first
}

// interpolateString evaluates the interpolated expressions in text.
func (e *evaluator) interpolateString(text string) string {
	var parts []string
	for {
		before, rest, found := strings.Cut(text, e.interpolationPrefix)
		parts = append(parts, machine.Unescape(before))
		code := ""
		switch {
		case !found:
			return e.joinText(parts...)
		case strings.HasSuffix(before, `\`), e.Language == Python && strings.HasPrefix(rest, "{"):
			parts, text = append(parts, e.interpolationPrefix), strings.TrimPrefix(rest, "{")
			continue
		case e.interpolationPrefix != "$":
			if end := findInterpolationEnd(rest); end >= 0 {
				code, text = rest[:end], rest[end+1:]
			} else {
				code, text, _ = strings.Cut(rest, "}")
			}
		case strings.HasPrefix(rest, "ENV{"):
			code, text, _ = strings.Cut("$"+rest, "}")
		default:
			variable := text[len(before) : len(before)+1+len(lang.ScanWord(rest))]
			parts, text = append(parts, e.toText(e.lookupVariable(variable))), rest[len(variable)-1:]
			continue
		}
		parts = append(parts, e.toText(e.evalCode(code)))
	}
}
