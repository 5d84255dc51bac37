package journal

import (
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"time"

	"example.com/gatehouse/internal/text/digest"
)

// A History answers questions about what a conversation did on this machine. It
// caches what it reads, so it serves one call and is not safe for concurrent
// use. If the journal cannot be read, nothing is owned, and every path counts as
// downloaded.
type History struct {
	files        *Files
	conversation string
	pathRecords  map[string]pathRecord
	// ownedTrees caches isInOwnedTree.
	ownedTrees map[string]bool

	// writingCalls are the completed calls in the log's last tailBytes that were not read-only.
	writingCalls []CallEntry
	tailBytes    int64
	// tailStart is a time before which a call may be missing from writingCalls.
	tailStart time.Time
}

// History returns the history of a conversation. It reads nothing until it is used.
func (f *Files) History(conversation string) *History {
	return &History{files: f, conversation: conversation}
}

func (h *History) findPathRecord(name string) pathRecord {
	h.loadPathRecords(name)
	return h.pathRecords[name]
}

// loadPathRecords caches the record of each of names, and opens the journal at most once.
func (h *History) loadPathRecords(names ...string) {
	if h.pathRecords == nil {
		h.pathRecords = map[string]pathRecord{}
	}
	var missingNames, keys []string
	for _, name := range names {
		if _, isCached := h.pathRecords[name]; !isCached {
			missingNames, keys = append(missingNames, name), append(keys, buildPathKey(name))
		}
	}
	if len(keys) == 0 {
		return
	}
	records, err := h.files.Get(h.conversation, keys...)
	for i, name := range missingNames {
		if err == nil {
			h.pathRecords[name] = decodePathRecord(records[i].Value)
		} else {
			h.pathRecords[name] = pathRecord{Change: Change{Path: name, IsDownloaded: true}}
		}
	}
}

// IsOwned reports whether the conversation created name and nobody else has changed it since.
func (h *History) IsOwned(name string) bool { return h.DeferIsOwned(name)() }

// DeferIsOwned examines name now, and returns a function that completes [History.IsOwned] by
// reading the journal, which is slower. name may be deleted in between.
func (h *History) DeferIsOwned(name string) func() bool {
	status, err := readFileStatus(name)
	if err != nil {
		return func() bool { return false }
	}
	// Programs that analysis cannot read also write into the conversation's directories. A
	// rename keeps the birth time, so a file that was moved there is not mistaken for theirs.
	if h.isInOwnedTree(path.Dir(name)) && h.WasRunning(status.birthTime) && (status.isDir || h.WasRunning(status.changeTime)) {
		return func() bool { return true }
	}
	return func() bool {
		record := h.findPathRecord(name)
		return record.IsCreated && record.version == status.version
	}
}

// isInOwnedTree reports whether dir, or a directory above it, is recorded as created.
func (h *History) isInOwnedTree(dir string) bool {
	isOwned, isCached := h.ownedTrees[dir]
	if isCached || dir == path.Dir(dir) {
		return isOwned
	}
	if isOwned = h.isInOwnedTree(path.Dir(dir)); !isOwned && h.findPathRecord(dir).IsCreated {
		status, err := readFileStatus(dir)
		isOwned = err == nil && status.version == h.findPathRecord(dir).version
	}
	if h.ownedTrees == nil {
		h.ownedTrees = map[string]bool{}
	}
	h.ownedTrees[dir] = isOwned
	return isOwned
}

// IsEditOwned reports whether name once had the content of the git blob objectID,
// and only the conversation has changed it since.
func (h *History) IsEditOwned(name, objectID string) bool {
	record := h.findPathRecord(name)
	status, err := readFileStatus(name)
	return err == nil && status.version == record.version && slices.Contains(record.editBases, objectID)
}

// WasWritten reports whether the conversation created or changed name.
func (h *History) WasWritten(name string) bool {
	return h.findPathRecord(name).Path != "" || h.IsOwned(name)
}

// WasDownloaded reports whether the conversation wrote fetched data to name.
func (h *History) WasDownloaded(name string) bool { return h.findPathRecord(name).IsDownloaded }

// FindDownload returns the first of names for which [History.WasDownloaded] is true, or "".
func (h *History) FindDownload(names []string) string {
	h.loadPathRecords(names...)
	if i := slices.IndexFunc(names, h.WasDownloaded); i >= 0 {
		return names[i]
	}
	return ""
}

// WasRunning reports whether a completed call that was not read-only was running at t.
// It reads the log back to t, so its cost depends on how recent t is.
func (h *History) WasRunning(t time.Time) bool {
	for h.tailBytes == 0 || t.Before(h.tailStart) {
		h.readLongerTail()
	}
	// Calls are logged as they complete, so those that end before t come first.
	first, _ := slices.BinarySearchFunc(h.writingCalls, t, func(e CallEntry, t time.Time) int { return e.End.Compare(t) })
	return slices.ContainsFunc(h.writingCalls[first:], func(e CallEntry) bool { return !t.Before(e.Start) && t.Before(e.End) })
}

func (h *History) readLongerTail() {
	h.tailBytes = max(64<<10, 4*h.tailBytes)
	records, isWhole, err := h.readTail(h.tailBytes, callPrefix)
	h.writingCalls, h.tailStart = nil, time.Now().Add(time.Hour)
	for _, r := range records {
		entry, err := decodeCallEntry(r.Value)
		if err != nil || entry.End.IsZero() {
			continue
		}
		if entry.End.Before(h.tailStart) {
			h.tailStart = entry.End
		}
		if !entry.IsReadOnly {
			h.writingCalls = append(h.writingCalls, entry)
		}
	}
	if isWhole || err != nil {
		h.tailStart = time.Time{}
	}
}

func (h *History) readTail(maxBytes int64, keyPrefix string) (_ []Record, isWhole bool, _ error) {
	log, err := h.files.openLog(digest.Strings(h.conversation), os.O_RDONLY)
	if err != nil {
		return nil, true, err
	}
	defer log.close()
	return log.readTail(maxBytes, keyPrefix)
}

// A Creator is the call that created a path.
type Creator struct {
	DecisionID string
	// Time is when the call completed.
	Time time.Time
}

// ListCreators maps each path that the conversation created to the first call that did.
func (h *History) ListCreators() (map[string]Creator, error) {
	records, _, err := h.readTail(math.MaxInt64, pathPrefix)
	if err != nil && !isNotExist(err) {
		return nil, err
	}
	creators := map[string]Creator{}
	for _, r := range slices.Backward(records) {
		if record := decodePathRecord(r.Value); record.IsCreated {
			creators[record.Path] = Creator{record.decisionID, record.time}
		}
	}
	return creators, nil
}

// ListCreatedPaths maps the id of each decision to the paths that its call created, sorted.
func (h *History) ListCreatedPaths() (map[string][]string, error) {
	creators, err := h.ListCreators()
	pathsByDecision := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(creators)) {
		id := creators[name].DecisionID
		pathsByDecision[id] = append(pathsByDecision[id], name)
	}
	return pathsByDecision, err
}

// A fileStatus is the metadata by which a change to a file is detected and dated.
type fileStatus struct {
	isDir bool
	// version differs after any change to a file. For a directory it is only the identity.
	version               string
	birthTime, changeTime time.Time
}
