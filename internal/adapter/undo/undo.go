// Package undo selects the snapshots that a user's undo request refers to, and describes what
// restoring them would do. The command line, the library and the service share it.
package undo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/state/snapshot"
	"example.com/gatehouse/internal/text/digest"
)

// A Request selects calls to undo. The default is the latest destructive call in the project of Dir.
type Request struct {
	Home, Dir string
	Limits    snapshot.Limits
	// ID selects one call. Conversation selects a conversation instead of the project, and All
	// every call of the latest conversation.
	ID, Conversation string
	All              bool
	// The Paths of UndoOptions may be relative to Dir.
	snapshot.UndoOptions
}

// A Step is the change of one path or git ref.
type Step struct {
	// Action is "restore", "revert", "remove" or "skip".
	Action string `json:"action"`
	// Target is a ref or a path, relative to the request's directory if it is inside that.
	Target string `json:"target"`
	// Note, if set, is the reason for Action or the message of a stash.
	Note string `json:"note,omitempty"`
}

// The values of [Step.Action] and [Step.Note], other than a [snapshot.SkipReason].
const (
	stepRestore, stepRevert, stepRemove, stepSkip = "restore", "revert", "remove", "skip"

	stepForeignSidecar = "it does not belong to the restored database"
	stepEarlierVersion = "keeping a change from between two calls; --force goes further back"
)

// A Plan lists what an undo would do.
type Plan struct {
	// First is the earliest call that is undone.
	First *snapshot.Snapshot
	Steps []Step
	// RestoreCount is the number of steps that are not skipped.
	RestoreCount int
	// IsForceable is set if Force would restore a skipped step.
	IsForceable bool
	// Err reports damaged snapshots, of which Steps has only the readable part.
	Err error

	restores *snapshot.UndoPlan
}

// A planner is a request whose paths have no symbolic links, like the saved paths.
type planner struct {
	Request
	store *snapshot.Store
}

// NewPlan compares the snapshots that r selects with the disk. It changes nothing.
func NewPlan(ctx context.Context, r Request) (*Plan, error) {
	if r.ID != "" && (r.All || r.Conversation != "") {
		return nil, errors.New("an ID selects one call, so it cannot be used with --all or --conversation")
	}
	u := &planner{Request: r, store: snapshot.NewStore(configdir.State(r.Home), r.Limits)}
	u.store.Home, u.Dir, u.Paths = r.Home, resolveExistingPrefix(r.Dir), slices.Clone(r.Paths)
	for i, path := range u.Paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(u.Dir, path)
		}
		path = filepath.Clean(path)
		u.Paths[i] = filepath.Join(resolveExistingPrefix(filepath.Dir(path)), filepath.Base(path))
	}
	snapshots, err := u.selectSnapshots(ctx)
	if err != nil {
		return nil, err
	}
	restores, err := u.store.PlanUndo(ctx, snapshots, u.UndoOptions)
	if err != nil {
		return nil, err
	}
	plan := &Plan{First: snapshots[0], RestoreCount: restores.CountRestores(), restores: restores}
	errs := make([]error, len(snapshots))
	for i, s := range snapshots {
		errs[i] = s.Err
	}
	plan.Err = errors.Join(errs...)
	for _, restore := range restores.Paths {
		plan.addStep(u.describePath(restore), restore.Skip)
	}
	for _, restore := range restores.Refs {
		plan.addStep(u.describeRef(restore), restore.Skip)
	}
	return plan, nil
}

// Apply performs the steps, after saving what they replace.
func (p *Plan) Apply(ctx context.Context) (snapshot.UndoResult, error) {
	return p.restores.Apply(ctx, p.First.Project)
}

// Digest identifies the steps and the state of the disk that they replace.
func (p *Plan) Digest() string {
	var parts []string
	for _, r := range p.restores.Paths {
		parts = append(parts, r.Saved.Path, string(r.Skip), fmt.Sprint(r.Saved.Before), fmt.Sprint(r.Current))
	}
	for _, r := range p.restores.Refs {
		parts = append(parts, r.Saved.Repository, r.Saved.Name, string(r.Skip), r.Saved.ObjectID, r.Current)
	}
	return digest.Strings(parts...)
}

func (p *Plan) addStep(step Step, skip snapshot.SkipReason) {
	if skip != "" {
		step.Action, step.Note, p.IsForceable = stepSkip, string(skip), p.IsForceable || skip.IsForceable()
	}
	p.Steps = append(p.Steps, step)
}

func (u *planner) describePath(r snapshot.PathRestore) Step {
	step := Step{Action: stepRestore, Target: u.formatPath(r.Saved.Path)}
	switch {
	case r.Saved.Before.Kind == snapshot.Absent:
		step.Action, step.Note = stepRemove, stepForeignSidecar
	case r.Current.Kind != snapshot.Absent:
		step.Action = stepRevert
	}
	if r.Saved.Before.Kind == snapshot.Directory {
		step.Target += string(filepath.Separator)
	}
	if r.HasEarlierVersion {
		step.Note = stepEarlierVersion
	}
	return step
}

func (u *planner) describeRef(r snapshot.RefRestore) Step {
	target := fmt.Sprintf("%s at %.10s", r.Saved.Describe(), r.Saved.ObjectID)
	step := Step{Action: stepRestore, Target: target, Note: r.Saved.Message}
	if r.Current != "" {
		step.Action = stepRevert
	}
	if repository := u.formatPath(r.Saved.Repository); repository != "." {
		step.Target += " in " + repository
	}
	return step
}

// formatPath returns path relative to u.Dir, if it is inside that.
func (u *planner) formatPath(path string) string {
	if relative, err := filepath.Rel(u.Dir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
