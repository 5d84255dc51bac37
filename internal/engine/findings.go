package engine

import (
	"cmp"
	"encoding/base32"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/sandbox/grant"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/state/approval"
)

// The inspector names of the findings that the pipeline's own stages produce.
const (
	stageInput    = "input"
	stagePolicy   = "policy"
	stageAnalysis = "analysis"
	stageHooks    = "hooks"
	stageApproval = "approval"
	stageJournal  = "journal"
	stageSnapshot = "snapshot"
)

// StageAudit is the inspector name of a finding about a failed write to the audit log.
const StageAudit = "audit"

// The rule ids of those findings.
const (
	RuleInvalidInput = "invalid-input"
	RuleBrokenPolicy = "broken-policy"
	RuleCheckFailed  = "check-failed"
	RuleHookBlocked  = "hook-blocked"
	RuleHookAsked    = "hook-asked"
	RuleHookFailed   = "hook-failed"
	RuleNoRewrite    = "rewrite-unsupported"
	RuleNotApproved  = "not-approved"
	RuleDenyGrant    = approval.RuleDenyGrant
	RuleUnsaved      = grant.RuleUnsaved
	RuleUnrecorded   = "unrecorded"
)

// newID returns 80 bits from the runtime's generator, which the system seeds.
func newID() string {
	var bits [16]byte
	binary.LittleEndian.PutUint64(bits[:], rand.Uint64())
	binary.LittleEndian.PutUint64(bits[8:], rand.Uint64())
	id := base32.HexEncoding.AppendEncode(make([]byte, 0, 16), bits[:10])
	for i := range id {
		id[i] |= 0x20 // lower case; digits have the bit already
	}
	return string(id)
}

func newDecision(call gate.Call) *gate.Decision {
	return &gate.Decision{ID: newID(), Time: time.Now(), Call: call, Input: call.Input}
}

// newFailureFinding reports a check that failed. err may quote any input, so its text is redacted.
func newFailureFinding(inspectorName, rule string, verdict gate.Verdict, description string, err error) gate.Finding {
	f := gate.Finding{
		Inspector: inspectorName, Rule: rule, Verdict: verdict, Level: gate.Moderate, Confidence: 1, Failure: true,
		Reason: description + ": " + redact.Text(err.Error()),
	}
	if verdict == gate.Allow {
		f.Level = gate.Safe
	} else {
		f.Advice = "Tell the user; 'gatehouse doctor' may show the cause."
	}
	return f
}

func newCheckFailure(name string, verdict gate.Verdict, err error) gate.Finding {
	return newFailureFinding(name, RuleCheckFailed, verdict, "the "+name+" check failed", err)
}

func newAnalysisFailure(err error) gate.Finding {
	return newFailureFinding(stageAnalysis, RuleCheckFailed, gate.Ask, "could not be fully checked", err)
}

func newInvalidInputFinding(err error) gate.Finding {
	f := newFailureFinding(stageInput, RuleInvalidInput, gate.Deny, "cannot be checked", err)
	f.Advice = "Send a well-formed call; split a very large one into parts."
	return f
}

func newBrokenPolicyFinding(err error) gate.Finding {
	f := newFailureFinding(stagePolicy, RuleBrokenPolicy, gate.Deny, "the policy cannot be used", err)
	f.Advice = "The user must correct it; 'gatehouse policy check' lists the errors."
	return f
}

// normalizeFindings appends an inspector's findings to all, with their unset fields given defaults.
func normalizeFindings(all []gate.Finding, inspector string, findings []gate.Finding) []gate.Finding {
	for _, f := range findings {
		f.Inspector, f.Rule = inspector, cmp.Or(f.Rule, inspector)
		f.Verdict, f.Level = f.Verdict.Stricter(gate.Allow), f.Level.Higher(gate.Safe)
		if !(f.Confidence > 0 && f.Confidence <= 1) {
			f.Confidence = 1
		}
		all = append(all, f)
	}
	return all
}

// getRedactor returns a redactor that holds the call's secrets. The search is deferred, because a
// call that has no finding and is not recorded needs none. It must follow the pre hooks.
func (c *callState) getRedactor() *redact.Redactor {
	if c.redactor == nil {
		c.redactor = new(redact.Redactor)
		c.secrets.collect(c.redactor, c.subject)
		if d := c.decision; d.Rewritten() { // a hook's reason may quote the text that it removed
			c.secrets.collect(c.redactor, &gate.Subject{Call: d.Call, Kind: d.Kind, Effects: d.Effects, Facts: d.Facts})
		}
	}
	return c.redactor
}

// redactFindings redacts the decision's reasons and advice. A finding that a later stage adds is
// redacted by newFailureFinding, or quotes no input.
func (c *callState) redactFindings() {
	if d := c.decision; len(d.Findings)+len(d.Hooks)+len(d.Suppressed) > 0 {
		redactReasons(c.getRedactor(), d.Findings, d.Hooks)
		redactReasons(c.getRedactor(), d.Suppressed, nil)
	}
}

func redactReasons(redactor *redact.Redactor, findings []gate.Finding, events []gate.HookEvent) {
	for i := range findings {
		f := &findings[i]
		f.Reason, f.Advice = redactor.RedactMessage(f.Reason), redactor.RedactMessage(f.Advice)
	}
	for i := range events {
		events[i].Reason = redactor.RedactMessage(events[i].Reason)
	}
}

func findStrictestVerdict(findings []gate.Finding) gate.Verdict {
	verdict := gate.Allow
	for i := range findings {
		verdict = verdict.Stricter(findings[i].Verdict)
	}
	return verdict
}

func addFindings(d *gate.Decision, findings ...gate.Finding) {
	d.Findings = append(d.Findings, findings...)
	computeVerdict(d)
}

// computeVerdict sets d's verdict and level from its findings, which it sorts and
// numbers. The result does not depend on the findings' order.
func computeVerdict(d *gate.Decision) {
	d.Verdict, d.Level = findStrictestVerdict(d.Findings), gate.Safe
	slices.SortFunc(d.Findings, compareFindings)
	for i := range d.Findings {
		d.Level = d.Level.Higher(d.Findings[i].Level)
	}
	assignFindingIDs(d.ID, d.Findings, 0)
	assignFindingIDs(d.ID, d.Suppressed, len(d.Findings))
	if a := d.Approval; d.Verdict == gate.Ask && a != nil && a.Answer.Allows() {
		d.Verdict = gate.Allow
	}
}

func assignFindingIDs(id string, findings []gate.Finding, offset int) {
	for i := range findings {
		findings[i].ID = id + "-" + strconv.Itoa(offset+i+1)
	}
}

func compareFindings(a, b gate.Finding) int {
	verdicts := []gate.Verdict{gate.Deny, gate.Ask, gate.Allow}
	levels := []gate.Level{gate.Dangerous, gate.Moderate, gate.Safe}
	return cmp.Or(
		slices.Index(verdicts, a.Verdict)-slices.Index(verdicts, b.Verdict),
		slices.Index(levels, a.Level)-slices.Index(levels, b.Level),
		cmp.Compare(a.Effect, b.Effect),
		cmp.Compare(a.Inspector, b.Inspector), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Reason, b.Reason),
	)
}
