package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/analysis/programs"
)

// runBuiltin runs argv if it is a builtin that changes the shell's state. Other builtins, such
// as echo, are defined in the program tables.
func (in *interpreter) runBuiltin(p *machine.Process, argv []string, s state) (outcome, bool) {
	run := lookupBuiltin(argv)
	if run == nil {
		return outcome{}, false
	}
	x := &expander{interpreter: in, process: p.Fork(), state: s}
	x.process.RecordRun(argv[0], argv, effect.Described)
	return run(x, argv), true
}

func lookupBuiltin(argv []string) func(*expander, []string) outcome {
	switch argv[0] {
	case "cd", "chdir", "pushd", "popd":
		return (*expander).changeDirectory
	case "exit", "logout", "return", "break", "continue":
		return (*expander).runJump
	case "eval":
		return func(x *expander, argv []string) outcome {
			return x.evaluateCode(x.process, strings.Join(extractOperands(argv), " "), effect.Eval, x.state)
		}
	case "source", ".":
		return (*expander).sourceFile
	case "command", "builtin", "exec", "noglob", "nocorrect":
		return (*expander).runPrefixBuiltin
	case "trap":
		return (*expander).registerTrap
	case "read", "mapfile", "readarray":
		return (*expander).runRead
	case "printf":
		if len(argv) < 2 || !strings.HasPrefix(argv[1], "-v") {
			return nil
		}
		fallthrough
	case "set", "shopt", "shift", "unset", "alias", "hash", "getopts", "let", "test", "[", "export", "declare", "typeset", "local", "readonly":
		return func(x *expander, argv []string) outcome {
			if x.runStateBuiltin(argv[0], argv[1:]); argv[0] == "test" || argv[0] == "[" {
				return x.evaluateFileTest(slices.DeleteFunc(slices.Clone(argv[1:]), func(word string) bool { return word == "]" }))
			}
			return newOutcome(states{x.state})
		}
	}
	return nil
}

// evaluateFileTest returns the outcome of a test command. In the failure state of [ -f .env ],
// .env is known to be absent, so a write to it overwrites nothing.
func (x *expander) evaluateFileTest(words []string) outcome {
	isNegated := len(words) > 0 && words[0] == "!"
	if isNegated {
		words = words[1:]
	}
	result := newOutcome(states{x.state})
	if len(words) != 2 || !slices.Contains([]string{"-e", "-f", "-s"}, words[0]) || !machine.IsConcrete(words[1]) {
		return result
	}
	x.storeVariable(x.process.AbsenceKey(words[1]), []string{"yes"}, true)
	if result.failed = (states{x.state}); isNegated {
		return outcome{result.failed, result.succeeded}
	}
	return result
}

// extractOperands returns argv without the builtin's name and leading options.
func extractOperands(argv []string) []string {
	for i, word := range argv[1:] {
		if word == "--" {
			return argv[i+2:]
		}
		if len(word) < 2 || word[0] != '-' {
			return argv[i+1:]
		}
	}
	return nil
}

// directoryStackKey is the variable that stores pushd's directories, most recent first.
const directoryStackKey = "pushd stack"

