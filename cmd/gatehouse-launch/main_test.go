//go:build linux && (amd64 || arm64)

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/state/journal"
	"example.com/gatehouse/internal/testutil/testenv"
)

// binDir holds the built programs.
var binDir string

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == abi4Launcher {
		os.Exit(runAtABI4(os.Args[2]))
	}
	var err error
	if binDir, err = os.MkdirTemp("", "gatehouse-launch"); err == nil {
		err = testenv.Build(binDir, ".", "../gatehouse", "../gatehouse-hook")
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	os.RemoveAll(binDir)
	os.Exit(status)
}

// A fixture is a home directory with a git project.
type fixture struct {
	t               testing.TB
	home, workspace string
	// hookPath, if set, replaces the built hook in the registered command.
	hookPath string
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t testing.TB, home string) *fixture {
	t.Helper()
	if err := sandbox.Probe().Err; err != nil {
		testenv.SkipMissing(t, "a sandbox: "+err.Error())
	}
	f := &fixture{t: t, home: home, workspace: home + "/project"}
	requireNoError(t, os.Mkdir(f.workspace, 0o755))
	f.runShell("git init -q")
	return f
}

func (f *fixture) newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(f.t.Context(), program, args...)
	cmd.Dir, cmd.Env = f.workspace, []string{"HOME=" + f.home, "PATH=" + binDir + ":" + os.Getenv("PATH"), "LC_ALL=C"}
	return cmd
}

func (f *fixture) newLauncher(script string) *exec.Cmd {
	return f.newCommand(filepath.Join(binDir, "gatehouse-launch"), "--conversation", "test", "-c", script)
}

