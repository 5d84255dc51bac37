package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/facts"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/state/snapshot"
	"example.com/gatehouse/internal/text/escape"
	"example.com/gatehouse/internal/text/pathname"
)

const (
	// snapshotTimeoutFactor scales [Options.Timeout], because a snapshot copies files where other steps list them.
	snapshotTimeoutFactor = 3
	maxSummaryLength      = 200
	// maxHintNames is how many of the destroyed paths and refs an undo hint names.
	maxHintNames = 3
	// maxFactAge is the age up to which a snapshot's plan reuses git's answers. They are older if
	// the call waited for a model or a person.
	maxFactAge = 100 * time.Millisecond
)

// OpenSnapshots returns the snapshot store with the limits of p, which may be
// nil. It returns nil if the engine's calls do not run on this disk.
func (e *Engine) OpenSnapshots(p *policy.Policy) *snapshot.Store {
	if e.journalFiles == nil {
		return nil
	}
	var limits snapshot.Limits
	if p != nil {
		limits.MaxBytes, limits.MaxAge = p.Snapshots.Limits()
	}
	store := snapshot.NewStore(configdir.State(e.options.Home), limits)
	store.Git, store.Home = e.options.Git, e.options.Home
	return store
}

// prepare saves what the call would destroy, if it may run. If that fails, the
// call may need approval, and so the only error is [ErrBackendUnavailable].
func (c *callState) prepare(ctx context.Context) error {
	if !c.mayRun() {
		return nil
	}
	if err := c.saveSnapshot(ctx); err != nil {
		d, e := c.decision, c.engine
		c.reportSnapshotFailure(ctx, err)
		if d.Verdict == gate.Ask && e.options.Backends == nil && e.Approvals.NeedsInbox(c.policy.Policy, c.ApprovalMode) {
			return ErrBackendUnavailable
		}
		c.approve(ctx)
	}
	c.issueGrant()
	if c.Pin != nil && c.decision.Allowed() {
		c.Pin.Accept(c.Call.Metadata.Definition)
	}
	return nil
}

func (c *callState) saveSnapshot(ctx context.Context) error {
	store, d := c.engine.OpenSnapshots(c.policy.Policy), c.decision
	if store == nil || d.Effects.ReadOnly() {
		return nil
	}
	if time.Since(c.observedAt) > maxFactAge {
		c.analyzer.GitCache = new(facts.GitCache)
	}
	result, err := runWithDeadline(ctx, snapshotTimeoutFactor*c.engine.options.Timeout, func(ctx context.Context) (snapshot.Result, error) {
		var plan snapshot.Plan
		var planErr error
		for _, s := range append(c.alternativeSubjects, c.subject) {
			part, err := c.analyzer.PlanSnapshot(ctx, s)
			plan.Paths, plan.Refs, planErr = append(plan.Paths, part.Paths...), append(plan.Refs, part.Refs...), cmp.Or(planErr, err)
		}
		if planErr != nil {
			planErr = fmt.Errorf("%w: %w", errIncompletePlan, planErr)
		}
		if plan.IsEmpty() {
			return snapshot.Result{}, planErr
		}
		c.hasSnapshot = true
		result, err := store.Save(ctx, c.describeCall(), plan)
		return result, errors.Join(err, planErr)
	})
	c.destroysUserWork = len(result.OnlyCopyRefs) > 0 ||
		slices.ContainsFunc(result.OnlyCopyPaths, func(name string) bool { return c.history == nil || !c.history.IsOwned(name) })
	return err
}

var errIncompletePlan = errors.New("what it destroys cannot be listed")

func (c *callState) describeCall() snapshot.Call {
	d := c.decision
	summary, redactor := d.Call.Tool, c.getRedactor()
	if d.Command != "" {
		redactor.CollectSecretsFromCommand(d.Command)
		summary = redactor.FindInCommand(d.Command).Replace(d.Command)
	} else if len(d.Effects) > 0 {
		summary += " " + redactor.RedactText(d.Effects[len(d.Effects)-1].Target.String())
	}
	return snapshot.Call{
		ID: d.ID, Conversation: d.Call.Conversation, Project: cmp.Or(d.Facts.Workspace, d.Call.Project, d.Call.Dir), Time: d.Time,
		Summary: escape.Truncate(escape.Line(summary), maxSummaryLength),
	}
}

// reportSnapshotFailure makes the call ask if err may concern the only copy of
// something, unless a person has just approved it knowing that.
func (c *callState) reportSnapshotFailure(ctx context.Context, err error) {
	d := c.decision
	_, isUnsaved := errors.AsType[*snapshot.UnsavedError](err)
	_, isTimeout := errors.AsType[timeoutError](err)
	if !isUnsaved && !isTimeout && !errors.Is(err, errIncompletePlan) && ctx.Err() == nil {
		reportWriteFailure(d, stageSnapshot, "the snapshot store cannot be written", err)
		return
	}
	f := newFailureFinding(stageSnapshot, RuleUnsaved, gate.Ask, "could not be undone", err)
	f.Advice = "Make a copy elsewhere first, or have the user approve the loss; 'gatehouse doctor' checks the snapshot store."
	if c.wasApprovedFor(ctx, RuleUnsaved) {
		f.Verdict = gate.Allow
	} else {
		d.Approval = nil
	}
	addFindings(d, f)
}

// wasApprovedFor reports whether the call's approval answered a request that listed rule.
func (c *callState) wasApprovedFor(ctx context.Context, rule string) bool {
	a := c.decision.Approval
	if a == nil || a.Request == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, c.engine.options.Timeout)
	defer cancel()
	m, err := c.engine.Approvals.Manager(ctx, c.policy.Policy)
	if err != nil {
		return false
	}
	request, err := m.Inbox.Request(ctx, a.Request)
	return err == nil && slices.ContainsFunc(request.Findings, func(f gate.Finding) bool { return f.Rule == rule })
}

// formatUndoHint returns one line that names the only copies that a call in dir destroyed, or "".
func formatUndoHint(decisionID, dir string, result snapshot.Result) string {
	var names []string
	for _, ref := range result.OnlyCopyRefs {
		names = append(names, ref.Describe())
	}
	for _, name := range result.OnlyCopyPaths {
		if relative, isInside := pathname.CutDirPrefix(dir, name); isInside {
			name = relative
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return ""
	}
	list := strings.Join(names[:min(len(names), maxHintNames)], ", ")
	if omittedCount := len(names) - maxHintNames; omittedCount > 0 {
		list += fmt.Sprintf(" and %d more", omittedCount)
	}
	return escape.Line(redact.Text(fmt.Sprintf(
		"Gatehouse: this call destroyed the only copy of %s. It was saved first; the user can restore it with `gatehouse undo %s`.", list, decisionID)))
}
