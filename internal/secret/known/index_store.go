package known

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// indexDirName is the directory of the indexes under [Sources.StateDir], and their format version.
	indexDirName = "secret-files-v1"
	// maxIdle is the age at which an index file is deleted. Its workspace may no longer exist.
	maxIdle = 30 * 24 * time.Hour
	// maxMemoryIndexes bounds the workspaces in a [MemoryIndexes].
	maxMemoryIndexes = 256
)

// An indexStore keeps one encoded index per workspace.
type indexStore interface {
	open(workspace string) (io.ReadCloser, error)
	// write is atomic, so that a concurrent call reads a whole index.
	write(workspace string, content []byte) error
	// deleteIdle is called before an index is added.
	deleteIdle()
}

func (s Sources) selectIndexStore() indexStore {
	switch {
	case s.StateDir != "":
		return indexFiles(filepath.Join(s.StateDir, indexDirName))
	case s.Memory != nil:
		return s.Memory
	}
	return new(MemoryIndexes)
}

// indexFiles is the path of a directory with one file per index.
type indexFiles string

func (dir indexFiles) buildPath(workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return filepath.Join(string(dir), hex.EncodeToString(sum[:16]))
}

func (dir indexFiles) open(workspace string) (io.ReadCloser, error) {
	return os.OpenFile(dir.buildPath(workspace), readFlags, 0)
}

func (dir indexFiles) write(workspace string, content []byte) error {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(string(dir), "tmp-")
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), dir.buildPath(workspace))
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// deleteIdle also deletes the temporary files of killed writers.
func (dir indexFiles) deleteIdle() {
	entries, _ := os.ReadDir(string(dir)) // a failure is retried for the next new workspace
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > maxIdle {
			_ = os.Remove(filepath.Join(string(dir), entry.Name()))
		}
	}
}

// MemoryIndexes holds the indexes of a process that keeps nothing on disk. The zero value is
// ready to use, and it is safe for concurrent use.
type MemoryIndexes struct {
	mu          sync.RWMutex
	byWorkspace map[string][]byte
}

func (m *MemoryIndexes) open(workspace string) (io.ReadCloser, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	content, ok := m.byWorkspace[workspace]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

func (m *MemoryIndexes) write(workspace string, content []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byWorkspace == nil {
		m.byWorkspace = map[string][]byte{}
	}
	m.byWorkspace[workspace] = content
	return nil
}

func (m *MemoryIndexes) deleteIdle() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.byWorkspace) >= maxMemoryIndexes {
		clear(m.byWorkspace)
	}
}
