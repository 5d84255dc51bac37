package facts

import (
	"os"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/text/pathname"
)

// minFilesForObjectIDs is the number of files at which asking git for their blobs costs less
// than copying them.
const minFilesForObjectIDs = 256

func (p *planner) planDiscard(e *effect.Effect, s scope) {
	if info, err := os.Lstat(s.base); err == nil && !info.IsDir() && e.Detail == effect.Edits {
		p.addPath(s.base, true)
		return
	}
	lf := lossFinder{observation: p.observation, effect: e, scope: s}
	lf.visit = func(name string, state fileState) bool {
		p.addPath(name, true)
		// git clean also removes the directories that it empties.
		for dir := path.Dir(name); state >= stateUntracked && pathname.IsWithin(dir, s.base) && !exists(dir+"/.git") && p.addPath(dir, false); {
			dir = path.Dir(dir)
		}
		return true
	}
	lf.search()
	repo := p.findRepository(s.base)
	if repo == nil || !exists(s.base) {
		return
	}
	if e.Detail == effect.Untracked {
		p.planUntrackedDirs(repo, s)
	}
	if e.Target.Revision == "" {
		return
	}
	changes, isResolved := repo.diffRevision(e.Target.Revision)
	for _, c := range changes {
		if s.covers(c.path) && !c.isUntracked && p.resolvePath(c.path, false) == c.path {
			p.addPath(c.path, false)
		}
	}
	if !isResolved || p.followsFetch(e) {
		p.planUncommitted(s)
	}
}

// followsFetch reports whether a fetch precedes e, whose revision may then track other files than
// it does now.
func (p *planner) followsFetch(e *effect.Effect) bool {
	return slices.ContainsFunc(p.effects[:e.ID-1], func(earlier effect.Effect) bool { return earlier.Kind == effect.Fetch })
}

// planRepository plans what e loses by moving HEAD or replacing entries of the index.
func (p *planner) planRepository(e *effect.Effect) {
	s := p.newScope(e)
	repo := p.findRepository(s.base)
	if !s.onDisk || repo == nil {
		return
	}
	if slices.ContainsFunc(p.effects.At(e.By).Argv, isCheckoutCommand) {
		p.planDetachedHead(repo)
	}
	if e.Detail != effect.Checkout {
		p.planStagedContent(repo, func(checkoutChange) bool { return true })
		return
	}
	lf := lossFinder{observation: p.observation, effect: e, scope: s}
	lf.visit = func(name string, _ fileState) bool {
		p.addPath(name, true)
		return true
	}
	if !lf.addReplacedFiles(repo) || p.followsFetch(e) {
		s.filter.SkipTracked, s.filter.SkipIndexed = true, true
		p.planUncommitted(s)
	}
}

// planUntrackedDirs plans the directories that git clean removes, including empty ones. It
// follows a scan of s.
func (p *planner) planUntrackedDirs(repo *repository, s scope) {
	pathspec := slices.DeleteFunc(slices.Clone(repo.untrackedPathspec), func(name string) bool { return !strings.HasSuffix(name, "/") })
	if len(pathspec) == 0 {
		return
	} else if len(pathspec) > maxPathspecs {
		pathspec = nil
	}
	names, err := repo.runGit(append([]string{"ls-files", "-z", "--others", "--directory", "--exclude-standard", "--"}, pathspec...)...)
	p.recordError(err)
	for _, name := range names {
		if dir := path.Join(repo.root, name); strings.HasSuffix(name, "/") && s.covers(dir) {
			p.walkScope(scope{base: dir, isSubtree: true}, func(name string, isDir bool) {
				if isDir {
					p.addPath(name, false)
				}
			})
		}
	}
}

func (p *planner) planTracked(s scope) {
	repo := p.findRepository(s.base)
	if repo == nil || !isRealDir(s.base) {
		p.addPath(s.base, false)
		return
	}
	names, err := repo.runGit("ls-files", "-z", "--", ":(literal)"+s.base)
	p.recordError(err)
	for _, name := range names {
		if name = path.Join(repo.root, name); s.covers(name) && p.resolvePath(name, false) == name {
			p.addPath(name, false)
		}
	}
}

// assignObjectIDs refers the planned files to the blobs that hold them, in each repository that
// has many of them and that the call leaves in place.
func (p *planner) assignObjectIDs() {
	if len(p.plan.Paths) < minFilesForObjectIDs {
		return
	}
	rootByDir, indexesByRoot := map[string]string{}, map[string][]int{}
	for i, planned := range p.plan.Paths {
		dir := path.Dir(planned.Path)
		root, ok := rootByDir[dir]
		if !ok {
			root = Disk{}.FindGitRoot(dir)
			rootByDir[dir] = root
		}
		indexesByRoot[root] = append(indexesByRoot[root], i)
	}
	for root, indexes := range indexesByRoot {
		isGitData := func(i int) bool { return pathname.IsWithin(p.plan.Paths[i].Path, root+"/.git") }
		if root == "" || len(indexes) < minFilesForObjectIDs || slices.ContainsFunc(indexes, isGitData) || p.prunesObjects() {
			continue
		}
		blobs, err := p.findRepository(root).listCleanBlobs()
		if err != nil {
			continue // the files are copied instead
		}
		for _, i := range indexes {
			planned := &p.plan.Paths[i]
			if b, ok := blobs[planned.Path]; ok {
				if info, err := os.Lstat(planned.Path); err == nil && info.Mode().IsRegular() && info.Size() == b.size {
					planned.Repository, planned.ObjectID = root, b.objectID
				}
			}
		}
	}
}

// prunesObjects reports whether the call may delete objects that are now reachable.
func (p *planner) prunesObjects() bool {
	return slices.ContainsFunc(p.effects, func(e effect.Effect) bool { return e.Detail == effect.History || e.Detail == effect.Recovery })
}
