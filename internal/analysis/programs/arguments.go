package programs

import (
	"cmp"
	"slices"
	"strings"

	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/text/glob"
)

// arguments is a command line parsed with its program's option syntax.
type arguments struct {
	flags    []flag
	operands []string
	// maybeOptionValue is true for each operand that follows an option undeclared in the table,
	// and so may be that option's value.
	maybeOptionValue []bool
	// positions holds each operand's index among the words.
	positions []int
	// terminatorIndex is the number of operands before "--", or -1 if there is no "--".
	terminatorIndex int
}

// A flag is one occurrence of an option, under its canonical name in the table.
type flag struct {
	name   string
	values []string
}

// An argumentParser splits words into flags and operands.
type argumentParser struct {
	arguments
	syntax    optionSyntax
	options   [2][]option // a subcommand's, then the program's
	words     []string
	nextIndex int
}

// parseArguments parses words. If stopIndex is not negative, option parsing stops at the first
// operand at or after that index.
func parseArguments(words []string, s optionSyntax, stopIndex int, options [2][]option) arguments {
	r := argumentParser{syntax: s, options: options, words: words, terminatorIndex: -1}
	optionsEnded, followsUndeclared := false, false
	for r.nextIndex < len(words) {
		word, wordIndex := words[r.nextIndex], r.nextIndex
		if s.slashOptions && strings.HasPrefix(word, "//") && !strings.Contains(word[2:], "/") {
			word = word[1:] // Git Bash requires the doubled slash
		}
		r.nextIndex++
		switch {
		case !optionsEnded && word == "--":
			optionsEnded, followsUndeclared, r.terminatorIndex = true, false, len(r.operands)
		case !optionsEnded && r.isOption(word):
			followsUndeclared = !r.parseOption(word)
		default:
			if word == "--" && r.terminatorIndex < 0 {
				r.terminatorIndex = len(r.operands) + 1
			}
			r.operands, r.maybeOptionValue, r.positions = append(r.operands, word), append(r.maybeOptionValue, followsUndeclared), append(r.positions, wordIndex)
			optionsEnded, followsUndeclared = optionsEnded || stopIndex >= 0 && wordIndex >= stopIndex, false
		}
	}
	return r.arguments
}

func (r *argumentParser) isOption(word string) bool {
	if r.syntax.slashOptions && len(word) > 1 && word[0] == '/' {
		name, _, _ := strings.Cut(word[1:], ":")
		return !strings.Contains(name, "/")
	}
	return len(word) > 1 && word[0] == '-'
}

// parseOption parses one option word, and reports whether the next word is certainly not its
// value.
func (r *argumentParser) parseOption(word string) bool {
	if word[0] == '/' || r.syntax.singleDash || strings.HasPrefix(word, "--") {
		separator := "="
		if word[0] == '/' {
			separator = ":"
		}
		name, value, hasAttachedValue := strings.Cut(word, separator)
		if r.syntax.singleDash && strings.HasPrefix(name, "--") && r.findOption(name) == nil {
			name = name[1:]
		}
		return r.addFlag(name, value, hasAttachedValue)
	}
	if r.findOption(word) != nil {
		return r.addFlag(word, "", false)
	}
	isDeclared := true
	for i, letter := range word[1:] {
		name := "-" + string(letter)
		if o := r.findOption(name); o != nil && o.valueCount > 0 {
			rest := word[min(i+len(name), len(word)):]
			return r.addFlag(name, cmp.Or(strings.TrimPrefix(rest, "="), rest), rest != "")
		}
		isDeclared = r.addFlag(name, "", false)
	}
	return isDeclared
}

func (r *argumentParser) addFlag(name, value string, hasAttachedValue bool) bool {
	f, valueCount := flag{name: name}, 0
	if r.syntax.ignoreCase {
		f.name = strings.ToLower(name)
	}
	o := r.findOption(name)
	if o != nil {
		f.name, valueCount = o.aliases[0], o.valueCount
	}
	if hasAttachedValue {
		f.values = []string{value}
	}
	for len(f.values) < valueCount && r.nextIndex < len(r.words) {
		f.values = append(f.values, r.words[r.nextIndex])
		r.nextIndex++
	}
	r.flags = append(r.flags, f)
	return o != nil || hasAttachedValue
}

