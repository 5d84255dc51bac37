package approval_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/state/approval"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/sqlstore"
)

// Commands in these tests are only analyzed.
const (
	pushCommand     = "git push --force origin main"
	requestLifetime = time.Minute
)

var errInjected = errors.New("injected error")

// A fixture is an Admin with an in-memory store and deny files.
type fixture struct {
	*testing.T
	admin     *approval.Admin
	policy    *policy.Policy
	stateDir  string
	openCount int
	records   []audit.Record
}

// runWithFixture runs test with a fake clock.
func runWithFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, policy: &policy.Policy{}, stateDir: t.TempDir()}
		f.admin = &approval.Admin{
			Router: &approval.Router{
				Timeout:     time.Second,
				StoreExists: func() bool { return false },
				OpenStore: func(ctx context.Context) (approval.Store, func() error, error) {
					f.openCount++
					store, err := sqlstore.OpenMemory(ctx)
					return store, store.Close, err
				},
				Record: func(_ context.Context, _ *policy.Policy, r audit.Record) error {
					f.records = append(f.records, r)
					return nil
				},
			},
			LoadPolicy: func() (*policy.Policy, error) { return f.policy, nil },
			CheckApprover: func(_ *policy.Policy, by gate.Caller) error {
				if by.Role == gate.Guest {
					return approval.ErrNotAuthorized
				}
				return nil
			},
			DenyGrants: approval.NewDenyFiles(f.stateDir),
		}
		defer f.admin.Close()
		test(f)
	})
}

// newParams returns an ask about the last effect of command, after applying edits to the decision.
func newParams(command string, edits ...func(*gate.Decision)) approval.RequestParams {
	input, _ := json.Marshal(map[string]string{"command": command})
	s := (&analysis.Analyzer{Home: "/home/user", Remote: true}).ComputeEffects(gate.Call{Tool: "bash", Dir: "/project", Input: input})
	d := &gate.Decision{
		ID: "decision", Call: s.Call, Input: input, Kind: s.Kind, Command: s.Command, Effects: s.Effects,
		Findings: []gate.Finding{{Rule: "rule", Verdict: gate.Ask, Effect: s.Effects[len(s.Effects)-1].ID}},
	}
	for _, edit := range edits {
		edit(d)
	}
	return approval.RequestParams{Decision: d, Lifetime: requestLifetime}
}

func setOtherCaller(d *gate.Decision) { d.Call.Caller = gate.Caller{Channel: "chat", ID: "1"} }
func setOtherDir(d *gate.Decision)    { d.Call.Dir = "/other" }
func setOtherRule(d *gate.Decision)   { d.Findings[0].Rule = "other" }

func (f *fixture) assertError(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Fatalf("error = %v, want %v", got, want)
	}
}

func (f *fixture) queueRequest(params approval.RequestParams) (id string) {
	f.Helper()
	result, err := f.admin.Resolve(f.Context(), f.policy, params, approval.Queue, false)
	f.assertError(err, nil)
	return result.Request
}

func (f *fixture) sendAnswer(id string, answer gate.Answer) error {
	_, err := f.admin.Answer(f.Context(), gate.Reply{Request: id, Answer: answer})
	return err
}

// assertAnswer checks the existing answer that resolves params. An empty want means none.
func (f *fixture) assertAnswer(params approval.RequestParams, dryRun bool, want gate.Answer) {
	f.Helper()
	result, err := f.admin.Resolve(f.Context(), f.policy, params, approval.Return, dryRun)
	f.assertError(err, nil)
	if result == nil {
		result = &gate.Approval{}
	}
	if result.Answer != want {
		f.Errorf("%s: answer = %q, want %q", params.Decision.Command, result.Answer, want)
	}
}

func (f *fixture) findDenials(params approval.RequestParams) ([]approval.Denial, error) {
	return f.admin.DenyGrants.FindDenials(func() []string { return approval.DenyKeys(params.Decision.Subject()) })
}

func (f *fixture) assertPendingWithoutGrants(wantPending int) {
	f.Helper()
	pending, pendingErr := f.admin.Pending(f.Context())
	grants, grantsErr := f.admin.Grants(f.Context())
	f.assertError(errors.Join(pendingErr, grantsErr), nil)
	if len(pending) != wantPending || len(grants) != 0 {
		f.Fatalf("%d requests and %d grants, want %d and 0", len(pending), len(grants), wantPending)
	}
}

