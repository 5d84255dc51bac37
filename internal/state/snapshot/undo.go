package snapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// An UndoResult describes an applied plan.
type UndoResult struct {
	// ID names the snapshot of what the undo replaced. It is empty if nothing was replaced.
	ID string
	// Errors has an element for each path or ref that could not be restored.
	Errors []error
}

// Apply restores what p does not skip. It first saves what it replaces, as a snapshot of project,
// and changes nothing if that fails. If it is interrupted, a new plan completes the undo.
func (p *UndoPlan) Apply(ctx context.Context, project string) (UndoResult, error) {
	paths := slices.DeleteFunc(slices.Clone(p.Paths), func(r PathRestore) bool { return r.Skip != "" })
	refs := slices.DeleteFunc(slices.Clone(p.Refs), func(r RefRestore) bool { return r.Skip != "" })
	var replaced Plan
	for _, r := range paths {
		if r.Current.Kind != Absent {
			replaced.Paths = append(replaced.Paths, PlannedPath{Path: r.Saved.Path, IsDestroyed: !r.isModeOnly()})
		}
	}
	for _, r := range refs {
		if r.Current != "" {
			replaced.Refs = append(replaced.Refs, PlannedRef{Repository: r.Saved.Repository, Name: r.Saved.Name, ObjectID: r.Current, Mode: r.Saved.Mode})
		}
	}
	var result UndoResult
	if !replaced.IsEmpty() {
		result.ID = strings.ToLower(rand.Text()[:16])
		if _, err := p.store.Save(ctx, Call{ID: result.ID, Project: project, Summary: "gatehouse undo", IsUndo: true}, replaced); err != nil {
			return UndoResult{}, errors.Join(fmt.Errorf("save what the undo would replace: %w", err), p.store.Discard(result.ID))
		}
	}

	// Content in git is read last, because its repository or its commits may have to be restored.
	var copiedGroups, gitGroups [][]PathRestore
	for group := range splitGroups(paths) {
		if slices.ContainsFunc(group, func(r PathRestore) bool { return r.Saved.location.storage == storedInGit }) {
			gitGroups = append(gitGroups, group)
		} else {
			copiedGroups = append(copiedGroups, group)
		}
	}
	var restorer pathRestorer
	defer restorer.close()
	addError := func(name string, err error) {
		if err != nil && ctx.Err() == nil {
			result.Errors = append(result.Errors, fmt.Errorf("%s: %w", name, err))
		}
	}
	for _, group := range copiedGroups {
		addError(group[0].Saved.Path, restorer.restoreGroup(ctx, group))
	}
	for _, r := range refs {
		addError(r.Saved.Describe(), p.store.restoreRef(ctx, r))
	}
	for _, group := range gitGroups {
		addError(group[0].Saved.Path, restorer.restoreGroup(ctx, group))
	}
	for _, saved := range slices.Backward(restorer.restrictedDirs) {
		addError(saved.Path, restorer.restoreFinalMode(saved))
	}
	if result.ID != "" {
		_, err := p.store.Complete(context.WithoutCancel(ctx), result.ID)
		addError("record the undo", err)
	}
	return result, ctx.Err()
}

// splitGroups yields each database together with its sidecars, and every other path alone.
func splitGroups(paths []PathRestore) iter.Seq[[]PathRestore] {
	return func(yield func([]PathRestore) bool) {
		for start, end := 0, 0; start < len(paths); start = end {
			for end = start + 1; end < len(paths) && paths[end].database == paths[start].Saved.Path; {
				end++
			}
			if !yield(paths[start:end]) {
				return
			}
		}
	}
}
