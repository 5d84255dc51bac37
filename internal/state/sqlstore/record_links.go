package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/state/approval"
	"example.com/gatehouse/internal/state/audit"
)

// getParentID returns the decision of an answer or an outcome, or the request of a decision. An
// answer has the id of its request.
func getParentID(r *audit.Record) string {
	if r.Event == audit.EventDecision && r.Approval != nil {
		return toIndexedText(r.Approval.Request)
	}
	return toIndexedText(r.DecisionID)
}

// buildParentColumn returns the value by which the other records of its call find r.
func buildParentColumn(r *audit.Record) string {
	if getGrantAnswer(r) != "" {
		return r.DigestCall()
	}
	return getParentID(r)
}

// getGrantAnswer returns the answer that created the grants that decided r, or "" if none did.
func getGrantAnswer(r *audit.Record) gate.Answer {
	switch {
	case r.IsGranted():
		return gate.AlwaysAllow
	case r.Event == audit.EventDecision && r.Approval == nil && slices.ContainsFunc(r.Findings, func(f gate.Finding) bool { return f.Rule == approval.RuleDenyGrant }):
		return gate.AlwaysDeny
	}
	return ""
}

// buildSearchColumn returns the lowercase text of r that has no column of its own.
func buildSearchColumn(r audit.Record) string {
	// Clients differ in the characters that they escape. Format keeps only the required escapes.
	if r.Command == "" {
		if input := r.Input.Clone(); input.Format() == nil {
			r.Input = []byte(input)
		}
	}
	parts := []string{r.SearchText()}
	if a := r.Approval; a != nil {
		parts = append(append(parts, a.By, a.Request), a.Grants...)
	}
	return sanitizeText(strings.ToLower(strings.Join(parts, "\n")))
}

