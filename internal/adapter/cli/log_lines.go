package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/engine"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/text/escape"
)

const (
	// shortIDLength is an ID prefix length that distinguishes millions of records.
	shortIDLength = 10
	// maxSummaryLength limits a record to about one line. "log show" prints it in full.
	maxSummaryLength = 100
)

func (l *logCommand) printEntry(e *audit.Entry) error {
	switch {
	case l.egress:
		return l.printEgress(&e.Record)
	case l.asJSON:
		_, err := fmt.Fprintf(l.out, "%s\n", formatEntryJSON(e, l.outcomes))
		return err
	}
	text := escape.Truncate(escape.Line(summarizeRecord(&e.Record)), maxSummaryLength)
	if rule := findDecidingRule(&e.Record); rule != "" {
		text += " " + l.env.applyStyle(faint, "["+escape.Line(rule)+"]")
	}
	_, err := fmt.Fprintln(l.out, l.formatLinePrefix(&e.Record), text)
	return err
}

// formatEntryJSON returns the stored line of e, with the outcome added to a decision.
func formatEntryJSON(e *audit.Entry, outcomes audit.Outcomes) []byte {
	line := e.Line
	if e.Event == audit.EventDecision && e.Outcome == "" {
		line, _ = sjson.SetBytes(line, "outcome", string(outcomes.Resolve(&e.Record))) // the path is a constant
	}
	return escape.JSON(line)
}

func abbreviateID(id string) string { return escape.Line(id[:min(len(id), shortIDLength)]) }

func formatOutcome(outcome gate.Outcome) string {
	return escape.Line(strings.ReplaceAll(string(outcome), "_", " "))
}

// formatLinePrefix formats the leading columns of each line: ID, time, outcome and verdict.
func (l *logCommand) formatLinePrefix(r *audit.Record) string {
	label, labelStyle := classifyRecord(r)
	outcome := r.Outcome
	if r.Event == audit.EventDecision {
		outcome = l.outcomes.Resolve(r)
	}
	return fmt.Sprintf("%s %s %-10s %s",
		l.env.applyStyle(faint, abbreviateID(r.ID)), r.Time.Local().Format(time.DateTime), formatOutcome(outcome),
		l.env.applyStyle(labelStyle, fmt.Sprintf("%-6s", label)))
}

func classifyRecord(r *audit.Record) (string, style) {
	switch {
	case r.Event == audit.EventDamage:
		return "damage", red
	case r.Event == audit.EventResult && len(r.Findings) > 0:
		return "result", yellow
	case r.Event == audit.EventResult:
		return "result", faint
	case r.Event == audit.EventAnswer:
		return "answer", bold
	case r.Event == audit.EventOutcome:
		return "outcome", faint
	case r.Verdict == gate.Deny:
		return "deny", red
	case r.Verdict != gate.Allow:
		return "ask", yellow
	case r.IsWarning():
		return "warn", yellow
	}
	return "allow", green
}

func summarizeRecord(r *audit.Record) string {
	if r.Event == audit.EventDamage {
		return r.Note
	}
	if r.Event == audit.EventOutcome {
		return r.Tool + ": decision " + r.DecisionID
	}
	command := r.Command
	if r.Event == audit.EventResult { // review records have no Command, since the call is not analyzed again
		command = gjson.GetBytes(r.Input, "command").Str
	}
	text := r.Tool + ": " + cmp.Or(command, unescapeVisibleJSON(string(r.Input)))
	if !r.Caller.Local() {
		text = r.Caller.String() + " " + text
	}
	if r.Approval != nil && r.Approval.Answer != "" && r.Note == "" {
		text = "(" + summarizeAnswer(r.Approval) + ") " + text
	}
	if r.Note != "" {
		text = "(" + r.Note + ") " + text
	}
	return text
}

var jsonEscapeRegexp = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\.`) })

// unescapeVisibleJSON decodes the \uXXXX escapes in text that represent visible characters.
func unescapeVisibleJSON(text string) string {
	if !strings.Contains(text, `\u`) {
		return text
	}
	return jsonEscapeRegexp().ReplaceAllStringFunc(text, func(escapes string) string {
		var decoded string
		if json.Unmarshal([]byte(`"`+escapes+`"`), &decoded) != nil || strings.ContainsAny(decoded, "\"\\\uFFFD") || strings.ContainsFunc(decoded, escape.IsInvisible) {
			return escapes
		}
		return decoded
	})
}

func summarizeAnswer(a *gate.Approval) string {
	text := strings.ReplaceAll(cmp.Or(string(a.Answer), "pending"), "_", " ")
	if a.By != "" {
		text += " by " + a.By
	}
	return text
}

func findDecidingRule(r *audit.Record) string {
	if len(r.Findings) == 0 || r.Findings[0].Verdict == gate.Allow && !r.Findings[0].Warning() {
		return ""
	}
	if isQueued := r.Approval != nil && r.Approval.Answer == ""; isQueued && len(r.Findings) > 1 && r.Findings[0].Rule == engine.RuleNotApproved {
		return r.Findings[1].Rule // the rule that asked, in an unattended run
	}
	return r.Findings[0].Rule
}

// An egressLine is one destination of one call.
type egressLine struct {
	ID      string       `json:"id"`
	Time    time.Time    `json:"time"`
	Caller  gate.Caller  `json:"caller"`
	Verdict gate.Verdict `json:"verdict"`
	Outcome gate.Outcome `json:"outcome"`
	audit.Destination
}

func (l *logCommand) printEgress(r *audit.Record) error {
	for _, d := range audit.Destinations(r.Effects, r.Facts) {
		var err error
		if l.asJSON {
			err = writeJSONLine(l.out, egressLine{r.ID, r.Time, r.Caller, r.Verdict, l.outcomes.Resolve(r), d})
		} else {
			_, err = fmt.Fprintln(l.out, l.formatLinePrefix(r), escape.Line(summarizeDestination(d)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func summarizeDestination(d audit.Destination) string {
	text := fmt.Sprintf("%-8s %-8s %s", d.Direction, d.Kind, cmp.Or(d.Host, "(unknown host)"))
	if d.Repository != "" {
		text += ":" + d.Repository
	}
	if d.Address != "" && d.Address != d.Host {
		text += " (" + escape.Truncate(d.Address, maxSummaryLength) + ")"
	}
	dataSources := slices.Clone(d.Files)
	for _, name := range d.Variables {
		dataSources = append(dataSources, "$"+name)
	}
	if len(dataSources) > 0 {
		text += " <- " + strings.Join(dataSources, ", ")
	}
	return text
}
