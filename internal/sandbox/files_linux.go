//go:build linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/gatehouse/internal/text/pathname"
)

func (s *supervisor) handleFileCall(n *notification, layout fileSyscall) response {
	isRead := layout.operation == opOpen && layout.flags != noArg && n.args[layout.flags.index()]&openWriteFlags == 0
	if isRead && n.args[layout.flags.index()]&(unix.O_DIRECTORY|unix.O_PATH) != 0 {
		return continueCall()
	}
	call, err := s.decodeFileCall(n, layout)
	switch {
	case err != nil && isRead, err == nil && call.target.isAnonymous():
		return continueCall()
	case err != nil:
		return completeCall(err)
	case isRead:
		return s.handleRead(call)
	}
	switch call.operation {
	case opOpen, opTruncate:
		return s.handleWrite(call)
	case opUnlink:
		return s.handleUnlink(call)
	case opRename:
		return s.handleRename(call)
	case opSetAttributes:
		return s.handleSetAttributes(call)
	default:
		return s.handleCreate(call)
	}
}

func (s *supervisor) handleRead(call *fileCall) response {
	name := call.target.name
	if call.target.fileType != unix.S_IFREG && call.target.fileType != unix.S_IFIFO {
		return continueCall()
	}
	rule := s.access.checkRead(name)
	switch {
	case rule == RuleCredential && s.lineage.canUse(int(call.threadID), findCredentials(s.access.Credentials, name)):
	case rule != "":
		return s.denyCall(Violation{Rule: rule, Operation: "read", Target: name})
	case s.ruleset.allows(path.Dir(name), accessRead), pathname.IsWithin(name, "/proc", "/dev") && !s.access.isInWritableRoot(name):
		return continueCall()
	}
	return s.delegateCall(call)
}

// checkChange returns the violation in changing target, if there is one. A protection up to
// maxProtection is tolerated.
func (s *supervisor) checkChange(call *fileCall, verb string, target resolvedPath, maxProtection protection) (Violation, bool) {
	rule := s.access.checkWrite(target)
	// A credential's program refreshes tokens and records host keys.
	if rule == RuleCredential && s.lineage.canUse(int(call.threadID), findCredentials(s.access.Credentials, target.name)) {
		rule = ""
	}
	if rule == "" && s.access.getProtection(target.name) > maxProtection {
		rule = RuleProtected
	}
	return Violation{Rule: rule, Operation: verb, Target: target.name}, rule != ""
}

// permitChange runs the BeforeChange hook and then the call. isAllowedByLandlock selects whether
// the kernel or the supervisor performs it.
func (s *supervisor) permitChange(call *fileCall, isAllowedByLandlock bool, changes ...Change) response {
	if violation, failed := s.announceChanges(call, changes...); failed {
		return s.denyCall(violation)
	}
	if isAllowedByLandlock {
		return continueCall()
	}
	return s.delegateCall(call)
}

func (s *supervisor) announceChanges(call *fileCall, changes ...Change) (v Violation, failed bool) {
	if s.hooks.BeforeChange == nil {
		return v, false
	}
	s.hookLock.Lock()
	defer s.hookLock.Unlock()
	for _, change := range changes {
		if _, isInGitDir := pathname.CutGitDir(change.Path); isInGitDir {
			executable, _ := os.Readlink(formatProcPath(int(call.threadID), "exe")) // an unknown program's change is saved
			change.IsGitBookkeeping = path.Base(executable) == "git"
		}
		if err := s.hooks.BeforeChange(change); err != nil {
			return Violation{Rule: RuleUnsaved, Operation: "change", Target: change.Path, Detail: err.Error()}, true
		}
	}
	return v, false
}

// allowsEntry reports whether Landlock lets the command create and remove name.
func (s *supervisor) allowsEntry(name string) bool {
	return s.ruleset.allows(path.Dir(name), accessWrite)
}

