package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// A Kind is the type of what is at a path.
type Kind int

// The values of Kind, which are stored.
const (
	Absent Kind = iota
	File
	Directory
	Symlink
	// Special is a device, socket or named pipe, which is never saved.
	Special
)

// A State is what is at a path at one time.
type State struct {
	Kind Kind
	// Mode holds the permission, setuid, setgid and sticky bits.
	Mode fs.FileMode
	Size int64
	// LinkTarget is set for a Symlink.
	LinkTarget string

	// digest is a File's git blob id under SHA-256. It is empty if the content was not read.
	digest   string
	modTime  int64
	uid, gid int
}

// Equal reports whether s and other have the same type, mode and content. Content that was not
// read is compared by size and modification time.
func (s State) Equal(other State) bool { return s.Mode == other.Mode && s.hasSameContent(other) }

func (s State) hasSameContent(other State) bool {
	switch {
	case s.Kind != other.Kind || s.Size != other.Size || s.LinkTarget != other.LinkTarget:
		return false
	case s.Kind != File:
		return true
	case s.digest == "" || other.digest == "":
		return s.modTime == other.modTime
	}
	return s.digest == other.digest
}

// newState returns the State that info describes, without a digest or link target.
func newState(info fs.FileInfo) State {
	s := State{Kind: Special, Mode: info.Mode() & (fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky), modTime: info.ModTime().UnixNano()}
	s.uid, s.gid = readOwner(info)
	switch info.Mode().Type() {
	case 0:
		s.Kind, s.Size = File, info.Size()
	case fs.ModeDir:
		s.Kind = Directory
	case fs.ModeSymlink:
		s.Kind, s.Mode = Symlink, 0
	}
	return s
}

// statPath returns the State of path, without a digest.
func statPath(path string) (State, error) {
	info, err := os.Lstat(path)
	if isNotExist(err) {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	s := newState(info)
	if s.Kind == Symlink {
		s.LinkTarget, err = os.Readlink(path)
	}
	return s, err
}

func isNotExist(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// A stateReader reads the current State of paths without following any symbolic link: a path
// below a link is Absent.
type stateReader struct {
	// maxBytes is the size above which a file is not hashed.
	maxBytes int64
	// blockers caches findBlocker.
	blockers map[string]string
}

func (s *Store) newStateReader() *stateReader {
	return &stateReader{maxBytes: s.limits.maxCallBytes(), blockers: map[string]string{}}
}

// findBlocker returns dir or its ancestor that exists and is not a directory, or "".
func (r *stateReader) findBlocker(dir string) string {
	blocker, isCached := r.blockers[dir]
	if parent := filepath.Dir(dir); !isCached && parent != dir {
		if blocker = r.findBlocker(parent); blocker == "" {
			if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
				blocker = dir
			}
		}
		r.blockers[dir] = blocker
	}
	return blocker
}

func (r *stateReader) readState(ctx context.Context, path string) (State, error) {
	if r.findBlocker(filepath.Dir(path)) != "" {
		return State{}, nil
	}
	s, err := statPath(path)
	if err == nil && s.Kind == File && s.Size <= r.maxBytes {
		s.digest, _ = hashFile(ctx, path, s.Size) // an unreadable file is compared by modification time
	}
	return s, errors.Join(err, ctx.Err())
}

// newBlobHash returns h after writing the header of a git blob of size bytes to it.
func newBlobHash(h hash.Hash, size int64) hash.Hash {
	h.Write(append(strconv.AppendInt([]byte("blob "), size, 10), 0))
	return h
}

func formatDigest(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)) }

// hashBlob returns the id that h gives the first size bytes of content as a git blob.
func hashBlob(ctx context.Context, h hash.Hash, content io.ReaderAt, size int64) (string, error) {
	if err := copyExactly(ctx, newBlobHash(h, size), io.NewSectionReader(content, 0, size), size); err != nil {
		return "", err
	}
	return formatDigest(h), nil
}

// hashFile returns the digest of the first size bytes of the file at path.
func hashFile(ctx context.Context, path string, size int64) (string, error) {
	file, err := openReadOnly(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return hashBlob(ctx, sha256.New(), file, size)
}

const maxCopyBufferSize = 128 << 10

var copyBufferPool = sync.Pool{New: func() any { return new([]byte) }}

// copyExactly copies size bytes, and stops early if ctx is done.
func copyExactly(ctx context.Context, dst io.Writer, src io.Reader, size int64) error {
	pooled := copyBufferPool.Get().(*[]byte)
	defer copyBufferPool.Put(pooled)
	*pooled = slices.Grow((*pooled)[:0], int(min(size, maxCopyBufferSize)))
	buffer := (*pooled)[:cap(*pooled)]
	for remaining := size; remaining > 0; {
		chunk := buffer[:min(remaining, int64(len(buffer)))]
		if _, err := io.ReadFull(src, chunk); err != nil {
			return fmt.Errorf("read %d bytes: %w", size, err)
		}
		if _, err := dst.Write(chunk); err != nil {
			return err
		}
		if remaining -= int64(len(chunk)); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}
