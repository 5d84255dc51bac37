// Package role is the inspector that limits each caller to the tools of their role, and denies
// non-owners access to secrets and to paths outside the workspace.
package role

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/toolcall"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/text/glob"
)

// Name is the inspector's name in findings.
const Name = "role"

// The inspector's rules.
const (
	RuleTool       = "role-tool"
	RuleOutside    = "role-outside-workspace"
	RuleSecret     = "role-secret"
	RuleRunsLater  = "role-runs-later"
	RuleUnconfined = "role-unconfined"
)

// An Inspector enforces the role definitions of a policy.
type Inspector struct{ policy *policy.Policy }

// New returns the inspector for p's roles.
func New(p *policy.Policy) Inspector { return Inspector{p} }

// Name implements [gate.Inspector].
func (Inspector) Name() string { return Name }

// IsToolAllowed reports whether role may call tool. An undefined role may call no tool.
func (in Inspector) IsToolAllowed(role gate.Role, tool string, metadata gate.ToolMetadata) bool {
	definition, isBuiltin := in.policy.RoleDefinition(role), toolcall.IsBuiltin(tool)
	kinds := []gate.ToolKind{toolcall.ClassifyTool(tool), metadata.Kind}
	if mapping, ok := in.policy.FindToolMapping(tool, isBuiltin); ok {
		kinds = append(kinds, listMappedKinds(mapping)...)
	}
	if matchesTool(definition.Deny, tool, kinds) {
		return false
	}
	// A deny entry matches any inferred kind. An allow entry matches only the kind
	// of a host's built-in tool, because a server chooses its own tool names.
	if isBuiltin {
		return matchesTool(definition.Allow, tool, kinds[:1])
	}
	return matchesTool(definition.Allow, tool, nil)
}

// matchesTool reports whether one of entries matches the name tool or one of kinds.
func matchesTool(entries []string, tool string, kinds []gate.ToolKind) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		if kind, ok := strings.CutPrefix(entry, policy.ToolKindPrefix); ok {
			return slices.Contains(kinds, gate.ToolKind(kind))
		}
		return glob.MatchName([]string{entry}, tool)
	})
}

func listMappedKinds(m policy.ToolMapping) []gate.ToolKind {
	var kinds []gate.ToolKind
	for kind, arguments := range map[gate.ToolKind][]string{
		gate.ShellTool: m.Command, gate.ReadTool: m.Read, gate.WriteTool: m.Write,
		gate.DeleteTool: m.Delete, gate.FetchTool: m.URL, gate.SQLTool: m.SQL,
	} {
		if len(arguments) > 0 {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Inspect implements [gate.Inspector].
func (in Inspector) Inspect(_ context.Context, s *gate.Subject) ([]gate.Finding, error) {
	role, tool := in.policy.RoleOf(s.Call.Caller), s.Call.Tool
	// A tool's name may not indicate that it runs commands, so check its effects too.
	kinds := []gate.ToolKind{s.Kind}
	if slices.ContainsFunc(s.Effects, func(e effect.Effect) bool { return e.Kind == effect.Run || e.Kind == effect.Execute }) {
		kinds = append(kinds, gate.ShellTool)
	}
	if !in.IsToolAllowed(role, tool, s.Call.Metadata) || matchesTool(in.policy.RoleDefinition(role).Deny, tool, kinds) {
		reason := fmt.Sprintf("uses %s, which the %s role does not have", tool, role)
		if !slices.Contains(in.policy.RoleNames(), role) {
			reason = fmt.Sprintf("uses %s under the role %q, which the policy does not define", tool, role)
		}
		return []gate.Finding{{Rule: RuleTool, Verdict: gate.Deny, Level: gate.Moderate, Reason: reason, Advice: adviceAskOwner}}, nil
	}
	if role == gate.Owner {
		return nil, nil
	}
	return checkConfinement(role, s), nil
}
