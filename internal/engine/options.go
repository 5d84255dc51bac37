package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/state/approval"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/journal"
)

// defaultTimeout is far longer than any stage needs on a working disk, and well
// below the timeout that coding agents apply to their hooks.
const defaultTimeout = 5 * time.Second

// Options configure an [Engine]. Only Home is required.
type Options struct {
	// Home is the user's home directory, which contains the policy and state directories.
	Home string
	// Git is the path of git. If empty, it is looked up in PATH.
	Git string
	// Environ is the environment in which tools run, whose secret-named variables are
	// masked. If it is nil, it is that of this process.
	Environ []string
	// Protected lists more files that count as Gatehouse's own, such as its programs.
	Protected []string
	// Remote is set when callers' files are not on this disk. Their
	// directories are then not searched for a project's policy either.
	Remote bool

	// PolicyFile or PolicyText, if set, replaces the default policy layers.
	PolicyFile string
	PolicyText []byte
	// PolicyLocation, if set, selects the project layers for every call.
	PolicyLocation *policy.Location
	// Policies, if set, is another engine's reloader, to share its policies.
	Policies *policy.Reloader
	// PolicyMaxAge, if positive, is how long a policy is used before its files are read again.
	PolicyMaxAge time.Duration
	// Profile, if set, replaces the policy's.
	Profile gate.Profile
	// TrustedSources extends the policy's permissions.trusted_sources.
	TrustedSources []string
	// Unattended enables the policy's approvals.unattended.
	Unattended bool
	// Timeout bounds each step: reading the policy, observing facts, a custom
	// inspector, a use of the approval store, or a call of Record.
	Timeout time.Duration
	// Supervised is set by a caller that denies the call itself if the engine
	// blocks in the kernel. Reading the policy then starts no
	// goroutine, whose stack is a measurable cost in a short-lived process.
	Supervised bool

	// Only, if not empty, names the built-in inspectors that run, and "hooks". Checks always run.
	Only []string
	// Checks are additional inspectors. Hooks run after the policy's commands.
	Checks []Check
	Hooks  []gate.Hook
	// Builtin names built-in hooks to run even if the policy does not enable them.
	Builtin []policy.BuiltinHook
	// Providers receive each answer first.
	Providers []approval.Provider
	// Announce, if set, is called with each request for which a call waits.
	Announce func(context.Context, gate.Request) error

	// Record, Journal, Store and DenyGrants replace the audit log, the journal
	// files, the SQLite database and the index of deny grants under Home.
	Record     func(context.Context, audit.Record) error
	Journal    journal.Store
	Store      approval.Store
	DenyGrants approval.DenyFinder
	// MustRecord denies a call, or withholds an output, that cannot be recorded.
	MustRecord bool
	// InMemory keeps in memory whichever of those four is not replaced. Records are then dropped.
	InMemory bool

	// Backends supplies the clients that the host hook does not link. If it is
	// nil, use [Engine.TryCheck] and [Engine.TryReviewOutput].
	Backends Backends
}

// listGateNames returns the values that [Options.Only] accepts.
func listGateNames() []string { return append(inspector.Names(), stageHooks) }

func (o *Options) isEnabled(gateName string) bool {
	return len(o.Only) == 0 || slices.Contains(o.Only, gateName)
}

func (o *Options) validate() error {
	switch {
	case !filepath.IsAbs(o.Home):
		return fmt.Errorf("the home directory must be an absolute path, and is %q", o.Home)
	case o.Profile != "" && o.Profile != gate.Standard && o.Profile != gate.Strict:
		return fmt.Errorf("the profile %q is not standard or strict", o.Profile)
	case o.Timeout < 0:
		return errors.New("the timeout is negative")
	}
	for _, name := range o.Only {
		if !slices.Contains(listGateNames(), name) {
			return fmt.Errorf("the gate %q is not one of %v", name, listGateNames())
		}
	}
	// Exceptions, grants and replay identify an inspector by its name.
	usedNames := append(listGateNames(), stageInput, stagePolicy, stageAnalysis, stageApproval, stageJournal, stageSnapshot, StageAudit)
	for _, c := range o.Checks {
		if c.Inspector == nil {
			return errors.New("an inspector is nil")
		}
		name := c.Inspector.Name()
		switch {
		case name == "" || slices.Contains(usedNames, name):
			return fmt.Errorf("the inspector name %q is empty or taken", name)
		case c.OnError != "" && c.OnError != gate.SkipOnError:
			return fmt.Errorf("the inspector %s can skip on error or ask, but not %s", name, c.OnError)
		}
		usedNames = append(usedNames, name)
	}
	for _, name := range o.Builtin {
		if !slices.Contains([]policy.BuiltinHook{policy.AuditLog, policy.BashTimestamp, policy.RedactSecrets}, name) {
			return fmt.Errorf("there is no built-in hook named %q", name)
		}
	}
	for i, h := range o.Hooks {
		if err := validateHook(h); err != nil {
			return err
		}
		if slices.ContainsFunc(o.Hooks[:i], func(other gate.Hook) bool { return other.Name == h.Name }) {
			return fmt.Errorf("two hooks are named %s", h.Name)
		}
	}
	return nil
}
