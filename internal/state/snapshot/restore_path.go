package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// ownerPermissions is added to a directory's mode while its contents are restored.
const ownerPermissions fs.FileMode = 0o700

var errChangedDuringUndo = errors.New("changed after the undo was planned")

// A pathRestorer writes saved paths. Each operation is relative to an open parent directory that
// was reached without following a symbolic link.
type pathRestorer struct {
	// parent is the directory at parentPath, kept open for the next path.
	parent     *os.Root
	parentPath string
	// restrictedDirs are the restored directories whose final mode lacks ownerPermissions.
	restrictedDirs []*SavedPath
}

func (r *pathRestorer) close() {
	if r.parent != nil {
		_ = r.parent.Close()
		r.parent = nil
	}
}

func (r *pathRestorer) openParent(path string) (err error) {
	if dir := filepath.Dir(path); r.parent == nil || r.parentPath != dir {
		r.close()
		r.parent, err = openDirNoFollow(dir)
		r.parentPath = dir
	}
	return err
}

// openDirNoFollow opens dir, creating what is missing. It fails if any element is a symbolic link.
func openDirNoFollow(dir string) (*os.Root, error) {
	if filepath.Dir(dir) == dir {
		return os.OpenRoot(dir)
	}
	name, lstat, open := dir, os.Lstat, os.OpenRoot
	parent, err := openDirNoFollow(filepath.Dir(dir))
	if err == nil {
		defer parent.Close()
		name, lstat, open = filepath.Base(dir), parent.Lstat, parent.OpenRoot
		if _, err := lstat(name); isNotExist(err) {
			_ = parent.Mkdir(name, 0o777) // a failure is reported below
		}
	} else if resolved, _ := filepath.EvalSymlinks(dir); !errors.Is(err, fs.ErrPermission) || resolved != dir {
		// A parent that can be searched and not read, as /home often is, is passed by name.
		return nil, err
	}
	expected, err := lstat(name)
	if err != nil {
		return nil, err
	}
	if !expected.IsDir() {
		return nil, fmt.Errorf("%s is not a directory", dir)
	}
	root, err := open(name)
	if err != nil {
		return nil, err
	}
	if actual, err := root.Stat("."); err != nil || !os.SameFile(expected, actual) {
		_ = root.Close()
		return nil, fmt.Errorf("%s: %w", dir, errChangedDuringUndo)
	}
	return root, nil
}

func isEmptyDir(path string) bool {
	dir, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// formatTemporaryName returns the name under which path is staged. It depends only on path, so
// that a repeated undo removes what a killed one left.
func formatTemporaryName(path string) string {
	digest := sha256.Sum256([]byte(path))
	return fmt.Sprintf(".gatehouse-undo-%x", digest[:8])
}

// restoreGroup restores one path, or a database followed by its sidecars. Everything is staged and
// verified before anything is replaced.
func (r *pathRestorer) restoreGroup(ctx context.Context, group []PathRestore) (err error) {
	if err := cmp.Or(ctx.Err(), r.openParent(group[0].Saved.Path)); err != nil {
		return err
	}
	defer func() {
		for _, restore := range group {
			if err != nil {
				_ = r.parent.Remove(formatTemporaryName(restore.Saved.Path))
			}
		}
	}()
	for _, restore := range group {
		if err := r.stage(ctx, restore); err != nil {
			return err
		}
	}
	for _, restore := range group {
		if err := r.verifyUnchanged(restore); err != nil {
			return err
		}
	}
	// The restored database must never be next to another version's log, even after a crash.
	for _, sidecar := range group[1:] {
		if err := r.parent.Remove(filepath.Base(sidecar.Saved.Path)); err != nil && !isNotExist(err) {
			return err
		}
	}
	for _, restore := range group {
		if err := r.commit(restore); err != nil {
			return err
		}
	}
	return nil
}

// stage creates the saved path under its temporary name.
func (r *pathRestorer) stage(ctx context.Context, restore PathRestore) error {
	saved, name := restore.Saved.Before, formatTemporaryName(restore.Saved.Path)
	_ = r.parent.Remove(name)
	switch {
	case restore.isModeOnly():
	case saved.Kind == File:
		return r.stageFile(ctx, restore, name)
	case saved.Kind == Symlink:
		if err := r.parent.Symlink(saved.LinkTarget, name); err != nil {
			return err
		}
		_ = r.parent.Lchown(name, saved.uid, saved.gid) // as in stageFile
	case saved.Kind == Directory && restore.Current.Kind != Directory:
		return r.stageDir(restore.Saved, name)
	}
	return nil
}

func (r *pathRestorer) stageDir(saved *SavedPath, name string) error {
	if err := r.parent.Mkdir(name, ownerPermissions); err != nil {
		return err
	}
	dir, err := r.parent.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = dir.Chown(saved.Before.uid, saved.Before.gid) // as in stageFile
	return cmp.Or(writeXattrs(dir, saved.xattrs), r.parent.Chmod(name, saved.Before.Mode|ownerPermissions))
}

func (r *pathRestorer) stageFile(ctx context.Context, restore PathRestore, name string) error {
	file, err := r.parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	saved := restore.Saved.Before
	if err := restore.Snapshot.CopyContent(ctx, file, restore.Saved); err != nil {
		return errors.Join(err, file.Close())
	}
	if file.Chown(saved.uid, saved.gid) != nil {
		// Only root can give a file away, and the file must not run as its new owner.
		saved.Mode &^= fs.ModeSetuid | fs.ModeSetgid
	}
	err = cmp.Or(writeXattrs(file, restore.Saved.xattrs), file.Chmod(saved.Mode))
	if restore.Current.Kind != Absent {
		// A replaced file keeps the current time, so that build tools notice the change.
		return errors.Join(err, file.Sync(), file.Close())
	}
	return errors.Join(err, file.Close(), r.parent.Chtimes(name, time.Time{}, time.Unix(0, saved.modTime)))
}

// verifyUnchanged fails if the path is not as it was when the undo was planned.
func (r *pathRestorer) verifyUnchanged(restore PathRestore) error {
	var actual State
	if info, err := r.parent.Lstat(filepath.Base(restore.Saved.Path)); err == nil {
		actual = newState(info)
	} else if !isNotExist(err) {
		return err
	}
	if expected := restore.Current; actual.Kind != expected.Kind || actual.Kind != Directory && (actual.Size != expected.Size || actual.modTime != expected.modTime) {
		return errChangedDuringUndo
	}
	return nil
}

// commit moves the staged path to its name.
func (r *pathRestorer) commit(restore PathRestore) error {
	saved, name := restore.Saved.Before, filepath.Base(restore.Saved.Path)
	isDir, wasDir := saved.Kind == Directory, restore.Current.Kind == Directory
	if isDir && saved.Mode&ownerPermissions != ownerPermissions {
		r.restrictedDirs = append(r.restrictedDirs, restore.Saved)
	}
	switch {
	case saved.Kind == Absent:
		return nil
	case restore.isModeOnly():
		return r.parent.Chmod(name, saved.Mode)
	case isDir && wasDir:
		return r.parent.Chmod(name, saved.Mode|ownerPermissions)
	case isDir != wasDir && restore.Current.Kind != Absent:
		if err := r.parent.Remove(name); err != nil && !isNotExist(err) {
			return err
		}
	}
	return r.parent.Rename(formatTemporaryName(restore.Saved.Path), name)
}

func (r *pathRestorer) restoreFinalMode(dir *SavedPath) error {
	root, err := openDirNoFollow(dir.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Chmod(".", dir.Before.Mode)
}
