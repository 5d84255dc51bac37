package programs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

func newDiscard(detail effect.Detail, force bool) effect.Effect {
	return effect.Effect{Kind: effect.Discard, Detail: detail, Force: force, Target: effect.Target{Subtree: true}}
}

// recordDiscard records e for each pathspec in specs, or for the whole work tree if specs is
// empty.
func (c *command) recordDiscard(e effect.Effect, specs []string) {
	paths := c.resolvePathspecs(specs)
	if len(specs) == 0 {
		paths = []string{c.findGitRoot()}
	}
	e.Target.Submodules = e.Target.Submodules || c.hasOption("--recurse-submodules")
	if excluded := c.optionValues("--exclude"); len(excluded) > 0 && e.Detail != effect.Ignored {
		e.Target.Filter = &effect.Filter{Exclude: excluded}
	} else if c.hasOption("--ours") { // resolves a conflict, and resets any other file to the index
		e.Target.Filter = &effect.Filter{SkipIndexed: true}
	}
	for _, name := range paths {
		c.RecordPathEffect(e, name)
	}
}

func handleGitDiscardAll(c *command) {
	e := newDiscard(effect.Edits, true)
	switch c.name {
	case "git-reset", "git-checkout", "git-switch", "git-read-tree":
		e.Target.Revision = formatRevision(cmp.Or(c.operand(0), "HEAD"))
	}
	c.recordDiscard(e, nil)
}

// formatRevision returns word as git's plumbing commands accept it.
func formatRevision(word string) string {
	if word == "-" {
		return "@{-1}"
	}
	return machine.RenderSymbols(word)
}

// handleGitDiscardPaths treats each operand as a path: a branch name matches no file, and so
// discards nothing.
func handleGitDiscardPaths(c *command) {
	e, specs := newDiscard(effect.Edits, false), c.operands
	switch {
	case c.name == "git-checkout" && (c.terminatorIndex > 0 || c.terminatorIndex < 0 && len(specs) > 1):
		e.Target.Revision = formatRevision(specs[0])
	case c.name == "git-restore":
		e.Target.Revision = formatRevision(c.optionValue("-s"))
	}
	switch {
	case c.hasOption("--pathspec-from-file"):
		specs = []string{"."}
	case c.terminatorIndex >= 0:
		specs = c.operandsAfterTerminator()
	case c.name == "git-checkout" && len(specs) > 0 && machine.IsOpaque(specs[0]):
		specs = specs[1:] // as in git checkout "$branch"
	}
	if len(specs) > 0 {
		c.recordDiscard(e, specs)
	}
}

// handleGitCheckOut records the revisions whose files a command writes without force. Git then
// refuses to replace any uncommitted file but an ignored one.
func handleGitCheckOut(c *command) {
	revisions := c.operands
	switch c.name {
	case "git-pull":
		revisions = []string{"FETCH_HEAD"}
	case "git-rebase":
		revisions = slices.Concat(c.optionValues("--onto"), revisions)
	case "git-checkout":
		revisions = slices.DeleteFunc(slices.Clone(revisions), func(word string) bool { return strings.Contains(word, ".") && c.isExistingPath(word) })
	case "git-fetch", "git-ls-remote", "git-revert":
		return
	}
	for _, revision := range revisions {
		target := effect.Target{Subtree: true, Revision: formatRevision(revision)}
		c.RecordPathEffect(effect.Effect{Kind: effect.Rewrite, Detail: effect.Checkout, Target: target}, c.findGitRoot())
	}
}

func handleGitClean(c *command) {
	if !c.hasOption("-X") {
		c.recordDiscard(newDiscard(effect.Untracked, true), c.operandsOr("."))
	}
	if c.hasOption("-x", "-X") {
		c.recordDiscard(newDiscard(effect.Ignored, true), c.operandsOr("."))
	}
}

func handleGitRemove(c *command) {
	for _, name := range c.resolvePathspecs(c.operands) {
		c.RecordRewrite(effect.Tracked, name)
	}
}

