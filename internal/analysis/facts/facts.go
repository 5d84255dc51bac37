// Package facts queries the file system and git for what a call's effects would affect and
// destroy. It gathers only facts that a verdict can depend on, and never runs a program that a
// repository configures.
package facts

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/text/glob"
	"example.com/gatehouse/internal/text/pathname"
)

// An Observer gathers facts. Its fields mirror those of analysis.Analyzer.
type Observer struct {
	// History is nil if the call has no conversation, or its effects will not be saved first.
	History       History
	Home          string
	Git           string
	ListRulePaths func() []glob.Path
	Protected     []string
	Remote        bool
	ClientLosses  map[string]effect.Loss
	// GitCache may be nil.
	GitCache *GitCache
}

// An observation holds the state of one Observe call.
type observation struct {
	Observer
	ctx     context.Context
	effects effect.List
	// dir, home and workspaces have their symbolic links resolved.
	dir, home  string
	workspaces []string
	// isExported is indexed by effect ID, and is true for reads whose data leaves the call.
	isExported []bool
	// lossEffectCount is the number of effects that need a loss count.
	lossEffectCount int
	// writtenPaths lists the files that earlier effects modify.
	writtenPaths []string
	// modeChanges lists the scopes whose mode or owner earlier effects change.
	modeChanges []scope
	// unreadableDirs is the set of directories whose listing failed with a permission error.
	unreadableDirs map[string]bool
	// changesIgnoreRules is set once an effect is found to remove or replace a .gitignore.
	// ignoreCheckCount is the number of effects examined for that.
	changesIgnoreRules bool
	ignoreCheckCount   int

	// moveSources maps each destination of a move to the files on disk that were moved there.
	moveSources map[string][]string
	// isConfined is set if the caller gets only the project directory as its workspace.
	isConfined bool

	guardPaths []string
	// protectedLinks is nil until it is first needed.
	protectedLinks []protectedLink
	// symlinkFreePath is the most recent path found to contain no symbolic link.
	symlinkFreePath string
	repositories    map[string]*repository
	firstErr        error
	// scriptsByCommand maps a Run effect to the script files that it has read.
	scriptsByCommand map[effect.ID][]string
}

// Observe returns the facts about a call's effects. On error, each missing fact has its most
// conservative value.
func (o Observer) Observe(ctx context.Context, call gate.Call, effects effect.List) (effect.Facts, error) {
	ob := o.newObservation(ctx, call, effects)
	ob.precomputeFlows()

	facts := effect.Facts{Home: ob.Home}
	if len(ob.workspaces) > 0 {
		facts.Workspace = ob.workspaces[0]
	}
	for i := range effects {
		e := &effects[i]
		if fact := ob.observeEffect(e); fact != (effect.Fact{}) {
			if facts.ByEffect == nil {
				facts.ByEffect = map[effect.ID]effect.Fact{}
			}
			facts.ByEffect[e.ID] = fact
		}
		if e.Kind == effect.Send && len(e.From) > 0 && facts.Remotes == nil && facts.Workspace != "" {
			facts.Remotes = ob.listRemoteHosts(facts.Workspace)
		}
	}
	ob.observeForRules(&facts)
	// After the deadline, git and directory walks fail immediately; the cheap facts are still
	// gathered.
	ob.recordError(ctx.Err())
	return facts, ob.firstErr
}

func (o Observer) newObservation(ctx context.Context, call gate.Call, effects effect.List) *observation {
	ob := &observation{Observer: o, ctx: ctx, effects: effects}
	ob.Home = filepath.ToSlash(o.Home)
	if o.GitCache == nil {
		ob.GitCache = new(GitCache)
	}
	ob.dir = ob.resolvePath(filepath.ToSlash(call.Dir), true) // first, because it usually resolves home as a prefix
	ob.home = ob.resolvePath(ob.Home, true)
	ob.findWorkspaces(call)
	return ob
}

// recordError stores the first error, and reports whether err is non-nil.
func (ob *observation) recordError(err error) bool {
	if ob.firstErr == nil {
		ob.firstErr = err
	}
	return err != nil
}

// findWorkspaces selects the repository that contains call.Dir and the host's project
// directory, which differ in a linked work tree. A caller who may be confined gets only the
// project directory.
func (ob *observation) findWorkspaces(call gate.Call) {
	dir, project := ob.dir, ob.resolvePath(filepath.ToSlash(call.Project), true)
	findGitRoot := func(dir string) string {
		if ob.Remote || dir == "" {
			return ""
		}
		return Disk{}.FindGitRoot(dir)
	}
	if caller := call.Caller; project != "" && caller.Role != gate.Owner && (caller.Role != "" || !caller.Local()) {
		ob.isConfined = true
		ob.addWorkspace(project)
		return
	}
	if project != "" && pathname.IsWithin(dir, project) && (ob.addWorkspace(findGitRoot(project)) || ob.addWorkspace(project)) {
		return
	}
	if !ob.addWorkspace(findGitRoot(dir)) && project == "" {
		ob.addWorkspace(dir)
	}
	if !ob.addWorkspace(findGitRoot(project)) {
		ob.addWorkspace(project)
	}
}

// addWorkspace adds dir to the workspaces, and reports whether it is eligible to be one.
func (ob *observation) addWorkspace(dir string) bool {
	canonical := pathname.Canonicalize(dir)
	isEligible := dir != "" && !pathname.IsCriticalDir(canonical) && !pathname.IsWithin(ob.home, dir) && pathname.FindTempRoot(canonical) != canonical
	if isEligible && !pathname.IsWithin(dir, ob.workspaces...) {
		ob.workspaces = append(ob.workspaces, dir)
	}
	return isEligible
}

