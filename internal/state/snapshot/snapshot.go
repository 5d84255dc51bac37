package snapshot

import (
	"context"
	"io"
)

// A Snapshot is what was saved for one call.
type Snapshot struct {
	Call
	Paths []*SavedPath
	Refs  []*SavedRef
	// Err is set if part of the snapshot cannot be read. Paths and Refs then hold the rest.
	Err error

	store *Store
	dir   string
}

// A SavedPath is one path of a snapshot.
type SavedPath struct {
	Path   string
	Before State
	// After is the state in which the call left the path, or nil if no completion recorded it.
	After       *State
	IsDestroyed bool

	isOnlyCopy, isDatabase, isSupervised bool
	location                             location
	// xattrs are the extended attributes before the call, or nil if they were not read. They are
	// not part of State, because indexers and sync clients change them without changing the file.
	xattrs []xattr
	// isContentKept is set if the call only appended to the file or changed its mode.
	isContentKept bool
	// isPlanned is set if a plan saved the path before any Writer did. It is not stored.
	isPlanned bool
	// savedAt is when Before was read, and touchedAt when a Writer last saved the path.
	savedAt, touchedAt int64
}

// An xattr is an extended attribute.
type xattr struct{ name, value string }

// IsChanged reports whether the call is known to have changed the path.
func (p *SavedPath) IsChanged() bool { return p.After != nil && !p.After.Equal(p.Before) }

// A SavedRef is one ref or stash entry of a snapshot.
type SavedRef struct {
	PlannedRef
	// After is the object id that the call left, "" if it deleted the ref, or nil if no completion
	// recorded it.
	After *string

	// entryID identifies a stash entry or a detached HEAD among those of the same Name.
	entryID string
	// stashIndex is the position of a stash entry in the stash list.
	stashIndex int
	// packName is the file in the call's directory with the objects that no other ref reached.
	packName string
}

// IsChanged reports whether the call is known to have moved or deleted the ref.
func (r *SavedRef) IsChanged() bool { return r.After != nil && *r.After != r.ObjectID }

// A refKey identifies a ref or stash entry across snapshots.
type refKey struct{ repository, name, entryID string }

func (r *SavedRef) key() refKey { return refKey{r.Repository, r.Name, r.entryID} }

// CopyContent writes the saved content of p, a File in s.Paths, to w. If it returns an error,
// what it wrote must be discarded.
func (s *Snapshot) CopyContent(ctx context.Context, w io.Writer, p *SavedPath) error {
	return s.store.copyContent(ctx, w, s.dir, p)
}
