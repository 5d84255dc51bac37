package programs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

func handleEcho(c *command) {
	words, terminator, interpretsEscapes := c.words, "\n", false
	for len(words) > 0 && len(words[0]) > 1 && words[0][0] == '-' && strings.Trim(words[0][1:], "neE") == "" {
		if strings.Contains(words[0], "n") {
			terminator = ""
		}
		interpretsEscapes, words = interpretsEscapes || strings.Contains(words[0], "e"), words[1:]
	}
	text := strings.Join(words, " ")
	if interpretsEscapes {
		text = machine.Unescape(text)
	}
	c.Print(text + terminator)
}

func handlePrintf(c *command) {
	words := c.words
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	var out strings.Builder
	for args := words[1:]; c.ConsumeTextBudget(words[0]); {
		rest := c.applyFormat(&out, words[0], args)
		if len(rest) == 0 || len(rest) == len(args) {
			break
		}
		args = rest
	}
	c.Print(out.String())
}

// applyFormat applies printf's format once, and returns the unconsumed args.
func (c *command) applyFormat(out *strings.Builder, format string, args []string) []string {
	for {
		before, after, found := strings.Cut(format, "%")
		out.WriteString(machine.Unescape(before))
		verb := strings.TrimLeft(after, "-+ #0123456789.*")
		if !found || verb == "" || !machine.IsConcrete(verb[:1]) {
			out.WriteString(verb)
			return args
		}
		if format = verb[1:]; verb[0] == '%' {
			out.WriteByte('%')
			continue
		}
		arg := ""
		if len(args) > 0 {
			arg, args = args[0], args[1:]
		}
		switch hasNoFlags := len(verb) == len(after); {
		case verb[0] == 'b':
			out.WriteString(machine.Unescape(arg))
		case verb[0] == 'q':
			out.WriteString(lang.QuoteShellWord(arg))
		case verb[0] == 's' && hasNoFlags:
			out.WriteString(arg)
		case verb[0] == 's' || verb[0] == 'c':
			out.WriteString(c.DeriveUnknown(arg))
		default:
			out.WriteString(machine.Number)
		}
	}
}

// handlePathCommand handles programs that print a path computed from their operands.
func handlePathCommand(c *command) {
	operands := c.operands
	if c.name == "pwd" {
		operands = []string{"."}
	}
	if c.name == "basename" && !c.hasOption("-a") {
		operands = operands[:min(len(operands), 1)]
	}
	for _, name := range operands {
		switch c.name {
		case "dirname":
			if machine.IsOpaque(name) {
				name = c.DeriveUnknown(name)
			} else if slashIndex := strings.LastIndexByte(strings.TrimRight(name, "/"), '/'); slashIndex >= 0 {
				name = cmp.Or(name[:slashIndex], "/")
			} else if !strings.HasPrefix(name, "/") {
				name = "."
			}
		case "basename":
			name = strings.TrimSuffix(path.Base(name), c.operand(1))
		case "which":
			name = strings.TrimSpace(FormatWhichOutput(name))
		default:
			name = c.Abs(name)
		}
		c.Print(name + "\n")
	}
}

func handleMktemp(c *command) {
	dir, template := "/tmp", c.operand(0)
	switch tempDir := cmp.Or(c.optionValue("-p"), c.optionValue("--tmpdir")); {
	case tempDir != "":
		dir = tempDir
	case strings.Contains(template, "/") || template != "" && !c.hasOption("-t", "--tmpdir"):
		dir = path.Dir(template)
	}
	name := dir + "/tmp." + c.NewUniqueSymbol()
	if c.hasOption("-d") {
		c.MakeDir(name)
	}
	c.Print(name + "\n")
}

// handleNumber prints a date, a count or an id.
func handleNumber(c *command) { c.Print(machine.Number + "\n") }

// handleLineFilter handles programs that print a subset of their input lines, such as head and
// sort.
func handleLineFilter(c *command) { c.Print(c.selectLines(strings.Join(c.data, ""))) }

// maxLineChoices is the maximum number of lines tracked as separate alternatives.
const maxLineChoices = 30

func (c *command) selectLines(text string) string {
	body := strings.TrimRight(text, "\n")
	if count := strings.Count(body, "\n"); count == 0 || count >= maxLineChoices {
		return text
	}
	return c.NewChoice(append(strings.Split(body, "\n"), body)...) + "\n"
}

// handleCut propagates its input, unless it selects only the names of NAME=value lines.
func handleCut(c *command) {
	if c.optionValue("-d") == "=" && c.optionValue("-f") == "1" && !c.hasOption("--complement") {
		c.data = []string{c.redactValues(c.data)}
	}
	c.outputHandled = false
}

func handleTee(c *command) {
	for _, name := range c.operands {
		if c.hasOption("-a") {
			c.WriteFile(name, c.Stdin, effect.Append)
		} else {
			c.WriteStream(name, c.Stdin, c.LastEffectID())
		}
	}
	c.Print(c.Stdin)
}

func handleEnv(c *command) {
	words := c.operands
	if len(words) > 0 && words[0] == "-" {
		words = words[1:]
	}
	switch {
	case c.hasOption("-S"):
		c.RunShell("env "+c.optionValue("-S")+` "$@"`, append([]string{"env"}, words...)...)
	case slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(word, "=") }):
		// $(cat .env | xargs) before a command is a list of assignments.
		for len(words) > 1 && machine.IsOpaque(words[0]) && strings.HasSuffix(words[0], machine.ListItemSuffix) && machine.IsKnown(words[1]) && c.IsTainted(words[0]) {
			c.ExecuteCode(words[0], "", nil)
			words = words[1:]
		}
		c.runWrapped(words)
	case !c.hasOption("-i"):
		c.Print(c.ReadEnviron("") + "\n")
	}
}

func handlePrintenv(c *command) {
	if len(c.operands) == 0 {
		c.Print(c.ReadEnviron("") + "\n")
	}
	for _, name := range c.operands {
		c.Print(c.Getenv(name) + "\n")
	}
}

// handleProcessList models the output of ps or pgrep, so that handleKill can distinguish a
// match by name from a process ID.
func handleProcessList(c *command) {
	name := c.operand(len(c.operands) - 1)
	if c.name == "ps" {
		name = "a search of ps"
	}
	c.data, c.outputHandled = append(c.data, c.ListProcesses(name)), false
}

func handleKill(c *command) {
	words := c.words
	if len(words) > 1 && matchesPattern("-s|-n|--signal", words[0]) {
		words = append([]string{"-" + words[1]}, words[2:]...)
	}
	if len(words) > 0 && words[0] != "--" && strings.HasPrefix(words[0], "-") {
		if matchesPattern("-0|-l|-L|--list", words[0]) {
			return
		}
		words = words[1:]
	}
	for _, target := range words {
		switch name, matched := c.LookupListedProcess(target); {
		case target == "--":
		case matched:
			c.RecordEffect(effect.Signal, effect.ByName, name)
		case target == "-1":
			c.RecordEffect(effect.Signal, effect.ByName, "every process")
		case target == "1":
			c.RecordEffect(effect.System, effect.Power, "kill 1")
		default:
			c.RecordEffect(effect.Signal, effect.ByID, target)
		}
	}
}
