package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/engine"
	"example.com/gatehouse/internal/engine/backend"
	"example.com/gatehouse/internal/state/audit"
	"example.com/gatehouse/internal/text/escape"
	"example.com/gatehouse/internal/text/strictjson"
)

// shellTool is the default tool name for a command.
const shellTool = "Bash"

// callFlags describe the call that explain or check evaluates.
type callFlags struct {
	profile, cwd, tool, input, role, policy string
}

func (f *callFlags) registerFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.profile, "profile", "", "evaluate under `standard` or strict, instead of the policy's profile")
	flags.StringVar(&f.cwd, "cwd", "", "the `directory` in which the call would run (default: the working directory)")
	flags.StringVar(&f.tool, "tool", "", "evaluate a call to the tool with this `name`, given with --input")
	flags.StringVar(&f.input, "input", "", "the tool's input as `JSON`, or - to read it from stdin")
	flags.StringVar(&f.role, "role", "", "evaluate for a caller with this `role`: owner, collaborator, guest or your own")
	flags.StringVar(&f.policy, "policy", "", "use this policy `file` alone, instead of the default layers")
	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagDirname("cwd")
	_ = cmd.RegisterFlagCompletionFunc("profile", newFixedCompleter(string(gate.Standard), string(gate.Strict)))
	_ = cmd.RegisterFlagCompletionFunc("role", newFixedCompleter(string(gate.Owner), string(gate.Collaborator), string(gate.Guest)))
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; put the command in quotes, or see '%s --help'", err, cmd.CommandPath())
	})
}

