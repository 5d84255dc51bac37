// Package machine is the abstract machine of the analysis. The shell interpreter, the program
// tables and the analyzers of other languages call its simulated file, process and network
// operations, and it records each as an effect.
//
// Every value is a string. An unknown value is a symbol: a placeholder rune that escaped input
// never contains (see [EscapeSymbols]). Each symbol has a list of the effects that its data
// comes from, its taint. Concatenation, splitting and reparsing therefore preserve unknown
// values and taint, and callers track neither.
package machine

import (
	"slices"
	"strconv"
	"strings"

	"example.com/gatehouse/effect"
)

const (
	// maxEffects bounds the effects of one call. It is far more than a user could review.
	maxEffects = 20_000
	// maxWork bounds time and memory. A unit is one command or bytesPerWorkUnit of text.
	maxWork          = 100_000
	bytesPerWorkUnit = 768
	// maxDepth bounds the nesting of wrapper commands and scripts.
	maxDepth = 40
	// maxCodeBytes bounds one parsed text, whose syntax tree can be 100 times its size. It
	// exceeds the operating system's limit on a program's arguments.
	maxCodeBytes = 2 << 20
	// maxPathBytes is several times any system's path limit. Path elements beyond
	// freePathDepth, which real paths do not reach, each cost one work unit.
	maxPathBytes, freePathDepth = 32 << 10, 32
)

// A Disk provides the file system queries that analysis requires.
type Disk interface {
	// ReadScript returns the text of a regular file, or "" if there is no readable script. It
	// returns an error if the file may be a script but cannot be read completely.
	ReadScript(path string) (string, error)
	IsDir(path string) bool
	// Glob returns the paths that a pattern matches.
	Glob(pattern string) []string
	// FindGitRoot returns the root of the work tree that contains dir, or "".
	FindGitRoot(dir string) string
	// ReadGitFile returns the content of a file of git metadata, or "" if there is no such file.
	ReadGitFile(path string) (string, error)
}

// A Machine records the effects of one call.
type Machine struct {
	// inheritedSymbol is the value of every variable that the call neither assigns nor knows.
	inheritedSymbol string

	// LocalHome is the user's home directory.
	LocalHome string
	// Disk may be nil.
	Disk Disk
	// IsRemote is set if the call's files exist, but on a disk that cannot be read.
	IsRemote bool
	// ProgramHandler analyzes one command, and ShellHandler analyzes shell text.
	ProgramHandler func(p *Process, argv []string)
	ShellHandler   func(p *Process, text string, args []string)
	// Source is the call's command text, to which spans refer.
	Source string
	// Deduplicate is set once any part of the call is analyzed a second time. While it is set,
	// an effect equal to a recorded one is not added again.
	Deduplicate bool

	effects       effect.List
	outputSymbols []string // indexed by effect ID - 1
	effectIndex   map[string]effect.ID
	indexedCount  int // number of effects in effectIndex
	symbols       []symbolInfo
	files         fileSystem
	git           gitState
	modelOutput   strings.Builder
	// scriptBudget is non-nil while a script on disk is analyzed.
	scriptBudget *scriptBudget
	fileStack    []fileFrame
	workUsed     int
	exhausted    bool
}

// A scriptBudget is the fraction of maxWork and maxEffects that one script on disk may use.
// When it is exhausted, analysis continues with the rest of the call.
type scriptBudget struct {
	script                 string
	workLimit, effectLimit int
	exhausted              bool
	// isBestEffort is set if exhaustion is not reported.
	isBestEffort bool
}

func (m *Machine) newScriptBudget(script string) *scriptBudget {
	return &scriptBudget{script: script, workLimit: m.workUsed + maxWork/4, effectLimit: len(m.effects) + maxEffects/4}
}

// isBudgetLow reports whether two thirds of maxWork or maxEffects are used.
func (m *Machine) isBudgetLow() bool {
	return m.workUsed > maxWork*2/3 || len(m.effects) > maxEffects*2/3
}

// withScriptBudget calls analyze under a budget for script. Nested scripts share that budget.
func (m *Machine) withScriptBudget(script string, analyze func()) {
	if m.scriptBudget == nil {
		m.scriptBudget = m.newScriptBudget(script)
		defer func() { m.scriptBudget = nil }()
	}
	analyze()
}

// StartProcess returns the call's root process, whose output is shown to the model.
func (m *Machine) StartProcess(dir string) *Process {
	m.effects = make(effect.List, 0, 4)
	return &Process{Machine: m, Dir: normalizeWindowsPath(dir), Stdout: &m.modelOutput, Stderr: &m.modelOutput}
}

// Finish returns the recorded effects, with a final Show effect if the output is tainted.
func (m *Machine) Finish() effect.List {
	if sourceIDs := m.collectSources(m.modelOutput.String()); len(sourceIDs) > 0 {
		m.addEffect(effect.Effect{Kind: effect.Show, From: sourceIDs})
	}
	return m.effects
}

