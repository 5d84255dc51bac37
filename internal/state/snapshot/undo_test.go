//go:build unix

package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestUndo_SkipsLaterChangeUnlessForced(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("notes", "original")
	id := f.runCall(f.planTrees("notes"), func() { f.writeFile("notes", "agent") })
	f.writeFile("notes", "human")
	f.completeCall(id) // a later completion must not attribute the edit to the call
	f.applyUndo(id, UndoOptions{}, SkipChanged)
	f.requireContent("notes", "human")
	undoID := f.applyUndo(id, UndoOptions{Force: true})
	f.requireContent("notes", "original")
	f.applyUndo(undoID[:10], UndoOptions{})
	f.requireContent("notes", "human")
}

func TestUndo_UncompletedCall(t *testing.T) {
	f := newFixture(t, Limits{})
	for _, name := range []string{"deleted", "edited", "untouched"} {
		f.writeFile(name, "original")
	}
	id, _ := f.savePlan(f.planTrees("deleted", "edited", "untouched"))
	f.removeAll("deleted")
	f.writeFile("edited", "human")
	f.applyUndo(id, UndoOptions{}, SkipUncompleted)
	f.requireContent("deleted", "original")
	f.requireContent("edited", "human")
}

func TestUndo_BackgroundProcessAfterCompletion(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("notes", "original")
	id := f.runCall(f.planTrees("notes"), func() {})
	writer := f.store.NewWriter(Call{ID: id})
	f.requireNoError(writer.SaveBeforeWrite(f.path("notes")))
	for _, content := range []string{"first", "second"} {
		f.writeFile("notes", content)
		f.completeCall(id)
	}
	f.requireNoError(writer.Close())
	f.applyUndo(id, UndoOptions{})
	f.requireContent("notes", "original")
}

func TestUndo_KeepsEditBetweenCalls(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("notes", "original")
	f.runCall(f.planTrees("notes"), func() { f.writeFile("notes", "agent") })
	f.writeFile("notes", "human")
	f.runCall(f.planTrees("notes"), func() { f.removeAll("notes") })
	f.applyUndo("", UndoOptions{})
	f.requireContent("notes", "human")
	f.applyUndo("", UndoOptions{}, SkipChanged)
	f.applyUndo("", UndoOptions{Force: true})
	f.requireContent("notes", "original")
}

func TestUndo_OmitsCreatedPaths(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("scratch", "agent")
	f.writeFile("recreated", "original")
	creators := map[string]Call{f.path("scratch"): {ID: "earlier", Time: time.Now().Add(-time.Hour)}, f.path("recreated"): {ID: "later", Time: time.Now().Add(time.Hour)}}
	f.runCall(f.planTrees("scratch", "recreated"), func() { f.removeAll("scratch"); f.removeAll("recreated") })
	f.applyUndo("", UndoOptions{Creators: creators})
	f.requireContent("scratch", "absent")
	f.requireContent("recreated", "original")
}

func TestUndo_SelectedPathRestoresParentModes(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("dir/a", "a")
	f.writeFile("dir/ab", "ab")
	f.requireNoError(os.Chmod(f.path("dir"), 0o500))
	t.Cleanup(func() { _ = os.Chmod(f.path("dir"), 0o700) })
	want := f.describeTree()
	id := f.runCall(f.planTrees("dir"), func() { f.requireNoError(os.Chmod(f.path("dir"), 0o700)); f.removeAll("dir") })
	f.applyUndo(id, UndoOptions{Paths: []string{f.path("dir/a")}})
	want["dir/ab"] = ""
	f.requireTree(want)
}

func TestUndo_SymlinkDoesNotRedirect(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("dir/notes", "original")
	f.writeFile("other/notes", "unrelated")
	id := f.runCall(f.planTrees("dir/notes"), func() { f.removeAll("dir/notes") })
	earlierPlan := f.planUndo(id, UndoOptions{})
	f.requireNoError(os.Remove(f.path("dir")), os.Mkdir(f.path("empty"), 0o755), os.Symlink("empty", f.path("dir")))
	if result, err := earlierPlan.Apply(t.Context(), f.dir); err != nil || len(result.Errors) != 1 {
		t.Errorf("Apply = %v, %v; want one path error", result, err)
	}
	f.applyUndo(id, UndoOptions{Force: true}, SkipParentChanged)
	f.requireContent("empty/notes", "absent")

	f.requireNoError(os.Remove(f.path("dir")), os.Mkdir(f.path("dir"), 0o755), os.Symlink("../other/notes", f.path("dir/notes")))
	f.applyUndo(id, UndoOptions{Force: true})
	f.requireContent("dir/notes", "original")
	f.requireContent("other/notes", "unrelated")
}

