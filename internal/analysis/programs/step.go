package programs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/analysis/machine"
)

func (s *step) run(c *command) {
	for _, condition := range s.conditions {
		if !c.evalCondition(condition) {
			return
		}
	}
	var values []string
	hasSelector, hasSelectedValue := false, false
	for _, argument := range s.arguments {
		expanded := c.expandArgument(argument)
		if strings.Contains(argument, "{") {
			hasSelector, hasSelectedValue = true, hasSelectedValue || len(expanded) > 0
		}
		values = append(values, expanded...)
	}
	if (hasSelector && !hasSelectedValue) || s.runAggregateVerb(c, values) {
		return
	}
	if action := s.findArgumentAction(c); action != nil {
		for _, value := range values {
			action(value)
		}
		return
	}
	if len(values) == 0 {
		values = []string{c.displayName}
	}
	record := c.RecordEffect
	if s.verb == string(effect.Discard) {
		record = c.RecordRefEffect
	}
	record(effect.Kind(s.verb), effect.Detail(s.detail), strings.Join(values, " "))
}

// runAggregateVerb runs a verb that takes all values at once, and reports whether s.verb is
// such a verb.
func (s *step) runAggregateVerb(c *command, values []string) bool {
	switch s.verb {
	case "go":
		// A handler may scan the options once per operand.
		const lookupsPerWorkUnit = 64
		if c.outputHandled = true; c.ConsumeBudget(len(c.flags) * len(c.operands) / lookupsPerWorkUnit) {
			findHandler(values[0])(c)
		}
	case "stop":
		c.stopped = true
	case "quiet":
		c.outputHandled = true
	case "print":
		if c.outputHandled = true; len(values) == 0 {
			values = c.data
		}
		c.Print(strings.Join(values, ""))
	case "initialiser":
		c.outputHandled = true
		c.Print(machine.ShellInitCode + "\n")
	case "decode":
		c.data = []string{c.Decode(strings.Join(c.data, ""))}
	case "secret":
		if s.detail == string(effect.Environment) {
			c.data = append(c.data, c.ReadEnviron(""))
		} else {
			c.data = append(c.data, c.ReadSecret(effect.Detail(cmp.Or(s.detail, string(effect.Store))), cmp.Or(strings.Join(values, " "), c.displayName)))
		}
	case "run":
		c.runWrapped(values)
	case "shell":
		c.outputHandled = true
		c.RunShell(strings.Join(values, " "))
	case "at":
		c.Process = c.WithLocation(effect.LocationKind(s.detail), cmp.Or(strings.Join(values, " "), machine.Unknown))
	default:
		return false
	}
	return true
}

// findArgumentAction returns the function to apply to each argument, or nil if s.verb is only
// an effect kind.
func (s *step) findArgumentAction(c *command) func(value string) {
	detail, recursive := effect.Detail(s.detail), s.hasModifier(c, "+tree")
	readPath := func(name string) string {
		if recursive && name != "-" {
			return c.ReadTree(name, nil)
		}
		return c.ReadFile(name)
	}
	switch s.verb {
	case "read":
		return func(name string) { c.data = append(c.data, readPath(name)) }
	case "inspect":
		return func(name string) { readPath(name) }
	case "login":
		return c.ReadCredentials
	case "redact":
		return func(text string) {
			if text == "-" {
				text = c.Stdin
			}
			if s.detail == "value" { // NAME=VALUE
				_, text, _ = strings.Cut(text, "=")
			}
			c.DeclareSecret(text)
		}
	case "take":
		return func(text string) { c.data = append(c.data, text) }
	case "write":
		return func(name string) {
			c.outputHandled = c.outputHandled || name != "-"
			if name != "-" {
				c.WriteFile(name, c.DeriveUnknown(c.data...), detail)
			}
		}
	case "unpack":
		return func(dir string) { c.outputHandled = true; c.ExtractArchive(dir, c.DeriveUnknown(c.data...)) }
	case "mkdir":
		return c.MakeDir
	case "delete":
		removal := machine.DeleteOptions{Recursive: recursive, Force: s.hasModifier(c, "+force"), OnlyEmpty: detail == effect.Empty}
		return func(name string) { c.DeletePath(name, removal) }
	case "browse", "mode", "commit":
		template := effect.Effect{Kind: effect.Kind(s.verb), Detail: detail, Target: effect.Target{Subtree: recursive}}
		return func(name string) { c.RecordPathEffect(template, name) }
	case "rewrite":
		if detail == effect.Ref {
			return func(name string) { c.RecordRefEffect(effect.Rewrite, detail, name) }
		}
		return func(name string) { c.RecordRewrite(detail, name) }
	case "fetch":
		return func(address string) { c.data = append(c.data, c.Fetch(detectProtocol(detail, address), address)) }
	case "send":
		return func(address string) {
			c.outputHandled = true
			c.Send(detectProtocol(detail, address), address, c.data...)
		}
	case "chdir":
		return func(dir string) { c.Process = c.WithDir(dir) }
	case "code":
		return func(code string) {
			p := c.Process
			if code == "-" {
				code, p = c.Stdin, c.WithStdin("")
			}
			p.ExecuteCode(code, "", FindLanguage(s.detail))
		}
	case "script":
		return func(name string) { runScript(c.Process, s.detail, name) }
	}
	return nil
}

