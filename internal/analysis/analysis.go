// Package analysis predicts what a call would do: it converts the call to effects, then gathers
// facts about them from the disk and git.
package analysis

import (
	"context"
	"fmt"
	"sync"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/facts"
	"example.com/gatehouse/internal/analysis/machine"
	"example.com/gatehouse/internal/analysis/programs"
	"example.com/gatehouse/internal/analysis/shell"
	"example.com/gatehouse/internal/analysis/toolcall"
	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/state/snapshot"
	"example.com/gatehouse/internal/text/glob"
)

// An Analyzer computes the effects and facts of calls. It is safe for concurrent use once its
// fields are set.
type Analyzer struct {
	// Home is the home directory of the user that the tools run as.
	Home string
	// Git is the path of git. If empty, it is looked up in PATH.
	Git string
	// Protected lists files and directories to protect in addition to Gatehouse's default
	// policy and state directories.
	Protected []string
	// Programs holds user-defined program tables, which extend the built-in ones.
	Programs []string
	// Mapping returns the policy's mapping for a tool. It may be nil.
	Mapping func(tool string) (toolcall.Mapping, bool)
	// ListRulePaths returns the path patterns of the policy's custom rules. It is nil if there are
	// no custom rules.
	ListRulePaths func() []glob.Path
	// Remote is set when the caller's files are not on this disk.
	Remote bool
	// History is what the conversation's earlier calls did on this disk. It may be nil.
	History facts.History
	// ClientLosses maps a path to the loss that a remote client reports for deleting it.
	ClientLosses map[string]effect.Loss
	// GitCache, if not nil, is shared by the methods that gather facts about one call.
	GitCache *facts.GitCache
}

// ComputeEffects analyzes call without disk access. The subject has no facts.
func (a *Analyzer) ComputeEffects(call gate.Call) *gate.Subject { return a.analyzeCall(call, nil) }

// Analyze derives the effects of call, reading the scripts that it runs. The subject has no facts.
func (a *Analyzer) Analyze(call gate.Call) *gate.Subject {
	if a.Remote {
		return a.analyzeCall(call, nil)
	}
	return a.analyzeCall(call, facts.Disk{})
}

// Observe sets s.Facts. An error means that a fact is missing; s should still be inspected.
func (a *Analyzer) Observe(ctx context.Context, s *gate.Subject) (err error) {
	s.Facts, err = a.newObserver().Observe(ctx, s.Call, s.Effects)
	return err
}

// ObserveSecrets adds to s.Facts, which Observe has set, the facts that depend on secret values.
func (a *Analyzer) ObserveSecrets(ctx context.Context, s *gate.Subject, q facts.SecretQuery) error {
	return a.newObserver().ObserveSecrets(ctx, s, q)
}

// PlanSnapshot lists what must be saved before the call s runs. If there is an error, the plan
// is incomplete.
func (a *Analyzer) PlanSnapshot(ctx context.Context, s *gate.Subject) (snapshot.Plan, error) {
	return a.newObserver().PlanSnapshot(ctx, s.Call, s.Effects)
}

// FindSecretSources returns the directories and files whose secrets the call s could disclose.
func (a *Analyzer) FindSecretSources(ctx context.Context, s *gate.Subject) known.Sources {
	return a.newObserver().FindSecretSources(ctx, s.Call, s.Effects)
}

// NewDisposableFilter is [facts.Observer.NewDisposableFilter].
func (a *Analyzer) NewDisposableFilter(ctx context.Context, call gate.Call, tempDirs []string) func(name string) bool {
	return a.newObserver().NewDisposableFilter(ctx, call, tempDirs)
}

func (a *Analyzer) newObserver() facts.Observer {
	return facts.Observer{
		Home: a.Home, Git: a.Git, Protected: a.Protected, ListRulePaths: a.ListRulePaths, Remote: a.Remote,
		ClientLosses: a.ClientLosses, History: a.History, GitCache: a.GitCache,
	}
}

// AnalyzeAndObserve is Analyze followed by Observe. The subject is valid even if there is an error.
func (a *Analyzer) AnalyzeAndObserve(ctx context.Context, call gate.Call) (*gate.Subject, error) {
	s := a.Analyze(call)
	return s, a.Observe(ctx, s)
}

func (a *Analyzer) analyzeCall(call gate.Call, disk machine.Disk) *gate.Subject {
	catalog, err := loadCatalog(a.Programs)
	m := &machine.Machine{LocalHome: a.Home, Disk: disk, IsRemote: a.Remote, ProgramHandler: catalog.Run, ShellHandler: shell.Run}
	process := m.StartProcess(machine.EscapeSymbols(call.Dir))
	if err != nil {
		process.RecordEffect(effect.Unknown, effect.Syntax, "a program table: "+err.Error())
	}
	var mapping *toolcall.Mapping
	if a.Mapping != nil {
		if m, ok := a.Mapping(call.Tool); ok {
			mapping = &m
		}
	}
	kind := toolcall.SimulateCall(process, call, mapping)
	return &gate.Subject{Call: call, Kind: kind, Command: m.Source, Effects: m.Finish()}
}

// catalogCache holds parsed user-defined tables, keyed by their text.
var catalogCache sync.Map

func loadCatalog(tables []string) (*programs.Catalog, error) {
	if len(tables) == 0 {
		return &programs.Catalog{}, nil
	}
	key := fmt.Sprintf("%q", tables)
	if cached, ok := catalogCache.Load(key); ok {
		return cached.(*programs.Catalog), nil
	}
	catalog, err := programs.NewCatalog(tables)
	if err != nil {
		return &programs.Catalog{}, err
	}
	catalogCache.Store(key, catalog)
	return catalog, nil
}
