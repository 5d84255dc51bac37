package justfile_test

import (
	"strings"
	"testing"

	"example.com/gatehouse/internal/analysis/lang/justfile"
	"example.com/gatehouse/internal/analysis/machine"
)

// listCommands returns the shell commands of the file /w/justfile with the content text, each with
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
	p.WriteFile("../justfile", machine.EscapeSymbols(text), "")
	p.WriteFile("../lib/mod.just", "b:\n  echo lib\n", "")
	justfile.Run(p, justfile.Invocation{Operands: strings.Fields(commandLine), RunScript: m.ShellHandler})
	return strings.Join(commands, "; ")
}

var cases = []struct{ name, text, commandLine, want string }{
	{"dependencies once, in order", "a: b c && d\n  @echo a\nb: c\n\t-echo b\nc:\n  echo c\nd:\n  echo d\n", "", "echo c; echo b; echo a; echo d"},
	{"expressions", "x := 'a' + y / \"b\\tc\" # d\ny := (\n  'e'\n)\nexport z := '''f'''\na:\n  echo {{x}} {{ z }} {{{{x}}\n", "", "echo ae/b c f {{x}}"},
	{"overrides", "x := '1'\ny := x\na:\n  echo {{y}}\n", "x=2 a", "echo 2"},
	{"parameters", "a x y='2':\n  echo {{x}} {{y}}\nb *z:\n  echo {{z}}\n", "a 0 1 b 3 4", "echo 0 1; echo 3 4"},
	{"default parameter", "d := '2'\na x $y=d:\n  echo {{x}} {{y}}\n", "a 1", "echo 1 2"},
	{"dependency arguments", "a: (b '1') (b '2') (b '1')\nb x:\n  echo {{x}}\n", "", "echo 1; echo 2"},
	{"conditional", "x := if 'a' != 'a' { '1' } else if 'b' == 'b' { '2' } else { '3' }\na:\n  echo {{x}}\n", "", "echo 2"},
	{"unknown condition", "a:\n  echo {{ if os() == 'macos' { '1' } else { '2' } }}\n", "", "echo 1; echo 2"},
	{"backticks", "x := `echo 1`\na:\n  echo {{x}}\n", "", "echo 1; echo out"},
	{"functions", "a:\n  echo {{env('GATEHOUSE_UNSET', 'b')}} {{quote('c')}} {{justfile_directory()}}\n", "", "echo b 'c' /w"},
	{"alias and continuation", "alias t := test\na:\n# b\ntest:\n  echo 1 \\\n    2\n\n  echo 3\n", "t", "echo 1 2; echo 3"},
	{"attributes", "[windows]\na:\n  echo 1\n[unix, no-cd]\n[doc('windows')]\na: b\n  echo 2\n[working-directory: 'src']\nb:\n  echo 3\n", "", "/w/src: echo 3; /w/src: echo 2"},
	{"default attribute", "unexport X\na:\n  echo 1\n[default]\nb:\n  echo 2\n", "", "echo 2"},
	{"shebang", "a:\n  #!/bin/sh\n  echo 1\n  echo 2\n", "", "#!/bin/sh echo 1 echo 2"},
	{"other shell", "set shell := ['nu', '-c']\na:\n  echo 1\n", "", ""},
	{"import", "import 'lib/mod.just'\na: b\n", "", "echo lib"},
	{"module", "mod lib\na:\n", "lib::b", "/w/lib: echo lib"},
	{"cycles", "import 'justfile'\nx := x\na: a\n  echo {{x}}\n", "", "echo \ufffc"},
}

func TestRun_ExpandsCommands(t *testing.T) {
	for _, c := range cases {
		if got := listCommands(c.text, c.commandLine); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRun_RepeatedCallsOfLongRecipeExhaustBudget(t *testing.T) {
	text := "a: (b '1') (b '2') (b '3') (b '4') (b '5')\nb x:\n  echo {{x}}\n" + strings.Repeat("  \n", 500_000)
	if got := listCommands(text, ""); !strings.HasPrefix(got, "echo 1") || strings.HasSuffix(got, "echo 5") {
		t.Errorf("got %q, want only the first calls", got)
	}
}

// The seeds include each truncation of a case. The property is that analysis ends without a panic,
// and is deterministic.
func FuzzJustfile(f *testing.F) {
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
