package journal

import (
	"cmp"
	"crypto/sha1"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/digest"
	"example.com/gatehouse/internal/text/pathname"
)

const (
	// maxChanges bounds the paths that are recorded from one call's analysis. The others are not owned.
	maxChanges = 1000
	// maxEditBases bounds the earlier versions that are remembered of one file.
	maxEditBases = 8
	// maxHashedSize bounds the file whose version is hashed before an edit.
	maxHashedSize = 1 << 20
)

// A Change describes a path that a call writes, as determined before the call.
type Change struct {
	Path string
	// IsCreated is set if the conversation created Path, and it holds none of the user's content.
	IsCreated    bool
	IsDownloaded bool
	// editBases are the git blob ids of versions of the file since which only the conversation has changed it.
	editBases []string
}

const changeFieldCount = 4

func (c Change) encodeFields() []string {
	return []string{strconv.Quote(c.Path), formatFlag(c.IsCreated), formatFlag(c.IsDownloaded), strings.Join(c.editBases, " ")}
}

func decodeChange(fields []string) Change {
	name, _ := strconv.Unquote(fields[0]) // a malformed path is empty, and matches no file
	return Change{Path: name, IsCreated: fields[1] != "", IsDownloaded: fields[2] != "", editBases: strings.Fields(fields[3])}
}

// A pathRecord is a completed change.
type pathRecord struct {
	Change
	// version is the file's version after the change; see [fileStatus].
	version string
	// decisionID identifies the call that made the change, and time is when it was recorded.
	decisionID string
	time       time.Time
}

func buildPathKey(name string) string { return pathPrefix + digest.Strings(name)[:keyDigestLength] }

func (r pathRecord) encode() Record {
	return Record{Key: buildPathKey(r.Path), Value: strings.Join(append(r.encodeFields(), r.version, r.decisionID, formatTime(r.time)), "\t")}
}

func decodePathRecord(value string) pathRecord {
	fields := strings.Split(value, "\t")
	if len(fields) != changeFieldCount+3 {
		return pathRecord{}
	}
	return pathRecord{decodeChange(fields), fields[changeFieldCount], fields[changeFieldCount+1], parseTime(fields[changeFieldCount+2])}
}

// buildPathRecords returns a record of the current state of each changed path that exists.
// Of two changes to one path, the later applies.
func buildPathRecords(decisionID string, changes []Change) (records []Record) {
	seen := map[string]bool{}
	for _, c := range slices.Backward(changes) {
		status, err := readFileStatus(c.Path)
		if err != nil || seen[c.Path] || !isRecordable(c.Path) {
			continue
		}
		seen[c.Path] = true
		records = append(records, pathRecord{c, status.version, decisionID, time.Now()}.encode())
	}
	return records
}

// buildDownloadRecords returns a record of each path to which changes would download.
func buildDownloadRecords(changes []Change) (records []Record) {
	seen := map[string]bool{}
	for _, c := range changes {
		if c.IsDownloaded && !seen[c.Path] && isRecordable(c.Path) {
			seen[c.Path], records = true, append(records, pathRecord{Change: Change{Path: c.Path, IsDownloaded: true}}.encode())
		}
	}
	return records
}

// isRecordable reports whether name holds no secret, which the journal must not store.
func isRecordable(name string) bool { return redact.Text(name) == name }

// RecordChanges records changes that have been made, for a supervisor that
// observes writes which analysis did not predict.
func (j Journal) RecordChanges(decisionID string, changes []Change) error {
	records := buildPathRecords(decisionID, changes)
	if len(records) == 0 {
		return nil
	}
	return j.Store.Append(j.Conversation, records...)
}

