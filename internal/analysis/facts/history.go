package facts

import "time"

// A History is what the earlier calls of a conversation did on this machine.
// Paths are absolute, with symbolic links resolved. After an error in reading
// the history, WasDownloaded reports true, and nothing is owned.
type History interface {
	// IsOwned reports whether the conversation created the file, link or
	// directory at path, and nobody else has changed it since. For a directory
	// it says nothing about the contents.
	IsOwned(path string) bool
	// IsEditOwned reports whether path once had the content of the git blob objectID
	// (SHA-1), such as its entry in the index, and only the conversation has changed it since.
	IsEditOwned(path, objectID string) bool
	// WasWritten reports whether the conversation created or changed path.
	WasWritten(path string) bool
	// WasDownloaded reports whether the conversation wrote fetched data to path.
	WasDownloaded(path string) bool
	// WasRunning reports whether one of the conversation's calls that can start
	// a process or write a file was running at time t.
	WasRunning(t time.Time) bool
}
