package policy

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// cacheFormat identifies the format of a cache entry, which stores a validated policy. The file
// name is a digest of all inputs, so an entry is never stale. An entry has three parts: a line
// with the format and a checksum, the policy as one line of JSON, and the encoded rules.
const cacheFormat = "gatehouse policy cache 1"

// maxCacheEntries is enough for the hook and the command line in dozens of projects.
const maxCacheEntries = 128

// loadCached returns the policy for sources, from the cache if possible. Any cache error is
// treated as a miss.
func (o Options) loadCached(sources []*source, validator Validator) (*Policy, error) {
	hash := o.hashSources(sources)
	entryPath := o.cacheEntryPath(hash, sources)
	p := readCache(entryPath)
	if p == nil {
		var err error
		if p, err = o.buildPolicy(sources, validator); err != nil {
			return nil, err
		}
		writeCache(entryPath, p)
	}
	p.Hash = hash
	return p, nil
}

// cacheEntryPath returns the entry's path, or "" if caching is disabled. The executable's size
// and modification time are part of the key, because another build may validate differently.
func (o Options) cacheEntryPath(hash string, sources []*source) string {
	if o.NoCache || o.stateDir() == "" {
		return ""
	}
	executable, err := os.Executable()
	if err != nil {
		return ""
	}
	info, err := os.Stat(executable)
	if err != nil {
		return ""
	}
	parts := []string{hash, o.Home, fmt.Sprint(o.SkipTeam, info.Size(), info.ModTime().UnixNano())}
	for _, s := range sources {
		parts = append(parts, s.Path)
	}
	return filepath.Join(o.stateDir(), "policy-cache", computeDigest(parts...))
}

func readCache(entryPath string) *Policy {
	data, err := os.ReadFile(entryPath)
	if err != nil {
		return nil
	}
	header, body, _ := strings.Cut(string(data), "\n")
	if header != formatCacheHeader(entryPath, body) {
		return nil
	}
	settingsJSON, ruleLines, _ := strings.Cut(body, "\n")
	p := new(Policy)
	if p.Rules, err = DecodeRuleSet(ruleLines); err != nil || json.Unmarshal([]byte(settingsJSON), p) != nil {
		return nil
	}
	return p
}

func formatCacheHeader(entryPath, body string) string {
	return cacheFormat + " " + computeDigest(filepath.Base(entryPath), body)
}

// writeCache needs neither a rename nor an fsync: a partial write fails its checksum, and
// concurrent writers of one entry write the same bytes.
func writeCache(entryPath string, p *Policy) {
	settingsJSON, err := json.Marshal(p)
	if entryPath == "" || err != nil || os.MkdirAll(filepath.Dir(entryPath), 0o700) != nil {
		return
	}
	pruneCache(filepath.Dir(entryPath))
	body := string(settingsJSON) + "\n" + p.Rules.Encode()
	_ = os.WriteFile(entryPath, []byte(formatCacheHeader(entryPath, body)+"\n"+body), 0o600)
}

// pruneCache removes the older half of a full cache.
func pruneCache(dir string) {
	entries, _ := os.ReadDir(dir)
	if len(entries) < maxCacheEntries {
		return
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range files[:len(files)/2] {
		_ = os.Remove(filepath.Join(dir, info.Name()))
	}
}