func TestUndo_KeepsChangeAfterPreview(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("notes", "original")
	plan := f.planUndo(f.runCall(f.planTrees("notes"), func() { f.removeAll("notes") }), UndoOptions{})
	f.writeFile("notes", "human")
	if result, _ := plan.Apply(t.Context(), f.dir); !errors.Is(errors.Join(result.Errors...), errChangedDuringUndo) {
		t.Errorf("Errors = %v, want %v", result.Errors, errChangedDuringUndo)
	}
	f.requireContent("notes", "human")
}

func TestUndo_KeepsDirectoryInPlaceOfFile(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("notes", "original")
	id := f.runCall(f.planTrees("notes"), func() { f.removeAll("notes"); f.writeFile("notes/new", "new") })
	f.applyUndo(id, UndoOptions{Force: true}, SkipNotEmpty)
	f.requireContent("notes/new", "new")
}

func TestUndo_DatabaseWithSidecars(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("data", sqliteMagic+"old")
	f.writeFile("data-wal", "old log")
	id := f.runCall(f.planTrees("data"), func() {
		f.writeFile("data", sqliteMagic+"new")
		f.removeAll("data-wal")
		f.writeFile("data-journal", "new journal")
	})
	f.writeFile("data-shm", "created by a reader")
	undoID := f.applyUndo(id, UndoOptions{})
	for name, want := range map[string]string{"data": sqliteMagic + "old", "data-wal": "old log", "data-journal": "absent", "data-shm": "absent"} {
		f.requireContent(name, want)
	}
	f.applyUndo(undoID, UndoOptions{})
	f.requireContent("data-journal", "new journal")
	f.requireContent("data-wal", "absent")

	f.writeFile("data-wal", "someone else's transaction")
	f.applyUndo(id, UndoOptions{}, SkipChanged)
	f.requireContent("data", sqliteMagic+"new")
}

func TestUndo_DamagedContentIsNotWritten(t *testing.T) {
	for _, size := range []int{100, 2 * maxInlineSize} {
		f := newFixture(t, Limits{})
		f.writeFile("notes", generateContent(0, size))
		id := f.runCall(f.planTrees("notes"), func() { f.writeFile("notes", "agent") })
		plan := f.planUndo(id, UndoOptions{})
		f.corruptContent(filepath.Join(f.store.callsDir(), id, plan.Paths[0].Saved.location.name))
		if result, _ := plan.Apply(t.Context(), f.dir); !errors.Is(errors.Join(result.Errors...), ErrDamaged) {
			t.Errorf("size %d: Errors = %v, want %v", size, result.Errors, ErrDamaged)
		}
		f.requireContent("notes", "agent")
		f.requireTree(nil)
	}
}

func (f *fixture) corruptContent(path string) {
	data, err := os.ReadFile(path)
	f.requireNoError(err)
	data[len(data)-20]++ // in the last content, before the end of its stream
	f.requireNoError(os.WriteFile(path, data, 0o600))
}

func TestFindLatestDestructive_IgnoresEditsRefusalsAndUndos(t *testing.T) {
	f := newFixture(t, Limits{})
	f.writeFile("a", "a")
	f.writeFile("b", "b")
	want := f.runCall(f.planTrees("a"), func() { f.writeFile("a", "replaced") })
	f.runCall(Plan{Paths: []PlannedPath{{Path: f.path("b")}}}, func() { f.writeFile("b", "edited") })
	f.savePlan(f.planTrees("b"))
	f.applyUndo(want, UndoOptions{})
	newestFirst, err := f.store.ListNewestFirst(Filter{})
	snapshots := slices.Collect(newestFirst)
	if got := f.store.FindLatestDestructive(t.Context(), newestFirst, UndoOptions{}); err != nil || len(snapshots) != 4 || got.ID != want {
		t.Errorf("got %s of %d snapshots (error: %v), want %s of 4", got.ID, len(snapshots), err, want)
	}
}

func (f *fixture) planRef(name string) PlannedRef {
	return PlannedRef{Repository: f.dir, Name: name, ObjectID: f.runGit("rev-parse", name)}
}

func (f *fixture) collectGarbage() {
	f.runGit("reflog", "expire", "--expire-unreachable=now", "--all")
	f.runGit("gc", "--prune=now")
}

func (f *fixture) requireGitOutput(want string, args ...string) {
	f.Helper()
	if got := f.runGit(args...); got != want {
		f.Fatalf("git %v = %q, want %q", args, got, want)
	}
}

