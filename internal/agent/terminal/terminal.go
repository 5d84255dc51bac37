// Package terminal is the chat agent's front end for the local user.
package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"example.com/gatehouse"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/agent"
)

// Options configure a session.
type Options struct {
	// Role is the role to start with. The default is the local user's.
	Role string
	// Model describes the model, if any, and Notices lists configuration warnings. Both appear in the
	// banner.
	Model   string
	Notices []string
}

// A lineReader returns the user's input lines, and [io.EOF] after the last.
type lineReader interface {
	readLine(prompt string) (string, error)
	io.Closer
}

type session struct {
	*screen
	agent *agent.Agent
	// interactive is set when stdin and stdout are terminals, so that approval prompts are
	// possible.
	interactive bool
	// Each role has its own history, so that a guest's text never runs as an owner's.
	conversations map[gate.Role]*agent.Conversation
	role          gate.Role
	hasFailed     bool
}

// errExit ends a session.
var errExit = errors.New("exit")

// Run processes standard input until EOF, an exit command or the cancellation of ctx.
func Run(ctx context.Context, a *agent.Agent, o Options) error {
	stdoutIsTerminal := term.IsTerminal(int(os.Stdout.Fd()))
	s := &session{
		screen: &screen{Printer: a.Printer, out: os.Stdout, useColor: stdoutIsTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"},
		agent:  a, interactive: stdoutIsTerminal && term.IsTerminal(int(os.Stdin.Fd())),
		conversations: map[gate.Role]*agent.Conversation{}, role: a.Guard.Role(gate.Caller{}),
	}
	if o.Role != "" {
		if err := s.switchRole(o.Role); err != nil {
			return err
		}
	}
	s.printBanner(ctx, o)

	var input lineReader = newPipeReader(os.Stdin, s.screen)
	if s.interactive {
		input = newLineEditor(a, s.screen)
	}
	defer input.Close()
	err := s.runLoop(ctx, input)
	switch {
	case !errors.Is(err, errExit) && !errors.Is(err, io.EOF):
		return err
	case s.hasFailed && !s.interactive:
		return s.LocalizeError("at least one message failed")
	}
	return nil
}

func (s *session) printBanner(ctx context.Context, o Options) {
	pre, post := s.agent.Guard.Hooks()
	s.printLines(styleBold, "", s.Localize("gatehouse-agent in %s", s.agent.Workspace))
	s.printLines(stylePlain, "", s.Localize("%s · hooks: %d pre, %d post · profile: %s\nmodel: %s",
		s.agent.DescribeRole(ctx, s.conversation().Caller()), len(pre), len(post), s.agent.Guard.Profile(), cmp.Or(o.Model, s.Localize("none"))))
	for _, notice := range o.Notices {
		s.printLines(styleYellow, "", notice)
	}
	if s.interactive {
		s.printLines(styleDim, "", s.Localize("Type a message, or /help. Ctrl-C stops a turn and Ctrl-D leaves."))
	}
}

func (s *session) runLoop(ctx context.Context, input lineReader) error {
	for {
		s.printLines(stylePlain, "", "")
		var line string
		readErr := make(chan error, 1)
		go func() {
			var err error
			line, err = input.readLine(string(s.role) + "> ")
			readErr <- err
		}()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-readErr:
			if err != nil {
				return err
			}
		}
		if err := s.handleLine(ctx, line); err != nil {
			return err
		}
	}
}

