package snapshot

import (
	"cmp"
	"context"
	"errors"
)

// Complete records the state in which the call id left each saved path and ref, and returns what
// it destroyed. It does nothing for a call without a snapshot.
//
// Complete may be called again when the call's background processes have ended. A change that was
// recorded before is then replaced only if a [Writer] saved the path, so that a person's edit in
// the meantime is not attributed to the call.
func (s *Store) Complete(ctx context.Context, id string) (Result, error) {
	snapshot, err := s.load(id, Filter{})
	if errors.Is(err, ErrNotFound) {
		return Result{}, nil
	} else if err != nil {
		return Result{}, err
	}
	var result Result
	segment := createSegment(snapshot.dir, doneSuffix)
	err = cmp.Or(snapshot.completePaths(ctx, segment, &result), snapshot.completeRefs(ctx, segment, &result), segment.close(), snapshot.Err)
	s.addUsage(segment.size)
	return result, err
}

func (s *Snapshot) completePaths(ctx context.Context, segment *segmentWriter, result *Result) (firstErr error) {
	reader := s.store.newStateReader()
	for _, p := range s.Paths {
		if !p.IsChanged() || p.isSupervised {
			after, err := reader.readState(ctx, p.Path)
			if firstErr = cmp.Or(firstErr, err); err != nil {
				continue
			}
			p.After = &after
			p.isContentKept = p.IsDestroyed && p.IsChanged() && p.startsWithSavedContent(ctx)
			outcome := SavedPath{Path: p.Path, Before: after, isContentKept: p.isContentKept}
			_ = segment.appendRecord(record{recordType: pathOutcomeRecord, path: outcome}, nil) // the error persists in the segment
		}
		if p.IsDestroyed && p.IsChanged() && (p.Before.Kind == Symlink || p.Before.Kind == File && !p.isContentKept) {
			result.addPath(p.Path, p.isOnlyCopy && (!p.isSupervised || p.isPlanned || !s.isEdited(ctx, p)))
		}
	}
	return firstErr
}

// startsWithSavedContent reports whether the call only appended to the file or changed its mode.
func (p *SavedPath) startsWithSavedContent(ctx context.Context) bool {
	if p.Before.Kind != File || p.After.Kind != File || p.After.Size < p.Before.Size {
		return false
	}
	digest, err := hashFile(ctx, p.Path, p.Before.Size)
	return err == nil && digest == p.Before.digest
}

func (s *Snapshot) completeRefs(ctx context.Context, segment *segmentWriter, result *Result) error {
	tables := refTableCache{store: s.store}
	var changed []PlannedRef
	for _, ref := range s.Refs {
		table := tables.readTable(ctx, ref.Repository)
		if table == nil {
			continue // the repository is gone, so the ref has no outcome
		}
		if !ref.IsChanged() {
			ref.After = new(table.lookUp(ref))
			outcome := *ref
			outcome.ObjectID = *ref.After
			_ = segment.appendRecord(record{recordType: refOutcomeRecord, ref: outcome}, nil) // the error persists in the segment
		}
		if ref.IsChanged() {
			changed = append(changed, ref.PlannedRef)
		}
	}
	for _, group := range groupByRepository(changed) {
		root := group[0].Repository
		unreachable, err := s.store.newRepository(root).findUnreachable(ctx, tables.readTable(ctx, root), group)
		for _, ref := range group {
			result.addRef(ref, err != nil || unreachable[ref.ObjectID]) // git fails if the commit has been pruned
		}
	}
	return ctx.Err()
}

// A refTableCache reads each repository's refs once.
type refTableCache struct {
	store  *Store
	tables map[string]*refTable
}

// readTable returns the refs of the work tree root, or nil if they cannot be read.
func (c *refTableCache) readTable(ctx context.Context, root string) *refTable {
	table, isCached := c.tables[root]
	if !isCached {
		var err error
		if table, err = c.store.newRepository(root).readRefs(ctx); err != nil {
			table = nil
		}
		if c.tables == nil {
			c.tables = map[string]*refTable{}
		}
		c.tables[root] = table
	}
	return table
}

// Discard removes the snapshot of a call that is known not to have run.
func (s *Store) Discard(id string) error {
	dir, err := s.resolveCallDir(id)
	if err != nil {
		return err
	}
	return removeCallDir(dir)
}
