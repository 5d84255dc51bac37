package atomicfile

import (
	"io/fs"
	"os"
)

// Write is [os.WriteFile], because Windows cannot rename over a file that a reader has open.
func Write(path string, data []byte, perm fs.FileMode) error { return os.WriteFile(path, data, perm) }
