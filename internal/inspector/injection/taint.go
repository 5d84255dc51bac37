package injection

import (
	"context"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
)

// A TaintInspector asks about what a call does under the influence of untrusted
// content: any sensitive effect after a suspected injection, and, whether or not
// one was detected, a send to a destination that only such content named.
type TaintInspector struct {
	// IsAllowlisted reports whether the policy names a host.
	IsAllowlisted func(host string) bool
}

// Name implements [gate.Inspector].
func (TaintInspector) Name() string { return Name }

// Inspect implements [gate.Inspector].
func (in TaintInspector) Inspect(_ context.Context, s *gate.Subject) (findings []gate.Finding, _ error) {
	for _, e := range s.Effects {
		if e.Kind != effect.Send && e.Kind != effect.Fetch {
			continue
		}
		if fact := s.Facts.ByEffect[e.ID]; fact.UntrustedSource != "" && !in.IsAllowlisted(s.Facts.Host(e)) {
			findings = append(findings, newAskFinding(RuleUntrustedDestination, 1, e,
				"sends data to "+fact.UntrustedDestination+", which only "+fact.UntrustedSource+" named",
				"Have the user confirm this destination."))
		}
	}
	if !s.Facts.Conversation.IsTainted {
		return findings, nil
	}
	if cause, isSensitive := findSensitiveEffect(s); isSensitive {
		findings = append(findings, newAskFinding(RuleTainted, 1, cause,
			"reaches out after a tool result in this conversation looked like a prompt injection",
			"Have the user confirm that they asked for this."))
	}
	return findings, nil
}
