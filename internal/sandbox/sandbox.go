// Package sandbox runs a command under Landlock and a seccomp supervisor.
//
// Landlock is the boundary: it confines writes to directory trees and keeps credentials
// unreadable. The supervisor runs in the calling process and handles what Landlock cannot
// express. It denies some calls that Landlock would allow, such as writing a git hook, and
// performs some calls that Landlock would deny, such as creating one granted file. It traps no
// read-only open unless the [Rights] require that.
//
// Use [BaseRights] and [Start].
package sandbox

import (
	"errors"
	"os"
)

// ErrUnavailable means that this system cannot confine a command. The command did not run.
var ErrUnavailable = errors.New("the sandbox is unavailable")

// A Command is a program to run and the rights to run it with.
type Command struct {
	// Path is the program's path, and Args includes the program's name.
	Path string
	Args []string
	// Env is the complete environment. Dir defaults to the current directory.
	Env []string
	Dir string
	// Stdin, Stdout and Stderr default to the null device.
	Stdin, Stdout, Stderr *os.File

	Rights Rights
	Hooks  Hooks
	// MaxABI, if positive, limits the Landlock ABI version, to test older kernels' behavior.
	MaxABI int
}

// Hooks are the supervisor's callbacks. Each is optional. They are called sequentially, while
// the system call that caused them is blocked.
type Hooks struct {
	// BeforeChange is called before a permitted change. An error denies the change.
	BeforeChange func(Change) error
	// OnViolation is called once for each distinct denial, up to [MaxViolations].
	OnViolation func(Violation)
	// StartProxy is called at the first connection to the egress proxy. It must arrange for
	// listener, a listening TCP socket, to be served, and must not close it.
	StartProxy func(listener *os.File) error
}

// A Change is a modification of the file system that is about to happen.
type Change struct {
	Kind ChangeKind
	// Path is absolute, and its directory contains no symbolic link.
	Path string
	// Source is the path that a [Move] renames to Path.
	Source string
	// IsGitBookkeeping is set if git itself makes the change, inside a .git directory.
	IsGitBookkeeping bool
}

// A ChangeKind says what a [Change] does to its path.
type ChangeKind int

// The kinds of change.
const (
	Create    ChangeKind = iota // the path does not exist yet
	Append                      // the file is opened for appending
	Overwrite                   // the file is truncated or opened for writing
	Delete                      // the file or empty directory is removed
	Move                        // Source is renamed to the path, which may exist
	Chmod                       // the file or directory gets another mode
)

// A Status is how a command ended.
type Status struct {
	// Code is the exit code or, as in a shell, 128 plus Signal.
	Code int
	// Signal is the number of the signal that killed the command, or 0.
	Signal int
}
