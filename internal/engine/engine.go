// Package engine is the pipeline that every call goes through:
//
//	validate -> load policy -> analyze -> observe -> inspect -> pre hooks -> approve -> prepare -> record
//	         -> [the tool runs] -> complete
//
// [Engine.Check] runs the stages before the tool and [Engine.ReviewOutput] those
// after it. Neither returns an error: a failure becomes a finding, and never
// makes a verdict more permissive.
//
// The host hook links this package, so SQL and HTTP are reached through [Backends].
package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/inspector/permission"
	"example.com/gatehouse/internal/inspector/role"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/state/approval"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/journal"
)

// An Engine decides calls. It is safe for concurrent use.
type Engine struct {
	// Approvals routes and administers the engine's requests and grants.
	Approvals *approval.Admin
	// Policies holds the policy of each location from which calls have come.
	Policies *policy.Reloader

	options Options
	// log is nil when Options.Record or Options.InMemory is set.
	log *audit.Log
	// journalFiles is nil unless the journal is on the disk on which calls run.
	journalFiles *journal.Files
	// lastCompiled saves recompiling the policy of consecutive calls.
	lastCompiled atomic.Pointer[compiledPolicy]
	modeOverride atomic.Pointer[policy.Mode]
	// secretIndexes is used if Options.InMemory is set.
	secretIndexes known.MemoryIndexes
	// lastMasker saves rebuilding the masker while the known secrets are unchanged.
	lastMasker atomic.Pointer[cachedMasker]
}

// New returns an engine. It reads no file until the first call.
func New(o Options) (*Engine, error) {
	o.Checks, o.Hooks, o.Protected = slices.Clone(o.Checks), slices.Clone(o.Hooks), slices.Clone(o.Protected)
	if err := o.validate(); err != nil {
		return nil, err
	}
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	if o.PolicyFile != "" {
		file, err := filepath.Abs(o.PolicyFile)
		if err != nil {
			return nil, err
		}
		o.PolicyFile, o.Protected = file, append(o.Protected, file)
	}
	if !o.Remote {
		o.Protected = append(o.Protected, listOwnPrograms()...)
		for _, m := range configdir.Overrides() {
			o.Protected = append(o.Protected, m.HookFiles(m.ResolveDir(os.Getenv))...)
		}
	}
	e := &Engine{options: o, Policies: o.Policies}
	switch {
	case o.Journal != nil:
	case o.InMemory:
		e.options.Journal = &journal.Memory{}
	default:
		files := journal.NewFiles(configdir.State(o.Home))
		if e.options.Journal = files; !o.Remote {
			e.journalFiles = files
		}
	}
	if e.Policies == nil {
		e.Policies = policy.NewReloader(e.readPolicy)
		e.Policies.MaxAge = o.PolicyMaxAge
	}
	if o.Record == nil && !o.InMemory {
		e.log = audit.New(audit.Dir(o.Home))
	}
	e.Approvals = e.newApprovalAdmin()
	return e, nil
}

// Close closes the approval store, if the engine opened one.
func (e *Engine) Close() error { return e.Approvals.Close() }

func (e *Engine) readPolicy(location policy.Location) (*policy.Policy, error) {
	o := &e.options
	run := runWithTimeout[*policy.Policy]
	if o.Supervised {
		run = runWithDeadline[*policy.Policy]
	}
	return run(context.Background(), o.Timeout, func(context.Context) (*policy.Policy, error) {
		return inspector.LoadPolicy(policy.Options{
			Home: o.Home, Project: location.Project, Dir: location.Dir, File: o.PolicyFile, Text: o.PolicyText,
			Getenv: os.Getenv, NoCache: o.InMemory,
		})
	})
}

// loadPolicy returns the compiled policy that applies to call.
func (e *Engine) loadPolicy(call gate.Call) (*compiledPolicy, error) {
	location := policy.Location{Project: call.Project, Dir: call.Dir}
	if o := &e.options; o.PolicyLocation != nil {
		location = *o.PolicyLocation
	} else if o.Remote || o.PolicyFile != "" || o.PolicyText != nil {
		location = policy.Location{}
	}
	source, err := e.Policies.Get(location)
	if err != nil {
		return nil, err
	}
	compiled := e.lastCompiled.Load()
	if compiled == nil || compiled.source != source {
		compiled = e.compilePolicy(source)
		e.lastCompiled.Store(compiled)
	}
	return compiled, nil
}

// Policy returns the policy that applies to call.
func (e *Engine) Policy(call gate.Call) (*policy.Policy, error) {
	p, err := e.loadPolicy(call)
	if err != nil {
		return nil, err
	}
	return p.Policy, nil
}

// Hooks lists, in order, the hooks that apply to call.
func (e *Engine) Hooks(call gate.Call) ([]gate.Hook, error) {
	p, err := e.loadPolicy(call)
	if err != nil {
		return nil, err
	}
	var hooks []gate.Hook
	for _, h := range p.hooks {
		hooks = append(hooks, h.Hook)
	}
	return hooks, nil
}

// IsToolVisible reports whether call.Tool belongs in the tool list shown to the
// caller's model. call.Input is not used.
func (e *Engine) IsToolVisible(call gate.Call) bool {
	p, err := e.loadPolicy(call)
	return err == nil &&
		(!e.options.isEnabled(role.Name) || role.New(p.Policy).IsToolAllowed(p.RoleOf(call.Caller), call.Tool, call.Metadata)) &&
		(!e.options.isEnabled(permission.Name) || e.newPermissionInspector(p.Policy, nil).IsToolVisible(call.Tool))
}

// Examine returns the effects and facts of call, without inspecting them.
func (e *Engine) Examine(ctx context.Context, call gate.Call) (*gate.Subject, error) {
	if err := e.validate(call); err != nil {
		return nil, err
	}
	p, err := e.loadPolicy(call)
	if err != nil {
		return nil, err
	}
	return runWithTimeout(ctx, e.options.Timeout, func(ctx context.Context) (*gate.Subject, error) {
		return p.analyzer.AnalyzeAndObserve(ctx, call)
	})
}

// SetMode sets the permission mode of later calls. It rejects a mode that is more
// permissive than p's, and any other policy keeps its own mode if that is stricter.
func (e *Engine) SetMode(mode policy.Mode, p *policy.Policy) error {
	modes := policy.Modes()
	switch rank := slices.Index(modes, mode); {
	case rank < 0:
		return fmt.Errorf("the mode %q is not one of %v", mode, modes)
	case rank < slices.Index(modes, p.Mode):
		return fmt.Errorf("the policy sets the mode %s, and %s is more permissive", p.Mode, mode)
	}
	e.modeOverride.Store(&mode)
	return nil
}

// Mode returns the effective permission mode under p.
func (e *Engine) Mode(p *policy.Policy) policy.Mode {
	override, modes := e.modeOverride.Load(), policy.Modes()
	if override != nil && slices.Index(modes, *override) > slices.Index(modes, p.Mode) {
		return *override
	}
	return p.Mode
}
