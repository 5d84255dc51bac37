package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"example.com/gatehouse/effect"
)

// A LineFilter describes what a pipeline does with the lines of a file. The zero LineFilter may
// pass on any part of any line.
type LineFilter struct {
	// KeepsLines is set if the pipeline prints whole, unchanged lines directly to the call's output.
	KeepsLines bool
	// PrintsAllLines is set if it prints every line, in order.
	PrintsAllLines bool
	// Words, if not nil, has an element that each selected line contains.
	Words       []string
	IgnoresCase bool
	// hasPrefix is set once a stage may have put a line number or a file name before each line.
	hasPrefix bool
}

// MaySelect reports whether any part of line may leave the pipeline.
func (f LineFilter) MaySelect(line string) bool {
	return f.Words == nil || slices.ContainsFunc(f.Words, func(word string) bool {
		return strings.Contains(line, word) || f.IgnoresCase && strings.Contains(strings.ToLower(line), strings.ToLower(word))
	})
}

// FindLineFilter returns the filter of the pipeline of command that contains read, the span of a
// file's name. It follows only listed programs and options, because masking cannot recognize a part
// of a value.
func FindLineFilter(command string, read effect.Span) LineFilter {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || read.End == 0 {
		return LineFilter{}
	}
	isRedefined := false
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			isRedefined = true
		case *syntax.CallExpr:
			isRedefined = isRedefined || len(node.Args) > 0 && slices.Contains([]string{"exec", "alias", "hash"}, node.Args[0].Lit())
		}
		return !isRedefined
	})
	stages := findPipeline(file, read)
	if isRedefined || stages == nil {
		return LineFilter{}
	}
	filter := LineFilter{PrintsAllLines: true}
	for _, stage := range stages {
		if !filter.addStage(stage, read) {
			return LineFilter{Words: filter.Words, IgnoresCase: filter.IgnoresCase}
		}
	}
	filter.KeepsLines = slices.ContainsFunc(file.Stmts, func(stmt *syntax.Stmt) bool { return printsDirectly(stmt, stages[0], read) })
	filter.PrintsAllLines = filter.PrintsAllLines && filter.KeepsLines
	return filter
}

// findPipeline returns the commands of the innermost pipeline under root that contains span.
func findPipeline(root syntax.Node, span effect.Span) (stages []*syntax.Stmt) {
	syntax.Walk(root, func(node syntax.Node) bool {
		stmt, isStatement := node.(*syntax.Stmt)
		if !isStatement || !containsSpan(stmt, span) {
			return !isStatement
		}
		stages = listStages(stmt)
		for _, stage := range stages {
			if stage.Cmd != nil && containsSpan(stage, span) {
				if innerStages := findPipeline(stage.Cmd, span); innerStages != nil {
					stages = innerStages
				}
			}
		}
		return false
	})
	return stages
}

func containsSpan(stmt *syntax.Stmt, span effect.Span) bool {
	return int(stmt.Pos().Offset()) <= span.Start && span.End <= int(stmt.End().Offset())
}

// listStages returns the commands of a pipeline in order, or stmt alone if it is not one.
func listStages(stmt *syntax.Stmt) []*syntax.Stmt {
	if pipe, isBinary := stmt.Cmd.(*syntax.BinaryCmd); isBinary && isPipe(pipe) {
		return append(listStages(pipe.X), listStages(pipe.Y)...)
	}
	return []*syntax.Stmt{stmt}
}

// printsDirectly reports whether the pipeline that starts with firstStage and contains read is stmt
// or a member of its && and || list, and so writes to the same output.
func printsDirectly(stmt, firstStage *syntax.Stmt, read effect.Span) bool {
	if stmt.Background || !containsSpan(stmt, read) {
		return false
	}
	if list, isBinary := stmt.Cmd.(*syntax.BinaryCmd); isBinary && !isPipe(list) {
		return printsDirectly(list.X, firstStage, read) || printsDirectly(list.Y, firstStage, read)
	}
	return listStages(stmt)[0] == firstStage
}

// addStage applies a command of a pipeline to f, and reports whether it keeps lines whole.
func (f *LineFilter) addStage(stmt *syntax.Stmt, read effect.Span) bool {
	for _, r := range stmt.Redirs {
		isStderr := r.N != nil && r.N.Value == "2" && (r.Word.Lit() == "/dev/null" || r.Op == syntax.DplOut && r.Word.Lit() == "1")
		if _, isLiteral := getLiteralWord(r.Word); !isStderr && (r.Op != syntax.RdrIn || !isLiteral) {
			return false
		}
	}
	call, isCall := stmt.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Assigns) > 0 {
		return false
	}
	program, options, operands := call.Args[0].Lit(), "", []string(nil)
	hasCount := false // as in grep -5, which prints five lines of context
	for _, word := range call.Args[1:] {
		switch text, isLiteral := getLiteralWord(word); {
		case !isLiteral || strings.HasPrefix(text, "--"):
			return false
		case strings.HasPrefix(text, "-"):
			letters := strings.TrimRight(text[1:], "0123456789")
			options, hasCount = options+letters, hasCount || len(letters) < len(text[1:])
		default:
			operands = append(operands, text)
		}
	}
	switch f.PrintsAllLines = f.PrintsAllLines && program == "cat" && options == ""; program {
	case "cat", "head", "tail":
		f.hasPrefix = f.hasPrefix || program == "cat" && options != ""
		return strings.Trim(options, "n") == ""
	case "sort", "uniq":
		return strings.Trim(options, "u") == "" && (program == "sort" || len(operands) == 0)
	case "grep", "egrep", "rg":
		if strings.Trim(options, "EFinwxsHh") == "" && !hasCount && len(operands) > 0 && f.Words == nil && !f.hasPrefix && int(stmt.End().Offset()) >= read.End {
			f.Words, f.IgnoresCase = listRequiredWords(operands[0]), program == "rg" || strings.Contains(options, "i")
		}
		f.hasPrefix = true
		return strings.Trim(options, "EFinwxsHhveABCm") == ""
	}
	return false
}

// listRequiredWords returns the alternatives of a search pattern if each is a plain word, with
// optional anchors, or else nil.
func listRequiredWords(pattern string) []string {
	pattern = strings.TrimPrefix(pattern, "^")
	if group, isGroup := strings.CutPrefix(pattern, "("); isGroup {
		pattern = strings.TrimSuffix(strings.TrimSuffix(group, "="), ")")
	}
	words := strings.Split(strings.ReplaceAll(pattern, `\|`, "|"), "|")
	for i, word := range words {
		words[i] = strings.TrimSuffix(strings.TrimPrefix(word, "^"), "$")
		if name := strings.TrimSuffix(words[i], "="); name == "" || strings.ContainsFunc(name, func(r rune) bool { return !syntax.ValidName("_" + string(r)) }) {
			return nil
		}
	}
	return words
}

// getLiteralWord returns the text of a word that has no expansion.
func getLiteralWord(word *syntax.Word) (text string, ok bool) {
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if text += part.Value; strings.ContainsAny(part.Value, `\{*?[`) {
				return "", false
			}
		case *syntax.SglQuoted:
			if text += part.Value; part.Dollar {
				return "", false
			}
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				literal, isLiteral := inner.(*syntax.Lit)
				if !isLiteral {
					return "", false
				}
				text += literal.Value
			}
		default:
			return "", false
		}
	}
	return text, true
}
