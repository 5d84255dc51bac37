package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/gatehouse/internal/adapter/undo"
	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/policy"
)

type undoCommand struct {
	env                *environment
	request            undo.Request
	dryRun, skipPrompt bool
}

func newUndoCommand(env *environment) *cobra.Command {
	u := &undoCommand{env: env}
	cmd := &cobra.Command{
		Use:   "undo [ID]",
		Short: "Restore what an agent's call deleted or overwrote",
		Long: `Undo restores the files, branches and stashes that were saved before a call ran:
by default, those of the latest destructive call in this project. It shows its plan
and asks first. It removes no file or commit, skips what someone else has changed
since, and can itself be undone.`,
		Example: `  gatehouse undo                      the latest destructive call
  gatehouse undo 4k1v9q0c2m           one call, by its id in 'gatehouse log'
  gatehouse undo --all --dry-run      what the latest conversation changed
  gatehouse undo --all --path notes   restore only that file or directory`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return u.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&u.request.All, "all", false, "undo every call of the project's latest conversation")
	flags.StringVar(&u.request.Conversation, "conversation", "", "use the conversation with this `id`, in any project")
	flags.StringArrayVar(&u.request.Paths, "path", nil, "restore only this file or directory `path` (repeatable)")
	flags.BoolVar(&u.request.Force, "force", false, "also restore what someone else has changed since")
	flags.BoolVar(&u.dryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVarP(&u.skipPrompt, "yes", "y", false, "do not ask for confirmation")
	return cmd
}

func (u *undoCommand) run(ctx context.Context, args []string) error {
	if u.env.home == "" {
		return errors.New("snapshots are in the home directory, and HOME is not set")
	}
	request := u.request
	request.Home, request.Dir = u.env.home, u.env.dir
	if len(args) > 0 {
		if request.ID = args[0]; request.ID == "" {
			return errors.New("the ID is empty")
		}
	}
	// An invalid policy must not prevent a recovery, so it only selects the default limits.
	if p, err := policy.Load(u.env.buildPolicyOptions(nil), inspector.PolicyValidator{}); err == nil {
		request.Limits.MaxBytes, request.Limits.MaxAge = p.Snapshots.Limits()
	}
	plan, err := undo.NewPlan(ctx, request)
	if err != nil {
		return err
	}
	u.printPlan(plan)
	problems := []error{plan.Err}
	switch {
	case plan.RestoreCount == 0:
		u.env.printEscaped("Nothing to restore.")
	case u.dryRun:
	case !u.skipPrompt && !u.env.askConfirmation(ctx, "Restore these?"):
		return errors.New("nothing was restored; answer y, or pass --yes")
	default:
		result, err := plan.Apply(ctx)
		if err == nil {
			u.env.printEscaped("Restored %d of %d.", plan.RestoreCount-len(result.Errors), plan.RestoreCount)
		}
		if result.ID != "" {
			u.env.printEscaped("To get back what this replaced: gatehouse undo %s", abbreviateID(result.ID))
		}
		problems = append(append(problems, err), result.Errors...)
	}
	return errors.Join(problems...)
}

func (u *undoCommand) printPlan(plan *undo.Plan) {
	if first := plan.First; u.request.All {
		u.env.printEscaped("Conversation %s, since %s", first.Conversation, first.Time.Local().Format(time.DateTime))
	} else {
		u.env.printEscaped("Call %s, %s: %s", abbreviateID(first.ID), first.Time.Local().Format(time.DateTime), first.Summary)
	}
	for _, step := range plan.Steps {
		if step.Note != "" {
			step.Target += " (" + step.Note + ")"
		}
		u.env.printEscaped("  %-8s %s", step.Action, step.Target)
	}
	if plan.IsForceable {
		u.env.printEscaped("--force restores what has changed, too, and saves the current version first.")
	}
}
