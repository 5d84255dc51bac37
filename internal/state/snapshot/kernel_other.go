//go:build !linux

package snapshot

import (
	"io/fs"
	"os"
)

func readInode(fs.FileInfo) inode { return inode{} }

// isExclusive returns false on systems that cannot tell whether a file is open for writing.
func isExclusive(*os.File, fs.FileInfo) bool { return false }