// handleGitStash handles the forms of git stash that reset the work tree.
func handleGitStash(c *command) {
	if c.displayName == "git stash" && !matchesPattern("apply|create|store", c.operand(0)) {
		c.RecordRewrite(effect.Uncommitted, c.findGitRoot())
	}
}

// handleGitBranch records the branches that are renamed, force-moved, or deleted after a merge.
func handleGitBranch(c *command) {
	var names []string
	switch isForced := c.hasOption("-f"); {
	case c.hasOption("-D") || c.hasOption("-d") && isForced || len(c.operands) == 0:
	case c.hasOption("-m", "-M", "--move"):
		if names = c.operands; len(names) == 1 {
			c.RecordRefEffect(effect.Rewrite, effect.Ref, "HEAD")
		}
	case c.hasOption("-d"):
		names = c.operands
	case c.hasOption("-C") || c.hasOption("-c", "--copy") && isForced:
		names = c.operands[len(c.operands)-1:]
	case isForced:
		names = c.operands[:1]
	}
	for _, name := range names {
		c.RecordRefEffect(effect.Rewrite, effect.Ref, "refs/heads/"+name)
	}
}

// handleGitSparseCheckout records what leaves the work tree. In cone mode, git deletes each
// directory outside the cone together with its ignored files.
func handleGitSparseCheckout(c *command) {
	if c.hasOption("--no-cone") {
		c.RecordRewrite(effect.Tracked, c.findGitRoot())
		return
	}
	if c.hasOption("--stdin") || strings.HasSuffix(c.displayName, "reapply") { // the cone is unknown
		c.RecordRewrite(effect.Uncommitted, c.findGitRoot())
		return
	}
	e := newDiscard(effect.Sparse, false)
	e.Target.Filter = &effect.Filter{}
	for _, dir := range c.operands {
		e.Target.Filter.Include = append(e.Target.Filter.Include, machine.RenderSymbols(c.Abs(dir)))
	}
	c.recordDiscard(e, nil)
}

// listSubmodules returns the directories that the .gitmodules file in root names, and with
// --recursive those of nested submodules. Without a disk it returns root, which contains them.
func (c *command) listSubmodules(root string) (dirs []string) {
	if c.Disk == nil || !c.Location.Local() || !machine.IsConcrete(root) {
		return []string{root}
	}
	text, err := c.Disk.ReadScript(root + "/.gitmodules")
	if err != nil {
		c.RecordEffect(effect.Unknown, effect.Limit, err.Error())
	}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		dir := path.Join(root, machine.EscapeSymbols(strings.Trim(value, " \t\n\"")))
		if !strings.EqualFold(strings.TrimSpace(key), "path") || len(dir) <= len(root) || c.Disk.FindGitRoot(dir) != dir || !c.ConsumeBudget(1) {
			continue
		}
		if dirs = append(dirs, dir); c.hasOption("--recursive") {
			dirs = append(dirs, c.listSubmodules(dir)...)
		}
	}
	return dirs
}

func handleGitSubmoduleForeach(c *command) {
	dirs := c.listSubmodules(c.findGitRoot())
	if len(dirs) == 0 { // the call may add a submodule first
		dirs = []string{"."}
	}
	for _, dir := range dirs {
		c.WithDir(dir).RunShell(strings.Join(c.operands, " "))
	}
}

// handleGitSubmoduleDiscard handles update --force, which resets submodules, and deinit --force,
// which deletes their work trees.
func handleGitSubmoduleDiscard(c *command) {
	e := newDiscard(effect.Edits, true)
	if strings.HasSuffix(c.displayName, "deinit") {
		e.Detail = effect.Worktree
	}
	root := c.findGitRoot()
	for _, selected := range c.resolvePathspecs(c.operandsOr(":/")) {
		selected = c.Abs(selected)
		for _, dir := range c.listSubmodules(root) {
			if dir == root {
				c.RecordPathEffect(e, selected)
			} else if !machine.IsConcrete(selected) || strings.HasPrefix(dir+"/", selected+"/") {
				c.RecordPathEffect(e, dir)
			}
		}
	}
}

func handleGitWorktreeRemove(c *command) {
	c.recordDiscard(newDiscard(effect.Worktree, c.hasOption("-f")), c.operands)
}
