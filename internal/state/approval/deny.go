package approval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/text/atomicfile"
)

// RuleDenyGrant is the rule id of the finding for a call that a deny grant covers.
const RuleDenyGrant = "standing-denial"

// A Denial is the part of a deny grant that a call needs.
type Denial struct {
	Grant   string    `json:"grant"`
	By      string    `json:"by"`
	Expires time.Time `json:"expires,omitzero"`
	// Details lets the grant be listed if the database is lost. Earlier versions did not write it.
	Details *gate.Grant `json:"details,omitempty"`
}

// A DenyFinder looks up deny grants. Every call does that, so it must be cheap.
type DenyFinder interface {
	// FindDenials returns the deny grants, expired or not, under any of the
	// keys. It need not call keys if there are no deny grants.
	FindDenials(keys func() []string) ([]Denial, error)
}

// A DenyIndex is a [DenyFinder] that holds its own copy of a [Store]'s deny
// grants, for the host hook, which does not link SQL.
type DenyIndex interface {
	DenyFinder
	Add(key string, d Denial) error
	Remove(key string) error
	// ListGrants returns every deny grant, expired or not.
	ListGrants() ([]KeyedGrant, error)
}

// DenyFiles is a [DenyIndex] with one file per grant, named by the grant's key.
type DenyFiles struct{ dir string }

// NewDenyFiles returns the index in stateDir. Its directory is created on first write.
func NewDenyFiles(stateDir string) DenyFiles { return DenyFiles{filepath.Join(stateDir, "denials-v1")} }

// Add implements [DenyIndex].
func (f DenyFiles) Add(key string, d Denial) error {
	data, err := json.Marshal(d)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(f.dir, key), data, 0o600)
}

// Remove implements [DenyIndex].
func (f DenyFiles) Remove(key string) error {
	return ignoreNotExist(os.Remove(filepath.Join(f.dir, key)))
}

// ListGrants implements [DenyIndex]. A file that cannot be parsed still denies calls, so it is
// listed under a prefix of its key.
func (f DenyFiles) ListGrants() ([]KeyedGrant, error) {
	entries, err := os.ReadDir(f.dir)
	var grants []KeyedGrant
	for _, entry := range entries {
		key := entry.Name()
		d, err := f.readDenial(key)
		if errors.Is(err, fs.ErrNotExist) || strings.HasPrefix(key, ".") { // a temporary file starts with a dot
			continue
		}
		g := gate.Grant{ID: cmp.Or(d.Grant, key[:min(len(key), idLength)]), Verdict: gate.Deny, By: d.By, Expires: d.Expires}
		if d.Details != nil {
			g = *d.Details
		}
		grants = append(grants, KeyedGrant{g, key})
	}
	return grants, ignoreNotExist(err)
}

// FindDenials implements [DenyFinder].
func (f DenyFiles) FindDenials(keys func() []string) ([]Denial, error) {
	entries, err := os.ReadDir(f.dir)
	if err != nil || len(entries) == 0 {
		return nil, ignoreNotExist(err)
	}
	storedKeys := make(map[string]bool, len(entries))
	for _, entry := range entries {
		storedKeys[entry.Name()] = true
	}
	var denials []Denial
	for _, key := range keys() {
		if !storedKeys[key] {
			continue
		}
		delete(storedKeys, key)
		if d, err := f.readDenial(key); err == nil {
			denials = append(denials, d)
		} else if !errors.Is(err, fs.ErrNotExist) {
			// The file's name alone proves that the call is denied.
			return append(denials, Denial{By: "someone"}), err
		}
	}
	return denials, nil
}

func (f DenyFiles) readDenial(key string) (d Denial, _ error) {
	path := filepath.Join(f.dir, key)
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	if err != nil {
		return d, fmt.Errorf("read %s: %w", path, err)
	}
	return d, nil
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// FindDenials implements [DenyFinder] for a process without a state directory,
// by querying the local store if it is open.
func (r *Router) FindDenials(keys func() []string) ([]Denial, error) {
	r.mu.Lock()
	store := r.store
	r.mu.Unlock()
	if store == nil {
		return nil, nil
	}
	return store.FindDenials(keys)
}