// handleWrite handles truncate, and open with a flag that can change the file.
func (s *supervisor) handleWrite(call *fileCall) response {
	target := call.target
	isUnnamed := call.flags&unix.O_TMPFILE == unix.O_TMPFILE
	switch {
	case !target.exists() && call.flags&unix.O_CREAT == 0:
		return completeCall(unix.ENOENT)
	case target.exists() && call.isExclusive():
		return completeCall(unix.EEXIST)
	case target.fileType == unix.S_IFLNK:
		return completeCall(unix.ELOOP)
	case target.isDir() && !isUnnamed:
		return completeCall(unix.EISDIR)
	case target.fileType == unix.S_IFREG && call.operation == opOpen && call.flags&openWriteFlags == unix.O_CREAT:
		return s.handleRead(call)
	case pathname.IsWithin(target.name, "/proc") && path.Base(target.name) == "uid_map" && !s.ruleset.allows("/proc", accessModify):
		return s.denyCall(Violation{Rule: RuleUnsupported, Operation: "write", Target: target.name})
	case pathname.IsWithin(target.name, "/proc"), slices.Contains(s.access.outputFiles, target.name),
		target.fileType == unix.S_IFCHR && s.ruleset.allows(target.name, accessModify):
		return continueCall()
	}
	maxProtection := protectedParent
	if !target.exists() {
		maxProtection = protectedGitConfig
	} else if path.Base(target.name) == ".git" && s.access.isDeletable(target.name, protectedGitPointer) {
		maxProtection = protectedGitPointer
	}
	if violation, found := s.checkChange(call, "write", target, maxProtection); found {
		if violation.Rule == RuleWrite && !target.exists() {
			violation.Target = findUpdatedFile(target.name)
		}
		return s.denyCall(violation)
	}
	if !target.exists() && s.access.getProtection(target.name) == protectedGitConfig {
		// libgit2 creates an empty file, and then replaces it as git does.
		call.flags &^= unix.O_ACCMODE | unix.O_TRUNC
		return s.permitChange(call, false, Change{Kind: Create, Path: target.name})
	}
	var changes []Change
	switch {
	case !target.exists():
		changes = []Change{{Kind: Create, Path: target.name}}
	case target.fileType != unix.S_IFREG:
		return s.permitChange(call, s.ruleset.allows(target.name, accessModify))
	case call.flags&(unix.O_APPEND|unix.O_TRUNC) == unix.O_APPEND:
		changes = []Change{{Kind: Append, Path: target.name}}
	default:
		changes = []Change{{Kind: Overwrite, Path: target.name}}
	}
	return s.permitChange(call, s.allowsEntry(target.name), changes...)
}

// handleCreate handles mkdir, mknod, symlink and link.
func (s *supervisor) handleCreate(call *fileCall) response {
	target := call.target
	if target.exists() {
		return completeCall(unix.EEXIST)
	}
	maxProtection := unprotected
	if call.operation == opMkdir {
		maxProtection = protectedGitPointer
	}
	violation, found := s.checkChange(call, "create", target, maxProtection)
	if found && (call.operation != opMkdir || violation.Rule != RuleWrite || !s.access.isParentOfGrant(target.name)) {
		return s.denyCall(violation)
	}
	if (call.operation == opSymlink || call.source.fileType == unix.S_IFLNK) && s.access.leadsToRoot(target.name) {
		return s.denyCall(Violation{Rule: RuleProtected, Operation: "create", Target: target.name})
	}
	isAllowedByLandlock := s.allowsEntry(target.name)
	if call.operation == opLink && !call.source.isAnonymous() {
		if !call.source.exists() {
			return completeCall(unix.ENOENT)
		}
		// A second name would make the source writable. On EXDEV, programs copy it instead.
		if s.access.checkWrite(call.source) != "" || s.access.checkRead(call.source.name) != "" || s.access.getProtection(call.source.name) > protectedParent {
			return completeCall(unix.EXDEV)
		}
		isAllowedByLandlock = isAllowedByLandlock && s.allowsEntry(call.source.name)
	}
	return s.permitChange(call, isAllowedByLandlock, Change{Kind: Create, Path: target.name})
}

// handleSetAttributes handles changes of mode, owner, times and extended attributes, which
// Landlock does not restrict.
func (s *supervisor) handleSetAttributes(call *fileCall) response {
	if !call.target.exists() {
		return completeCall(unix.ENOENT)
	}
	if slices.Contains(s.access.outputFiles, call.target.name) || pathname.IsWithin(call.target.name, "/dev/pts") {
		return continueCall()
	}
	// git init changes the mode of its configuration, to test the file system.
	if violation, found := s.checkChange(call, "change the attributes of", call.target, protectedGitConfig); found {
		return s.denyCall(violation)
	}
	const modeBits = 0o7777
	var stat unix.Stat_t
	if call.hasValue && unix.Lstat(call.target.name, &stat) == nil && (stat.Mode^uint32(call.value))&modeBits != 0 {
		return s.permitChange(call, true, Change{Kind: Chmod, Path: call.target.name})
	}
	return continueCall()
}
