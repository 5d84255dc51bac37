package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/journal"
)

// ErrNoScopes means that the scopes of a decision were never saved, or have been pruned.
var ErrNoScopes = errors.New("the grant keys of this call are not stored; repeat the call, and use the new id")

// A ScopeArchive keeps the scopes of each ask, so that it can be granted later. An audit record
// cannot supply them: it is redacted, so they cannot be recomputed, and it is exported, so it must
// not hold digests of unredacted text. There is one journal per day, pruned after [journal.MaxIdle].
type ScopeArchive struct{ Store journal.Store }

// archivedScopes is the value that is stored under a decision's id.
type archivedScopes struct {
	Project string  `json:"project"`
	Scopes  []Scope `json:"scopes"`
}

func formatArchiveName(decisionTime time.Time) string {
	return "\x00scopes-v1 " + decisionTime.UTC().Format(time.DateOnly)
}

// Save stores the scopes of params.Decision.
func (a ScopeArchive) Save(params RequestParams) error {
	d := params.Decision
	redactor, err := params.buildRedactor()
	if err != nil {
		return err
	}
	value, err := json.Marshal(archivedScopes{redact.Text(projectDir(d.Subject())), params.buildScopes(redactor)})
	if err != nil {
		return err
	}
	return a.Store.Append(formatArchiveName(d.Time), journal.Record{Key: d.ID, Value: string(value)})
}

// loadRequest rebuilds the request of a decision, without an id or a lifetime.
func (a ScopeArchive) loadRequest(d *audit.Record) (StoredRequest, error) {
	records, err := a.Store.Get(formatArchiveName(d.Time), d.ID)
	if err != nil {
		return StoredRequest{}, err
	}
	var archived archivedScopes
	if json.Unmarshal([]byte(records[0].Value), &archived) != nil || len(archived.Scopes) == 0 {
		return StoredRequest{}, ErrNoScopes
	}
	return StoredRequest{
		Decision: d.ID, Caller: d.Caller, Conversation: d.Conversation, Tool: d.Tool, Input: d.Input, Command: d.Command, Dir: d.Dir,
		Findings: RequestParams{Decision: d.ToDecision()}.askFindings(), Answers: AllowedAnswers(false),
		Project: archived.Project, Scopes: archived.Scopes,
	}, nil
}

// AnswerDecision is [Admin.Answer] for the decision d of the local audit log; reply.Request is
// ignored. If d has no open request, only a persistent answer is accepted.
func (a *Admin) AnswerDecision(ctx context.Context, d *audit.Record, reply gate.Reply) (gate.Request, error) {
	p, err := a.authorize(reply.By)
	if err != nil {
		return gate.Request{}, err
	}
	if a.Team(p) != nil {
		return gate.Request{}, a.explainTeamInbox(p, ErrNotFound)
	}
	store, err := a.LocalStore(ctx)
	if err != nil {
		return gate.Request{}, err
	}
	r, err := StoredRequest{}, ErrNotFound
	if d.Approval != nil && d.Approval.Request != "" {
		r, err = store.Request(ctx, d.Approval.Request)
	}
	now := time.Now()
	switch {
	case err != nil && !errors.Is(err, ErrNotFound):
		return gate.Request{}, err
	case err == nil && (r.Answer == "" && now.Before(r.Expires) || !reply.Answer.IsPersistent()):
		reply.Request = r.ID
		return a.Answer(ctx, reply)
	case !reply.Answer.IsPersistent():
		return gate.Request{}, fmt.Errorf("%w: the call has no request to answer once", ErrClosed)
	case err != nil:
		if r, err = a.Archive.loadRequest(d); err != nil {
			return gate.Request{}, err
		}
	case len(r.Scopes) == 0:
		return gate.Request{}, ErrNotOffered
	}
	// A request has one answer, so the grant answers a new request. It has no binding, so no call consumes it.
	r.ID, r.Binding, r.Answer, r.By = newID(), "", "", ""
	r.Created, r.Expires = now, now.Add(max(time.Duration(p.Approvals.Expiry), a.Timeout))
	if err := store.AddRequest(ctx, r); err != nil {
		return gate.Request{}, err
	}
	reply.Request = r.ID
	return a.Answer(ctx, reply)
}
