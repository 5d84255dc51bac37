package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis/facts"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/digest"
	"example.com/gatehouse/internal/text/strictjson"
)

// defaultHookTimeout is well below the timeout that coding agents apply to their own hooks.
const defaultHookTimeout = 5 * time.Second

// A compiledHook is a hook of a [compiledPolicy].
type compiledHook struct {
	gate.Hook
	// isBuiltin is set for a hook that changes no file, and takes time linear in its input.
	isBuiltin bool
}

// run runs f under the timeout of h. Only a hook that can block needs its own goroutine.
func (h compiledHook) run[T any](ctx context.Context, f func(context.Context) (T, error)) (T, error) {
	timeout := cmp.Or(h.Timeout, defaultHookTimeout)
	if h.isBuiltin {
		return runWithDeadline(ctx, timeout, f)
	}
	return runWithTimeout(ctx, timeout, f)
}

func validateHook(h gate.Hook) error {
	switch {
	case h.Name == "":
		return errors.New("a hook has no name")
	case h.Pre == nil && h.Post == nil:
		return fmt.Errorf("the hook %s has neither Pre nor Post", h.Name)
	case h.OnError != gate.SkipOnError && h.OnError != gate.BlockOnError:
		return fmt.Errorf("the hook %s must set OnError to skip or block", h.Name)
	case h.Timeout < 0:
		return fmt.Errorf("the hook %s has a negative timeout", h.Name)
	}
	return nil
}

func newHookFailure(h compiledHook, err error) gate.Finding {
	if h.OnError == gate.SkipOnError {
		return newFailureFinding(stageHooks, RuleHookFailed, gate.Allow, "the "+h.Name+" hook failed and was skipped", err)
	}
	return newFailureFinding(stageHooks, RuleHookFailed, gate.Deny, "the "+h.Name+" hook failed", err)
}

// runPreHooks runs the pre hooks until the call is denied. Input that a hook
// changes is analyzed and inspected again.
func (c *callState) runPreHooks(ctx context.Context) {
	d := c.decision
	var hookFindings []gate.Finding // kept apart, because a rewrite discards d.Findings
	for _, h := range c.policy.hooks {
		if h.Pre == nil {
			continue
		}
		if d.Verdict == gate.Deny || findStrictestVerdict(hookFindings) == gate.Deny {
			break
		}
		reply, err := runPreHook(ctx, h, c.subject)
		if !h.isBuiltin {
			c.analyzer.GitCache = new(facts.GitCache)
		}
		switch {
		case err != nil:
			hookFindings = append(hookFindings, newHookFailure(h, err))
			continue
		case reply.Action == gate.Block:
			hookFindings = append(hookFindings, gate.Finding{
				Inspector: stageHooks, Rule: RuleHookBlocked, Verdict: gate.Deny, Level: gate.Moderate, Confidence: 1,
				Reason: "the " + h.Name + " hook blocked it: " + cmp.Or(reply.Reason, "it gave no reason"),
			})
		case reply.Action == gate.RequireApproval:
			hookFindings = append(hookFindings, gate.Finding{
				Inspector: stageHooks, Rule: RuleHookAsked, Verdict: gate.Ask, Level: gate.Moderate, Confidence: 1,
				Reason: "the " + h.Name + " hook asks: " + cmp.Or(reply.Reason, "it gave no reason"),
			})
		case reply.Action == gate.Modify:
			call := c.Call
			call.Input = reply.Input
			c.analyze(call)
			c.observe(ctx)
			c.inspect(ctx)
		case reply.Reason == "":
			continue
		}
		d.Hooks = append(d.Hooks, gate.HookEvent{Hook: h.Name, Action: reply.Action, Reason: reply.Reason})
	}
	if c.NoRewrite && d.Rewritten() {
		hookFindings = append(hookFindings, gate.Finding{
			Inspector: stageHooks, Rule: RuleNoRewrite, Verdict: gate.Deny, Level: gate.Safe, Confidence: 1,
			Reason: "a hook changed the input, and this agent cannot apply the change",
			Advice: fmt.Sprintf("Make the call again with the changed input: %.1000s", redact.JSON(d.Input)),
		})
	}
	if len(hookFindings) > 0 {
		addFindings(d, hookFindings...)
	}
}

func runPreHook(ctx context.Context, h compiledHook, s *gate.Subject) (gate.PreReply, error) {
	return h.run(ctx, func(ctx context.Context) (gate.PreReply, error) {
		// A hook that writes into its input must not change what was inspected.
		subjectCopy := *s
		subjectCopy.Call.Input = bytes.Clone(s.Call.Input)
		reply, err := h.Pre(ctx, &subjectCopy)
		if err != nil {
			return reply, err
		}
		switch reply.Action {
		case "", gate.Pass:
			reply.Action = gate.Pass
		case gate.Block, gate.RequireApproval:
		case gate.Modify:
			reply.Input = bytes.Clone(reply.Input)
			if err := strictjson.ValidateInput(reply.Input); err != nil {
				return reply, fmt.Errorf("its new input is %w", err)
			}
			if digest.CanonicalJSON(reply.Input) == digest.CanonicalJSON(s.Call.Input) {
				return gate.PreReply{Action: gate.Pass}, nil
			}
		default:
			return reply, fmt.Errorf("its action %.40q is not allow, ask, block or modify", reply.Action)
		}
		return reply, nil
	})
}

// runPostHooks runs the post hooks over a review's output.
func runPostHooks(ctx context.Context, hooks []compiledHook, review *gate.Review) {
	for _, h := range hooks {
		if h.Post == nil || review.Withheld {
			continue
		}
		reply, err := runPostHook(ctx, h, review.Call, review.Output)
		switch {
		case err != nil:
			addReviewFinding(review, newHookFailure(h, err))
			continue
		case reply.Action == gate.Modify:
			// A hook can report a failure, and cannot hide one.
			reply.Output.Failed = reply.Output.Failed || review.Output.Failed
			review.Output, review.Changed = reply.Output, true
		case reply.Reason == "":
			continue
		}
		review.Hooks = append(review.Hooks, gate.HookEvent{Hook: h.Name, Action: reply.Action, Reason: reply.Reason})
	}
}

func runPostHook(ctx context.Context, h compiledHook, call gate.Call, out gate.Output) (gate.PostReply, error) {
	return h.run(ctx, func(ctx context.Context) (gate.PostReply, error) {
		reply, err := h.Post(ctx, call, out)
		switch {
		case err != nil:
		case reply.Action == "", reply.Action == gate.Pass:
			reply.Action = gate.Pass
		case reply.Action != gate.Modify:
			err = fmt.Errorf("its action %.40q is not allow or modify", reply.Action)
		case len(reply.Output.Data) > 0 && !json.Valid(reply.Output.Data):
			err = errors.New("its new data is not valid JSON")
		}
		return reply, err
	})
}
