//go:build linux && (amd64 || arm64)

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/gatehouse/internal/adapter/hosthook"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/testutil/testenv"
)

// runCLI returns the output and exit code of the gatehouse program.
func (f *fixture) runCLI(args ...string) (string, int) {
	cmd := f.newCommand(filepath.Join(binDir, "gatehouse"), args...)
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

// newClaudeCommand returns script as Claude Code starts it through prefix.
func (f *fixture) newClaudeCommand(prefix, script string) *exec.Cmd {
	cmd := f.newCommand(configdir.LauncherLink(f.home, "claude"), script)
	cmd.Env = append(cmd.Env, "CLAUDE_CODE_SHELL_PREFIX="+prefix, "CLAUDE_CODE_SESSION_ID=test", "CLAUDE_PROJECT_DIR="+f.workspace)
	return cmd
}

func (f *fixture) newClaudeHook(prefix, phase, command string) *exec.Cmd {
	payload, err := json.Marshal(map[string]any{
		"session_id": "test", "cwd": f.workspace, "tool_name": "Bash", "tool_input": map[string]string{"command": command},
		"tool_response": map[string]string{"stdout": "", "stderr": ""},
	})
	requireNoError(f.t, err)
	script, err := hosthook.BuildShellCommand([]string{cmp.Or(f.hookPath, filepath.Join(binDir, "gatehouse-hook")), "claude", phase, "--sandbox"})
	requireNoError(f.t, err)
	cmd := f.newClaudeCommand(prefix, script)
	cmd.Env = append(cmd.Env, "AI_AGENT=claude-code_2-1-358_harness")
	cmd.Stdin = strings.NewReader(string(payload))
	return cmd
}

func (f *fixture) newClaudeShell(command string) *exec.Cmd {
	return f.newClaudeCommand("", fmt.Sprintf("true && eval '%s' < /dev/null && pwd -P >| %s/claude-1-cwd", command, f.home))
}

func captureOutput(cmd *exec.Cmd) string {
	output, _ := cmd.CombinedOutput() // the callers check the output
	return string(output)
}

func TestGrant_IsSingleUseAndBoundToCommand(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell("gatehouse install claude")
	const command = "echo line >> ~/notes.txt"
	for range 2 {
		requireNoError(t, f.newClaudeHook(configdir.LauncherLink(f.home, "claude"), "pre", command).Run())
	}
	expectContains(t, captureOutput(f.newClaudeShell(command+"; :")), "[sandbox-write]")
	for range 2 {
		requireNoError(t, f.newClaudeShell(command).Run())
	}
	expectContains(t, captureOutput(f.newClaudeShell(command)), "[sandbox-write]")
	if actual, expected := f.runShell("cat ~/notes.txt ~/claude-1-cwd"), "line\nline\n"+f.workspace+"\n"; actual != expected {
		t.Errorf("files hold %q, expected %q", actual, expected)
	}
}

func TestGrant_IsUnreachableFromSandbox(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell("gatehouse install claude")
	requireNoError(t, f.newClaudeHook(configdir.LauncherLink(f.home, "claude"), "pre", "touch ~/granted").Run())
	dir := configdir.State(f.home) + "/sandbox-grants-v1"
	before := f.runShell("cksum " + dir + "/*")
	for _, script := range []string{
		"cat " + dir + "/*", "echo > " + dir + "/forged", "rm " + dir + "/*", "ln " + dir + "/* copy", "mv " + dir + " moved",
		"gatehouse-launch --conversation test -c 'touch ~/granted'", "gatehouse exec -c 'touch ~/granted'",
		"ln -sf /bin/sh " + configdir.LauncherLink(f.home, "claude"),
	} {
		if output, code := f.launch(script); code == 0 {
			t.Errorf("%s succeeded: %s", script, output)
		}
	}
	if after := f.runShell("test ! -e ~/granted; cksum " + dir + "/*"); after != before {
		t.Errorf("grants are %q, expected %q", after, before)
	}
}

func TestHook_RunsInLauncherOnlyIfInstalledBesideIt(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell(`gatehouse install claude; touch ~/empty; printf '#!/bin/sh\nkill -KILL $$' > ~/crashing; chmod +x ~/empty ~/crashing`)
	prefix := configdir.LauncherLink(f.home, "claude")
	expectContains(t, captureOutput(f.newClaudeHook(prefix, "pre", "gatehouse approve request")), `"deny"`)
	for _, name := range []string{"missing", "empty", "crashing"} {
		f.hookPath = filepath.Join(f.home, name)
		cmd := f.newClaudeHook(prefix, "pre", "ls")
		if output := captureOutput(cmd); cmd.ProcessState.ExitCode() != 2 {
			t.Errorf("%s hook: %v, expected exit status 2: %s", name, cmd.ProcessState, output)
		}
	}
}

func TestHook_AsksWhenPrefixIsBlank(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell(`gatehouse install claude; gatehouse doctor claude; mkdir .claude
		echo '{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}' > .claude/settings.local.json`)
	expectContains(t, captureOutput(f.newClaudeHook("", "pre", "ls")), `"ask"`, "[sandbox-unconfined]")
	output, _ := f.runCLI("doctor", "claude")
	expectContains(t, output, "settings.local.json overrides CLAUDE_CODE_SHELL_PREFIX")
	for _, command := range []string{"install --no-sandbox", "uninstall"} {
		if settings := f.runShell("gatehouse install claude; gatehouse " + command + " claude; cat ~/.claude/settings.json"); strings.Contains(settings, "PREFIX") {
			t.Errorf("%s left the prefix: %s", command, settings)
		}
	}
}

func TestExec_ApprovalPermitsOneRetry(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell(`printf 'package main\nimport "os"\nfunc main() { if os.WriteFile("../made", nil, 0o600) != nil { os.Exit(1) } }' > tool.go`)
	build := exec.CommandContext(t.Context(), "go", "build", "-o", "tool", "tool.go")
	build.Dir = f.workspace
	requireNoError(t, build.Run())
	for script, expectedCode := range map[string]int{"./tool": 1, "./tool # gatehouse:unconfined": 125} {
		output, code := f.runCLI("exec", "-c", script)
		approveCommand := regexp.MustCompile("gatehouse approve [a-z0-9]+").FindString(output)
		if code != expectedCode || approveCommand == "" {
			t.Fatalf("%s: exit code %d, expected %d and a request: %s", script, code, expectedCode, output)
		}
		f.runShell(approveCommand)
		for _, expected := range []int{0, expectedCode} {
			if output, code := f.runCLI("exec", "-c", script); code != expected {
				t.Errorf("%s: exit code %d, expected %d: %s", script, code, expected, output)
			}
		}
	}
}

func TestExec_GrantsOnlyNamedPathsAndPrograms(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell(`mkdir -p ~/logs ~/.ssh ~/shared ~/.config/gatehouse .gatehouse; touch ~/logs/{a.log,b.txt} ~/.ssh/id_rsa; cp /bin/cat reader; cp /bin/rm remover
		echo '{version: 1, sandbox: {writable: [~/shared]}}' > ~/.config/gatehouse/policy.yaml; touch ~/shared/old private.txt
		echo '{version: 1, sandbox: {writable: [~/logs], unreadable: [../private.txt]}}' > .gatehouse/policy.yaml`)
	for script, expectedCode := range map[string]int{
		"mkdir -p ~/new/dir && touch ~/new/dir/file":           0,
		"./remover ~/shared/old":                               0,
		"./reader private.txt":                                 1,
		"mkdir -p ~/logs; ./remover ~/logs/b.txt":              1,
		"touch ~/logs/*.log; ./remover ~/logs/b.txt":           1,
		"chmod 600 ~/logs/*.log":                               0,
		"git remote; ssh -V; cd ~/.ssh; ~/project/reader id_*": 1,
	} {
		if output, code := f.runCLI("exec", "-c", script); code != expectedCode {
			t.Errorf("%s: exit code %d, expected %d: %s", script, code, expectedCode, output)
		}
	}
}

// BenchmarkShellCall measures both hooks and the launcher, started as Claude Code starts them.
func BenchmarkShellCall(b *testing.B) {
	f, emptyDir := newFixture(b, createHome(b)), b.TempDir()
	requireNoError(b, testenv.Build(emptyDir, "../gatehouse-hook/testdata/empty"))
	f.runShell("gatehouse install claude")
	prefix, callCount := configdir.LauncherLink(f.home, "claude"), 0
	formatCommand := func() string { return fmt.Sprint(": ", callCount) } // a repeated call would ask
	medians := measureMedians(b,
		func() *exec.Cmd { callCount++; return f.newClaudeHook(prefix, "pre", formatCommand()) },
		func() *exec.Cmd { os.Remove(f.home + "/claude-1-cwd"); return f.newClaudeShell(formatCommand()) },
		func() *exec.Cmd { return f.newClaudeHook(prefix, "post", formatCommand()) },
		func() *exec.Cmd { return f.newCommand("bash", "-c", ":") },
		func() *exec.Cmd { return f.newCommand(filepath.Join(emptyDir, "empty")) })
	addedTime := medians[0] + medians[1] + medians[2] - medians[3]
	b.ReportMetric(medians[0]+medians[2], "hooks-µs")
	b.ReportMetric(medians[1]-medians[3], "launcher-µs")
	b.ReportMetric(addedTime/medians[4], "x-empty")
}

func TestExec_AsksToRunStateCommandUnconfined(t *testing.T) {
	f := newFixture(t, t.TempDir())
	output, code := f.runCLI("exec", "--", "gatehouse", "log")
	if expectContains(t, output, "`gatehouse log` reads Gatehouse's state"); code != 125 {
		t.Fatalf("exit code %d, expected 125", code)
	}
	f.runShell(regexp.MustCompile("gatehouse approve [a-z0-9]+").FindString(output))
	if output, code = f.runCLI("exec", "--", "gatehouse", "log"); code != 0 || !strings.Contains(output, "sandbox-unconfined") {
		t.Errorf("after approval: exit code %d, expected 0 and the call's own record: %s", code, output)
	}
	if output, code = f.runCLI("exec", "--", "gatehouse", "log", "--help"); code != 0 {
		t.Errorf("--help: exit code %d: %s", code, output)
	}
}

// createUnsavableFile creates the file "large", which exceeds what one call may save.
func (f *fixture) createUnsavableFile() {
	f.runShell(`mkdir -p ~/.config/gatehouse; printf 'version: 1\nsnapshots:\n  max_mb: 1\n' > ~/.config/gatehouse/policy.yaml; seq 200000 > large`)
}

func TestLaunch_RenamesUnsavableFileButDoesNotLoseIt(t *testing.T) {
	for script, expectedName := range map[string]string{
		`mv large a && mv a large`:                     "large",
		`mv large a; rm a`:                             "a",
		`touch a; mv large a; : > a`:                   "a",
		`mkdir d; mv large d; mv d e; rm -r e`:         "e/large",
		`mv large a; echo x > b; mv b a`:               "a",
		`mv large a; mv a b; echo x > c; mv c a; rm a`: "b",
		`mkdir node_modules; mv large node_modules`:    "large",
	} {
		f := newFixture(t, t.TempDir())
		f.createUnsavableFile()
		output, code := f.launch(script)
		f.runShell("seq 200000 | cmp - " + expectedName)
		isHarmless := strings.HasSuffix(script, "mv a large") || strings.HasSuffix(script, "mv c a; rm a")
		if isHarmless != (code == 0) || isHarmless == strings.Contains(output, "[sandbox-unsaved]") {
			t.Errorf("%s: status %d, output %q", script, code, output)
		}
	}
}

func TestExec_DeletesUnsavableFileOnceApproved(t *testing.T) {
	// The decision asks for the first two commands, and the supervisor for the last.
	for _, command := range []string{"rm large", "rm lar*", "./program large"} {
		f := newFixture(t, t.TempDir())
		f.createUnsavableFile()
		f.runShell(`cp "$(type -P unlink)" program`)
		// A call that asks for another reason learns only after that approval that it cannot be saved.
		for output := ""; !strings.Contains(output, "unsaved]"); {
			output, _ = f.runCLI("exec", "-c", command)
			f.runShell("test -e large; gatehouse " + regexp.MustCompile("approve [a-z0-9]{12}").FindString(output))
		}
		if output, code := f.runCLI("exec", "-c", command); code != 0 {
			t.Errorf("%s: exit code %d after approval: %s", command, code, output)
		}
		f.runShell("test ! -e large")
	}
}
