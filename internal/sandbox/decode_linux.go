//go:build linux && (amd64 || arm64)

package sandbox

import (
	"golang.org/x/sys/unix"
)

// A fileCall is a decoded system call on a path.
type fileCall struct {
	*notification
	operation operation
	target    resolvedPath
	// source is the existing file of a rename or link, and linkText a new symlink's content.
	source   resolvedPath
	linkText string
	flags    int
	value    uint64
	hasValue bool
}

func (s *supervisor) decodeFileCall(n *notification, layout fileSyscall) (*fileCall, error) {
	call := &fileCall{notification: n, operation: layout.operation, flags: layout.impliedFlags}
	if layout.flags != noArg {
		call.flags = int(int32(n.args[layout.flags.index()]))
	}
	if call.hasValue = layout.value != noArg; call.hasValue {
		call.value = n.args[layout.value.index()]
	}
	resolveArg := func(dir, name argPosition, followLast, mayBeEmpty bool) (resolved resolvedPath, err error) {
		dirFD, text := unix.AT_FDCWD, ""
		if dir != noArg {
			dirFD = int(int32(n.args[dir.index()]))
		}
		// futimens passes a null path.
		if name != noArg && (n.args[name.index()] != 0 || call.operation != opSetAttributes) {
			if text, err = n.readString(n.args[name.index()]); err != nil {
				return resolved, err
			}
			if text == "" && (!mayBeEmpty || call.flags&unix.AT_EMPTY_PATH == 0) {
				return resolved, unix.ENOENT
			}
		}
		return s.resolvePath(int(n.threadID), dirFD, text, followLast)
	}
	var err error
	followLast := false
	switch call.operation {
	case opOpen:
		followLast = call.flags&unix.O_NOFOLLOW == 0 && !call.isExclusive()
	case opTruncate:
		followLast = true
	case opSetAttributes:
		followLast = call.flags&unix.AT_SYMLINK_NOFOLLOW == 0
	case opSymlink:
		call.linkText, err = n.readString(n.args[layout.source.index()])
	case opLink:
		call.source, err = resolveArg(layout.sourceDir, layout.source, call.flags&unix.AT_SYMLINK_FOLLOW != 0, true)
	case opRename:
		call.source, err = resolveArg(layout.sourceDir, layout.source, false, false)
	case opMkdir, opMknod, opUnlink:
	}
	if err == nil {
		call.target, err = resolveArg(layout.dir, layout.path, followLast, call.operation == opSetAttributes)
	}
	return call, err
}

func (c *fileCall) isExclusive() bool {
	return c.flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
}