func (x *expander) changeDirectory(argv []string) outcome {
	args, stack := extractOperands(argv), strings.Join(x.lookupAssigned(directoryStackKey), "")
	unchangedState := x.state
	var changedStates states
	addTarget := func(target, stack string) {
		s := x.state.withVariable("OLDPWD", x.state.dir)
		if argv[0] == "pushd" || argv[0] == "popd" {
			s = s.withVariable(directoryStackKey, stack)
		}
		if s.vars.lookup("PWD") != nil {
			s = s.withVariable("PWD", x.process.Abs(target))
		}
		s.dir = x.process.Abs(target)
		changedStates = x.addState(changedStates, s)
	}
	switch {
	case argv[0] == "popd":
		for _, variant := range x.ExpandVariants(stack) {
			top, rest, _ := strings.Cut(strings.TrimPrefix(variant, machine.Unset), "\x00")
			addTarget(cmp.Or(top, "."), rest)
		}
		return newOutcome(changedStates)
	case len(args) == 0 && argv[0] == "cd":
		args = x.lookupValues("HOME")
	case len(args) == 0, args[0] == "-":
		args = x.lookupValues("OLDPWD")
	}
	if len(args) == 0 {
		return newOutcome(states{unchangedState})
	}
	for _, target := range x.ExpandVariants(args[0]) {
		if x.state.vars.lookup("CDPATH") != nil && !strings.HasPrefix(target, "/") {
			addTarget(machine.Unknown, x.state.dir+"\x00"+stack)
		}
		if target == machine.Unset || target == machine.UnsetWord {
			target = "."
		}
		addTarget(cmp.Or(target, "."), x.state.dir+"\x00"+stack)
	}
	if target := changedStates[0].dir; len(changedStates) == 1 && (x.process.IsCreatedDir(target) || strings.HasPrefix(unchangedState.dir+"/", target+"/")) {
		return outcome{succeeded: changedStates}
	}
	unchangedState.onChdirFailure = true
	return outcome{changedStates, states{unchangedState}}
}

func (x *expander) runJump(argv []string) outcome {
	current := states{x.state}
	for l := x.loop; l != nil && argv[0] != "continue"; l = l.outer {
		l.waitsOrExits = true
	}
	switch {
	case argv[0] == "exit", argv[0] == "logout":
		x.scope.exitStates = x.joinStates(x.scope.exitStates, current)
	case argv[0] == "return" && x.call != nil:
		x.call.returnStates = x.joinStates(x.call.returnStates, current)
	case argv[0] == "return" || x.loop == nil:
		return newOutcome(current)
	default:
		// With a count operand, the jump may target any enclosing loop.
		for l := x.loop; l != nil && (l == x.loop || len(argv) > 1); l = l.outer {
			if argv[0] == "break" {
				l.breakStates = x.joinStates(l.breakStates, current)
			} else {
				l.continueStates = x.joinStates(l.continueStates, current)
			}
		}
	}
	return outcome{}
}

// evaluateCode runs text in the current shell.
func (in *interpreter) evaluateCode(p *machine.Process, text string, detail effect.Detail, s state) outcome {
	var result outcome
	didRun := false
	p.ExecuteCode(text, detail, func(p *machine.Process, code string) {
		if detail == effect.Eval && p.Script == "" && !machine.IsKnown(strings.ReplaceAll(code, machine.Number, "")) {
			p.RecordEffect(effect.Unknown, effect.Code, code)
		}
		result, didRun = in.mergeOutcomes(result, in.runText(p, code, states{s})), true
	})
	if !didRun {
		return newOutcome(states{s})
	}
	return result
}

func (x *expander) sourceFile(argv []string) outcome {
	args := extractOperands(argv)
	result := newOutcome(states{x.state})
	if len(args) == 0 {
		return result
	}
	if x.state.xtrace {
		x.process.PrintError(x.process.ReadFile(args[0]))
	}
	parameters, didRun := args[1:], false
	if len(parameters) == 0 {
		parameters = x.lookupValues("@")
	}
	x.process.WithScriptArguments(parameters...).ExecuteFile(args[0], func(p *machine.Process, code string) {
		if code == "" {
			return
		}
		if !didRun {
			result, didRun = outcome{}, true
		}
		result = x.mergeOutcomes(result, x.enterCall(nil, x.state, parameters, func(from states) outcome {
			x.call.locals = append(x.call.locals, "BASH_SOURCE")
			return x.runText(p, code, states{from[0].withVariable("BASH_SOURCE", args[0])})
		}))
	})
	return result
}

