//go:build !windows

package atomicfile

import (
	"io/fs"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces the file at path. An existing file keeps its permissions.
func Write(path string, data []byte, perm fs.FileMode) error {
	// renameio prefers the system's temporary directory, where a sandboxed command could open the
	// file before the rename, and write to it afterwards.
	return renameio.WriteFile(path, data, perm, renameio.WithTempDir(filepath.Dir(path)))
}
