package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/configdir"
)

func newTrustCommand(env *environment) *cobra.Command {
	var revoke, dryRun, skipPrompt bool
	cmd := &cobra.Command{
		Use:   "trust [DIRECTORY]",
		Short: "Let a project's policy loosen defaults and run hooks",
		Long: `A project's .gatehouse directory can only tighten the policy until you trust it.
Trust shows the privileges that it would gain, and covers the directory's current
content: after any change to any file in it, the project is untrusted again.`,
		Example: `  gatehouse trust --dry-run   see what this project asks for
  gatehouse trust
  gatehouse trust --revoke`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := env.findNearestProject(args)
			if err != nil {
				return err
			}
			o := env.buildPolicyOptions(nil)
			if revoke {
				return env.revokeTrust(o, dir)
			}
			project, err := policy.OpenProject(o, dir)
			if err == nil {
				err = env.printTrustSummary(o, dir, project)
			}
			switch {
			case err != nil:
				return escapeError(err)
			case project.Trust == policy.Trusted:
				env.printEscaped("You trust these files already.")
				return nil
			case dryRun:
				return nil
			case !skipPrompt && isTerminalInput(env.stdin) && !env.askConfirmation(cmd.Context(), "Trust these files?"):
				return errors.New("nothing was trusted")
			}
			if err := project.Pin(); err != nil {
				return fmt.Errorf("record the trust: %w", err)
			}
			env.printEscaped("Trusted, until any of these files changes.")
			return nil
		},
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "revoke the trust")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what the project would gain, and change nothing")
	cmd.Flags().BoolVarP(&skipPrompt, "yes", "y", false, "do not ask on a terminal")
	cmd.MarkFlagsMutuallyExclusive("revoke", "dry-run")
	return cmd
}

func (env *environment) findNearestProject(args []string) (string, error) {
	startDir := env.dir
	if len(args) > 0 {
		var err error
		if startDir, err = filepath.Abs(args[0]); err != nil {
			return "", err
		}
		if _, err := os.Stat(startDir); err != nil {
			return "", err
		}
	}
	projects := policy.FindProjects(env.home, startDir)
	if len(projects) == 0 {
		return "", fmt.Errorf("there is no %s directory in %s or above it; 'gatehouse policy init --project' makes one", configdir.ProjectDir, startDir)
	}
	return projects[len(projects)-1], nil
}

func (env *environment) revokeTrust(o policy.Options, dir string) error {
	wasTrusted, err := policy.RevokeTrust(o, dir)
	switch {
	case err != nil:
		return err
	case wasTrusted:
		env.printEscaped("%s is no longer trusted.", dir)
	default:
		env.printEscaped("%s was not trusted.", dir)
	}
	return nil
}

func (env *environment) printTrustSummary(o policy.Options, dir string, project *policy.Project) error {
	privileges, err := project.ListPrivileges(o, inspector.PolicyValidator{})
	if err != nil {
		return err
	}
	env.printEscaped("%s holds: %s", filepath.Join(dir, configdir.ProjectDir), strings.Join(project.Files(), ", "))
	if len(privileges) == 0 {
		env.printEscaped("Nothing in it needs trust.")
		return nil
	}
	env.printEscaped("Trust lets it:")
	for _, privilege := range privileges {
		env.printEscaped("  - %s", privilege)
	}
	return nil
}

func isTerminalInput(stdin io.Reader) bool {
	file, isFile := stdin.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
