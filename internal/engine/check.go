package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis"
	"example.com/gatehouse/internal/inspector/toolpin"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/state/approval"
	"example.com/gatehouse/internal/state/journal"
	"example.com/gatehouse/internal/text/strictjson"
)

// A Query is a call and the options for checking it.
type Query struct {
	Call gate.Call
	// ApprovalMode selects the handling of an ask. In a team, [approval.Return]
	// acts as [approval.Queue], because only the team's inbox may answer.
	ApprovalMode approval.Mode
	// DryRun records, counts and consumes nothing. ApprovalMode is then ignored.
	DryRun bool
	// IsDirHypothetical evaluates the call as if its directory were empty, if that does not exist.
	IsDirHypothetical bool
	// NoRewrite is set when the caller cannot apply a pre hook's change, so
	// that a changed call must be denied.
	NoRewrite bool
	// NoRestore is set for a tool on another host, which must not receive a placeholder's value.
	NoRestore bool
	// IsOutputMasked is set if the caller is certain to pass the tool's output through
	// [Engine.ReviewOutput] and to show the model only the result, even if the tool fails.
	IsOutputMasked bool
	// ClientLosses is what a remote caller reports that deleting each path would lose.
	ClientLosses map[string]effect.Loss
	// Home, if set, is a remote caller's home directory.
	Home string
	// ServerDirs, if set, are the directories against which an MCP server may resolve relative paths.
	ServerDirs *analysis.ServerDirectories
	// Pin, if set, is the pinned definition of the call's tool.
	Pin *toolpin.Pin
	// Sandbox, if set, makes a shell call that may run issue a grant to the launcher.
	Sandbox *SandboxUse
}

// A callState carries one call through the stages of [Engine.check].
type callState struct {
	Query
	engine   *Engine
	policy   *compiledPolicy
	analyzer analysis.Analyzer
	// alternatives are the other calls that an MCP server might take Call for.
	alternatives        []gate.Call
	alternativeSubjects []*gate.Subject
	// history is nil unless the conversation's changes to this disk are recorded.
	history *journal.History
	// subject is the call after the pre hooks so far, with its effects and facts.
	subject  *gate.Subject
	decision *gate.Decision
	// destroysUserWork is set if the snapshot has the only copy of something that is not agent-owned.
	hasSnapshot, destroysUserWork bool
	// observedAt is when the subject's facts were gathered.
	observedAt time.Time
	// redactor is nil until [callState.getRedactor] has searched the call for secrets.
	redactor *redact.Redactor
	secrets  callSecrets
	// digests is nil until the subject needs approval.
	digests *approval.Digests
	// restoredInput, if not nil, is the input with secrets in place of its placeholders.
	restoredInput json.RawMessage
}

// check is the pipeline. Its only error is [ErrBackendUnavailable].
func (e *Engine) check(ctx context.Context, q Query) (*gate.Decision, error) {
	if len(q.Call.Input) == 0 {
		q.Call.Input = json.RawMessage("{}")
	}
	if err := e.validate(q.Call); err != nil {
		return e.refuse(ctx, q, newInvalidInputFinding(err)), nil
	}
	p, err := e.loadPolicy(q.Call)
	if err != nil {
		return e.refuse(ctx, q, newBrokenPolicyFinding(err)), nil
	}

	c := e.newCallState(p, q)
	c.analyze(c.Call)
	c.observe(ctx)
	c.inspect(ctx)
	// No stage above has a side effect, so another process can still take over.
	if e.options.Backends == nil && c.needsBackend() {
		return nil, ErrBackendUnavailable
	}
	c.runPreHooks(ctx)
	c.restorePlaceholders()
	c.redactFindings()
	c.approve(ctx)
	if c.DryRun {
		return c.decision, nil
	}
	if err := c.prepare(ctx); err != nil {
		return nil, err
	}
	c.record(ctx)
	c.releaseRestoredInput()
	return c.decision, nil
}

// Check decides a call and records the decision. Every failure becomes a finding.
func (e *Engine) Check(ctx context.Context, q Query) *gate.Decision {
	d, err := e.check(ctx, q)
	if err != nil {
		return e.refuse(ctx, q, newFailureFinding(stageInput, RuleCheckFailed, gate.Deny, "cannot be checked", err))
	}
	return d
}

// TryCheck is Check for an engine without [Backends]. If the call needs one, it
// returns [ErrBackendUnavailable] with no hook run, and nothing recorded or consumed.
func (e *Engine) TryCheck(ctx context.Context, q Query) (*gate.Decision, error) {
	return e.check(ctx, q)
}

func (e *Engine) validate(call gate.Call) error {
	if call.Tool == "" {
		return errors.New("the call names no tool")
	}
	if call.Dir != "" && !e.options.Remote && !filepath.IsAbs(call.Dir) {
		return fmt.Errorf("the directory %q is not absolute", call.Dir)
	}
	if err := strictjson.ValidateInput(call.Input); err != nil {
		return fmt.Errorf("the input is %w", err)
	}
	return nil
}

func (e *Engine) newCallState(p *compiledPolicy, q Query) *callState {
	c := &callState{Query: q, engine: e, policy: p, analyzer: p.analyzer, history: e.openHistory(q.Call)}
	c.analyzer.ClientLosses, c.analyzer.Home = q.ClientLosses, cmp.Or(q.Home, p.analyzer.Home)
	if c.history != nil {
		c.analyzer.History = c.history
	}
	if q.ServerDirs != nil {
		candidates := c.analyzer.ListCandidateCalls(q.Call, *q.ServerDirs)
		c.Call, c.alternatives = candidates[0], candidates[1:]
	}
	if q.DryRun {
		c.ApprovalMode = approval.Return
	} else if c.isUnattended() || q.ApprovalMode == approval.Return && e.Approvals.Team(p.Policy) != nil {
		c.ApprovalMode = approval.Queue
	}
	c.decision = newDecision(c.Call)
	c.decision.Role, c.decision.PolicyHash = p.RoleOf(q.Call.Caller), p.Hash
	return c
}

// mayRun reports whether the tool can run without another check: the call is
// allowed, or the caller will ask at its own prompt.
func (c *callState) mayRun() bool {
	return c.decision.Allowed() || c.decision.Verdict == gate.Ask && c.ApprovalMode == approval.Return
}

// Refuse denies and records a call that an adapter could not parse. call holds
// whichever fields are known.
func (e *Engine) Refuse(ctx context.Context, call gate.Call, cause error) *gate.Decision {
	return e.refuse(ctx, Query{Call: call}, newInvalidInputFinding(cause))
}

func (e *Engine) refuse(ctx context.Context, q Query, finding gate.Finding) *gate.Decision {
	q.Call.Input = replaceInvalidInput(q.Call.Input)
	d := newDecision(q.Call)
	d.Role = q.Call.Caller.Role
	addFindings(d, finding)
	if !q.DryRun {
		if err := e.recordDecision(ctx, nil, d, e.redactUnchecked(ctx, nil, q.Call, d.Findings), false); err != nil {
			reportWriteFailure(d, StageAudit, auditWriteFailed, err)
		}
	}
	return d
}

// replaceInvalidInput returns input or, if that cannot be parsed and so cannot
// be redacted reliably, an object that holds only its size.
func replaceInvalidInput(input json.RawMessage) json.RawMessage {
	if strictjson.ValidateInput(input) == nil {
		return input
	}
	return describeUnreadableInput(input)
}

func describeUnreadableInput(input json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, `{"unreadable_bytes":%d}`, len(input))
}
