// Package justfile analyzes the recipes that just would run. It runs nothing.
package justfile

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// An Invocation is just's command line.
type Invocation struct {
	// File and WorkingDir are the values of -f and -d.
	File, WorkingDir string
	// Operands holds the variable overrides, then each recipe with its arguments.
	Operands []string
	// RunScript analyzes a recipe that starts with a #! line.
	RunScript func(p *machine.Process, code string, argv []string)
}

// An interpreter is one run of just, in one module.
type interpreter struct {
	*machine.Process
	Invocation
	*module
	invocationDir string
	// values holds the variables that are overridden or evaluated.
	values map[string]string
	// visited is the set of recipes that have run, each with its arguments.
	visited map[string]bool
	depth   int
}

// Run analyzes invocation in p.Dir.
func Run(p *machine.Process, invocation Invocation) {
	values := map[string]string{}
	for ; len(invocation.Operands) > 0; invocation.Operands = invocation.Operands[1:] {
		name, value, isOverride := strings.Cut(invocation.Operands[0], "=")
		if !isOverride {
			break
		}
		values[name] = value
	}
	if invocation.File == "" {
		searchDir := ""
		if operands := invocation.Operands; len(operands) > 0 { // as in just docs/build
			var name string
			searchDir, name = path.Split(operands[0])
			invocation.Operands = append(strings.Fields(name), operands[1:]...)
		}
		invocation.File = lang.FindFileAbove(p, p.Abs(searchDir), "justfile", "Justfile", ".justfile", "JUSTFILE")
	}
	if invocation.File != "" {
		p.RunBestEffort(func(p *machine.Process) { runModule(p, invocation, values) })
	}
}

func runModule(p *machine.Process, invocation Invocation, overrides map[string]string) {
	invocation.File = p.Abs(invocation.File)
	m := loadModule(p, invocation.File)
	if m == nil {
		return
	}
	inputs := slices.DeleteFunc(slices.Clone(invocation.Operands), func(word string) bool { return m.recipes[word] != nil })
	in := &interpreter{Invocation: invocation, module: m, invocationDir: p.Dir, values: overrides, visited: map[string]bool{}}
	in.Process = p.WithScriptArguments(slices.AppendSeq(inputs, maps.Values(overrides))...).WithDir(cmp.Or(in.WorkingDir, path.Dir(in.File))).
		EnterTaskFile(in.File, strings.Join(m.texts, "\n"))
	in.Process = in.WithDir(in.evalText(m.settings["working-directory"]))
	// Every assignment is evaluated, with its backticks, whether or not a recipe uses it.
	for _, name := range m.variableNames {
		if value := in.evalVariable(name, nil); m.isExported[name] || m.isEnabled("export") {
			in.Process = in.WithEnv(name, value)
		}
	}
	operands := in.Operands
	if len(operands) == 0 {
		operands = []string{m.defaultRecipe}
	}
	for len(operands) > 0 {
		operands = in.runRecipe(operands[0], operands[1:])
	}
}

// runRecipe analyzes the recipe or submodule name, and returns the args that it does not take.
func (in *interpreter) runRecipe(name string, args []string) (remaining []string) {
	if in.depth >= lang.MaxNesting || !in.ConsumeBudget(1+len(args)/8) {
		return nil
	}
	in.depth++
	defer func() { in.depth-- }()
	name = cmp.Or(in.aliases[name], name)
	if moduleName, rest, _ := strings.Cut(name, "::"); in.moduleFiles[moduleName] != "" {
		submodule := Invocation{File: in.moduleFiles[moduleName], Operands: append(strings.Fields(rest), args...), RunScript: in.RunScript}
		runModule(in.Process, submodule, map[string]string{})
		return nil
	}
	r := in.recipes[name]
	const bytesPerWorkUnit = 64 // each call scans the recipe's text again
	if r == nil || !in.ConsumeBudget((len(r.header)+len(r.body))/bytesPerWorkUnit) {
		return nil
	}
	p, header, argv, parameters := in.Process, &scanner{r.header}, []string{name}, map[string]string{}
	for header.hasMore() && !header.accept(":") && in.ConsumeBudget(1) {
		isVariadic := header.accept("*") || header.accept("+")
		isExported, parameter, value := header.accept("$"), header.scanName(), ""
		if header.accept("=") {
			value = in.evalTerm(header, parameters)
		}
		words := []string{value}
		if count := min(1, len(args)); count > 0 {
			if isVariadic {
				count = len(args)
			}
			words, args = args[:count], args[count:]
		}
		if parameters[parameter], argv = strings.Join(words, " "), append(argv, words...); isExported || in.isEnabled("export") {
			p = p.WithEnv(parameter, parameters[parameter])
		}
	}
	if key := strings.Join(argv, "\x00"); !in.visited[key] {
		in.visited[key] = true
		in.runDependencies(header, parameters)
		in.runBody(p, r, argv, parameters)
		in.runDependencies(header, parameters)
	}
	return args
}

// runDependencies analyzes the dependencies in header, up to its end or to "&&".
func (in *interpreter) runDependencies(header *scanner, parameters map[string]string) {
	for header.hasMore() && !header.accept("&&") {
		hasArgs, name := header.accept("("), header.scanName()
		var args []string
		for hasArgs && header.hasMore() && !header.accept(")") {
			args = append(args, in.evalExpression(header, parameters))
		}
		in.runRecipe(name, args)
	}
}

func (in *interpreter) runBody(p *machine.Process, r *recipe, argv []string, parameters map[string]string) {
	if r.file != in.File {
		p = p.EnterTaskFile(r.file, "")
	}
	if r.hasAttribute("no-cd") {
		p = p.WithDir(in.invocationDir)
	} else if argument := r.attributes["working-directory"]; argument != "" {
		p = p.WithDir(in.evalTerm(&scanner{strings.TrimPrefix(argument, ":")}, nil))
	}
	if !in.isEnabled("positional-arguments") && !r.hasAttribute("positional-arguments") {
		argv = argv[:1]
	}
	if strings.HasPrefix(r.body, "#!") || r.hasAttribute("script") {
		shebang := ""
		if argument, ok := strings.CutPrefix(r.attributes["script"], "("); ok {
			shebang = "#!" + in.evalText(argument) + "\n"
		}
		for _, code := range p.ExpandVariants(in.interpolateText(r.body, parameters)) {
			in.RunScript(p, shebang+code, argv)
		}
		return
	}
	if shell := in.settings["shell"]; shell != "" && !lang.ContainsWord(path.Base(in.evalText(shell[1:])), "sh bash zsh dash env") {
		return // another language
	}
	for line := range strings.Lines(strings.ReplaceAll(r.body, "\\\n", "")) {
		lang.RunTaskCommand(p, in.interpolateText(strings.TrimLeft(line, "@-? \t"), parameters), argv[1:]...)
	}
}
