package grant

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/text/digest"
)

const (
	// Lifetime is how long the grant of an allowed call waits for its launch. The host may first
	// show a prompt of its own.
	Lifetime = 15 * time.Minute
	// PromptLifetime is the lifetime of the grant of a call that asks at a host's prompt.
	PromptLifetime = 24 * time.Hour
	// violationLifetime is how long unused violations are kept, which is the default lifetime of
	// a persistent approval.
	violationLifetime = 30 * 24 * time.Hour
)

// A Key identifies the launch of a command.
type Key struct{ Conversation, Dir, Command string }

func (k Key) computeDigest() string {
	return digest.Strings(k.Conversation, resolveSymlinks(k.Dir), k.Command)
}

// resolveSymlinks returns name unchanged if it cannot be resolved.
func resolveSymlinks(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

// A Store keeps grants and violations in the state directory, which no sandboxed command can
// read or write. It is safe for concurrent use, by several processes too.
type Store struct{ grantDir, violationDir string }

// NewStore returns the store in stateDir. It does no I/O.
func NewStore(stateDir string) Store {
	return Store{filepath.Join(stateDir, "sandbox-grants-v1"), filepath.Join(stateDir, "sandbox-violations-v1")}
}

// Add stores g for one launch of key within lifetime.
func (s Store) Add(key Key, g *Grant, lifetime time.Duration) error {
	data, err := g.encode()
	if err != nil {
		return err
	}
	now := time.Now()
	name := fmt.Sprintf("%s.%016x.%s.%x", key.computeDigest(), now.UnixNano(), g.DecisionID, now.Add(lifetime).Unix())
	return writeFile(filepath.Join(s.grantDir, name), data)
}

func writeFile(name string, data []byte) error {
	err := os.WriteFile(name, data, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(name), 0o700); err == nil {
			err = os.WriteFile(name, data, 0o600)
		}
	}
	return err
}

// Consume removes and returns a grant for key, or returns nil. It takes the newest, because an
// older one may belong to a call that a person declined. It also removes expired grants.
func (s Store) Consume(key Key) (*Grant, error) {
	entries, err := os.ReadDir(s.grantDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	prefix, now := key.computeDigest()+".", time.Now().Unix()
	var consumed *Grant
	for _, entry := range slices.Backward(entries) {
		name := filepath.Join(s.grantDir, entry.Name())
		if expiry, _ := strconv.ParseInt(strings.TrimPrefix(filepath.Ext(name), "."), 16, 64); expiry <= now {
			_ = os.Remove(name) // a later launch tries again
		} else if consumed == nil && strings.HasPrefix(entry.Name(), prefix) {
			// An incomplete file is still being written, and only one of several launches can remove a file.
			data, _ := os.ReadFile(name)
			if g, err := decode(data); err == nil && os.Remove(name) == nil {
				consumed = g
			}
		}
	}
	return consumed, nil
}

// buildViolationPath omits the conversation, so that a persistent approval outlasts it.
func (s Store) buildViolationPath(key Key) string {
	return filepath.Join(s.violationDir, Key{Dir: key.Dir, Command: key.Command}.computeDigest())
}

// SaveViolations records the violations for which the command of key has requested approval.
func (s Store) SaveViolations(key Key, violations []sandbox.Violation) error {
	entries, _ := os.ReadDir(s.violationDir) // absent before the first violation
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > violationLifetime {
			_ = os.Remove(filepath.Join(s.violationDir, entry.Name())) // the next violation tries again
		}
	}
	data, err := json.Marshal(violations)
	if err != nil {
		return err
	}
	return writeFile(s.buildViolationPath(key), data)
}

// LoadViolations returns what [Store.SaveViolations] last recorded for key, or nil if there is no
// valid record.
func (s Store) LoadViolations(key Key) (violations []sandbox.Violation) {
	if data, err := os.ReadFile(s.buildViolationPath(key)); err != nil || json.Unmarshal(data, &violations) != nil {
		return nil
	}
	return violations
}
