package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/state/audit"
)

// ErrNotRecorded wraps the error of a change that took effect but is not in the audit log.
var ErrNotRecorded = errors.New("the answer took effect, but the audit log cannot be written")

// A Provider runs some tools itself and manages their permissions.
type Provider interface {
	// Claim receives each reply before it is matched to a stored request, and
	// reports whether it answers one of the provider's own.
	Claim(ctx context.Context, reply gate.Reply) (bool, error)
}

// An Admin lists and answers requests, and lists and revokes grants. It is safe
// for concurrent use.
type Admin struct {
	*Router
	// LoadPolicy returns the policy without any project's layer, because a
	// project must not decide who may approve.
	LoadPolicy func() (*policy.Policy, error)
	// CheckApprover returns an error that wraps [ErrNotAuthorized] unless the caller may approve.
	CheckApprover func(*policy.Policy, gate.Caller) error
	// DenyGrants is updated with each deny grant, if it is a [DenyIndex].
	DenyGrants DenyFinder
	Providers  []Provider
	Archive    ScopeArchive
}

func (a *Admin) authorize(by gate.Caller) (*policy.Policy, error) {
	p, err := a.LoadPolicy()
	if err != nil {
		return nil, err
	}
	return p, a.CheckApprover(p, by)
}

// Answer resolves a request as reply.By, and returns it as answered. For a
// request that a provider claims, only the id and the answer are set.
func (a *Admin) Answer(ctx context.Context, reply gate.Reply) (gate.Request, error) {
	p, err := a.authorize(reply.By)
	if err != nil {
		return gate.Request{}, err
	}
	if reply.Answer == gate.AlwaysAllow && reply.For == 0 {
		reply.For = time.Duration(p.Approvals.GrantExpiry)
	}
	r, err := a.dispatchReply(ctx, p, reply)
	if err != nil {
		return r, a.explainTeamInbox(p, err)
	}
	return r, a.recordChange(ctx, p, audit.FromAnswer(&r, time.Now()))
}

func (a *Admin) dispatchReply(ctx context.Context, p *policy.Policy, reply gate.Reply) (gate.Request, error) {
	for _, provider := range a.Providers {
		if claimed, err := provider.Claim(ctx, reply); claimed || err != nil {
			return gate.Request{ID: reply.Request, Answer: reply.Answer, By: reply.By.String()}, err
		}
	}
	store, err := a.LocalStore(ctx)
	if err != nil {
		return gate.Request{}, err
	}
	a.recordExpiries(ctx, p, store)
	r, err := store.Request(ctx, reply.Request)
	if err != nil {
		return gate.Request{}, err
	}
	return a.storeAnswer(ctx, store, r, reply)
}

// storeAnswer stores reply if it is the first answer to r, and wakes the waiting call.
func (a *Admin) storeAnswer(ctx context.Context, store Store, r StoredRequest, reply gate.Reply) (gate.Request, error) {
	now := time.Now()
	switch {
	case r.Answer == gate.Expired, r.Answer == "" && !now.Before(r.Expires):
		return r.Request, fmt.Errorf("%w: it has expired", ErrClosed)
	case r.Answer != "" && r.By == "":
		return r.Request, fmt.Errorf("%w: its call stopped waiting", ErrClosed)
	case r.Answer != "":
		return r.Request, fmt.Errorf("%w: %s answered %s", ErrClosed, r.By, r.Answer)
	case !slices.Contains(r.Answers, reply.Answer):
		return r.Request, fmt.Errorf("%w: %q is not among %v", ErrNotOffered, reply.Answer, r.Answers)
	case reply.For < 0:
		return r.Request, fmt.Errorf("a grant cannot last for %s", reply.For)
	}
	if reply.Answer.Allows() {
		if err := a.checkDenyGrants(r, now); err != nil {
			return r.Request, err
		}
	}
	// The answer stays valid for a retry as long as the request was open.
	r.Answer, r.By, r.Expires = reply.Answer, reply.By.String(), now.Add(r.Expires.Sub(r.Created))
	grants := r.buildGrants(reply, now)
	if err := store.Answer(ctx, r.Request, grants, now); err != nil {
		return gate.Request{}, err
	}
	defer a.Notifier.Notify(r.ID)
	index, hasIndex := a.DenyGrants.(DenyIndex)
	var indexErr error
	for _, g := range grants {
		if !hasIndex || g.Verdict != gate.Deny {
			continue
		}
		if err := index.Add(g.Key, Denial{Grant: g.ID, By: g.By, Expires: g.Expires, Details: &g.Grant}); err != nil {
			// The store must not list a deny grant that calls will not find.
			indexErr = errors.Join(fmt.Errorf("the call is denied, but the deny grant could not be stored: %w", err), store.RemoveGrant(ctx, g.ID))
		}
	}
	return r.Request, indexErr
}

