//go:build unix

package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// readFlags keep an open from following a link or blocking on a pipe that replaced the file.
const readFlags = os.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func readOwner(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// A readOnlyFile is a descriptor. For a small file, registering an [os.File] with the runtime's
// poller and finalizers takes a quarter of the time to read it.
type readOnlyFile int

// retryInterrupted repeats call while it fails with EINTR, as it can on a network file system.
func retryInterrupted(call func() (int, error)) (int, error) {
	for {
		if result, err := call(); !errors.Is(err, syscall.EINTR) {
			return result, err
		}
	}
}

// openReadOnly opens path with readFlags and, if the user owns it, leaves its access time unchanged.
func openReadOnly(path string) (readOnlyFile, error) {
	return readOnlyFile(unix.AT_FDCWD).openEntry(path)
}

// openEntry is openReadOnly for a path that is relative to the directory f.
func (f readOnlyFile) openEntry(path string) (readOnlyFile, error) {
	fd, err := retryInterrupted(func() (int, error) {
		fd, err := unix.Openat(int(f), path, readFlags|syscall.O_CLOEXEC|noAccessTimeFlag, 0)
		if errors.Is(err, syscall.EPERM) {
			return unix.Openat(int(f), path, readFlags|syscall.O_CLOEXEC, 0)
		}
		return fd, err
	})
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return readOnlyFile(fd), nil
}

// ReadAt implements [io.ReaderAt] for a regular file, of which only the end makes a read short.
func (f readOnlyFile) ReadAt(buffer []byte, offset int64) (int, error) {
	length, err := retryInterrupted(func() (int, error) { return syscall.Pread(int(f), buffer, offset) })
	if err == nil && length < len(buffer) {
		err = io.EOF
	}
	return max(length, 0), err
}

func (f readOnlyFile) Close() error { return syscall.Close(int(f)) }

// listNames returns the names in the directory f, in any order.
func (f readOnlyFile) listNames() (names []string, _ error) {
	var buffer [4096]byte
	for {
		length, err := retryInterrupted(func() (int, error) { return syscall.ReadDirent(int(f), buffer[:]) })
		if err != nil {
			return nil, os.NewSyscallError("readdirent", err)
		} else if length == 0 {
			return names, nil
		}
		_, _, names = syscall.ParseDirent(buffer[:length], -1, names)
	}
}
