// Package rules is the inspector that applies a policy's custom rules.
package rules

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/condition"
	"example.com/gatehouse/internal/text/glob"
)

// Name is the inspector's name in findings.
const Name = "rules"

// An Inspector applies custom rules. It returns one finding per rule and effect, so that an
// exception can suppress a single one.
type Inspector struct {
	Rules policy.RuleSet
	// RoleOf returns the value of `role` in conditions. If it is nil, the value is Caller.Role.
	RoleOf func(gate.Caller) gate.Role
}

// New returns the inspector for p's custom rules.
func New(p *policy.Policy) Inspector { return Inspector{Rules: p.Rules, RoleOf: p.RoleOf} }

// Name implements [gate.Inspector].
func (Inspector) Name() string { return Name }

// Inspect implements [gate.Inspector].
func (in Inspector) Inspect(ctx context.Context, s *gate.Subject) ([]gate.Finding, error) {
	if in.Rules.Len() == 0 {
		return nil, nil
	}
	c := in.newCallContext(s)
	var findings []gate.Finding
	var decodeErrs error
	for rule, decodeErr := range in.Rules.Candidates(c.tool, c.programs) {
		if err := ctx.Err(); err != nil {
			return findings, err
		}
		if decodeErr != nil {
			decodeErrs = errors.Join(decodeErrs, fmt.Errorf("rule %q: %w", rule.ID, decodeErr))
			continue
		}
		findings = append(findings, c.evaluateRule(rule)...)
	}
	return findings, decodeErrs
}

// A callContext is a subject with the values that all rules share, computed once.
type callContext struct {
	*gate.Subject
	role     gate.Role
	tool     string   // in lower case
	programs []string // in lower case, sorted
	input    func() (condition.Value, error)
}

func (in Inspector) newCallContext(s *gate.Subject) callContext {
	c := callContext{Subject: s, role: s.Call.Caller.Role, tool: strings.ToLower(s.Call.Tool)}
	if in.RoleOf != nil {
		c.role = in.RoleOf(s.Call.Caller)
	}
	for _, e := range s.Effects {
		if len(e.Argv) > 0 {
			c.programs = append(c.programs, extractProgramName(e.Argv))
		}
	}
	slices.Sort(c.programs)
	c.programs = slices.Compact(c.programs)
	c.input = sync.OnceValues(func() (input condition.Value, err error) {
		if len(s.Call.Input) > 0 {
			err = json.Unmarshal(s.Call.Input, &input)
		}
		return input, err
	})
	return c
}

func (c callContext) evaluateRule(rule *policy.CompiledRule) []gate.Finding {
	m := rule.Match
	if len(m.Tool) > 0 && !glob.MatchName(m.Tool, c.tool) {
		return nil
	}
	if !m.HasCommandFilter() && !m.HasEffectFilter() {
		return c.buildFindings(rule, effect.Effect{}, c.evaluateCommand(rule, nil))
	}
	var findings []gate.Finding
	// One command may have thousands of arguments and as many effects.
	resultByRun := map[effect.ID]commandResult{}
	for _, cause := range c.Effects {
		if m.HasEffectFilter() && !matchesEffect(m, cause, c.Subject) || !m.HasEffectFilter() && cause.Kind != effect.Run {
			continue
		}
		run := c.Effects.At(cause.By)
		if cause.Kind == effect.Run {
			run = cause
		}
		if _, isEvaluated := resultByRun[run.ID]; !isEvaluated {
			resultByRun[run.ID] = c.evaluateCommand(rule, run.Argv)
		}
		findings = append(findings, c.buildFindings(rule, cause, resultByRun[run.ID])...)
	}
	return findings
}

// A commandResult is the result of matching one command against a rule's Command, Args and
// When.
type commandResult struct {
	matchLevel matchLevel
	// err is the condition's evaluation error. A condition that fails is treated as true.
	err error
}

func (c callContext) evaluateCommand(rule *policy.CompiledRule, argv []string) commandResult {
	result := commandResult{matchLevel: matchCommand(rule.Match, argv)}
	if result.matchLevel != noMatch && rule.Match.When != "" {
		var isTrue bool
		if isTrue, result.err = rule.Condition.Evaluate(c.newScope(argv)); result.err == nil && !isTrue {
			result.matchLevel = noMatch
		}
	}
	return result
}

// buildFindings returns the finding for result, or nil if it is noMatch.
func (c callContext) buildFindings(rule *policy.CompiledRule, cause effect.Effect, result commandResult) []gate.Finding {
	if result.matchLevel == noMatch {
		return nil
	}
	branchLevel := matchBranch(rule.Match.Branch, cause, c.Subject)
	if branchLevel == noMatch {
		return nil
	}
	f := gate.Finding{Rule: rule.ID, Advice: rule.Reason, Effect: cause.ID, Span: cause.Span}
	f.Verdict, f.Level = mapVerdict(rule.Verdict)
	switch {
	case cause.ID == 0:
		f.Reason = "uses " + c.Call.Tool
	case len(cause.Argv) > 0:
		f.Reason = "runs " + strings.TrimSpace(extractProgramName(cause.Argv)+" "+strings.Join(rule.Match.Args, " "))
	default:
		f.Reason = "has the effect " + cause.String()
	}
	if f.Advice == "" {
		f.Advice = "This is a rule of the policy; ask whoever keeps it."
	}
	if when := rule.Match.When; result.err != nil {
		f.Failure = rule.Verdict != policy.RuleWarn
		f.Reason += fmt.Sprintf(", and the condition `%s` cannot be checked: %v", when, result.err)
	} else if when != "" {
		f.Reason += " where " + when
	}
	if branches := strings.Join(rule.Match.Branch, " or "); branchLevel == possibleMatch {
		f.Reason += ", on a branch that may be " + branches
	} else if branches != "" {
		f.Reason += " on the branch " + branches
	}
	if result.matchLevel == possibleMatch {
		f.Reason += ", if an argument that cannot be known turns out to match"
	}
	if min(result.matchLevel, branchLevel) == possibleMatch && f.Verdict == gate.Deny {
		f.Verdict = gate.Ask
	}
	return []gate.Finding{f}
}

func mapVerdict(v policy.RuleVerdict) (gate.Verdict, gate.Level) {
	switch v {
	case policy.RuleWarn:
		return gate.Allow, gate.Moderate
	case policy.RuleDeny:
		return gate.Deny, gate.Dangerous
	}
	return gate.Ask, gate.Moderate
}

func (c callContext) newScope(argv []string) condition.Scope {
	return func(name string) (condition.Value, error) {
		switch name {
		case "input":
			return c.input()
		case "tool":
			return c.Call.Tool, nil
		case "role":
			return string(c.role), nil
		case "caller":
			return c.Call.Caller.String(), nil
		case "dir":
			return c.Call.Dir, nil
		case "workspace":
			return c.Facts.Workspace, nil
		}
		args := []condition.Value{}
		for _, word := range argv[min(1, len(argv)):] {
			args = append(args, word)
		}
		return args, nil
	}
}
