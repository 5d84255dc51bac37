//go:build linux && (amd64 || arm64)

package launch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/sandbox/grant"
)

// queryApproval runs "gatehouse sandbox-approval".
func (s *session) queryApproval(violations []sandbox.Violation, filesRequest bool) (result *gate.Approval, _ error) {
	query, err := json.Marshal(grant.ApprovalQuery{Home: s.home, Workspace: s.call.Project, Key: s.key, Violations: violations, FilesRequest: filesRequest})
	if err != nil {
		return nil, err
	}
	cli := s.newCLICommand("sandbox-approval", bytes.NewReader(query))
	var stderr bytes.Buffer
	cli.Stderr = &stderr
	output, err := cli.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	err = json.Unmarshal(output, &result)
	return result, err
}

// addApprovedRights permits the violations of an earlier run, if a person has approved them.
func (s *session) addApprovedRights() {
	violations := s.store.LoadViolations(s.key)
	if violations == nil {
		return
	}
	// After an error, the violations recur and the next request reports it.
	if result, err := s.queryApproval(violations, false); err == nil && result != nil && result.Answer.Allows() {
		s.requested = violations
		grant.AddApproved(&s.rights, violations)
	}
}

// isGrantable reports whether a request can permit v. Its target is stored, so that must hold no secret.
func (s *session) isGrantable(v sandbox.Violation) bool {
	if !v.IsGrantable() || !grant.IsGrantableTree(v.Target, s.home) {
		return false
	}
	masker, err := s.loadMasker()
	return err == nil && len(masker.FindConfirmed(v.Target)) == 0
}

// requestApproval files one request for violations and for what this run was already permitted,
// which a retry needs again. It returns the advice for the model, or "" if none is grantable.
func (s *session) requestApproval(violations []sandbox.Violation) string {
	previousCount := len(s.requested)
	for _, v := range violations {
		if s.isGrantable(v) && !slices.Contains(s.requested, v) {
			s.requested = append(s.requested, v)
		}
	}
	if len(s.requested) == previousCount {
		return ""
	}
	err := s.store.SaveViolations(s.key, s.requested)
	var result *gate.Approval
	if err == nil {
		result, err = s.queryApproval(s.requested, true)
	}
	switch {
	case err != nil:
		return "Approval cannot be requested: " + err.Error()
	case result == nil || result.Answer != "" && !result.Answer.Allows():
		return "The user has declined this."
	case result.Answer != "":
		return "This is approved; run the same command again."
	}
	return grant.FormatApprovalAdvice(result)
}

// reportViolations requests approval for violations, records them, and returns their messages.
func (s *session) reportViolations(violations []sandbox.Violation) (messages []string) {
	advice := s.requestApproval(violations)
	for _, v := range violations {
		messages = append(messages, v.String())
		recordedAdvice := ""
		if s.isGrantable(v) {
			recordedAdvice = advice
		}
		if err := s.supervision.RecordViolation(v, recordedAdvice); err != nil {
			messages = append(messages, "the audit log cannot be written: "+err.Error())
		}
	}
	if slices.ContainsFunc(violations, func(v sandbox.Violation) bool { return v.Rule == sandbox.RuleUnsupported }) {
		messages = append(messages, "To ask the user to let it run unconfined, end the command with `"+grant.UnconfinedMarker+"`.")
	}
	if advice != "" {
		messages = append(messages, advice)
	}
	return messages
}
