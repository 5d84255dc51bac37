//go:build !unix

package snapshot

import (
	"io/fs"
	"os"
	"path/filepath"
)

const readFlags = os.O_RDONLY

func readOwner(fs.FileInfo) (uid, gid int) { return -1, -1 }

// startWriteback writes file to the disk.
func startWriteback(file *os.File) {
	_ = file.Sync() // the delayed write remains
}

type readOnlyFile struct{ *os.File }

func openReadOnly(path string) (readOnlyFile, error) {
	file, err := os.Open(path)
	return readOnlyFile{file}, err
}

func (f readOnlyFile) openEntry(name string) (readOnlyFile, error) {
	return openReadOnly(filepath.Join(f.Name(), name))
}

func (f readOnlyFile) listNames() ([]string, error) { return f.Readdirnames(0) }
