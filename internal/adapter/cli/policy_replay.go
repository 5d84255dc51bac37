package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/engine"
	"example.com/gatehouse/internal/inspector"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/text/escape"
)

func newPolicyReplayCommand(env *environment) *cobra.Command {
	var asJSON bool
	var limit int
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Show which logged decisions a policy would change",
		Long: `Replay decides the logged calls again under FILE alone, newest first, from the
effects and facts that the log kept. It runs no tool, hook or model and does not
read the disk. Verdicts are compared as they were before anyone approved.`,
		Example: "  gatehouse policy replay draft.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := inspector.LoadPolicy(env.buildPolicyOptions(args)); err != nil {
				return escapeError(err)
			}
			if limit < 0 {
				return errors.New("--limit cannot be negative")
			}
			guard, err := engine.New(engine.Options{Home: env.home, PolicyFile: args[0]})
			if err != nil {
				return err
			}
			printChange := env.printChange
			summaryWriter := env.stdout
			if asJSON {
				printChange, summaryWriter = func(c verdictChange) error { return writeJSONLine(env.stdout, c) }, env.stderr
			}
			progress, clearProgress := env.startProgress("Replaying the log")
			entries := audit.New(audit.Dir(env.home)).ReadBackward(cmd.Context(), audit.Query{Event: audit.EventDecision, Progress: progress})
			counts, err := replayLog(cmd.Context(), entries, guard, limit, func(c verdictChange) error { clearProgress(); return printChange(c) })
			if clearProgress(); err == nil {
				fmt.Fprintln(summaryWriter, counts)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each change")
	cmd.Flags().IntVarP(&limit, "limit", "n", 0, "replay only the newest `N` decisions (default all)")
	return cmd
}

// A verdictChange is a logged decision whose verdict differs under the replayed policy.
type verdictChange struct {
	ID     string       `json:"id"`
	Time   time.Time    `json:"time"`
	Tool   string       `json:"tool"`
	Call   string       `json:"call"`
	Before gate.Verdict `json:"before"`
	After  gate.Verdict `json:"after"`
	// Rule is the rule that produced the stricter of the two verdicts.
	Rule string `json:"rule"`
	// Partial is set when the record is truncated.
	Partial bool `json:"partial,omitempty"`
}

type replayCounts struct{ replayedCount, stricterCount, looserCount, partialCount, unreadableCount int }

func (t replayCounts) String() string {
	text := fmt.Sprintf("%d of %d decisions would change: %d stricter, %d looser.", t.stricterCount+t.looserCount, t.replayedCount, t.stricterCount, t.looserCount)
	if t.partialCount > 0 {
		text += fmt.Sprintf(" Calls that the log holds only in part, whose replay may be wrong: %d.", t.partialCount)
	}
	if t.unreadableCount > 0 {
		text += fmt.Sprintf(" Lines of the log that could not be read: %d; see 'gatehouse log verify'.", t.unreadableCount)
	}
	return text
}

func replayLog(ctx context.Context, entries iter.Seq2[audit.Entry, error], guard *engine.Engine, limit int, printChange func(verdictChange) error) (replayCounts, error) {
	var counts replayCounts
	for entry, err := range entries {
		if _, isCorrupt := errors.AsType[*audit.LineError](err); isCorrupt {
			counts.unreadableCount++
			continue
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return counts, err
		}
		recordedDecision := entry.ToDecision()
		oldFinding, newFinding := findStrictestFinding(recordedDecision), findStrictestFinding(guard.Replay(ctx, recordedDecision))
		change := verdictChange{
			ID: entry.ID, Time: entry.Time, Tool: entry.Tool, Call: cmp.Or(entry.Command, string(entry.Input)),
			Before: oldFinding.Verdict, After: newFinding.Verdict, Partial: entry.Truncated || entry.InputTruncation != nil,
		}
		if change.Partial {
			counts.partialCount++
		}
		if oldFinding.Verdict != newFinding.Verdict {
			if oldFinding.Verdict.Stricter(newFinding.Verdict) == newFinding.Verdict {
				change.Rule = newFinding.Rule
				counts.stricterCount++
			} else {
				change.Rule = oldFinding.Rule
				counts.looserCount++
			}
			if err := printChange(change); err != nil {
				return counts, err
			}
		}
		if counts.replayedCount++; counts.replayedCount == limit {
			break
		}
	}
	return counts, nil
}

// findStrictestFinding returns the finding that determined the verdict of d before any
// approval.
func findStrictestFinding(d *gate.Decision) gate.Finding {
	strictest := gate.Finding{Verdict: gate.Allow}
	for _, f := range d.Findings {
		if f.Rule == engine.RuleNotApproved {
			continue
		}
		if verdict := strictest.Verdict.Stricter(f.Verdict); verdict != strictest.Verdict {
			strictest, strictest.Verdict = f, verdict
		}
	}
	return strictest
}

// replayCallWidth keeps a change on one line of a wide terminal.
const replayCallWidth = 60

func (env *environment) printChange(c verdictChange) error {
	_, err := fmt.Fprintln(env.stdout, escape.Line(fmt.Sprintf("%s  %s  %-5s -> %-5s  %s: %s [%s]",
		c.ID, c.Time.Local().Format(time.DateTime), c.Before, c.After, c.Tool, escape.Truncate(c.Call, replayCallWidth), c.Rule)))
	return err
}
