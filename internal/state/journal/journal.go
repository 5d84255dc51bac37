// Package journal holds all state that spans the calls of a conversation: each
// call's id and outcome, the paths that it changed, the repeat count and the taint.
//
// A journal is an append-only sequence of keyed records, of which the latest per
// key is current. This file and history.go give the records their meaning; a
// [Store] only keeps them.
package journal

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/text/digest"
)

// MaxIdle is how long the journal of an idle conversation is kept. It exceeds
// the period for which coding agents keep a session that can be resumed.
const MaxIdle = 45 * 24 * time.Hour

// A Record is one entry of a journal. Key has no tab, and neither string has a newline.
type Record struct {
	Key, Value string
	// Count is how many consecutive times Value has been appended under Key. A
	// store need maintain it only for [RepeatKey].
	Count int
}

// A Store keeps the journals of many conversations. It is safe for concurrent use.
type Store interface {
	// Get returns the current record of each key, or the zero Record.
	Get(conversation string, keys ...string) ([]Record, error)
	// Append adds records, whose keys must be distinct.
	Append(conversation string, records ...Record) error
}

// The keys of records, and the prefixes of keys that end in a digest.
const (
	// RepeatKey holds the digest of the conversation's latest call.
	RepeatKey  = "repeat"
	taintKey   = "taint"
	callPrefix = "call:"
	pathPrefix = "path:"
)

// A Journal is the journal of one conversation.
type Journal struct {
	Store        Store
	Conversation string
}

// Observe returns the facts about call. After an error, the conversation counts as tainted.
func (j Journal) Observe(call gate.Call) (effect.ConversationFacts, error) {
	records, err := j.Store.Get(j.Conversation, taintKey, RepeatKey)
	if err != nil {
		return effect.ConversationFacts{IsTainted: true}, err
	}
	facts := effect.ConversationFacts{IsTainted: records[0].Value != ""}
	if records[1].Value == digestCall(call) {
		facts.RepeatCount = records[1].Count
	}
	return facts, nil
}

// SetInjectionTaint records that a tool's output may have contained a prompt injection.
func (j Journal) SetInjectionTaint() error {
	return j.Store.Append(j.Conversation, Record{Key: taintKey, Value: "injection"})
}

// ResetRepeatCount starts the count of identical calls again.
func (j Journal) ResetRepeatCount() error {
	return j.Store.Append(j.Conversation, Record{Key: RepeatKey})
}

// A CallEntry is the state of one call, between its decision and its completion.
type CallEntry struct {
	DecisionID string
	// Outcome is empty while the call may still run.
	Outcome gate.Outcome
	// Start is set by [Journal.Begin], and End by [Journal.Complete].
	Start, End time.Time
	// IsReadOnly is set if analysis proved that the call changes nothing and leaves no process.
	IsReadOnly  bool
	HasSnapshot bool
	// DestroysUserWork is set if the snapshot has the only copy of something that is not agent-owned.
	DestroysUserWork bool
	// UntrustedSource, if not empty, describes the other party whose content the call returns.
	UntrustedSource string
	// destinationKeys are the untrusted destinations to which the call sends. If it runs, a person approved them.
	destinationKeys []string
	// Changes are the paths that the call is expected to write.
	Changes []Change
}

// Begin counts original, which is the call as the agent made it, and records
// entry under final, which has the input that the tool receives. entry.UntrustedSource must have
// no control character. If the call completes, its destinations become trusted.
func (j Journal) Begin(original, final gate.Call, entry CallEntry, destinations ...string) error {
	entry.destinationKeys = buildDestinationKeys(destinations)
	entry.Start = readFileClock()
	// A download is recorded at once, because the call's completion may be lost.
	return j.Store.Append(j.Conversation, append(buildDownloadRecords(entry.Changes),
		Record{Key: RepeatKey, Value: digestCall(original)},
		Record{Key: buildCallKey(final), Value: entry.encode()})...)
}

