package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/policy/goose"
	"example.com/gatehouse/internal/text/atomicfile"
	"example.com/gatehouse/internal/text/escape"
)

func newImportCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Convert another tool's settings to a policy",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newImportGooseCommand(env))
	return cmd
}

func newImportGooseCommand(env *environment) *cobra.Command {
	var sourceDir string
	var dryRun bool
	var model policy.Model
	cmd := &cobra.Command{
		Use:   "goose",
		Short: "Convert goose's permission.yaml, adversary.md and SECURITY_* settings",
		Long: `Import adds goose's mode, tool permissions and scanner settings to your policy,
and copies adversary.md beside it. It replaces nothing, copies no secret, leaves
goose's own files alone, and says what will behave differently.`,
		Example: `  gatehouse import goose --dry-run
  gatehouse import goose --model-url http://localhost:11434/v1 --model qwen3`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			targetDir, err := env.userPolicyDir()
			if err != nil {
				return err
			}
			sourceDir = cmp.Or(sourceDir, goose.Dir(env.home))
			if _, err := os.Stat(sourceDir); err != nil {
				return fmt.Errorf("find goose's settings: %w; name their directory with --from", err)
			}
			var reviewer *policy.Model
			if model.URL != "" {
				reviewer = &model
			}
			result, err := goose.Convert(sourceDir, os.Getenv, reviewer)
			if err == nil {
				err = validateReviews(&policy.Review{Path: filepath.Join(sourceDir, policy.ReviewFileName), Text: string(result.Review)})
			}
			if err == nil {
				err = env.mergeImportedPolicy(result, targetDir, dryRun)
			}
			if err != nil {
				return escapeError(err)
			}
			for _, note := range result.Notes {
				fmt.Fprintln(env.stderr, "note:", escape.Line(note))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&sourceDir, "from", "", "goose's configuration `directory` (default ~/.config/goose)")
	flags.BoolVar(&dryRun, "dry-run", false, "print the converted policy, and change nothing")
	flags.StringVar(&model.URL, "model-url", "", "the OpenAI-compatible base `URL` of the model for adversary.md")
	flags.StringVar(&model.Name, "model", "", "that model's `name`")
	flags.StringVar(&model.KeyEnv, "model-key-env", "", "the `variable` that holds that model's key")
	cmd.MarkFlagsRequiredTogether("model-url", "model")
	return cmd
}

// mergeImportedPolicy validates result and appends it to the policy in dir. It writes nothing
// if any part is invalid or conflicts.
func (env *environment) mergeImportedPolicy(result *goose.Result, dir string, dryRun bool) error {
	const header = "version: 1\n"
	standalonePolicy := header + result.Sections
	if _, err := inspector.LoadPolicy(policy.Options{Text: []byte(standalonePolicy)}); err != nil {
		return fmt.Errorf("goose's settings do not make a valid policy: %s", formatPolicyError(err))
	}
	if dryRun {
		fmt.Fprint(env.stdout, escape.Block(standalonePolicy))
		return nil
	}
	path, reviewPath := filepath.Join(dir, policy.FileName), filepath.Join(dir, policy.ReviewFileName)
	oldText, err := policy.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		oldText, err = []byte(header), nil
	}
	if err != nil {
		return err
	}
	newText := oldText
	if !bytes.Contains(oldText, []byte("\n"+result.Sections)) {
		newText = fmt.Appendf(nil, "%s\n\n# Imported from goose.\n%s", bytes.TrimRight(oldText, "\r\n"), result.Sections)
	}
	if _, err := inspector.LoadPolicy(policy.Options{File: path, Text: newText}); err != nil {
		return fmt.Errorf("the settings cannot be added to %s: %s. Nothing was changed; merge in the output of --dry-run by hand", path, formatPolicyError(err))
	}
	shouldCopyReview := result.Review != nil
	if existingReview, err := policy.ReadFile(reviewPath); shouldCopyReview && !errors.Is(err, fs.ErrNotExist) {
		if shouldCopyReview = false; err != nil || !bytes.Equal(existingReview, result.Review) {
			return fmt.Errorf("%s exists already with other content. Nothing was changed; move it aside, or merge the two by hand", reviewPath)
		}
	}
	if result.Sections == "" || bytes.Equal(newText, oldText) && !shouldCopyReview {
		env.printEscaped("There is nothing to add to %s.", path)
		return nil
	}
	if err := replacePolicy(path, newText); err != nil {
		return err
	}
	env.printEscaped("Added goose's settings to %s.", path)
	if shouldCopyReview {
		if err := createFile(reviewPath, result.Review); err != nil {
			return err
		}
		env.printEscaped("Copied the reviewer's rules to %s.", reviewPath)
	}
	return nil
}

// formatPolicyError omits the source position, which is meaningless for generated text.
func formatPolicyError(err error) string {
	if policyErr, ok := errors.AsType[*policy.Error](err); ok {
		return policyErr.Problem
	}
	return err.Error()
}

// replacePolicy writes path atomically. It follows symlinks, which dotfile managers create.
func replacePolicy(path string, text []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createFile(path, text)
	} else if err != nil {
		return err
	}
	return atomicfile.Write(target, text, 0o644)
}
