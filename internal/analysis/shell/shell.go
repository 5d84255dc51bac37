// Package shell is an abstract interpreter for shell text. It tracks variables, directories,
// branches, loops and functions without running anything, and simulates each command on a
// [machine.Process].
//
// Its invariant is that every command that bash would run is either predicted or reported as
// unknown. It therefore analyzes both sides of every branch, including dead code.
package shell

import (
	"errors"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

// maxNesting bounds the nesting of statements and expansions. Real scripts have fewer than 20
// levels.
const maxNesting = 200

// parserPool reuses parsers, whose buffers are larger than most commands' syntax trees.
var parserPool = sync.Pool{New: func() any { return syntax.NewParser() }}

// An interpreter is one running shell.
type interpreter struct {
	*machine.Machine
	inheritedEnv      machine.Environment
	source            *source
	functions         map[string]*function // keyed by source text
	declaredFunctions []*function
	// inheritedReads holds the variables that were read before the call set them.
	inheritedReads map[string]bool
	// namerefTargets holds the variables that declare -n has aliased.
	namerefTargets []string
	// hasIntegerVariables is set once assignments may be evaluated as arithmetic.
	hasIntegerVariables bool
	// optionWordCount is OPTIND-1 after the latest getopts loop, or "" if there was none.
	optionWordCount string

	scope        *scope
	loop         *loopFrame
	call         *callFrame
	nestingDepth int
	// conditionDepth counts the enclosing conditions, inside which set -e is ignored.
	conditionDepth int
	// concurrencyDepth counts the enclosing pipelines and background jobs.
	concurrencyDepth int
	// branchCount counts the branches analyzed so far; output is conditional if it increases.
	branchCount int
	// pendingSubstitutions holds the >(...) substitutions whose input is not complete yet.
	pendingSubstitutions []func()
}

// A scope is the state that a subshell does not share with its parent.
type scope struct {
	traps      []func(states)
	exitStates states
	// streams holds the descriptors that exec has redirected.
	streams map[int]stream
}

// Run analyzes text in a new shell. The args are $0, $1 and so on; if args is nil, the
// positional parameters are unknown.
func Run(p *machine.Process, text string, args []string) {
	in := &interpreter{Machine: p.Machine, inheritedEnv: p.Env, scope: &scope{}}
	initialState := state{dir: p.Dir, onChdirFailure: p.OnChdirFailure}
	if p.Env != nil {
		options, _ := p.Env.Lookup("SHELLOPTS")
		initialState.errexit, initialState.xtrace = strings.Contains(options, "errexit"), strings.Contains(options, "xtrace")
		p = p.WithEnv("SHELLOPTS", "")
		in.inheritedEnv = p.Env
	}
	switch {
	case len(args) > 0:
		initialState = initialState.withVariable("0", args[0]).withVariable("BASH_SOURCE", args[0]).withVariable("@", args[1:]...)
	case text != p.Source:
		initialState = initialState.withVariable("@")
	}
	finalStates := in.exitShell(in.runText(p, text, states{initialState}))
	if p.Script == "" {
		in.analyzeUncalledFunctions(p, finalStates)
	}
}

// exitShell runs the traps of an exiting shell and returns its final states.
func (in *interpreter) exitShell(result outcome) states {
	finalStates := in.joinStates(in.flattenOutcome(result), in.scope.exitStates)
	traps := in.scope.traps
	in.scope.traps = nil
	for _, trap := range traps {
		trap(finalStates)
	}
	return finalStates
}

// runText parses and runs shell text in this shell.
func (in *interpreter) runText(p *machine.Process, text string, from states) outcome {
	if strings.TrimSpace(text) == "" || !p.CheckCodeSize(text) {
		return newOutcome(from)
	}
	outerSource := in.source
	in.source = locateSource(p, text)
	defer func() { in.source = outerSource }()

	if hasAmbiguousCarriageReturn(text) {
		p.RecordEffect(effect.Unknown, effect.Hidden, "a carriage return changes how bash splits the text")
	}
	// A here-document's body follows its statement, so parse everything first.
	var statements []*syntax.Stmt
	var parseErr error
	parser := parserPool.Get().(*syntax.Parser)
	for statement, err := range parser.StmtsSeq(strings.NewReader(text)) {
		if parseErr = err; err != nil {
			break
		}
		statements = append(statements, statement)
	}
	if parseErr == nil {
		parserPool.Put(parser)
	} else if zshStatements, ok := parseZsh(text); ok {
		statements, parseErr = zshStatements, nil
	} else if rewrittenStatements, ok := parseParenthesizedArguments(text, parseErr); ok {
		statements, parseErr = rewrittenStatements, nil
	}
	result := in.runStatements(p, statements, from)
	if parseErr != nil {
		in.reportParseError(p, parseErr)
	}
	return result
}

func (in *interpreter) reportParseError(p *machine.Process, err error) {
	p, message := p.Fork(), err.Error()
	if syntaxErr, ok := errors.AsType[syntax.ParseError](err); ok {
		offset := int(syntaxErr.Pos.Offset())
		p.CallSite, message = machine.CallSite{Span: in.source.rangeSpan(offset, offset+1)}, syntaxErr.Text
	}
	p.RecordEffect(effect.Unknown, effect.Syntax, message)
}

// A source is a fragment of shell text and its position in the call's command.
type source struct {
	text string
	// offset is negative when text does not appear verbatim in the command. Every node then has
	// fallbackSpan, the span of the words that produced text.
	offset       int
	fallbackSpan effect.Span
}

func locateSource(p *machine.Process, text string) *source {
	// A here-document starts within this distance of the command that reads it.
	const maxHeredocDistance = 1024
	span := p.CallSite.Span
	s := &source{text: text, offset: -1, fallbackSpan: span}
	if end := min(len(p.Source), max(span.End, span.Start+len(text))+maxHeredocDistance); p.Script == "" && span.Start <= end {
		if offset := strings.Index(p.Source[span.Start:end], text); offset >= 0 {
			s.offset = span.Start + offset
		}
	}
	return s
}

func (s *source) nodeSpan(node syntax.Node) effect.Span {
	return s.rangeSpan(int(node.Pos().Offset()), int(node.End().Offset()))
}

func (s *source) rangeSpan(start, end int) effect.Span {
	if s.offset < 0 {
		return s.fallbackSpan
	}
	end = min(end, len(s.text))
	return effect.Span{Start: s.offset + min(start, end), End: s.offset + end}
}

// nodeText returns the source text of node.
func (s *source) nodeText(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.text))
	return s.text[min(int(node.Pos().Offset()), end):end]
}

// enterNesting increments in.nestingDepth, or returns false if a limit is reached. After a true
// result, the caller must decrement in.nestingDepth.
func (in *interpreter) enterNesting(p *machine.Process) bool {
	if in.nestingDepth >= maxNesting {
		in.Deduplicate = true
		p.RecordEffect(effect.Unknown, effect.Limit, "syntax nested too deeply")
		return false
	}
	if !in.ConsumeBudget(1) {
		return false
	}
	in.nestingDepth++
	return true
}
