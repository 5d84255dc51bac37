package snapshot

import (
	"bytes"
	"cmp"
	"compress/flate"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/gatehouse/internal/state/worktree"
)

// Save saves what plan lists, before call runs. It starts git only for refs.
//
// It saves as much as it can. The error is an [*UnsavedError] if the call would destroy content
// that exists nowhere else and that was not saved. Any other error means that the store failed,
// or that ctx is done, with no such content at stake.
func (s *Store) Save(ctx context.Context, call Call, plan Plan) (Result, error) {
	if plan.IsEmpty() {
		return Result{}, nil
	}
	v := s.newSaver(call)
	defer v.objects.close()
	paths := addWorktreeMetadata(plan.Paths)
	for _, planned := range paths {
		if root, ok := strings.CutSuffix(filepath.ToSlash(planned.Path), "/.git"); ok {
			v.objects.excludeRepository(filepath.Clean(root))
		}
	}
	var result Result
	var unsaved UnsavedError
	addUnsaved := func(name string, err error) {
		unsaved.Names, unsaved.Err = append(unsaved.Names, name), cmp.Or(unsaved.Err, err)
	}
	// What is destroyed has the first claim on the size limit.
	for _, isDestroyed := range []bool{true, false} {
		for _, planned := range paths {
			if planned.IsDestroyed != isDestroyed {
				continue
			}
			p, err := v.savePath(ctx, planned, nil)
			if p == nil || !isDestroyed {
				continue
			}
			if result.addPath(planned.Path, p.isOnlyCopy); err != nil && p.isOnlyCopy {
				addUnsaved(planned.Path, err)
			}
		}
		if isDestroyed {
			v.saveRefs(ctx, plan.Refs, &result, addUnsaved)
		}
	}
	v.saveDatabaseFiles(ctx)
	if err := v.close(); err != nil {
		// Any record may be lost.
		unsaved = UnsavedError{Names: slices.Clone(result.OnlyCopyPaths), Err: fmt.Errorf("write to the snapshot store: %w", err)}
		for _, ref := range result.OnlyCopyRefs {
			unsaved.Names = append(unsaved.Names, ref.Describe())
		}
	}
	if len(unsaved.Names) > 0 {
		return result, &unsaved
	}
	return result, cmp.Or(unsaved.Err, ctx.Err())
}

// A saver adds one segment to a call's snapshot.
type saver struct {
	store   *Store
	call    Call
	dir     string
	segment *segmentWriter
	objects objectFinder
	// isSupervised is set if the paths are saved as a process changes them, not from a plan.
	isSupervised bool
	// visited holds the paths that savePath has been called for.
	visited map[string]bool
	// pendingDatabaseFiles are the other files of the databases that have been visited.
	pendingDatabaseFiles []string
	// remainingBytes is the content that may still be saved.
	remainingBytes int64
	// unreportedBytes is the size of the files, other than the segment, that have been written.
	unreportedBytes int64
	// hasOnlyCopy is set once something that exists nowhere else is being saved.
	hasOnlyCopy bool
	// content, block and compressor are reused for inline content.
	content    []byte
	block      bytes.Buffer
	compressor *flate.Writer
}

// newSaver creates the call's directory and a segment. A failure is left in segment.err.
func (s *Store) newSaver(call Call) *saver {
	v := &saver{store: s, call: call, visited: map[string]bool{}, remainingBytes: s.limits.maxCallBytes()}
	var err error
	if v.dir, err = s.resolveCallDir(call.ID); err == nil {
		if err = os.Mkdir(v.dir, 0o700); err != nil {
			err = cmp.Or(os.MkdirAll(s.objectsDir(), 0o700), os.MkdirAll(v.dir, 0o700))
		}
	}
	if err != nil {
		v.segment = &segmentWriter{err: err}
		return v
	}
	if call.Time.IsZero() {
		call.Time = time.Now()
	}
	v.segment = createSegment(v.dir, savedSuffix)
	_ = v.segment.appendRecord(record{recordType: callRecord, call: call}, nil) // the error persists in the segment
	return v
}

// startWriteback starts writing the segment to the disk, if it holds an only copy.
func (v *saver) startWriteback() {
	if v.hasOnlyCopy && v.segment.flush() == nil {
		startWriteback(v.segment.file)
	}
}

// close closes the segment, and prunes the store if that is due.
func (v *saver) close() error {
	v.startWriteback()
	err := v.segment.close()
	if v.segment.file != nil {
		v.store.addUsage(v.segment.size + v.unreportedBytes + blockSize) // the directory is one block
		if !v.call.IsUndo {                                              // an undo has yet to read the snapshots that it restores
			v.store.pruneIfDue(v.call.ID)
		}
	}
	return err
}

