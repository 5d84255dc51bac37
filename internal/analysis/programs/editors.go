package programs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/lang/awk"
	"example.com/gatehouse/internal/analysis/lang/sed"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/text/pathname"
)

// reparseWords replaces c's arguments with words, parsed with the options of the table entry.
func (c *command) reparseWords(entry string, words []string) {
	c.words = words
	loadBuiltinProgram(entry).parseCommand(c)
}

// stripBackupSuffix removes the backup suffix of sed's -i, which is attached in GNU sed and a
// separate word in BSD sed.
func stripBackupSuffix(words []string) []string {
	var stripped []string
	for i := 0; i < len(words); i++ {
		word := words[i]
		if rest := strings.TrimLeft(strings.TrimPrefix(word, "-"), "nErsuza"); strings.HasPrefix(word, "-") && strings.IndexAny(rest, "iI") == 0 {
			word = word[:len(word)-len(rest)] + "i"
			if len(rest) == 1 && i+2 < len(words) && (words[i+1] == "" || words[i+1][0] == '.' || words[i+1] == "~") {
				i++
			}
		}
		stripped = append(stripped, word)
	}
	return stripped
}

// splitProgramAndFiles splits the operands of sed or awk. The first operand is the program
// unless -e or -f is present.
func (c *command) splitProgramAndFiles() (code string, files []string) {
	if c.hasOption("-e", "-f") || len(c.operands) == 0 {
		return strings.Join(c.optionValues("-e"), "\n"), c.operands
	}
	return c.operands[0], c.operands[1:]
}

// readAll returns the content of each file, or else standard input.
func (c *command) readAll(files []string) []string {
	if len(files) == 0 {
		return []string{c.Stdin}
	}
	data := make([]string, len(files))
	for i, name := range files {
		data[i] = c.ReadFile(name)
	}
	return data
}

// nameValueFiles matches the base names of secret files that consist of NAME=value lines.
const nameValueFiles = "*env*|*vars|credentials|.npmrc|.pypirc|.secrets|.boto|*cfg|*.properties|*.ini|*.cnf|*.conf|*.toml"

// redactValues returns data without the values of its NAME=value lines. A source that has no such
// lines, such as a private key, is retained in full. A search of a directory is assumed to select
// such lines.
func (c *command) redactValues(data []string) string {
	return c.DropTaint(strings.Join(data, ""), func(source *effect.Effect) bool {
		t := &source.Target
		isSearch := t.Subtree && t.Filter != nil && t.Filter.Lines != "" && pathname.ClassifySecrecy(t.Name) == pathname.Public
		return source.Detail == effect.Environment || source.Kind == effect.Read && (isSearch || matchesPattern(nameValueFiles, path.Base(t.Name)))
	})
}

// runProgram analyzes the inline program of sed or awk and its -f files.
func (c *command) runProgram(code string, language machine.Language) {
	lang.AnalyzeInline(c.Process, code, func(p *machine.Process, code string) {
		if lang.IsUnknown(code) { // unknown code has arbitrary effects, so the call is not read-only
			p.RecordEffect(effect.Change, "", c.name+" program")
		}
		language(p, code)
	})
	for _, file := range c.optionValues("-f") {
		c.ExecuteFile(file, language)
	}
}

func handleSed(c *command) {
	c.reparseWords("sed", stripBackupSuffix(c.words))
	code, files := c.splitProgramAndFiles()
	var data []string
	if !c.hasOption("-i") {
		data = c.readAll(files)
	}
	input := strings.Join(data, "")
	var outcomes []sed.Outcome
	c.runProgram(code, func(p *machine.Process, code string) { outcomes = append(outcomes, sed.Run(p, code, input)) })
	outcome := sed.Outcome{RewritesLines: true}
	if len(outcomes) == 1 {
		outcome = outcomes[0]
	}
	for _, other := range outcomes[min(1, len(outcomes)):] {
		outcome.AddedText = append(outcome.AddedText, other.AddedText...)
	}
	added := strings.Join(outcome.AddedText, "\n")
	switch {
	case c.hasOption("-i"):
		for _, name := range files {
			if outcome.DeletesAllLines {
				c.WriteFile(name, "", "")
			} else {
				c.recordEdit(name, strings.Join(outcome.RemovedPatterns, "\n"), added)
			}
		}
	case outcome.MasksValues:
		c.Print(c.DeriveUnknown(c.redactValues(data), added) + "\n")
	case outcome.RewritesLines:
		c.Print(c.DeriveUnknown(input, added) + "\n")
	default:
		c.Print(c.selectLines(input))
	}
}

// recordEdit records an in-place edit. added is a fragment, which would be misparsed if the
// file were executed later, so it is retained only for agent configuration files.
func (c *command) recordEdit(name, removed, added string) {
	switch {
	case pathname.IsAgentConfig(c.Abs(name)):
	case c.IsTainted(added):
		added = "# " + c.DeriveUnknown(added) + "\n"
	default:
		added = ""
	}
	c.EditFile(name, removed, added)
}

func handleAwk(c *command) {
	code, operands := c.splitProgramAndFiles()
	input := awk.Input{Variables: map[string]string{"FS": c.optionValue("-F")}}
	var files []string
	for _, word := range slices.Concat(c.optionValues("-v"), operands) {
		if name, value, ok := strings.Cut(word, "="); ok && name == lang.ScanWord(name) {
			input.Variables[name] = value
		} else {
			files = append(files, word)
		}
	}
	data := c.readAll(files)
	input.Lines, input.Names = cmp.Or(c.selectLines(strings.Join(data, "")), machine.Unknown), c.redactValues(data)
	output := c.CaptureOutput(func(p *machine.Process) {
		subcommand := *c
		subcommand.Process = p
		subcommand.runProgram(code, input.Run)
	})
	if c.hasOption("-f") {
		output = c.DeriveUnknown(output, input.Lines) + "\n"
	}
	if !slices.ContainsFunc(c.optionValues("-i"), func(library string) bool { return strings.HasPrefix(library, "inplace") }) {
		c.Print(output)
		return
	}
	for _, name := range files {
		c.recordEdit(name, code, "")
	}
}
