package facts

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/gatehouse/internal/text/pathname"
)

// maxScriptBytes is the size of the largest script that is analyzed. Hand-written scripts
// are much smaller.
const maxScriptBytes = 1 << 20

// Disk implements machine.Disk on the local file system.
type Disk struct{}

// IsDir reports whether name resolves to a directory.
func (Disk) IsDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// Glob returns the files that pattern matches, or nil if it spans more than two directory
// levels.
func (Disk) Glob(pattern string) []string {
	const maxDepth = 2
	base, rest := doublestar.SplitPattern(pattern)
	if strings.Contains(rest, "**") || strings.Count(rest, "/") >= maxDepth {
		return nil
	}
	names, _ := doublestar.Glob(os.DirFS(base), rest, doublestar.WithFilesOnly()) // an invalid pattern matches nothing
	for i, name := range names {
		names[i] = path.Join(base, name)
	}
	return names
}

// FindGitRoot returns the nearest directory at or above dir that contains .git, or "".
func (Disk) FindGitRoot(dir string) string {
	for {
		if exists(strings.TrimSuffix(dir, "/") + "/.git") {
			return dir
		}
		parent := path.Dir(dir)
		if parent == dir || parent == "." {
			return ""
		}
		dir = parent
	}
}

// ReadScript returns the text of a script. It returns "" for a missing file, a binary, an
// oversized script for a non-shell interpreter, or a secret file, whose values must not appear in effects.
func (Disk) ReadScript(name string) (string, error) {
	if pathname.ClassifySecrecy(name) == pathname.Secret || path.Ext(name) == ".env" {
		return "", nil
	}
	const sniffBytes = 256
	head, err := readPrefix(name, sniffBytes)
	firstLine, _, _ := bytes.Cut(head, []byte("\n"))
	if err != nil || bytes.IndexByte(firstLine, 0) >= 0 {
		return "", err
	}
	text, err := readPrefix(name, maxScriptBytes+1)
	if len(text) > maxScriptBytes {
		if bytes.HasPrefix(firstLine, []byte("#!")) && !bytes.Contains(firstLine, []byte("sh")) {
			return "", nil
		}
		return "", fmt.Errorf("%s exceeds %d MiB", path.Base(name), maxScriptBytes>>20)
	}
	// Normalize the byte order mark and CRLF line endings of a script saved on Windows.
	return strings.ReplaceAll(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n", "\n"), err
}

// readPrefix returns up to limit bytes of a regular file, and nil for any other path.
func readPrefix(name string, limit int64) ([]byte, error) {
	info, err := os.Stat(name)
	if isNotExist(err) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // package os would set and clear the flag
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// lstat is [os.Lstat], and records an error that leaves the state of name unknown. A permission
// error is not recorded, because the caller's command cannot access name either.
func (ob *observation) lstat(name string) (os.FileInfo, error) {
	info, err := os.Lstat(name)
	if !isNotExist(err) && !os.IsPermission(err) {
		ob.recordError(err)
	}
	return info, err
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return !isNotExist(err)
}

// isRealDir reports whether name is a directory, and not a symbolic link to one.
func isRealDir(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}
