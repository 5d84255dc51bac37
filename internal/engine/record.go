package engine

import (
	"context"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/state/audit"
)

const (
	auditWriteFailed   = "the audit log cannot be written"
	journalWriteFailed = "the conversation's journal cannot be written"
)

// record appends the call to the journal, and the decision to the audit log. If
// either fails, a call that is not safe needs approval; see [reportWriteFailure].
func (c *callState) record(ctx context.Context) {
	e, d := c.engine, c.decision
	if err := c.beginCall(); err != nil {
		c.handleWriteFailure(ctx, stageJournal, journalWriteFailed, err)
	}
	if !e.keepsRecords() {
		return
	}
	switch err := e.recordDecision(ctx, c.policy.Policy, d, *c.getRedactor(), c.mayRun()); {
	case err == nil:
	case e.options.MustRecord:
		addFindings(d, e.newUnrecordedFinding(err))
	case c.handleWriteFailure(ctx, StageAudit, auditWriteFailed, err):
		_ = e.recordDecision(ctx, c.policy.Policy, d, *c.getRedactor(), c.mayRun()) // the decision already reports the failure
	}
}

// handleWriteFailure reports err, and returns whether that made the call need approval.
func (c *callState) handleWriteFailure(ctx context.Context, stage, description string, err error) bool {
	wasAllowed := c.decision.Allowed()
	reportWriteFailure(c.decision, stage, description, err)
	if !wasAllowed || c.decision.Allowed() {
		return false
	}
	c.approve(ctx)
	return true
}

// reportWriteFailure adds a finding for state that could not be written. A full
// disk should not stop all work, so a safe call continues with a warning, as
// does one that a person has just approved. Any other call asks.
func reportWriteFailure(d *gate.Decision, stage, description string, err error) {
	verdict := gate.Allow
	isApproved := d.Approval != nil && d.Approval.Request != ""
	if d.Verdict == gate.Allow && d.Level != gate.Safe && !isApproved {
		verdict, d.Approval = gate.Ask, nil
	}
	addFindings(d, newFailureFinding(stage, RuleUnrecorded, verdict, description, err))
}

func (e *Engine) newUnrecordedFinding(err error) gate.Finding {
	verdict := gate.Allow
	if e.options.MustRecord {
		verdict = gate.Deny
	}
	return newFailureFinding(StageAudit, RuleUnrecorded, verdict, auditWriteFailed, err)
}

func (e *Engine) recordDecision(ctx context.Context, p *policy.Policy, d *gate.Decision, redactor redact.Redactor, mayRun bool) error {
	return e.appendRecord(ctx, p, func() audit.Record {
		r := audit.FromDecisionWithRedactor(d, redactor)
		if !mayRun {
			r.Outcome = gate.Refused
		}
		return r
	})
}

func (e *Engine) keepsRecords() bool { return e.options.Record != nil || e.log != nil }

// appendRecord stores the result of build even if ctx is canceled. p gives the
// log's rotation and retention, and is nil if no policy could be loaded.
func (e *Engine) appendRecord(ctx context.Context, p *policy.Policy, build func() audit.Record) error {
	if !e.keepsRecords() {
		return nil
	}
	r, err := runWithRecover(func() (audit.Record, error) { return build(), nil })
	if err != nil {
		return err
	}
	if e.log == nil {
		_, err = runWithTimeout(context.WithoutCancel(ctx), e.options.Timeout, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, e.options.Record(ctx, r)
		})
		return err
	}
	var limits audit.Limits
	if p != nil {
		limits = audit.Limits{
			FileSize: int64(p.Audit.RotateMB) << 20, Retention: time.Duration(p.Audit.Retention), KeepUntilUploaded: p.Team != nil,
		}
	}
	// The log bounds the wait for its lock, as the journal does.
	_, err = runWithRecover(func() (struct{}, error) { return struct{}{}, e.log.WithLimits(limits).Append(r) })
	return err
}
