//go:build linux && (amd64 || arm64)

package main

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/testutil/testenv"
)

var runsSlowWorkflows = flag.Bool("slow", false, "also run the workflows that use compilers, package managers and a browser")

// abi4Launcher is the name under which the test binary acts as a launcher on Ubuntu 24.04's kernel.
const abi4Launcher = "launch-abi4"

// runAtABI4 runs script with the base rights and Landlock ABI 4. It returns the exit status when
// the last descendant has exited.
func runAtABI4(script string) int {
	workspace, _ := os.Getwd() // Start rejects an empty path
	process, err := sandbox.Start(sandbox.Command{
		Path: "/bin/bash", Args: []string{"bash", "-c", script}, Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr,
		Rights: sandbox.BaseRights(os.Getenv("HOME"), workspace), MaxABI: 4,
		Hooks: sandbox.Hooks{OnViolation: func(v sandbox.Violation) { fmt.Fprintln(os.Stderr, "gatehouse:", v) }},
	})
	var status unix.WaitStatus
	if err == nil {
		_, err = unix.Wait4(process.PID, &status, 0, nil)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	process.WaitForDescendants()
	return sandbox.NewStatus(status).Code
}

// nobodyID is the user and group ID with which root runs a workflow.
const nobodyID = 65534

// createHome creates a home directory outside /tmp, where the supervisor would trap reads too.
func createHome(t testing.TB) string {
	t.Helper()
	parent, err := os.UserCacheDir()
	requireNoError(t, err)
	if os.Geteuid() == 0 {
		parent = "/var/cache" // nobody cannot enter root's home directory
	}
	home, err := os.MkdirTemp(parent, "gatehouse-test")
	requireNoError(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	return home
}

// newUserCommand returns "program args" as the user userID, with the variables that workflows use.
func (f *fixture) newUserCommand(userID int, program string, args ...string) *exec.Cmd {
	cmd := f.newCommand(program, args...)
	if userID != os.Geteuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(userID), Gid: uint32(userID)}}
	}
	cmd.Env = append(cmd.Env, "GOPROXY=off", "GO_CACHE_TEMPLATE="+filepath.Join(binDir, goCacheName),
		"RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"))
	return cmd
}

// run runs w's setup in a new home directory, and then each of scripts as "launcher -c SCRIPT",
// all as the user userID. It returns their stdout.
func (w workflow) run(t *testing.T, userID int, launcher string, scripts []string) string {
	t.Helper()
	f := newFixture(t, createHome(t))
	_, port, _ := net.SplitHostPort(testenv.FindFreeAddress(t))
	if userID != os.Geteuid() {
		f.runShell(fmt.Sprintf("chown -R %d:%[1]d ~", userID))
	}
	if w.probe != "" && f.newUserCommand(userID, "bash", "-c", w.probe).Run() != nil {
		t.Skipf("%s fails for user %d", w.probe, userID)
	}
	runScript := func(program, script string) string {
		args := []string{"-c", "set -eo pipefail; " + script}
		if filepath.Base(program) == "gatehouse-launch" {
			args = append([]string{"--conversation", "test"}, args...)
		}
		cmd := f.newUserCommand(userID, program, args...)
		cmd.Env = append(cmd.Env, "PORT="+port)
		var stdout, stderr strings.Builder
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if err := cmd.Run(); err != nil || strings.Contains(strings.ToLower(stderr.String()), "gatehouse:") || strings.Contains(stderr.String(), "ermission denied") {
			t.Errorf("%s -c %s: %v\n%s%s", filepath.Base(program), script, err, &stdout, &stderr)
		}
		return stdout.String()
	}
	runScript("bash", `printf '[user]\nname = Test\nemail = test@example.com\n[maintenance]\nauto = false\n' > ~/.gitconfig
		git symbolic-ref HEAD refs/heads/main; mkdir -m 700 ~/.ssh; `+w.setup)
	var output strings.Builder
	for _, script := range scripts {
		output.WriteString(runScript(launcher, script))
	}
	return output.String()
}

// compareOutputs runs w unconfined, with the launcher and with Landlock ABI 4.
func (w workflow) compareOutputs(t *testing.T, userID int) {
	t.Helper()
	expected := w.run(t, userID, "bash", w.calls)
	for mode, output := range map[string]string{
		"launcher": w.run(t, userID, filepath.Join(binDir, "gatehouse-launch"), w.calls),
		// One command, because this launcher waits for background processes.
		"ABI 4": w.run(t, userID, filepath.Join(binDir, abi4Launcher), []string{"(" + strings.Join(w.calls, "\n); (") + "\n)"}),
	} {
		if output != expected {
			t.Errorf("output with %s:\n%s\nunconfined:\n%s", mode, output, expected)
		}
	}
}

