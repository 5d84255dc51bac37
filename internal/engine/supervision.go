package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"sync"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/state/journal"
	"example.com/gatehouse/internal/state/snapshot"
	"example.com/gatehouse/internal/text/pathname"
)

// stageSandbox is the inspector name of the sandbox's findings.
const stageSandbox = "sandbox"

// maxSynchronousDeletes is how many deleted files [Supervision.Flush] compresses. More are left
// to [Supervision.Close], so that the command's caller does not wait.
const maxSynchronousDeletes = 100

// A SupervisedCall is a shell call that runs in the sandbox.
type SupervisedCall struct {
	Call    gate.Call
	Command string
	// DecisionID, if set, is the decision that allowed the call, whose snapshot is extended.
	DecisionID string
	Rights     sandbox.Rights
}

// A Supervision saves and journals the changes of one sandboxed call, and records its
// violations. It is safe for concurrent use.
type Supervision struct {
	state    *callState
	tempDirs []string
	caches   []string
	// acceptedLosses may be destroyed even if they cannot be saved.
	acceptedLosses []string

	lock sync.Mutex
	// The first change sets these, so that a read-only command costs nothing.
	store        *snapshot.Store
	writer       *snapshot.Writer
	isDisposable func(name string) bool
	// createdPaths holds what the call created, which has nothing to save.
	createdPaths, journaledPaths map[string]bool
	changes                      []journal.Change
	deleteCount                  int
	hasMoved, hasUnflushed       bool
	losses                       lossTracker
	// unsavedFiles has the cause for each new name of a renamed file that could not be saved.
	unsavedFiles map[string]error
	// hasDecision is set if [Engine.CompleteCall] follows the call.
	hasDecision bool
}

// Supervise returns the supervision of call. It fails if the call's policy cannot be loaded.
func (e *Engine) Supervise(call SupervisedCall) (*Supervision, error) {
	p, err := e.loadPolicy(call.Call)
	if err != nil {
		return nil, err
	}
	state := e.newCallState(p, Query{Call: call.Call, DryRun: true})
	state.redactor = new(redact.Redactor) // a snapshot may hold secrets, so its summary needs no search for known ones
	state.decision.ID, state.decision.Command = cmp.Or(call.DecisionID, state.decision.ID), call.Command
	return &Supervision{
		state: state, tempDirs: call.Rights.TempDirs, caches: call.Rights.Caches, acceptedLosses: call.Rights.AcceptedLosses,
		createdPaths: map[string]bool{}, journaledPaths: map[string]bool{}, unsavedFiles: map[string]error{},
		losses: lossTracker{history: state.history, renamedFiles: map[string]originalFile{}, destroyedFiles: map[string]originalFile{}}, hasDecision: call.DecisionID != "",
	}, nil
}

// PrepareChange saves what change destroys. It is a [sandbox.Hooks] BeforeChange function, and
// fails only if the change would lose content that exists nowhere else.
func (s *Supervision) PrepareChange(change sandbox.Change) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	if change.IsGitBookkeeping {
		// A repository that the call creates has nothing to save if the call deletes it again.
		if s.createdPaths[path.Dir(change.Path)] && (change.Kind == sandbox.Create || s.createdPaths[change.Source]) {
			s.createdPaths[change.Path] = true
		}
		return nil
	}
	if s.isDisposable == nil {
		s.isDisposable = s.state.analyzer.NewDisposableFilter(context.Background(), s.state.Call, s.tempDirs)
		s.store = s.state.engine.OpenSnapshots(s.state.policy.Policy)
	}
	name := change.Path
	switch change.Kind {
	case sandbox.Create:
		if s.isDisposable(name) {
			return nil
		}
		// The journal knows a created directory's content by the directory.
		if !s.createdPaths[path.Dir(name)] {
			s.addJournalChange(name)
			_ = s.savePath(name, (*snapshot.Writer).SaveBeforeWrite) // only the path's absence is at stake
		}
		s.createdPaths[name] = true
		delete(s.unsavedFiles, name)
		return nil
	case sandbox.Chmod:
		_ = s.savePath(name, (*snapshot.Writer).SaveBeforeChmod) // no content is at stake
		return nil
	case sandbox.Append:
		s.addJournalChange(name)
		_ = s.savePath(name, (*snapshot.Writer).SaveBeforeWrite) // appending loses nothing
		return nil
	case sandbox.Overwrite:
		s.markDestroyed(name)
		s.addJournalChange(name)
		return s.saveBeforeLoss(name, (*snapshot.Writer).SaveBeforeWrite)
	case sandbox.Delete:
		s.deleteCount++
		s.markDestroyed(name)
		return s.saveBeforeLoss(name, (*snapshot.Writer).SaveBeforeUnlink)
	default:
		return s.prepareMove(change.Source, name)
	}
}

func (s *Supervision) mayHoldUserContent(name string) bool {
	return s.losses.renamedFiles[name].path != "" || !s.createdPaths[name] && !s.isDisposable(name)
}

func (s *Supervision) markDestroyed(name string) {
	if s.mayHoldUserContent(name) {
		s.losses.markDestroyed(name)
	}
}