func TestUndo_DeletedRefsAfterGarbageCollection(t *testing.T) {
	f := newFixture(t, Limits{})
	f.commitFile("a", "a")
	f.runGit("branch", "merged")
	f.runGit("tag", "-a", "v1", "-m", "annotation")
	f.runGit("switch", "-c", "base")
	f.commitFile("b", "b")
	f.runGit("switch", "-c", "topic")
	tip := f.commitFile("c", "c")
	f.runGit("switch", "main")
	refs := []PlannedRef{f.planRef("refs/heads/topic"), f.planRef("refs/tags/v1"), f.planRef("refs/heads/merged")}
	id, saved := f.savePlan(Plan{Refs: refs})
	f.runGit("branch", "-D", "topic", "merged")
	f.runGit("tag", "-d", "v1")
	if completed := f.completeCall(id); !slices.Equal(saved.OnlyCopyRefs, refs[:2]) || !slices.Equal(completed.OnlyCopyRefs, refs[:2]) {
		t.Errorf("OnlyCopyRefs = %v and then %v, want %v", saved.OnlyCopyRefs, completed.OnlyCopyRefs, refs[:2])
	}
	f.runCall(Plan{Refs: []PlannedRef{f.planRef("refs/heads/base")}}, func() { f.runGit("branch", "-D", "base") })
	f.collectGarbage()
	f.applyUndo(id, UndoOptions{})
	f.requireGitOutput(tip+"\n"+refs[1].ObjectID, "rev-parse", "topic", "v1")
	f.runGit("fsck", "--full")
}

func TestUndo_HardResetRunsNoConfiguredProgram(t *testing.T) {
	f := newFixture(t, Limits{})
	f.commitFile(".gitattributes", "* filter=x\n")
	large := generateContent(0, 2*maxInlineSize)
	tip := f.commitFile("large", large)
	plan := Plan{
		Paths: []PlannedPath{{Path: f.path("large"), Repository: f.dir, ObjectID: f.runGit("rev-parse", "HEAD:large"), IsDestroyed: true}},
		Refs:  []PlannedRef{f.planRef("refs/heads/main")},
	}
	id := f.runCall(plan, func() { f.runGit("reset", "--hard", "HEAD~") })
	f.collectGarbage()
	hook := f.path(".git/hooks/reference-transaction")
	f.writeFile(".git/hooks/reference-transaction", "#!/bin/sh\n: > '"+f.path("executed")+"'\n")
	f.requireNoError(os.Chmod(hook, 0o755))
	for _, key := range []string{"filter.x.clean", "filter.x.smudge", "core.fsmonitor"} {
		f.runGit("config", key, hook)
	}
	f.applyUndo(id, UndoOptions{})
	f.requireContent("executed", "absent")
	f.requireContent("large", large)
	f.requireGitOutput(tip, "rev-parse", "HEAD")
	f.requireGitOutput("", "-c", "core.fsmonitor=false", "diff", "--cached", "--name-only")
}

func TestUndo_SkipsBranchWithNewCommits(t *testing.T) {
	f := newFixture(t, Limits{})
	f.commitFile("a", "a")
	f.commitFile("b", "b")
	id := f.runCall(Plan{Refs: []PlannedRef{f.planRef("refs/heads/main")}}, func() { f.runGit("reset", "--hard", "HEAD~") })
	tip := f.commitFile("c", "c")
	f.applyUndo(id, UndoOptions{}, SkipChanged)
	undoID := f.applyUndo(id, UndoOptions{Force: true})
	f.collectGarbage()
	f.applyUndo(undoID, UndoOptions{})
	f.requireGitOutput(tip, "rev-parse", "HEAD")
}

func TestUndo_ClearedStashes(t *testing.T) {
	f := newFixture(t, Limits{})
	f.commitFile("a", "a")
	var plan Plan
	for _, message := range []string{"first", "second"} {
		f.writeFile("a", message)
		f.runGit("stash", "-m", message)
		ref := f.planRef(stashRef)
		ref.Message = "On main: " + message
		plan.Refs = slices.Insert(plan.Refs, 0, ref)
	}
	want := f.runGit("stash", "list")
	id := f.runCall(plan, func() { f.runGit("stash", "clear") })
	f.collectGarbage()
	for range 2 {
		f.applyUndo(id, UndoOptions{})
		f.requireGitOutput(want, "stash", "list")
	}
	f.runGit("stash", "pop")
	f.requireContent("a", "second")
}

func TestUndo_DeletedRepositoryAndWorktree(t *testing.T) {
	f := newFixture(t, Limits{})
	f.commitFile("large", generateContent(0, 2*maxInlineSize))
	f.runGit("worktree", "add", "linked")
	f.writeFile("linked/draft", "draft")
	f.runCall(f.planTrees("linked"), func() { f.runGit("worktree", "remove", "--force", "linked") })
	plan := f.planTrees(".git")
	plan.Paths = append(plan.Paths, PlannedPath{Path: f.path("large"), Repository: f.dir, ObjectID: f.runGit("rev-parse", "HEAD:large"), IsDestroyed: true})
	id, result := f.savePlan(plan)
	if !slices.Contains(result.OnlyCopyPaths, f.path("large")) {
		t.Error("a file of a deleted repository is not an only copy")
	}
	f.removeAll(".git")
	f.removeAll("large")
	f.completeCall(id)
	f.applyUndo("", UndoOptions{})
	f.requireGitOutput("?? linked/", "status", "--short")
	f.requireGitOutput("?? draft", "-C", "linked", "status", "--short")
}