// PrepareChange returns the change that writing name would make. It must be called before the write.
func (h *History) PrepareChange(name string) Change {
	status, err := readFileStatus(name)
	if err != nil {
		return Change{Path: name, IsCreated: isNotExist(err)}
	}
	previous := h.findPathRecord(name)
	change := Change{Path: name, IsCreated: h.IsOwned(name), IsDownloaded: previous.IsDownloaded}
	if previous.version == status.version {
		change.editBases = previous.editBases
	}
	if id := hashBlob(name); id != "" && !slices.Contains(change.editBases, id) {
		if len(change.editBases) == maxEditBases {
			change.editBases = slices.Delete(slices.Clone(change.editBases), 1, 2) // the first is the likeliest to be committed
		}
		change.editBases = append(slices.Clip(change.editBases), id)
	}
	return change
}

// PredictChanges returns the changes that the effects of s would make to local paths.
func (h *History) PredictChanges(s *gate.Subject) (changes []Change) {
	resolveTarget := func(e effect.Effect) string { return cmp.Or(s.Facts.ByEffect[e.ID].Path, e.Target.Name) }
	var userContentPaths []string
	for i, e := range s.Effects {
		if e.Kind != effect.Write || !e.Location.Local() || e.OnChdirFailure || len(changes) >= maxChanges {
			continue
		}
		name, isTree := strings.CutSuffix(resolveTarget(e), "/**")
		if e.Target.Form != effect.Exact && (!isTree || pathname.EscapeGlob(name) != name) || strings.Contains(name, effect.UnknownPlaceholder) {
			continue
		}
		change := h.PrepareChange(name)
		if e.Detail == effect.Create && !change.IsCreated {
			continue // the existing path is left as it is
		}
		change.IsDownloaded = !isTree && (change.IsDownloaded && e.Detail != "" || h.containsDownload(s, e))
		// Analysis represents a rename as a write followed by the deletion of its source.
		if next := s.Effects.At(effect.ID(i + 2)); next.Detail == effect.Moved && next.By == e.By {
			source := resolveTarget(next)
			if !h.IsOwned(source) && !slices.ContainsFunc(changes, func(c Change) bool { return c.IsCreated && c.Path == source }) {
				userContentPaths = append(userContentPaths, name)
			}
		}
		if !change.IsCreated && h.isInOwnedTree(path.Dir(name)) { // the write would hide that someone else changed it
			userContentPaths = append(userContentPaths, name)
		}
		changes = append(changes, change)
		for dir := path.Dir(name); change.IsCreated && dir != path.Dir(dir); dir = path.Dir(dir) {
			if _, err := os.Lstat(dir); !isNotExist(err) {
				break
			}
			changes = append(changes, Change{Path: dir, IsCreated: true})
		}
	}
	for _, name := range userContentPaths {
		changes = append(changes, h.Disown(name, changes)...)
	}
	return changes
}

// Disown returns the changes which record that name, and so each directory
// above it that is owned or is among pending, holds the user's content.
func (h *History) Disown(name string, pending []Change) []Change {
	changes := []Change{{Path: name}}
	for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
		if h.findPathRecord(dir).IsCreated || slices.ContainsFunc(pending, func(c Change) bool { return c.Path == dir }) {
			changes = append(changes, Change{Path: dir})
		}
	}
	return changes
}

// containsDownload reports whether the data of write comes from a URL on another machine.
func (h *History) containsDownload(s *gate.Subject, write effect.Effect) bool {
	var readPaths []string
	for source := range s.Effects.Sources(write) {
		switch {
		case source.Kind == effect.Fetch && source.Detail == effect.URL && !effect.Loopback(source.Target.Name):
			return true
		case source.Kind == effect.Read:
			readPaths = append(readPaths, cmp.Or(s.Facts.ByEffect[source.ID].Path, source.Target.Name))
		}
	}
	return h.FindDownload(readPaths) != ""
}

// hashBlob returns the id that git gives the content of a small regular file, or "".
func hashBlob(name string) string {
	if info, err := os.Lstat(name); err != nil || info.Size() > maxHashedSize {
		return ""
	}
	return digest.HashGitBlob(sha1.New(), name)
}
