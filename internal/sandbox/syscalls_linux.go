//go:build linux && (amd64 || arm64)

package sandbox

import "golang.org/x/sys/unix"

// An operation is a class of system calls on paths.
type operation int

const (
	opOpen operation = iota
	opTruncate
	opMkdir
	opMknod
	opSymlink
	opLink
	opUnlink
	opRename
	opSetAttributes
)

// An argPosition is the one-based position of a system call's argument.
type argPosition int

const noArg argPosition = 0

func (p argPosition) index() int { return int(p) - 1 }

// A fileSyscall gives the argument layout of a system call that can change a file.
type fileSyscall struct {
	number    uint32
	operation operation
	// dir and path locate the target. Without path, dir is the target's descriptor.
	dir, path argPosition
	// sourceDir and source locate the existing file of a rename or link, or a symlink's text.
	sourceDir, source argPosition
	flags             argPosition
	// value is a mode or a length.
	value argPosition
	// impliedFlags are the flags of the equivalent *at call.
	impliedFlags int
}

func listFileSyscalls() []fileSyscall {
	return append(listLegacySyscalls(), []fileSyscall{
		{number: unix.SYS_OPENAT, operation: opOpen, dir: 1, path: 2, flags: 3, value: 4},
		{number: unix.SYS_TRUNCATE, operation: opTruncate, path: 1, value: 2},
		{number: unix.SYS_MKDIRAT, operation: opMkdir, dir: 1, path: 2, value: 3},
		{number: unix.SYS_MKNODAT, operation: opMknod, dir: 1, path: 2, value: 3},
		{number: unix.SYS_SYMLINKAT, operation: opSymlink, source: 1, dir: 2, path: 3},
		{number: unix.SYS_LINKAT, operation: opLink, sourceDir: 1, source: 2, dir: 3, path: 4, flags: 5},
		{number: unix.SYS_UNLINKAT, operation: opUnlink, dir: 1, path: 2, flags: 3},
		{number: unix.SYS_RENAMEAT, operation: opRename, sourceDir: 1, source: 2, dir: 3, path: 4},
		{number: unix.SYS_RENAMEAT2, operation: opRename, sourceDir: 1, source: 2, dir: 3, path: 4, flags: 5},
		{number: unix.SYS_FCHMOD, operation: opSetAttributes, dir: 1, value: 2},
		{number: unix.SYS_FCHMODAT, operation: opSetAttributes, dir: 1, path: 2, value: 3},
		{number: unix.SYS_FCHMODAT2, operation: opSetAttributes, dir: 1, path: 2, value: 3, flags: 4},
		{number: unix.SYS_FCHOWN, operation: opSetAttributes, dir: 1},
		{number: unix.SYS_FCHOWNAT, operation: opSetAttributes, dir: 1, path: 2, flags: 5},
		{number: unix.SYS_UTIMENSAT, operation: opSetAttributes, dir: 1, path: 2, flags: 4},
		{number: unix.SYS_SETXATTR, operation: opSetAttributes, path: 1},
		{number: unix.SYS_LSETXATTR, operation: opSetAttributes, path: 1, impliedFlags: unix.AT_SYMLINK_NOFOLLOW},
		{number: unix.SYS_FSETXATTR, operation: opSetAttributes, dir: 1},
		{number: unix.SYS_REMOVEXATTR, operation: opSetAttributes, path: 1},
		{number: unix.SYS_LREMOVEXATTR, operation: opSetAttributes, path: 1, impliedFlags: unix.AT_SYMLINK_NOFOLLOW},
		{number: unix.SYS_FREMOVEXATTR, operation: opSetAttributes, dir: 1},
	}...)
}
