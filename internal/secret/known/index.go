package known

import (
	"bufio"
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxIndexAge is the age at which the index of a large workspace is refreshed.
	maxIndexAge = 55 * time.Second
	// maxSmallDirCount is the size of a workspace whose index is refreshed on every call.
	maxSmallDirCount = 32
	// refreshTimeout bounds one refresh. The next one continues with the unread directories.
	refreshTimeout = 2 * time.Second
	// timestampResolution is the interval within which a directory can change again without a new
	// modification time, on the coarsest file system.
	timestampResolution = 2 * time.Second
	// maxNamedFiles bounds the paths that are indexed only because a call named them.
	maxNamedFiles = 64
)

// An index lists the secret files of a workspace. It holds paths and modification times only.
//
// Encoded, it is four lists of NUL-terminated fields, each ended by an empty field: the refresh time
// and the directory count, files, namedFiles and dirs. The directories are last, so that a call which
// does not refresh the index reads a few bytes whatever the size of the workspace.
type index struct {
	refreshTime time.Time
	files       []string
	namedFiles  []string
	// dirs maps each directory to its modification time in nanoseconds, or to 0 if it must be
	// read again. It is nil if the index need not be refreshed.
	dirs map[string]int64
}

// listWorkspaceFiles returns the secret files of s.Workspace, namedFiles, and the files that
// earlier calls named.
func listWorkspaceFiles(s Sources, namedFiles []string) ([]string, error) {
	if s.Workspace == "" {
		return namedFiles, nil
	}
	store := s.selectIndexStore()
	x, err := readIndex(store, s.Workspace, func(x *index) bool {
		return s.Refresh || slices.ContainsFunc(namedFiles, x.isMissing)
	})
	if err != nil {
		x = &index{dirs: map[string]int64{}}
		store.deleteIdle()
	}
	if x.dirs == nil {
		return slices.Concat(x.files, x.namedFiles), nil
	}
	isChanged, err := x.refresh(s.Workspace)
	for _, file := range namedFiles {
		if x.isMissing(file) {
			x.namedFiles, isChanged = append(x.namedFiles, file), true
		}
	}
	files := slices.Concat(x.files, x.namedFiles)
	x.namedFiles = x.namedFiles[max(len(x.namedFiles)-maxNamedFiles, 0):]
	// An incomplete index would hide the files that it lacks until their directories change.
	if err == nil && (isChanged || len(x.dirs) > maxSmallDirCount) {
		_ = store.write(s.Workspace, x.encode()) // without the index, the next call walks the workspace again
	}
	return files, err
}

func (x *index) isMissing(file string) bool {
	return !slices.Contains(x.files, file) && !slices.Contains(x.namedFiles, file)
}

// refresh reads the directories under root that changed, and reports whether x changed.
func (x *index) refresh(root string) (isChanged bool, firstErr error) {
	x.refreshTime = time.Now()
	subdirsByDir, filesByDir := map[string][]string{}, map[string][]string{}
	for dir := range x.dirs {
		if dir != root {
			subdirsByDir[filepath.Dir(dir)] = append(subdirsByDir[filepath.Dir(dir)], dir)
		}
	}
	for _, file := range x.files {
		filesByDir[filepath.Dir(file)] = append(filesByDir[filepath.Dir(file)], file)
	}
	dirs, files := make(map[string]int64, len(x.dirs)), []string(nil)
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		subdirs, dirFiles := subdirsByDir[dir], filesByDir[dir]
		if dirs[dir] = x.dirs[dir]; time.Since(x.refreshTime) < refreshTimeout {
			info, err := os.Stat(dir)
			if firstErr = cmp.Or(firstErr, ignoreInaccessible(err)); err != nil {
				continue
			}
			if modTime := info.ModTime().UnixNano(); modTime != x.dirs[dir] || modTime == 0 {
				subdirs, dirFiles, err = scanDir(dir)
				firstErr = cmp.Or(firstErr, ignoreInaccessible(err))
				if dirs[dir] = modTime; x.refreshTime.Sub(info.ModTime()).Abs() < timestampResolution {
					dirs[dir] = 0
				}
			}
		}
		queue, files = append(queue, subdirs...), append(files, dirFiles...)
	}
	// A value that several files hold is named after the shallowest.
	slices.SortFunc(files, func(a, b string) int {
		if depthOrder := strings.Count(a, string(filepath.Separator)) - strings.Count(b, string(filepath.Separator)); depthOrder != 0 {
			return depthOrder
		}
		return strings.Compare(a, b)
	})
	isChanged = !slices.Equal(files, x.files) || !maps.Equal(dirs, x.dirs)
	x.files, x.dirs = files, dirs
	return isChanged, firstErr
}

// scanDir returns the subdirectories and the secret files in dir. It follows no link to a
// directory, and skips installed dependencies, whose keys are public test data.
func scanDir(dir string) (subdirs, files []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch name := filepath.Join(dir, entry.Name()); {
		case !entry.IsDir():
			if isSecretFile(name) {
				files = append(files, name)
			}
		case !slices.Contains([]string{".git", "node_modules", "site-packages", "__pycache__", ".cache"}, entry.Name()):
			subdirs = append(subdirs, name)
		}
	}
	return subdirs, files, err
}

// readIndex reads the index of workspace. It reads the directories only if the index is old or small,
// or if needsRefresh returns true.
func readIndex(store indexStore, workspace string, needsRefresh func(*index) bool) (*index, error) {
	f, err := store.open(workspace)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	reader := bufio.NewReader(f)
	readList := func() (fields []string) {
		for err == nil {
			var field string
			if field, err = reader.ReadString(0); len(field) <= 1 {
				break
			}
			fields = append(fields, field[:len(field)-1])
		}
		return fields
	}
	parseInt := func(field string) int64 {
		n, parseErr := strconv.ParseInt(field, 10, 64)
		err = errors.Join(err, parseErr)
		return n
	}
	header := readList()
	if len(header) != 2 {
		return nil, errors.New("the index has no header")
	}
	x := &index{refreshTime: time.Unix(0, parseInt(header[0])), files: readList(), namedFiles: readList()}
	if age := time.Since(x.refreshTime); age < 0 || age > maxIndexAge || parseInt(header[1]) <= maxSmallDirCount || needsRefresh(x) {
		x.dirs = map[string]int64{}
		for _, field := range readList() {
			modTime, dir, _ := strings.Cut(field, " ")
			x.dirs[dir] = parseInt(modTime)
		}
	}
	return x, err
}

func (x *index) encode() (content []byte) {
	header := []string{strconv.FormatInt(x.refreshTime.UnixNano(), 10), strconv.Itoa(len(x.dirs))}
	dirs := make([]string, 0, len(x.dirs))
	for dir, modTime := range x.dirs {
		dirs = append(dirs, strconv.FormatInt(modTime, 10)+" "+dir)
	}
	for _, list := range [][]string{header, x.files, x.namedFiles, dirs} {
		for _, field := range list {
			content = append(append(content, field...), 0)
		}
		content = append(content, 0)
	}
	return content
}
