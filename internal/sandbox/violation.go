package sandbox

import (
	"fmt"
	"strconv"
)

// The rules that a [Violation] can name.
const (
	RuleWrite       = "sandbox-write"       // a write outside the writable paths
	RuleProtected   = "sandbox-protected"   // a write to a git hook, or to git's or a host's settings
	RuleGuardFile   = "sandbox-guard-file"  // an access to Gatehouse's own files
	RuleCredential  = "sandbox-credential"  // an access to a credential
	RuleSocket      = "sandbox-socket"      // a connection to a control socket
	RuleNetwork     = "sandbox-network"     // a connection that bypasses the egress proxy
	RuleUnsaved     = "sandbox-unsaved"     // a change whose previous content could not be saved
	RuleNewProgram  = "sandbox-new-program" // an execution of a file that Landlock has no rule for
	RuleUnsupported = "sandbox-unsupported" // an operation that no right permits, such as mounting
)

// MaxViolations limits the violations reported for one command, which may cause thousands.
const MaxViolations = 10

// A Violation is a denied operation.
type Violation struct {
	Rule string
	// Operation is a verb, such as "write" or "connect to".
	Operation string
	// Target is a path or, for [RuleNetwork], an address.
	Target string
	// Detail, if set, is the specific cause.
	Detail string
}

// IsGrantable reports whether adding Target to the [Rights] would permit the operation.
func (v Violation) IsGrantable() bool {
	return v.Rule == RuleWrite || v.Rule == RuleProtected || v.Rule == RuleCredential || v.Rule == RuleSocket || v.Rule == RuleUnsaved
}

// String describes the violation on one line.
func (v Violation) String() string {
	var reason string
	switch v.Rule {
	case RuleWrite:
		reason = "it is outside the workspace and the other writable paths"
	case RuleProtected:
		reason = "it controls programs that run outside the sandbox"
	case RuleGuardFile:
		reason = "it belongs to Gatehouse"
	case RuleCredential:
		reason = "it is a credential"
	case RuleSocket:
		reason = "its server runs commands outside the sandbox"
	case RuleNetwork:
		reason = "egress.allow_only permits only connections through the proxy in HTTPS_PROXY"
	case RuleUnsaved:
		reason = "its content could not be saved for undo"
	case RuleUnsupported:
		reason = "that works only outside the sandbox"
	case RuleNewProgram:
		reason = "it was created beside protected files during this command; run it in a separate command"
	}
	if v.Detail != "" {
		reason += ": " + strconv.Quote(v.Detail)
	}
	return fmt.Sprintf("the sandbox did not let this command %s %q, because %s [%s]", v.Operation, v.Target, reason, v.Rule)
}
