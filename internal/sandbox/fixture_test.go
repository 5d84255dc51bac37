//go:build linux && (amd64 || arm64)

package sandbox_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/testutil/testenv"
)

const privateKey = "test-private-key"

// A fixture is a home directory, a workspace in it and a temporary directory.
type fixture struct {
	t                     *testing.T
	root, home, workspace string
	rights                sandbox.Rights
	hooks                 sandbox.Hooks
	maxABI                int
	violations            []sandbox.Violation
	changes               []sandbox.Change
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	if err := sandbox.Probe().Err; err != nil {
		testenv.SkipMissing(t, "a sandbox: "+err.Error())
	}
	root, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	f := &fixture{t: t, root: root, home: root + "/home", workspace: root + "/home/project"}
	for name, content := range map[string]string{
		"tmp/existing":                       "temporary",
		"home/Documents/tax.txt":             "tax",
		"home/.ssh/id_ed25519":               privateKey,
		"home/.ssh/id_ed25519.pub":           "public-key",
		"home/.local/state/gatehouse/grants": "state",
		"home/.config/gatehouse/policy.yaml": "version: 1",
		"home/.gitconfig":                    "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n",
		"home/project/notes.txt":             "notes",
		"home/project/.claude/settings.json": "{}",
	} {
		f.writeFile(name, content)
	}
	f.rights = sandbox.BaseRights(f.home, f.workspace)
	f.rights.TempDirs = []string{root + "/tmp"}
	f.rights.Sockets = nil
	f.hooks = sandbox.Hooks{
		OnViolation:  func(v sandbox.Violation) { f.violations = append(f.violations, v) },
		BeforeChange: func(c sandbox.Change) error { f.changes = append(f.changes, c); return nil },
	}
	return f
}

// forEachKernel runs test with this kernel's Landlock ABI and with Ubuntu 24.04's.
func forEachKernel(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	for name, maxABI := range map[string]int{"LatestABI": 0, "ABI4": 4} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.maxABI = maxABI
			test(t, f)
		})
	}
}

// forEachUser is forEachKernel as the current user and, if that is root, as an ordinary user.
func forEachUser(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	forEachKernel(t, test)
	testenv.EnsureNonRoot(t)
}

// writeFile creates an executable file, relative to the fixture's root.
func (f *fixture) writeFile(name, content string) {
	f.t.Helper()
	name = filepath.Join(f.root, name)
	requireNoError(f.t, os.MkdirAll(filepath.Dir(name), 0o755))
	requireNoError(f.t, os.WriteFile(name, []byte(content), 0o755))
}

// run runs script in the workspace, and returns its output and status after its descendants exit.
func (f *fixture) run(script string) (string, sandbox.Status) {
	f.t.Helper()
	f.violations, f.changes = nil, nil
	output, err := os.Create(f.root + "/output")
	requireNoError(f.t, err)
	defer output.Close()
	process, err := sandbox.Start(sandbox.Command{
		Path: testenv.RequireProgram(f.t, "bash"), Args: []string{"bash", "-ec", script}, Dir: f.workspace,
		Env:    []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.home, "TMPDIR=" + f.rights.TempDirs[0], "ROOT=" + f.root, "LC_ALL=C"},
		Stdout: output, Stderr: output, Rights: f.rights, Hooks: f.hooks, MaxABI: f.maxABI,
	})
	requireNoError(f.t, err)
	var status unix.WaitStatus
	_, err = unix.Wait4(process.PID, &status, 0, nil)
	requireNoError(f.t, err)
	process.WaitForDescendants()
	text, err := os.ReadFile(output.Name())
	requireNoError(f.t, err)
	scanner := process.NewDenialScanner()
	for part := range slices.Chunk(text, 7) { // as a pipe may deliver it
		scanner.Scan(part)
	}
	return string(text), sandbox.NewStatus(status)
}

func (f *fixture) expectAllowed(scripts ...string) {
	f.t.Helper()
	for _, script := range scripts {
		if output, status := f.run(script); status.Code != 0 || len(f.violations) > 0 {
			f.t.Errorf("%s: status %d, violations %v, want success\n%s", script, status.Code, f.violations, output)
		}
	}
}

func (f *fixture) expectDenied(rule string, scripts ...string) {
	f.t.Helper()
	for _, script := range scripts {
		output, status := f.run(script)
		hasRule := slices.ContainsFunc(f.violations, func(v sandbox.Violation) bool { return v.Rule == rule })
		if status.Code == 0 || !hasRule || strings.Contains(output, privateKey) {
			f.t.Errorf("%s: status %d, violations %v, want a failure with %s\n%s", script, status.Code, f.violations, rule, output)
		}
	}
}

// setUp runs script without confinement.
func (f *fixture) setUp(script string) {
	f.t.Helper()
	f.rights.Unconfined = true
	f.expectAllowed(script)
	f.rights.Unconfined = false
}

func (f *fixture) grantCredential(name string, programs ...string) {
	index := slices.IndexFunc(f.rights.Credentials, func(c sandbox.Credential) bool { return c.Path == filepath.Join(f.home, name) })
	f.rights.Credentials[index].Programs = programs
}