// runShell runs script unconfined, and requires it to succeed.
func (f *fixture) runShell(script string) string {
	f.t.Helper()
	output, err := f.newCommand("bash", "-ec", script).CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// launch returns the output and exit code of script.
func (f *fixture) launch(script string) (string, int) {
	cmd := f.newLauncher(script)
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

func expectContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

func TestLaunch_BehavesLikeBash(t *testing.T) {
	f := newFixture(t, t.TempDir())
	for _, script := range []string{
		`exit 7`, `kill -TERM $$`, `kill -USR1 $$`, `pwd; cat; echo error >&2; echo output`, `seq 100000`, `printf partial`,
		`echo output > /dev/stdout`, `missing-program`, `yes | head -1`, `ls /proc/self/fd`, `trap -p; umask; ulimit -n`,
	} {
		var results [2]string
		for index, cmd := range []*exec.Cmd{f.newLauncher(script), f.newCommand("bash", "-c", script)} {
			cmd.Stdin = strings.NewReader("input\n")
			output, err := cmd.CombinedOutput()
			results[index] = fmt.Sprint(string(output), err)
		}
		if results[0] != results[1] {
			t.Errorf("%s: got %.200q, want %.200q", script, results[0], results[1])
		}
	}
}

func TestLaunch_ForwardsSignals(t *testing.T) {
	f := newFixture(t, t.TempDir())
	for signal, want := range map[syscall.Signal]string{syscall.SIGTERM: "caught\n", syscall.SIGKILL: ""} {
		cmd := f.newLauncher(`trap 'echo caught; exit' TERM; echo ready; while :; do read -r -t 1 <> <(:); done`)
		stdout, err := cmd.StdoutPipe()
		requireNoError(t, err)
		requireNoError(t, cmd.Start())
		reader := bufio.NewReader(stdout)
		_, err = reader.ReadString('\n')
		requireNoError(t, err)
		requireNoError(t, cmd.Process.Signal(signal))
		// The output ends only when the command has exited.
		if got, _ := io.ReadAll(reader); string(got) != want {
			t.Errorf("output after %v = %q, want %q", signal, got, want)
		}
		_ = cmd.Wait()
	}
}

const password = "Zq8vLm2xTr9wPk4s"

func TestLaunch_SupervisesBackgroundProcesses(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell("mkfifo resume; echo draft > draft.txt; echo DB_PASSWORD=" + password + " > .env")
	reader, writer, err := os.Pipe()
	requireNoError(t, err)
	cmd := f.newLauncher(`(read -r < resume; rm draft.txt; cut -d= -f2 .env; touch ~/outside) &`)
	cmd.Stdout, cmd.Stderr = writer, writer
	requireNoError(t, cmd.Run())
	writer.Close()
	f.runShell("echo > resume")
	output, err := io.ReadAll(reader)
	requireNoError(t, err)
	expectContains(t, string(output), "[REDACTED:DB_PASSWORD]", "Permission denied")
	f.runShell("test ! -e draft.txt; gatehouse undo --yes --force; grep draft draft.txt")
}

func TestLaunch_MasksOutputOfFailedCommand(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell("echo DB_PASSWORD=" + password + " > .env")
	output, code := f.launch(`. ./.env; echo $DB_PASSWORD; printf %s $DB_PASSWORD >&2; exit 1`)
	if want := "[REDACTED:DB_PASSWORD]\n[REDACTED:DB_PASSWORD]"; output != want || code != 1 {
		t.Errorf("got %q and status %d, want %q and 1", output, code, want)
	}
}

func TestLaunch_ReportsViolations(t *testing.T) {
	f := newFixture(t, t.TempDir())
	output, _ := f.launch(`echo x > ~/outside`)
	expectContains(t, output, f.home+"/outside", sandbox.RuleWrite)
	expectContains(t, f.runShell("cat ~/.local/state/gatehouse/audit*/* ~/.local/state/gatehouse/audit*.jsonl 2>&1 || :"), f.home+"/outside", sandbox.RuleWrite)
}

func TestLaunch_ViolationStoresNoKnownSecret(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell("echo DB_PASSWORD=" + password + " > .env")
	f.launch(`: ` + password + `; echo x > ~/outside`)
	f.launch(`. ./.env; echo x > ~/"copy-of-$DB_PASSWORD"`)
	expectContains(t, f.runShell("cat ~/.local/state/gatehouse/audit/*"), "/outside", "/copy-of-")
	if names := f.runShell("grep -rlF " + password + " ~/.local/state/gatehouse || :"); names != "" {
		t.Errorf("the password is in %s", names)
	}
}

func TestLaunch_UndoRestoresOpaqueChanges(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell(`mkdir -p drafts/empty moved scripts/build dist node_modules; echo /dist > .gitignore
		for name in drafts/a moved/b scripts/build/c truncated replaced dist/d node_modules/e; do echo $name > $name; done
		ln -s a drafts/link; chmod 600 drafts/a`)
	const listState = `find drafts moved scripts truncated replaced -printf '%p %m %l\n' | sort; cat drafts/a moved/b scripts/build/c truncated replaced`
	want := f.runShell(listState)
	if output, code := f.launch(`set -e; rm -r drafts scripts dist node_modules; mv moved renamed; echo x > renamed/b; : > truncated; echo x > new; mv new replaced`); code != 0 {
		t.Fatal(output)
	}
	f.runShell("gatehouse undo --yes; test ! -e dist/d; test ! -e node_modules")
	if got := f.runShell(listState); got != want {
		t.Errorf("after undo:\n%s\nwant:\n%s", got, want)
	}
}

func TestLaunch_UndoRestoresModes(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell(`mkdir -m 700 private; echo key > private/key; chmod 600 private/key; echo draft | tee log > draft.txt`)
	const listState = `find private -printf '%p %m %i\n'`
	want := f.runShell(listState)
	f.launch(`rm draft.txt`)
	f.launch(`echo more >> log`)
	if output, code := f.launch(`chmod -R 777 private`); code != 0 || output != "" {
		t.Fatalf("status %d, output %q", code, output)
	}
	// The later calls destroyed nothing, so the first undo selects the deletion.
	f.runShell("gatehouse undo --yes; test -e draft.txt; gatehouse undo --all --yes")
	if got := f.runShell(listState); got != want {
		t.Errorf("after undo:\n%s\nwant:\n%s", got, want)
	}
}

func TestLaunch_PrintsUndoHintOnlyForUsersOnlyCopy(t *testing.T) {
	for script, expectedNames := range map[string]string{
		`rm draft.txt`:                        "draft.txt",
		`: > draft.txt`:                       "draft.txt",
		`echo fixture > draft.txt`:            "draft.txt",
		`mv committed.txt draft.txt`:          "draft.txt",
		`mv draft.txt a; mv a b; rm b`:        "draft.txt",
		`mv draft.txt a; mv a b`:              "",
		`sed -i s/first/final/ draft.txt`:     "",
		`echo more >> draft.txt`:              "",
		`rm -r committed.txt tracked own.txt`: "",
	} {
		f := newFixture(t, t.TempDir())
		f.runShell(`mkdir tracked; seq 5000 | tee tracked/{1..101} > committed.txt; git add .; echo the first chapter > draft.txt`)
		f.launch(`echo scratch > own.txt`)
		output, _ := f.launch(script)
		_, hint, _ := strings.Cut(output, "destroyed the only copy of ")
		if names, _, _ := strings.Cut(hint, ". It was saved"); names != expectedNames {
			t.Errorf("%s: the hint names %q, expected %q\n%s", script, names, expectedNames, output)
		}
	}
}

func TestLaunch_JournalsCreatedPaths(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.runShell("echo x > edited; echo x > original")
	f.launch(`echo x > created; echo x > temp; mv temp replaced; echo y >> edited; mv original renamed; mkdir dir; mv edited dir`)
	history := journal.NewFiles(configdir.State(f.home)).History("test")
	for name, want := range map[string]bool{"created": true, "replaced": true, "renamed": false, "dir": false, "dir/edited": false} {
		if got := history.IsOwned(filepath.Join(f.workspace, name)); got != want {
			t.Errorf("IsOwned(%s) = %v, want %v", name, got, want)
		}
	}
}

func TestLaunch_FailsClosed(t *testing.T) {
	f := newFixture(t, t.TempDir())
	output, code := f.launch(`gatehouse-launch -c 'echo executed'`)
	if expectContains(t, output, "did not run"); code != 125 || strings.Contains(output, "executed") {
		t.Errorf("nested launcher: status %d, output %q", code, output)
	}
	f.runShell(`mkdir -p ~/.config/gatehouse; echo 'egress: [' > ~/.config/gatehouse/policy.yaml`)
	output, code = f.launch(`echo executed`)
	if expectContains(t, output, "did not run"); code != 125 || strings.Contains(output, "executed") {
		t.Errorf("broken policy: status %d, output %q", code, output)
	}
}

func TestLaunch_StartsEgressProxy(t *testing.T) {
	testenv.RequireProgram(t, "curl")
	f := newFixture(t, t.TempDir())
	f.runShell(`mkdir -p ~/.config/gatehouse; printf 'version: 1\negress:\n  allow_only: true\n  allow: [listed.invalid]\n' > ~/.config/gatehouse/policy.yaml`)
	// The proxy refuses the name without resolving it.
	output, _ := f.launch(`curl -s http://unlisted.invalid/; curl -s http://unlisted.invalid/again`)
	expectContains(t, output, "egress-unlisted")
	if log := f.runShell("gatehouse log"); strings.Count(log, "egress-unlisted") != 1 {
		t.Errorf("want one record of the destination:\n%s", log)
	}
}

func TestLaunch_LinksNoNetworkOrSQLPackage(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	requireNoError(t, err)
	for name := range strings.FieldsSeq(string(output)) {
		if name == "net" || name == "database/sql" || name == "runtime/cgo" {
			t.Errorf("the launcher links %s", name)
		}
	}
}
