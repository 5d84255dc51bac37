package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/sandbox/grant"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/state/approval"
)

// A SandboxUse says that the caller is configured to run shell commands through the launcher.
type SandboxUse struct {
	// Dir is the directory in which the launcher starts, absolute or relative to the call's.
	Dir string
	// BypassCause, if set, is why this command will not reach the launcher.
	BypassCause string
}

// needsGrant reports whether the call is a shell command for the launcher.
func (c *callState) needsGrant() bool {
	return c.Sandbox != nil && c.decision.Kind == gate.ShellTool && c.decision.Command != ""
}

// inspectConfinement makes a call that will run unconfined ask. The finding names no effect, so
// that only an approval of the whole call covers it, and no exception suppresses it.
func (c *callState) inspectConfinement() {
	if !c.needsGrant() || c.decision.Verdict == gate.Deny {
		return
	}
	if cause := cmp.Or(c.Sandbox.BypassCause, grant.FindUnconfinedCause(c.decision)); cause != "" {
		f := newSandboxFinding(grant.RuleUnconfined, gate.Ask, "runs outside the sandbox as a whole, because "+cause, "")
		f.Level = gate.Moderate
		addFindings(c.decision, f)
	}
}

// issueGrant passes the call's rights to the launcher. If that fails, the base rights apply.
func (c *callState) issueGrant() {
	if !c.mayRun() || !c.needsGrant() || c.Sandbox.BypassCause != "" {
		return
	}
	d, home := c.decision, c.engine.options.Home
	g := grant.Derive(d)
	if project := d.Call.Project; project != d.Facts.Workspace && grant.IsGrantableTree(project, home) {
		g.Workspaces = append(g.Workspaces, project)
	}
	addPolicyRights(g, c.policy.Policy)
	key := grant.Key{Conversation: d.Call.Conversation, Dir: c.Sandbox.Dir, Command: d.Command}
	if !filepath.IsAbs(key.Dir) {
		key.Dir = filepath.Join(d.Call.Dir, key.Dir)
	}
	lifetime := grant.Lifetime
	if d.Verdict == gate.Ask {
		lifetime = grant.PromptLifetime
	}
	if err := grant.NewStore(configdir.State(home)).Add(key, g, lifetime); err != nil {
		addFindings(d, newFailureFinding(stageSandbox, RuleUnrecorded, gate.Allow, "the command gets only the sandbox's base rights, because its grant cannot be written", err))
	}
}

func addPolicyRights(g *grant.Grant, p *policy.Policy) {
	g.PolicyWritable, g.Unreadable = p.Sandbox.Writable, p.Sandbox.Unreadable
	g.Egress = sandbox.Egress{Only: p.Egress.Only, Deny: p.Egress.Deny}
}

// BuildBaseGrant returns the grant of a command in call.Project for which no decision issued one.
func (e *Engine) BuildBaseGrant(call gate.Call) (*grant.Grant, error) {
	p, err := e.Policy(call)
	if err != nil {
		return nil, err
	}
	g := &grant.Grant{Tool: call.Tool}
	if grant.IsGrantableTree(call.Project, e.options.Home) {
		g.Workspaces = []string{call.Project}
	}
	addPolicyRights(g, p)
	return g, nil
}

// ResolveViolations files a request to permit q.Violations, or consumes and records the approval
// of that request. The result is nil if there is neither.
func (e *Engine) ResolveViolations(ctx context.Context, q grant.ApprovalQuery) (*gate.Approval, error) {
	// The input binds the approval to these violations of this command.
	input, err := json.Marshal(map[string]any{"command": q.Key.Command, "violations": q.Violations})
	if err != nil {
		return nil, err
	}
	call := gate.Call{Tool: stageSandbox, Input: input, Dir: q.Key.Dir, Project: q.Workspace, Conversation: q.Key.Conversation}
	p, err := e.loadPolicy(call)
	if err != nil {
		return nil, err
	}
	d := newDecision(call)
	d.Role, d.PolicyHash = p.RoleOf(call.Caller), p.Hash
	for _, v := range q.Violations {
		addFindings(d, newSandboxFinding(v.Rule, gate.Ask, v.String(), ""))
	}
	mode := approval.Return
	if q.FilesRequest {
		mode = approval.Queue
	}
	params := approval.RequestParams{Decision: d, Lifetime: time.Duration(p.Approvals.Expiry), Redactor: e.redactUnchecked(ctx, p, call, d.Findings)}
	if d.Approval, err = e.Approvals.Resolve(ctx, p.Policy, params, mode, false); err != nil || d.Approval == nil || !d.Approval.Answer.Allows() {
		return d.Approval, err
	}
	computeVerdict(d)
	return d.Approval, e.recordDecision(ctx, p.Policy, d, params.Redactor, true)
}

// RecordConnection appends to the audit log that a process of call asked the egress proxy for
// destination. rule is the egress rule that denied it, or "".
func (e *Engine) RecordConnection(ctx context.Context, call gate.Call, destination, rule string) error {
	p, err := e.loadPolicy(call)
	if err != nil {
		return err
	}
	d := newDecision(call)
	if rule == "" {
		addFindings(d, newSandboxFinding(sandbox.RuleNetwork, gate.Allow, "connects to "+destination, ""))
	} else {
		addFindings(d, newSandboxFinding(rule, gate.Deny, "connects to "+destination+", which the policy's egress lists do not allow",
			"Use a listed host, or ask whoever keeps the policy to add this one."))
	}
	return e.recordSandboxDecision(ctx, p, d)
}

// recordSandboxDecision records what the sandbox did about a call that is already running.
func (e *Engine) recordSandboxDecision(ctx context.Context, p *compiledPolicy, d *gate.Decision) error {
	return e.recordDecision(ctx, p.Policy, d, e.redactUnchecked(ctx, p, d.Call, d.Findings), true)
}

func newSandboxFinding(rule string, verdict gate.Verdict, reason, advice string) gate.Finding {
	level := gate.Dangerous
	if verdict == gate.Allow {
		level = gate.Safe
	}
	return gate.Finding{Inspector: stageSandbox, Rule: rule, Verdict: verdict, Level: level, Confidence: 1, Reason: redact.Text(reason), Advice: advice}
}
