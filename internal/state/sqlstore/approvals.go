package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/state/approval"
)

// requestRetention is how long an expired request remains readable. The audit log is the
// permanent record.
const requestRetention = 7 * 24 * time.Hour

const selectRequests = `SELECT body, expires, answer, answered_by FROM requests WHERE `

func scanRequest(rows *sql.Rows) (r approval.StoredRequest, err error) {
	var body []byte
	var expires int64
	var answer gate.Answer
	var answeredBy string
	if err := rows.Scan(&body, &expires, &answer, &answeredBy); err != nil {
		return r, err
	}
	err = json.Unmarshal(body, &r)
	r.Expires, r.Answer, r.By = time.UnixMilli(expires), answer, answeredBy
	return r, err
}

// maxOpenRequests is the limit on open requests per caller. It bounds the inbox growth that a
// looping agent can cause.
const maxOpenRequests = 1000

// ErrTooManyRequests means that a caller has maxOpenRequests open requests.
var ErrTooManyRequests = fmt.Errorf("this caller already has %d requests waiting", maxOpenRequests)

// AddRequest implements [approval.Store], and deletes requests that expired more than
// requestRetention ago.
func (s *Store) AddRequest(ctx context.Context, r approval.StoredRequest) error {
	body, err := marshalBody(r)
	if err != nil {
		return err
	}
	caller := toIndexedText(r.Caller.String())
	return s.runWriteTx(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM requests WHERE expires < $1`, r.Created.Add(-requestRetention).UnixMilli()); err != nil {
			return err
		}
		var openCount int
		err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM requests WHERE answer = '' AND caller = $1 AND expires > $2`,
			caller, r.Created.UnixMilli()).Scan(&openCount)
		if err != nil {
			return err
		}
		if openCount >= maxOpenRequests {
			return ErrTooManyRequests
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO requests (id, binding, caller, conversation, created, expires, body) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			r.ID, r.Binding, caller, toIndexedText(r.Conversation), r.Created.UnixMilli(), r.Expires.UnixMilli(), body); err != nil {
			return err
		}
		return s.notifyReplicas(ctx, tx, r.ID)
	})
}

// Request implements [approval.Store].
func (s *Store) Request(ctx context.Context, id string) (approval.StoredRequest, error) {
	matches, err := queryRows(ctx, s.db, scanRequest, selectRequests+`id = $1`, sanitizeText(id))
	return getFirstRow(matches, id, err)
}

// Pending implements [approval.Store].
func (s *Store) Pending(ctx context.Context, now time.Time) ([]approval.StoredRequest, error) {
	return queryRows(ctx, s.db, scanRequest, selectRequests+`answer = '' AND expires > $1 ORDER BY created, id`, now.UnixMilli())
}

// Unused implements [approval.Store].
func (s *Store) Unused(ctx context.Context, binding string, now time.Time) ([]approval.StoredRequest, error) {
	return queryRows(ctx, &s.prepared, scanRequest, selectRequests+`binding = $1 AND NOT used AND expires > $2 ORDER BY created, id`,
		binding, now.UnixMilli())
}

// ListAnsweredBindings implements [approval.Store].
func (s *Store) ListAnsweredBindings(ctx context.Context, now time.Time) ([]string, error) {
	return queryRows(ctx, s.db, func(rows *sql.Rows) (binding string, err error) {
		err = rows.Scan(&binding)
		return binding, err
	}, `SELECT binding FROM requests WHERE answer NOT IN ('', $1, $2) AND NOT used AND expires > $3`,
		string(gate.AlwaysAllow), string(gate.AlwaysDeny), now.UnixMilli())
}

