// Package launch is the adapter behind gatehouse-launch.
//
// It runs as two processes. The front process is the one that the caller waits for: it forwards
// signals and exits as the command does. Its child, the supervisor, starts the command, and
// stays until the command's last background process has exited.
package launch

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"example.com/gatehouse/internal/adapter/hosthook"
	"example.com/gatehouse/internal/policy/configdir"
)

// usage is the program's synopsis.
const usage = "gatehouse-launch [--home DIR] [--git PATH] [--workspace DIR] [--conversation ID] [--no-mask] (-c SCRIPT | -- PROGRAM [ARGUMENT...])"

// The exit statuses for a command that did not run, as in env(1).
const (
	statusFailed        = 125
	statusNotExecutable = 126
	statusNotFound      = 127
)

// defaultGit is absolute because the supervisor runs git unconfined, and a command can write to
// some directories in PATH.
const defaultGit = "/usr/bin/git"

// An invocation is a parsed command line.
type invocation struct {
	home, git, workspace, conversation string
	noMask                             bool
	// script is the text after -c, if any, and args the program and its arguments.
	script string
	args   []string
	// cwdFile, if set, is where the host's wrapper script writes its final working directory.
	cwdFile string
	// isHostProcess is set for a program that the host's settings name, which is not confined.
	isHostProcess bool
	// hookArgs is set if that program is Gatehouse's hook, which runs in this process.
	hookArgs []string
}

func parseInvocation(args []string) (invocation, error) {
	if home, host, ok := configdir.ParseLauncherLink(os.Args[0]); ok {
		return parseHostInvocation(host, home, args), nil
	}
	var parsed invocation
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&parsed.home, "home", "", "")
	flags.StringVar(&parsed.git, "git", "", "")
	flags.StringVar(&parsed.workspace, "workspace", "", "")
	flags.StringVar(&parsed.conversation, "conversation", "", "")
	flags.BoolVar(&parsed.noMask, "no-mask", false, "")
	flags.Func("c", "", func(script string) error {
		parsed.script, parsed.args = script, []string{"bash", "-c", "--", script}
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return parsed, err
	}
	if parsed.args = append(parsed.args, flags.Args()...); len(parsed.args) == 0 {
		return parsed, errors.New("no command was given")
	}
	return parsed, nil
}

// reportFailure explains why the command did not run, and returns the exit status.
func reportFailure(err error) int {
	fmt.Fprintf(os.Stderr, "gatehouse: the command did not run: %v\n", err)
	pathErr, ok := errors.AsType[*os.PathError](err)
	switch {
	case errors.Is(err, exec.ErrNotFound), ok && pathErr.Op == "exec" && errors.Is(err, os.ErrNotExist):
		return statusNotFound
	case ok && pathErr.Op == "exec":
		return statusNotExecutable
	}
	return statusFailed
}

// Main runs the launcher with args, which exclude the program's name, and returns its exit status.
func Main(args []string) int {
	if controlFD, ok := parseSupervisorArgs(args); ok {
		return runSupervisor(controlFD, args[2:])
	}
	switch parsed, err := parseInvocation(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Printf("usage: %s\n\nIt runs a command in the sandbox. Set it up with 'gatehouse install'.\n", usage)
		return 0
	case err != nil:
		return reportFailure(fmt.Errorf("%w\nusage: %s", err, usage))
	case parsed.hookArgs != nil:
		hosthook.Main(parsed.hookArgs, nil) // it exits
		return statusFailed
	case parsed.isHostProcess:
		return reportFailure(replaceProcess(parsed.args))
	}
	return runFront(args)
}

// replaceProcess executes args in place of this program. It returns only if that fails.
func replaceProcess(args []string) error {
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: program, Err: syscall.Exec(program, args, os.Environ())}
}

// supervisorFlag starts the arguments of the supervisor, followed by its control descriptor.
const supervisorFlag = "--supervise"

func parseSupervisorArgs(args []string) (controlFD int, ok bool) {
	if len(args) < 2 || args[0] != supervisorFlag {
		return 0, false
	}
	controlFD, err := strconv.Atoi(args[1])
	return controlFD, err == nil
}