// precomputeFlows sets isExported and lossEffectCount, which depend on later effects.
func (ob *observation) precomputeFlows() {
	ob.isExported = make([]bool, len(ob.effects)+1)
	for i := len(ob.effects) - 1; i >= 0; i-- {
		e := &ob.effects[i]
		if needsLossCount(e) {
			ob.lossEffectCount++
		}
		if e.Kind == effect.Show || e.Kind == effect.Send || e.Kind == effect.Commit || ob.isExported[e.ID] {
			for _, source := range e.From {
				ob.isExported[source] = true
			}
		}
	}
}

func (ob *observation) observeEffect(e *effect.Effect) (fact effect.Fact) {
	fact.FromCommittedScript = e.Script != "" && ob.isExemptScriptEffect(e)
	switch {
	case e.Kind == effect.Secret && e.Target.Filter != nil:
		fact.Secret = findSecretVariable(e.Target.Filter.Lines, e.Location.Local() && !ob.Remote)
	case e.Detail == effect.Git && e.Target.Name == "" && e.Location.Local():
		remote := ob.resolveRemote(e.Target.Repository, e.Target.Address)
		fact.Host, fact.Repository = remote.host, remote.repository
	case e.Kind == effect.Signal && e.Detail == effect.ByName:
		ob.observeSignal(e, &fact)
	case e.Kind.OnPath() && e.Target.Name != "" && (e.Kind != effect.Discard || needsLossCount(e)):
		ob.observePath(e, &fact)
	}
	return fact
}

func (ob *observation) observePath(e *effect.Effect, fact *effect.Fact) {
	s := ob.newScope(e)
	if name := s.String(); name != e.Target.Name {
		fact.Path = name
	}
	parts := ob.expandScope(s)
	// The kernel resolves a symbolic link before a following "..". Node's path.resolve, which
	// many hosts' file tools use, removes the pair lexically.
	if strings.Contains(e.Target.Address, "..") && s.onDisk {
		lexicalScope := s
		if lexicalScope.base = ob.resolvePath(e.Target.Name, e.Kind != effect.Delete); lexicalScope.base != s.base {
			parts = append(parts, lexicalScope)
		}
	}
	ob.addLinkedWorktree(s)
	fact.Zone = ob.widenZone(parts, ob.classifyZone(s))
	switch e.Kind {
	case effect.Browse:
	case effect.Execute:
		fact.IsDownloaded = ob.History != nil && s.onDisk && slices.ContainsFunc(ob.listMatches(s), ob.History.WasDownloaded)
	case effect.Read, effect.Commit:
		ob.findSecret(e, s, parts, fact)
	case effect.Discard:
		fact.Loss, fact.IsOwned = ob.computeLoss(e, parts, fact.Zone)
		fact.IsFile = isFile(s)
	default:
		ob.classify(e, s, parts, fact)
		if e.Kind == effect.Delete && needsLossCount(e) && !fact.FromCommittedScript {
			fact.Loss, fact.IsOwned = ob.computeLoss(e, parts, fact.Zone)
		}
		if s.onDisk {
			ob.observeDestruction(e, parts, fact)
			fact.IsFile = isFile(s)
		}
		if e.Kind == effect.Write && e.Detail != effect.Create && s.onDisk && !fact.FromCommittedScript {
			ob.writtenPaths = append(ob.writtenPaths, s.String())
		}
		if e.Kind == effect.Mode && s.onDisk {
			ob.modeChanges = append(ob.modeChanges, s)
		}
	}
}

// needsLossCount reports whether the loss caused by e depends on the files on disk.
func needsLossCount(e *effect.Effect) bool {
	switch e.Detail {
	case effect.Edits, effect.Untracked, effect.Ignored, effect.Worktree, effect.Sparse:
		return true
	}
	return e.Kind == effect.Delete && e.Detail == "" && e.Target.Bulk()
}

func (ob *observation) classifyZone(s scope) effect.Zone {
	if s.isLocal && pathname.IsWithin(s.base, ob.workspaces...) {
		return effect.InWorkspace
	}
	tempRoot := pathname.FindTempRoot(s.base)
	inHome := s.isLocal && pathname.IsWithin(s.base, ob.home) || strings.HasPrefix(s.base, "~")
	switch {
	case s.base == "":
		return ""
	case s.isTemporary && inHome:
		return effect.InTemporary
	case inHome && !strings.HasSuffix(tempRoot, "/appdata/local/temp"):
		return effect.InHome
	case tempRoot != "" && (!s.isLocal || !ob.coversHomeOrWorkspace(s)):
		return effect.InTemporary
	case tempRoot == "" && (pathname.IsSystemPath(s.base) || s.base == "/" && s.glob == ""):
		return effect.InSystem
	}
	return effect.InOtherDirectory
}

// coversHomeOrWorkspace reports whether s contains the home directory or a workspace, which are
// never temporary.
func (ob *observation) coversHomeOrWorkspace(s scope) bool {
	return slices.ContainsFunc(append([]string{ob.home}, ob.workspaces...), s.covers)
}

// widenZone returns the zone of a pattern whose matches may be symbolic links to paths outside
// zone.
func (ob *observation) widenZone(parts []scope, zone effect.Zone) effect.Zone {
	for _, part := range parts {
		if partZone := ob.classifyZone(part); partZone != zone && (zone == effect.InTemporary || zone == effect.InWorkspace) {
			zone = partZone
		}
	}
	return zone
}

var errTooManyDirs = errors.New("a pattern matches too many directories to check")
