package programs

import (
	"strings"

	"github.com/tidwall/gjson"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

const composerManifest = "composer.json"

// handleComposerRun handles "composer run-script NAME ARGUMENT...".
func handleComposerRun(c *command) {
	if len(c.operands) > 0 {
		c.runComposerScripts(c.operands[1:], c.operands[0])
	}
}

// handleComposerScript handles "composer NAME ARGUMENT...".
func handleComposerScript(c *command) { c.runComposerScripts(c.operands, c.subcommandWord()) }

// handleComposerEvents analyzes the scripts that run when dependencies are installed or updated.
func handleComposerEvents(c *command) {
	event := "update"
	if c.subcommandWord()[0] == 'i' && c.FileExists("composer.lock") {
		event = "install"
	}
	c.runComposerScripts(nil, "pre-"+event+"-cmd", "pre-autoload-dump", "post-autoload-dump", "post-"+event+"-cmd")
}

// runComposerScripts analyzes the scripts names, with args appended to each of their commands.
func (c *command) runComposerScripts(args []string, names ...string) {
	c.outputHandled = false
	for _, manifest := range c.ReadTaskFile(composerManifest) {
		scripts := gjson.Get(manifest, "scripts").Map()
		for _, name := range names {
			if script := scripts[name]; script.Exists() {
				c.WithScriptArguments(args...).RunBestEffort(func(p *machine.Process) {
					runComposerCommands(p.EnterTaskFile(composerManifest, script.Raw), script.Array(), args)
				})
			}
		}
	}
}

func runComposerCommands(p *machine.Process, commands []gjson.Result, args []string) {
	p.ConsumeBudget(len(commands) / 8)
	for _, command := range commands {
		if !p.ConsumeBudget(0) {
			return
		}
		text, forbidsArgs := strings.CutSuffix(machine.EscapeSymbols(command.Str), "@no_additional_args")
		first, rest, _ := strings.Cut(text, " ")
		switch {
		case rest == "" && (first == "" || strings.Contains(first, "::") || strings.Contains(first, `\`)): // a PHP callback or class
			continue
		case first == "@putenv":
			name, value, _ := strings.Cut(rest, "=")
			p = p.WithEnv(name, value)
			continue
		case first == "@php", first == "@composer":
			text = text[1:]
		case strings.HasPrefix(first, "@"):
			text = "composer run-script " + first[1:] + " -- " + rest
		}
		if strings.Contains(text, "@additional_args") {
			text = strings.ReplaceAll(text, "@additional_args", `"$@"`)
		} else if len(args) > 0 && !forbidsArgs {
			text += ` "$@"`
		}
		lang.RunTaskCommand(p, text, args...)
	}
}
