// Package toolpin asks about an MCP tool whose description or schema differs from
// the one with which it was first seen or last approved.
package toolpin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/text/atomicfile"
	"example.com/gatehouse/internal/text/digest"
)

// The inspector's name, and its rule id.
const (
	Name        = "mcp"
	RuleChanged = "tool-changed"
)

// A Set holds the pinned definition of each tool of one server. It is stored in
// a file, because a server is most likely to change between runs. It is safe for
// concurrent use.
type Set struct {
	// path is empty if the set is kept in memory only.
	path string
	mu   sync.Mutex
	// definitions maps a tool's name to the digest of its pinned definition.
	definitions map[string]string
	readErr     error
}

// NewSet returns the pins of a server, which is identified by its URL, or by its
// command and workingDir. If stateDir is empty, they are kept in memory only.
func NewSet(stateDir, workingDir string, s policy.Server) *Set {
	set := &Set{definitions: map[string]string{}}
	if stateDir != "" {
		set.path = filepath.Join(stateDir, "mcp-tools-v1", digest.Strings(append([]string{s.URL, workingDir}, s.Command...)...)+".json")
	}
	return set
}

// AddNew pins each of definitions, which is keyed by tool name, whose tool has no pin yet.
func (s *Set) AddNew(definitions map[string]string) {
	s.update(func() (changed bool) {
		for name, definition := range definitions {
			if _, isPinned := s.definitions[name]; !isPinned {
				s.definitions[name], changed = definition, true
			}
		}
		return changed
	})
}

// update reads the file before it calls change, because other proxies may guard the same server.
func (s *Set) update(change func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.path == "" {
		change()
		return
	}
	data, err := os.ReadFile(s.path)
	if err == nil {
		err = json.Unmarshal(data, &s.definitions)
	}
	if s.readErr = nil; err != nil && !errors.Is(err, fs.ErrNotExist) || s.definitions == nil {
		s.definitions, s.readErr = map[string]string{}, fmt.Errorf("the record of its earlier definition, %s, cannot be read", s.path)
		return
	}
	if change() {
		// If the write fails, the pins still apply to this process, and the audit log reports the disk error.
		data, _ = json.Marshal(s.definitions)
		if os.MkdirAll(filepath.Dir(s.path), 0o700) == nil {
			_ = atomicfile.Write(s.path, data, 0o600)
		}
	}
}

// A Pin is the inspector of one tool in a [Set].
type Pin struct {
	set  *Set
	tool string
}

// Pin returns the pin of the tool that the server calls name.
func (s *Set) Pin(name string) *Pin { return &Pin{s, name} }

func (p *Pin) matches(definition string) (_ bool, readErr error) {
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	return p.set.definitions[p.tool] == definition, p.set.readErr
}

// Accept pins definition, after a call with it was allowed.
func (p *Pin) Accept(definition string) {
	if isPinned, _ := p.matches(definition); !isPinned {
		p.set.update(func() bool {
			p.set.definitions[p.tool] = definition
			return true
		})
	}
}

// Name implements [gate.Inspector].
func (*Pin) Name() string { return Name }

// Inspect implements [gate.Inspector].
func (p *Pin) Inspect(_ context.Context, s *gate.Subject) ([]gate.Finding, error) {
	isPinned, readErr := p.matches(s.Call.Metadata.Definition)
	if isPinned {
		return nil, nil
	}
	f := gate.Finding{
		Rule: RuleChanged, Verdict: gate.Ask, Level: gate.Moderate,
		Reason: "uses " + p.tool + ", whose description or schema has changed since it was last used",
		Advice: "Check that the server was meant to change. Approving one call accepts the new definition.",
	}
	if readErr != nil {
		f.Failure, f.Reason = true, "uses "+p.tool+", and "+readErr.Error()
		f.Advice = "The user can remove that file to accept the server's present tools."
	}
	return []gate.Finding{f}, nil
}
