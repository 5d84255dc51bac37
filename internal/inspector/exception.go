package inspector

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/inspector/adversary"
	"example.com/gatehouse/internal/inspector/egress"
	"example.com/gatehouse/internal/inspector/injection"
	"example.com/gatehouse/internal/inspector/permission"
	"example.com/gatehouse/internal/inspector/repetition"
	"example.com/gatehouse/internal/inspector/role"
	"example.com/gatehouse/internal/inspector/rules"
	"example.com/gatehouse/internal/inspector/shellrisk"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/text/glob"
	"example.com/gatehouse/internal/text/pathname"
)

// FindException returns the exception of p that suppresses the finding f about s,
// if there is one. f.Inspector must be set. A failure is never suppressed.
func FindException(p *policy.Policy, s *gate.Subject, f gate.Finding, now time.Time) (policy.Exception, bool) {
	for _, e := range p.Exceptions {
		if e.Rule == f.Rule && isSuppressible(f) && !e.IsExpired(now) && isInScope(e, s, f) &&
			e.Layer <= findEnforcingLayer(p, f, s.Facts.Host(s.Effects.At(f.Effect))) {
			return e, true
		}
	}
	return policy.Exception{}, false
}

func isSuppressible(f gate.Finding) bool {
	return !f.Failure && f.Rule != "" && f.Inspector != role.Name && f.Inspector != permission.Name
}

// findEnforcingLayer returns the index of the first layer that enforces f's rule
// for host, or len(p.Layers) if none does. A later layer cannot suppress f.
func findEnforcingLayer(p *policy.Policy, f gate.Finding, host string) int {
	ruleIndex, section := -1, ""
	switch f.Inspector {
	case rules.Name:
		ruleIndex = p.Rules.Index(f.Rule)
	case shellrisk.Name:
		section = policy.SectionProfile
	case injection.Name:
		section = policy.SectionInjection
	case adversary.Name:
		section = policy.SectionAdversary
	case repetition.Name:
		section = policy.SectionRepetition
	}
	for i, l := range p.Layers {
		switch {
		case 0 <= ruleIndex && ruleIndex < l.RuleCount,
			f.Inspector == egress.Name && egress.Inspector(l.Egress).FindViolation(host) != "",
			slices.Contains(l.EnforcedSections, section):
			return i
		}
		ruleIndex -= l.RuleCount
	}
	return len(p.Layers)
}

// isInScope reports whether the finding f about s satisfies every constraint of e.
func isInScope(e policy.Exception, s *gate.Subject, f gate.Finding) bool {
	cause := s.Effects.At(f.Effect)
	workspace := effect.Effect{Kind: effect.Browse, Target: effect.Target{Name: filepath.ToSlash(s.Facts.Workspace)}}
	return (e.Tool == "" || e.Tool == s.Call.Tool) &&
		(e.Project == "" || e.Project.MatchesAll(workspace, s.Facts, s.Call.Dir)) &&
		(e.Path == "" || e.Path.MatchesAll(cause, s.Facts, s.Call.Dir)) &&
		(e.Host == "" || resolveHost(s, cause) != "" && glob.MatchHost([]string{e.Host}, resolveHost(s, cause))) &&
		(e.Command == "" || strings.TrimSpace(e.Command) == strings.TrimSpace(s.Command) || matchesCommand(e.Command, s.Effects, cause))
}

// resolveHost returns the host that e connects to, or "" if there is none or it is partly unknown.
func resolveHost(s *gate.Subject, e effect.Effect) string {
	if host := s.Facts.Host(e); (e.Kind == effect.Fetch || e.Kind == effect.Send) && !strings.Contains(host, effect.UnknownPlaceholder) {
		return host
	}
	return ""
}

// matchesCommand reports whether the words of text equal the argv of the local
// command that produced cause. A command whose input comes from another command
// never matches: "sh" does not identify the script that is piped into it.
func matchesCommand(text string, effects effect.List, cause effect.Effect) bool {
	run := cause
	if run.Kind != effect.Run {
		run = effects.At(cause.By)
	}
	for source := range effects.Sources(cause) {
		if source.By != run.ID && source.ID != run.ID {
			return false
		}
	}
	return len(run.Argv) > 0 && run.Location.Local() && !strings.Contains(text, effect.UnknownPlaceholder) && slices.Equal(strings.Fields(text), run.Argv)
}

// suggestedLifetime is the time until a suggested exception expires.
const suggestedLifetime = 30 * 24 * time.Hour

// SuggestException returns the narrowest exception that suppresses the finding f
// about s, as a YAML item of the exceptions list. ok is false if f cannot be
// suppressed. f.Inspector must be set.
func SuggestException(s *gate.Subject, f gate.Finding, now time.Time) (text string, ok bool) {
	if !isSuppressible(f) {
		return "", false
	}
	cause := s.Effects.At(f.Effect)
	e := policy.Exception{
		Rule: f.Rule, Host: resolveHost(s, cause), Command: strings.TrimSpace(s.Command),
		Until: policy.Date(now.Add(suggestedLifetime).UTC().Format(time.DateOnly)),
	}
	if name, isSubtree, ok := glob.ResolveExtent(cause, s.Facts); ok && name != "/" {
		if e.Path = newLiteralPattern(name, s.Facts.Home); isSubtree {
			e.Path += "/**"
		}
	}
	if e.Command == "" {
		e.Tool = s.Call.Tool
	}
	if s.Facts.Workspace != "" {
		e.Project = newLiteralPattern(s.Facts.Workspace, s.Facts.Home)
	}
	return e.FormatYAML(), true
}

// newLiteralPattern returns a glob that matches only the path name, with a home prefix written as ~.
func newLiteralPattern(name, home string) glob.Path {
	name, home = filepath.ToSlash(name), filepath.ToSlash(home)
	if rest, ok := strings.CutPrefix(name, home+"/"); ok && home != "" {
		name = "~/" + rest
	}
	return glob.Path(pathname.EscapeGlob(name))
}