// linkStoredRecords computes the parent and search columns of the records that migration 004
// marked. It resumes after an interruption, and replicas may run it concurrently.
func (s *Store) linkStoredRecords(ctx context.Context) error {
	for {
		entries, err := queryRows(ctx, s.db, scanEntry, selectEntries+`parent <> '' AND parent = '?' LIMIT $1`, maxBatchRows)
		if err != nil || len(entries) == 0 {
			return err
		}
		slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) }) // one lock order prevents deadlock
		err = s.runWriteTx(ctx, func(tx *sql.Tx) error {
			for i := range entries {
				e := &entries[i]
				if _, err := tx.ExecContext(ctx, `UPDATE records SET parent = $1, search = $2 WHERE id = $3 AND shipped = $4`,
					strings.TrimLeft(buildParentColumn(&e.Record), "?"), buildSearchColumn(e.Record), toIndexedText(e.ID), e.Uploaded); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

// A CallState is what later records say about a decision.
type CallState struct {
	Outcome gate.Outcome `json:"outcome"`
	// Approval is the decision's own approval, or else the answer to its request.
	Approval *gate.Approval `json:"approval,omitempty"`
	// Retry is the id of the later decision that used the answer to this one's request.
	Retry string `json:"retry,omitempty"`
}

// A CallEntry is an entry with the state of its call.
type CallEntry struct {
	Entry
	// Call is set for a decision.
	Call *CallState `json:"call,omitempty"`
	// IsFolded is true if the CallEntry of another decision represents this record.
	IsFolded bool `json:"-"`
}

// maxRelatedRecords bounds the records read for one page. A request has a decision for each
// time that its agent retried.
const maxRelatedRecords = 2000

// ResolveCalls joins each of entries with the answers, outcomes and retries of its call.
func (s *Store) ResolveCalls(ctx context.Context, entries []Entry) ([]CallEntry, error) {
	var ids []any
	for i := range entries {
		ids = append(ids, toIndexedText(entries[i].ID))
		if parentID := getParentID(&entries[i].Record); parentID != "" {
			ids = append(ids, parentID)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	idList := buildPlaceholders(1, len(ids))
	byID, err := queryRows(ctx, s.db, scanEntry, selectEntries+`id IN `+idList, ids...)
	if err != nil {
		return nil, err
	}
	byParent, err := queryRows(ctx, s.db, scanEntry, selectEntries+`parent <> '' AND parent IN `+idList+` AND verdict <> 'ask' LIMIT `+strconv.Itoa(maxRelatedRecords), ids...)
	if err != nil {
		return nil, err
	}
	related := slices.Concat(byID, byParent)
	calls := make([]CallEntry, len(entries))
	for i := range entries {
		calls[i] = resolveCall(&entries[i], related)
		if err := cmp.Or(s.resolveGrantedRetry(ctx, &calls[i]), s.resolveDenyGrantAnswer(ctx, &calls[i])); err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// resolveGrantedRetry sets the retry of c, if it asked and the answer created a grant.
func (s *Store) resolveGrantedRetry(ctx context.Context, c *CallEntry) error {
	if c.Call == nil || c.Verdict != gate.Ask || c.Call.Outcome != gate.Refused || c.Call.Approval == nil || !c.Call.Approval.Answer.IsPersistent() {
		return nil
	}
	retries, err := queryRows(ctx, s.db, scanEntry, selectEntries+`parent <> '' AND parent = $1 AND at >= $2 ORDER BY parent, at LIMIT 1`, c.DigestCall(), c.Time.UnixMicro())
	if len(retries) > 0 && getGrantAnswer(&retries[0].Record) == c.Call.Approval.Answer && retries[0].mayDescribe(&c.Entry) {
		c.Call.Retry, c.IsFolded = retries[0].ID, true
	}
	return err
}

// resolveDenyGrantAnswer sets the approval of c, if a deny grant refused it, to the answer to its
// earlier attempt. Unlike a decision that a grant allowed, its record has none.
func (s *Store) resolveDenyGrantAnswer(ctx context.Context, c *CallEntry) error {
	if getGrantAnswer(&c.Record) != gate.AlwaysDeny {
		return nil
	}
	answers, err := queryRows(ctx, s.db, scanEntry, selectEntries+`event = 'answer' AND id =
		(SELECT request FROM calls WHERE request <> '' AND digest = $1 AND at + 0 < $2 ORDER BY at + 0 DESC LIMIT 1) ORDER BY shipped`, c.DigestCall(), c.Time.UnixMicro())
	if len(answers) > 0 && answers[0].Approval != nil && answers[0].Approval.Answer == gate.AlwaysDeny && answers[0].mayDescribe(&c.Entry) {
		c.Call.Approval = answers[0].Approval
	}
	return err
}

// mayDescribe reports whether e is trusted to describe decision. A workstation chooses the ids in
// its records, so they describe neither another person's calls nor the service's own.
func (e *Entry) mayDescribe(decision *Entry) bool {
	return e.Caller.String() == decision.Caller.String() && (decision.Uploaded || !e.Uploaded)
}

func resolveCall(e *Entry, related []Entry) CallEntry {
	if e.Event != audit.EventDecision {
		isFolded := e.DecisionID != "" && slices.ContainsFunc(related, func(d Entry) bool {
			return d.ID == e.DecisionID && d.Event == audit.EventDecision && e.mayDescribe(&d)
		})
		return CallEntry{Entry: *e, IsFolded: isFolded}
	}
	state := &CallState{Outcome: e.InferOutcome(), Approval: e.Approval}
	isUnanswered, requestID := e.Approval == nil || e.Approval.Answer == "", getParentID(&e.Record)
	for i := range related {
		switch r := &related[i]; {
		case !r.mayDescribe(e):
		case r.Event == audit.EventOutcome && r.DecisionID == e.ID:
			state.Outcome = r.Outcome
		case !isUnanswered || r.Approval == nil || r.Approval.Answer == "":
		case r.Event == audit.EventAnswer && (r.ID == requestID || r.DecisionID == e.ID):
			if state.Approval == e.Approval || !r.Uploaded { // the service's record takes precedence
				state.Approval = r.Approval
			}
		case r.Event == audit.EventDecision && requestID != "" && r.Approval.Request == requestID && r.Conversation == e.Conversation:
			state.Retry = r.ID
		}
	}
	return CallEntry{Entry: *e, Call: state, IsFolded: state.Retry != ""}
}
