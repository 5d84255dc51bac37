//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// An undoFixture is a home directory with one project, in which calls pass through the hook.
type undoFixture struct {
	*testing.T
	home, dir, conversation string
	callCount               int
}

func newUndoFixture(t *testing.T) *undoFixture {
	home, err := filepath.EvalSymlinks(t.TempDir())
	f := &undoFixture{T: t, home: home, dir: filepath.Join(home, "project"), conversation: "first"}
	f.requireNoError(err)
	f.requireNoError(os.Mkdir(f.dir, 0o755))
	f.requireOutput("", "", "git", "init", "-q")
	return f
}

func (f *undoFixture) requireNoError(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

// requireOutput runs a program in the project, and requires that its output contains want.
func (f *undoFixture) requireOutput(want, stdin, program string, args ...string) {
	f.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin, cmd.Env = f.dir, strings.NewReader(stdin), []string{"HOME=" + f.home, "PATH=" + os.Getenv("PATH")}
	if output, err := cmd.CombinedOutput(); cmd.ProcessState == nil || !strings.Contains(string(output), want) {
		f.Fatalf("%s %q printed %q (error: %v), want %q", program, args, output, err, want)
	}
}

func (f *undoFixture) formatEvent(event, command string) string {
	payload, err := json.Marshal(map[string]any{
		"hook_event_name": event, "session_id": f.conversation, "tool_use_id": fmt.Sprint("call", f.callCount), "cwd": f.dir,
		"tool_name": "Bash", "tool_input": map[string]string{"command": command}, "tool_response": map[string]string{"stdout": ""},
	})
	f.requireNoError(err)
	return string(payload)
}

// runCall runs command between the two hooks, as a host does once any prompt is approved.
func (f *undoFixture) runCall(command string) {
	f.callCount++
	f.requireOutput("", f.formatEvent("PreToolUse", command), "gatehouse", "hook", "claude", "pre", "--home", f.home)
	f.requireOutput("", "", "sh", "-c", command)
	f.requireOutput("", f.formatEvent("PostToolUse", command), "gatehouse", "hook", "claude", "post", "--home", f.home)
}

func (f *undoFixture) writeFile(name string, mode fs.FileMode) {
	f.requireNoError(os.MkdirAll(filepath.Dir(filepath.Join(f.dir, name)), 0o750))
	f.requireNoError(os.WriteFile(filepath.Join(f.dir, name), []byte("original "+name), mode))
}

func (f *undoFixture) describeTree() map[string]string {
	tree := map[string]string{}
	f.requireNoError(filepath.Walk(f.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == f.dir {
			return err
		} else if info.Name() == ".git" {
			return fs.SkipDir
		}
		content, _ := os.ReadFile(path) // empty for a directory
		tree[path[len(f.dir)+1:]] = fmt.Sprint(info.Mode(), " ", string(content))
		return nil
	}))
	return tree
}

func TestUndo_RestoresRandomCallsThroughHook(t *testing.T) {
	commands := []string{"rm -rf %s", "echo new > %s", "mv %s moved", ": > %s", "cp /dev/null %s", "find %s -type f -delete", "git clean -fdq -- %s", "echo more >> %s"}
	for seed := range uint64(4) {
		f, random := newUndoFixture(t), rand.New(rand.NewPCG(seed, 0))
		for i := range 12 {
			f.writeFile(filepath.Join([]string{".", "a", "a/b", "c"}[random.IntN(4)], fmt.Sprint("file", i)), []fs.FileMode{0o600, 0o644, 0o755}[random.IntN(3)])
		}
		want := f.describeTree()
		names := slices.Sorted(maps.Keys(want))
		var calls []string
		for range 5 {
			calls = append(calls, fmt.Sprintf(commands[random.IntN(len(commands))], names[random.IntN(len(names))]))
			f.runCall(calls[len(calls)-1])
		}
		f.requireOutput("Restored", "", "gatehouse", "undo", "--all", "--yes")
		got := f.describeTree()
		for _, name := range names {
			if got[name] != want[name] {
				t.Errorf("after %q and undo, %s is %q, want %q", calls, name, got[name], want[name])
			}
		}
	}
}

