package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"example.com/gatehouse/internal/text/atomicfile"
)

// maxSettingsBytes bounds memory use. It is far above the size of any real settings file.
const maxSettingsBytes = 8 << 20

// A Change is a planned write or deletion of one file.
type Change struct {
	Path string
	// oldContent and newContent are nil if the file does not exist.
	oldContent, newContent []byte
	// If isLink is set, Path becomes a symbolic link to linkTarget, or is removed if that is "".
	isLink     bool
	linkTarget string
}

// readSettings returns nil for a file that does not exist.
func readSettings(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("%s is a link to %s, which does not exist", path, target)
		}
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxSettingsBytes:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxSettingsBytes>>20)
	}
	return os.ReadFile(path)
}

func (c Change) isNoOp() bool {
	return bytes.Equal(c.oldContent, c.newContent) && (c.oldContent == nil) == (c.newContent == nil)
}

// Diff formats the change as a unified diff.
func (c Change) Diff() string {
	if c.isLink && c.linkTarget == "" {
		return fmt.Sprintf("remove link %s\n", c.Path)
	} else if c.isLink {
		return fmt.Sprintf("link %s -> %s\n", c.Path, c.linkTarget)
	}
	getDiffLabel := func(content []byte) string {
		if content == nil {
			return os.DevNull
		}
		return c.Path
	}
	_, body, _ := bytes.Cut(diff.Diff(getDiffLabel(c.oldContent), c.oldContent, getDiffLabel(c.newContent), c.newContent), []byte("\n"))
	return strings.ReplaceAll(string(body), "\r\n", "\n")
}

// Apply applies the change atomically. It preserves symlinks, and the file's mode and owner.
func (c Change) Apply() error {
	if c.isLink {
		return replaceLink(c.Path, c.linkTarget)
	}
	currentContent, err := readSettings(c.Path)
	if err != nil {
		return err
	}
	if !bytes.Equal(currentContent, c.oldContent) {
		return fmt.Errorf("%s was modified concurrently; try again", c.Path)
	}
	if c.newContent == nil {
		return c.removeFile()
	}
	if c.oldContent == nil {
		if err := os.MkdirAll(filepath.Dir(c.Path), 0o755); err != nil {
			return err
		}
		return atomicfile.Write(c.Path, c.newContent, 0o644)
	}
	path, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		return err
	}
	oldInfo, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(path, c.newContent, oldInfo.Mode().Perm()); err != nil {
		return err
	}
	return restoreOwner(path, oldInfo)
}

// removeFile deletes c.Path, and any parent directories left empty within the plugin's
// directory.
func (c Change) removeFile() error {
	if err := os.Remove(c.Path); err != nil {
		return err
	}
	for dir := filepath.Dir(c.Path); strings.Contains(filepath.ToSlash(dir)+"/", "/plugins/"+hookName+"/"); dir = filepath.Dir(dir) {
		_ = os.Remove(dir) // fails, as intended, if dir is not empty
	}
	return nil
}
