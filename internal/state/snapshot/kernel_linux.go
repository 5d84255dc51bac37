package snapshot

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const noAccessTimeFlag = unix.O_NOATIME

func readInode(info fs.FileInfo) inode {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{device: uint64(stat.Dev), number: stat.Ino} //nolint:unconvert // Dev has 32 bits on some architectures
}

// isExclusive reports whether file has one name and no writable descriptor or mapping in any
// process. The kernel grants a read lease only in the latter case; closing file releases it.
func isExclusive(file *os.File, info fs.FileInfo) bool {
	if info.Sys().(*syscall.Stat_t).Nlink != 1 {
		return false
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return err == nil
}

// startWriteback starts writing file to the disk, and does not wait. Otherwise the kernel would
// delay that for half a minute, while a deletion is durable within seconds.
func startWriteback(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // the delayed write remains
}
