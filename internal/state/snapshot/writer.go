package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A Writer adds paths to a call's snapshot just before a supervised process changes them. It
// saves each path once, also if it is absent, so what the call itself creates is never copied.
// Paths are as in [PlannedPath]. A Writer is safe for concurrent use.
type Writer struct {
	store *Store
	call  Call

	mu sync.Mutex
	// saver is nil until the first path is saved.
	saver *saver
	// links holds the files that are saved as hard links and not yet compressed.
	links map[inode]*SavedPath
	// writebackTimer is set while the segment has data that is not being written to the disk.
	writebackTimer *time.Timer
}

// writebackDelay batches the saves of a running command. It is well below the five seconds after
// which ext4 makes a deletion durable.
const writebackDelay = 500 * time.Millisecond

// An inode identifies a file under all of its names.
type inode struct{ device, number uint64 }

// NewWriter returns a Writer for call, which may have a snapshot already. It does no I/O. After
// [Writer.Flush] or [Writer.Close], call [Store.Complete].
func (s *Store) NewWriter(call Call) *Writer {
	return &Writer{store: s, call: call, links: map[inode]*SavedPath{}}
}

// SaveBeforeUnlink saves path before it is unlinked, renamed, or replaced by a rename. A large file
// that nothing else can write to is saved as a hard link. Errors are as for [Store.Save].
func (w *Writer) SaveBeforeUnlink(path string) error {
	return w.savePath(filepath.Clean(path), w.linkFile)
}

// SaveBeforeWrite saves path before it is created, opened for writing or truncated. Errors are as
// for [Store.Save].
func (w *Writer) SaveBeforeWrite(path string) error {
	return w.savePath(filepath.Clean(path), nil)
}

// SaveBeforeChmod saves path before it is given another mode. It leaves half of the call's size
// limit for content that is destroyed, and returns ErrTooLarge beyond that.
func (w *Writer) SaveBeforeChmod(path string) error {
	state, err := statPath(path)
	if err != nil {
		return err
	}
	w.mu.Lock()
	isTooLarge := state.Size > w.openSaver().remainingBytes-w.store.limits.maxCallBytes()/2
	w.mu.Unlock()
	if isTooLarge {
		return ErrTooLarge
	}
	return w.SaveBeforeWrite(path)
}

func (w *Writer) openSaver() *saver {
	if w.saver == nil {
		w.saver = w.store.newSaver(w.call)
		w.saver.isSupervised = true
	}
	return w.saver
}

func (w *Writer) scheduleWriteback() {
	if w.writebackTimer == nil && w.saver.hasOnlyCopy {
		w.writebackTimer = time.AfterFunc(writebackDelay, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.writebackTimer = nil
			w.saver.startWriteback() // it has no effect after Close
		})
	}
}

// savePath saves path unless it has been visited. tryLink is nil if the file is about to be written to.
func (w *Writer) savePath(path string, tryLink func(*SavedPath) bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.openSaver()
	defer w.scheduleWriteback()
	if tryLink == nil {
		if err := w.detachLink(path); err != nil {
			return &UnsavedError{Names: []string{path}, Err: err}
		}
	}
	ctx := context.Background()
	p, err := w.saver.savePath(ctx, PlannedPath{Path: path, IsDestroyed: true}, tryLink)
	w.saver.saveDatabaseFiles(ctx)
	if err = cmp.Or(err, w.saver.segment.flush()); err != nil && p != nil {
		delete(w.saver.visited, path) // a retry must not appear to succeed
		if p.isOnlyCopy {
			return &UnsavedError{Names: []string{path}, Err: err}
		}
	}
	return err
}

// minLinkSize is the size below which copying a file is faster than linking it and reading it later.
const minLinkSize = 8 << 10

// linkFile saves the file p as a hard link if that is a true copy, and reports whether it did.
func (w *Writer) linkFile(p *SavedPath) bool {
	v, size := w.saver, p.Before.Size
	if v.segment.err != nil || size < minLinkSize || size > v.remainingBytes {
		return false
	}
	file, err := os.OpenFile(p.Path, readFlags, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	name := fmt.Sprintf("%016x.link", rand.Uint64())
	info, err := file.Stat()
	if err != nil || !isExclusive(file, info) || os.Link(p.Path, filepath.Join(v.dir, name)) != nil {
		return false
	}
	p.location = location{storage: storedLink, name: name}
	v.detectDatabase(p, file)
	if cmp.Or(v.segment.appendRecord(record{recordType: savedPathRecord, path: *p}, nil), v.segment.flush()) != nil {
		_ = os.Remove(filepath.Join(v.dir, name))
		return false
	}
	w.links[readInode(info)] = p
	v.remainingBytes -= size
	return true
}

// detachLink replaces the hard link to the file at path, if there is one, with a copy. A file
// outlives SaveBeforeUnlink if it was renamed, or if the unlink failed.
func (w *Writer) detachLink(path string) error {
	if len(w.links) == 0 {
		return nil
	}
	if info, err := os.Lstat(path); err == nil && w.links[readInode(info)] != nil {
		return w.compressLinks([]inode{readInode(info)})
	}
	return nil
}

// compressLinks replaces hard links with compressed copies. Each new record supersedes the
// link's, and is written before the link is removed.
func (w *Writer) compressLinks(inodes []inode) error {
	v := w.saver
	var errs []error
	var compressed []inode
	for _, key := range inodes {
		p := *w.links[key]
		v.remainingBytes += p.Before.Size
		inlineContent, err := v.saveFile(context.Background(), &p, filepath.Join(v.dir, p.location.name))
		if err == nil {
			err = v.segment.appendRecord(record{recordType: savedPathRecord, path: p}, inlineContent)
		}
		if errs = append(errs, err); err == nil {
			compressed = append(compressed, key)
		}
	}
	if err := v.segment.flush(); err != nil {
		return err
	}
	v.startWriteback() // the links, which are durable, are about to be removed
	for _, key := range compressed {
		_ = os.Remove(filepath.Join(v.dir, w.links[key].location.name)) // pruning removes it otherwise
		delete(w.links, key)
	}
	return errors.Join(errs...)
}

// Flush compresses the files that are saved as hard links. Call it before anything that is not
// supervised can write to a file that was renamed.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.links) == 0 {
		return nil
	}
	return w.compressLinks(slices.Collect(maps.Keys(w.links)))
}

// Close flushes w and releases its files.
func (w *Writer) Close() error {
	err := w.Flush()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.saver == nil {
		return err
	}
	w.saver.objects.close()
	return errors.Join(err, w.saver.close())
}
