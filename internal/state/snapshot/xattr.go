//go:build linux || darwin

package snapshot

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxXattrBytes bounds the extended attributes of one path, so that they fit in its record.
const maxXattrBytes = maxRecordSize / 2

// aclPrefix starts the names of the attributes that hold POSIX ACLs on Linux.
const aclPrefix = "system.posix_acl_"

// readSized calls read, which returns the size that it needs when given no buffer.
func readSized(read func(buffer []byte) (int, error)) (string, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return "", err
	} else if size > maxXattrBytes {
		return "", unix.E2BIG
	}
	buffer := make([]byte, size)
	if size, err = read(buffer); err != nil {
		return "", err
	}
	return string(buffer[:size]), nil
}

// readXattrs returns the readable extended attributes of path, or nil if they cannot be listed.
func readXattrs(path string) []xattr {
	names, err := readSized(func(buffer []byte) (int, error) { return unix.Llistxattr(path, buffer) })
	if err != nil {
		return nil
	}
	xattrs, remainingBytes := []xattr{}, maxXattrBytes
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == 0 }) {
		value, err := readSized(func(buffer []byte) (int, error) { return unix.Lgetxattr(path, name, buffer) })
		if size := len(name) + len(value); err == nil && size <= remainingBytes {
			xattrs, remainingBytes = append(xattrs, xattr{name, value}), remainingBytes-size
		}
	}
	return xattrs
}

// writeXattrs gives the new file or directory xattrs, in place of the ACLs that it inherited. It
// omits those that the user may not set, such as a security label.
func writeXattrs(file *os.File, xattrs []xattr) error {
	if xattrs == nil {
		return nil
	}
	fd := int(file.Fd())
	for _, name := range []string{aclPrefix + "access", aclPrefix + "default"} {
		_ = unix.Fremovexattr(fd, name) // most files have none
	}
	// An ACL is set last, because it can remove the write permission that the others need.
	for _, isACL := range []bool{false, true} {
		for _, x := range xattrs {
			if strings.HasPrefix(x.name, aclPrefix) != isACL {
				continue
			}
			err := unix.Fsetxattr(fd, x.name, []byte(x.value), 0)
			errno, _ := errors.AsType[unix.Errno](err)
			if err != nil && (isACL || !slices.Contains([]unix.Errno{unix.EPERM, unix.EACCES, unix.ENOTSUP, unix.EINVAL}, errno)) {
				return fmt.Errorf("set the extended attribute %s: %w", x.name, err)
			}
		}
	}
	return nil
}