// runPrefixBuiltin runs a builtin whose operands are a command, such as exec.
func (x *expander) runPrefixBuiltin(argv []string) outcome {
	args := extractOperands(argv)
	options := strings.Join(argv[1:len(argv)-len(args)], "")
	switch {
	case argv[0] == "exec" && strings.HasSuffix(options, "a") && len(args) > 0:
		args = extractOperands(args)
	case argv[0] == "command" && strings.ContainsAny(options, "vV"):
		for _, name := range args {
			x.process.Print(programs.FormatWhichOutput(name))
		}
		args = nil
	}
	if len(args) == 0 {
		return newOutcome(states{x.state})
	}
	if !x.enterNesting(x.process) {
		return newOutcome(states{x.state})
	}
	defer func() { x.nestingDepth-- }()
	return x.runBuiltinOrProgram(x.process, args, x.state)
}

// registerTrap defers analysis of the handler until the shell exits, because the handler reads
// variables that are assigned later.
func (x *expander) registerTrap(argv []string) outcome {
	if args := extractOperands(argv); len(args) > 1 && args[0] != "-" {
		registrationState := x.state
		x.scope.traps = append(x.scope.traps, func(end states) {
			if len(end) == 0 {
				end = states{registrationState}
			}
			if slices.ContainsFunc(args[1:], func(signal string) bool { return signal == "DEBUG" || signal == "RETURN" }) {
				end = x.joinStates(end, states{registrationState})
			}
			x.forEachState(end, func(s state) outcome { return x.evaluateCode(x.process, args[0], "", s) })
		})
	}
	return newOutcome(states{x.state})
}

// runStateBuiltin runs the builtins that only change variables and options.
func (x *expander) runStateBuiltin(name string, args []string) {
	switch name {
	case "set":
		x.setOptions(args)
	case "shopt":
		x.state.dotglob = x.state.dotglob || slices.Contains(args, "dotglob")
	case "shift":
		x.shiftParameters(cmp.Or(strings.Join(args, ""), "1"))
	case "unset":
		for _, variable := range extractOperands(append([]string{name}, args...)) {
			x.checkSubscript(variable)
			if x.state.vars.lookup(variable+"()") != nil {
				x.state = x.state.withVariable(variable + "()")
			}
			if !slices.Contains(args, "-f") {
				x.state = x.state.withVariable(variable)
			}
		}
	case "alias":
		for _, definition := range args {
			if alias, text, ok := strings.Cut(definition, "="); ok {
				x.state = x.state.withVariable(alias+"=", text)
			}
		}
	case "hash":
		if len(args) == 3 && args[0] == "-p" {
			x.state = x.state.withVariable(args[2]+"=", args[1])
		}
	case "getopts":
		if len(args) > 1 {
			x.state = x.state.withVariable(args[1], machine.Unknown).withVariable("OPTARG", x.NewChoice(append(slices.Clone(x.lookupValues("@")), machine.Unset)...))
			x.optionWordCount = strconv.Itoa(countOptionWords(args[0], x.lookupValues("@")))
		}
	case "let":
		x.checkArithmeticText(strings.Join(args, " "))
	case "test", "[":
		if i := slices.Index(args, "-v"); i >= 0 && i+1 < len(args) {
			x.checkSubscript(args[i+1])
		}
	case "printf":
		variable, rest := args[0][len("-v"):], args[1:]
		if variable == "" && len(rest) > 0 {
			variable, rest = rest[0], rest[1:]
		}
		x.checkSubscript(variable)
		x.storeVariable(variable, []string{x.process.CaptureOutput(func(p *machine.Process) { p.RunCommand(append([]string{"printf"}, rest...)...) })}, false)
	default:
		d := declaration{variant: name}
		for _, word := range args {
			x.declareWord(&d, word)
		}
	}
}

// shiftParameters removes countText positional parameters. A computed count is taken to be that of
// the idiom shift $((OPTIND-1)) after getopts. Otherwise it may have any value.
func (x *expander) shiftParameters(countText string) {
	if !machine.IsConcrete(countText) {
		countText, x.optionWordCount = x.optionWordCount, ""
	}
	parameters := x.lookupValues("@")
	count, err := strconv.Atoi(countText)
	if err != nil {
		for rest := parameters; len(rest) > 1 && x.ConsumeBudget(1); rest = rest[1:] {
			parameters = x.mergeParameters(parameters, rest[1:])
		}
	}
	// A final symbolic parameter may represent a list, so shift never removes it.
	for ; count > 0 && len(parameters) > 0 && (len(parameters) > 1 || machine.IsConcrete(parameters[0])); count-- {
		parameters = parameters[1:]
	}
	x.state = x.state.withVariable("@", parameters...)
}

