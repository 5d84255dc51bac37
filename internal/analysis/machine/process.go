package machine

import (
	"io"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/internal/secret/redact"
)

// A Process is the execution context of one command. Methods that change the context return a
// copy.
type Process struct {
	*Machine
	Dir      string
	Location effect.Location
	Stdin    string
	Stdout   io.StringWriter
	Stderr   io.StringWriter
	// Env holds the variables that the call has exported. It may be nil.
	Env Environment
	// CallSite is the command's position in the call's text.
	CallSite CallSite
	// OnChdirFailure is set when the process runs in Dir only if an earlier cd fails.
	OnChdirFailure bool
	// Script is the path of the file on disk that is being analyzed, or "".
	Script string

	runID  effect.ID
	depth  int
	mounts []Mount
	// isBestEffort is set under [Process.RunBestEffort].
	isBestEffort bool
	// scriptArguments become part of inputs when the outermost script starts.
	scriptArguments []string
	inputs          *callerInputs
}

// An Environment looks up exported variables.
type Environment interface {
	Lookup(name string) (value string, ok bool)
}

// A CallSite is a command's position in the call's text.
type CallSite struct {
	Span effect.Span
	// Words are the command's words, from which an effect's span is selected.
	Words []Word
	// Text is the unexpanded command, for programs that do not use POSIX shell syntax.
	Text string

	cursor int
}

// A Word is an expanded word and its span in the call's text.
type Word struct {
	Text string
	Span effect.Span
}

// findSpan returns the span of the word that equals or ends with text. Most programs process
// operands in order, so the search starts at the previous match and covers maxWordsSearched
// words.
func (s *CallSite) findSpan(text string) effect.Span {
	const maxWordsSearched = 32
	if text != "" {
		for _, match := range []func(word, text string) bool{func(w, t string) bool { return w == t }, strings.HasSuffix} {
			for i := range min(len(s.Words), maxWordsSearched) {
				if index := (s.cursor + i) % len(s.Words); match(s.Words[index].Text, text) {
					s.cursor = index
					return s.Words[index].Span
				}
			}
		}
	}
	return s.Span
}

// Fork returns a shallow copy of p.
func (p *Process) Fork() *Process {
	child := *p
	return &child
}

// WithDir returns a copy of p whose working directory is dir.
func (p *Process) WithDir(dir string) *Process {
	child := p.Fork()
	child.Dir = p.Abs(dir)
	return child
}

// WithStdin returns a copy of p whose standard input is stdin.
func (p *Process) WithStdin(stdin string) *Process {
	child := p.Fork()
	child.Stdin = stdin
	return child
}

// WithEnv returns a copy of p with the environment variable name set to value.
func (p *Process) WithEnv(name, value string) *Process {
	child := p.Fork()
	child.Env = envOverlay{name, value, p.Env}
	return child
}

type envOverlay struct {
	name, value string
	parent      Environment
}

func (v envOverlay) Lookup(name string) (string, bool) {
	switch {
	case name == v.name:
		return v.value, true
	case v.parent == nil:
		return "", false
	}
	return v.parent.Lookup(name)
}

// A Mount maps a path in a container to a path outside it.
type Mount struct {
	ContainerPath string
	// HostPath is an absolute path on the local machine, or empty for a named volume.
	HostPath string
}

// WithLocation returns a copy of p on another host or in a container, with an empty
// environment.
func (p *Process) WithLocation(kind effect.LocationKind, name string, mounts ...Mount) *Process {
	child := p.Fork()
	child.Location, child.Env, child.Dir = effect.Location{Kind: kind, Name: RenderSymbols(name)}, nil, Unknown
	child.mounts = nil
	if p.Location.Local() {
		child.mounts = mounts
	}
	if kind == effect.RemoteHost {
		child.Dir = "~"
	}
	return child
}

// Home returns the home directory at p's location, or "~" if it is unknown.
func (p *Process) Home() string {
	if p.Location.Local() && p.LocalHome != "" {
		return normalizeWindowsPath(p.LocalHome)
	}
	return "~"
}

