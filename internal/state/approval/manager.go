package approval

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/gatehouse/gate"
)

// A Manager runs the life cycle of requests in one inbox. It is safe for concurrent use.
type Manager struct {
	Inbox    Inbox
	Notifier *Notifier
}

// findExistingApproval returns the answer among requests, or the grants, that already cover
// params, or nil. It consumes a single-use answer unless dryRun is set.
func (m Manager) findExistingApproval(ctx context.Context, params RequestParams, requests []StoredRequest, dryRun bool) (_ *gate.Approval, err error) {
	for _, r := range requests {
		// Persistent answers apply through their grants, which can be revoked.
		if r.Answer == "" || r.Answer.IsPersistent() || !params.isCoveredBy(r) {
			continue
		}
		consumed := dryRun
		if !dryRun {
			if consumed, err = m.Inbox.Use(ctx, r.ID); err != nil {
				return nil, err
			}
		}
		if consumed {
			return &gate.Approval{Request: r.ID, Answer: r.Answer, By: r.By}, nil
		}
	}
	return params.findGrants(func(key string) (KeyedGrant, error) { return m.Inbox.Grant(ctx, key, time.Now()) })
}

// findGrants returns the approval by allow grants, or nil unless they cover every finding that asks.
func (p RequestParams) findGrants(lookUpGrant func(key string) (KeyedGrant, error)) (*gate.Approval, error) {
	if p.OnceOnly {
		return nil, nil
	}
	var granted *gate.Approval
	for _, scope := range computeScopes(p.getDigests(), p.askFindings()) {
		g, err := lookUpGrant(scope.AllowKey)
		if errors.Is(err, ErrNotFound) && scope.toolAllowKey != scope.AllowKey {
			g, err = lookUpGrant(scope.toolAllowKey)
		}
		if errors.Is(err, ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if granted == nil {
			granted = &gate.Approval{Answer: gate.AlwaysAllow, By: g.By}
		}
		if !slices.Contains(granted.Grants, g.ID) {
			granted.Grants = append(granted.Grants, g.ID)
		}
	}
	return granted, nil
}

// queueRequest stores a request for a call that will be retried. An agent that retries
// too early gets the one among requests that is already open.
func (m Manager) queueRequest(ctx context.Context, params RequestParams, requests []StoredRequest) (*gate.Approval, error) {
	now := time.Now()
	for _, r := range requests {
		expiresEarly := params.Unattended && r.Expires.Before(now.Add(params.Lifetime/2))
		if r.Answer == "" && params.isCoveredBy(r) && !expiresEarly {
			return &gate.Approval{Request: r.ID}, nil
		}
	}
	request, err := params.buildRequest(now)
	if err != nil {
		return nil, err
	}
	if err := m.Inbox.AddRequest(ctx, request); err != nil {
		return nil, err
	}
	return &gate.Approval{Request: request.ID}, nil
}

// Wait stores a request, announces it, and waits for the answer. The context
// given to announce, which may be nil, ends when the wait does.
func (m Manager) Wait(ctx context.Context, params RequestParams, announce func(context.Context, gate.Request) error) (*gate.Approval, error) {
	request, err := params.buildRequest(time.Now())
	if err != nil {
		return nil, err
	}
	if err := m.Inbox.AddRequest(ctx, request); err != nil {
		return nil, err
	}
	waitCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if announce != nil {
		go func() {
			if err := announce(waitCtx, request.Request); err != nil {
				cancel(err)
			}
		}()
	}
	r, err := m.Await(waitCtx, request.ID)
	if err != nil {
		m.Withdraw(ctx, request.Request)
		return &gate.Approval{Request: request.ID, Answer: gate.Cancel}, err
	}
	consumed, err := m.Inbox.Use(ctx, r.ID)
	if err == nil && !consumed && r.Answer == gate.AllowOnce {
		err = errors.New("an identical call used the approval first")
	}
	return &gate.Approval{Request: r.ID, Answer: r.Answer, By: r.By}, err
}

// Withdraw closes a request whose call no longer waits. If that
// fails, the request expires by itself.
func (m Manager) Withdraw(ctx context.Context, r gate.Request) {
	ctx = context.WithoutCancel(ctx)
	_, _ = m.Inbox.Use(ctx, r.ID)
	_ = m.Inbox.Withdraw(ctx, r)
}

// pollInterval bounds the delay until a waiting call reads an answer from another process.
const pollInterval = 200 * time.Millisecond

// Await returns a request once it is answered or has expired. It does not consume the answer.
func (m Manager) Await(ctx context.Context, id string) (gate.Request, error) {
	notified, unsubscribe := m.Notifier.subscribe(id)
	defer unsubscribe()
	for {
		// The time is taken first: an answer stored before it will be read.
		now := time.Now()
		r, err := m.Inbox.Request(ctx, id)
		switch {
		case ctx.Err() != nil:
			return gate.Request{}, context.Cause(ctx)
		case err != nil, r.Answer != "":
			return r.Request, err
		case !now.Before(r.Expires):
			r.Answer = gate.Expired
			return r.Request, nil
		}
		select {
		case <-notified:
		case <-ctx.Done():
		case <-time.After(min(pollInterval, r.Expires.Sub(now))):
		}
	}
}
