// Package makefile analyzes the recipes that GNU make would run for a set of goals. It runs
// nothing and compares no modification times: a target is remade unless it exists and has no
// prerequisites.
package makefile

import (
	"slices"
	"strings"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// An Invocation is make's command line.
type Invocation struct {
	// Files holds the values of -f, IncludeDirs those of -I and Statements those of --eval.
	Files, IncludeDirs, Statements []string
	// Operands holds the goals and the variable overrides.
	Operands []string
	// AlwaysMake is set by -B.
	AlwaysMake bool
}

// overridesVariable passes command-line variables to a recursive make, one per line.
const overridesVariable = "MAKEOVERRIDES"

type rule struct {
	// pattern is the target of a pattern rule, and stem is what % matched.
	pattern, stem string
	prerequisites []string
	// recipe is shared by the targets of one rule line.
	recipe *recipe
}

type recipe struct {
	// process attributes effects to the file that defines the recipe.
	process *machine.Process
	lines   []string
}

// An interpreter is one run of make.
type interpreter struct {
	*machine.Process
	Invocation
	variables map[string]variable
	// exported is the set of variables that recipes inherit; "" stands for all of them.
	exported     map[string]bool
	rules        map[string][]rule
	patternRules []rule
	// targetVariables holds the target-specific assignments of each target.
	targetVariables map[string][]assignment
	phonyTargets    map[string]bool
	visitedTargets  map[string]bool
	firstTarget     string
	shellOutputs    map[string]string
	// hasUnreadInclude is set if a file that could not be read may define more variables.
	hasUnreadInclude bool
	depth            int
}

// Run analyzes invocation in p.Dir.
func Run(p *machine.Process, invocation Invocation) {
	var goals, overrides []string
	for _, operand := range invocation.Operands {
		if strings.Contains(operand, "=") {
			overrides = append(overrides, operand)
		} else if strings.Trim(operand, "0123456789"+machine.Number) != "" && !machine.IsOpaque(operand) { // not the value of -j
			goals = append(goals, strings.TrimPrefix(operand, "./"))
		}
	}
	p.WithScriptArguments(slices.Concat(overrides, invocation.Statements)...).RunBestEffort(func(p *machine.Process) {
		in := &interpreter{
			Process: p, Invocation: invocation, variables: map[string]variable{}, exported: map[string]bool{}, rules: map[string][]rule{},
			targetVariables: map[string][]assignment{}, phonyTargets: map[string]bool{}, visitedTargets: map[string]bool{}, shellOutputs: map[string]string{},
		}
		in.variables["MAKECMDGOALS"] = variable{value: strings.Join(goals, " ")}
		in.applyOverrides(overrides)
		in.parseText(strings.Join(in.Statements, "\n"))
		if len(in.Files) == 0 {
			in.includeDefaultFile()
		}
		for _, name := range in.Files {
			in.includeFile(name)
		}
		if len(goals) == 0 {
			goals = strings.Fields(in.expandText("$(or $(.DEFAULT_GOAL)," + in.firstTarget + ")"))
		}
		for _, goal := range goals {
			in.phonyTargets[goal] = true // the call may have deleted the goal's file
			in.makeTarget(goal)
		}
	})
}

// includeDefaultFile reads the first of GNUmakefile, makefile and Makefile. On a case-insensitive
// file system the last two are one file, which git usually tracks as Makefile.
func (in *interpreter) includeDefaultFile() {
	if in.includeFile("GNUmakefile") {
		return
	}
	if versions := in.ReadTaskFile("makefile"); len(versions) > 0 && !slices.Equal(versions, in.ReadTaskFile("Makefile")) {
		in.includeFile("makefile")
	} else {
		in.includeFile("Makefile")
	}
}

func (in *interpreter) applyOverrides(overrides []string) {
	if inherited, ok := in.lookupEnv(overridesVariable); ok {
		overrides = append(strings.Split(inherited, "\n"), overrides...)
	}
	for _, text := range overrides {
		if a, ok := parseAssignment(text); ok {
			a.isOverride, a.isExported = true, true
			in.assignVariable(a)
		}
	}
	if len(overrides) > 0 {
		in.variables[overridesVariable], in.exported[overridesVariable] = variable{value: strings.Join(overrides, "\n")}, true
	}
}

// enterNesting increments in.depth, or returns false at a limit. After a true result, the
// caller must decrement in.depth.
func (in *interpreter) enterNesting() bool {
	if !in.ConsumeBudget(1) || in.depth >= lang.MaxNesting {
		return false
	}
	in.depth++
	return true
}

func (in *interpreter) makeTarget(target string) {
	if in.visitedTargets[target] || !in.enterNesting() {
		return
	}
	defer func() { in.depth-- }()
	in.visitedTargets[target] = true
	for _, a := range in.targetVariables[target] {
		defer in.saveVariable(a.name)()
		in.assignVariable(a)
	}
	rules := in.findRules(target)
	var prerequisites []string
	for _, r := range rules {
		prerequisites = append(prerequisites, r.prerequisites...)
	}
	if len(rules) == 0 || len(prerequisites) == 0 && !in.phonyTargets[target] && !in.AlwaysMake && in.FileExists(target) {
		return
	}
	for _, prerequisite := range prerequisites {
		in.makeTarget(prerequisite)
	}
	for _, r := range rules {
		in.runRecipe(target, r, prerequisites)
	}
}

// findRules returns the explicit rules of target and, if they have no recipe, the first pattern
// rule whose prerequisites exist or have rules.
func (in *interpreter) findRules(target string) []rule {
	rules := in.rules[target]
	hasRecipe := func(r rule) bool { return len(r.recipe.lines) > 0 }
	if slices.ContainsFunc(rules, hasRecipe) || !in.ConsumeBudget(len(in.patternRules)/8) {
		return rules
	}
	for _, r := range in.patternRules {
		stem, ok := matchPattern(r.pattern, target)
		if !ok || !hasRecipe(r) || r.pattern == "%" && (len(rules) > 0 || !in.phonyTargets[target]) {
			continue
		}
		r = r.withStem(stem)
		if !slices.ContainsFunc(r.prerequisites, func(name string) bool {
			return in.rules[name] == nil && !in.phonyTargets[name] && !strings.Contains(name, "*") && !in.FileExists(name)
		}) {
			return append([]rule{r}, rules...)
		}
	}
	return rules
}

func (r rule) withStem(stem string) rule {
	r.stem, r.prerequisites = stem, mapWords(r.prerequisites, func(word string) string { return strings.Replace(word, "%", stem, 1) })
	return r
}

func (in *interpreter) runRecipe(target string, r rule, prerequisites []string) {
	if len(r.recipe.lines) == 0 {
		return
	}
	all := strings.Join(prerequisites, " ")
	first, _, _ := strings.Cut(strings.TrimSpace(strings.Join(r.prerequisites, " ")+" "+all), " ")
	for name, value := range map[string]string{"@": target, "<": first, "^": all, "+": all, "?": all, "*": r.stem} {
		in.variables[name] = variable{value: value}
	}
	in.Process = r.recipe.process
	var commands []string
	for _, line := range r.recipe.lines {
		// A variable can expand to several lines, each with its own prefix characters.
		for _, command := range splitLogicalLines(in.expandText(line)) {
			commands = append(commands, strings.TrimLeft(command, "@-+ \t"))
		}
	}
	if in.rules[".ONESHELL"] != nil {
		commands = []string{strings.Join(commands, "\n")}
	}
	for _, command := range commands {
		child := in.Fork()
		child.Env = recipeEnvironment{in}
		lang.RunTaskCommand(child, command)
	}
}

// A recipeEnvironment adds the exported variables to make's own environment.
type recipeEnvironment struct{ in *interpreter }

// Lookup implements [machine.Environment].
func (env recipeEnvironment) Lookup(name string) (string, bool) {
	if _, isDefined := env.in.variables[name]; isDefined && (env.in.exported[name] || env.in.exported[""]) {
		return env.in.expandVariable(name)
	}
	return env.in.lookupEnv(name)
}

func (in *interpreter) lookupEnv(name string) (string, bool) {
	if in.Env == nil {
		return "", false
	}
	return in.Env.Lookup(name)
}
