package approval

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/toolcall"
	"example.com/gatehouse/internal/text/digest"
)

// A Scope is what a persistent grant for one finding covers. An allow grant is narrow: it needs
// the same rule and a command with identical effects. A deny grant is wider: it needs only the
// same effect, under any rule.
type Scope struct {
	Rule   string `json:"rule"`
	Covers string `json:"covers"`
	// DenyCovers describes a deny grant, if Covers does not.
	DenyCovers string `json:"deny_covers,omitempty"`
	AllowKey   string `json:"allow_key"`
	DenyKey    string `json:"deny_key"`
	// toolAllowKey is the key of an allow grant that is bound to the tool's name and source. It
	// differs from AllowKey for a host's built-in tool, and then matches grants of earlier versions.
	toolAllowKey string
}

// effectDigests holds the digests from which the grant keys of one call are derived.
type effectDigests struct {
	*gate.Subject
	// rootCommand maps each effect to the outermost command that causes it.
	rootCommand []effect.ID
	// commands maps each outermost command to a digest of its effects and their data sources.
	// The digest is empty if any of those is unknown.
	commands map[effect.ID]string
	// allEffects is a digest of all the effects.
	allEffects string
}

func computeEffectDigests(s *gate.Subject) *effectDigests {
	sc := &effectDigests{Subject: s, rootCommand: make([]effect.ID, len(s.Effects)+1), commands: map[effect.ID]string{}}
	digests := make([]string, len(s.Effects)+1)
	hasUnknown := make([]bool, len(s.Effects)+1)
	scriptDigests := map[string]string{}
	for i, e := range s.Effects {
		id := effect.ID(i + 1)
		if e.Kind == effect.Rewrite { // implied by its command, and absent from stored grants
			sc.rootCommand[id] = sc.rootCommand[min(e.By, id)]
			continue
		}
		parts := []string{digestEffect(e, s.Facts)}
		if e.ScriptDigest != "" {
			scriptDigests[e.Target.Name] = e.ScriptDigest
		}
		if e.Script != "" { // a sourced script's commands do not descend from its Execute effect
			parts = append(parts, scriptDigests[e.Script])
		}
		hasUnknown[id] = isUnknown(e)
		sc.rootCommand[id] = id
		for _, parent := range append([]effect.ID{e.By}, e.From...) {
			if parent > 0 && parent < id {
				parts = append(parts, digests[parent])
				hasUnknown[id] = hasUnknown[id] || hasUnknown[parent]
			}
		}
		if e.By > 0 && e.By < id {
			sc.rootCommand[id] = sc.rootCommand[e.By]
		}
		digests[id] = digest.Strings(parts...)
		if sum, started := sc.commands[sc.rootCommand[id]]; hasUnknown[id] || started && sum == "" {
			sc.commands[sc.rootCommand[id]] = ""
		} else {
			sc.commands[sc.rootCommand[id]] = digest.Strings(sum, digests[id])
		}
	}
	sc.allEffects = digest.Strings(append([]string{""}, slices.DeleteFunc(digests, func(d string) bool { return d == "" })...)...)
	return sc
}

// digestEffect hashes e without its position in the call.
func digestEffect(e effect.Effect, facts effect.Facts) string {
	fact := facts.ByEffect[e.ID]
	e.ID, e.By, e.From, e.Span = 0, 0, nil, effect.Span{}
	e.Mistake = ""                // implied by the command
	if e.Kind == effect.Discard { // stored grants were computed without these fields
		e.Target.Repository, e.Target.Revision, e.Target.Submodules = "", "", false
	}
	e.Target.Temporary = false // stored keys predate the field
	e.Git = nil                // a grant holds on every branch
	data, _ := json.Marshal(e) // an Effect holds only plain values
	return digest.Strings(string(data), fact.Path, fact.Host)
}

func isUnknown(e effect.Effect) bool {
	return e.Kind == effect.Unknown || strings.Contains(e.Target.Name+e.Target.Address, effect.UnknownPlaceholder) ||
		slices.ContainsFunc(e.Argv, func(word string) bool { return strings.Contains(word, effect.UnknownPlaceholder) })
}

