package justfile

import (
	"path"
	"strings"

	"example.com/gatehouse/internal/analysis/lang"
	"example.com/gatehouse/internal/analysis/machine"
)

// interpolateText replaces each {{expression}} in text.
func (in *interpreter) interpolateText(text string, parameters map[string]string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "{{")
		if out.WriteString(before); !found {
			return out.String()
		}
		s := &scanner{rest}
		if s.accept("{{") {
			out.WriteString("{{")
		} else {
			out.WriteString(in.evalExpression(s, parameters))
			s.accept("}}")
		}
		text = s.rest
	}
}

func (in *interpreter) evalText(expression string) string {
	return in.evalExpression(&scanner{expression}, nil)
}

func (in *interpreter) evalExpression(s *scanner, parameters map[string]string) string {
	value := ""
	if s.hasMore() && s.rest[0] != '/' {
		value = in.evalTerm(s, parameters)
	}
	for in.ConsumeTextBudget(value) {
		switch {
		case s.accept("+"):
			value += in.evalTerm(s, parameters)
		case s.accept("/"):
			value += "/" + in.evalTerm(s, parameters)
		case s.accept("||"), s.accept("&&"):
			value = in.DeriveUnknown(value, in.evalTerm(s, parameters))
		default:
			return value
		}
	}
	return machine.Unknown
}

func (in *interpreter) evalTerm(s *scanner, parameters map[string]string) string {
	if in.depth >= lang.MaxNesting || !in.ConsumeBudget(1) || !s.hasMore() {
		s.rest = ""
		return ""
	}
	in.depth++
	defer func() { in.depth-- }()
	if quote := s.rest[0]; s.startsWithQuote() {
		var content string
		if content, s.rest = cutString(s.rest); quote == '`' {
			return in.captureShell(content)
		}
		return content
	}
	if s.accept("(") || s.accept("{") {
		defer s.scanName() // the closing bracket
		return in.evalExpression(s, parameters)
	}
	switch name := s.scanName(); {
	case name == "if":
		return in.evalConditional(s, parameters)
	case strings.HasPrefix(s.rest, "("):
		var args []string
		for s.accept("("); s.hasMore() && !s.accept(")"); s.accept(",") {
			args = append(args, in.evalExpression(s, parameters))
		}
		return in.callFunction(name, append(args, "", ""))
	case s.startsWithQuote(): // a shell-expanded or format string
		return in.DeriveUnknown(in.evalTerm(s, parameters))
	default:
		return in.evalVariable(name, parameters)
	}
}

// evalConditional evaluates both branches of the conditional after "if".
func (in *interpreter) evalConditional(s *scanner, parameters map[string]string) string {
	left := in.evalExpression(s, parameters)
	isEqual, isUnequal := s.accept("=="), s.accept("!=")
	_ = s.accept("=~") || s.accept("!~")
	right, consequent := in.evalExpression(s, parameters), in.evalTerm(s, parameters)
	s.accept("else")
	switch alternative := in.evalTerm(s, parameters); {
	case isEqual == isUnequal || !machine.IsConcrete(left+right):
		return in.NewChoice(consequent, alternative)
	case (left == right) == isEqual:
		return consequent
	default:
		return alternative
	}
}

func (in *interpreter) evalVariable(name string, parameters map[string]string) string {
	if value, ok := parameters[name]; ok {
		return value
	}
	if _, ok := in.values[name]; !ok {
		in.values[name] = machine.Unknown // ends a cycle
		if expression, isDefined := in.expressions[name]; isDefined {
			in.values[name] = in.evalText(expression)
		}
	}
	return in.values[name]
}

// callFunction evaluates a built-in function. args has at least two items.
func (in *interpreter) callFunction(name string, args []string) string {
	switch strings.TrimSuffix(name, "ectory") { // each *_directory function has the alias *_dir
	case "justfile_dir", "source_dir":
		return path.Dir(in.File)
	case "invocation_dir":
		return in.invocationDir
	case "home_dir":
		return in.Home()
	case "just_executable":
		return "just"
	case "quote":
		return lang.QuoteShellWord(args[0])
	case "env", "env_var", "env_var_or_default":
		if value := in.Getenv(args[0]); !in.IsUnknown(value) || args[1] == "" {
			return value
		}
		return args[1]
	case "shell":
		return in.captureShell(args[0], args[1:]...)
	}
	return in.DeriveUnknown(args...)
}

func (in *interpreter) captureShell(command string, args ...string) string {
	return strings.TrimSuffix(in.CaptureOutput(func(p *machine.Process) { lang.RunTaskCommand(p, command, args...) }), "\n")
}
