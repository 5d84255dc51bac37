package grant

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/text/pathname"
)

// UnconfinedMarker is the shell comment with which a command ends to ask to run unconfined.
const UnconfinedMarker = "# gatehouse:unconfined"

// RuleUnconfined is the rule of the finding that asks to run a whole call unconfined.
const RuleUnconfined = "sandbox-unconfined"

// RuleUnsaved is the rule of the finding that asks to run a call that cannot be undone.
const RuleUnsaved = "unsaved"

// FindUnconfinedCause returns why the call of d cannot work in the sandbox, or "".
func FindUnconfinedCause(d *gate.Decision) string {
	if strings.HasSuffix(strings.TrimSpace(d.Command), UnconfinedMarker) {
		return "it asks to"
	}
	for _, e := range d.Effects {
		if !e.Location.Local() || d.Facts.ByEffect[e.ID].FromCommittedScript {
			continue
		}
		isAsked := func(f gate.Finding) bool { return f.Effect == e.ID && f.Verdict == gate.Ask }
		switch {
		case e.Kind == effect.Privilege && e.Detail == effect.Superuser:
			return "it acts as another user"
		case e.Kind == effect.System && slices.ContainsFunc(d.Findings, isAsked):
			return "it changes the system's or Gatehouse's state"
		case e.Kind == effect.Run && readsGuardState(e.Argv):
			return "`gatehouse " + e.Argv[1] + "` reads Gatehouse's state, which no sandboxed command can"
		}
	}
	return ""
}

// stateCommands are the gatehouse commands that fail or give a wrong answer without the state
// directory.
const stateCommands = "doctor grants log pending report undo"

// readsGuardState reports whether argv runs one of stateCommands. A relative path names a
// project's own program.
func readsGuardState(argv []string) bool {
	return len(argv) > 1 && path.Base(argv[0]) == "gatehouse" && (argv[0] == "gatehouse" || path.IsAbs(argv[0])) &&
		containsWord(stateCommands, argv[1]) && !slices.Contains(argv, "--help") && !slices.Contains(argv, "-h")
}

// Derive returns the grant for d, a decision whose call is allowed or runs only if a person
// approves it. It is a pure function.
func Derive(d *gate.Decision) *Grant {
	g := &Grant{DecisionID: d.ID, Tool: d.Call.Tool}
	if d.Facts.Workspace != "" {
		g.Workspaces = []string{d.Facts.Workspace}
	}
	isApproved := d.Verdict == gate.Ask || d.Approval != nil && d.Approval.Answer.Allows()
	isApprovedFor := func(rule string) bool {
		return isApproved && slices.ContainsFunc(d.Findings, func(f gate.Finding) bool { return f.Rule == rule })
	}
	g.Unconfined = isApprovedFor(RuleUnconfined)
	acceptsLoss := isApprovedFor(RuleUnsaved)
	g.IsFullyDescribed = !slices.ContainsFunc(d.Effects, func(e effect.Effect) bool {
		return e.Location.Local() && (e.Kind == effect.Unknown || e.Kind == effect.Execute || e.Kind == effect.Run && e.Detail != effect.Described)
	})
	for _, e := range d.Effects {
		if !e.Location.Local() || e.OnChdirFailure {
			continue
		}
		switch fact := d.Facts.ByEffect[e.ID]; e.Kind {
		case effect.Write, effect.Delete, effect.Mode, effect.Discard:
			g.addChange(e, fact, d.Effects.At(e.By))
			if tree := findEnclosingPath(e, fact); acceptsLoss && path.IsAbs(tree) {
				g.AcceptedLosses = append(g.AcceptedLosses, tree)
			}
		case effect.Run:
			g.addProgram(e, d.Effects)
		case effect.Read:
			if isApproved && fact.Secret != "" && e.Target.Form == effect.Exact && e.By != 0 {
				g.ApprovedReads = append(g.ApprovedReads, path.Base(d.Effects.At(e.By).Target.Name)+":"+cmp.Or(fact.Path, e.Target.Name))
			}
		}
	}
	for _, list := range g.listFields() {
		if list != &g.Workspaces {
			slices.Sort(*list)
			*list = slices.Compact(*list)
		}
	}
	return g
}

// findEnclosingPath returns the target of e or, if that is not exact, the directory of its known part.
func findEnclosingPath(e effect.Effect, fact effect.Fact) string {
	name := cmp.Or(fact.Path, e.Target.Name)
	if e.Target.Form == effect.Exact {
		return name
	}
	if index := strings.IndexAny(name, "*?[{"+effect.UnknownPlaceholder); index >= 0 {
		name = name[:index]
	}
	return path.Dir(name)
}

// addChange grants the target of e, which the command run causes.
func (g *Grant) addChange(e effect.Effect, fact effect.Fact, run effect.Effect) {
	name := cmp.Or(fact.Path, e.Target.Name)
	isProtected := fact.Class == effect.StartUp || fact.Class == effect.AgentConfig || fact.Class == effect.GitData
	switch {
	case !path.IsAbs(name), e.Target.Temporary, fact.Zone == effect.InTemporary,
		fact.Zone == effect.InWorkspace && !isProtected,
		fact.Class != effect.Device && pathname.IsWithin(name, "/dev", "/proc"):
	case e.Target.Form != effect.Exact:
		if e.Target.Form == effect.Pattern {
			g.Patterns = append(g.Patterns, name)
		}
		// A file that the call creates has no name yet, so only its directory can be granted.
		if e.Kind == effect.Write && g.IsFullyDescribed {
			g.Trees = append(g.Trees, findEnclosingPath(e, fact))
		}
	case e.Target.Subtree:
		g.Trees = append(g.Trees, name)
	case e.Detail == effect.Create && acceptsExistingDir(run.Argv):
		g.NewDirs = append(g.NewDirs, name)
	default:
		g.Entries = append(g.Entries, name)
	}
}

// acceptsExistingDir reports whether the command argv, which creates a directory, also succeeds
// if that exists and is empty.
func acceptsExistingDir(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	program := path.Base(argv[0])
	hasAny := func(words string) bool {
		return slices.ContainsFunc(argv, func(word string) bool { return containsWord(words, word) })
	}
	return program == "git" && hasAny("clone init worktree") || program == "mkdir" && hasAny("-p --parents") && !hasAny("-m --mode")
}

// addProgram records the program of run if it uses credentials, with the commands that start it.
func (g *Grant) addProgram(run effect.Effect, effects effect.List) {
	program := path.Base(run.Target.Name)
	if !usesCredentials(program, run.Argv) {
		return
	}
	g.Programs = append(g.Programs, program)
	for e := run; e.ID != 0; e = effects.At(min(e.By, e.ID-1)) {
		if path.IsAbs(e.Script) {
			g.Intermediaries = append(g.Intermediaries, e.Script, "sh", "bash")
		}
		if name := path.Base(e.Target.Name); e.ID != run.ID && e.Kind == effect.Run {
			if g.Intermediaries = append(g.Intermediaries, name); containsWord("npm pnpm yarn", name) {
				g.Intermediaries = append(g.Intermediaries, "node")
			}
		}
	}
}