// Getenv returns the value of the variable name. Reading an inherited variable with a
// secret-like name records a Secret effect.
func (p *Process) Getenv(name string) string {
	if p.Env != nil {
		if value, ok := p.Env.Lookup(name); ok {
			return value
		}
	}
	if value, ok := p.LookupDefaultEnv(name); ok {
		return value
	}
	if redact.IsSecretName(name) {
		return p.ReadSecret(effect.Variable, name)
	}
	if p.inheritedSymbol == "" {
		p.inheritedSymbol = p.newSymbol(symbolInfo{})
	}
	return p.inheritedSymbol
}

// IsUnknown reports whether text is exactly one untainted, unknown value.
func (m *Machine) IsUnknown(text string) bool {
	return text == Unknown || text != "" && text == m.inheritedSymbol
}

// DropInherited returns text with each inherited variable taken as empty. Unlike other
// unknown values, those are the same in every iteration of a loop.
func (m *Machine) DropInherited(text string) string {
	if m.inheritedSymbol == "" {
		return text
	}
	return strings.ReplaceAll(text, m.inheritedSymbol, "")
}

// LookupDefaultEnv returns the conventional value of the inherited variable name, if it has
// one.
func (p *Process) LookupDefaultEnv(name string) (string, bool) {
	switch name {
	case "HOME", "USERPROFILE":
		return p.Home(), true
	case "PWD":
		return p.Dir, true
	case "USER", "LOGNAME", "USERNAME":
		if home := p.Home(); strings.HasPrefix(home, "/home/") || strings.Contains(home, "/Users/") {
			return home[strings.LastIndexByte(home, '/')+1:], true
		}
	case "SHELL", "BASH":
		return "/bin/bash", true
	case "TMPDIR", "TEMP", "TMP", "RUNNER_TEMP":
		return p.NewChoice("/tmp", Unset), true
	case "XDG_CONFIG_HOME":
		return p.Home() + "/.config", true
	case "XDG_STATE_HOME":
		return p.Home() + "/.local/state", true
	case "XDG_DATA_HOME":
		return p.Home() + "/.local/share", true
	case "XDG_CACHE_HOME":
		return p.Home() + "/.cache", true
	case "0":
		return "bash", true
	case "IFS":
		return " \t\n", true
	case "EDITOR", "VISUAL", "PAGER", "BROWSER":
		return UserOverride, true
	case "HISTFILE":
		return p.Home() + "/.bash_history", true
	case "RANDOM", "SRANDOM", "UID", "EUID", "PPID", "BASHPID", "SECONDS", "LINENO", "EPOCHSECONDS":
		return Number, true
	}
	return "", false
}

// Print writes to standard output.
func (p *Process) Print(text string) {
	if text != "" && p.ConsumeTextBudget(text) {
		_, _ = p.Stdout.WriteString(text) // the writers are in memory and cannot fail
	}
}

// PrintError writes to standard error.
func (p *Process) PrintError(text string) {
	if p.ConsumeTextBudget(text) {
		_, _ = p.Stderr.WriteString(text)
	}
}

// CaptureOutput calls run with a copy of p and returns its standard output.
func (p *Process) CaptureOutput(run func(*Process)) string {
	var out strings.Builder
	child := p.Fork()
	child.Stdout = &out
	run(child)
	return out.String()
}

// RunCommand analyzes argv as a child process, without shell expansion.
func (p *Process) RunCommand(argv ...string) {
	if len(argv) == 0 {
		return
	}
	for _, variant := range p.ExpandArgv(argv) {
		if slices.Contains(variant, Unset) || slices.Contains(variant, UnsetWord) {
			variant = slices.DeleteFunc(slices.Clone(variant), func(word string) bool { return word == Unset })
			for i, word := range variant {
				if word == UnsetWord {
					variant[i] = ""
				}
			}
		}
		if child := p.forkNested(); child != nil && len(variant) > 0 {
			p.ProgramHandler(child, variant)
		}
	}
}

// RecordRun records a Run effect, which becomes the By of p's later effects.
func (p *Process) RecordRun(name string, argv []string, detail effect.Detail) {
	p.runID = p.recordWordEffect(effect.Effect{Kind: effect.Run, Detail: detail, Target: newNamedTarget(name), Argv: renderAll(argv)}, "")
}