// Answer implements [approval.Store]. A grant replaces an existing grant with the same key.
func (s *Store) Answer(ctx context.Context, r gate.Request, grants []approval.KeyedGrant, now time.Time) error {
	return s.runWriteTx(ctx, func(tx *sql.Tx) error {
		wasOpen, err := hasAffectedRows(tx.ExecContext(ctx,
			`UPDATE requests SET answer = $1, answered_by = $2, expires = $3 WHERE id = $4 AND answer = '' AND expires > $5`,
			string(r.Answer), sanitizeText(r.By), r.Expires.UnixMilli(), r.ID, now.UnixMilli()))
		if err != nil {
			return err
		}
		if !wasOpen {
			return approval.ErrClosed
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM grants WHERE expires <= $1`, now.UnixMilli()); err != nil {
			return err
		}
		for _, g := range grants {
			body, err := marshalBody(g)
			if err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO grants (digest, id, created, expires, verdict, body) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (digest) DO UPDATE SET id = $2, created = $3, expires = $4, verdict = $5, body = $6`,
				g.Key, g.ID, g.Created.UnixMilli(), encodeExpiry(g.Expires), string(g.Verdict), body); err != nil {
				return err
			}
		}
		return s.notifyReplicas(ctx, tx, r.ID)
	})
}

// Use implements [approval.Store].
func (s *Store) Use(ctx context.Context, id string) (bool, error) {
	return s.exec(ctx, `UPDATE requests SET used = TRUE WHERE id = $1 AND NOT used`, id)
}

// ClaimWebhookDelivery returns one open request that has not been delivered to the webhook, or
// [approval.ErrNotFound]. The request cannot be claimed again before retryAt.
func (s *Store) ClaimWebhookDelivery(ctx context.Context, now, retryAt time.Time) (approval.StoredRequest, error) {
	for {
		candidates, err := queryRows(ctx, s.db, scanRequest,
			selectRequests+`answer = '' AND expires > $1 AND announce <= $1 ORDER BY announce, created LIMIT 1`, now.UnixMilli())
		r, err := getFirstRow(candidates, "", err)
		if err != nil {
			return r, err
		}
		isClaimed, err := s.exec(ctx, `UPDATE requests SET announce = $1 WHERE id = $2 AND announce <= $3`, retryAt.UnixMilli(), r.ID, now.UnixMilli())
		if isClaimed || err != nil {
			return r, err
		}
	}
}

// MarkWebhookDelivered records that request id was delivered to the webhook.
func (s *Store) MarkWebhookDelivered(ctx context.Context, id string) error {
	_, err := s.exec(ctx, `UPDATE requests SET announce = $1 WHERE id = $2`, encodeExpiry(time.Time{}), id)
	return err
}

func getFirstRow[T any](rows []T, id string, err error) (row T, _ error) {
	if err != nil {
		return row, err
	}
	if len(rows) == 0 {
		return row, fmt.Errorf("%w: %q", approval.ErrNotFound, id)
	}
	return rows[0], nil
}

// Withdraw implements [approval.Inbox].
func (s *Store) Withdraw(ctx context.Context, r gate.Request) error {
	r.Answer, r.By = gate.Cancel, ""
	return s.Answer(ctx, r, nil, time.Now())
}

// maxExpiryBatch bounds the latency that a backlog of expired requests adds to one call.
const maxExpiryBatch = 50

// Expire implements [approval.Store].
func (s *Store) Expire(ctx context.Context, now time.Time) (expiredRequests []gate.Request, _ error) {
	candidates, err := queryRows(ctx, &s.prepared, scanRequest, selectRequests+`answer = '' AND expires <= $1 ORDER BY expires LIMIT `+strconv.Itoa(maxExpiryBatch), now.UnixMilli())
	if err != nil {
		return nil, err
	}
	for _, r := range candidates {
		r.Answer = gate.Expired
		isClaimed, err := s.exec(ctx, `UPDATE requests SET answer = $1 WHERE id = $2 AND answer = ''`, string(r.Answer), r.ID)
		if err != nil {
			return expiredRequests, err
		}
		if isClaimed {
			expiredRequests = append(expiredRequests, r.Request)
		}
	}
	return expiredRequests, nil
}
