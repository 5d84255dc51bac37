// Package programs maps each program's flags and operands to effects.
//
// The mappings are data, in tables/, in the format that docs/reference/programs.md describes.
// An entry is parsed on first use. The entry for a program with its own language names a Go
// handler, which receives the parsed flags.
package programs

import (
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

// A command is one invocation of a program.
type command struct {
	// Process is replaced by steps that change the working directory or the location.
	*machine.Process
	arguments
	// name is the program's base name, in lower case.
	name string
	// words holds the unparsed arguments after any subcommand.
	words []string
	// displayName identifies the command in messages, as in "docker volume rm".
	displayName string
	// data is what the steps have read so far. It is printed after the last step, unless
	// outputHandled is set.
	data []string
	// outputHandled is set once a step has printed or consumed the output.
	outputHandled bool
	stopped       bool
}

// Run records the effects of the command argv on p.
func (c *Catalog) Run(p *machine.Process, argv []string) {
	if argv[0] == machine.UserOverride {
		p.RecordRun(argv[0], argv, "")
		return
	}
	name := normalizeProgramName(argv[0])
	isPath := strings.Contains(argv[0], "/")
	if isPath && p.IsModified(argv[0]) {
		name = normalizeProgramName(p.ResolveOriginalPath(argv[0]))
	}
	p.RecordRun(name, argv, "")
	entry := findProgram(name)
	if isPath && (entry == nil || p.IsModified(argv[0]) || !isInstalled(argv[0])) {
		runFile(p, argv)
	}
	if isUnresolvableProgram(p, name, argv[0]) {
		p.ExecuteCode(argv[0], "", nil)
		p.RecordEffect(effect.Unknown, effect.Program, argv[0])
		return
	}
	if entry != nil {
		entry.run(p, name, argv[1:])
	} else if !runWindowsCommand(p, name, argv) {
		applyHeuristics(p, name, argv[1:], true)
	}
	for _, userEntry := range c.userPrograms[name] {
		// A user-defined entry can add effects, but cannot declare a built-in program complete.
		p.Deduplicate = true // deduplicate effects that both entries record
		entryCopy := *userEntry
		entryCopy.isComplete = entryCopy.isComplete && entry == nil
		entryCopy.run(p, name, argv[1:])
	}
}

// isUnresolvableProgram reports whether the program name cannot be determined statically. A
// glob such as ./tests/run_* is accepted, because it matches only programs in the project.
func isUnresolvableProgram(p *machine.Process, name, word string) bool {
	if !machine.IsKnown(strings.ReplaceAll(name, machine.Number, "")) {
		return !p.IsModified(word)
	}
	return strings.ContainsAny(name, machine.Star+machine.AnyChar+machine.Bracket) && (!strings.Contains(word, "/") || !strings.HasPrefix(p.Abs(word), p.Dir+"/"))
}

func normalizeProgramName(word string) string {
	if !strings.HasPrefix(word, "@") { // a scoped npm package
		word = word[strings.LastIndexAny(word, `/\`)+1:]
	}
	name := strings.ToLower(word)
	switch ext := path.Ext(name); ext {
	case ".exe", ".cmd", ".com":
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// isInstalled reports whether the path name is in an installation directory, such as bin.
func isInstalled(name string) bool {
	switch path.Base(path.Dir(name)) {
	case "bin", "sbin", ".bin", "Scripts", "System32":
		return strings.HasPrefix(name, "/") || strings.Count(name, "/") > 1 && !strings.HasPrefix(name, "./bin/")
	}
	return !machine.IsKnown(path.Dir(name))
}

// FormatWhichOutput returns the output of `which name`.
func FormatWhichOutput(name string) string { return machine.Unknown + "/" + name + "\n" }

// run executes the entry's steps with the arguments words.
func (e *program) run(p *machine.Process, name string, words []string) {
	c := &command{Process: p, name: name, displayName: strings.ReplaceAll(name, "git-", "git "), words: words}
	subcommand := e.parseCommand(c)
	if !subcommand.appliesToDryRun && e.isHelpOrDryRun(c) {
		c.Print(machine.Unknown + "\n")
		return
	}
	for _, steps := range [][]step{e.steps, subcommand.steps} {
		for i := 0; i < len(steps) && !c.stopped; i++ {
			steps[i].run(c)
		}
	}
	switch {
	case e.isComplete || subcommand.isComplete:
		p.SetDescribed()
	case subcommand.pattern == nil && len(e.steps) == 0:
		applyHeuristics(p, name, words, false)
	}
	if !c.outputHandled {
		c.Print(c.DeriveUnknown(c.data...) + "\n")
	}
}

// parseCommand parses c.words, and returns the matching subcommand section or an empty section.
func (e *program) parseCommand(c *command) *section {
	stopIndex := -1
	if e.syntax.stopsAtOperand {
		stopIndex = 0
	}
	allWords := c.words
	c.arguments = parseArguments(allWords, e.syntax, stopIndex, [2][]option{nil, e.options})
	for _, lenient := range []bool{false, true} {
		for _, subcommand := range e.subcommands {
			matchedCount := c.matchSubcommand(subcommand.pattern, 0, e.syntax, lenient)
			if matchedCount <= 0 {
				continue
			}
			end := c.positions[matchedCount-1] + 1
			for i, word := range c.operands[:matchedCount] {
				if !c.maybeOptionValue[i] || i == matchedCount-1 {
					c.displayName += " " + word
				}
			}
			globalFlags := parseArguments(allWords[:end], e.syntax, -1, [2][]option{nil, e.options}).flags
			if stopIndex = -1; subcommand.stopsAtOperand {
				stopIndex = 0
			}
			c.words = allWords[end:]
			c.arguments = parseArguments(c.words, e.syntax, stopIndex, [2][]option{subcommand.options, e.options})
			c.flags = append(globalFlags, c.flags...)
			return subcommand
		}
	}
	return &section{}
}

// isHelpOrDryRun reports whether c requests help or a dry run; this applies to every program.
// For simple utilities only the first word counts, because the BSD versions treat an option
// after an operand as a file.
func (e *program) isHelpOrDryRun(c *command) bool {
	if e.isComplete && len(e.subcommands) == 0 && !strings.HasPrefix(c.name, "git-") {
		return len(c.words) > 0 && (c.words[0] == "--help" || c.words[0] == "--version")
	}
	return isDryRun(&c.arguments) || isVersionQuery(c) || c.name == "aws" && c.operand(len(c.operands)-1) == "help" // it has no --help
}

// isVersionQuery reports whether the only argument of c requests the program's version. A
// subcommand's --version option usually takes a value, and -v often means verbose.
func isVersionQuery(c *command) bool {
	return len(c.words) == 1 && matchesPattern("--version|-version", c.words[0]) && c.displayName == c.name
}

func isDryRun(a *arguments) bool {
	dryRun := false
	for _, f := range a.flags {
		switch strings.ToLower(strings.TrimLeft(machine.RenderSymbols(f.name), "-/")) {
		case "help", "?", "dry-run", "dryrun", "dry_run", "whatif", "what-if":
			dryRun = !slices.ContainsFunc(f.values, func(value string) bool {
				return matchesPattern("none|false|0|$false", value) || !machine.IsKnown(value)
			})
		case "no-dry-run":
			dryRun = false
		}
	}
	return dryRun
}

// delegate runs the table entry name as part of the same command, and reports whether it
// exists.
func (c *command) delegate(name string, words []string) bool {
	entry := loadBuiltinProgram(name)
	if entry != nil {
		entry.run(c.Process, name, words)
	}
	return entry != nil
}

// runWrapped runs argv as a child command, with any leading NAME=VALUE words in its
// environment.
func (c *command) runWrapped(argv []string) {
	p := c.Process
	for ; len(argv) > 0; argv = argv[1:] {
		name, value, ok := strings.Cut(argv[0], "=")
		if !ok || strings.ContainsAny(name, "/ ") {
			break
		}
		AnalyzeAssignment(p, name, value)
		p = p.WithEnv(name, value)
	}
	c.outputHandled = c.outputHandled || len(argv) > 0
	p.RunCommand(argv...)
}

// parseWithEntry parses words with the options of the table entry name.
func parseWithEntry(name string, words []string) arguments {
	c := &command{words: words}
	loadBuiltinProgram(name).parseCommand(c)
	return c.arguments
}
