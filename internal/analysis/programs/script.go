package programs

import (
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang/windows"
	"example.com/gatehouse/internal/analysis/machine"
)

// handleShell handles sh, bash and compatible shells.
func handleShell(c *command) {
	// An option that disables a setting starts with +, and is parsed as an operand.
	if firstOperand := c.operand(0); strings.HasPrefix(firstOperand, "+") {
		start, end := c.positions[0], c.positions[0]+1
		if strings.HasSuffix(strings.ToLower(firstOperand), "o") {
			end = min(end+1, len(c.words))
		}
		c.RunCommand(slices.Concat([]string{c.name}, c.words[:start], c.words[end:])...)
		return
	}
	options := c.optionValues("-o")
	if c.hasOption("-e") {
		options = append(options, "errexit")
	}
	if c.hasOption("-x") {
		options = append(options, "xtrace")
	}
	if len(options) > 0 {
		c.Process = c.WithEnv("SHELLOPTS", strings.Join(options, ":"))
	}
	if c.hasOption("-x", "-v") && !c.hasOption("-c", "-s") {
		c.PrintError(c.ReadFile(c.operand(0)))
	}
	switch {
	case c.hasOption("-n") && !c.hasOption("-i"):
		c.ReadFile(c.operand(0))
	case c.hasOption("-c") && len(c.operands) > 0:
		c.RunShell(c.operands[0], c.operands[1:]...)
	case c.hasOption("-s") || len(c.operands) == 0 || c.operands[0] == "-":
		c.WithStdin("").RunShell(c.Stdin, append([]string{c.name}, c.operands...)...)
	default:
		c.WithScriptArguments(c.operands[1:]...).ExecuteFile(c.operands[0], func(p *machine.Process, code string) { p.ShellHandler(p, code, c.operands) })
	}
}

// runScript executes the file name in language, which may have no analyzer.
func runScript(p *machine.Process, language, name string) {
	switch language {
	case "shell", "sql", "powershell", "cmd", "awk", "sed":
		p.ExecuteFile(name, FindLanguage(language))
	default:
		p.ExecuteProgramFile(name, FindLanguage(language))
	}
}

// runFile runs a program that is named by its path, in the language of its extension or #! line.
func runFile(p *machine.Process, argv []string) {
	p = p.WithScriptArguments(argv[1:]...)
	switch strings.ToLower(path.Ext(argv[0])) {
	case ".bat", ".cmd":
		p.ExecuteProgramFile(argv[0], windows.NewBatchLanguage(argv[1:]))
		return
	case ".ps1":
		p.ExecuteProgramFile(argv[0], windows.NewPowerShellLanguage(argv[1:]))
		return
	}
	p.ExecuteFile(argv[0], func(p *machine.Process, code string) { runByShebang(p, code, argv) })
}

// runByShebang analyzes code in the language of its #! line, or as shell text if it has none.
func runByShebang(p *machine.Process, code string, argv []string) {
	firstLine, _, _ := strings.Cut(strings.TrimLeft(code, "\n"), "\n")
	line, ok := strings.CutPrefix(firstLine, "#!")
	interpreter := "sh"
	for word := range strings.FieldsSeq(line) {
		if name := path.Base(word); ok && name != "env" && !strings.HasPrefix(word, "-") {
			interpreter = strings.TrimRight(name, "0123456789.")
			break
		}
	}
	switch {
	case machine.IsOpaque(strings.TrimSpace(code)): // a program that the call has built
	case matchesPattern("sh|bash|zsh|dash|ksh|ash", interpreter):
		p.ShellHandler(p, code, argv)
	case findScriptLanguage(interpreter) != nil:
		p.AnalyzeProgram(code, findScriptLanguage(interpreter).WithArgs(argv[1:]))
	case FindLanguage(interpreter) != nil:
		p.AnalyzeProgram(code, FindLanguage(interpreter))
	}
}

// AnalyzeAssignment analyzes value if name is an environment variable from which programs load
// commands or code.
func AnalyzeAssignment(p *machine.Process, name, value string) {
	switch name {
	case "EDITOR", "VISUAL", "PAGER", "MANPAGER", "BROWSER", "PROMPT_COMMAND", "SSH_ASKPASS", "SUDO_ASKPASS", "RSYNC_RSH",
		"GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER", "GIT_SSH_COMMAND", "GIT_EXTERNAL_DIFF", "GIT_ASKPASS", "KUBE_EDITOR":
		runIndirectCommand(p, value)
	case "BASH_ENV":
		p.ExecuteFile(value, FindLanguage("shell"))
	case "LD_PRELOAD", "DYLD_INSERT_LIBRARIES":
		if p.IsModified(value) {
			p.ExecuteFile(value, nil)
		}
	case "PS4":
		if strings.Contains(value, "$(") || strings.Contains(value, "`") {
			p.RecordEffect(effect.Unknown, effect.Hidden, "a prompt holds a command")
		}
	}
}

// runIndirectCommand analyzes a command that another program starts later, such as an editor.
func runIndirectCommand(p *machine.Process, text string) {
	for _, variant := range p.ExpandVariants(text) {
		if !machine.IsOpaque(variant) || p.IsTainted(variant) {
			p.WithStdin("").RunShell(variant)
		}
	}
}