func newFixedCompleter(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// A dryRunEvaluator evaluates calls without side effects.
type dryRunEvaluator struct {
	*engine.Engine
	// baseCall holds the default caller and directory.
	baseCall gate.Call
	// isDirHypothetical is set if --cwd chose the directory, which then need not exist.
	isDirHypothetical bool
}

func (f *callFlags) newEvaluator(env *environment) (dryRunEvaluator, error) {
	e, err := engine.New(engine.Options{
		Home: env.home, Profile: gate.Profile(f.profile), PolicyFile: f.policy, Backends: backend.Clients{},
		Record: func(context.Context, audit.Record) error { return nil },
	})
	if err != nil {
		return dryRunEvaluator{}, err
	}
	p := dryRunEvaluator{e, gate.Call{Caller: gate.Caller{Role: gate.Role(f.role)}, Dir: resolvePath(env.dir, f.cwd)}, f.cwd != ""}
	if env.dirErr != nil && !filepath.IsAbs(p.baseCall.Dir) {
		_ = e.Close() // nothing was written
		return dryRunEvaluator{}, fmt.Errorf("%w; give --cwd an absolute path", env.dirErr)
	}
	if info, err := os.Stat(p.baseCall.Dir); f.cwd != "" && (err != nil || !info.IsDir()) {
		fmt.Fprintf(env.stderr, "There is no directory %s, so the call is evaluated as if it were empty.\n", escape.Line(p.baseCall.Dir))
	}
	return p, p.validateRole(p.baseCall.Caller.Role, "")
}

// validateRole returns an error if role is neither empty nor defined by the policy of cwd.
func (p dryRunEvaluator) validateRole(role gate.Role, cwd string) error {
	if role == "" {
		return nil
	}
	// An invalid policy is reported later, as a denial.
	if policy, err := p.Policy(gate.Call{Dir: resolvePath(p.baseCall.Dir, cwd)}); err == nil && !slices.Contains(policy.RoleNames(), role) {
		return fmt.Errorf("the role %q is not one of %v", role, policy.RoleNames())
	}
	return nil
}

// resolvePath resolves path relative to dir.
func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (p dryRunEvaluator) evaluateCall(ctx context.Context, tool string, input json.RawMessage, cwd string) *gate.Decision {
	call := p.baseCall
	call.Tool, call.Input, call.Dir = tool, input, resolvePath(call.Dir, cwd)
	return p.Check(ctx, engine.Query{Call: call, DryRun: true, IsDirHypothetical: p.isDirHypothetical || cwd != ""})
}

func (p dryRunEvaluator) evaluateCommand(ctx context.Context, tool, command, cwd string) *gate.Decision {
	if !utf8.ValidString(command) {
		return p.Refuse(ctx, p.baseCall, errors.New("the command is not valid UTF-8"))
	}
	input, _ := json.Marshal(map[string]string{"command": command}) // strings always marshal
	return p.evaluateCall(ctx, tool, input, cwd)
}

// evaluateArgs evaluates the single call that the flags and args describe.
func (f *callFlags) evaluateArgs(ctx context.Context, env *environment, args []string) (*gate.Decision, error) {
	text := f.input
	switch {
	case (f.tool == "") != (f.input == ""):
		return nil, errors.New(`--tool and --input go together, as in --tool Read --input '{"file_path": ".env"}'`)
	case f.tool != "" && len(args) > 0:
		return nil, errors.New("give a command, or --tool with --input, but not both")
	case f.tool == "" && len(args) != 1:
		return nil, errors.New("give one command, in quotes, or --tool with --input")
	case f.tool == "":
		text = args[0]
	}
	if text == "-" {
		data, err := io.ReadAll(io.LimitReader(decodeBOM(env.stdin), strictjson.MaxSize+1))
		if err != nil {
			return nil, fmt.Errorf("read stdin: %w", err)
		}
		text = string(data)
	}
	p, err := f.newEvaluator(env)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if f.tool != "" {
		return p.evaluateCall(ctx, f.tool, json.RawMessage(text), ""), nil
	}
	return p.evaluateCommand(ctx, shellTool, text, ""), nil
}

func newCheckCommand(env *environment) *cobra.Command {
	var flags callFlags
	var asJSON, isBatch bool
	cmd := &cobra.Command{
		Use:   "check [flags] COMMAND",
		Short: "Evaluate a command for a script: exit 0 allow, 3 ask, 4 deny",
		Long: `Check evaluates a command without running it, and records nothing. It exits
with 0 for allow, 3 for ask, 4 for deny, and 1 for a usage error. A COMMAND
of - is read from stdin.

With --batch it reads JSON Lines from the files named, or from stdin, and
prints a line of JSON for each. A line has "command", or "tool" and
"input", and may have "id", "cwd" and "role". The exit status is the
strictest verdict's.`,
		Example: `  gatehouse check 'git push --force' || echo 'not without approval'
  gatehouse check --json --role guest --tool read_file --input '{"path": ".env"}'
  gatehouse check --batch commands.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if isBatch {
				return checkBatch(cmd.Context(), env, &flags, args)
			}
			d, err := flags.evaluateArgs(cmd.Context(), env, args)
			if err != nil {
				return err
			}
			if asJSON {
				err = writeJSONLine(env.stdout, newVerdictReport(d))
			} else {
				_, err = fmt.Fprintln(env.stdout, escape.Block(formatVerdict(d)))
			}
			return cmp.Or(err, toExitStatus(d.Verdict))
		},
	}
	flags.registerFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the decision as JSON")
	cmd.Flags().BoolVar(&isBatch, "batch", false, "evaluate JSON Lines from files or stdin")
	cmd.MarkFlagsMutuallyExclusive("batch", "tool")
	cmd.MarkFlagsMutuallyExclusive("batch", "input")
	return cmd
}

// formatVerdict returns the decision's message, always prefixed by the verdict.
func formatVerdict(d *gate.Decision) string {
	message := d.Message()
	if d.Allowed() && message != "" {
		return string(gate.Allow) + "\n" + message
	}
	return cmp.Or(message, string(d.Verdict))
}

func toExitStatus(verdict gate.Verdict) error {
	switch verdict {
	case gate.Allow:
		return nil
	case gate.Deny:
		return exitStatus(4)
	}
	return exitStatus(3)
}

// A verdictReport is the JSON output of check for one decision.
type verdictReport struct {
	// ID and Line correlate a batch result with its input line.
	ID         json.RawMessage `json:"id,omitempty"`
	Line       int             `json:"line,omitempty"`
	Verdict    gate.Verdict    `json:"verdict"`
	Level      gate.Level      `json:"level"`
	Message    string          `json:"message,omitempty"`
	Findings   []gate.Finding  `json:"findings"`
	Suppressed []gate.Finding  `json:"lifted,omitempty"`
	Effects    effect.List     `json:"effects"`
	Facts      effect.Facts    `json:"facts,omitzero"`
	Role       gate.Role       `json:"role,omitempty"`
	Policy     string          `json:"policy,omitempty"`
	// Input is set only if a hook rewrote it.
	Input    json.RawMessage  `json:"input,omitempty"`
	Hooks    []gate.HookEvent `json:"hooks,omitempty"`
	Approval *gate.Approval   `json:"approval,omitempty"`
}

func newVerdictReport(d *gate.Decision) verdictReport {
	r := verdictReport{
		Verdict: d.Verdict, Level: d.Level, Message: d.Message(), Suppressed: d.Suppressed, Facts: d.Facts,
		Findings: append([]gate.Finding{}, d.Findings...), Effects: append(effect.List{}, d.Effects...),
		Role: d.Role, Policy: d.PolicyHash, Hooks: d.Hooks, Approval: d.Approval,
	}
	if d.Rewritten() {
		r.Input = d.Input
	}
	return r
}

// writeJSONLine also escapes the invisible characters that JSON allows, because w may be a terminal.
func writeJSONLine[T any](w io.Writer, value T) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(append(escape.JSON(bytes.TrimSpace(line.Bytes())), '\n'))
	return err
}
