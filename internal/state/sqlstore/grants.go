package sqlstore

import (
	"context"
	"slices"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/state/approval"
)

// Grants implements [approval.Store].
func (s *Store) Grants(ctx context.Context, now time.Time) ([]approval.KeyedGrant, error) {
	return queryRows(ctx, s.db, scanBody[approval.KeyedGrant], `SELECT body FROM grants WHERE expires > $1 ORDER BY created, id`, now.UnixMilli())
}

// Grant implements [approval.Store].
func (s *Store) Grant(ctx context.Context, key string, now time.Time) (approval.KeyedGrant, error) {
	matches, err := queryRows(ctx, &s.prepared, scanBody[approval.KeyedGrant], `SELECT body FROM grants WHERE digest = $1 AND expires > $2`, key, now.UnixMilli())
	return getFirstRow(matches, key, err)
}

// RemoveGrant implements [approval.Store].
func (s *Store) RemoveGrant(ctx context.Context, id string) error {
	_, err := s.exec(ctx, `DELETE FROM grants WHERE id = $1`, id)
	return err
}

// FindDenials implements [approval.DenyFinder].
func (s *Store) FindDenials(keys func() []string) (denials []approval.Denial, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(keys()))), keysPerQuery) {
		args := make([]any, len(chunk))
		for i, key := range chunk {
			args[i] = key
		}
		grants, err := queryRows(ctx, s.db, scanBody[gate.Grant], `SELECT body FROM grants WHERE verdict = 'deny' AND digest IN `+buildPlaceholders(1, len(chunk)), args...)
		if err != nil {
			return denials, err
		}
		for _, g := range grants {
			denials = append(denials, approval.Denial{Grant: g.ID, By: g.By, Expires: g.Expires})
		}
	}
	return denials, nil
}
