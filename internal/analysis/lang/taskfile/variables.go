package taskfile

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// A scope holds variables that take precedence over those of its parent.
type scope struct {
	values map[string]string
	parent *scope
	// isOverride is set if the values replace the definitions of a direct child scope instead.
	isOverride bool
}

// newScope evaluates the mapping definitions in order, so that each may use the earlier ones.
func (f *taskFile) newScope(parent *scope, definitions *yaml.Node) *scope {
	s := &scope{values: map[string]string{}, parent: parent}
	for i := 0; definitions != nil && i+1 < len(definitions.Content) && f.ConsumeBudget(1); i += 2 {
		name, node := definitions.Content[i].Value, definitions.Content[i+1]
		if _, isDefined := parent.values[name]; isDefined && parent.isOverride {
			continue
		}
		value := f.expandNode(node, s)
		if command := f.getField(node, "sh"); command != nil {
			value = strings.TrimSuffix(f.CaptureOutput(func(p *machine.Process) { lang.RunTaskCommand(p, f.expandNode(command, s)) }), "\n")
		}
		s.values[name] = value
	}
	return s
}

func (f *taskFile) lookupVariable(name string, variables *scope) string {
	for s := variables; s != nil; s = s.parent {
		if value, ok := s.values[name]; ok {
			return value
		}
	}
	return f.Getenv(name)
}

// expandNode returns the text of a scalar with its template actions replaced. It is empty for a
// nil node, and unknown for a node of another kind.
func (f *taskFile) expandNode(node *yaml.Node, variables *scope) string {
	switch {
	case node == nil:
		return ""
	case node.Kind != yaml.ScalarNode:
		return machine.Unknown
	}
	var out strings.Builder
	for text := machine.EscapeSymbols(node.Value); ; {
		before, rest, found := strings.Cut(text, "{{")
		if out.WriteString(before); !found {
			return out.String()
		}
		action, after, _ := strings.Cut(rest, "}}")
		value := f.evalAction(strings.Trim(action, "- "), variables)
		if text = after; !f.ConsumeBudget(1) || !f.ConsumeTextBudget(value) {
			return machine.Unknown
		}
		out.WriteString(value)
	}
}

// evalAction evaluates .NAME, .NAME | default X and default X .NAME. Any other action is unknown.
func (f *taskFile) evalAction(action string, variables *scope) string {
	evalOperand := func(word string) string {
		if name, ok := strings.CutPrefix(word, "."); ok && name == lang.ScanWord(name) {
			return f.lookupVariable(name, variables)
		}
		if content, ok := strings.CutPrefix(word, `"`); ok && strings.IndexByte(content, '"') == len(content)-1 {
			return strings.TrimSuffix(content, `"`)
		}
		return machine.Unknown
	}
	operand, fallback, hasFallback := strings.Cut(action, "| default ")
	if rest, ok := strings.CutPrefix(action, "default "); ok {
		fallback, operand, hasFallback = strings.CutLast(rest, " ")
	}
	value := evalOperand(strings.TrimSpace(operand))
	if hasFallback && (value == "" || f.IsUnknown(value)) {
		return evalOperand(strings.TrimSpace(fallback))
	}
	return value
}
