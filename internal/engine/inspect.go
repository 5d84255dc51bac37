package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/facts"
	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/secret/mask"
	"example.com/gatehouse/internal/state/approval"
)

// A Check is an inspector with its error handling and timeout.
type Check struct {
	Inspector gate.Inspector
	// OnError is [gate.SkipOnError] if the call may continue without the check.
	// Otherwise a failure asks.
	OnError gate.OnError
	// Timeout bounds one inspection. Zero means [Options.Timeout].
	Timeout time.Duration
}

// analyze derives the effects of call, and discards the findings about any
// earlier input. It needs no timeout, because analysis has a step budget.
func (c *callState) analyze(call gate.Call) {
	d := c.decision
	d.Findings, d.Suppressed = nil, nil
	s, err := runWithRecover(func() (*gate.Subject, error) { return c.analyzer.Analyze(call), nil })
	if err != nil {
		d.Findings = append(d.Findings, newAnalysisFailure(err))
		// Without the disk the panic may not recur, and the effects may still deny the call.
		s, _ = runWithRecover(func() (*gate.Subject, error) { return c.analyzer.ComputeEffects(call), nil })
	}
	if s == nil {
		s = &gate.Subject{Call: call, Effects: effect.List{{ID: 1, Kind: effect.Unknown, Detail: effect.Limit}}}
	}
	c.subject, c.redactor, c.digests = s, nil, nil
	d.Input, d.Kind, d.Command, d.Effects = call.Input, s.Kind, s.Command, s.Effects
}

// observe gathers the facts about the subject's effects. It runs on the caller's
// goroutine, because git and directory walks stop at the deadline.
func (c *callState) observe(ctx context.Context) {
	timeout := c.engine.options.Timeout
	c.secrets, c.analyzer.GitCache = c.engine.newCallSecrets(ctx, c.policy, c.subject), new(facts.GitCache)
	_, err := runWithDeadline(ctx, timeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, cmp.Or(c.analyzer.Observe(ctx, c.subject), c.observeSecrets(ctx))
	})
	if err != nil {
		c.decision.Findings = append(c.decision.Findings, newAnalysisFailure(err))
	}
	c.checkDirectoryExists()
	if recent := c.Call.Recent; recent != nil { // the caller's code, which may block
		c.subject.Call.Recent = func() ([]gate.Message, error) {
			return runWithTimeout(ctx, timeout, func(context.Context) ([]gate.Message, error) { return recent() })
		}
	}
	c.observeConversation(ctx)
	c.decision.Facts, c.observedAt = c.subject.Facts, time.Now()
}

// inspect runs every inspector on the subject. The reviewer runs last, because
// it is not consulted about a call that is already denied.
func (c *callState) inspect(ctx context.Context) {
	p, s, timeout := c.policy, c.subject, c.engine.options.Timeout
	findings := slices.Concat(
		runSequentially(context.WithoutCancel(ctx), p.synchronous, s),
		c.findDenyGrants(),
		runConcurrently(mask.NewContext(ctx, c.secrets.loadMasker), p.concurrent, s, timeout),
	)
	if c.Pin != nil {
		findings = append(findings, runSequentially(ctx, []Check{{Inspector: c.Pin}}, s)...)
	}
	p.addUnsuppressed(c.decision, s, findings)
	c.inspectAlternatives(ctx)
	c.inspectConfinement()
	if p.reviewer != nil && c.decision.Verdict != gate.Deny {
		p.addUnsuppressed(c.decision, s, runConcurrently(ctx, p.reviewer, c.buildRedactedSubject(), timeout))
	}
}

