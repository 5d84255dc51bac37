package snapshot

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"example.com/gatehouse/internal/text/pathname"
)

// A SkipReason says why undo leaves a path or ref as it is.
type SkipReason string

// The values of SkipReason.
const (
	SkipChanged       SkipReason = "changed since the call"
	SkipUncompleted   SkipReason = "changed, and the call is not known to have run"
	SkipNotEmpty      SkipReason = "a directory that is not empty is in its place"
	SkipSpecial       SkipReason = "a device, socket or pipe is in its place"
	SkipParentChanged SkipReason = "a parent directory has been replaced by a link or file"
	SkipNoDatabase    SkipReason = "its database was not saved"
	SkipUnreadable    SkipReason = "its current state cannot be read"
)

// IsForceable reports whether [UndoOptions.Force] overrides r.
func (r SkipReason) IsForceable() bool { return r == SkipChanged || r == SkipUncompleted }

// UndoOptions modify an undo.
type UndoOptions struct {
	// Paths, if not empty, limits the undo to these absolute paths and their contents, and no ref.
	Paths []string
	// Force restores what someone else has changed since.
	Force bool
	// Creators maps a path to the call that created it, of which ID and Time are used. The path is
	// not restored unless it was saved before that.
	Creators map[string]Call
}

// An UndoPlan lists what an undo would do. It omits what is already as it was.
type UndoPlan struct {
	// Paths is sorted, with a directory before its contents.
	Paths []PathRestore
	Refs  []RefRestore

	store *Store
}

// A PathRestore is the change of one path from Current to Saved.Before. That is Absent only for a
// sidecar that does not belong to the restored database.
type PathRestore struct {
	Snapshot *Snapshot
	Saved    *SavedPath
	Current  State
	// Skip is empty if the path is restored.
	Skip SkipReason
	// HasEarlierVersion is set if someone else changed the path between two calls. Saved includes
	// that change, and Force selects the version before it.
	HasEarlierVersion bool

	// database is the path of the database that this file is or belongs to, or "".
	database string
}

// isModeOnly reports whether the path is the saved file with another mode.
func (r PathRestore) isModeOnly() bool {
	saved, current := r.Saved.Before, r.Current
	return saved.Kind == File && r.database == "" && saved.hasSameContent(current) &&
		saved.modTime == current.modTime && saved.uid == current.uid && saved.gid == current.gid
}

// A RefRestore is the change of one ref from Current to Saved.ObjectID.
type RefRestore struct {
	Saved *SavedRef
	// Current is "" if the ref or its repository is absent.
	Current string
	// Skip is empty if the ref is restored.
	Skip SkipReason

	snapshot *Snapshot
	// replaceableIDs are the values that the ref may have when it is restored.
	replaceableIDs []string
}

// CountRestores returns the number of paths and refs that are not skipped.
func (p *UndoPlan) CountRestores() (count int) {
	for _, restore := range p.Paths {
		if restore.Skip == "" {
			count++
		}
	}
	for _, restore := range p.Refs {
		if restore.Skip == "" {
			count++
		}
	}
	return count
}

// PlanUndo compares snapshots, which are sorted oldest first, with the disk, and returns the plan
// that restores each path and ref to its state before the first of them that changed it.
func (s *Store) PlanUndo(ctx context.Context, snapshots []*Snapshot, options UndoOptions) (*UndoPlan, error) {
	plan := &UndoPlan{store: s}
	plan.addPaths(ctx, snapshots, options)
	if len(options.Paths) == 0 {
		plan.addRefs(ctx, snapshots, options.Force)
	}
	return plan, ctx.Err()
}

// FindLatestDestructive returns the first of newestFirst whose call destroyed something or, failing
// that, changed something. It returns nil if there is none. An undo is never selected, so that
// repeating an undo does not reverse it.
func (s *Store) FindLatestDestructive(ctx context.Context, newestFirst iter.Seq[*Snapshot], options UndoOptions) *Snapshot {
	for _, mustDestroy := range []bool{true, false} {
		for snapshot := range newestFirst {
			if !snapshot.IsUndo && snapshot.hasChange(ctx, options, mustDestroy) {
				return snapshot
			}
		}
	}
	return nil
}

// hasChange reports whether the call changed something that existed or, if the call has not
// completed, whether something differs now.
func (s *Snapshot) hasChange(ctx context.Context, options UndoOptions, mustDestroy bool) bool {
	reader, tables := s.store.newStateReader(), refTableCache{store: s.store}
	for _, p := range s.Paths {
		if p.Before.Kind == Absent || mustDestroy && !p.IsDestroyed || !options.selects(p.Path) {
			continue
		}
		if p.IsChanged() && (!mustDestroy || !p.isContentKept && !p.After.hasSameContent(p.Before)) {
			return true
		} else if p.After == nil {
			if current, err := reader.readState(ctx, p.Path); err != nil || !current.Equal(p.Before) {
				return true
			}
		}
	}
	return s.Err != nil || len(options.Paths) == 0 && slices.ContainsFunc(s.Refs, func(ref *SavedRef) bool {
		if ref.After != nil {
			return ref.IsChanged()
		}
		table := tables.readTable(ctx, ref.Repository)
		return table == nil || table.lookUp(ref) != ref.ObjectID
	})
}

