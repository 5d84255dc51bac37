package approval

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/state/audit"
)

// A Mode selects the handling of a call whose verdict is ask.
type Mode int

const (
	// Return returns the ask to a caller that has its own prompt. Grants and
	// unused approvals still resolve it.
	Return Mode = iota
	// Queue also stores a request, whose id is in the decision's Approval.
	// The verdict stays ask; once the request is approved, one retry is allowed.
	Queue
	// Wait stores a request and waits for the answer. The verdict is never ask.
	Wait
)

// ErrUnattended is returned by [Router.Announce] when the call must not wait, even for a team's inbox.
var ErrUnattended = errors.New("the agent is unattended")

// maxCommandSize bounds the command in a request, which is stored and shown whole.
const maxCommandSize = 2 << 20

// A Router sends asks to the team's inbox if the policy names a team, and
// otherwise to the local store. It is safe for concurrent use.
type Router struct {
	// OpenStore opens the local store. It is called until it succeeds once.
	OpenStore func(context.Context) (_ Store, closeStore func() error, _ error)
	// StoreExists reports whether the local store could hold a request or a grant.
	StoreExists func() bool
	// Cache, if set, resolves asks without opening the local store.
	Cache *GrantCache
	// TeamInbox returns the client of a team's inbox. It is nil in the service,
	// whose own store is that inbox.
	TeamInbox func(policy.Team) (Inbox, error)
	// Announce is called with each request for which a call waits.
	Announce func(context.Context, gate.Request) error
	// Record appends to the audit log, with the retention settings of a policy.
	Record func(context.Context, *policy.Policy, audit.Record) error
	// Timeout bounds each use of an inbox, except the wait for an answer.
	Timeout  time.Duration
	Notifier Notifier

	mu         sync.Mutex
	store      Store
	closeStore func() error
}

// Team returns the team whose inbox receives asks under p, or nil.
func (r *Router) Team(p *policy.Policy) *policy.Team {
	if r.TeamInbox == nil {
		return nil
	}
	return p.Team
}

// NeedsInbox reports whether resolving an ask in mode would use an inbox.
func (r *Router) NeedsInbox(p *policy.Policy, mode Mode) bool {
	r.mu.Lock()
	isOpen := r.store != nil
	r.mu.Unlock()
	return mode != Return || r.Team(p) != nil || isOpen || r.StoreExists()
}

// LocalStore returns the local store, opening it on first use.
func (r *Router) LocalStore(ctx context.Context) (Store, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.store != nil {
		return r.store, nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	store, closeStore, err := r.OpenStore(ctx)
	if err != nil {
		return nil, err
	}
	r.store, r.closeStore = store, closeStore
	return store, nil
}

// Close closes the local store, if it was opened.
func (r *Router) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closeStore == nil {
		return nil
	}
	return r.closeStore()
}

// Manager returns the manager of the inbox that receives asks under p.
func (r *Router) Manager(ctx context.Context, p *policy.Policy) (m Manager, err error) {
	m.Notifier = &r.Notifier
	if team := r.Team(p); team != nil {
		m.Inbox, err = r.TeamInbox(*team)
	} else {
		m.Inbox, err = r.LocalStore(ctx)
	}
	return m, err
}

// ResolveFromCache is [Router.Resolve] without an inbox. It reports false if one is needed.
func (r *Router) ResolveFromCache(p *policy.Policy, params RequestParams, mode Mode) (_ *gate.Approval, isResolved bool) {
	switch {
	case !r.NeedsInbox(p, mode):
		return nil, true
	case r.Cache == nil, r.Team(p) != nil:
		return nil, false
	}
	granted, isCertain := r.Cache.findApproval(params)
	return granted, isCertain && (granted != nil || mode == Return)
}

// Resolve returns the existing approval of params or, depending on mode, asks
// for one. The result is nil if there is neither. With dryRun, mode must be
// [Return], and nothing is consumed or recorded.
func (r *Router) Resolve(ctx context.Context, p *policy.Policy, params RequestParams, mode Mode, dryRun bool) (result *gate.Approval, _ error) {
	if granted, isResolved := r.ResolveFromCache(p, params, mode); isResolved {
		return granted, nil
	}
	team, stamp := r.Team(p), ""
	if r.Cache != nil && team == nil {
		stamp = r.Cache.readStamp()
	}
	m, err := r.Manager(ctx, p)
	if err != nil {
		return nil, err
	}
	defer func() {
		if result != nil && team != nil {
			result.Inbox = team.URL
		}
		if !dryRun {
			r.recordExpiries(ctx, p, m.Inbox)
		}
	}()
	inboxCtx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	requests, err := m.Inbox.Unused(inboxCtx, params.getDigests().getBinding(), time.Now())
	if err != nil {
		return nil, err
	}
	switch existing, err := m.findExistingApproval(inboxCtx, params, requests, dryRun); {
	case err != nil:
		return nil, err
	case existing != nil, mode == Return:
		// The cases below write to the store, which would invalidate the cache.
		if store, isLocal := m.Inbox.(Store); isLocal && stamp != "" {
			_ = r.Cache.save(inboxCtx, store, stamp) // without the cache, the next ask opens the store too
		}
		return existing, nil
	case len(params.Decision.Command) > maxCommandSize:
		return nil, fmt.Errorf("the command is over %d MiB, too long for a person to review", maxCommandSize>>20)
	case mode == Queue:
		return m.queueRequest(inboxCtx, params, requests)
	case team == nil:
		return m.Wait(ctx, params, r.Announce)
	}
	return m.Wait(ctx, params, func(ctx context.Context, request gate.Request) error {
		request.Inbox, request.Answers = team.URL, nil
		if err := r.Announce(ctx, request); errors.Is(err, ErrUnattended) {
			return err
		}
		return nil // the inbox reaches an approver even if the announcement fails
	})
}

// recordExpiries logs the expired requests of a local store. No process need be
// running when a request expires, so the next user of the store logs it; after
// an error, the one after that does.
func (r *Router) recordExpiries(ctx context.Context, p *policy.Policy, inbox Inbox) {
	store, isLocal := inbox.(Store)
	if !isLocal {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	expired, _ := store.Expire(ctx, time.Now())
	for _, request := range expired {
		_ = r.Record(ctx, p, audit.FromAnswer(&request, time.Now())) // the log counts failed writes
	}
}
