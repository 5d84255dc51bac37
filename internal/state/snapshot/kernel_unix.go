//go:build unix && !linux

package snapshot

import (
	"os"
	"syscall"
)

const noAccessTimeFlag = 0

// startWriteback sends file to the disk. Unlike [os.File.Sync] on macOS, it does not also wait for
// the disk's own cache.
func startWriteback(file *os.File) {
	_ = syscall.Fsync(int(file.Fd())) // the delayed write remains
}
