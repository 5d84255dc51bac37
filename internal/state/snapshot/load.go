package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
)

// load reads the snapshot of the call id. It returns ErrNotFound, and stops reading, if the call
// does not match filter.
func (s *Store) load(id string, filter Filter) (*Snapshot, error) {
	dir, err := s.resolveCallDir(id)
	if err != nil {
		return nil, err
	}
	dirFile, err := openReadOnly(dir)
	if isNotExist(err) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	defer dirFile.Close()
	names, err := dirFile.listNames()
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", dir, err)
	}
	slices.Sort(names) // oldest first
	l := loader{Snapshot: &Snapshot{store: s, dir: dir}, paths: map[string]*SavedPath{}, refs: map[refKey]*SavedRef{}}
	// An outcome applies to records of any segment, so the outcomes are read last.
	for _, suffix := range []string{savedSuffix, doneSuffix} {
		for _, name := range names {
			if filepath.Ext(name) != suffix {
				continue
			}
			for r, err := range readSegment(dirFile, name) {
				switch {
				case err != nil:
					l.Err = cmp.Or(l.Err, fmt.Errorf("read %s: %w", filepath.Join(dir, name), err))
				case r.recordType == callRecord && l.ID == "" && !filter.matches(r.call):
					return nil, ErrNotFound
				default:
					l.addRecord(r, name)
				}
			}
		}
	}
	l.ID = id
	var objects objectFinder
	defer objects.close()
	for _, p := range l.Paths {
		if p.location.storage == storedLink {
			verifyLink(dir, p, &objects)
		}
	}
	return l.Snapshot, nil
}

// A loader merges the records of a snapshot's segments.
type loader struct {
	*Snapshot
	paths map[string]*SavedPath
	refs  map[refKey]*SavedRef
}

func (l *loader) addRecord(r record, segmentName string) {
	switch p, ref := l.paths[r.path.Path], l.refs[r.ref.key()]; r.recordType {
	case callRecord:
		if l.ID == "" {
			l.Call = r.call
		}
	case savedPathRecord:
		l.addPath(r.path, r.time, segmentName)
	case savedRefRecord:
		if ref == nil {
			ref = new(r.ref)
			l.refs[ref.key()], l.Refs = ref, append(l.Refs, ref)
		}
	case pathOutcomeRecord:
		// An outcome is out of date if a background process changed the path later.
		if p != nil && r.time >= p.touchedAt {
			p.After, p.isContentKept = new(r.path.Before), r.path.isContentKept
		}
	case refOutcomeRecord:
		if ref != nil {
			ref.After = new(r.ref.ObjectID)
		}
	}
}

// addPath adds a saved path. The first record of a path has its state before the call.
func (l *loader) addPath(added SavedPath, time int64, segmentName string) {
	if added.location.storage == storedInline || added.location.storage == storedRaw {
		added.location.name = segmentName
	}
	p := l.paths[added.Path]
	switch {
	case p == nil:
		p, added.savedAt, added.isPlanned = &added, time, !added.isSupervised
		l.paths[p.Path], l.Paths = p, append(l.Paths, p)
	case p.location.storage == storedLink && p.Before.Equal(added.Before):
		p.Before, p.location, p.isOnlyCopy = added.Before, added.location, added.isOnlyCopy
		return
	}
	if added.isSupervised {
		p.isSupervised, p.touchedAt = true, time
	}
}

// verifyLink computes the digest of a file that a Writer has not compressed, and whether git holds
// it. If the file has been written to since it was linked, its content counts as not saved.
func verifyLink(dir string, p *SavedPath, objects *objectFinder) {
	path := filepath.Join(dir, p.location.name)
	if current, err := statPath(path); err == nil && current.Size == p.Before.Size && current.modTime == p.Before.modTime {
		if file, err := openReadOnly(path); err == nil {
			defer file.Close()
			p.Before.digest, _ = hashBlob(context.Background(), sha256.New(), file, current.Size) // without one, size and time are compared
			p.isOnlyCopy = p.isOnlyCopy && !objects.hasBlob(context.Background(), p.Path, file, current.Size)
		}
	} else {
		p.location = location{}
	}
}