func (o UndoOptions) selects(path string) bool {
	return len(o.Paths) == 0 || slices.ContainsFunc(o.Paths, func(dir string) bool { return isWithin(path, dir) })
}

func isWithin(path, dir string) bool {
	return pathname.IsWithin(filepath.ToSlash(path), filepath.ToSlash(dir))
}

func (p *UndoPlan) addPaths(ctx context.Context, snapshots []*Snapshot, options UndoOptions) {
	groups, reader := groupPaths(snapshots), p.store.newStateReader()
	restoredDirs := map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(groups)) {
		group := groups[path]
		if creator, ok := options.Creators[path]; ok && creator.ID != group.versions[0].snapshot.ID && creator.Time.Before(group.versions[0].snapshot.Time) {
			continue
		}
		isSelected := slices.ContainsFunc(group.paths, options.selects)
		if !isSelected && !slices.ContainsFunc(options.Paths, func(selected string) bool { return isWithin(selected, path) }) {
			continue
		}
		var obstacle SkipReason
		current := make([]State, len(group.paths))
		for i, member := range group.paths {
			var err error
			if current[i], err = reader.readState(ctx, member); err != nil {
				obstacle = SkipUnreadable
			}
		}
		restores := group.planRestores(current, options.Force)
		if len(restores) == 0 || !isSelected && current[0].Kind != Absent {
			continue // the parent of a selected path is restored only if it is missing
		}
		if blocker := reader.findBlocker(filepath.Dir(path)); blocker != "" && !restoredDirs[blocker] {
			obstacle = SkipParentChanged
		}
		for _, restore := range restores {
			obstacle = cmp.Or(obstacle, restore.findObstacle())
		}
		for _, restore := range restores {
			restore.Skip = cmp.Or(obstacle, restore.Skip)
			restoredDirs[restore.Saved.Path] = restore.Skip == "" && restore.Saved.Before.Kind == Directory
			p.Paths = append(p.Paths, restore)
		}
	}
}

// findObstacle returns a reason to skip r that Force does not override, or "".
func (r PathRestore) findObstacle() SkipReason {
	database, isSidecar := cutSidecarSuffix(r.Saved.Path)
	switch {
	case r.Current.Kind == Special:
		return SkipSpecial
	case r.Current.Kind == Directory && r.Saved.Before.Kind != Directory && !isEmptyDir(r.Saved.Path):
		return SkipNotEmpty
	case isSidecar && r.database == "" && pathname.IsDatabase(database):
		if state, _ := statPath(database); state.Kind == File {
			return SkipNoDatabase
		}
	}
	return ""
}

func (p *UndoPlan) addRefs(ctx context.Context, snapshots []*Snapshot, force bool) {
	var keys []refKey
	versions, histories := map[refKey][]RefRestore{}, map[refKey][]transition[string]{}
	// Each restored stash entry goes to the top of the list, so the oldest is restored first.
	for _, snapshot := range slices.Backward(snapshots) {
		for _, ref := range slices.SortedStableFunc(slices.Values(snapshot.Refs), func(a, b *SavedRef) int { return b.stashIndex - a.stashIndex }) {
			key := ref.key()
			if versions[key] == nil {
				keys = append(keys, key)
			}
			versions[key] = slices.Insert(versions[key], 0, RefRestore{Saved: ref, snapshot: snapshot})
			histories[key] = slices.Insert(histories[key], 0, transition[string]{ref.ObjectID, ref.After})
		}
	}
	var indexEntries []RefRestore
	tables := refTableCache{store: p.store}
	for _, key := range keys {
		history, current := histories[key], ""
		table := tables.readTable(ctx, key.repository)
		if table != nil {
			current = table.lookUp(versions[key][0].Saved)
		}
		// Commits between two calls are the conversation's own, and an undo removes no commit.
		selected, _ := selectVersion(history, current, func(a, b string) bool { return a == b }, true)
		if selected < 0 || history[selected].before == current {
			continue
		}
		restore := versions[key][selected]
		restore.Current, restore.replaceableIDs = current, append(listValues(history), current)
		if !force && current != "" && !slices.Contains(listValues(history), current) {
			restore.Skip = explainConflict(history)
		}
		if strings.HasPrefix(key.name, IndexEntryPrefix) {
			indexEntries = append(indexEntries, restore)
		} else {
			p.Refs = append(p.Refs, restore)
		}
	}
	p.Refs = append(p.Refs, indexEntries...) // last, because restoring a branch moves the index
}
