package facts

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/text/pathname"
)

// A protectedLink is a path that is protected by its name, and that resolves to another path, as
// with a dotfile manager.
type protectedLink struct{ name, target string }

// listProtectedLinks returns the links among the dotfiles of the home directory, and among the
// settings of each workspace. It reads only the directories on the way to a protected path.
func (ob *observation) listProtectedLinks() []protectedLink {
	if ob.protectedLinks != nil || ob.Remote {
		return ob.protectedLinks
	}
	ob.protectedLinks = []protectedLink{}
	projectPaths := append(pathname.ListHookSettings(), configdir.ProjectDir+"/*", ".claude/hooks/*", ".mcp.json", ".env")
	for _, workspace := range ob.workspaces {
		ob.findLinks(workspace, projectPaths)
	}
	if ob.home != "" {
		ob.findLinks(ob.home, slices.Concat(projectPaths, pathname.ListHomeCredentialFiles(),
			[]string{".*", ".ssh/*", ".config/gatehouse/*", ".config/git/config", ".config/fish/config.fish"}))
	}
	return ob.protectedLinks
}

// findLinks adds the links on the way to each of relativePaths, whose last element may end in *.
func (ob *observation) findLinks(dir string, relativePaths []string) {
	entries, _ := os.ReadDir(dir) // the entries before an error are still used
	for _, entry := range entries {
		isLink := entry.Type() == fs.ModeSymlink
		if !isLink && !entry.IsDir() {
			continue
		}
		var childPaths []string
		isMatch := false
		for _, relativePath := range relativePaths {
			element, rest, _ := strings.Cut(relativePath, "/")
			if prefix, isPattern := strings.CutSuffix(element, "*"); isPattern && strings.HasPrefix(entry.Name(), prefix) || strings.EqualFold(element, entry.Name()) {
				if isMatch = true; rest != "" {
					childPaths = append(childPaths, rest)
				}
			}
		}
		name := dir + "/" + entry.Name()
		if isMatch && isLink {
			ob.protectedLinks = append(ob.protectedLinks, protectedLink{name, ob.resolvePath(name, true)})
		}
		if len(childPaths) > 0 {
			ob.findLinks(name, childPaths)
		}
	}
}

// listLinkNames returns the other names that the resolved path name has through protected links.
func (ob *observation) listLinkNames(name string) (names []string) {
	for _, link := range ob.listProtectedLinks() {
		if rest, ok := pathname.CutDirPrefix(link.target, name); ok {
			names = append(names, strings.TrimSuffix(link.name+"/"+rest, "/"))
		}
	}
	return names
}

// isSecretLinkTarget reports whether a link with the name of a secret file resolves to name.
func (ob *observation) isSecretLinkTarget(name string) bool {
	return slices.ContainsFunc(ob.listLinkNames(name), func(linkName string) bool { return ob.isSecretName(linkName, true) })
}
