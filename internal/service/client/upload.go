package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/text/atomicfile"
)

// joinPositionPath is the file that holds the end of the log at the first sync. Earlier records
// are private. It is separate from syncProgress, which a user deletes to upload again.
func (s *syncer) joinPositionPath() string {
	return filepath.Join(configdir.State(s.home), "sync-start.json")
}

// saveJoinPosition does nothing after the first sync. Until that has fetched the team's policy,
// the policy cannot be loaded, so no call of a team member that ran precedes the position.
func (s *syncer) saveJoinPosition() error {
	if _, err := os.Stat(s.joinPositionPath()); !errors.Is(err, fs.ErrNotExist) || s.progress.Uploaded != (audit.Position{}) {
		return nil
	}
	if _, err := inspector.LoadPolicy(policy.Options{Home: s.home}); err == nil {
		return nil
	}
	end, err := s.log.FindEndPosition()
	if err != nil {
		return err
	}
	data, err := json.Marshal(end)
	if err != nil {
		return err
	}
	return atomicfile.Write(s.joinPositionPath(), data, 0o600)
}

// findUploadStart returns the checkpoint, or else the join position, or the start of the log if
// that no longer contains either.
func (s *syncer) findUploadStart() (start audit.Position, _ error) {
	if p := s.progress.Uploaded; p != start && !errors.Is(s.log.ValidatePosition(p), audit.ErrStalePosition) {
		return p, nil
	}
	data, err := os.ReadFile(s.joinPositionPath())
	if errors.Is(err, fs.ErrNotExist) {
		return start, nil
	} else if err == nil {
		err = json.Unmarshal(data, &start)
	}
	if err != nil {
		return start, fmt.Errorf("read %s: %w", s.joinPositionPath(), err)
	}
	if errors.Is(s.log.ValidatePosition(start), audit.ErrStalePosition) {
		return audit.Position{}, nil
	}
	return start, nil
}

func (s *syncer) uploadRecords(ctx context.Context) error {
	start, err := s.findUploadStart()
	if err != nil {
		return err
	}
	return CopyLog(ctx, s.log, start, func(records []audit.Record, next audit.Position) error {
		if err := s.client.SendWithRetry(ctx, http.MethodPost, "/v1/fleet/records", RecordBatch{records}, nil); err != nil {
			return err
		}
		s.report.UploadedCount, s.progress.Uploaded = s.report.UploadedCount+len(records), next
		return errors.Join(s.saveProgress(), s.log.SetUploadCheckpoint(next))
	})
}