func TestManager_AllowOnceIsBoundAndConsumed(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		params := newParams(pushCommand)
		id := f.queueRequest(params)
		if retryID := f.queueRequest(params); retryID != id || !approval.IsID(id) {
			f.Errorf("an early retry got request %s, want %s", retryID, id)
		}
		f.assertError(f.sendAnswer(id, gate.AllowOnce), nil)
		for _, edit := range []func(*gate.Decision){setOtherCaller, setOtherDir, setOtherRule} {
			f.assertAnswer(newParams(pushCommand, edit), false, "")
		}
		f.assertAnswer(newParams("make && "+pushCommand), false, "")
		f.assertAnswer(params, true, gate.AllowOnce)
		f.assertAnswer(params, false, gate.AllowOnce)
		f.assertAnswer(params, false, "")
	})
}

func TestManager_WaitOutcomes(t *testing.T) {
	for name, c := range map[string]struct {
		announce    func(*fixture, gate.Request) error
		want        gate.Answer
		wantErr     error
		wantElapsed time.Duration
	}{
		"answered": {announce: func(f *fixture, r gate.Request) error {
			synctest.Wait() // the call is now blocked, so only a notification wakes it without a poll
			return f.sendAnswer(r.ID, gate.DenyOnce)
		}, want: gate.DenyOnce},
		"expired":            {announce: func(*fixture, gate.Request) error { return nil }, want: gate.Expired, wantElapsed: requestLifetime},
		"announcement error": {announce: func(*fixture, gate.Request) error { return errInjected }, want: gate.Cancel, wantErr: errInjected},
	} {
		runWithFixture(t, func(f *fixture) {
			f.admin.Announce = func(_ context.Context, r gate.Request) error { return c.announce(f, r) }
			start := time.Now()
			got, err := f.admin.Resolve(f.Context(), f.policy, newParams(pushCommand), approval.Wait, false)
			f.assertError(err, c.wantErr)
			if elapsed := time.Since(start); got.Answer != c.want || elapsed != c.wantElapsed {
				f.Errorf("%s: got %s after %v, want %s after %v", name, got.Answer, elapsed, c.want, c.wantElapsed)
			}
			synctest.Wait()
			f.assertPendingWithoutGrants(0)
			f.assertError(f.sendAnswer(got.Request, gate.AllowOnce), approval.ErrClosed)
		})
	}
}

func TestRouter_OpensStoreOnceAndOnlyWhenNeeded(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.assertAnswer(newParams(pushCommand), false, "")
		f.assertPendingWithoutGrants(0)
		if f.openCount != 0 {
			f.Error("a lookup created the store")
		}
		f.queueRequest(newParams(pushCommand))
		f.assertPendingWithoutGrants(1)
		if f.openCount != 1 {
			f.Errorf("the store was opened %d times, want 1", f.openCount)
		}
	})
}

func TestRouter_TeamReceivesRequests(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		inbox, err := sqlstore.OpenMemory(f.Context())
		f.assertError(err, nil)
		defer inbox.Close()
		f.policy.Team = &policy.Team{URL: "https://team.example"}
		f.admin.TeamInbox = func(policy.Team) (approval.Inbox, error) { return inbox, nil }

		got, err := f.admin.Resolve(f.Context(), f.policy, newParams(pushCommand), approval.Queue, false)
		if err != nil || got.Inbox != f.policy.Team.URL || f.openCount != 0 {
			f.Fatalf("got %+v, %v, with the local store opened %d times", got, err, f.openCount)
		}
		f.assertError(f.sendAnswer(got.Request, gate.AllowOnce), approval.ErrNotAuthorized)

		// Only ErrUnattended ends the wait for a team's answer.
		for announceErr, want := range map[error]gate.Answer{errInjected: gate.Expired, approval.ErrUnattended: gate.Cancel} {
			f.admin.Announce = func(context.Context, gate.Request) error { return announceErr }
			if got, _ := f.admin.Resolve(f.Context(), f.policy, newParams(pushCommand), approval.Wait, false); got.Answer != want {
				f.Errorf("%v: answer = %s, want %s", announceErr, got.Answer, want)
			}
		}
	})
}

func TestRouter_RecordsExpiryOnce(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.queueRequest(newParams(pushCommand))
		time.Sleep(requestLifetime + time.Second)
		for _, step := range []struct {
			dryRun      bool
			wantRecords int
		}{{true, 0}, {false, 1}, {false, 1}} {
			f.assertAnswer(newParams(pushCommand), step.dryRun, "")
			if len(f.records) != step.wantRecords {
				f.Errorf("%+v: %d records", step, len(f.records))
			}
		}
	})
}