// Complete records the outcome of call and the resulting state of its paths. It
// returns the zero CallEntry if call was not begun, or is already complete.
//
// It resets a repeat count above repeatLimit: a call that ran past the limit was approved,
// perhaps at a host's prompt, which Gatehouse cannot observe.
func (j Journal) Complete(call gate.Call, outcome gate.Outcome, repeatLimit int) (CallEntry, error) {
	end, key := time.Now(), buildCallKey(call)
	records, err := j.Store.Get(j.Conversation, key, RepeatKey)
	if err != nil || records[0].Value == "" {
		return CallEntry{}, err
	}
	entry, err := decodeCallEntry(records[0].Value)
	// A call that was refused can still run: not every host enforces a denial.
	if err != nil || !entry.End.IsZero() {
		return CallEntry{}, err
	}
	latestCall := records[1]
	records = append(buildPathRecords(entry.DecisionID, entry.Changes), buildTrustRecords(entry.destinationKeys)...)
	if latestCall.Count > repeatLimit && latestCall.Value == digestCall(call) {
		records = append(records, Record{Key: RepeatKey})
	}
	entry.Outcome, entry.End, entry.Changes = outcome, end, nil
	return entry, j.Store.Append(j.Conversation, append(records, Record{Key: key, Value: entry.encode()})...)
}

// buildCallKey identifies call by its id or, for a host that gives none, by its input.
// The directory is left out, because a host reports it after a cd in the call.
func buildCallKey(call gate.Call) string {
	if call.ID == "" {
		call.Dir = ""
		return callPrefix + digestCall(call)[:keyDigestLength]
	}
	return callPrefix + digest.Strings(call.ID)[:keyDigestLength]
}

// keyDigestLength is 128 bits in hexadecimal.
const keyDigestLength = 32

// maxCanonicalSize is the input size up to which whitespace and key order do not
// affect a call's digest. Sorting more would take longer than analyzing it.
const maxCanonicalSize = 1 << 20

func digestCall(call gate.Call) string {
	if len(call.Input) > maxCanonicalSize {
		return digest.Strings(call.Tool, call.Dir, string(call.Input))
	}
	return digest.Strings(call.Tool, call.Dir, digest.CanonicalJSON(call.Input))
}

// Values are tab-separated fields rather than JSON, whose first use would cost
// the host hook a tenth of its run time.
const callFieldCount = 9

func (e CallEntry) encode() string {
	fields := []string{
		e.DecisionID, string(e.Outcome), formatTime(e.Start), formatTime(e.End),
		formatFlag(e.IsReadOnly), formatFlag(e.HasSnapshot), formatFlag(e.DestroysUserWork),
		e.UntrustedSource, strings.Join(e.destinationKeys, " "),
	}
	for _, change := range e.Changes {
		fields = append(fields, change.encodeFields()...)
	}
	return strings.Join(fields, "\t")
}

func decodeCallEntry(value string) (CallEntry, error) {
	fields := strings.Split(value, "\t")
	if len(fields) < callFieldCount || (len(fields)-callFieldCount)%changeFieldCount != 0 {
		return CallEntry{}, fmt.Errorf("a call's journal record has %d fields", len(fields))
	}
	entry := CallEntry{
		DecisionID: fields[0], Outcome: gate.Outcome(fields[1]), Start: parseTime(fields[2]), End: parseTime(fields[3]),
		IsReadOnly: fields[4] != "", HasSnapshot: fields[5] != "", DestroysUserWork: fields[6] != "",
		UntrustedSource: fields[7], destinationKeys: strings.Fields(fields[8]),
	}
	for rest := fields[callFieldCount:]; len(rest) > 0; rest = rest[changeFieldCount:] {
		entry.Changes = append(entry.Changes, decodeChange(rest))
	}
	return entry, nil
}

func formatFlag(isSet bool) string {
	if isSet {
		return "1"
	}
	return ""
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixNano(), 10)
}

func parseTime(text string) time.Time {
	nanoseconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}
