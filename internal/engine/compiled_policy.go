package engine

import (
	"context"
	"slices"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis"
	"example.com/gatehouse/internal/engine/toolhook"
	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/inspector/adversary"
	"example.com/gatehouse/internal/inspector/egress"
	"example.com/gatehouse/internal/inspector/injection"
	"example.com/gatehouse/internal/inspector/permission"
	"example.com/gatehouse/internal/inspector/repetition"
	"example.com/gatehouse/internal/inspector/role"
	"example.com/gatehouse/internal/inspector/rules"
	"example.com/gatehouse/internal/inspector/shellrisk"
	"example.com/gatehouse/internal/policy"
)

// A compiledPolicy is a policy with the analyzer, inspectors and hooks that it configures.
type compiledPolicy struct {
	*policy.Policy
	// source is the policy as loaded, before [Options.Profile] is applied.
	source   *policy.Policy
	analyzer analysis.Analyzer

	// replayable checks depend only on the subject. synchronous checks never
	// wait for the network, and concurrent ones may. reviewer has at most one element.
	replayable, synchronous, concurrent, reviewer []Check

	hooks []compiledHook
	// scanner is nil when the injection inspector is disabled.
	scanner *injection.Inspector
}

func (e *Engine) compilePolicy(source *policy.Policy) *compiledPolicy {
	o, p := &e.options, source
	if o.Profile != "" && o.Profile != p.Profile {
		p = new(*source)
		p.Profile, p.Hash = o.Profile, p.Hash+"+"+string(o.Profile)
	}
	c := &compiledPolicy{
		Policy: p, source: source, concurrent: slices.Clone(o.Checks),
		analyzer: analysis.Analyzer{
			Home: o.Home, Git: o.Git, Protected: o.Protected, Programs: p.Programs, Mapping: inspector.NewToolMapper(p), Remote: o.Remote,
			ListRulePaths: p.Rules.NewPathLister(),
		},
	}
	for _, builtin := range []gate.Inspector{role.New(p), shellrisk.New(p), rules.New(p), egress.New(p), permissionModeInspector{e, p, nil}} {
		if !o.isEnabled(builtin.Name()) {
			continue
		}
		c.replayable = append(c.replayable, Check{Inspector: builtin})
		if builtin.Name() == permission.Name && p.Judge != nil {
			c.concurrent = append(c.concurrent, Check{Inspector: permissionModeInspector{e, p, e.newModel(p.Judge)}, Timeout: modelTimeout})
		} else {
			c.synchronous = append(c.synchronous, Check{Inspector: builtin})
		}
	}
	if o.isEnabled(injection.Name) {
		c.scanner = &injection.Inspector{
			Threshold:         p.Injection.Threshold,
			CommandClassifier: e.newClassifier(p.Injection.CommandClassifier), PromptClassifier: e.newClassifier(p.Injection.PromptClassifier),
		}
		c.synchronous = append(c.synchronous, Check{Inspector: injection.TaintInspector{IsAllowlisted: egress.New(p).IsAllowlisted}})
		if c.scanner.CommandClassifier == nil && c.scanner.PromptClassifier == nil {
			c.synchronous = append(c.synchronous, Check{Inspector: c.scanner})
		} else {
			c.concurrent = append(c.concurrent, Check{Inspector: c.scanner, Timeout: modelTimeout})
		}
	}
	if p.Reviews.Any() && o.isEnabled(adversary.Name) {
		c.reviewer = []Check{{Inspector: adversary.New(p, e.newModel(p.Adversary.Model)), Timeout: modelTimeout}}
	}
	if o.isEnabled(stageHooks) {
		c.hooks = e.buildHooks(p)
	}
	if o.isEnabled(repetition.Name) {
		c.synchronous = append(c.synchronous, Check{Inspector: repetition.Inspector{Limit: p.Repetition.Limit}})
	}
	return c
}

// buildHooks orders the hooks so that audit-log receives the final input, and
// redaction runs last on the output.
func (e *Engine) buildHooks(p *policy.Policy) (hooks []compiledHook) {
	for i, h := range slices.Concat(p.Hooks.Pre, p.Hooks.Post) {
		command := toolhook.Command{Argv: h.Command, Tools: h.Tools, Dir: e.options.Home}
		hook := gate.Hook{Name: h.Name, OnError: gate.OnError(h.OnError), Timeout: time.Duration(h.Timeout)}
		if i < len(p.Hooks.Pre) {
			hook.Pre = command.Pre
		} else {
			hook.Post = command.Post
		}
		hooks = append(hooks, compiledHook{Hook: hook})
	}
	for _, h := range e.options.Hooks {
		hooks = append(hooks, compiledHook{Hook: h})
	}
	for _, h := range []gate.Hook{toolhook.AuditLog(), toolhook.BashTimestamp(), toolhook.RedactSecrets(e.LoadMasker)} {
		if name := policy.BuiltinHook(h.Name); p.Hooks.IsEnabled(name) || slices.Contains(e.options.Builtin, name) {
			hooks = append(hooks, compiledHook{Hook: h, isBuiltin: true})
		}
	}
	return hooks
}

func (e *Engine) newPermissionInspector(p *policy.Policy, judge permission.Judge) permission.Inspector {
	permissions := permission.New(p, judge)
	permissions.Mode = e.Mode(p)
	permissions.TrustedSources = slices.Concat(p.Permissions.TrustedSources, e.options.TrustedSources)
	return permissions
}

// A permissionModeInspector is the permission inspector with the mode read at
// each call, because [Engine.SetMode] can change it.
type permissionModeInspector struct {
	engine *Engine
	policy *policy.Policy
	judge  permission.Judge
}

func (permissionModeInspector) Name() string { return permission.Name }

func (m permissionModeInspector) Inspect(ctx context.Context, s *gate.Subject) ([]gate.Finding, error) {
	return m.engine.newPermissionInspector(m.policy, m.judge).Inspect(ctx, s)
}
