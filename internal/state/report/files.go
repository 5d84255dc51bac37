package report

import (
	"cmp"
	"maps"
	"slices"

	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/journal"
	"example.com/gatehouse/internal/state/snapshot"
)

// A ChangeKind is the net effect of a conversation on a path or a git ref.
type ChangeKind string

// The kinds of change.
const (
	Created  ChangeKind = "created"
	Modified ChangeKind = "modified"
	Deleted  ChangeKind = "deleted"
	// Unconfirmed is a path that was saved for a call whose completion was not recorded.
	Unconfirmed ChangeKind = "unconfirmed"
)

// A FileChange is what a conversation did to one path, or to one ref of the repository at Path.
type FileChange struct {
	Path string     `json:"path"`
	Ref  string     `json:"ref,omitempty"`
	Kind ChangeKind `json:"change"`
	// CallIDs lists the calls that made the change, oldest first.
	CallIDs []string `json:"calls"`
	// UndoCommand reverts the latest of those calls that has a snapshot.
	UndoCommand string `json:"undo,omitempty"`
	// Diff is set by [Report.AddDiffs].
	Diff string `json:"diff,omitempty"`

	// original is the path before its first change, in originalSnapshot. It is nil if the conversation created the path.
	original         *snapshot.SavedPath
	originalSnapshot *snapshot.Snapshot
}

// LocalChanges is what the snapshots and the journal hold about one conversation.
type LocalChanges struct {
	snapshotsByID map[string]*snapshot.Snapshot
	createdPaths  map[string][]string
	err           error
}

// LoadLocalChanges reads the changes of a conversation from the state under the directory home.
// It needs no audit record, so it can run while those are read.
func LoadLocalChanges(home, conversation string) LocalChanges {
	store := snapshot.NewStore(configdir.State(home), snapshot.Limits{})
	store.Home = home
	snapshots, listErr := store.List(snapshot.Filter{Conversation: conversation})
	snapshotsByID := map[string]*snapshot.Snapshot{}
	for _, s := range snapshots {
		snapshotsByID[s.ID], listErr = s, cmp.Or(listErr, s.Err)
	}
	createdPaths, journalErr := journal.NewFiles(configdir.State(home)).History(conversation).ListCreatedPaths()
	return LocalChanges{snapshotsByID, createdPaths, cmp.Or(listErr, journalErr)}
}

// AddFileChanges sets r.Files, sorted by path, and the undo command of each call. After an error,
// r.Files may be incomplete.
func (r *Report) AddFileChanges(local LocalChanges) error {
	changes := changeSet{}
	for _, call := range r.Calls {
		if call.IsBlocked() {
			continue
		}
		if s := local.snapshotsByID[call.ID]; s != nil {
			changes.addSnapshot(call, s)
		}
		for _, path := range local.createdPaths[call.ID] {
			changes.addChange(call, FileChange{Path: path, Kind: Created})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		r.Files = append(r.Files, changes[key])
	}
	return local.err
}

// A changeSet is keyed by path and ref.
type changeSet map[string]*FileChange

func (set changeSet) addSnapshot(call *Call, s *snapshot.Snapshot) {
	undoCommand := "gatehouse undo " + call.ID
	for _, p := range s.Paths {
		change := FileChange{Path: p.Path, Kind: Modified, UndoCommand: undoCommand, original: p, originalSnapshot: s}
		switch {
		case p.After == nil && (p.IsDestroyed || call.Outcome == audit.Unreported):
			change.Kind = Unconfirmed
		case !p.IsChanged():
			continue
		case p.After.Kind == snapshot.Absent:
			change.Kind = Deleted
		case p.Before.Kind == snapshot.Absent:
			change.Kind, change.original = Created, nil
		}
		set.addChange(call, change)
	}
	for _, ref := range s.Refs {
		change := FileChange{Path: ref.Repository, Ref: ref.Name, Kind: Modified, UndoCommand: undoCommand}
		switch {
		case ref.After == nil:
			change.Kind = Unconfirmed
		case !ref.IsChanged():
			continue
		case *ref.After == "":
			change.Kind = Deleted
		}
		set.addChange(call, change)
	}
}

// addChange combines change, which call made, with the earlier changes of its path.
func (set changeSet) addChange(call *Call, change FileChange) {
	key := change.Path + "\x00" + change.Ref
	net := set[key]
	switch {
	case net == nil:
		net, set[key] = &change, &change
	case net.CallIDs[len(net.CallIDs)-1] == call.ID:
		return
	case change.Kind == Deleted, change.Kind == Unconfirmed:
		net.Kind = change.Kind
	case net.original == nil && net.Ref == "":
		net.Kind = Created
	default:
		net.Kind = Modified
	}
	net.CallIDs = append(net.CallIDs, call.ID)
	if change.UndoCommand != "" {
		net.UndoCommand, call.UndoCommand = change.UndoCommand, change.UndoCommand
	}
}
