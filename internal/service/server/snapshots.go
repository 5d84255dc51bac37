package server

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"example.com/gatehouse/internal/adapter/undo"
	"example.com/gatehouse/internal/state/report"
	"example.com/gatehouse/internal/state/snapshot"
	"example.com/gatehouse/internal/state/sqlstore"
)

// canAccessSnapshots reports whether t may read and restore the files of a conversation. Only the
// sign-in link's session is the local owner: a person's token may be a colleague's.
func (s *Server) canAccessSnapshots(t *sqlstore.Token, summary sqlstore.ConversationSummary) bool {
	return t.Holder.Local() && s.isSoloOwner(t.Holder) && !summary.Uploaded
}

// findLocalConversation is [Server.findVisibleConversation] for an operation on snapshots.
func (s *Server) findLocalConversation(rc *requestContext, p *queryParser) (sqlstore.ConversationSummary, error) {
	summary, err := s.findVisibleConversation(rc, p)
	if err == nil && !s.canAccessSnapshots(rc.token, summary) {
		err = newStatusError(http.StatusForbidden, "files and undo need the sign-in link that 'gatehouse serve' prints on the machine where the agent ran")
	}
	return summary, err
}

// loadFileChanges returns a report that has Files, and Calls without their text. warning is set
// if Files may be incomplete.
func (s *Server) loadFileChanges(rc *requestContext, p *queryParser) (_ *report.Report, warning string, _ error) {
	summary, err := s.findLocalConversation(rc, p)
	if err != nil {
		return nil, "", err
	}
	r := &report.Report{Conversation: summary.Conversation}
	if r.Calls, err = s.store.ListCallOutcomes(rc.Context(), summary.Key); err != nil {
		return nil, "", err
	}
	if err := r.AddFileChanges(report.LoadLocalChanges(s.options.Home, r.ID)); err != nil {
		warning = "The list of files may be incomplete: " + err.Error()
	}
	return r, warning, nil
}

func (s *Server) listFileChanges(rc *requestContext) (any, error) {
	r, warning, err := s.loadFileChanges(rc, rc.parseQuery())
	if err != nil {
		return nil, err
	}
	return struct {
		Files   []*report.FileChange `json:"files"`
		Warning string               `json:"warning,omitempty"`
	}{emptyIfNil(r.Files), warning}, nil
}

func (s *Server) readDiff(rc *requestContext) (any, error) {
	p := rc.parseQuery()
	path := p.readString("path")
	r, _, err := s.loadFileChanges(rc, p)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(r.Files, func(f *report.FileChange) bool { return f.Path == path && f.Ref == "" })
	if i < 0 {
		return nil, newStatusError(http.StatusNotFound, "the conversation did not change %.200q", path)
	}
	return r.Files[i], r.AddDiffs(rc.Context(), s.options.Home, path)
}

// An undoRequest selects one call, one path, or by default the whole conversation.
type undoRequest struct {
	Call string `json:"call"`
	Path string `json:"path"`
	// Confirm is the Digest of the preview. Without it, nothing is changed.
	Confirm string `json:"confirm"`
}

type undoResponse struct {
	Steps       []undo.Step `json:"steps"`
	IsForceable bool        `json:"forceable,omitempty"`
	Digest      string      `json:"digest"`
	Warning     string      `json:"warning,omitempty"`

	// The remaining fields are set once the plan is applied. RedoCommand gets back what it replaced.
	RestoredCount *int     `json:"restored,omitempty"`
	Errors        []string `json:"errors,omitempty"`
	RedoCommand   string   `json:"redo,omitempty"`
}

func (s *Server) undoConversation(rc *requestContext) (any, error) {
	var body undoRequest
	if err := rc.decodeStrict(maxSmallBodyBytes, &body); err != nil {
		return nil, err
	}
	summary, err := s.findLocalConversation(rc, rc.parseQuery())
	if err != nil {
		return nil, err
	}
	s.undoMu.Lock()
	defer s.undoMu.Unlock()
	plan, err := s.planUndo(rc.Context(), summary.Conversation, body)
	if err != nil {
		return nil, err
	}
	response := undoResponse{Steps: emptyIfNil(plan.Steps), IsForceable: plan.IsForceable, Digest: plan.Digest()}
	if plan.Err != nil {
		response.Warning = "The plan may be incomplete: " + plan.Err.Error()
	}
	if body.Confirm == "" {
		return response, nil
	} else if body.Confirm != response.Digest {
		return nil, newStatusError(http.StatusConflict, "the files have changed since the preview, so nothing was restored; preview the undo again")
	}
	// Closing the page must not leave the undo half done.
	result, err := plan.Apply(context.WithoutCancel(rc.Context()))
	if err != nil {
		return nil, newStatusError(http.StatusInternalServerError, "nothing was restored: %v", err)
	}
	response.RestoredCount = new(max(0, plan.RestoreCount-len(result.Errors)))
	for _, err := range result.Errors {
		response.Errors = append(response.Errors, err.Error())
	}
	if result.ID != "" {
		response.RedoCommand = "gatehouse undo " + result.ID
	}
	return response, nil
}

func (s *Server) planUndo(ctx context.Context, conversation report.Conversation, body undoRequest) (*undo.Plan, error) {
	request := undo.Request{Home: s.options.Home, Dir: conversation.Project, ID: body.Call}
	request.Limits.MaxBytes, request.Limits.MaxAge = s.policy.Load().Snapshots.Limits()
	if body.Call == "" {
		request.Conversation, request.All = conversation.ID, true
	}
	if body.Path != "" {
		request.Paths = []string{body.Path}
	}
	plan, err := undo.NewPlan(ctx, request)
	switch _, hasNoSnapshot := errors.AsType[*undo.NoSnapshotError](err); {
	case hasNoSnapshot, errors.Is(err, snapshot.ErrNotFound), err == nil && plan.First.Conversation != conversation.ID:
		return nil, newStatusError(http.StatusNotFound, "there is no snapshot: nothing was destroyed, or the snapshot has expired")
	case err != nil:
		return nil, newStatusError(http.StatusInternalServerError, "the undo cannot be planned: %v", err)
	}
	return plan, nil
}