// ConsumeBudget deducts units from the work budget and reports whether analysis may continue.
func (m *Machine) ConsumeBudget(units int) bool {
	budget := m.scriptBudget
	if budget != nil && budget.exhausted {
		return false
	}
	if m.workUsed += units; m.workUsed > maxWork || budget != nil && (m.workUsed > budget.workLimit || len(m.effects) > budget.effectLimit) {
		m.exhaustBudget()
	}
	return !m.exhausted && (budget == nil || !budget.exhausted)
}

// ConsumeTextBudget is [Machine.ConsumeBudget] for the cost of copying text.
func (m *Machine) ConsumeTextBudget(text string) bool {
	return m.ConsumeBudget(len(text) / bytesPerWorkUnit)
}

// CheckCodeSize reports whether code is within maxCodeBytes. If not, it exhausts the budget.
func (m *Machine) CheckCodeSize(code string) bool {
	if len(code) > maxCodeBytes {
		m.exhaustBudget()
	}
	return len(code) <= maxCodeBytes
}

// newLimitEffect returns the effect that reports incomplete analysis of script, or of the whole
// call if script is "".
func newLimitEffect(script string) effect.Effect {
	return effect.Effect{Kind: effect.Unknown, Detail: effect.Limit, Target: effect.Target{Name: "too much to analyse"}, Script: script}
}

func (m *Machine) exhaustBudget() {
	e, exhausted := newLimitEffect(""), &m.exhausted
	if budget := m.scriptBudget; budget != nil && m.workUsed <= maxWork && len(m.effects) < maxEffects {
		e.Script, exhausted = budget.script, &budget.exhausted
		budget.exhausted = budget.exhausted || budget.isBestEffort
	}
	if !*exhausted {
		*exhausted = true
		m.appendEffect(e)
	}
}

func (m *Machine) addEffect(e effect.Effect) effect.ID {
	if len(m.effects) >= maxEffects {
		m.exhaustBudget()
		return 0
	}
	if m.Deduplicate {
		if m.effectIndex == nil {
			m.effectIndex = map[string]effect.ID{}
		}
		for ; m.indexedCount < len(m.effects); m.indexedCount++ {
			m.effectIndex[buildEffectKey(&m.effects[m.indexedCount])] = effect.ID(m.indexedCount + 1)
		}
		key := buildEffectKey(&e)
		if id, ok := m.effectIndex[key]; ok {
			m.effects[id-1].OnChdirFailure = m.effects[id-1].OnChdirFailure && e.OnChdirFailure
			if recorded := &m.effects[id-1].Literal; !strings.Contains(*recorded, e.Literal) && m.ConsumeTextBudget(*recorded) {
				*recorded += "\n" + e.Literal
			}
			return id
		}
		m.indexedCount++
		m.effectIndex[key] = effect.ID(m.indexedCount)
	}
	return m.appendEffect(e)
}

func (m *Machine) appendEffect(e effect.Effect) effect.ID {
	e.ID = effect.ID(len(m.effects) + 1)
	if len(m.effects) == cap(m.effects) { // double the capacity: append's 25% growth would copy a long list about five times
		m.effects = slices.Grow(m.effects, len(m.effects))
	}
	m.effects, m.outputSymbols = append(m.effects, e), append(m.outputSymbols, "")
	return e.ID
}

// buildEffectKey returns a key that is equal for two effects exactly when they are duplicates.
func buildEffectKey(e *effect.Effect) string {
	key := make([]byte, 0, 256)
	appendFields := func(parts ...string) {
		for _, part := range parts {
			key = append(append(key, part...), symbolLeadByte)
		}
	}
	t := &e.Target
	appendFlags := func(flags ...bool) {
		for _, flag := range flags {
			key = strconv.AppendBool(key, flag)
		}
	}
	if e.Kind != effect.Run { // a Run effect's Detail and Git are set after it is recorded
		appendFields(string(e.Detail))
		if refs := e.Git; refs != nil {
			appendFields(strings.Join(refs.Branches, " "), strings.Join(refs.DefaultBranches, " "))
			appendFlags(refs.HasLease)
		}
	}
	appendFields(string(e.Kind), t.Name, string(t.Form), t.Address, t.Repository, t.Revision, string(e.Location.Kind), e.Location.Name, e.Script, string(e.Hook), string(e.Mistake))
	appendFields(e.Argv...)
	appendFlags(t.Subtree, t.Temporary, t.Submodules, e.Force, e.FromCaller)
	if f := t.Filter; f != nil {
		appendFields(f.Lines, strings.Join(f.Include, "/"), strings.Join(f.Exclude, "/"))
		appendFlags(f.SkipHidden, f.SkipIgnored, f.SkipTracked, f.SkipUnindexed, f.SkipIndexed)
	}
	for _, id := range append([]effect.ID{e.By, effect.ID(e.Span.Start)}, e.From...) {
		key = append(strconv.AppendInt(key, int64(id), 10), ' ')
	}
	return string(key)
}