// handleLine executes line, and returns an error only to end the session.
func (s *session) handleLine(ctx context.Context, line string) error {
	turnCtx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	var err error
	if !utf8.ValidString(line) {
		// Replacing the invalid bytes would make a command refer to different files.
		err, s.hasFailed = s.LocalizeError("the line is not valid UTF-8, so nothing was done"), true
	} else if name, rest := agent.ParseCommand(line); name != "" {
		err = s.runCommand(turnCtx, name, rest)
	} else {
		err = s.agent.RunTurn(turnCtx, s.conversation(), line, &turnView{session: s, maxResultLines: previewLines})
		s.hasFailed = s.hasFailed || err != nil && !errors.Is(err, agent.ErrNoModel)
	}
	s.endLine()
	switch {
	case errors.Is(err, errExit):
		return err
	case turnCtx.Err() != nil && !s.interactive:
		return context.Cause(turnCtx)
	case turnCtx.Err() != nil:
		s.printLines(styleYellow, "", s.Localize("Interrupted."))
	case errors.Is(err, agent.ErrNoModel):
		s.printLines(styleYellow, "", s.agent.FormatNoModelHelp())
	case err != nil:
		s.printLines(styleRed, s.Localize("error: "), err.Error())
	}
	return context.Cause(ctx)
}

func (s *session) conversation() *agent.Conversation {
	if s.conversations[s.role] == nil {
		s.conversations[s.role] = agent.NewConversation(gate.Caller{Role: s.role})
	}
	return s.conversations[s.role]
}

const helpText = `/role [NAME]      show the role, or switch to owner, collaborator or guest
/tools            list the role's tools
/hooks            list the pre and post hooks
/mode [NAME]      show the mode, or set auto, smart_approve, approve or chat
/call TOOL JSON   call a tool through the guard
!COMMAND          run a shell command through the guard
/pending          list the open approval requests
/undo [ID]        restore what the latest destructive call, or that one, destroyed
/clear            forget this role's conversation
/help             show this list
/exit             leave`

func (s *session) runCommand(ctx context.Context, name, rest string) error {
	switch name {
	case "!", "/call":
		tool, input, err := s.agent.ParseDirectCall(name, rest)
		if err != nil {
			return err
		}
		s.agent.CallTool(ctx, s.conversation(), tool, input, &turnView{session: s})
	case "/role":
		if rest != "" {
			if err := s.switchRole(rest); err != nil {
				return err
			}
		}
		s.printLines(stylePlain, "", s.agent.DescribeRole(ctx, s.conversation().Caller()))
	case "/tools":
		s.listTools(ctx)
	case "/hooks":
		s.printLines(stylePlain, "", s.agent.DescribeHooks())
	case "/mode":
		if rest != "" {
			if err := s.agent.Guard.SetMode(gatehouse.Mode(strings.ToLower(rest))); err != nil {
				return err
			}
		}
		s.printLines(stylePlain, "", s.Localize("mode: %s", s.agent.Guard.Mode()))
	case "/pending":
		return s.listPending(ctx)
	case "/undo":
		return s.undoCall(ctx, strings.Fields(rest))
	case "/clear":
		delete(s.conversations, s.role)
		s.printLines(stylePlain, "", s.Localize("The conversation is forgotten."))
	case "/help":
		s.printLines(stylePlain, "", s.Localize(helpText))
	case "/exit", "/quit":
		return errExit
	default:
		return s.LocalizeError("there is no command %.40q; /help lists them", name)
	}
	return nil
}

func (s *session) switchRole(name string) error {
	role, err := s.agent.ParseRole(name)
	if err != nil {
		return err
	}
	if localRole := s.agent.Guard.Role(gate.Caller{}); localRole != gate.Owner && role != localRole {
		return s.LocalizeError("only an owner can change roles, and the policy makes you a %s", localRole)
	}
	s.role = role
	return nil
}

func (s *session) listTools(ctx context.Context) {
	tools := s.agent.ListTools(ctx, s.conversation().Caller())
	if len(tools) == 0 {
		s.printLines(stylePlain, "", s.Localize("No tools."))
	}
	for _, tool := range tools {
		summary, _, _ := strings.Cut(strings.TrimSuffix(tool.Description, "."), ". ")
		s.printLines(stylePlain, fmt.Sprintf("%-16s", gatehouse.PrintableLine(tool.Name)), summary)
	}
}
