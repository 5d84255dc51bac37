package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/sqlstore"
)

func (b browser) signIn(c apiClient) {
	b.t.Helper()
	b.openURL(c.url)
	b.submitText("input[name=token]", c.token)
	b.waitForText("h1", "Inbox")
}

func (b browser) assertExpression(expression, want string) {
	b.t.Helper()
	if got := b.evaluateString(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b browser) waitForCount(selector string, count int) {
	b.t.Helper()
	waitUntil(b.t, fmt.Sprintf("%d of %s", count, selector), func() bool {
		return b.evaluateString("document.querySelectorAll("+strconv.Quote(selector)+").length") == strconv.Itoa(count)
	})
}

// interceptFetch replaces the page's fetch with the JavaScript expression body, which may use url,
// options and realFetch.
func (b browser) interceptFetch(body string) {
	b.t.Helper()
	b.evaluateString("window.realFetch ??= fetch, window.fetch = (url, options) => " + body)
}

func TestWebUI_SessionEndsInEveryTab(t *testing.T) {
	t.Parallel()
	first, s := newBrowser(t), startService(t, serviceConfig{})
	s.agent.checkCommand(forcePushCommand)
	first.openURL(s.url)
	first.submitText("input[name=token]", "“"+s.person.token+"”")
	first.waitForText(".error", "That is not a token")
	first.signIn(s.person)
	second := first.newTab()
	second.openURL(s.url)
	second.waitForText(".card", forcePushCommand)

	session := s.person
	session.token = second.evaluateString("localStorage.getItem('gatehouse-session-1')")
	second.interceptFetch("Promise.reject(new TypeError('offline'))")
	second.click("#sign-out")
	second.waitForText("#alerts", "the session stays valid")
	first.waitForText(".error", "signed out in another tab")
	second.interceptFetch("realFetch(url, options)")
	second.waitForCount("#alerts p", 0)
	session.expectStatus(http.StatusUnauthorized, "GET", "/v1/me", "")

	guest := s.newClient(sqlstore.PersonToken, "visitor", gate.Guest)
	second.submitText("input[name=token]", guest.token)
	first.waitForText("#person", "team:visitor")
	first.waitForText("main", "Nothing is waiting")
	first.assertExpression(`document.querySelector('a[href="#/overview"]').hidden`, "true")

	s.revokeToken(guest)
	first.waitForText(".error", "token was revoked")
	second.waitForText(".error", "token was revoked")
}

func TestWebUI_CardsShowTheRealState(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), startService(t, serviceConfig{})
	b.signIn(s.person)
	b.evaluateString("Date.now = () => 0")
	addCard := func(command string) (id, selector string) {
		id = s.agent.checkCommand(command).Get("approval.request").Str
		b.waitForCount("#request-"+id, 1)
		return id, "#request-" + id
	}

	_, card := addCard("git push -f origin slow")
	b.waitForText(card+" .countdown", " min") // by the device's clock, it would be hours
	b.interceptFetch("options.method === 'POST' ? new Promise((resolve) => window.release = resolve).then(() => realFetch(url, options)) : realFetch(url, options)")
	b.click(card + " button[value=allow_once]")
	b.waitForText(card, "Sending…")
	b.waitForCount(card+" button:enabled", 0)
	b.evaluateString("release()")
	b.waitForText(card, "Allowed once by team:ops")

	id, card := addCard("git push -f origin flaky")
	b.interceptFetch("url.endsWith('" + id + "') && !window.hasFailed ? Promise.reject(window.hasFailed = new TypeError()) : realFetch(url, options)")
	s.person.answerRequest(id, gate.AllowOnce)
	b.waitForText(card, "Allowed once by team:ops")

	// The card has not learned of the first answer when its button is pressed.
	id, card = addCard("git push -f origin late")
	b.interceptFetch("url.endsWith('" + id + "') && !window.hasPosted ? Promise.reject(new TypeError()) : (window.hasPosted ||= options.method === 'POST', realFetch(url, options))")
	s.person.answerRequest(id, gate.DenyOnce)
	b.click(card + " button[value=allow_once]")
	b.waitForText(card, "Denied by team:ops")
	b.waitForCount(".error", 0)

	_, card = addCard(`cd /srv && rm -rf "my docs"`)
	id, _ = addCard(`rm -r "/srv/my docs"`)
	s.person.answerRequest(id, gate.AlwaysDeny)
	grantID := s.person.get("/v1/grants").Get("grants.0.id").Str
	b.click(card + " button[value=allow_once]")
	b.waitForText(card+" .error", "revoke grant "+grantID)

	b.click(`nav a[href="#/grants"]`)
	b.waitForText(".card", "delete /srv/my docs/**")
	b.waitForText(".card", "grant "+grantID)
	b.evaluateString("[1, 2].map(() => document.querySelector('.card button').click())")
	b.waitForText(".card", "Revoked")
	b.waitForCount(".error", 0)
}