// computeScopes returns the distinct scopes of findings. Covers is not yet redacted.
func computeScopes(digests *Digests, askFindings []gate.Finding) []Scope {
	s, sc := digests.subject, digests.getEffects()
	tool, portableTool, isFileCall := identifyTool(s), identifyPortableTool(s), isFileTool(s)
	callDigest, portableCallDigest := digests.getCall(), digests.getPortableCall()
	describer, callDescription := newCommandDescriber(sc), describeCall(s)
	var all []Scope
	seen := map[[2]string]bool{}
	for _, f := range askFindings {
		e := s.Effects.At(f.Effect)
		scope := Scope{Rule: f.Rule, Covers: callDescription, DenyKey: computeDenyKey(s, portableCallDigest)}
		subjectDigest, portableDigest := digest.Strings(callDigest, sc.allEffects), digest.Strings(portableCallDigest, sc.allEffects)
		// Other tools' arguments can matter in ways that their effects do not show.
		if e.ID != 0 && sc.commands[sc.rootCommand[f.Effect]] != "" && (s.Command != "" || isFileCall) {
			subjectDigest = sc.commands[sc.rootCommand[f.Effect]]
			portableDigest = subjectDigest
			scope.DenyKey = computeDenyKey(s, digestTarget(s, e))
			scope.Covers = describer.describeCommand(sc.rootCommand[f.Effect])
			if e.Kind.OnPath() && e.Target.Name != "" {
				scope.DenyCovers = e.String() + ", by any command or tool"
			}
		}
		scope.AllowKey = computeAllowKey(s, portableTool, f.Rule, portableDigest)
		scope.toolAllowKey = computeAllowKey(s, tool, f.Rule, subjectDigest)
		if pair := [2]string{scope.AllowKey, scope.DenyKey}; !seen[pair] {
			seen[pair] = true
			all = append(all, scope)
		}
	}
	return all
}

// A toolIdentity is the part of a grant's key that identifies the tool.
type toolIdentity struct{ name, source, definition string }

func identifyTool(s *gate.Subject) toolIdentity {
	return toolIdentity{s.Call.Tool, s.Call.Metadata.Source, s.Call.Metadata.Definition}
}

// identifyPortableTool returns one identity for the built-in shell tools of all hosts, and one for
// their file tools. An MCP server's tool, which has a definition, keeps its own.
func identifyPortableTool(s *gate.Subject) toolIdentity {
	switch {
	case s.Call.Metadata.Definition != "" || !toolcall.IsBuiltin(s.Call.Tool):
	case s.Kind == gate.ShellTool && s.Command != "":
		return toolIdentity{name: "\x00shell"}
	case isFileTool(s):
		return toolIdentity{name: "\x00file"}
	}
	return identifyTool(s)
}

func computeAllowKey(s *gate.Subject, tool toolIdentity, rule, subjectDigest string) string {
	return digest.Strings("allow", s.Call.Caller.String(), projectDir(s), tool.name, tool.source, tool.definition, rule, subjectDigest)
}

// DenyKeys lists the keys under which a deny grant for s could be stored.
func DenyKeys(s *gate.Subject) []string {
	keys := []string{computeDenyKey(s, digestCall(s, s.Call.Tool)), computeDenyKey(s, digestCall(s, identifyPortableTool(s).name))}
	for _, e := range s.Effects {
		keys = append(keys, computeDenyKey(s, digestTarget(s, e)))
	}
	return keys
}

func computeDenyKey(s *gate.Subject, subjectDigest string) string {
	return digest.Strings("deny", s.Call.Caller.String(), projectDir(s), subjectDigest)
}

// digestTarget identifies an effect on a path by the path, and any other by its command.
func digestTarget(s *gate.Subject, e effect.Effect) string {
	parts := []string{string(e.Kind), e.Location.String(), cmp.Or(s.Facts.ByEffect[e.ID].Path, e.Target.Name), e.Target.Address}
	if e.Kind.OnPath() && e.Target.Name != "" {
		return digest.Strings(parts...)
	}
	if e.Argv == nil {
		e.Argv = s.Effects.At(e.By).Argv
	}
	return digest.Strings(slices.Concat(parts, []string{string(e.Detail)}, e.Argv)...)
}

// digestCall hashes a call without the fields that do not change its targets, such as a
// command's description or the text written to a file.
func digestCall(s *gate.Subject, toolName string) string {
	parts := []string{toolName, s.Call.Dir}
	switch {
	case s.Command != "":
		parts = append(parts, s.Command)
	case isFileTool(s):
		for _, e := range s.Effects {
			parts = append(parts, string(e.Kind), e.Target.Name, strconv.FormatBool(e.Target.Subtree))
		}
	default:
		parts = append(parts, digest.CanonicalJSON(s.Call.Input))
	}
	return digest.Strings(parts...)
}

// isFileTool reports whether s calls a built-in tool whose effects are all on known paths.
func isFileTool(s *gate.Subject) bool {
	return s.Kind != gate.ShellTool && toolcall.IsBuiltin(s.Call.Tool) && len(s.Effects) > 0 &&
		!slices.ContainsFunc(s.Effects, func(e effect.Effect) bool {
			return isUnknown(e) || !e.Kind.OnPath() && e.Kind != effect.Show
		})
}

func projectDir(s *gate.Subject) string {
	return cmp.Or(s.Facts.Workspace, s.Call.Project, s.Call.Dir)
}

// computeBinding returns the digest that binds an approval to the caller and the exact final
// call, including the content of the scripts that it runs.
func computeBinding(s *gate.Subject) string {
	c := s.Call
	parts := []string{c.Caller.String(), string(c.Caller.Role), c.Tool, c.Metadata.Source, c.Metadata.Definition,
		c.Dir, c.Project, digest.CanonicalJSON(c.Input)}
	for _, e := range s.Effects {
		if e.ScriptDigest != "" {
			parts = append(parts, e.ScriptDigest)
		}
	}
	return digest.Strings(parts...)
}
