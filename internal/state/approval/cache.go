package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/text/atomicfile"
)

// A GrantCache is a copy of a SQLite store's grants, from which the host hook resolves an ask
// without SQL. It is valid only while the database file is unchanged, so no writer has to update it.
type GrantCache struct{ DatabasePath string }

type cachedGrants struct {
	// Stamp identifies the content of the database from which the rest was read.
	Stamp  string       `json:"stamp"`
	Grants []KeyedGrant `json:"grants"`
	// AnsweredBindings are the calls that have a single-use answer, which only the store can consume.
	AnsweredBindings []string `json:"answered_bindings"`
}

// timestampResolution is that of the coarsest file system. A file that was modified more recently
// could change again without a new timestamp.
const timestampResolution = 2 * time.Second

func (c GrantCache) getPath() string {
	return filepath.Join(filepath.Dir(c.DatabasePath), "grant-cache-v1")
}

// readStamp returns a value that changes with every later write to the database, or "" if there
// is none. While a write-ahead log exists, it may hold commits that the database file lacks.
func (c GrantCache) readStamp() string {
	if _, err := os.Lstat(c.DatabasePath + "-wal"); !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	info, err := os.Stat(c.DatabasePath)
	if err != nil || time.Since(info.ModTime()) < timestampResolution {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// save copies the grants of store, which was opened after stamp was read.
func (c GrantCache) save(ctx context.Context, store Store, stamp string) error {
	now := time.Now()
	grants, grantsErr := store.Grants(ctx, now)
	bindings, bindingsErr := store.ListAnsweredBindings(ctx, now)
	data, err := json.Marshal(cachedGrants{stamp, grants, bindings})
	if err := errors.Join(grantsErr, bindingsErr, err); err != nil {
		return err
	}
	return atomicfile.Write(c.getPath(), data, 0o600)
}

// findApproval is [Manager.findExistingApproval]. If isCertain is false, only the store can tell.
func (c GrantCache) findApproval(params RequestParams) (_ *gate.Approval, isCertain bool) {
	stamp := c.readStamp()
	if stamp == "" {
		return nil, false
	}
	var cached cachedGrants
	data, err := os.ReadFile(c.getPath())
	if err != nil || json.Unmarshal(data, &cached) != nil || cached.Stamp != stamp ||
		len(cached.AnsweredBindings) > 0 && slices.Contains(cached.AnsweredBindings, params.getDigests().getBinding()) {
		return nil, false
	}
	now := time.Now()
	granted, err := params.findGrants(func(key string) (KeyedGrant, error) {
		for _, g := range cached.Grants {
			if g.Key == key && (g.Expires.IsZero() || now.Before(g.Expires)) {
				return g, nil
			}
		}
		return KeyedGrant{}, ErrNotFound
	})
	return granted, err == nil
}