// addFileRequests adds requests for a 1,500-line write and an edit, and returns their selectors.
func addFileRequests(s *testService) (writeCard, editCard string) {
	content, _ := json.Marshal(strings.Repeat("export PATH=\"$PATH:<b>/opt/bin\"\n", 1500))
	addRequest := func(body string) string {
		return "#request-" + s.agent.post("/v1/check", body).Get("approval.request").Str
	}
	return addRequest(`{"tool":"Write","dir":"/srv/app","input":{"content":` + string(content) + `,"file_path":"/home/user/.bashrc"}}`),
		addRequest(`{"tool":"Edit","dir":"/srv/app","input":{"file_path":"/etc/hosts","old_string":"# hosts\n10.0.0.1 db\n# end","new_string":"# hosts\n10.0.0.2 db\n# end"}}`)
}

func TestWebUI_InboxFoldsPagesAndDeniesInBulk(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), startService(t, serviceConfig{})
	looping := s.newClient(sqlstore.AgentToken, "looping", gate.Owner)
	for i := range 25 {
		looping.checkCommand(fmt.Sprint("git push -f origin branch", i))
	}
	writeCard, editCard := addFileRequests(s)
	b.signIn(s.person)
	b.waitForText(writeCard, "Show all 1,500 lines")
	b.click(writeCard + " summary")
	b.waitForCount(writeCard+" .folded .scrollable pre", 1)
	b.assertExpression("document.querySelector('"+writeCard+"').offsetHeight < 1000", "true")
	b.assertExpression("[...document.querySelectorAll('"+editCard+" .edit > *')].map((e) => e.localName + e.innerText)", "span # hosts,del-10.0.0.1 db,ins+10.0.0.2 db,span # end")

	b.click("nav.footer a")
	b.waitForText("nav.footer", "21–27 of 27")
	b.evaluateString("window.confirm = () => true, Object.assign(document.querySelector('select'), {selectedIndex: 1}).onchange()")
	b.waitForText(".toolbar", "Deny all 25")
	const tabOffsets = "[...document.querySelectorAll('header nav a')].map((e) => e.offsetLeft).join()"
	initialOffsets := b.evaluateString(tabOffsets)
	b.click(".toolbar button")
	b.waitForText("#pending-count", "2")
	b.waitForCount(".card:not(.resolved)", 0)
	b.assertExpression(tabOffsets, initialOffsets)
	assertFields(t, s.person.get("/v1/approvals"), "total", "2")
}

func TestWebUI_AuditListMatchesOverviewAndSurvivesBack(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), startService(t, serviceConfig{})
	appendRecord := func(id string, age time.Duration, findings, suppressed []gate.Finding) {
		requireNoError(t, s.store.Append(t.Context(), sqlstore.Entry{Record: audit.Record{
			Version: audit.Version, Event: audit.EventDecision, ID: id, Time: time.Now().Add(-age), Verdict: gate.Ask, Tool: "Read",
			Input: []byte(`{"file_path":"/srv/shop/` + id + `"}`), Dir: "/srv/shop", Findings: findings, Suppressed: suppressed,
		}}))
	}
	findings := []gate.Finding{{Rule: "sample", Verdict: gate.Ask, Level: gate.Moderate, Reason: "matches"}}
	for i := range 70 {
		appendRecord(fmt.Sprint("recent", i), time.Hour, findings, nil)
	}
	appendRecord("suppressed", time.Hour, nil, findings)
	appendRecord("before-first-whole-hour", time.Since(time.Now().Truncate(time.Hour))+23*time.Hour+time.Second, findings, nil)
	requireNoError(t, s.store.Append(t.Context(), sqlstore.Entry{Record: audit.FromOutcome("outcome", time.Now(), gate.Call{}, "recent69", gate.Ran)}))
	s.runApprovedCall(forcePushCommand, "release-42")

	b.signIn(s.person)
	b.click(`nav a[href="#/audit"]`)
	b.waitForText(".records li", "Ran · Allowed once by team:ops")
	b.waitForText(".records li .origin", "project\nrelease-42")
	b.waitForText(".records li:nth-child(2)", "Read /srv/shop/suppressed")
	b.waitForText(".records li:nth-child(3)", "Ran · Approved at the host's prompt")

	b.click(`nav a[href="#/overview"]`)
	b.waitForText(".ranking li", "sample\n70")
	b.click(".ranking a")
	b.waitForCount(".records li", 70)
	b.interceptFetch("url.startsWith('/v1/audit?') ? Promise.reject(new TypeError()) : realFetch(url, options)") // the list must not reload
	b.click(".records li:last-child a")
	b.waitForText("h1", "Decision")
	b.evaluateString("history.back()")
	b.waitForCount(".records li", 70)
	b.assertExpression("scrollY > 1000", "true")
}
