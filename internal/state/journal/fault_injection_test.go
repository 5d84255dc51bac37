package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/testutil/faultinject"
	"example.com/gatehouse/internal/text/digest"
)

func TestMain(m *testing.M) {
	faultinject.Main(m, map[string]faultinject.Operation{
		"call": func(dir string) error {
			j, call := Journal{NewFiles(dir), "a"}, newCall("2", "touch new")
			if err := j.Begin(call, call, CallEntry{DecisionID: "second", Changes: []Change{{Path: dir, IsCreated: true}}}); err != nil {
				return err
			}
			_, err := j.Complete(call, gate.Ran, 3)
			return err
		},
		"compact": func(dir string) error {
			log, err := NewFiles(dir).openLog(digest.Strings("a"), os.O_RDWR)
			if err != nil {
				return err
			}
			return log.compact()
		},
		"read": func(dir string) error {
			if err := checkRestrictions(dir); err != nil {
				panic(err)
			}
			return nil
		},
	})
}

// checkRestrictions returns an error if the journal in dir reads as more permissive than
// TestFiles_FailedStepLoosensNothing left it.
func checkRestrictions(dir string) error {
	files, script := NewFiles(dir), filepath.Join(dir, "script")
	j := Journal{files, "a"}
	if facts, _ := j.Observe(newCall("3", "ls")); !facts.IsTainted {
		return errors.New("the conversation is not tainted")
	}
	if source, err := j.FindUntrustedSource("host.example"); source == "" && err == nil {
		return errors.New("the destination is trusted")
	}
	if history := files.History("a"); !history.WasDownloaded(script) || history.IsOwned(script) {
		return errors.New("the user's file that a download replaced is not downloaded, or is owned")
	}
	return nil
}

func TestFiles_FailedStepLoosensNothing(t *testing.T) {
	for _, operation := range []string{"call", "compact", "read"} {
		t.Run(operation, func(t *testing.T) {
			// Paths select index buckets, and so the number of reads. Every run must use the same ones.
			dir := filepath.Join(t.TempDir(), "state")
			faultinject.ForEachStep(t, operation, func(t *testing.T) (string, func(bool)) {
				requireNoError(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
				j, call, script := Journal{NewFiles(dir), "a"}, newCall("1", "curl"), filepath.Join(dir, "script")
				// The download's completion is lost.
				requireNoError(t, errors.Join(
					os.WriteFile(script, nil, 0o600), j.SetInjectionTaint(),
					j.Begin(call, call, CallEntry{DecisionID: "first", Changes: []Change{{Path: script, IsDownloaded: true}}}),
					j.RecordUntrustedDestinations("a page", slices.Values([]string{"host.example"}))))
				return dir, func(bool) {
					requireNoError(t, checkRestrictions(dir))
					// The next call repairs any damage.
					requireNoError(t, j.Begin(call, call, CallEntry{DecisionID: "third"}))
					_, err := j.Observe(call)
					requireNoError(t, errors.Join(err, checkRestrictions(dir)))
				}
			})
		})
	}
}

func TestCompact_BoundsEachKindAndKeepsRestrictions(t *testing.T) {
	files, padding := NewFiles(t.TempDir()), strings.Repeat("x", 4000)
	j := Journal{files, "a"}
	requireNoError(t, files.Append("a", buildDownloadRecords([]Change{{Path: "/script", IsDownloaded: true}})...))
	for i := range 2500 {
		name := fmt.Sprint("host", i)
		requireNoError(t, errors.Join(
			files.Append("a", pathRecord{Change: Change{Path: "/" + name + padding, IsCreated: true}}.encode()),
			j.SetUndoHint(name, padding), j.RecordUntrustedDestinations(padding, slices.Values([]string{name}))))
	}
	info, err := os.Stat(filepath.Join(files.dir, digest.Strings("a")+logExtension))
	if requireNoError(t, err); info.Size() > compactionSize {
		t.Errorf("the log has %d bytes", info.Size())
	}
	if source, err := j.FindUntrustedSource("host0"); source == "" || err != nil || !files.History("a").WasDownloaded("/script") {
		t.Errorf("the first destination (source %q, error %v) or the download was forgotten", source, err)
	}
}