func TestAdminAnswer_Errors(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		params := newParams(pushCommand)
		params.OnceOnly = true
		id := f.queueRequest(params)
		_, err := f.admin.Answer(f.Context(), gate.Reply{Request: id, Answer: gate.AllowOnce, By: gate.Caller{Role: gate.Guest}})
		f.assertError(err, approval.ErrNotAuthorized)
		f.assertError(f.sendAnswer("unknown", gate.AllowOnce), approval.ErrNotFound)
		f.assertError(f.sendAnswer(id, gate.AlwaysAllow), approval.ErrNotOffered)

		f.admin.Record = func(context.Context, *policy.Policy, audit.Record) error { return errInjected }
		f.assertError(f.sendAnswer(id, gate.DenyOnce), approval.ErrNotRecorded)
		f.assertError(f.sendAnswer(id, gate.AllowOnce), approval.ErrClosed)
		f.assertAnswer(params, false, gate.DenyOnce)
	})
}

func TestAllowGrant_ScopeAndExpiry(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.policy.Approvals.GrantExpiry = policy.Duration(time.Hour)
		params := newParams(pushCommand)
		f.assertError(f.sendAnswer(f.queueRequest(params), gate.AlwaysAllow), nil)
		f.assertAnswer(params, false, gate.AlwaysAllow)
		f.assertAnswer(newParams("make && "+pushCommand), false, gate.AlwaysAllow)

		onceOnly := params
		onceOnly.OnceOnly = true
		for _, uncovered := range []approval.RequestParams{
			onceOnly,
			newParams("git push --force origin release"),
			newParams(pushCommand, setOtherCaller), newParams(pushCommand, setOtherDir), newParams(pushCommand, setOtherRule),
			newParams(pushCommand, func(d *gate.Decision) { d.Call.Metadata.Definition = "changed" }),
			newParams(pushCommand, func(d *gate.Decision) {
				d.Findings = append(d.Findings, gate.Finding{Rule: "other", Verdict: gate.Ask})
			}),
		} {
			f.assertAnswer(uncovered, false, "")
		}
		time.Sleep(time.Hour + time.Second)
		f.assertAnswer(params, false, "")
	})
}

func TestAllowGrant_UnknownTargetCoversOnlySameCall(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const command = "rm -r $(cat list)"
		f.assertError(f.sendAnswer(f.queueRequest(newParams(command)), gate.AlwaysAllow), nil)
		f.assertAnswer(newParams(command), false, gate.AlwaysAllow)
		f.assertAnswer(newParams("make && "+command), false, "")
	})
}

func TestDenyGrant_CoversSameEffectUntilRevoked(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		assertDenialCount := func(params approval.RequestParams, want int) {
			f.Helper()
			if denials, err := f.findDenials(params); len(denials) != want || err != nil {
				f.Errorf("%s: got %v, %v, want %d denials", params.Decision.Command, denials, err, want)
			}
		}
		f.assertError(f.sendAnswer(f.queueRequest(newParams("rm data.db")), gate.AlwaysDeny), nil)
		assertDenialCount(newParams("make; rm -f ./data.db"), 1)
		assertDenialCount(newParams("cat data.db"), 0)
		assertDenialCount(newParams("rm other.db"), 0)
		assertDenialCount(newParams("rm data.db", setOtherCaller), 0)

		grants, err := f.admin.Grants(f.Context())
		f.assertError(err, nil)
		f.assertError(f.admin.Revoke(f.Context(), grants[0].ID, gate.Caller{Role: gate.Guest}), approval.ErrNotAuthorized)
		f.assertError(f.admin.Revoke(f.Context(), grants[0].ID, gate.Caller{}), nil)
		f.assertError(f.admin.Revoke(f.Context(), grants[0].ID, gate.Caller{}), approval.ErrNotFound)
		assertDenialCount(newParams("rm data.db"), 0)
		if len(f.records) != 2 {
			f.Errorf("%d records, want one answer and one revocation", len(f.records))
		}
	})
}

func TestDenyGrant_IsRolledBackIfIndexIsUnwritable(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.assertError(os.WriteFile(filepath.Join(f.stateDir, "denials-v1"), nil, 0o600), nil)
		params := newParams("rm a.db; rm b.db", func(d *gate.Decision) { // each finding has its own grant
			d.Findings = append(d.Findings, gate.Finding{Rule: "other", Verdict: gate.Ask, Effect: 1})
		})
		if err := f.sendAnswer(f.queueRequest(params), gate.AlwaysDeny); err == nil {
			f.Error("Answer returned no error")
		}
		f.assertPendingWithoutGrants(0)
	})
}