// countOptionWords returns the number of leading parameters that getopts consumes with optionString.
func countOptionWords(optionString string, parameters []string) (count int) {
	for count < len(parameters) && len(parameters[count]) > 1 && parameters[count][0] == '-' {
		letters := parameters[count][1:]
		if count++; letters == "-" {
			break
		}
		takesValue := func(letter rune) bool { return strings.Contains(optionString, string(letter)+":") }
		if strings.IndexFunc(letters, takesValue) == len(letters)-1 {
			count++
		}
	}
	return count
}

func (x *expander) setOptions(args []string) {
	if len(args) == 0 {
		x.process.Print(x.process.ReadEnviron(""))
	}
	for i := 0; i < len(args); i++ {
		word := args[i]
		if word == "--" {
			x.state = x.state.withVariable("@", args[i+1:]...)
			return
		}
		if len(word) < 2 || word[0] != '-' && word[0] != '+' {
			x.state = x.state.withVariable("@", args[i:]...)
			return
		}
		longOption := ""
		if strings.HasSuffix(word, "o") && i+1 < len(args) {
			i++
			longOption = args[i]
		}
		if strings.Contains(word, "e") || longOption == "errexit" {
			x.state.errexit = word[0] == '-'
		}
		if strings.Contains(word, "x") || longOption == "xtrace" {
			x.state.xtrace = word[0] == '-'
		}
		if strings.Contains(word, "a") || longOption == "allexport" {
			x.state.allexport = word[0] == '-'
		}
	}
}

// runRead assigns each variable a choice of its field in every line of standard input.
func (x *expander) runRead(argv []string) outcome {
	var names []string
	isArray := argv[0] != "read"
	for i := 1; i < len(argv); i++ {
		switch word := argv[i]; {
		case !strings.HasPrefix(word, "-"):
			x.checkSubscript(word)
			names = append(names, word)
		case strings.HasSuffix(word, "a"):
			isArray = true
		case strings.HasSuffix(word, "C") && i+1 < len(argv):
			i++
			x.evaluateCode(x.process, argv[i], "", x.state)
		case strings.ContainsAny(word[len(word)-1:], "dnNpuiOc"), argv[0] == "read" && strings.HasSuffix(word, "t"), argv[0] != "read" && word == "-s":
			i++
		}
	}
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	input := cmp.Or(x.process.Stdin, machine.Unknown)
	fields := make([][]string, len(names))
	for _, variant := range x.ExpandVariants(input) {
		for line := range strings.SplitSeq(strings.TrimSuffix(variant, "\n"), "\n") {
			if !x.ConsumeBudget(len(names)) {
				break
			}
			parts := []string{line}
			if len(names) > 1 || isArray && argv[0] == "read" {
				parts = x.splitFields(line)
			}
			for i := range names {
				switch {
				case isArray:
					fields[i] = append(fields[i], parts...)
				case !machine.IsKnown(line) && len(names) > 1:
					fields[i] = append(fields[i], machine.TagListItem(x.DeriveUnknown(line)))
				case i < len(parts) && i == len(names)-1:
					fields[i] = append(fields[i], machine.TagListItem(x.trimSeparators(strings.Join(parts[i:], " "))))
				case i < len(parts):
					fields[i] = append(fields[i], parts[i])
				}
			}
		}
	}
	for i, name := range names {
		if !isArray {
			fields[i] = []string{x.NewChoice(fields[i]...)}
		}
		x.storeVariable(name, fields[i], false)
	}
	return newOutcome(states{x.state})
}
