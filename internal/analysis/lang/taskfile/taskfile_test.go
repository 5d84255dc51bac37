package taskfile_test

import (
	"strings"
	"testing"

	"example.com/gatehouse/internal/analysis/lang/taskfile"
	"example.com/gatehouse/internal/analysis/machine"
)

// listCommands returns the shell commands of the file /w/Taskfile.yml with the content text, each with
// its directory unless that is /w. The runner starts in /w/src, and each command prints "out".
func listCommands(text, commandLine string) string {
	var commands []string
	m := &machine.Machine{ShellHandler: func(p *machine.Process, command string, _ []string) {
		if command = strings.Join(strings.Fields(machine.RenderSymbols(command)), " "); command != "" {
			commands = append(commands, strings.TrimPrefix(p.Dir+": ", "/w: ")+command)
			p.Print("out\n")
		}
	}}
	p := m.StartProcess("/w/src")
	p.WriteFile("../Taskfile.yml", machine.EscapeSymbols(text), "")
	p.WriteFile("../lib/Taskfile.yml", "tasks: {b: echo lib}", "")
	operands, args, _ := strings.Cut(commandLine, " -- ")
	taskfile.Run(p, taskfile.Invocation{Operands: strings.Fields(operands), Args: strings.Fields(args)})
	return strings.Join(commands, "; ")
}

var cases = []struct{ name, text, commandLine, want string }{
	{"command forms", "version: '3'\ntasks:\n  default:\n    deps: [a, {task: b}]\n    cmds: [echo 3, {cmd: echo 4}, {task: c}, {defer: echo 6}]\n  a: echo 1\n  b: [echo 2]\n  c: {cmd: echo 5}\n", "", "echo 1; echo 2; echo 3; echo 4; echo 5; echo 6"},
	{"precedence", "version: '3'\nvars: {A: 1, B: '{{.A}}b', C: 1}\ntasks:\n  a:\n    vars: {C: 3}\n    cmd: echo {{.B}} {{ .C }}\n", "a A=2 C=2", "echo 2b 3"},
	{"defaults", "version: '3'\ntasks:\n  a:\n    vars:\n      X: '{{.X | default \"1\"}}'\n    cmd: echo {{.X}} {{default \"2\" .Y}}\n  b: [{task: a}, {task: a, vars: {X: 3}}]\n", "b", "echo 1 2; echo 3 2"},
	{"dynamic variable", "version: '3'\nvars:\n  X: {sh: echo 1}\ntasks:\n  a: echo {{.X}}\n", "a", "echo 1; echo out"},
	{"directory and alias", "version: '3'\ntasks:\n  a:\n    aliases: [b]\n    dir: src\n    cmd: echo {{.ROOT_DIR}}\n", "b", "/w/src: echo /w"},
	{"arguments", "version: '3'\ntasks:\n  a: echo {{.CLI_ARGS}}\n", "a -- b c", "echo 'b' 'c'"},
	{"loop", "version: '3'\ntasks:\n  a:\n    - for: [b, c]\n      cmd: echo {{.ITEM}}\n", "a", "echo b; echo c"},
	{"platforms", "version: '3'\ntasks:\n  a:\n    - {cmd: echo 1, platforms: [windows]}\n    - {cmd: echo 2, platforms: [windows, linux]}\n", "a", "echo 2"},
	{"includes", "version: '3'\nincludes:\n  x: lib\n  y: {taskfile: lib/Taskfile.yml, dir: lib}\n", "x:b y:b", "echo lib; /w/lib: echo lib"},
	{"unknown action", "version: '3'\ntasks:\n  a: echo {{OS}}\n", "a", "echo \ufffc"},
	{"recursion", "version: '3'\ntasks:\n  a: [echo 1, {task: a}]\n", "a", "echo 1"},
}

func TestRun_ExpandsCommands(t *testing.T) {
	for _, c := range cases {
		if got := listCommands(c.text, c.commandLine); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// The seeds include each truncation of a case. The property is that analysis ends without a panic,
// and is deterministic.
func FuzzTaskfile(f *testing.F) {
	for _, c := range cases {
		for end := 1; end <= len(c.text); end++ {
			f.Add(c.text[:end], c.commandLine)
		}
	}
	f.Fuzz(func(t *testing.T, text, commandLine string) {
		if first, second := listCommands(text, commandLine), listCommands(text, commandLine); first != second {
			t.Errorf("got %q, then %q", first, second)
		}
	})
}