// checkDenyGrants returns an error if a deny grant, added after r was, would override its approval.
func (a *Admin) checkDenyGrants(r StoredRequest, now time.Time) error {
	keys := slices.Clone(r.DenyKeys)
	for _, scope := range r.Scopes {
		keys = append(keys, scope.DenyKey)
	}
	denials, err := a.DenyGrants.FindDenials(func() []string { return keys })
	for _, d := range denials {
		if err == nil && (d.Expires.IsZero() || now.Before(d.Expires)) {
			return fmt.Errorf("%w: revoke grant %s, given by %s, before you allow it", ErrDenyGrant, d.Grant, d.By)
		}
	}
	return err
}

// Pending lists the open requests, oldest first.
func (a *Admin) Pending(ctx context.Context) ([]gate.Request, error) {
	return a.listRows(ctx, Inbox.Pending, func(r StoredRequest) gate.Request { return r.Request })
}

// Grants lists the unexpired grants, oldest first.
func (a *Admin) Grants(ctx context.Context) ([]gate.Grant, error) {
	grants, err := a.listRows(ctx, Inbox.Grants, func(g KeyedGrant) gate.Grant { return g.Grant })
	if err != nil {
		return nil, err
	}
	indexed, err := a.listIndexedGrants()
	for _, g := range indexed {
		if !slices.ContainsFunc(grants, func(stored gate.Grant) bool { return stored.ID == g.ID }) {
			grants = append(grants, g.Grant)
		}
	}
	slices.SortStableFunc(grants, func(a, b gate.Grant) int { return a.Created.Compare(b.Created) })
	return grants, err
}

// listIndexedGrants returns the unexpired grants of the deny index. They apply even if the
// database no longer has them.
func (a *Admin) listIndexedGrants() ([]KeyedGrant, error) {
	index, hasIndex := a.DenyGrants.(DenyIndex)
	if !hasIndex {
		return nil, nil
	}
	grants, err := index.ListGrants()
	now := time.Now()
	return slices.DeleteFunc(grants, func(g KeyedGrant) bool { return !g.Expires.IsZero() && !now.Before(g.Expires) }), err
}

// listRows returns the public part of each row that query returns. It creates no database.
func (a *Admin) listRows[Row, Public any](ctx context.Context,
	query func(Inbox, context.Context, time.Time) ([]Row, error), toPublic func(Row) Public,
) ([]Public, error) {
	p, err := a.LoadPolicy()
	if err != nil || !a.NeedsInbox(p, Return) {
		return nil, err
	}
	m, err := a.Manager(ctx, p)
	if err != nil {
		return nil, err
	}
	a.recordExpiries(ctx, p, m.Inbox)
	rows, err := query(m.Inbox, ctx, time.Now())
	results := make([]Public, len(rows))
	for i, row := range rows {
		results[i] = toPublic(row)
	}
	return results, err
}

// Revoke removes the grant with the given id. The role of by must be one that may approve.
func (a *Admin) Revoke(ctx context.Context, id string, by gate.Caller) error {
	p, err := a.authorize(by)
	if err != nil {
		return err
	}
	store, err := a.LocalStore(ctx)
	if err != nil {
		return err
	}
	grants, err := store.Grants(ctx, time.Now())
	if err != nil {
		return err
	}
	indexed, err := a.listIndexedGrants()
	if err != nil {
		return err
	}
	grants = append(grants, indexed...)
	i := slices.IndexFunc(grants, func(g KeyedGrant) bool { return g.ID == id })
	if i < 0 {
		return a.explainTeamInbox(p, fmt.Errorf("%w: %q", ErrNotFound, id))
	}
	if index, hasIndex := a.DenyGrants.(DenyIndex); hasIndex && grants[i].Verdict == gate.Deny {
		if err := index.Remove(grants[i].Key); err != nil {
			return err
		}
	}
	if err := store.RemoveGrant(ctx, id); err != nil {
		return err
	}
	return a.recordChange(ctx, p, audit.FromRevocation(&grants[i].Grant, by, time.Now()))
}

func (a *Admin) recordChange(ctx context.Context, p *policy.Policy, record audit.Record) error {
	if err := a.Record(ctx, p, record); err != nil {
		return fmt.Errorf("%w: %w", ErrNotRecorded, err)
	}
	return nil
}

// explainTeamInbox replaces [ErrNotFound] on a team member's machine, where
// requests and grants are in the team's inbox rather than the local store.
func (a *Admin) explainTeamInbox(p *policy.Policy, err error) error {
	if team := a.Team(p); team != nil && errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w, in the team's inbox at %s", ErrNotAuthorized, team.URL)
	}
	return err
}
