package snapshot

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"example.com/gatehouse/internal/state/worktree"
)

// An objectFinder looks up blobs in repositories' object directories, without starting git. Every
// failure reads as "not found", which only makes content count as the only copy.
type objectFinder struct {
	// byDir caches findDatabase. A nil value means that no usable repository contains the key.
	byDir map[string]*objectDatabase
}

// excludeRepository makes the work tree root hold nothing, because the call may delete it.
func (f *objectFinder) excludeRepository(root string) { f.setDatabase(root, nil) }

func (f *objectFinder) isExcluded(root string) bool {
	return f.findDatabase(filepath.Clean(root)) == nil
}

func (f *objectFinder) setDatabase(dir string, db *objectDatabase) {
	if f.byDir == nil {
		f.byDir = map[string]*objectDatabase{}
	}
	f.byDir[dir] = db
}

// hasBlob reports whether the repository that contains path has the first size bytes of content.
func (f *objectFinder) hasBlob(ctx context.Context, path string, content io.ReaderAt, size int64) bool {
	db := f.findDatabase(filepath.Dir(path))
	if db == nil {
		return false
	}
	h := sha1.New()
	if db.usesSHA256 {
		h = sha256.New()
	}
	id, err := hashBlob(ctx, h, content, size)
	return err == nil && db.hasObject(id)
}

func (f *objectFinder) findDatabase(dir string) *objectDatabase {
	db, isCached := f.byDir[dir]
	if isCached {
		return db
	}
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
		gitDir := worktree.FindCommonDir(dir)
		config := strings.Join(strings.Fields(strings.ToLower(readSmallFile(filepath.Join(gitDir, "config")))), "")
		db = &objectDatabase{dir: filepath.Join(gitDir, "objects"), usesSHA256: strings.Contains(config, "objectformat=sha256")}
	} else if parent := filepath.Dir(dir); parent != dir {
		db = f.findDatabase(parent)
	}
	f.setDatabase(dir, db)
	return db
}

func (f *objectFinder) close() {
	for _, db := range f.byDir {
		if db != nil {
			for _, index := range db.packIndexes {
				_ = index.Close()
			}
			db.packIndexes = nil
		}
	}
}

// readSmallFile returns the first 4 KiB of the file at path, or "".
func readSmallFile(path string) string {
	file, err := openReadOnly(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	var data [4096]byte
	length, _ := file.ReadAt(data[:], 0)
	return string(data[:length])
}

// An objectDatabase is a repository's objects directory.
type objectDatabase struct {
	dir        string
	usesSHA256 bool
	// packIndexes is nil until a lookup misses the loose objects.
	packIndexes []*os.File
}

func (db *objectDatabase) hasObject(id string) bool {
	if _, err := os.Lstat(filepath.Join(db.dir, id[:2], id[2:])); err == nil {
		return true
	}
	if db.packIndexes == nil {
		db.packIndexes = []*os.File{}
		entries, _ := os.ReadDir(filepath.Join(db.dir, "pack"))
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".idx" {
				if index, err := os.OpenFile(filepath.Join(db.dir, "pack", entry.Name()), readFlags, 0); err == nil {
					db.packIndexes = append(db.packIndexes, index)
				}
			}
		}
	}
	rawID, _ := hex.DecodeString(id)
	for _, index := range db.packIndexes {
		if searchPackIndex(index, rawID) {
			return true
		}
	}
	return false
}

// searchPackIndex reports whether a version 2 pack index lists id. As gitformat-pack(5) describes,
// the header is followed by 256 cumulative counts by first byte, and then by the sorted ids.
func searchPackIndex(index io.ReaderAt, id []byte) bool {
	const signature = "\xfftOc\x00\x00\x00\x02"
	var header [len(signature) + 256*4]byte
	if _, err := index.ReadAt(header[:], 0); err != nil || string(header[:len(signature)]) != signature {
		return false
	}
	counts := header[len(signature):]
	start, end := int64(0), int64(binary.BigEndian.Uint32(counts[int(id[0])*4:]))
	if id[0] > 0 {
		start = int64(binary.BigEndian.Uint32(counts[int(id[0]-1)*4:]))
	}
	candidate := make([]byte, len(id))
	_, isFound := sort.Find(int(max(end-start, 0)), func(i int) int {
		if _, err := index.ReadAt(candidate, int64(len(header))+(start+int64(i))*int64(len(id))); err != nil {
			return -1
		}
		return bytes.Compare(id, candidate)
	})
	return isFound
}
