package facts

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/state/snapshot"
	"example.com/gatehouse/internal/state/worktree"
	"example.com/gatehouse/internal/text/pathname"
)

const (
	// largeFileBytes is the size at which a file is worth a git query that may exclude it, and
	// is no longer saved on speculation unless git would commit it.
	largeFileBytes = 16 << 20
	// maxSpeculativeFiles limits the files outside version control that are saved for a write
	// whose targets are unknown.
	maxSpeculativeFiles = 2000
)

// A planner builds the snapshot plan of one call.
type planner struct {
	*observation
	plan snapshot.Plan
	// indexByPath locates each path in plan.Paths.
	indexByPath  map[string]int
	isRefPlanned map[snapshot.PlannedRef]bool
	// stagedChanges caches the index entries that differ from HEAD, by work tree.
	stagedChanges map[string][]checkoutChange
}

// PlanSnapshot lists the paths and refs that effects would destroy or change. If there is an
// error, the plan is incomplete.
func (o Observer) PlanSnapshot(ctx context.Context, call gate.Call, effects effect.List) (snapshot.Plan, error) {
	if o.Remote || !slices.ContainsFunc(effects, needsSnapshot) {
		return snapshot.Plan{}, nil
	}
	p := planner{observation: o.newObservation(ctx, call, effects), indexByPath: map[string]int{}, isRefPlanned: map[snapshot.PlannedRef]bool{}, stagedChanges: map[string][]checkoutChange{}}
	for i := range effects {
		switch e := &effects[i]; {
		case !needsSnapshot(*e):
		case e.Kind == effect.Commit:
			p.planRestagedContent(e)
		case e.Target.Repository != "":
			p.planRefs(e)
		case e.Kind == effect.Rewrite && (e.Detail == effect.Checkout || e.Detail == effect.Staged):
			p.planRepository(e)
		default:
			if e.Target.Revision != "" {
				p.planRepository(e)
			}
			for _, part := range p.expandScope(p.newScope(e)) {
				if part.onDisk {
					p.planScope(e, part)
				}
			}
		}
	}
	p.assignObjectIDs()
	p.recordError(ctx.Err())
	return p.plan, p.firstErr
}

func needsSnapshot(e effect.Effect) bool {
	switch e.Kind {
	case effect.Write:
		return e.Location.Local() && (e.Detail != effect.Create || e.Target.Subtree)
	case effect.Delete, effect.Mode, effect.Discard, effect.Rewrite:
		return e.Location.Local()
	case effect.Commit:
		return e.Location.Local() && e.Detail != effect.Staged
	}
	return false
}

func (p *planner) planScope(e *effect.Effect, s scope) {
	if p.classifyZone(s) == effect.InTemporary && e.Detail != effect.Worktree {
		p.planTemporary(e, s)
		return
	}
	switch {
	case e.Kind == effect.Write && e.Detail == effect.Create, e.Detail == effect.Uncommitted:
		p.planUncommitted(s)
	case e.Kind == effect.Write:
		p.planWrite(e, s)
	case e.Detail == effect.Worktree:
		p.planTree(s, true)
		if adminDir := worktree.FindAdminDir(s.base); path.Base(path.Dir(adminDir)) == "worktrees" {
			p.planTree(scope{base: p.resolvePath(adminDir, true), isSubtree: true}, false)
		}
	case e.Kind == effect.Discard:
		p.planDiscard(e, s)
	case e.Detail == effect.Tracked:
		p.planTracked(s)
	case e.Detail == effect.Empty:
		p.walkScope(s, func(name string, isDir bool) {
			if info, err := os.Lstat(name); isDir || err == nil && info.Size() == 0 {
				p.addPath(name, false)
			}
		})
	default:
		p.planTree(s, e.Kind == effect.Delete && e.Detail == "")
	}
}

// planTemporary plans the part of s that lies in a repository. Other temporary files are not
// saved.
func (p *planner) planTemporary(e *effect.Effect, s scope) {
	if e.Target.Form == effect.PartlyUnknown {
		return
	}
	s.isSubtree = s.isSubtree && e.Kind != effect.Write
	for _, repo := range p.listTemporaryRepositories(s) {
		inner := s
		if !pathname.IsWithin(s.base, repo.root) {
			inner.base, inner.glob = repo.root, ""
		}
		if e.Kind == effect.Discard {
			p.planDiscard(e, inner)
		} else if e.Kind == effect.Delete || !e.Target.Subtree {
			p.planTree(inner, e.Kind != effect.Mode && e.Detail == "")
		}
	}
}

func (p *planner) planTree(s scope, isDestroyed bool) {
	p.walkScope(s, func(name string, _ bool) { p.addPath(name, isDestroyed) })
}