func (s *Supervision) prepareMove(source, destination string) error {
	history, hasUserContent := s.state.history, false
	s.markDestroyed(destination)
	unsavedFiles := map[string]error{}
	err := filepath.WalkDir(source, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case s.isDisposable(name) && entry.IsDir():
			return fs.SkipDir
		}
		newName := destination + name[len(source):]
		if s.mayHoldUserContent(name) {
			s.losses.markRenamed(name, newName)
		}
		if !s.createdPaths[name] {
			s.hasMoved = s.hasMoved || !s.isDisposable(name)
			hasUserContent = hasUserContent || history == nil || !history.IsOwned(name)
		}
		// A file that can never be saved may be renamed, unless nothing protects it under its new name.
		err = s.saveBeforeLoss(name, (*snapshot.Writer).SaveBeforeUnlink)
		isUnsavable := errors.Is(err, snapshot.ErrTooLarge) || errors.Is(err, fs.ErrPermission)
		if err != nil && (!isUnsavable || s.isTransient(newName)) && !pathname.IsWithin(newName, s.acceptedLosses...) {
			return err
		} else if err != nil || s.unsavedFiles[newName] != nil {
			unsavedFiles[newName] = err
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.addJournalChange(destination)
	if err := s.saveBeforeLoss(destination, (*snapshot.Writer).SaveBeforeUnlink); err != nil {
		return err
	}
	maps.Copy(s.unsavedFiles, unsavedFiles)
	if hasUserContent && history != nil && !s.isDisposable(destination) {
		s.changes = append(s.changes, history.Disown(destination, s.changes)...)
	}
	return nil
}

func (s *Supervision) isTransient(name string) bool {
	return s.isDisposable(name) || pathname.IsWithin(name, s.caches...)
}

// saveBeforeLoss is savePath for content that is about to leave the path name. It fails if that
// content is not saved, unless a person accepted its loss.
func (s *Supervision) saveBeforeLoss(name string, save func(*snapshot.Writer, string) error) error {
	err := s.savePath(name, save)
	if cause := s.unsavedFiles[name]; cause != nil {
		if _, statErr := os.Lstat(name); statErr == nil { // it may have been renamed again
			err = cause
		}
	}
	if err != nil && pathname.IsWithin(name, s.acceptedLosses...) {
		return nil
	}
	return err
}

// savePath calls save, unless name holds nothing of value.
func (s *Supervision) savePath(name string, save func(*snapshot.Writer, string) error) error {
	if s.store == nil || s.createdPaths[name] || s.isTransient(name) {
		return nil
	}
	if s.writer == nil {
		s.writer = s.store.NewWriter(s.state.describeCall())
	}
	s.hasUnflushed = true
	if unsaved, ok := errors.AsType[*snapshot.UnsavedError](save(s.writer, name)); ok {
		return unsaved.Err
	}
	return nil
}

func (s *Supervision) addJournalChange(name string) {
	if s.state.history == nil || s.isDisposable(name) {
		return
	}
	s.hasUnflushed = true
	if !s.journaledPaths[name] && !s.createdPaths[name] {
		s.journaledPaths[name] = true
		s.changes = append(s.changes, s.state.history.PrepareChange(name))
	}
}

// Flush records the state in which the call has left the paths that it changed so far. If the
// call destroyed the only copy of a user's file, the undo hint goes to [Engine.CompleteCall], or
// is returned if the call has no decision.
func (s *Supervision) Flush() (undoHint string, err error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	// A renamed file is saved as a hard link, through which the next call could change the copy.
	if s.writer != nil && (s.hasMoved || s.deleteCount <= maxSynchronousDeletes) {
		err = s.writer.Flush()
	}
	c := s.state
	result, recordErr := s.recordOutcome()
	result.OnlyCopyPaths = s.losses.selectLostPaths(result.OnlyCopyPaths)
	if undoHint = formatUndoHint(c.decision.ID, c.Call.Dir, result); undoHint != "" && s.hasDecision && c.engine.openJournal(c.Call).SetUndoHint(c.decision.ID, undoHint) == nil {
		undoHint = ""
	}
	return undoHint, errors.Join(err, recordErr)
}

// Close is Flush for a call whose last process has exited.
func (s *Supervision) Close() error {
	s.lock.Lock()
	defer s.lock.Unlock()
	var err error
	if s.writer != nil {
		err = s.writer.Close()
	}
	_, recordErr := s.recordOutcome()
	return errors.Join(err, recordErr)
}

func (s *Supervision) recordOutcome() (result snapshot.Result, _ error) {
	if !s.hasUnflushed {
		return result, nil
	}
	c := s.state
	err := c.engine.openJournal(c.Call).RecordChanges(c.decision.ID, s.changes)
	// Recording these again would attribute a person's later edit to the call.
	s.changes, s.journaledPaths, s.hasUnflushed = nil, map[string]bool{}, false
	if s.writer != nil {
		var completeErr error
		result, completeErr = s.store.Complete(context.Background(), c.decision.ID)
		err = errors.Join(err, completeErr)
	}
	return result, err
}

// RecordViolation appends a denial to the audit log. advice tells how v can be permitted.
func (s *Supervision) RecordViolation(v sandbox.Violation, advice string) error {
	c := s.state
	d := newDecision(c.Call)
	d.Command, d.Role, d.PolicyHash = c.decision.Command, c.decision.Role, c.policy.Hash
	addFindings(d, newSandboxFinding(v.Rule, gate.Deny, v.String(), advice))
	return c.engine.recordSandboxDecision(context.Background(), c.policy, d)
}