// goCacheName is the directory in binDir that holds the compiled dependencies of a Go test.
const goCacheName = "go-build"

func TestLaunch_RunsOrdinaryWorkflows(t *testing.T) {
	executable, err := os.Executable()
	requireNoError(t, err)
	content, err := os.ReadFile(executable)
	requireNoError(t, err)
	requireNoError(t, os.WriteFile(filepath.Join(binDir, abi4Launcher), content, 0o755))
	requireNoError(t, os.Chmod(binDir, 0o755))
	buildGoCache := sync.OnceValue(func() error {
		build := exec.CommandContext(t.Context(), "go", "build", "testing/internal/testdeps")
		build.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "GOCACHE=" + filepath.Join(binDir, goCacheName)}
		return build.Run()
	})
	userIDs := []int{os.Geteuid()}
	if os.Geteuid() == 0 {
		userIDs = append(userIDs, nobodyID)
	}
	for _, w := range workflows {
		for _, userID := range userIDs {
			t.Run(fmt.Sprintf("%s/user%d", w.name, userID), func(t *testing.T) {
				if w.isSlow && !*runsSlowWorkflows {
					t.Skip("this workflow needs -slow")
				}
				for program := range strings.FieldsSeq(w.programs) {
					testenv.RequireProgram(t, program)
				}
				if w.setup == copyGoCache {
					requireNoError(t, buildGoCache())
				}
				t.Parallel()
				w.compareOutputs(t, userID)
			})
		}
	}
}

// execOpaque runs script through "gatehouse exec", inside a program that analysis cannot read.
func (f *fixture) execOpaque(script, suffix string) (string, error) {
	f.t.Helper()
	requireNoError(f.t, os.WriteFile(f.workspace+"/task.pl", []byte(`exec "bash", "-ec", $ENV{TASK}`), 0o644))
	cmd := f.newCommand(filepath.Join(binDir, "gatehouse"), "exec", "--conversation", "test", "-c", "perl task.pl"+suffix)
	cmd.Env = append(cmd.Env, "TASK="+script)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestExec_OneApprovalAllowsDeniedWorkflow(t *testing.T) {
	testenv.RequireProgram(t, "perl")
	for name, script := range map[string]string{
		"HookManager":  `git config core.hooksPath .husky/_`,
		"NewHook":      `echo true > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`,
		"ToolSettings": `mkdir -p ~/.config/tool/plugins; echo a > ~/.config/tool/settings`,
		"GlobalConfig": `git config --global user.name Test`,
		"Mount":        `unshare --map-root-user --mount true`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, suffix := newFixture(t, createHome(t)), ""
			if name == "Mount" && f.newCommand("bash", "-c", script).Run() != nil {
				t.Skip("this test needs user namespaces")
			}
			output, err := f.execOpaque(script, suffix)
			if marker := regexp.MustCompile("end the command with `(.*)`").FindStringSubmatch(output); marker != nil {
				suffix = " " + marker[1]
				output, err = f.execOpaque(script, suffix)
			}
			approval := regexp.MustCompile("`(gatehouse approve \\w+)`").FindStringSubmatch(output)
			if err == nil || approval == nil {
				t.Fatalf("error %v, expected a failure that names an approval:\n%s", err, output)
			}
			f.runShell(approval[1])
			if output, err := f.execOpaque(script, suffix); err != nil {
				t.Errorf("after %s: %v\n%s", approval[1], err, output)
			}
		})
	}
}

func TestExec_PrintsOneUndoHintForOpaqueProgram(t *testing.T) {
	testenv.RequireProgram(t, "perl")
	f := newFixture(t, createHome(t))
	f.runShell(`echo draft > draft.txt`)
	output, err := f.execOpaque(`rm draft.txt`, "")
	hints := regexp.MustCompile("only copy of draft.txt.*`(gatehouse undo \\w+)`").FindAllStringSubmatch(output, -1)
	if err != nil || len(hints) != 1 {
		t.Fatalf("error %v, expected one undo hint:\n%s", err, output)
	}
	f.runShell(hints[0][1] + " --yes; grep draft draft.txt")
}
