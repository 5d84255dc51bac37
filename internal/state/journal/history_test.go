package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis"
)

// A fixture journals analyzed commands. None is executed: each test makes the changes itself.
type fixture struct {
	*testing.T
	files     *Files
	dir       string
	callCount int
}

func newFixture(t *testing.T) *fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	return &fixture{T: t, files: NewFiles(t.TempDir()), dir: dir}
}

func (f *fixture) history() *History { return f.files.History("a") }

// waitForFileClock returns once new file timestamps are later than now.
func waitForFileClock() {
	for now := time.Now(); !readFileClock().After(now); {
		time.Sleep(time.Millisecond)
	}
}

func (f *fixture) writeFile(name, content string) {
	requireNoError(f, os.MkdirAll(filepath.Dir(f.dir+"/"+name), 0o700))
	requireNoError(f, os.WriteFile(f.dir+"/"+name, []byte(content), 0o600))
}

// runCall journals command, and calls makeChanges between its decision and its completion.
func (f *fixture) runCall(command string, makeChanges func()) {
	waitForFileClock()
	f.callCount++
	call, j := newCall(fmt.Sprint(f.callCount), command), Journal{f.files, "a"}
	call.Dir = f.dir
	s := (&analysis.Analyzer{Home: f.dir}).Analyze(call)
	requireNoError(f, j.Begin(call, call, CallEntry{DecisionID: call.ID, IsReadOnly: s.Effects.ReadOnly(), Changes: f.history().PredictChanges(s)}))
	makeChanges()
	_, err := j.Complete(call, gate.Ran, 3)
	requireNoError(f, err)
	waitForFileClock()
}

// assertOwned checks each name, which is prefixed with ! if it must not be owned.
func (f *fixture) assertOwned(names ...string) {
	f.Helper()
	for _, name := range names {
		name, isForeign := strings.CutPrefix(name, "!")
		if got := f.history().IsOwned(f.dir + "/" + name); got == isForeign {
			f.Errorf("IsOwned(%s) = %v", name, got)
		}
	}
}

func TestIsOwned_CreatedPaths(t *testing.T) {
	f := newFixture(t)
	f.writeFile("existing/old", "user")
	f.runCall("mkdir -p existing scratch/a; echo x > out; echo y > existing/old", func() {
		f.writeFile("scratch/a/unpredicted", "x")
		f.writeFile("out", "x")
		f.writeFile("existing/old", "y")
		f.writeFile("concurrent", "user")
	})
	f.runCall("./generate", func() { f.writeFile("scratch/b/generated", "x") })
	f.assertOwned("scratch", "scratch/a", "scratch/a/unpredicted", "scratch/b", "scratch/b/generated", "out", "!existing", "!existing/old", "!concurrent")
	if f.files.History("other").IsOwned(f.dir + "/out") {
		t.Error("another conversation owns the file")
	}
	created, err := f.history().ListCreatedPaths()
	if want := []string{f.dir + "/out", f.dir + "/scratch", f.dir + "/scratch/a"}; !slices.Equal(created["1"], want) || err != nil {
		t.Errorf("created %v, %v; want %v", created, err, want)
	}
}

func TestIsOwned_ChangedBySomeoneElse(t *testing.T) {
	f := newFixture(t)
	f.runCall("mkdir scratch; echo x > out", func() {
		f.writeFile("scratch/edited", "x")
		f.writeFile("scratch/untouched", "x")
		f.writeFile("out", "x")
	})
	f.writeFile("scratch/added", "user")
	f.writeFile("out", "user")
	f.runCall("ls", func() { f.writeFile("scratch/edited", "user") })
	f.assertOwned("scratch/untouched", "!scratch/added", "!scratch/edited", "!out")
	f.runCall("echo x >> out", func() { f.writeFile("out", "user x") })
	f.assertOwned("!out")
}

func TestIsOwned_MovedContent(t *testing.T) {
	f := newFixture(t)
	f.writeFile("notes", "user")
	f.writeFile("draft", "user")
	f.runCall("mkdir a b; echo x > own", func() {
		f.writeFile("a/x", "x")
		f.writeFile("b/x", "x")
		f.writeFile("own", "x")
	})
	rename := func(from, to string) { requireNoError(t, os.Rename(f.dir+"/"+from, f.dir+"/"+to)) }
	f.runCall("mv own renamed", func() { rename("own", "renamed") })
	// Across file systems, a move creates a new file.
	f.runCall("mv notes a/", func() { f.writeFile("a/notes", "user") })
	f.runCall("./tidy", func() { rename("draft", "b/draft") })
	f.assertOwned("renamed", "!a/notes", "!b/draft")
}

func TestIsEditOwned_UntilSomeoneElseEdits(t *testing.T) {
	const helloBlob = "ce013625030ba8dba906f756967f9e9ca394464a" // echo hello | git hash-object --stdin
	f := newFixture(t)
	f.writeFile("a", "hello\n")
	for i := range 2 * maxEditBases {
		f.runCall("sed -i s/x/y/ a", func() { f.writeFile("a", fmt.Sprint(i)) })
	}
	if h := f.history(); !h.IsEditOwned(f.dir+"/a", helloBlob) || h.IsEditOwned(f.dir+"/a", strings.Repeat("0", 40)) || !h.WasWritten(f.dir+"/a") {
		t.Error("the edits are not attributed to the first version")
	}
	f.writeFile("a", "user")
	f.runCall("sed -i s/x/y/ a", func() { f.writeFile("a", "user, then agent") })
	if f.history().IsEditOwned(f.dir+"/a", helloBlob) {
		t.Error("the user's edit is owned")
	}
}

func TestWasDownloaded_FollowsCopiesAndOverwrites(t *testing.T) {
	f := newFixture(t)
	f.runCall("curl -o a https://example.com/a; curl -o local http://localhost/a", func() {
		f.writeFile("a", "x")
		f.writeFile("local", "x")
	})
	f.runCall("cp a b; echo ls > a", func() {
		f.writeFile("b", "x")
		f.writeFile("a", "ls")
	})
	for name, want := range map[string]bool{"a": false, "b": true, "local": false} {
		if got := f.history().WasDownloaded(f.dir + "/" + name); got != want {
			t.Errorf("WasDownloaded(%s) = %v", name, got)
		}
	}
}
