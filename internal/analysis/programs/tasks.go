package programs

import (
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang/justfile"
	"example.com/gatehouse/internal/analysis/lang/makefile"
	"example.com/gatehouse/internal/analysis/lang/packagejson"
	"example.com/gatehouse/internal/analysis/lang/taskfile"
	"example.com/gatehouse/internal/analysis/machine"
)

func handleMake(c *command) {
	handleTaskNames(c)
	makefile.Run(c.Process, makefile.Invocation{
		Files: c.optionValues("-f"), IncludeDirs: c.optionValues("-I"), Statements: c.optionValues("-E"), Operands: c.operands, AlwaysMake: c.hasOption("-B"),
	})
}

func handleJust(c *command) {
	handleTaskNames(c)
	var overrides []string
	for pair := range slices.Chunk(c.optionValues("--set"), 2) {
		overrides = append(overrides, strings.Join(pair, "="))
	}
	justfile.Run(c.Process, justfile.Invocation{
		File: c.optionValue("-f"), WorkingDir: c.optionValue("-d"), Operands: append(overrides, c.operands...), RunScript: runByShebang,
	})
}

func handleTask(c *command) {
	args := c.operandsAfterTerminator()
	c.operands = c.operands[:len(c.operands)-len(args)]
	handleTaskNames(c)
	taskfile.Run(c.Process, taskfile.Invocation{File: c.optionValue("-t"), Operands: c.operands, Args: args})
}

// selectPackages returns the packages that the command's directory and workspace options select.
func (c *command) selectPackages() []*packagejson.Package {
	p := c.Process
	if prefix := c.optionValue("--prefix"); prefix != "" {
		p = p.WithDir(prefix)
	}
	selectors := c.optionValues("--workspace", "--filter")
	if len(selectors) > 0 || c.hasOption("--workspaces", "--recursive") {
		return packagejson.FindMembers(p, selectors)
	}
	if pkg := packagejson.Find(p); pkg != nil {
		return []*packagejson.Package{pkg}
	}
	return nil
}

// runPackageScript analyzes the script name in each selected package, and reports whether any
// defines it.
func (c *command) runPackageScript(name string, args []string) (isDefined bool) {
	for _, pkg := range c.selectPackages() {
		if isDefined = isDefined || pkg.HasScript(name); c.ignoresScripts() {
			pkg.Run(c.Process, name, args)
		} else {
			pkg.RunWithHooks(c.Process, name, args)
		}
	}
	return isDefined
}

func (c *command) ignoresScripts() bool {
	return c.hasOption("--ignore-scripts") && c.optionValue("--ignore-scripts") != "false"
}

// handleNPMRun handles "npm run NAME ARGUMENT...".
func handleNPMRun(c *command) {
	c.outputHandled = false
	if len(c.operands) > 0 {
		c.runPackageScript(c.operands[0], c.operands[1:])
	}
}

// handleLifecycleCommand handles npm's commands that run the script of their own name.
func handleLifecycleCommand(c *command) {
	c.outputHandled = false
	switch word := c.subcommandWord(); {
	case word[0] == 't':
		c.runPackageScript("test", c.operands)
	case word[0] == 'r' && c.runPackageScript("restart", c.operands):
	case word[0] == 'r':
		c.runPackageScript("stop", nil)
		c.runPackageScript("start", c.operands)
	case strings.HasPrefix(word, "sto"):
		c.runPackageScript("stop", c.operands)
	default:
		c.runPackageScript("start", c.operands)
	}
}

// handleInstallScripts analyzes the project's own scripts that an install without operands runs.
func handleInstallScripts(c *command) {
	if len(c.operands) > 0 || c.ignoresScripts() {
		return
	}
	for _, pkg := range c.selectPackages() {
		for name := range strings.FieldsSeq("preinstall install postinstall prepublish preprepare prepare postprepare") {
			pkg.Run(c.Process, name, nil)
		}
	}
}

// handleYarnWorkspace handles "yarn workspace NAME COMMAND...".
func handleYarnWorkspace(c *command) {
	c.RunCommand(append([]string{"yarn", "--filter", c.subcommandWord()}, c.words...)...)
}

// handleRunAll handles npm-run-all, whose operands are patterns of script names, each optionally
// followed by arguments.
func handleRunAll(c *command) {
	c.outputHandled = false
	for _, pkg := range c.selectPackages() {
		for _, operand := range c.operands {
			pattern, args, _ := strings.Cut(operand, " ")
			for _, name := range pkg.ListScripts(machine.RenderSymbols(pattern)) {
				pkg.RunWithHooks(c.Process, name, strings.Fields(strings.TrimPrefix(args, "-- ")))
			}
		}
	}
}

// isDatabaseReset reports whether the name of a task, subcommand or script file says that it
// erases a database. With isForced, so does a name that initializes one.
func isDatabaseReset(name string, isForced bool) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(":_-. ", r) })
	verbs := "reset|drop|wipe|nuke|recreate|truncate|flush|purge|destroy|fresh"
	if isForced {
		verbs += "|init|setup|create|rebuild"
	}
	if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return matchesPattern("*test*|spec|e2e|dry*|plan|cache|help|check", word) }) {
		return false
	}
	const nouns = "db|database|databases"
	for verb := range strings.SplitSeq(verbs, "|") {
		if matchesPattern(verb+"db|db"+verb, words[0]) || len(words) > 1 &&
			(words[0] == verb && matchesPattern(nouns, words[len(words)-1]) || words[1] == verb && matchesPattern(nouns, words[0])) {
			return true
		}
	}
	return false
}

// detectDatabaseReset records the loss of data if a project's own program, or its subcommand,
// is named as a database reset. It reports whether it did.
func (c *command) detectDatabaseReset(program string, args []string) bool {
	parsed := parseArguments(args, optionSyntax{}, -1, [2][]option{})
	if isDryRun(&parsed) || parsed.hasOption("-h") {
		return false
	}
	isForced := parsed.hasOption("--force", "--drop", "--reset", "--recreate", "--fresh", "--overwrite")
	program = path.Base(program)
	names := []string{strings.TrimSuffix(program, path.Ext(program))}
	for count := 1; count <= min(2, len(parsed.operands)); count++ {
		if name := strings.Join(parsed.operands[:count], " "); !strings.ContainsAny(name, "./") && !strings.Contains(parsed.operands[count-1], " ") {
			names = append(names, name)
		}
	}
	index := slices.IndexFunc(names, func(name string) bool { return isDatabaseReset(name, isForced) })
	if index < 0 || strings.Contains(program, "test") {
		return false
	}
	if index > 0 {
		program += " " + names[index]
	}
	c.RecordEffect(effect.Destroy, effect.Data, program)
	return true
}
