package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/toolcall"
	"example.com/gatehouse/internal/inspector/repetition"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/journal"
	"example.com/gatehouse/internal/state/snapshot"
)

// openJournal returns the journal of call. Calls without a conversation share one
// per directory, which only matches each call to its completion.
func (e *Engine) openJournal(call gate.Call) journal.Journal {
	if call.Conversation == "" {
		return journal.Journal{Store: e.options.Journal, Conversation: "\x00" + call.Dir}
	}
	return journal.Journal{Store: e.options.Journal, Conversation: call.Conversation}
}

// openHistory returns what call's conversation did on this disk, or nil if that is not recorded.
func (e *Engine) openHistory(call gate.Call) *journal.History {
	if e.journalFiles == nil || call.Conversation == "" {
		return nil
	}
	return e.journalFiles.History(call.Conversation)
}

// observeConversation sets the facts that come from the journal.
func (c *callState) observeConversation(ctx context.Context) {
	if c.Call.Conversation == "" {
		return
	}
	var err error
	if c.subject.Facts.Conversation, err = c.engine.openJournal(c.Call).Observe(c.Call); err == nil {
		err = c.observeDestinations(ctx)
	}
	if err != nil {
		// The call may be past the repetition limit.
		addFindings(c.decision, newFailureFinding(stageJournal, RuleCheckFailed, gate.Ask, "the conversation's journal cannot be read", err))
	}
}

// beginCall records the call in the journal, for [Engine.CompleteCall] and for later calls' facts.
func (c *callState) beginCall() error {
	d, j := c.decision, c.engine.openJournal(c.Call)
	if c.Call.Conversation == "" && c.engine.options.Remote {
		return nil
	}
	entry := journal.CallEntry{DecisionID: d.ID, IsReadOnly: isReadOnly(d), HasSnapshot: c.hasSnapshot, DestroysUserWork: c.destroysUserWork}
	if source := c.describeUntrustedSource(); source != "" {
		entry.UntrustedSource = c.getRedactor().RedactMessage(source) // a host name may hold a key
	}
	var destinations []string
	for _, fact := range d.Facts.ByEffect {
		if fact.UntrustedDestination != "" && c.mayRun() {
			destinations = append(destinations, fact.UntrustedDestination)
		}
	}
	if !c.mayRun() {
		entry.Outcome = gate.Refused
	} else if c.history != nil {
		entry.Changes = c.history.PredictChanges(c.subject)
	}
	if err := j.Begin(c.Call, c.getToolCall(), entry, destinations...); err != nil {
		return err
	}
	if d.Allowed() && slices.ContainsFunc(d.Findings, func(f gate.Finding) bool { return f.Rule == repetition.Rule }) {
		return j.ResetRepeatCount()
	}
	return nil
}

// isReadOnly reports whether the call of d can neither write a local file nor start a process.
func isReadOnly(d *gate.Decision) bool {
	return d.Effects.ReadOnly() || d.Kind != gate.ShellTool && d.Kind != "" &&
		!slices.ContainsFunc(d.Effects, func(e effect.Effect) bool { return e.Kind == effect.Write })
}

// A Completion is the result of [Engine.CompleteCall].
type Completion struct {
	// undoHint tells how to undo the call, if that destroyed the only copy of something.
	undoHint string
	// untrustedSource describes the other party whose content the call returned, if there is one.
	untrustedSource string
	failures        []gate.Finding
}

// FormatMessage returns the undo hint and the failures as lines of text, or "".
func (c Completion) FormatMessage() string {
	failures := gate.Decision{Verdict: gate.Allow, Findings: c.failures}
	return strings.TrimSpace(c.undoHint + "\n" + failures.Message())
}

// CompleteCall records that the tool of call has run. [Engine.ReviewOutput] calls
// it; a caller without the output calls it directly.
func (e *Engine) CompleteCall(ctx context.Context, call gate.Call, outcome gate.Outcome) (completion Completion) {
	if call.Conversation == "" && e.options.Remote {
		return completion
	}
	var settings *policy.Policy
	repeatLimit := math.MaxInt
	if p, err := e.loadPolicy(call); err == nil {
		settings, repeatLimit = p.Policy, p.Repetition.Limit
	}
	j := e.openJournal(call)
	entry, err := j.Complete(call, outcome, repeatLimit)
	if err != nil {
		completion.failures = append(completion.failures, newFailureFinding(stageJournal, RuleUnrecorded, gate.Allow, journalWriteFailed, err))
	}
	if entry.DecisionID == "" {
		completion.untrustedSource = describeUntrustedTool(call, cmp.Or(toolcall.ClassifyTool(call.Tool), call.Metadata.Kind))
		return completion
	}
	completion.untrustedSource = entry.UntrustedSource
	if store := e.OpenSnapshots(settings); entry.HasSnapshot && store != nil {
		result, err := runWithDeadline(context.WithoutCancel(ctx), snapshotTimeoutFactor*e.options.Timeout, func(ctx context.Context) (snapshot.Result, error) {
			return store.Complete(ctx, entry.DecisionID)
		})
		if err != nil {
			completion.failures = append(completion.failures, newFailureFinding(stageSnapshot, RuleUnrecorded, gate.Allow, "the call's snapshot cannot be completed", err))
		}
		if entry.DestroysUserWork {
			completion.undoHint = formatUndoHint(entry.DecisionID, call.Dir, result)
		}
	}
	if completion.undoHint == "" && !entry.IsReadOnly && e.journalFiles != nil {
		completion.undoHint = j.GetUndoHint(entry.DecisionID)
	}
	build := func() audit.Record { return audit.FromOutcome(newID(), time.Now(), call, entry.DecisionID, outcome) }
	if err := e.appendRecord(ctx, settings, build); err != nil {
		completion.failures = append(completion.failures, e.newUnrecordedFinding(err))
	}
	return completion
}
