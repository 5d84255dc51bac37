package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/state/report"
	"example.com/gatehouse/internal/text/escape"
)

// A reportCommand holds the flags and output of one invocation of "gatehouse report".
type reportCommand struct {
	env                             *environment
	out                             *bufio.Writer
	log                             *audit.Log
	project                         string
	list, showAll, showDiff, asJSON bool
	// readErr is the error that ended a sequence of readRecords.
	readErr          error
	damagedLineCount int
}

func newReportCommand(env *environment) *cobra.Command {
	c := &reportCommand{env: env, out: bufio.NewWriter(env.stdout)}
	cmd := &cobra.Command{
		Use:   "report [CONVERSATION]",
		Short: "Summarize what an agent did in one conversation",
		Long: `Report shows what ran, what was refused and why, which files were changed or
deleted, what went to which host, and the command that undoes or approves each.
The default is this project's latest conversation. The start of an id is enough.`,
		Example: "  gatehouse report\n  gatehouse report --diff\n  gatehouse report --list",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := c.run(cmd.Context(), strings.Join(args, ""))
			if c.damagedLineCount > 0 {
				fmt.Fprintln(env.stderr, "Damaged lines of the log were skipped. 'gatehouse log verify' checks the whole log.")
			}
			return errors.Join(err, c.out.Flush())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.project, "project", ".", "use the project that contains this `directory`; / selects every project")
	flags.BoolVar(&c.list, "list", false, "list the project's conversations")
	flags.BoolVar(&c.showAll, "all", false, "list every row of a long section")
	flags.BoolVar(&c.showDiff, "diff", false, "show how each changed file differs from before the conversation")
	flags.BoolVar(&c.asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("list", "diff")
	return cmd
}

func (c *reportCommand) run(ctx context.Context, idPrefix string) (err error) {
	if c.log, err = c.env.openAuditLog(); err != nil {
		return err
	}
	if c.list {
		if idPrefix != "" {
			return errors.New("--list takes no conversation id")
		}
		return c.listConversations(ctx)
	}
	id := idPrefix
	if id == "" {
		if id, err = c.findLatestConversation(ctx); err != nil {
			return err
		}
	}
	r, changes := c.loadConversation(ctx, id)
	if r.CallCount == 0 && c.readErr == nil {
		if id, err = c.expandConversationID(ctx, id); err != nil {
			return err
		}
		r, changes = c.loadConversation(ctx, id)
	}
	if c.readErr != nil {
		return c.readErr
	}
	if err := r.AddFileChanges(changes); err != nil {
		fmt.Fprintln(c.env.stderr, "The list of files may be incomplete:", escape.Line(err.Error()))
	}
	if c.showDiff {
		if err := r.AddDiffs(ctx, c.env.home, ""); err != nil {
			return err
		}
	}
	if c.asJSON {
		return writeJSONLine(c.out, r)
	}
	c.printReport(r)
	return nil
}

// loadConversation reads the audit log and the snapshots concurrently.
func (c *reportCommand) loadConversation(ctx context.Context, id string) (r *report.Report, changes report.LocalChanges) {
	var group sync.WaitGroup
	group.Go(func() { changes = report.LoadLocalChanges(c.env.home, id) })
	r = report.Build(c.readRecords(c.log.ReadForward(ctx, audit.Query{Conversation: id, IsBrief: true})))
	group.Wait()
	return r, changes
}

// readRecords yields the records of entries, counts damaged lines, and stores an error in c.readErr.
func (c *reportCommand) readRecords(entries iter.Seq2[audit.Entry, error]) iter.Seq[*audit.Record] {
	return func(yield func(*audit.Record) bool) {
		var record audit.Record // reused, so that each entry is not allocated
		for entry, err := range entries {
			if _, isDamaged := errors.AsType[*audit.LineError](err); isDamaged {
				c.damagedLineCount++
			} else if record, c.readErr = entry.Record, err; err != nil || !yield(&record) {
				return
			}
		}
	}
}

func (c *reportCommand) findLatestConversation(ctx context.Context) (string, error) {
	project, err := c.env.resolveProject(c.project)
	if err != nil {
		return "", err
	}
	for record := range c.readRecords(c.log.ReadBackward(ctx, audit.Query{Event: audit.EventDecision, Project: project, IsBrief: true})) {
		if audit.IsAgentConversation(record.Conversation) {
			return record.Conversation, nil
		}
	}
	return "", cmp.Or(c.readErr, fmt.Errorf("no conversation is recorded in %s; 'gatehouse report --list --project /' lists all", project))
}

// expandConversationID returns the only conversation id that starts with prefix.
func (c *reportCommand) expandConversationID(ctx context.Context, prefix string) (id string, _ error) {
	for record := range c.readRecords(c.log.ReadBackward(ctx, audit.Query{Event: audit.EventDecision, ConversationPrefix: prefix, IsBrief: true})) {
		if id != "" && id != record.Conversation {
			return "", fmt.Errorf("%q starts several conversation ids, such as %q and %q", prefix, id, record.Conversation)
		}
		id = record.Conversation
	}
	if id == "" && c.readErr == nil {
		return "", fmt.Errorf("no conversation has the id %q; 'gatehouse report --list' lists them", prefix)
	}
	return id, c.readErr
}

func (c *reportCommand) listConversations(ctx context.Context) error {
	project, err := c.env.resolveProject(c.project)
	if err != nil {
		return err
	}
	conversations := report.ListConversations(c.readRecords(c.log.ReadForward(ctx, audit.Query{Project: project, IsBrief: true})))
	if c.readErr != nil {
		return c.readErr
	}
	conversations = slices.DeleteFunc(conversations, func(v report.Conversation) bool { return !audit.IsAgentConversation(v.ID) })
	if len(conversations) == 0 && !c.asJSON {
		fmt.Fprintln(c.env.stderr, "No conversations.")
	}
	for _, conversation := range conversations {
		if !c.asJSON {
			c.printConversation(conversation)
		} else if err := writeJSONLine(c.out, conversation); err != nil {
			return err
		}
	}
	return nil
}
