// Package effect defines the typed effects that describe what a tool call would do. Shell
// commands, file tools, patches and MCP calls all become a [List] of effects, so one rule about
// .env covers cat, Read, cp and curl.
package effect

import (
	"iter"
	"strings"
)

// An ID is an effect's index in its [List], starting at 1. Zero means none.
type ID int

// An Effect is one operation that a call would perform.
type Effect struct {
	ID       ID       `json:"id"`
	Kind     Kind     `json:"kind"`
	Detail   Detail   `json:"detail,omitempty"`
	Target   Target   `json:"target,omitzero"`
	Location Location `json:"place,omitzero"`

	// From lists the earlier effects that this one's data comes from.
	From []ID `json:"from,omitempty"`
	// By is the Run effect of the command responsible, if there is one.
	By ID `json:"by,omitempty"`
	// Argv holds a Run effect's words after expansion, the program first.
	Argv []string `json:"argv,omitempty"`
	// Span is the range of the command text that causes the effect.
	Span Span `json:"span,omitzero"`

	// Force is set when the program was given a flag that suppresses prompts or errors.
	Force bool `json:"force,omitempty"`
	// OnChdirFailure is set when the effect happens only if an earlier cd fails.
	OnChdirFailure bool `json:"stray,omitempty"`
	// Hook is the effect of a write to an agent's settings on Gatehouse's hook, if the new
	// content determines it.
	Hook HookChange `json:"hook,omitempty"`
	// Mistake is set on a write that is evidently unintended if its target has content.
	Mistake Mistake `json:"mistake,omitempty"`
	// Git is set for a push, and for a command that runs git.
	Git *GitRefs `json:"git,omitempty"`
	// Script is the file on disk whose text causes the effect.
	Script string `json:"script,omitempty"`
	// FromCaller is set when the target of a Script's effect may come from the call's own text,
	// as an argument, a variable, standard input or the working directory.
	FromCaller bool `json:"from_caller,omitempty"`
	// ScriptDigest identifies the code that an Execute effect read from its target.
	ScriptDigest string `json:"script_digest,omitempty"`

	// Literal is the data of a Write or a Send, with an [UnknownPlaceholder] for each part that is
	// not in the call's text, and without a request's credentials. It is never stored.
	Literal string `json:"-"`
	// SecretArgs holds the arguments and input of a Run that its program's table declares secret.
	// It is never stored.
	SecretArgs []string `json:"-"`
}

// String describes the effect in a few words, such as "delete /srv/app/**".
func (e Effect) String() string {
	words := []string{string(e.Kind)}
	if e.Detail != "" {
		words[0] += ":" + string(e.Detail)
	}
	if target := e.Target.String(); target != "" {
		words = append(words, target)
	}
	if !e.Location.Local() {
		words = append(words, "in", e.Location.String())
	}
	return strings.Join(words, " ")
}

// A HookChange is the effect of new host settings on Gatehouse's hook.
type HookChange string

// The values of HookChange.
const (
	HookKept     HookChange = "keeps"
	HookDisabled HookChange = "disables"
)

// A Mistake is a way in which a write destroys data that its author meant to keep.
type Mistake string

// The values of Mistake.
const (
	TruncatesInput Mistake = "truncates-input" // the command empties a file before reading it
	MoveCollision  Mistake = "move-collision"  // several files are renamed to one name
	AddsExisting   Mistake = "adds-existing"   // a patch adds a file that exists
)

// A Span is a byte range in the command text. The zero Span is empty.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// A Location is the machine on which an effect happens. The zero Location is the local machine.
type Location struct {
	Kind LocationKind `json:"kind"`
	Name string       `json:"name,omitempty"`
}

// A LocationKind distinguishes non-local machines, whose paths are never resolved on the local
// disk.
type LocationKind string

// The non-local location kinds.
const (
	RemoteHost LocationKind = "host"
	Container  LocationKind = "container"
	// NewContainer is a container that the call itself starts, so it has no existing data.
	NewContainer LocationKind = "new-container"
)

// Local reports whether l is the local machine.
func (l Location) Local() bool { return l.Kind == "" }

func (l Location) String() string {
	if l.Local() {
		return "local"
	}
	return strings.TrimSpace(string(l.Kind) + " " + FormatUnknowns(l.Name))
}

// A List holds a call's effects in the order in which they would happen.
type List []Effect

// At returns the effect with the given id, or the zero Effect.
func (l List) At(id ID) Effect {
	if id < 1 || int(id) > len(l) {
		return Effect{}
	}
	return l[id-1]
}

// Sources yields, once each, every effect whose data reaches e by any chain.
func (l List) Sources(e Effect) iter.Seq[Effect] {
	return func(yield func(Effect) bool) {
		seen := map[ID]bool{}
		queue := append([]ID(nil), e.From...)
		for i := 0; i < len(queue); i++ {
			if seen[queue[i]] {
				continue
			}
			seen[queue[i]] = true
			source := l.At(queue[i])
			if !yield(source) {
				return
			}
			queue = append(queue, source.From...)
		}
	}
}

// ReadOnly reports whether the effects prove that the call changes nothing and
// reaches no other machine. A program that is not fully described proves nothing.
func (l List) ReadOnly() bool {
	for _, e := range l {
		switch {
		case !e.Location.Local():
			return false
		case e.Kind == Read, e.Kind == Browse, e.Kind == Show, e.Kind == Transform:
		case e.Kind == Run && e.Detail == Described:
		default:
			return false
		}
	}
	return len(l) > 0
}
