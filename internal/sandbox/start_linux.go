//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Process is a started [Command], and a child of the calling process.
type Process struct {
	PID        int
	supervisor *supervisor // nil if the command is unconfined
}

// Start starts c and supervises it from the calling process, which becomes undumpable so that
// the command cannot trace it. If Start returns an error, the command did not run. Once the calling
// process has exited, the command's trapped system calls fail.
func Start(c Command) (*Process, error) {
	attributes := &syscall.ProcAttr{Dir: c.Dir, Env: c.Env}
	for _, file := range []*os.File{c.Stdin, c.Stdout, c.Stderr} {
		if file == nil {
			null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
			if err != nil {
				return nil, err
			}
			defer null.Close()
			file = null
		}
		attributes.Files = append(attributes.Files, file.Fd())
	}
	defer runtime.KeepAlive(c)
	process := &Process{}
	spawn := func() (err error) {
		if process.PID, err = syscall.ForkExec(c.Path, c.Args, attributes); err != nil {
			return &os.PathError{Op: "exec", Path: c.Path, Err: err}
		}
		return nil
	}
	if c.Rights.Unconfined {
		if err := spawn(); err != nil {
			return nil, err
		}
		return process, nil
	}

	abi, err := checkKernel(c.MaxABI)
	if err != nil {
		return nil, err
	}
	s, err := newSupervisor(c, abi, attributes.Files)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer s.ruleset.close()
	attributes.Env = setVariables(c.Env, s.variables)
	err = runOnDisposableThread(func() (err error) {
		if s.listener, err = confineThread(s.ruleset.fd, s.filterOptions); err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		return spawn()
	})
	if err != nil {
		s.close()
		return nil, err
	}
	s.lineage.addRoot(process.PID, c)
	process.supervisor = s
	go s.serve(abi)
	return process, nil
}

// NewStatus converts the result of a wait system call.
func NewStatus(status unix.WaitStatus) Status {
	if status.Signaled() {
		return Status{Code: 128 + int(status.Signal()), Signal: int(status.Signal())}
	}
	return Status{Code: status.ExitStatus()}
}

// WaitForDescendants returns when no confined process remains. The caller must reap them.
func (p *Process) WaitForDescendants() {
	if p.supervisor != nil {
		<-p.supervisor.done
	}
}

// setVariables returns env with each NAME=value of assignments replacing any previous value.
func setVariables(env, assignments []string) []string {
	env = slices.Clone(env)
	for _, assignment := range assignments {
		prefix := assignment[:strings.IndexByte(assignment, '=')+1]
		env = append(slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, prefix) }), assignment)
	}
	return env
}

func getVariable(env []string, name, fallback string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return cmp.Or(value, fallback)
		}
	}
	return fallback
}

// runOnDisposableThread runs f on a thread that exits afterward, so that f may restrict it.
func runOnDisposableThread(f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- f()
			return
		}
		// The runtime never ends the main thread. Holding it forces f onto another.
		defer runtime.UnlockOSThread()
		result <- runOnDisposableThread(f)
	}()
	return <-result
}

// confineThread restricts the calling thread and its future children, and returns the seccomp
// listener.
func confineThread(rulesetFD int, options filterOptions) (listener int, err error) {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return -1, os.NewSyscallError("prctl", err)
	}
	if err := dropPrivileges(); err != nil {
		return -1, err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(rulesetFD), 0, 0); errno != 0 {
		return -1, os.NewSyscallError("landlock_restrict_self", errno)
	}
	return installFilter(buildFilter(options))
}

// retainedCapabilities are those that root needs for ordinary work. The rest, such as loading
// modules or opening files by handle, would bypass the sandbox.
const retainedCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETPCAP | 1<<unix.CAP_NET_BIND_SERVICE |
	1<<unix.CAP_NET_RAW | 1<<unix.CAP_IPC_LOCK | 1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_SYS_NICE | 1<<unix.CAP_AUDIT_WRITE |
	1<<unix.CAP_SETFCAP

// dropPrivileges reduces the thread's capabilities. With no_new_privs, execve cannot restore them.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & retainedCapabilities, Permitted: sets[0].Permitted & retainedCapabilities}}
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}
