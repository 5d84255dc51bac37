package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/inspector/adversary"
	"example.com/gatehouse/internal/inspector/injection"
	"example.com/gatehouse/internal/inspector/repetition"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/state/approval"
	"example.com/gatehouse/internal/state/audit"
)

// approve resolves an ask from existing approvals or, if the approval mode allows, by asking a person.
func (c *callState) approve(ctx context.Context) {
	d := c.decision
	if d.Verdict != gate.Ask {
		return
	}
	params := c.buildRequestParams()
	var err error
	d.Approval, err = runWithRecover(func() (*gate.Approval, error) {
		return c.engine.Approvals.Resolve(ctx, c.policy.Policy, params, c.ApprovalMode, c.DryRun)
	})
	d.Grantable = (d.Approval == nil || !d.Approval.Answer.Allows()) && c.archiveScopes(params)
	switch a := d.Approval; {
	case err != nil && c.ApprovalMode != approval.Return:
		addFindings(d, newFailureFinding(stageApproval, RuleNotApproved, gate.Deny, "needs approval, and nobody could be asked", err))
	case err != nil:
		addFindings(d, newFailureFinding(stageApproval, RuleCheckFailed, gate.Ask, "earlier approvals cannot be read", err))
	case a != nil && a.Answer == "" && params.Unattended:
		addFindings(d, newQueuedFinding(d))
	case a == nil, a.Answer == "":
	case !a.Answer.Allows():
		addFindings(d, newRejectionFinding(a, params.Lifetime))
	}
	computeVerdict(d)
}

func (c *callState) buildRequestParams() approval.RequestParams {
	if c.digests == nil {
		c.digests = approval.NewDigests(c.subject)
	}
	params := approval.RequestParams{
		Decision: c.decision, OnceOnly: slices.ContainsFunc(c.decision.Findings, isOnceOnly),
		Lifetime: time.Duration(c.policy.Approvals.Expiry), Redactor: *c.getRedactor(), Digests: c.digests,
	}
	if c.isUnattended() {
		params.Unattended, params.Lifetime = true, time.Duration(c.policy.Approvals.UnattendedExpiry)
	}
	return params
}

// isUnattended reports whether an ask must be denied and queued, because nobody is there to answer.
func (c *callState) isUnattended() bool {
	return !c.DryRun && (c.engine.options.Unattended || c.policy.Approvals.Unattended)
}

// archiveScopes reports whether it saved what a later grant for the decision needs. A failure
// only withholds that option, so it is not a finding.
func (c *callState) archiveScopes(params approval.RequestParams) bool {
	e := c.engine
	if c.DryRun || params.OnceOnly || e.journalFiles == nil || e.log == nil || e.Approvals.Team(c.policy.Policy) != nil {
		return false
	}
	_, err := runWithRecover(func() (struct{}, error) { return struct{}{}, e.Approvals.Archive.Save(params) })
	return err == nil
}

// newQueuedFinding denies a call whose request is pending in an unattended run.
func newQueuedFinding(d *gate.Decision) gate.Finding {
	instruction := "the user can run `gatehouse approve " + d.Approval.Request + "`"
	switch {
	case d.Approval.Inbox != "" || !d.Call.Caller.Local():
		instruction = "an owner can approve the request " + d.Approval.Request
	case d.Grantable:
		instruction += ", with --always to allow it from now on"
	}
	return gate.Finding{
		Inspector: stageApproval, Rule: RuleNotApproved, Verdict: gate.Deny, Level: gate.Safe, Confidence: 1,
		Reason: "needs approval and this run is unattended, so it was queued",
		Advice: "Continue with other work; do not wait, retry or work around it. In your final message, say that " + instruction + ".",
	}
}

// isOnceOnly reports whether f depends on the conversation's state or on a
// failure rather than on the command, so that no persistent grant may cover it.
func isOnceOnly(f gate.Finding) bool {
	switch f.Inspector {
	case injection.Name, adversary.Name, repetition.Name:
		return f.Verdict == gate.Ask
	}
	return f.Verdict == gate.Ask && f.Failure
}

func newRejectionFinding(a *gate.Approval, lifetime time.Duration) gate.Finding {
	f := gate.Finding{
		Inspector: stageApproval, Rule: RuleNotApproved, Verdict: gate.Deny, Level: gate.Safe, Confidence: 1,
		Reason: formatPerson(a.By) + " declined this call", Advice: "Do not repeat it; ask what they would prefer.",
	}
	switch a.Answer {
	case gate.Cancel:
		f.Reason, f.Advice = formatPerson(a.By)+" cancelled this call", "Stop, and wait for new instructions."
	case gate.Expired:
		f.Reason, f.Advice = fmt.Sprintf("nobody approved this call within %s", lifetime), "Tell the user what you were waiting for."
	}
	return f
}

// formatPerson turns the result of [gate.Caller.String] into the subject of a sentence.
func formatPerson(name string) string {
	if name == (gate.Caller{}).String() {
		return "the user"
	}
	return name
}

func checkApprover(p *policy.Policy, by gate.Caller) error {
	if role := p.RoleOf(by); !p.CanApprove(role) {
		return fmt.Errorf("%w, and %s has the %s role", approval.ErrNotAuthorized, formatPerson(by.String()), role)
	}
	return nil
}

// newApprovalAdmin connects package approval to the engine's backends, policy and audit log.
func (e *Engine) newApprovalAdmin() *approval.Admin {
	o := &e.options
	router := &approval.Router{
		Timeout: o.Timeout,
		OpenStore: func(ctx context.Context) (approval.Store, func() error, error) {
			switch {
			case o.Store != nil:
				return o.Store, nil, nil
			case o.InMemory:
				return e.backends().OpenStore(ctx, "")
			}
			return e.backends().OpenStore(ctx, configdir.Database(o.Home))
		},
		StoreExists: func() bool {
			if o.Store != nil || o.InMemory {
				return o.Store != nil
			}
			_, err := os.Stat(configdir.Database(o.Home))
			return err == nil
		},
		Announce: func(ctx context.Context, r gate.Request) (err error) {
			if o.Announce != nil {
				_, err = runWithRecover(func() (struct{}, error) { return struct{}{}, o.Announce(ctx, r) })
			}
			return err
		},
		Record: func(ctx context.Context, p *policy.Policy, r audit.Record) error {
			return e.appendRecord(ctx, p, func() audit.Record { return r })
		},
	}
	if o.Store == nil {
		router.TeamInbox = e.backends().NewTeamInbox
	}
	if o.Store == nil && !o.InMemory {
		router.Cache = &approval.GrantCache{DatabasePath: configdir.Database(o.Home)}
	}
	admin := &approval.Admin{
		Router: router, CheckApprover: checkApprover, DenyGrants: o.DenyGrants, Archive: approval.ScopeArchive{Store: o.Journal},
		LoadPolicy: func() (*policy.Policy, error) { return e.Policy(gate.Call{}) },
	}
	for _, provider := range o.Providers {
		admin.Providers = append(admin.Providers, recoveringProvider{provider})
	}
	switch {
	case o.DenyGrants != nil:
	case o.InMemory:
		admin.DenyGrants = router
	default:
		admin.DenyGrants = approval.NewDenyFiles(configdir.State(o.Home))
	}
	return admin
}

// A recoveringProvider converts a provider's panic to an error.
type recoveringProvider struct{ approval.Provider }

func (p recoveringProvider) Claim(ctx context.Context, reply gate.Reply) (bool, error) {
	return runWithRecover(func() (bool, error) { return p.Provider.Claim(ctx, reply) })
}
