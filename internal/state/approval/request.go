package approval

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/escape"
)

// idLength gives 60 random bits: too many to guess, and few enough to type.
const idLength = 12

func newID() string { return strings.ToLower(rand.Text()[:idLength]) }

// IsID reports whether text has the form of a request's id.
func IsID(text string) bool {
	return len(text) == idLength && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// AllowedAnswers lists the answers that a request accepts.
func AllowedAnswers(onceOnly bool) []gate.Answer {
	if onceOnly {
		return []gate.Answer{gate.AllowOnce, gate.DenyOnce, gate.Cancel}
	}
	return []gate.Answer{gate.AllowOnce, gate.AlwaysAllow, gate.DenyOnce, gate.AlwaysDeny, gate.Cancel}
}

// RequestParams describe a decision that needs a person's approval.
type RequestParams struct {
	Decision *gate.Decision
	// OnceOnly is set when no persistent grant may be created or applied.
	OnceOnly bool
	// Lifetime is how long a request stays open.
	Lifetime time.Duration
	// Unattended is set when the answer may take hours, so that a request near its expiry is not reused.
	Unattended bool
	// Redactor holds the secrets of the call that its text alone does not identify.
	Redactor redact.Redactor
	// Digests, if not nil, are those of the decision's subject.
	Digests *Digests
}

func (a RequestParams) askFindings() []gate.Finding {
	return slices.DeleteFunc(slices.Clone(a.Decision.Findings), func(f gate.Finding) bool { return f.Verdict != gate.Ask })
}

// isCoveredBy reports whether request r listed every rule that now asks. An answer does not
// cover a rule that was triggered later.
func (a RequestParams) isCoveredBy(r StoredRequest) bool {
	shownRules := map[string]bool{}
	for _, f := range r.Findings {
		shownRules[f.Rule] = true
	}
	return !slices.ContainsFunc(a.askFindings(), func(f gate.Finding) bool { return !shownRules[f.Rule] })
}

// buildRequest returns the request to store, with every secret redacted. The decision's
// findings are already redacted.
func (a RequestParams) buildRequest(now time.Time) (StoredRequest, error) {
	s := a.Decision.Subject()
	redactor, err := a.buildRedactor()
	if err != nil {
		return StoredRequest{}, err
	}
	input := redactor.RedactJSON(s.Call.Input)
	secrets := redactor.FindInCommand(s.Command)

	r := StoredRequest{
		ID: newID(), Decision: a.Decision.ID, Created: now, Expires: now.Add(a.Lifetime),
		Caller: s.Call.Caller, Conversation: redact.Text(s.Call.Conversation), Tool: redact.Text(s.Call.Tool), Input: input,
		Command: secrets.Replace(s.Command), Dir: redact.Text(s.Call.Dir), Findings: a.askFindings(),
		Answers: AllowedAnswers(a.OnceOnly),
		Binding: a.getDigests().getBinding(), Project: redact.Text(projectDir(s)), Unattended: a.Unattended,
	}
	r.DenyKeys = DenyKeys(s)
	r.DenyKeys = r.DenyKeys[:min(len(r.DenyKeys), maxDenyKeys)]
	r.Scopes = a.buildScopes(redactor)
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Span.Start, f.Span.End = secrets.MapOffset(f.Span.Start), secrets.MapOffset(f.Span.End)
	}
	return r, nil
}

// buildRedactor returns a redactor that has collected the secrets of the call.
func (a RequestParams) buildRedactor() (*redact.Redactor, error) {
	s, redactor := a.Decision.Subject(), a.Redactor
	redactor.CollectSecretsFromCall(s.Command, s.Effects, s.Call.Input)
	if redactor.MayHideCode() {
		return nil, errRedactionHidesCode
	}
	return &redactor, nil
}

// buildScopes returns the redacted scopes of the findings that ask, unless a.OnceOnly is set.
func (a RequestParams) buildScopes(redactor *redact.Redactor) []Scope {
	if a.OnceOnly {
		return nil
	}
	redacted := map[string]string{} // many scopes may cover one long command
	redactCovers := func(text string) string {
		if _, cached := redacted[text]; !cached {
			redacted[text] = escape.Truncate(redactor.RedactMessage(redactor.RedactText(text)), maxCoversLength)
		}
		return redacted[text]
	}
	scopes := computeScopes(a.getDigests(), a.askFindings())
	for i, scope := range scopes {
		scopes[i].Covers, scopes[i].DenyCovers = redactCovers(scope.Covers), redactCovers(scope.DenyCovers)
	}
	return scopes
}

var errRedactionHidesCode = errors.New("the command is invalid or too long to parse, so hiding the secret in it could also hide code from the reviewer")

// maxCoversLength bounds the command text that is stored with a grant.
const maxCoversLength = 600

// maxDenyKeys bounds the size of a request. The call itself is checked against every key.
const maxDenyKeys = 256

// buildGrants returns the grants that a persistent answer to r creates.
func (r StoredRequest) buildGrants(reply gate.Reply, now time.Time) []KeyedGrant {
	if !reply.Answer.IsPersistent() {
		return nil
	}
	var grants []KeyedGrant
	seen := map[string]bool{}
	for _, scope := range r.Scopes {
		g := KeyedGrant{
			Key: scope.AllowKey, ID: newID(), Verdict: gate.Allow, Person: r.Caller.String(), Rule: scope.Rule, Tool: r.Tool,
			Covers: scope.Covers, Project: r.Project, By: reply.By.String(), Created: now,
		}
		if reply.Answer == gate.AlwaysDeny {
			g.Key, g.Verdict, g.Covers = scope.DenyKey, gate.Deny, cmp.Or(scope.DenyCovers, scope.Covers)
		}
		if reply.For > 0 {
			g.Expires = now.Add(reply.For)
		}
		if !seen[g.Key] {
			seen[g.Key] = true
			grants = append(grants, g)
		}
	}
	return grants
}
