package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"example.com/gatehouse"
	"example.com/gatehouse/gate"
)

const (
	// defaultTimeoutSeconds is long enough for a build. maxTimeoutSeconds ensures that a turn
	// terminates.
	defaultTimeoutSeconds = 120
	maxTimeoutSeconds     = 1800
	// drainTimeout limits the wait for output from a command's background processes.
	drainTimeout = 500 * time.Millisecond
)

type bashInput struct {
	Command string `json:"command" jsonschema:"The command line."`
	Timeout int    `json:"timeout,omitempty" jsonschema:"Seconds before it is killed: 120 by default, 1800 at most."`
}

func newBashTool(o Options) gatehouse.Tool {
	return defineTool(gatehouse.Tool{
		Name:        "bash",
		Sandboxed:   o.Sandboxed,
		Description: "Run a bash command in the workspace. Each call has a new shell with no input, and nothing that it starts outlives it.",
	}, func(ctx context.Context, call gate.Call, input bashInput) (string, error) {
		if input.Timeout < 0 || input.Timeout > maxTimeoutSeconds {
			return "", fmt.Errorf("the timeout must be between 1 and %d seconds", maxTimeoutSeconds)
		}
		timeout := time.Duration(cmp.Or(input.Timeout, defaultTimeoutSeconds)) * time.Second
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v", timeout))
		defer cancel()

		var output headTailBuffer
		cmd := exec.CommandContext(ctx, "bash", "-c", "--", input.Command)
		if o.Sandboxed {
			var err error
			if cmd, err = o.Guard.NewSandboxedCommand(ctx, call); err != nil {
				return "", fmt.Errorf("the command did not run: %w", err)
			}
		}
		// A nil Env would inherit the agent's keys.
		cmd.Dir, cmd.Env = call.Dir, append([]string{}, o.Environment...)
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, drainTimeout
		err := runProcessGroup(cmd)
		text, maskErr := output.formatText(func(text string) (string, error) {
			return maskBeforeCut(context.WithoutCancel(ctx), o.Guard, call, text)
		})
		switch {
		case maskErr != nil:
			return "", fmt.Errorf("the command ran, but its output cannot be masked: %w", maskErr)
		case errors.Is(err, exec.ErrWaitDelay):
			return text + "\n[background processes were killed]", nil
		case err != nil && ctx.Err() != nil:
			return text, fmt.Errorf("killed: %w", context.Cause(ctx))
		}
		return text, err
	})
}

const (
	halfOutputBytes = maxOutputBytes / 2
	// cutMarginBytes is retained beyond each cut, so that a secret that spans the cut is masked
	// whole. It exceeds the size of a private key, and lets head hold a stream that needs no cut.
	cutMarginBytes = halfOutputBytes
)

// A headTailBuffer retains the start and the end of a stream, which usually contain a command's
// context and result.
type headTailBuffer struct {
	head, tail []byte
	totalBytes int
}

func (b *headTailBuffer) Write(p []byte) (int, error) {
	const retainedBytes = halfOutputBytes + cutMarginBytes
	b.head, b.tail = append(b.head, p[:min(retainedBytes-len(b.head), len(p))]...), append(b.tail, p...)
	b.tail, b.totalBytes = b.tail[max(len(b.tail)-retainedBytes, 0):], b.totalBytes+len(p)
	return len(p), nil
}

// formatText returns the stream or, if that exceeds maxOutputBytes, its masked start and end.
func (b *headTailBuffer) formatText(mask func(string) (string, error)) (string, error) {
	if b.totalBytes <= maxOutputBytes {
		return string(b.head), nil
	}
	head, headErr := mask(string(b.head))
	tail, tailErr := mask(string(b.tail))
	countShownBytes := func(text string) int { return min(max(len(text)-cutMarginBytes, 0), halfOutputBytes) }
	head, tail = head[:countShownBytes(head)], tail[len(tail)-countShownBytes(tail):]
	return fmt.Sprintf("%s\n[%d bytes omitted]\n%s", head, b.totalBytes-len(head)-len(tail), tail), cmp.Or(headErr, tailErr)
}