// savePath saves one path. It returns nil if the path was visited before or has no content of its
// own, and otherwise its description, also with an error. tryLink, if not nil, may save a file
// instead.
func (v *saver) savePath(ctx context.Context, planned PlannedPath, tryLink func(*SavedPath) bool) (*SavedPath, error) {
	p := &SavedPath{Path: filepath.Clean(planned.Path), IsDestroyed: planned.IsDestroyed, isSupervised: v.isSupervised}
	if v.visited[p.Path] {
		return nil, nil
	}
	v.visited[p.Path] = true
	var inlineContent []byte
	var err error
	p.Before, err = statPath(p.Path)
	// Until the content has been read, only the plan can show that git holds it.
	isInGit := planned.ObjectID != "" && !v.objects.isExcluded(planned.Repository)
	p.isOnlyCopy = !isInGit && (err != nil || p.Before.Size > 0)
	if p.Before.Kind == File || p.Before.Kind == Directory {
		p.xattrs = readXattrs(p.Path)
	}
	switch {
	case err != nil:
		return p, err
	case p.Before.Kind == Special:
		return nil, nil
	case p.Before.Kind == Symlink:
		p.isOnlyCopy = !isInGit && !v.objects.hasBlob(ctx, p.Path, strings.NewReader(p.Before.LinkTarget), int64(len(p.Before.LinkTarget)))
	case p.Before.Kind == File && tryLink != nil && tryLink(p):
		return p, nil
	case p.Before.Kind == File:
		if isInGit {
			p.location = location{storage: storedInGit, name: planned.ObjectID, repository: planned.Repository}
		}
		if inlineContent, err = v.saveFile(ctx, p, p.Path); err != nil {
			return p, err
		}
	}
	err = v.segment.appendRecord(record{recordType: savedPathRecord, path: *p}, inlineContent)
	if p.Before.Kind == Absent || p.Before.Kind == Directory {
		return nil, err
	}
	return p, err
}

// saveFile stores the content of p, which it reads from source. It returns the content if that
// belongs after p's record. A small file is copied even if git holds it, because that is nearly
// free and survives the repository.
func (v *saver) saveFile(ctx context.Context, p *SavedPath, source string) (inlineContent []byte, _ error) {
	size, isInGit := p.Before.Size, p.location.storage == storedInGit
	if size > v.remainingBytes {
		if isInGit {
			return nil, nil
		}
		return nil, fmt.Errorf("%w: it has %d bytes, and one call may save %d in all (half of snapshots.max_mb)", ErrTooLarge, size, v.store.limits.maxCallBytes())
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := openReadOnly(source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content io.ReaderAt = file
	if size <= maxInlineSize {
		v.content = slices.Grow(v.content[:0], int(size))[:size]
		if _, err := file.ReadAt(v.content, 0); err != nil {
			return nil, fmt.Errorf("read %s: %w", source, err)
		}
		content = bytes.NewReader(v.content)
	}
	if p.Before.digest, err = hashBlob(ctx, sha256.New(), content, size); err != nil {
		return nil, err
	}
	p.isOnlyCopy = p.isOnlyCopy && p.IsDestroyed && !v.objects.hasBlob(ctx, p.Path, content, size)
	v.hasOnlyCopy = v.hasOnlyCopy || p.isOnlyCopy
	v.detectDatabase(p, content)
	switch {
	case v.segment.err != nil:
		return nil, v.segment.err
	case size <= maxRawSize:
		v.remainingBytes -= size
		p.location = location{storage: storedRaw}
		return v.content, nil
	case size <= maxInlineSize:
		v.remainingBytes -= size
		p.location = location{storage: storedInline}
		return v.compressInline(), nil
	case isInGit:
		return nil, nil
	}
	v.remainingBytes -= size
	return nil, v.storeObject(ctx, p, file)
}

// detectDatabase sets p.isDatabase, and queues the files that must be saved with p.
func (v *saver) detectDatabase(p *SavedPath, content io.ReaderAt) {
	if p.isDatabase = isDatabaseFile(p.Path, content); p.isDatabase {
		v.pendingDatabaseFiles = append(v.pendingDatabaseFiles, listDatabaseFiles(p.Path)...)
	} else if database, ok := cutSidecarSuffix(p.Path); ok {
		v.pendingDatabaseFiles = append(v.pendingDatabaseFiles, database)
	}
}

// saveDatabaseFiles saves the queued files, and records which of them are absent. One that cannot
// be saved has no record, and undo then treats it as someone else's change.
func (v *saver) saveDatabaseFiles(ctx context.Context) {
	for i := 0; i < len(v.pendingDatabaseFiles); i++ { // savePath may append
		_, _ = v.savePath(ctx, PlannedPath{Path: v.pendingDatabaseFiles[i]}, nil)
	}
	v.pendingDatabaseFiles = nil
}

// addWorktreeMetadata returns paths and, for each linked worktree whose .git file is destroyed,
// its directory in the main repository, without which a restored worktree does not work.
func addWorktreeMetadata(paths []PlannedPath) []PlannedPath {
	expanded := slices.Clip(paths)
	for _, planned := range paths {
		if !planned.IsDestroyed || filepath.Base(planned.Path) != ".git" {
			continue
		}
		root := filepath.Dir(planned.Path)
		gitDir := worktree.FindAdminDir(root)
		if filepath.Base(filepath.Dir(gitDir)) != "worktrees" || worktree.FindCommonDir(root) == gitDir {
			continue
		}
		_ = filepath.WalkDir(gitDir, func(path string, _ fs.DirEntry, err error) error {
			if !errors.Is(err, fs.ErrNotExist) && filepath.Ext(path) != ".lock" {
				expanded = append(expanded, PlannedPath{Path: path})
			}
			return nil
		})
	}
	return expanded
}