// inspectAlternatives adds the asks and denials that apply only if an MCP server
// resolves the call's paths against another directory.
func (c *callState) inspectAlternatives(ctx context.Context) {
	c.alternativeSubjects = nil
	for _, call := range c.alternatives {
		call.Input = c.subject.Call.Input
		s, err := c.engine.Examine(ctx, call)
		if err != nil {
			addFindings(c.decision, newAnalysisFailure(err))
			return
		}
		c.alternativeSubjects = append(c.alternativeSubjects, s)
		var alternative gate.Decision
		c.policy.addUnsuppressed(&alternative, s, runSequentially(ctx, c.policy.replayable, s))
		for _, f := range alternative.Findings {
			isDuplicate := func(other gate.Finding) bool { return other.Rule == f.Rule && other.Verdict == f.Verdict }
			if f.Verdict != gate.Allow && !slices.ContainsFunc(c.decision.Findings, isDuplicate) {
				f.Effect = 0 // the id refers to the alternative's effects
				addFindings(c.decision, f)
			}
		}
	}
}

// findDenyGrants returns a finding for each unexpired deny grant that covers the subject.
func (c *callState) findDenyGrants() (findings []gate.Finding) {
	denials, err := c.engine.Approvals.DenyGrants.FindDenials(func() []string { return approval.DenyKeys(c.subject) })
	if err != nil { // any of them may cover this call
		findings = append(findings, newFailureFinding(stageApproval, RuleCheckFailed, gate.Deny, "the deny grants cannot be read", err))
	}
	for _, d := range denials {
		if d.Expires.IsZero() || time.Now().Before(d.Expires) {
			findings = append(findings, gate.Finding{
				Inspector: stageApproval, Rule: RuleDenyGrant, Verdict: gate.Deny, Level: gate.Moderate, Confidence: 1,
				Reason: "does what " + formatPerson(d.By) + " chose always to deny (grant " + d.Grant + ")",
				Advice: "Do the work another way, or ask them to reconsider.",
			})
		}
	}
	return findings
}

// addUnsuppressed adds findings about s to d, as suppressed where an exception covers them.
func (p *compiledPolicy) addUnsuppressed(d *gate.Decision, s *gate.Subject, findings []gate.Finding) {
	for _, f := range findings {
		if _, isSuppressed := inspector.FindException(p.Policy, s, f, time.Now()); isSuppressed {
			d.Suppressed = append(d.Suppressed, f)
		} else {
			d.Findings = append(d.Findings, f)
		}
	}
	computeVerdict(d)
}

// appendResult appends to all the findings of one inspection, and one for err if it is not nil.
func (c Check) appendResult(all, findings []gate.Finding, err error) []gate.Finding {
	name := c.Inspector.Name()
	all = normalizeFindings(all, name, findings)
	switch {
	case err == nil:
		return all
	case c.OnError == gate.SkipOnError:
		return append(all, newCheckFailure(name, gate.Allow, err))
	}
	return append(all, newCheckFailure(name, gate.Ask, err))
}

// runSequentially runs checks that never block, on the caller's goroutine.
func runSequentially(ctx context.Context, checks []Check, s *gate.Subject) (all []gate.Finding) {
	for _, c := range checks {
		findings, err := runWithRecover(func() ([]gate.Finding, error) { return c.Inspector.Inspect(ctx, s) })
		all = c.appendResult(all, findings, err)
	}
	return all
}

// runConcurrently runs each check on its own goroutine, under its own timeout or else defaultTimeout.
func runConcurrently(ctx context.Context, checks []Check, s *gate.Subject, defaultTimeout time.Duration) []gate.Finding {
	if len(checks) == 0 {
		return nil
	}
	results := make([][]gate.Finding, len(checks))
	var wg sync.WaitGroup
	for i, c := range checks {
		if c.Timeout == 0 {
			c.Timeout = defaultTimeout
		}
		wg.Go(func() {
			findings, err := runWithTimeout(ctx, c.Timeout, func(ctx context.Context) ([]gate.Finding, error) {
				return c.Inspector.Inspect(ctx, s)
			})
			results[i] = c.appendResult(nil, findings, err)
		})
	}
	wg.Wait()
	return slices.Concat(results...)
}
