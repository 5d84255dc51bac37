package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"example.com/gatehouse/internal/engine/backend/team"
	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/state/approval"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/text/atomicfile"
)

// ErrNoTeam means that the machine's policy configures no team service.
var ErrNoTeam = errors.New("this machine belongs to no team; add 'team: {url: ADDRESS, token_file: FILE}' to its policy")

// A SyncReport describes the work that one Sync completed, even if it then failed.
type SyncReport struct {
	URL string
	// PolicyFetched is true if the local copy of the team's policy is now current, and
	// PolicyChanged if it was updated.
	PolicyFetched, PolicyChanged bool
	UploadedCount                int
}

// syncProgress is the state persisted between syncs. Losing it loses no record: the log is
// uploaded again, from the position at which the workstation joined.
type syncProgress struct {
	Version  int            `json:"version"`
	Uploaded audit.Position `json:"shipped"`
	// Denials holds the keys of the deny grants received from the service.
	Denials []string `json:"denials,omitempty"`
}

const (
	progressVersion   = 1
	lockRetryInterval = 50 * time.Millisecond
)

// A syncer holds the state of one Sync call.
type syncer struct {
	client   team.Client
	home     string
	log      *audit.Log
	progress syncProgress
	report   SyncReport
}

func newSyncer(home string) (*syncer, error) {
	localPolicy, err := inspector.LoadPolicy(policy.Options{Home: home, SkipTeam: true})
	if err != nil {
		return nil, err
	}
	if localPolicy.Team == nil {
		return nil, ErrNoTeam
	}
	return &syncer{client: team.Client{Settings: *localPolicy.Team}, home: home, log: audit.New(audit.Dir(home)), report: SyncReport{URL: localPolicy.Team.URL}}, nil
}

// Sync refreshes the team's policy and deny grants under the directory home, and uploads the
// audit records that the service does not have. A failure of either step does not prevent the
// other.
func Sync(ctx context.Context, home string) (SyncReport, error) {
	s, err := newSyncer(home)
	if err != nil {
		return SyncReport{}, err
	}
	if err := os.MkdirAll(configdir.State(home), 0o700); err != nil {
		return s.report, err
	}
	lock := flock.New(s.progressPath()+".lock", flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, lockRetryInterval); err != nil {
		return s.report, err
	}
	defer lock.Close()

	s.loadProgress()
	if err := s.saveJoinPosition(); err != nil {
		return s.report, err
	}
	fetchErr, uploadErr := s.fetchConfig(ctx), s.uploadRecords(ctx)
	if fetchErr != nil {
		fetchErr = fmt.Errorf("fetch the policy: %w", fetchErr)
	}
	if uploadErr != nil {
		uploadErr = fmt.Errorf("upload the audit log: %w", uploadErr)
	}
	return s.report, errors.Join(fetchErr, uploadErr)
}

func (s *syncer) progressPath() string { return filepath.Join(configdir.State(s.home), "sync.json") }

func (s *syncer) loadProgress() {
	data, _ := os.ReadFile(s.progressPath())
	if json.Unmarshal(data, &s.progress) != nil || s.progress.Version != progressVersion {
		s.progress = syncProgress{Version: progressVersion}
	}
}

func (s *syncer) saveProgress() error {
	data, err := json.Marshal(s.progress)
	if err != nil {
		return err
	}
	return atomicfile.Write(s.progressPath(), data, 0o600)
}

func (s *syncer) fetchConfig(ctx context.Context) error {
	var config WorkstationConfig
	if err := s.client.SendWithRetry(ctx, http.MethodGet, "/v1/fleet/orders", nil, &config); err != nil {
		return err
	}
	if config.Policy == "" {
		return errors.New("the response contains no policy")
	}
	return errors.Join(s.savePolicy(config.Bundle), s.syncDenyGrants(config.Denials))
}

func (s *syncer) savePolicy(b policy.Bundle) (err error) {
	if s.report.PolicyChanged, err = policy.SaveTeam(policy.Options{Home: s.home}, b, inspector.PolicyValidator{}); err != nil {
		return fmt.Errorf("it is invalid on this machine, so the previous policy remains active: %w", err)
	}
	s.report.PolicyFetched = true
	return nil
}

// syncDenyGrants stores the service's deny grants locally, and deletes those that have been
// revoked.
func (s *syncer) syncDenyGrants(denials map[string]approval.Denial) error {
	keys := slices.Sorted(maps.Keys(denials))
	if slices.ContainsFunc(keys, func(key string) bool { return !IsDigest(key) }) {
		return errors.New("a deny grant has a malformed key")
	}
	index := approval.NewDenyFiles(configdir.State(s.home))
	for _, key := range s.progress.Denials {
		if _, isActive := denials[key]; !isActive && IsDigest(key) {
			if err := index.Remove(key); err != nil {
				return err
			}
		}
	}
	// Save the key list first, so that a later sync can delete every grant that is written
	// below.
	if !slices.Equal(keys, s.progress.Denials) {
		s.progress.Denials = keys
		if err := s.saveProgress(); err != nil {
			return err
		}
	}
	storedDenials, _ := index.FindDenials(func() []string { return keys }) // unreadable grants are rewritten
	for key, d := range denials {
		if !slices.ContainsFunc(storedDenials, func(k approval.Denial) bool { return k.Grant == d.Grant }) {
			if err := index.Add(key, d); err != nil {
				return err
			}
		}
	}
	return nil
}