// SetDescribed declares that the recorded effects of the running program are complete.
func (p *Process) SetDescribed() {
	if p.runID != 0 {
		p.effects[p.runID-1].Detail = effect.Described
	}
}

func (p *Process) forkNested() *Process {
	if p.depth >= maxDepth {
		p.RecordEffect(effect.Unknown, effect.Limit, "commands nested too deeply")
		return nil
	}
	if !p.ConsumeBudget(1) {
		return nil
	}
	child := p.Fork()
	child.depth++
	return child
}

// RecordEffect records an effect whose target is neither a path nor a host.
func (p *Process) RecordEffect(kind effect.Kind, detail effect.Detail, name string) {
	p.recordWordEffect(effect.Effect{Kind: kind, Detail: detail, Target: newNamedTarget(name)}, "")
}

// ReadSecret records a read of the secret name and returns a symbol for its value.
func (p *Process) ReadSecret(detail effect.Detail, name string) string {
	return p.internOutputSymbol(p.recordWordEffect(effect.Effect{Kind: effect.Secret, Detail: detail, Target: newNamedTarget(name)}, ""), "")
}

// ReadEnviron returns a symbol for the environment's lines that match the regular expression
// linePattern, or for all lines if it is empty.
func (p *Process) ReadEnviron(linePattern string) string {
	e := effect.Effect{Kind: effect.Secret, Detail: effect.Environment}
	if linePattern != "" {
		e.Target.Filter = &effect.Filter{Lines: linePattern}
	}
	return p.internOutputSymbol(p.recordWordEffect(e, ""), "")
}

// Decode returns a symbol for data after decoding from Base64, hex or a similar encoding.
func (p *Process) Decode(data string) string { return p.recordTransform(effect.Decode, data) }

// TagCredentials records that tainted data is used for authentication, and returns a symbol for
// it. Untainted data becomes [Unknown], so that a literal token is not part of the payload.
func (p *Process) TagCredentials(data string) string {
	if !p.IsTainted(data) {
		return Unknown
	}
	return p.recordTransform(effect.Login, data)
}

// ListProcesses returns a symbol for the list of processes that match name, or of all processes
// if name is empty.
func (p *Process) ListProcesses(name string) string {
	return p.internOutputSymbol(p.recordWordEffect(effect.Effect{Kind: effect.Transform, Detail: effect.Processes, Target: newNamedTarget(name)}, ""), "")
}

// LookupListedProcess reports whether id derives from [Process.ListProcesses], and returns the
// name that was matched.
func (p *Process) LookupListedProcess(id string) (name string, ok bool) {
	for _, source := range p.collectSources(id) {
		if e := p.effects.At(source); e.Detail == effect.Processes {
			return e.Target.Name, true
		}
	}
	return "", false
}

func (p *Process) recordTransform(detail effect.Detail, data string) string {
	return p.internOutputSymbol(p.recordWordEffect(effect.Effect{Kind: effect.Transform, Detail: detail, From: p.collectSources(data)}, ""), "")
}

// recordWordEffect fills in e from p's context and records it. The word, if not empty, is the
// operand that determines e.Span.
func (p *Process) recordWordEffect(e effect.Effect, word string) effect.ID {
	return p.recordAtLocation(e, word, p.Location)
}

func (p *Process) recordAtLocation(e effect.Effect, word string, location effect.Location) effect.ID {
	e.Location, e.By, e.Span, e.OnChdirFailure, e.Script = location, p.runID, p.CallSite.findSpan(word), p.OnChdirFailure, p.Script
	e.FromCaller = p.inputs != nil && e.Kind.OnPath() && e.Target.Name != "" && p.inputs.suppliesPath(e.Target.Name)
	if p.isBestEffort && isIndeterminate(&e) {
		return 0
	}
	return p.addEffect(e)
}

func newNamedTarget(name string) effect.Target {
	target := effect.Target{Name: RenderSymbols(name)}
	if !IsKnown(name) {
		target.Form = effect.PartlyUnknown
	}
	return target
}
