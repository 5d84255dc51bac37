package grant

import (
	"fmt"
	"slices"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/sandbox"
	"example.com/gatehouse/internal/text/pathname"
)

// An ApprovalQuery is the JSON document that "gatehouse sandbox-approval" reads from its stdin.
// That program prints the [gate.Approval] of the violations as JSON, or null if there is none.
type ApprovalQuery struct {
	Home, Workspace string
	Key             Key
	Violations      []sandbox.Violation
	// FilesRequest files a request. Otherwise an existing approval is consumed.
	FilesRequest bool
}

// FormatApprovalAdvice returns the sentence that tells how to answer the pending request of a.
func FormatApprovalAdvice(a *gate.Approval) string {
	if a.Inbox != "" {
		return fmt.Sprintf("An approver can allow request %s at %s; then run the same command again.", a.Request, a.Inbox)
	}
	return fmt.Sprintf("The user can allow it with `gatehouse approve %s`; then run the same command again.", a.Request)
}

// AddApproved adds to rights what each of violations needs. A credential or socket becomes
// accessible to every process of the command.
func AddApproved(rights *sandbox.Rights, violations []sandbox.Violation) {
	for _, v := range violations {
		containsTarget := func(c sandbox.Credential) bool { return pathname.IsWithin(v.Target, resolveSymlinks(c.Path)) }
		switch v.Rule {
		case sandbox.RuleUnsaved:
			rights.AcceptedLosses = append(rights.AcceptedLosses, v.Target)
			continue
		case sandbox.RuleSocket:
			rights.Sockets = slices.DeleteFunc(rights.Sockets, containsTarget)
		case sandbox.RuleCredential:
			rights.Credentials = slices.DeleteFunc(rights.Credentials, containsTarget)
		}
		if v.Rule != sandbox.RuleSocket && v.Operation != "read" {
			rights.Writable = append(rights.Writable, v.Target)
		}
	}
}
