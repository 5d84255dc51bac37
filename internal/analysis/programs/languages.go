package programs

import (
	"example.com/gatehouse/internal/analysis/lang/awk"
	"example.com/gatehouse/internal/analysis/lang/redis"
	"example.com/gatehouse/internal/analysis/lang/script"
	"example.com/gatehouse/internal/analysis/lang/sed"
	"example.com/gatehouse/internal/analysis/lang/sql"
	"example.com/gatehouse/internal/analysis/lang/windows"
	"example.com/gatehouse/internal/analysis/machine"
)

// FindLanguage returns the analyzer for name, from a table's code: or script: step, a #!
// line or a tool's kind, or nil.
func FindLanguage(name string) machine.Language {
	switch name {
	case "shell":
		return func(p *machine.Process, code string) { p.ShellHandler(p, code, nil) }
	case "sql":
		return sql.Client{}.Run
	case "redis":
		return redis.Run
	case "sed":
		return func(p *machine.Process, code string) { sed.Run(p, code, p.Stdin) }
	case "awk":
		return func(p *machine.Process, code string) { awk.Input{Lines: p.Stdin, Names: p.Stdin}.Run(p, code) }
	case "powershell", "pwsh":
		return windows.RunPowerShell
	case "cmd":
		return windows.RunCmd
	}
	if language := findScriptLanguage(name); language != nil {
		return language.Run
	}
	return nil
}

// findScriptLanguage returns the general-purpose language that the interpreter name runs, or nil.
func findScriptLanguage(name string) *script.Language {
	switch name {
	case "python", "pypy", "uv":
		return script.Python
	case "node", "nodejs", "tsx", "ts-node", "bun", "deno", "zx", "mongo":
		return script.Node
	case "ruby":
		return script.Ruby
	case "perl":
		return script.Perl
	case "php":
		return script.PHP
	}
	return nil
}
