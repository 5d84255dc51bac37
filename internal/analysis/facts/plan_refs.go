package facts

import (
	"bytes"
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/state/snapshot"
	"example.com/gatehouse/internal/state/worktree"
	"example.com/gatehouse/internal/text/pathname"
)

const stashRef = "refs/stash"

// planRefs plans the refs that e deletes or force-moves.
func (p *planner) planRefs(e *effect.Effect) {
	repo := p.findRepository(p.resolvePath(e.Target.Repository, true))
	if repo == nil || strings.Contains(e.Target.Repository, effect.UnknownPlaceholder) {
		return
	}
	names := strings.Fields(e.Target.Name)
	switch e.Detail {
	case effect.Stash, effect.Recovery: // stash entries exist only in the reflog
		names = []string{stashRef}
	case effect.History:
		names = []string{"refs/heads/*", "refs/tags/*", stashRef}
	}
	if slices.Contains(names, "HEAD") {
		names = append(names, p.listCheckoutOperands(e)...)
		p.planDetachedHead(repo)
	}
	output, err := repo.runGit("for-each-ref", "--format=%(HEAD)%(objectname) %(refname)%00")
	p.recordError(err)
	for _, line := range output {
		line, isCurrent := strings.CutPrefix(strings.TrimSpace(line), "*")
		objectID, ref, _ := strings.Cut(line, " ")
		switch {
		case ref == "" || !slices.ContainsFunc(names, func(name string) bool { return name == "HEAD" && isCurrent || matchesRef(name, ref) }):
		case ref == stashRef:
			p.planStash(repo)
		default:
			p.addRef(snapshot.PlannedRef{Repository: repo.root, Name: ref, ObjectID: objectID})
		}
	}
}

// matchesRef reports whether name, a full ref name or a branch name, may denote ref.
func matchesRef(name, ref string) bool {
	if !strings.HasPrefix(name, "refs/") {
		name = "refs/heads/" + name
	}
	if i := strings.IndexAny(name, "*"+effect.UnknownPlaceholder); i >= 0 {
		return strings.HasPrefix(ref, name[:i])
	}
	return name == ref
}

// listCheckoutOperands returns the branches that commands before e may make current.
func (p *planner) listCheckoutOperands(e *effect.Effect) (names []string) {
	for _, earlier := range p.effects[:e.ID-1] {
		if i := slices.IndexFunc(earlier.Argv, isCheckoutCommand); i > 0 && earlier.Target.Name == "git" {
			names = append(names, earlier.Argv[i+1:]...)
		}
	}
	return names
}

func isCheckoutCommand(word string) bool { return word == "checkout" || word == "switch" }

// planDetachedHead plans HEAD if it is detached at a commit that no ref reaches.
func (p *planner) planDetachedHead(repo *repository) {
	gitDir := cmp.Or(worktree.FindAdminDir(repo.root), repo.root+"/.git")
	// Most calls are on a branch, which this shows without starting git. A repository that stores
	// its refs in a reftable has a dummy HEAD file.
	if head, _ := readPrefix(gitDir+"/HEAD", maxPathBytes); bytes.HasPrefix(head, []byte("ref:")) && !exists(gitDir+"/reftable") {
		return
	}
	output, err := repo.runGit("rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--not", "--branches", "--tags", "--remotes", "--")
	if !p.recordError(err) && len(output) > 0 {
		p.addRef(snapshot.PlannedRef{Repository: repo.root, Name: "HEAD", ObjectID: strings.TrimSpace(output[0])})
	}
}

// planRestagedContent plans the staged content that the Commit effect e replaces with its file's.
// What the conversation staged itself is only an earlier state of its own work.
func (p *planner) planRestagedContent(e *effect.Effect) {
	s := p.newScope(e)
	repo := p.findRepository(s.base)
	if !s.onDisk || repo == nil {
		return
	}
	objectsDir := worktree.FindCommonDir(repo.root) + "/objects"
	p.planStagedContent(repo, func(c checkoutChange) bool {
		if e.Detail != effect.Tracked && !s.covers(c.path) {
			return false
		}
		// Staging writes the loose object, or updates its time.
		info, err := os.Lstat(path.Join(objectsDir, c.indexObjectID[:2], c.indexObjectID[2:]))
		return err != nil || p.History == nil || !p.History.WasRunning(info.ModTime())
	})
}

// planStagedContent plans the selected index entries that differ from both HEAD and their files.
func (p *planner) planStagedContent(repo *repository, isSelected func(checkoutChange) bool) {
	changes, isCached := p.stagedChanges[repo.root]
	if !isCached {
		fields, err := repo.runGit("diff", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff", "--ignore-submodules", "--diff-filter=AMT")
		p.recordError(err)
		changes = repo.parseRawDiff(fields)
		p.stagedChanges[repo.root] = changes
	}
	for _, c := range changes {
		if isSelected(c) && !matchesBlob(c.path, c.indexObjectID) {
			relative, _ := pathname.CutDirPrefix(repo.root, c.path)
			p.addRef(snapshot.PlannedRef{Repository: repo.root, Name: snapshot.IndexEntryPrefix + relative, ObjectID: c.indexObjectID, Mode: c.indexMode})
		}
	}
}

func (p *planner) planStash(repo *repository) {
	entries, err := repo.runGit("log", "-z", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", stashRef, "--")
	p.recordError(err)
	for _, entry := range entries {
		objectID, message, _ := strings.Cut(entry, " ")
		p.addRef(snapshot.PlannedRef{Repository: repo.root, Name: stashRef, ObjectID: objectID, Message: message})
	}
}

func (p *planner) addRef(ref snapshot.PlannedRef) {
	if !p.isRefPlanned[ref] {
		p.isRefPlanned[ref], p.plan.Refs = true, append(p.plan.Refs, ref)
	}
}