// detectProtocol returns declared if it is not empty, or else the protocol for the scheme of
// address.
func detectProtocol(declared effect.Detail, address string) effect.Detail {
	if declared != "" {
		return declared
	}
	switch scheme, _, _ := strings.Cut(address, "://"); strings.ToLower(scheme) {
	case "s3":
		return effect.S3
	case "gs":
		return effect.GCS
	case "oss":
		return effect.OSS
	case "ssh", "sftp", "scp":
		return effect.SSH
	}
	return effect.URL
}

// hasModifier reports whether the step has the modifier +name, or +name:CONDITION with a true
// condition.
func (s *step) hasModifier(c *command, name string) bool {
	return slices.ContainsFunc(s.modifiers, func(modifier string) bool {
		modifierName, condition, hasCondition := strings.Cut(modifier, ":")
		return modifierName == name && (!hasCondition || c.evalCondition(condition))
	})
}

func (s *step) validate() error {
	detail := effect.Detail(s.detail)
	valid := s.detail == ""
	switch s.verb {
	case "go":
		if len(s.arguments) != 1 || findHandler(s.arguments[0]) == nil {
			return fmt.Errorf("unknown handler %q", strings.Join(s.arguments, " "))
		}
	case "stop", "quiet", "print", "initialiser", "decode", "run", "shell", "read", "inspect", "login", "take", "unpack", "mkdir", "chdir":
	case "redact":
		valid = valid || s.detail == "value"
	case "at":
		valid = slices.Contains([]effect.LocationKind{effect.RemoteHost, effect.Container, effect.NewContainer}, effect.LocationKind(s.detail))
	case "code", "script":
		valid = valid || FindLanguage(s.detail) != nil
	case "write", "delete", "browse", "mode", "commit", "fetch", "send", "secret",
		"network", "privilege", "signal", "system", "change", "destroy", "publish", "discard", "rewrite", "unknown":
		valid = effect.Kind(s.verb).Valid(detail)
	default:
		return fmt.Errorf("unknown verb %q", s.verb)
	}
	if !valid {
		return fmt.Errorf("verb %s does not accept the detail :%s", s.verb, s.detail)
	}
	for _, modifier := range s.modifiers {
		if name, _, _ := strings.Cut(modifier, ":"); name != "+tree" && name != "+force" {
			return fmt.Errorf("unknown modifier %q: use +tree or +force", modifier)
		}
	}
	for _, word := range slices.Concat(s.arguments, s.conditions) {
		if strings.Count(word, "{") != strings.Count(word, "}") || strings.Count(word, "{") > 1 {
			return fmt.Errorf("%q must have one pair of braces or none", word)
		}
	}
	for _, condition := range s.conditions {
		if operand := strings.TrimPrefix(condition, "!"); operand != "stdin" && strings.IndexAny(operand, "-/{") != 0 {
			return fmt.Errorf("condition %q is not an option, a selector or stdin", condition)
		}
	}
	return nil
}

// expandArgument substitutes the selector in an argument such as {-o|.} or {*}.gz.
func (c *command) expandArgument(argument string) []string {
	prefix, rest, ok := strings.Cut(argument, "{")
	if !ok {
		return []string{c.expandLiteral(argument)}
	}
	selectors, suffix, _ := strings.Cut(rest, "}")
	for selector := range strings.SplitSeq(selectors, "|") {
		values := c.evalSelector(selector)
		if prefix != "" || suffix != "" {
			values = slices.Clone(values)
			for i, value := range values {
				values[i] = c.expandLiteral(prefix) + value + machine.ParseGlob(suffix)
			}
		}
		if len(values) > 0 {
			return values
		}
	}
	return nil
}

// expandLiteral expands literal table text: ~ is the home directory, ? is an unknown value and
// * is a wildcard.
func (c *command) expandLiteral(text string) string {
	if text == "?" {
		return machine.Unknown
	}
	if rest, ok := strings.CutPrefix(text, "~"); ok {
		text = c.Home() + rest
	}
	return strings.ReplaceAll(text, "*", machine.Star)
}

func (c *command) evalSelector(selector string) []string {
	operandCount := len(c.operands)
	switch {
	case selector == "*":
		return c.operands
	case selector == "last":
		return c.operands[max(operandCount-1, 0):]
	case selector == "lead":
		return c.operands[:max(operandCount-1, 0)]
	case selector == "--":
		return c.operandsAfterTerminator()
	case selector == "words":
		return c.words
	case len(selector) > 1 && selector[0] == '-':
		return c.optionValues(selector)
	}
	number, isOpenRange := strings.CutSuffix(selector, "..")
	switch n, err := strconv.Atoi(number); {
	case err != nil || n < 1:
		return []string{c.expandLiteral(selector)}
	case n > operandCount:
		return nil
	case isOpenRange:
		return c.operands[n-1:]
	default:
		return c.operands[n-1 : n]
	}
}

// evalCondition evaluates -f, -f|-g, -o=json|yaml, {2}, {1}=a*|b or stdin, each optionally
// negated with !.
func (c *command) evalCondition(condition string) bool {
	if rest, negated := strings.CutPrefix(condition, "!"); negated {
		return !c.evalCondition(rest)
	}
	subject, pattern, hasPattern := strings.Cut(condition, "=")
	var values []string
	switch {
	case subject == "stdin":
		return c.Stdin != ""
	case strings.HasPrefix(subject, "{"):
		values = c.expandArgument(subject)
	case !hasPattern:
		return c.hasOption(strings.Split(subject, "|")...)
	default:
		values = c.optionValues(strings.Split(subject, "|")...)
	}
	return slices.ContainsFunc(values, func(value string) bool { return !hasPattern || matchesPattern(pattern, machine.RenderSymbols(value)) })
}
