package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/gatehouse/internal/adapter/install"
	"example.com/gatehouse/internal/text/escape"
)

// An environment holds the process state that commands depend on.
type environment struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// home is the user's home directory, and dir the working directory.
	home, dir string
	// dirErr is set if the working directory was deleted. dir is then $PWD, which may be empty.
	dirErr error
	// useColor is set when stdout is a terminal with color enabled.
	useColor bool
}

func newEnvironment() *environment {
	// Commands that need a home directory report its absence: the hook takes it as an argument,
	// and help does not use it.
	home, _ := os.UserHomeDir()
	dir, err := os.Getwd()
	if err != nil {
		dir, err = os.Getenv("PWD"), fmt.Errorf("find the working directory: %w", err)
	}
	return &environment{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, home: home, dir: dir, dirErr: err,
		useColor: escape.SupportsColor(os.Stdout, os.Getenv),
	}
}

// requireWorkingDir returns env.dirErr, unless cmd can run in a deleted directory.
func (env *environment) requireWorkingDir(cmd *cobra.Command, _ []string) error {
	for cmd.HasParent() && cmd.Parent().HasParent() {
		cmd = cmd.Parent()
	}
	if slices.Contains([]string{"check", "explain", "doctor", "log", "report", "undo", "pending", "approve", "deny", "grants", "help"}, cmd.Name()) {
		return nil
	}
	return env.dirErr
}

// resolveProject returns the root of the project that contains dir, which need not exist.
func (env *environment) resolveProject(dir string) (string, error) {
	if dir = resolvePath(env.dir, dir); !filepath.IsAbs(dir) {
		return "", errors.New("the working directory is unknown; give --project an absolute path")
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return install.FindProjectRoot(env.home, dir), nil
}

// askConfirmation reports whether the answer to question is yes. An interrupt, which cancels ctx,
// counts as no.
func (env *environment) askConfirmation(ctx context.Context, question string) bool {
	fmt.Fprint(env.stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(env.stdin).ReadString('\n') // a partial line is still an answer
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		fmt.Fprintln(env.stderr)
		return false
	}
}

// A style is the parameter of a terminal's "select graphic rendition" sequence.
type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
)

// applyStyle wraps text in the escape sequences for s. text must already be escaped for a
// terminal.
func (env *environment) applyStyle(s style, text string) string {
	if !env.useColor || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}
