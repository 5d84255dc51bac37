package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"example.com/gatehouse/effect"
	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/analysis"
	"example.com/gatehouse/internal/analysis/facts"
	"example.com/gatehouse/internal/analysis/toolcall"
	"example.com/gatehouse/internal/policy"
	"example.com/gatehouse/internal/secret/mask"
	"example.com/gatehouse/internal/secret/redact"
	"example.com/gatehouse/internal/text/pathname"
)

// stageSecrets is the inspector name of a finding about a placeholder.
const stageSecrets = "secrets"

// callSecrets holds the known secrets that one call could disclose, loaded on first use.
type callSecrets struct {
	getMasker func() *mask.Masker
	// loadErr is set once getMasker has returned a masker that may lack secrets.
	loadErr *error
}

func (e *Engine) newCallSecrets(ctx context.Context, p *compiledPolicy, s *gate.Subject) callSecrets {
	loadErr := new(error)
	return callSecrets{loadErr: loadErr, getMasker: sync.OnceValue(func() (masker *mask.Masker) {
		masker, *loadErr = e.loadMasker(ctx, p, s)
		return masker
	})}
}

// loadMasker is getMasker with its error.
func (secrets callSecrets) loadMasker() (*mask.Masker, error) {
	masker := secrets.getMasker()
	return masker, *secrets.loadErr
}

// observeSecrets adds the facts that depend on secret values.
func (c *callState) observeSecrets(ctx context.Context) error {
	isMaskingEnabled := slices.ContainsFunc(c.policy.hooks, func(h compiledHook) bool { return h.Name == policy.RedactSecrets })
	isOwner := c.decision.Role == gate.Owner
	err := c.analyzer.ObserveSecrets(ctx, c.subject, facts.SecretQuery{
		GetMasker: c.secrets.getMasker, MayReadDotenv: isOwner, IsOutputMasked: c.IsOutputMasked && isMaskingEnabled,
	})
	return errors.Join(err, *c.secrets.loadErr)
}

// collect adds to redactor every secret in the call s: those that it can detect itself, known
// values, the arguments that program tables declare secret, and text written to a secret file.
func (secrets callSecrets) collect(redactor *redact.Redactor, s *gate.Subject) {
	redactor.CollectSecretsFromCall(s.Command, s.Effects, s.Call.Input)
	texts := redactor.ListInputStrings()
	for i := range s.Effects {
		e := &s.Effects[i]
		// An argument from a script, or one that quotes divide, is not in the input.
		texts = append(texts, e.Argv...)
		redactor.AddConfirmedSecrets(e.SecretArgs...)
		redactor.CollectAssignedSecrets(e.Argv)
		if e.Kind != effect.Write || !isSecretData(e.Target.Name, s.Facts.ByEffect[e.ID]) {
			continue
		}
		if s.Kind == gate.ShellTool {
			redactor.CollectValues(e.Literal)
			continue
		}
		for _, text := range redactor.ListInputStrings() {
			if !strings.HasSuffix(text, e.Target.Name[strings.LastIndexByte(e.Target.Name, '/')+1:]) || strings.Contains(text, "\n") {
				redactor.CollectValues(text)
			}
		}
	}
	text := strings.Join(texts, "\n")
	redactor.CollectSQLPasswords(text)
	secrets.collectConfirmed(redactor, text)
	redactor.CollectHostSecrets(s.Effects)
}

// collectConfirmed adds to redactor the known secrets and vendors' tokens in text.
func (secrets callSecrets) collectConfirmed(redactor *redact.Redactor, text string) {
	for _, m := range secrets.getMasker().FindConfirmed(text) {
		redactor.AddConfirmedSecrets(text[m.Start:m.End])
	}
}

// isSecretData reports whether name is a secret file that holds data, and no code that an approver
// must read.
func isSecretData(name string, fact effect.Fact) bool {
	return fact.Class == effect.SecretFile ||
		fact.Class == "" && pathname.ClassifySecrecy(name) == pathname.Secret && !pathname.IsStartupFile(name) && !pathname.IsAgentConfig(name)
}

// redactUnchecked redacts findings about a call that was not checked in this process, and returns
// the redactor for their record. A finding may quote a secret that the call does not hold, such as
// one in a path that a program chose. p may be nil.
func (e *Engine) redactUnchecked(ctx context.Context, p *compiledPolicy, call gate.Call, findings []gate.Finding) redact.Redactor {
	if p == nil {
		p = &compiledPolicy{analyzer: analysis.Analyzer{Home: e.options.Home, Remote: e.options.Remote}}
	}
	// After a panic the record is still redacted by form.
	redactor, _ := runWithRecover(func() (redactor redact.Redactor, _ error) {
		s := p.analyzer.ComputeEffects(call)
		secrets := e.newCallSecrets(ctx, p, s)
		secrets.collect(&redactor, s)
		for _, f := range findings {
			secrets.collectConfirmed(&redactor, f.Reason+"\n"+f.Advice)
		}
		return redactor, nil
	})
	redactReasons(&redactor, findings, nil)
	return redactor
}

// maskRestoredInput returns the input of a file tool that ran with the secrets that
// [callState.restorePlaceholders] may have added masked again, for post hooks and the log.
func (e *Engine) maskRestoredInput(ctx context.Context, call gate.Call) []byte {
	if !isFileTool(toolcall.ClassifyTool(call.Tool)) && !isFileTool(call.Metadata.Kind) {
		return call.Input
	}
	masker, err := e.LoadMasker(ctx, call)
	if err != nil {
		return describeUnreadableInput(call.Input)
	}
	return masker.MaskJSON(call.Input)
}

// buildRedactedSubject returns a copy of the subject for a check that sends it to a model.
func (c *callState) buildRedactedSubject() *gate.Subject {
	var redactor redact.Redactor
	s := *c.subject
	c.secrets.collect(&redactor, &s)
	s.Call.Input, s.Command = redactor.RedactJSON(s.Call.Input), redactor.RedactText(s.Command)
	s.Effects = slices.Clone(s.Effects)
	for i := range s.Effects {
		e := &s.Effects[i]
		e.Target.Name, e.Target.Address, e.Location.Name = redactor.RedactText(e.Target.Name), redactor.RedactText(e.Target.Address), redactor.RedactText(e.Location.Name)
	}
	if recent, masker := s.Call.Recent, c.secrets.getMasker(); recent != nil {
		s.Call.Recent = func() ([]gate.Message, error) {
			messages, err := recent()
			messages = slices.Clone(messages)
			for i := range messages {
				messages[i].Text = masker.Mask(messages[i].Text)
			}
			return messages, err
		}
	}
	return &s
}
