package facts

import (
	"crypto/sha1" //nolint:gosec // git's object ids
	"crypto/sha256"
	"path"
	"strconv"
	"strings"

	"example.com/gatehouse/internal/text/digest"
	"example.com/gatehouse/internal/text/pathname"
)

// A checkoutChange is a path at which a revision differs from the index.
type checkoutChange struct {
	path string
	// objectID is the revision's blob. isUntracked is set if the index has no entry.
	objectID    string
	isUntracked bool
	// indexMode and indexObjectID describe the index's entry.
	indexMode, indexObjectID string
}

// diffRevision returns the paths that a checkout of revision would change. It reports false if
// revision does not resolve, as when the call itself creates it.
func (r *repository) diffRevision(revision string) (changes []checkoutChange, ok bool) {
	// checkout and switch also accept a branch that exists only on the remote.
	for _, candidate := range []string{revision, "origin/" + revision} {
		fields, err := r.runGit("diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules", "--end-of-options", candidate, "--")
		if err == nil {
			return r.parseRawDiff(fields), true
		}
	}
	return nil, false
}

// parseRawDiff parses git's raw comparison of a revision with the index.
func (r *repository) parseRawDiff(fields []string) (changes []checkoutChange) {
	for ; len(fields) >= 2; fields = fields[2:] {
		// The header is ":OLDMODE NEWMODE OLDID NEWID STATUS".
		if header := strings.Fields(fields[0]); len(header) == 5 {
			changes = append(changes, checkoutChange{
				path: path.Join(r.root, fields[1]), objectID: header[2], isUntracked: header[4] == "D", indexMode: header[1], indexObjectID: header[3],
			})
		}
	}
	return changes
}

// matchesBlob reports whether the file name has exactly the bytes of the blob objectID.
func matchesBlob(name, objectID string) bool {
	if len(objectID) == 2*sha256.Size {
		return digest.HashGitBlob(sha256.New(), name) == objectID
	}
	return digest.HashGitBlob(sha1.New(), name) == objectID //nolint:gosec // git's object ids
}

// matchesPointer reports whether name is filtered, and its index entry is a pointer that holds
// the SHA-256 of its content, as in Git LFS and git-annex. With the filter disabled, git reports
// such a file as edited whenever its stat data has changed.
func (r *repository) matchesPointer(name string) bool {
	const maxPointerBytes = 1024
	relative, _ := pathname.CutDirPrefix(r.root, name)
	if !r.isFiltered(relative) {
		return false
	}
	output, err := r.runGit("cat-file", "-s", ":0:"+relative)
	if size, _ := strconv.Atoi(strings.TrimSpace(strings.Join(output, ""))); err != nil || size > maxPointerBytes {
		return false
	}
	pointer, _ := r.runGit("cat-file", "blob", ":0:"+relative) // after an error, nothing matches
	sum := digest.HashFile(sha256.New(), name)
	return sum != "" && strings.Contains(strings.Join(pointer, ""), sum)
}

// isFiltered reports whether the tracked file relative has a filter attribute.
func (r *repository) isFiltered(relative string) bool {
	r.filteredOnce.Do(func() {
		names, _ := r.runGit("ls-files", "-z", "--", ":(exclude,attr:!filter)") // after an error, every edit counts
		r.filteredFiles = map[string]bool{}
		for _, name := range names {
			r.filteredFiles[name] = true
		}
	})
	return r.filteredFiles[relative]
}

// A blob is a committed file's content.
type blob struct {
	objectID string
	size     int64
}

// listCleanBlobs returns, by path, the committed regular files that are unmodified and have no
// filter or encoding. Such a file equals its blob if their sizes are equal, because every other
// conversion changes the size.
func (r *repository) listCleanBlobs() (map[string]blob, error) {
	blobs := map[string]blob{}
	_, err := r.streamGit(nil, []string{"ls-tree", "-r", "-l", "-z", "HEAD"}, func(line string) {
		header, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(header); len(fields) == 4 && strings.HasPrefix(fields[0], "100") {
			if size, err := strconv.ParseInt(fields[3], 10, 64); err == nil {
				blobs[path.Join(r.root, name)] = blob{fields[2], size}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	// Only files with the tag H are in the index and compared by git status.
	clean := make(map[string]blob, len(blobs))
	if _, err = r.streamGit(nil, []string{"ls-files", "-z", "-v", "--", ":(attr:!filter !working-tree-encoding)"}, func(line string) {
		if relative, ok := strings.CutPrefix(line, "H "); ok {
			name := path.Join(r.root, relative)
			if b, ok := blobs[name]; ok {
				clean[name] = b
			}
		}
	}); err != nil {
		return nil, err
	}
	changes, err := r.runStatus(r.listFilters, nil, "--untracked-files=no")
	for _, c := range changes {
		delete(clean, c.path)
	}
	return clean, err
}
