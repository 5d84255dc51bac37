// Package worktree reads the pointer files that link git work trees to their repository. A
// command can write the files on one side, so a link counts only if both sides agree.
package worktree

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// List returns root and the other work trees of its repository, or the repository if it is bare.
func List(root string) []string {
	worktrees, commonDir := []string{root}, root+"/.git"
	if adminDir := FindAdminDir(root); adminDir != "" {
		if findRoot(adminDir) != resolveSymlinks(root) {
			return worktrees
		}
		commonDir = path.Dir(path.Dir(adminDir))
		worktrees = append(worktrees, strings.TrimSuffix(commonDir, "/.git"))
	}
	entries, _ := os.ReadDir(commonDir + "/worktrees") // absent without linked work trees
	for _, entry := range entries {
		if linked := findRoot(commonDir + "/worktrees/" + entry.Name()); linked != "" && !slices.Contains(worktrees, linked) {
			worktrees = append(worktrees, linked)
		}
	}
	return worktrees
}

// FindAdminDir returns the directory that the .git file of a linked work tree or a submodule
// names, or "".
func FindAdminDir(root string) string { return readPointer(root+"/.git", "gitdir: ") }

// FindCommonDir returns the directory with the objects and refs of the work tree root.
func FindCommonDir(root string) string {
	adminDir := cmp.Or(FindAdminDir(root), root+"/.git")
	return cmp.Or(readPointer(adminDir+"/commondir", ""), adminDir)
}

// findRoot returns the work tree that adminDir names, if it points back to adminDir.
func findRoot(adminDir string) string {
	root, ok := strings.CutSuffix(readPointer(adminDir+"/gitdir", ""), "/.git")
	if !ok || path.Base(path.Dir(adminDir)) != "worktrees" || FindAdminDir(root) != resolveSymlinks(adminDir) {
		return ""
	}
	return root
}

// maxPointerBytes is Linux's PATH_MAX.
const maxPointerBytes = 4096

// readPointer returns the resolved path that follows prefix in the regular file name, or "".
func readPointer(name, prefix string) string {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxPointerBytes {
		return ""
	}
	text, _ := os.ReadFile(name) // an unreadable file names nothing
	target, ok := strings.CutPrefix(strings.TrimSpace(string(text)), prefix)
	if !ok || target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(name), target)
	}
	return resolveSymlinks(target)
}

// resolveSymlinks returns name without symbolic links, or unresolved if it does not exist.
func resolveSymlinks(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	return filepath.ToSlash(filepath.Clean(name))
}