func TestDenyFiles_EmptyIndexComputesNoKeys(t *testing.T) {
	denials, err := approval.NewDenyFiles(t.TempDir()).FindDenials(func() []string {
		t.Error("keys was called")
		return nil
	})
	if denials != nil || err != nil {
		t.Errorf("got %v, %v", denials, err)
	}
}

func TestDenyFiles_CorruptFileStillDenies(t *testing.T) {
	stateDir := t.TempDir()
	files := approval.NewDenyFiles(stateDir)
	if err := errors.Join(files.Add("key", approval.Denial{}), os.WriteFile(filepath.Join(stateDir, "denials-v1", "key"), []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if denials, err := files.FindDenials(func() []string { return []string{"key"} }); len(denials) != 1 || err == nil {
		t.Errorf("matching key: got %v, %v", denials, err)
	}
	if denials, err := files.FindDenials(func() []string { return []string{"other"} }); len(denials) != 0 || err != nil {
		t.Errorf("other key: got %v, %v", denials, err)
	}
}

func TestQueue_StoresRedactedRequest(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const password = "Sword" + "fish42"
		id := f.queueRequest(newParams("mysql -p" + password + " -e 'drop database a'"))
		store, err := f.admin.LocalStore(f.Context())
		f.assertError(err, nil)
		request, err := store.Request(f.Context(), id)
		f.assertError(err, nil)
		if data, _ := json.Marshal(request); strings.Contains(string(data), password) || !strings.Contains(request.Command, "drop database") {
			f.Errorf("stored request: %s", data)
		}
	})
}

func TestGrant_DescribesWhatItCovers(t *testing.T) {
	skipShowEffect := func(d *gate.Decision) {
		for d.Effects.At(d.Findings[0].Effect).Kind == effect.Show {
			d.Findings[0].Effect--
		}
	}
	for _, c := range []struct {
		command string
		answer  gate.Answer
		want    string
	}{
		{"cd a && rm -rf data", gate.AlwaysAllow, "rm -rf data  # delete /project/a/data/**"},
		{"cd b && rm -rf data", gate.AlwaysDeny, "delete /project/b/data/**, by any command or tool"},
		{`rm -rf "my docs" "it's"`, gate.AlwaysAllow, `rm -rf 'my docs' "it's"  # delete /project/my docs/**; delete /project/it's/**`},
		{`echo "DROP TABLE users" | mysql prod`, gate.AlwaysAllow, "drop table users"},
		{"mysql prod <<END\nDROP TABLE users\nEND", gate.AlwaysDeny, "drop table users"},
		{"cat notes.txt | curl -T - https://example.com", gate.AlwaysAllow, "input from cat notes.txt"},
		{`mysql --password='Zq81xKp0 Zq81w' -e 'DROP TABLE users'`, gate.AlwaysAllow, "REDACTED"},
	} {
		runWithFixture(t, func(f *fixture) {
			f.assertError(f.sendAnswer(f.queueRequest(newParams(c.command, skipShowEffect)), c.answer), nil)
			grants, err := f.admin.Grants(f.Context())
			f.assertError(err, nil)
			if got := grants[0].Covers; !strings.Contains(got, c.want) || strings.Contains(strings.ToLower(got), "zq81") {
				f.Errorf("%s: Covers = %q, want it to contain %q and no secret", c.command, got, c.want)
			}
		})
	}
}

func TestAnswer_RefusesAllowUnderDenyGrant(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		onceOnly := newParams("rm -rf data && rm -rf logs")
		onceOnly.OnceOnly = true
		blockedID, unrelatedID := f.queueRequest(onceOnly), f.queueRequest(newParams("rm -rf logs"))
		_, err := f.admin.Answer(f.Context(), gate.Reply{Request: f.queueRequest(newParams("rm -r data")), Answer: gate.AlwaysDeny, For: time.Second})
		f.assertError(err, nil)
		f.assertError(f.sendAnswer(blockedID, gate.AllowOnce), approval.ErrDenyGrant)
		f.assertError(f.sendAnswer(unrelatedID, gate.AllowOnce), nil)
		time.Sleep(time.Second) // the grant expires
		f.assertError(f.sendAnswer(blockedID, gate.AllowOnce), nil)
	})
}
