package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/text/escape"
)

func newLogVerifyCommand(env *environment) *cobra.Command {
	var options audit.VerifyOptions
	var anchor string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no record was edited, removed or truncated",
		Long: `Verify follows the log's hash chain from its first record to its last. It exits 0
if the log is intact, and 1 if it is not.

Whoever can write the log can also forge a whole new chain. Keep the anchor that
verify prints on another machine, and pass it to a later run to rule that out.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := env.openAuditLog()
			if err != nil {
				return err
			}
			if options.Anchor, err = parseAnchor(anchor); err != nil {
				return err
			}
			var clearProgress func()
			options.Progress, clearProgress = env.startProgress("Verifying the log")
			report, err := log.Verify(cmd.Context(), options)
			if clearProgress(); err != nil {
				return err
			}
			if asJSON {
				err = writeJSONLine(env.stdout, report)
			} else {
				env.printLogReport(report, options.From)
			}
			if err == nil && len(report.Problems) > 0 {
				return exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&anchor, "anchor", "", "require the record that an earlier run printed, as `NUMBER:HASH`")
	cmd.Flags().Int64Var(&options.From, "from", 0, "ignore problems before the record with this `number`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func parseAnchor(text string) (audit.Link, error) {
	if text == "" {
		return audit.Link{}, nil
	}
	number, hash, _ := strings.Cut(text, ":")
	seq, err := strconv.ParseInt(number, 10, 64)
	if err != nil || seq < 1 || hash == "" {
		return audit.Link{}, fmt.Errorf("--anchor is %q; give the NUMBER:HASH that 'gatehouse log verify' printed", text)
	}
	return audit.Link{Seq: seq, Hash: hash}, nil
}

func (env *environment) printLogReport(report audit.Report, firstSeq int64) {
	for _, problem := range report.Problems {
		fmt.Fprintln(env.stdout, escape.Line(problem.String()))
	}
	switch problemCount := len(report.Problems) + report.OmittedProblems; {
	case problemCount > 0:
		fmt.Fprintf(env.stdout, "%s Records: %d. Problems: %d.\n", env.applyStyle(red, "The log is damaged."), report.Records, problemCount)
	case report.Records == 0:
		fmt.Fprintln(env.stdout, "There is no log in", escape.Line(audit.Dir(env.home)))
	default:
		summary := "The log is intact."
		if firstSeq > 1 {
			summary = fmt.Sprintf("The log is intact from record %d on.", firstSeq)
		}
		fmt.Fprintf(env.stdout, "%s Records: %d.\nAnchor: %s\n", env.applyStyle(green, summary), report.Records, escape.Line(report.Last.String()))
	}
	if report.Expired > 0 {
		fmt.Fprintf(env.stdout, "Records up to %d were removed under audit.retention.\n", report.Expired)
	}
}