func TestUndo_SelectsAndConfirms(t *testing.T) {
	f := newUndoFixture(t)
	f.requireOutput("there is no snapshot of the project", "", "gatehouse", "undo")
	f.writeFile("a", 0o644)
	f.writeFile("b", 0o644)
	want := f.describeTree()
	for _, command := range []string{"echo own > scratch", "rm scratch", "rm a", "rm b"} {
		f.runCall(command)
	}
	f.requireOutput("restore  b\n", "", "gatehouse", "undo", "--dry-run")
	f.requireOutput("nothing was restored", "", "gatehouse", "undo")
	f.requireOutput("restore  a\nRestore these? [y/N] Restored 1 of 1.", "y\n", "gatehouse", "undo", "--path", "a")
	f.conversation = "second"
	f.runCall("ls")
	f.requireOutput(`add --conversation "first"`, "", "gatehouse", "undo", "--all", "--yes")
	f.requireOutput("Restored 1 of 1.", "", "gatehouse", "undo", "--all", "--yes", "--conversation", "first")
	f.requireOutput("Nothing to restore.", "", "gatehouse", "undo", "--yes")
	if got := f.describeTree(); !maps.Equal(got, want) {
		t.Errorf("the project is %q, want %q", got, want)
	}
}

func TestUndo_AgentIsAsked(t *testing.T) {
	f := newUndoFixture(t)
	f.writeFile("a", 0o644)
	f.runCall("rm a")
	for _, command := range []string{
		"gatehouse undo --yes", "cat ~/.local/state/gatehouse/snapshots-v1/calls/*/*", "grep -ra . ~/.local/state", "cd ~/.local/state/gatehouse && cat */*/*/*",
	} {
		f.requireOutput(`"permissionDecision":"ask"`, f.formatEvent("PreToolUse", command), "gatehouse", "hook", "claude", "pre", "--home", f.home)
	}
}

// runShell runs a script as the user, with no hook.
func (f *undoFixture) runShell(want, script string) {
	f.Helper()
	f.requireOutput("succeeded\n", "", "sh", "-ec", `test "$(`+script+`)" = "$0" && echo succeeded`, want)
}

func TestUndo_IgnoresContentThatConversationStaged(t *testing.T) {
	f := newUndoFixture(t)
	f.runCall("sleep 0.05; echo first > file; git add file")
	f.runShell("", "echo second > file")
	f.runCall("git add file")
	f.requireOutput("there is no snapshot", "", "gatehouse", "undo", "--yes")
}

func TestUndo_RestoresWhatGitLosesWithoutForce(t *testing.T) {
	const (
		// The branch other tracks config, which main ignores.
		createHistory = `git config user.name a && git config user.email a@example.com && git checkout -qb main &&
			echo config > .gitignore && echo committed > file && git add . && git commit -qm first &&
			git checkout -qb other && echo shared > config && git add -f config && git commit -qm second && git checkout -q main && echo private > config`
		stage        = `echo staged > file && chmod +x file && git add file && echo edited > file`
		showStaged   = `git show :file; git ls-files --stage file | cut -c1-6; cat file`
		wantStaged   = "staged\n100755\nedited"
		detach       = `git checkout -q --detach && echo detached > file && git commit -qam third`
		showDetached = `git show $(git for-each-ref --format='%(refname)' 'refs/heads/recovered-*'):file`
	)
	for _, c := range []struct{ setup, command, query, want string }{
		{"true", "git checkout other", "cat config", "private"},
		{"true", "git switch -c topic other", "cat config", "private"},
		{"true", "git merge other", "cat config", "private"},
		{"true", "git pull . other", "cat config", "private"},
		{"true", "git sparse-checkout set --no-cone /docs", "cat file", "committed"},
		{detach, "git checkout main", showDetached, "detached"},
		{detach, "git switch -f --detach main", showDetached, "detached"},
		{detach, "git reset --hard main", showDetached, "detached"},
		{stage, "git reset", showStaged, wantStaged},
		{stage, "git add file", showStaged, wantStaged},
		{stage, "git add -A", showStaged, wantStaged},
		{stage, "git commit -qam third", showStaged, wantStaged},
		{stage, "git restore --staged file", showStaged, wantStaged},
		{stage, "git checkout HEAD -- file", showStaged, wantStaged},
		{stage, "git rm -f file", showStaged, wantStaged},
		{stage, "git reset --hard other", showStaged, wantStaged},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			f := newUndoFixture(t)
			f.runShell("", createHistory+" && "+c.setup)
			f.runCall(c.command)
			f.runShell("", "git reflog expire --expire=now --all && git gc -q --prune=now")
			f.requireOutput("Restored", "", "gatehouse", "undo", "--yes")
			f.runShell(c.want, c.query)
			f.requireOutput("Nothing to restore.", "", "gatehouse", "undo", "--yes")
		})
	}
}
