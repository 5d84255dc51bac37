package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// listLegacySyscalls returns the calls that predate the *at calls.
func listLegacySyscalls() []fileSyscall {
	return []fileSyscall{
		{number: unix.SYS_OPEN, operation: opOpen, path: 1, flags: 2, value: 3},
		{number: unix.SYS_CREAT, operation: opOpen, path: 1, value: 2, impliedFlags: unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC},
		{number: unix.SYS_MKDIR, operation: opMkdir, path: 1, value: 2},
		{number: unix.SYS_MKNOD, operation: opMknod, path: 1, value: 2},
		{number: unix.SYS_SYMLINK, operation: opSymlink, source: 1, path: 2},
		{number: unix.SYS_LINK, operation: opLink, source: 1, path: 2},
		{number: unix.SYS_UNLINK, operation: opUnlink, path: 1},
		{number: unix.SYS_RMDIR, operation: opUnlink, path: 1, impliedFlags: unix.AT_REMOVEDIR},
		{number: unix.SYS_RENAME, operation: opRename, source: 1, path: 2},
		{number: unix.SYS_CHMOD, operation: opSetAttributes, path: 1, value: 2},
		{number: unix.SYS_CHOWN, operation: opSetAttributes, path: 1},
		{number: unix.SYS_LCHOWN, operation: opSetAttributes, path: 1, impliedFlags: unix.AT_SYMLINK_NOFOLLOW},
		{number: unix.SYS_UTIME, operation: opSetAttributes, path: 1},
		{number: unix.SYS_UTIMES, operation: opSetAttributes, path: 1},
		{number: unix.SYS_FUTIMESAT, operation: opSetAttributes, dir: 1, path: 2},
	}
}
