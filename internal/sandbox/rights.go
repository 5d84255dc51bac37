package sandbox

// Rights is what a command may do. It is plain data. Paths are absolute, and need not exist or
// be free of symbolic links.
type Rights struct {
	// Unconfined disables Landlock and the supervisor.
	Unconfined bool

	// Home stays read-only when a writable directory above it, such as /tmp, contains it.
	Home string
	// Workspaces are writable, except for git hooks, git settings that run programs, hosts'
	// settings and .gatehouse.
	Workspaces []string
	// TempDirs and Caches are writable, and no name in them is protected. A missing cache is
	// created.
	TempDirs []string
	Caches   []string
	// CacheFiles are single writable files. Unlike Writable, one that is a symbolic link does
	// not make its target writable, because an earlier command may have created the link.
	CacheFiles []string
	// Writable lists more files and directory trees. A path that does not exist may be created,
	// but its siblings may not. An entry that itself names a protected file overrides the
	// protection, except for ReadOnly and Private.
	Writable []string
	// WritableDirs is like Writable, but a missing directory is created before the command starts.
	WritableDirs []string

	// ReadOnly paths are never writable: Gatehouse's policy and programs.
	ReadOnly []string
	// Private paths are never readable or writable: Gatehouse's state.
	Private []string
	// Credentials are accessible only to their programs. Remove an entry to let every process
	// read it.
	Credentials []Credential
	// Sockets are Unix sockets, or directories of them, whose servers run commands outside the
	// sandbox. Only their programs may connect.
	Sockets []Credential
	// Intermediaries are the programs and scripts, besides shells and wrappers such as env,
	// through which a credential's program may be started.
	Intermediaries []string

	// AcceptedLosses are the files and directory trees that may be destroyed even if they cannot be
	// saved, because a person approved that. The BeforeChange hook applies it.
	AcceptedLosses []string

	Egress Egress
}

// A Credential is a file or directory that only some programs may use.
type Credential struct {
	Path string
	// Programs are base names, which match any program outside the writable directories, or
	// absolute paths. The helpers that such a program starts from outside the writable
	// directories inherit its access.
	Programs []string
}

// Egress holds the policy's host lists. If Only is not empty, a command can reach only loopback
// addresses, one of which is a proxy that applies the lists.
type Egress struct {
	// Only holds lists of host patterns. A host must match each list.
	Only [][]string `json:"only,omitempty"`
	Deny []string   `json:"deny,omitempty"`
}

// IsRestricted reports whether connections must go through the proxy.
func (e Egress) IsRestricted() bool { return len(e.Only) > 0 }
