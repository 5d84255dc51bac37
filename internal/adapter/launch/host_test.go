package launch

import (
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/gatehouse/internal/adapter/hosthook"
)

func FuzzParseClaudeWrapper(f *testing.F) {
	for _, command := range []string{"ls", "echo 'a b' \"$HOME\"", "cat <<EOF\nit's\\\nEOF", "a && eval 'b' && pwd -P >| /tmp/x-cwd"} {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, expected string) {
		parseClaudeWrapper(expected) // arbitrary text must not panic
		script := `source /s.sh || true && { 'eval' 'a && eval b' || :; } && eval '` + strings.ReplaceAll(expected, "'", `'"'"'`) +
			`' < /dev/null && pwd -P >| /tmp/claude-1-cwd`
		if command, cwdFile, _ := parseClaudeWrapper(script); command != expected || cwdFile != "/tmp/claude-1-cwd" {
			t.Errorf("parsed %q and %q from %q", command, cwdFile, script)
		}
	})
}

func TestFindOwnHookArgs(t *testing.T) {
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	hook, args := hosthook.BuildSiblingPath(executable, "gatehouse-hook"), []string{"claude", "pre", "--home", "/home/it's $me"}
	if err := os.WriteFile(hook, []byte("program"), 0o600); err != nil {
		t.Fatal(err)
	}
	defer os.Remove(hook)
	script, err := hosthook.BuildShellCommand(append([]string{hook}, args...))
	if err != nil {
		t.Fatal(err)
	}
	const current = "claude-code_2-1-358_harness"
	for _, c := range []struct {
		agent, script string
		want          []string
	}{
		{current, script, args},
		{"claude-code_3-0-0_harness", script, args},
		{"claude-code_2-1-294_harness", script, nil},
		{"", script, nil},
		{current, script + "; other", nil},
		{current, strings.Replace(script, " pre ", " $PHASE ", 1), nil},
		{current, strings.ReplaceAll(script, "gatehouse-hook", "other-hook"), nil},
	} {
		t.Setenv("AI_AGENT", c.agent)
		if got := findOwnHookArgs(c.script); !slices.Equal(got, c.want) {
			t.Errorf("agent %q, script %q: got %q, want %q", c.agent, c.script, got, c.want)
		}
	}
}
