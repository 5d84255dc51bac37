package makefile

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// splitArguments splits text at the commas outside brackets, into at most limit parts.
func splitArguments(text string, limit int) (args []string) {
	start, depth := 0, 0
	for i := 0; i < len(text) && len(args) < limit-1; i++ {
		switch text[i] {
		case '(', '{':
			depth++
		case ')', '}':
			depth--
		case ',':
			if depth == 0 {
				args, start = append(args, text[start:i]), i+1
			}
		}
	}
	return append(args, text[start:])
}

// callFunction evaluates the function name. The functions that control the expansion of their
// arguments are here; the rest are in [interpreter.callTextFunction].
func (in *interpreter) callFunction(name, text string) string {
	args := append(splitArguments(text, 3), "", "")
	switch name {
	case "shell":
		return in.captureShell(in.expandText(text))
	case "eval":
		in.parseText(in.expandText(text))
		return ""
	case "info", "warning", "error":
		in.expandText(text)
		return ""
	case "if":
		switch condition := strings.TrimSpace(in.expandText(args[0])); {
		case !machine.IsConcrete(condition):
			return in.NewChoice(in.expandText(args[1]), in.expandText(args[2]))
		case condition == "":
			return in.expandText(args[2])
		}
		return in.expandText(args[1])
	case "or", "and":
		value := ""
		for _, arg := range splitArguments(text, len(text)) {
			if value = strings.TrimSpace(in.expandText(arg)); (value == "") == (name == "and") {
				break
			}
		}
		return value
	case "foreach":
		loopVariable := strings.TrimSpace(in.expandText(args[0]))
		defer in.saveVariable(loopVariable)()
		return in.transformWords(in.expandText(args[1]), func(word string) string {
			in.variables[loopVariable] = variable{value: word}
			return in.expandText(args[2])
		})
	case "call":
		args = mapWords(splitArguments(text, len(text)), in.expandText)
		for i, arg := range args {
			defer in.saveVariable(strconv.Itoa(i))()
			in.variables[strconv.Itoa(i)] = variable{value: arg}
		}
		value, _ := in.expandVariable(strings.TrimSpace(args[0]))
		return value
	}
	return in.callTextFunction(name, in.expandText(args[0]), in.expandText(args[1]), in.expandText(args[2]))
}

func (in *interpreter) callTextFunction(name, first, second, third string) string {
	words := strings.Fields(first)
	switch name {
	case "strip":
		return strings.Join(words, " ")
	case "sort":
		slices.Sort(words)
		return strings.Join(slices.Compact(words), " ")
	case "firstword":
		return strings.Join(words[:min(1, len(words))], "")
	case "lastword":
		return strings.Join(words[max(0, len(words)-1):], "")
	case "word":
		if n, err := strconv.Atoi(strings.TrimSpace(first)); err == nil && n > 0 && n <= len(strings.Fields(second)) {
			return strings.Fields(second)[n-1]
		}
	case "subst":
		if first != "" && in.ConsumeBudget(strings.Count(third, first)*len(second)/bytesPerWorkUnit) {
			return strings.ReplaceAll(third, first, second)
		}
	case "patsubst":
		return in.substitutePattern(strings.TrimSpace(first), strings.TrimSpace(second), third)
	case "addprefix":
		return in.transformWords(second, func(word string) string { return first + word })
	case "addsuffix":
		return in.transformWords(second, func(word string) string { return word + first })
	case "dir":
		return in.transformWords(first, func(word string) string { return strings.TrimSuffix(path.Dir(word), "/") + "/" })
	case "notdir":
		return in.transformWords(first, path.Base)
	case "basename":
		return in.transformWords(first, func(word string) string { return strings.TrimSuffix(word, path.Ext(word)) })
	case "abspath", "realpath":
		return in.transformWords(first, in.Abs)
	case "wildcard": // a glob is left for the shell, where it becomes a pattern target
		return in.transformWords(first, func(word string) string {
			if strings.ContainsAny(word, "*?[") || !machine.IsConcrete(word) || in.FileExists(word) {
				return word
			}
			return ""
		})
	case "findstring":
		if strings.Contains(second, first) {
			return first
		} else if machine.IsConcrete(first + second) {
			return ""
		}
	case "filter", "filter-out":
		return in.transformWords(second, func(word string) string {
			isMatch := in.ConsumeBudget(len(words)/64) && slices.ContainsFunc(words, func(pattern string) bool {
				_, ok := matchPattern(pattern, word)
				return ok
			})
			// A glob without the words that filter-out removes would overstate the targets.
			if name == "filter-out" && !isMatch && strings.Contains(word, "*") {
				return machine.Unknown
			} else if isMatch == (name == "filter") || !machine.IsConcrete(word) {
				return word
			}
			return ""
		})
	}
	return in.DeriveUnknown(first, second, third)
}

// bytesPerWorkUnit charges for text before it is built, at about the machine's rate.
const bytesPerWorkUnit = 512

// captureShell analyzes command once, and returns its output as words.
func (in *interpreter) captureShell(command string) string {
	output, ok := in.shellOutputs[command]
	if !ok {
		output = strings.Join(strings.Fields(in.CaptureOutput(func(p *machine.Process) { lang.RunTaskCommand(p, command) })), " ")
		in.shellOutputs[command] = output
	}
	return output
}

// transformWords applies transform to each word of text, and omits empty results.
func (in *interpreter) transformWords(text string, transform func(string) string) string {
	var results []string
	for word := range strings.FieldsSeq(text) {
		result := transform(word)
		if !in.ConsumeBudget(1 + len(result)/bytesPerWorkUnit) {
			return machine.Unknown
		}
		if result != "" {
			results = append(results, result)
		}
	}
	return strings.Join(results, " ")
}

func mapWords(words []string, transform func(string) string) []string {
	results := make([]string, len(words))
	for i, word := range words {
		results[i] = transform(word)
	}
	return results
}

// matchPattern reports whether word matches pattern, and returns the text that its % matches.
func matchPattern(pattern, word string) (stem string, ok bool) {
	prefix, suffix, hasWildcard := strings.Cut(pattern, "%")
	if !hasWildcard {
		return "", pattern == word
	}
	if stem, ok = strings.CutPrefix(word, prefix); !ok {
		return "", false
	}
	return strings.CutSuffix(stem, suffix)
}

func (in *interpreter) substitutePattern(pattern, replacement, text string) string {
	return in.transformWords(text, func(word string) string {
		if stem, ok := matchPattern(pattern, word); ok {
			return strings.Replace(replacement, "%", stem, 1)
		}
		if !machine.IsKnown(word) || strings.HasSuffix(word, "*") { // it may match, so it must not stand for the sources
			return machine.Unknown
		}
		return word
	})
}
