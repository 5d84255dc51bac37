package server

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/sqlstore"
	"example.com/gatehouse/internal/testutil/testenv"
)

func runOnBothDatabases(t *testing.T, test func(*testing.T, *testService)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, startService(t, serviceConfig{})) })
	t.Run("postgres", func(t *testing.T) {
		test(t, startService(t, serviceConfig{databaseURL: testenv.StartPostgres(t).URL}))
	})
}

// runApprovedCall makes command ask, approves and retries it, and reports its result. It returns
// the ids of both decisions.
func (s *testService) runApprovedCall(command, conversation string) (askID, retryID string) {
	conversationMember := `"conversation":"` + conversation + `"`
	ask := s.agent.checkCommand(command, conversationMember)
	s.person.answerRequest(ask.Get("approval.request").Str, gate.AllowOnce)
	retry := s.agent.checkCommand(command, conversationMember)
	s.agent.post("/v1/results", buildShellCall(command, conversationMember, `"output":{"text":"done"}`))
	return ask.Get("id").Str, retry.Get("id").Str
}

func TestAuditSearch_FoldsEachCallAndMatchesEveryField(t *testing.T) {
	runOnBothDatabases(t, func(t *testing.T, s *testService) {
		askID, retryID := s.runApprovedCall(forcePushCommand, "Release-42")
		denied := s.agent.checkCommand("npm publish")
		s.newClient(sqlstore.PersonToken, "Maria", gate.Owner).answerRequest(denied.Get("approval.request").Str, gate.DenyOnce)
		writeID := s.agent.post("/v1/check", `{"tool":"write_file","dir":"/p","input":{"path":"a.txt","content":"say \"caf\u00e9\" \u003cb\u003e"}}`).Get("id").Str

		assertFields(t, s.person.get("/v1/audit?fold=true"), "records.#", "3",
			"records.1.call.approval.by", "team:Maria", "records.1.call.outcome", "refused",
			"records.2.id", retryID, "records.2.call.approval.by", "team:ops", "records.2.call.outcome", "ran")
		assertFields(t, s.person.get("/v1/audit?fold=true&verdict=ask"), "records.#", "2", "records.1.call.retry", retryID)
		for text, wantID := range map[string]string{
			"force-push": retryID, "release-42": retryID, "team:ops": retryID, `"push --force"`: retryID, askID[:10]: askID,
			"maria": denied.Get("id").Str, `say "café" <b>`: writeID, "say “café”": writeID, "100%": "", "zzzzzzzzzz": "",
		} {
			assertFields(t, s.person.get("/v1/audit?fold=true&q="+url.QueryEscape(text)), "records.0.id", wantID, "records.1.id", "")
		}
		guest := s.newClient(sqlstore.PersonToken, "guest", gate.Guest)
		assertFields(t, guest.get("/v1/audit?q="+askID[:10]), "records.#", "0")

		// An uploaded record cannot change what the service's own decision shows.
		uploaded := sqlstore.Entry{Record: audit.FromOutcome("uploaded", time.Now(), gate.Call{Caller: gate.Caller{Channel: "team", ID: "ci"}}, askID, gate.Ran), Uploaded: true}
		requireNoError(t, s.store.Append(t.Context(), uploaded))
		assertFields(t, s.person.get("/v1/audit/"+askID), "call.outcome", "refused")
		assertFields(t, s.person.get("/v1/audit?fold=true"), "records.0.id", "uploaded")
	})
}

func TestInbox_InterleavesSourcesAndDeniesInBulk(t *testing.T) {
	runOnBothDatabases(t, func(t *testing.T, s *testService) {
		for _, branch := range []string{"a", "b", "c"} {
			s.agent.checkCommand("git push -f origin "+branch, `"conversation":"loop"`)
		}
		quietID := s.agent.checkCommand("npm publish", `"conversation":"quiet"`).Get("approval.request").Str
		assertFields(t, s.person.get("/v1/approvals?limit=2"), "requests.#", "2", "requests.1.id", quietID, "total", "4", "sources.0.count", "3")
		assertFields(t, s.person.get("/v1/approvals?conversation=team:ci/loop&offset=2"), "requests.#", "1", "total", "3", "unfiltered_total", "4")

		guest := s.newClient(sqlstore.PersonToken, "guest", gate.Guest)
		assertFields(t, guest.get("/v1/approvals"), "unfiltered_total", "0", "sources.#", "0")
		guest.expectStatus(http.StatusForbidden, "GET", "/v1/approvals?caller=team:ci", "")
		guest.expectStatus(http.StatusForbidden, "POST", "/v1/approvals/deny", "{}")
		assertFields(t, s.person.post("/v1/approvals/deny", `{"conversation":"team:ci/loop"}`), "denied", "3")
		assertFields(t, s.person.get("/v1/approvals"), "total", "1", "requests.0.id", quietID)
	})
}

func TestAuditSearch_FoldsRetryAfterEachAnswer(t *testing.T) {
	runOnBothDatabases(t, func(t *testing.T, s *testService) {
		for _, answer := range []gate.Answer{gate.AllowOnce, gate.DenyOnce, gate.AlwaysAllow, gate.AlwaysDeny} {
			command, conversationMember := "git push --force origin "+string(answer), `"conversation":"`+string(answer)+`"`
			ask := s.agent.checkCommand(command, conversationMember)
			s.person.answerRequest(ask.Get("approval.request").Str, answer)
			retryID := s.agent.checkCommand(command, conversationMember).Get("id").Str
			assertFields(t, s.person.get("/v1/audit?fold=true&q="+url.QueryEscape(command)), "records.#", "1",
				"records.0.id", retryID, "records.0.call.approval.answer", string(answer), "records.0.call.approval.by", "team:ops")
			assertFields(t, s.person.get("/v1/audit/"+ask.Get("id").Str), "call.retry", retryID)
		}
	})
}