func (p *planner) planWrite(e *effect.Effect, s scope) {
	// A name with an unknown part is probably new, so its matches are saved on speculation.
	if e.Target.Form == effect.PartlyUnknown || s.isSubtree && s.glob == "" && e.Detail == "" {
		p.planUncommitted(s)
		return
	}
	names, dirs := p.listWrittenFiles(e, s)
	for _, name := range names {
		if !p.isOmitted(name) {
			p.addPath(name, e.Detail == "")
		}
	}
	for _, dir := range dirs {
		p.planUncommitted(scope{base: dir, isSubtree: true, isLocal: true, onDisk: true})
	}
}

// planUncommitted plans the files in s that git could not restore, for an effect that may
// replace any of them.
func (p *planner) planUncommitted(s scope) {
	if p.isCache(s.base) {
		return
	}
	hasRepository, speculativeCount := p.findRepository(s.base) != nil, 0
	lf := lossFinder{observation: p.observation, effect: &effect.Effect{Kind: effect.Delete, Detail: effect.Uncommitted}, scope: s}
	lf.visit = func(name string, state fileState) bool {
		if state == stateIgnored || !hasRepository {
			if speculativeCount++; speculativeCount > maxSpeculativeFiles || isLarge(name) {
				return hasRepository || speculativeCount <= maxSpeculativeFiles
			}
		}
		if !p.isGuardFile(name) {
			p.addPath(name, false)
		}
		return true
	}
	lf.search()
}

// isOmitted reports whether the named file is a cache, git's bookkeeping or large build output.
// A small file is copied, which costs less than asking git whether it is ignored.
func (p *planner) isOmitted(name string) bool {
	return p.isCache(name) || isGitBookkeeping(name) || pathname.MayBeRegenerable(p.relativeToWorkspace(name)) && isLarge(name) && p.isRegenerable(name, true)
}

// isGitBookkeeping reports whether name is a file that git uses only during one operation.
func isGitBookkeeping(name string) bool {
	rest, inGit := pathname.CutGitDir(name)
	return inGit && (strings.HasSuffix(rest, ".lock") || rest == "commit_editmsg" || rest == "fetch_head" || rest == "gc.log")
}

func isLarge(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Size() >= largeFileBytes
}

// walkScope calls visit for each path on disk that s covers, parents first, except what is
// regenerable. It follows no symbolic link.
func (p *planner) walkScope(s scope, visit func(name string, isDir bool)) {
	if !isRealDir(s.base) {
		if s.glob == "" && !p.isOmitted(s.base) {
			visit(s.base, false)
		}
		return
	}
	if s.isSubtree && s.glob == "" && p.isRegenerable(s.base, true) || p.isCache(s.base) {
		return
	}
	if s.covers(s.base) {
		visit(s.base, true)
	}
	for queue := []string{s.base}; len(queue) > 0; queue = queue[1:] {
		if !s.mayCoverChildren(queue[0]) {
			continue
		}
		_, inGit := pathname.CutGitDir(queue[0]) // a branch may be named like a cache
		for _, entry := range p.readDir(queue[0]) {
			name := path.Join(queue[0], entry.Name())
			isCovered := s.covers(name)
			if !isCovered && (!entry.IsDir() || !s.mayCoverChildren(name)) || !inGit && p.isRegenerableEntry(name, entry) || inGit && isGitBookkeeping(name) {
				continue
			}
			if isCovered {
				visit(name, entry.IsDir())
			}
			if entry.IsDir() {
				queue = append(queue, name)
			}
		}
	}
}

// isRegenerableEntry is isRegenerable for an entry of a directory that is not regenerable.
func (p *planner) isRegenerableEntry(name string, entry fs.DirEntry) bool {
	return pathname.MayBeRegenerable(entry.Name()) && (p.isCache(name) || entry.IsDir() && p.isRegenerable(name, true))
}

// addPath adds name if it is a file, link or directory, and reports whether it was new. A
// database is added with its sidecar files.
func (p *planner) addPath(name string, isDestroyed bool) bool {
	if i, ok := p.indexByPath[name]; ok {
		p.plan.Paths[i].IsDestroyed = p.plan.Paths[i].IsDestroyed || isDestroyed
		return false
	}
	info, err := p.lstat(name)
	if err != nil || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || pathname.IsWithin(name, "/proc", "/sys") {
		return false
	}
	p.indexByPath[name] = len(p.plan.Paths)
	p.plan.Paths = append(p.plan.Paths, snapshot.PlannedPath{Path: name, IsDestroyed: isDestroyed})
	for _, related := range snapshot.ListRelatedFiles(name) {
		p.addPath(related, false)
	}
	return true
}
