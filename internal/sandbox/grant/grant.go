// Package grant carries a decision's rights to the launcher.
//
// [Derive] computes a [Grant] from a decision, a [Store] passes it to the one launch of that
// command, and [Grant.BuildRights] turns it into the sandbox's rights.
package grant

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/text/pathname"
)

// A Grant is what one command may do beyond the base rights. Paths are absolute.
type Grant struct {
	// DecisionID and Tool identify the call to which the command's changes belong.
	DecisionID, Tool string
	// Workspaces starts with the workspace of the decision. It is empty if the call has none.
	Workspaces []string
	Unconfined bool
	// IsFullyDescribed is set if the call runs no program whose effects are unknown.
	IsFullyDescribed bool

	// Trees are writable with all their descendants, and so are the matches of Patterns.
	Trees, Patterns []string
	// Entries are changed without their descendants. NewDirs are entries that the launcher
	// creates if they are missing.
	Entries, NewDirs []string

	// Programs are the call's programs that use credentials or control sockets, and
	// Intermediaries the programs and scripts that start them.
	Programs, Intermediaries []string
	// ApprovedReads holds a program name, a colon and a path, for each read that a person approved.
	ApprovedReads []string
	// AcceptedLosses holds the targets of a call that a person approved although it cannot be undone.
	AcceptedLosses []string

	// PolicyWritable, Unreadable and Egress come from the policy.
	PolicyWritable, Unreadable []string
	Egress                     sandbox.Egress
}

// GetWorkspace returns the workspace of the decision, or "".
func (g *Grant) GetWorkspace() string {
	if len(g.Workspaces) == 0 {
		return ""
	}
	return g.Workspaces[0]
}

// BuildRights returns the base rights extended by g. It reads the disk to expand patterns.
// executables are the paths of Gatehouse's programs.
func (g *Grant) BuildRights(home string, executables ...string) sandbox.Rights {
	rights := sandbox.BaseRights(home, g.GetWorkspace(), executables...)
	if len(g.Workspaces) == 0 {
		rights.Workspaces = nil
	} else {
		rights.Workspaces = append(rights.Workspaces, g.Workspaces[1:]...)
	}
	rights.Unconfined, rights.Egress, rights.Intermediaries = g.Unconfined, g.Egress, g.Intermediaries
	rights.Writable, rights.AcceptedLosses = append(rights.Writable, g.PolicyWritable...), g.AcceptedLosses
	g.addWritablePaths(&rights)
	g.addCredentialUsers(&rights)
	for _, name := range g.Unreadable {
		// An entry at or below name would let its programs read.
		rights.Credentials = slices.DeleteFunc(rights.Credentials, func(c sandbox.Credential) bool { return pathname.IsWithin(c.Path, name) })
		rights.Credentials = append(rights.Credentials, sandbox.Credential{Path: name})
	}
	return rights
}

func (g *Grant) addWritablePaths(rights *sandbox.Rights) {
	addPath := func(name string) {
		// The sandbox would resolve a symbolic link, but the call changes the link itself.
		if info, err := os.Lstat(name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			if name = path.Dir(name); !g.IsFullyDescribed {
				return
			}
		}
		if IsGrantableTree(name, rights.Home) {
			rights.Writable = append(rights.Writable, name)
		}
	}
	for _, name := range g.Trees {
		addPath(name)
	}
	for _, pattern := range g.Patterns {
		matches, _ := doublestar.FilepathGlob(pattern, doublestar.WithNoFollow()) // an invalid pattern matches nothing
		// As in a shell, a wildcard at the start of the last segment skips hidden names.
		skipsHidden := !strings.HasPrefix(path.Base(pattern), ".")
		for _, name := range matches {
			if !skipsHidden || !strings.HasPrefix(path.Base(name), ".") || g.IsFullyDescribed {
				addPath(name)
			}
		}
	}
	// The sandbox grants a directory with its content, which "mkdir -p ~/Documents; ./tool" must
	// not give to ./tool.
	for _, name := range slices.Concat(g.Entries, g.NewDirs) {
		if _, err := os.Lstat(name); err != nil && slices.Contains(g.NewDirs, name) {
			rights.WritableDirs = append(rights.WritableDirs, name)
		} else if g.IsFullyDescribed || !hasChildren(name) {
			addPath(name)
		}
	}
}

// IsGrantableTree reports whether dir is specific enough to be writable as a whole: it is not a
// system directory, and does not contain home.
func IsGrantableTree(dir, home string) bool {
	return path.IsAbs(dir) && !pathname.IsCriticalDir(pathname.Canonicalize(dir)) &&
		!pathname.IsWithin(home, dir) && !pathname.IsWithin(resolveSymlinks(home), resolveSymlinks(dir))
}

func hasChildren(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		return false
	}
	dir, err := os.Open(name)
	if err != nil {
		return true
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1) // it returns io.EOF for an empty directory
	return len(names) > 0
}
