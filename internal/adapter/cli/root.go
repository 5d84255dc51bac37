// Package cli implements the gatehouse command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/gatehouse/internal/adapter/hosthook"
	"example.com/gatehouse/internal/engine/backend"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/escape"
)

// version is set by the linker in release builds.
var version string

func newRootCommand(env *environment) *cobra.Command {
	root := &cobra.Command{
		Use:   "gatehouse",
		Short: "Guard the tools of AI agents",
		Long: `Gatehouse intercepts an AI agent's tool calls. It analyzes the effects of each
call, then allows it, asks a person or denies it, and records why.`,
		Example: `  gatehouse explain 'rm -rf src'   show the verdict for a command
  gatehouse install                guard the coding agents on this machine
  gatehouse log                    see what they did`,
		Version:           buildVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: env.requireWorkingDir,
	}
	root.SetIn(env.stdin)
	root.SetOut(env.stdout)
	root.SetErr(env.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	for _, newCommand := range []func(*environment) *cobra.Command{
		// One line for each command.
		newExplainCommand,
		newCheckCommand,
		newExecCommand,
		newPendingCommand,
		newApproveCommand,
		newDenyCommand,
		newGrantsCommand,
		newLogCommand,
		newReportCommand,
		newUndoCommand,
		newInstallCommand,
		newUninstallCommand,
		newDoctorCommand,
		newServeCommand,
		newTokenCommand,
		newSyncCommand,
		newPolicyCommand,
		newTrustCommand,
		newImportCommand,
		newMCPCommand,
		newSandboxApprovalCommand,
		newSandboxProxyCommand,
	} {
		root.AddCommand(newCommand(env))
	}
	wrapArgumentErrors(root)
	return root
}

// wrapArgumentErrors replaces cobra's "accepts 1 arg(s)" errors with the usage line, in cmd and
// its subcommands.
func wrapArgumentErrors(cmd *cobra.Command) {
	if validateArgs := cmd.Args; validateArgs != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			switch err := validateArgs(cmd, args); {
			case err == nil:
				return nil
			case cmd.HasSubCommands():
				return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
			}
			return fmt.Errorf("wrong arguments; usage: %s", cmd.UseLine())
		}
	}
	for _, subcommand := range cmd.Commands() {
		wrapArgumentErrors(subcommand)
	}
}

// An exitStatus is an error that exits the program with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command line and returns the exit status.
func Main() int {
	// gatehouse-hook delegates the calls that need a backend to "gatehouse hook". An agent waits
	// for it, so it builds no command tree.
	if len(os.Args) > 1 && os.Args[1] == "hook" {
		hosthook.Main(os.Args[2:], backend.Clients{})
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Restore default signal handling, so that a second interrupt terminates a command that
	// ignores ctx.
	context.AfterFunc(ctx, stop)

	err := newRootCommand(newEnvironment()).ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gatehouse:", escape.Block(redact.Text(err.Error())))
		return 1
	}
	return 0
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