func (r *argumentParser) findOption(name string) *option {
	if r.syntax.ignoreCase {
		name = strings.ToLower(name)
	}
	var prefixMatch *option
	prefixMatchCount := 0
	for _, options := range r.options {
		for i := range options {
			o := &options[i]
			if slices.Contains(o.aliases, name) {
				return o
			}
			if r.syntax.allowsAbbreviation && len(name) > 2 && slices.ContainsFunc(o.aliases, func(s string) bool { return strings.HasPrefix(s, name) }) {
				prefixMatch, prefixMatchCount = o, prefixMatchCount+1
			}
		}
	}
	if prefixMatchCount == 1 {
		return prefixMatch
	}
	return nil
}

// hasOption reports whether any option in names is present, other than as --name=false.
func (a *arguments) hasOption(names ...string) bool {
	return slices.ContainsFunc(a.flags, func(f flag) bool {
		return slices.Contains(names, f.name) && (len(f.values) != 1 || f.values[0] != "false" || len(f.name) == 2)
	})
}

// optionValues returns the values of every occurrence of the options in names, in order.
func (a *arguments) optionValues(names ...string) []string {
	var values []string
	for _, f := range a.flags {
		if slices.Contains(names, f.name) {
			values = append(values, f.values...)
		}
	}
	return values
}

// optionValue returns the last value of the options in names, or "".
func (a *arguments) optionValue(names ...string) string {
	if values := a.optionValues(names...); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// operand returns the operand at zero-based index i, or "".
func (a *arguments) operand(i int) string {
	if 0 <= i && i < len(a.operands) {
		return a.operands[i]
	}
	return ""
}

// operandsOr returns the operands, or fallback if there are none.
func (a *arguments) operandsOr(fallback string) []string {
	if len(a.operands) == 0 {
		return []string{fallback}
	}
	return a.operands
}

// operandsAfterTerminator returns the operands that follow "--".
func (a *arguments) operandsAfterTerminator() []string {
	if a.terminatorIndex < 0 {
		return nil
	}
	return a.operands[a.terminatorIndex:]
}

// dropOperands removes the first n operands.
func (a *arguments) dropOperands(n int) {
	a.operands, a.maybeOptionValue, a.positions = a.operands[n:], a.maybeOptionValue[n:], a.positions[n:]
	if a.terminatorIndex >= 0 {
		a.terminatorIndex = max(a.terminatorIndex-n, 0)
	}
}

// maxSubcommandDepth is the maximum number of operands before a subcommand's last word.
const maxSubcommandDepth = 10

// matchSubcommand returns the number of operands that pattern consumes, or -1. If lenient is
// set, it may skip operands that are unknown or may be option values.
func (a *arguments) matchSubcommand(pattern []string, operandIndex int, s optionSyntax, lenient bool) int {
	if len(pattern) == 0 {
		return operandIndex
	}
	if operandIndex >= min(len(a.operands), maxSubcommandDepth) {
		return -1
	}
	word := a.operands[operandIndex]
	if s.ignoreCase {
		word = strings.ToLower(word)
	}
	if pattern[0] == "**" {
		if end := a.matchSubcommand(pattern[1:], operandIndex, s, lenient); end >= 0 {
			return end
		}
		return a.matchSubcommand(pattern, operandIndex+1, s, lenient)
	}
	if matchesPattern(pattern[0], word) {
		if end := a.matchSubcommand(pattern[1:], operandIndex+1, s, lenient); end >= 0 {
			return end
		}
	}
	if lenient && (a.maybeOptionValue[operandIndex] || machine.IsOpaque(word)) {
		return a.matchSubcommand(pattern, operandIndex+1, s, lenient)
	}
	return -1
}

// matchesPattern reports whether text matches one of the alternatives in a|b*|*c, where *
// matches any substring.
func matchesPattern(alternatives, text string) bool {
	for pattern := range strings.SplitSeq(alternatives, "|") {
		if glob.MatchText(pattern, text) {
			return true
		}
	}
	return false
}
