package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/gatehouse/gate"
	"example.com/gatehouse/internal/policy/configdir"
	"example.com/gatehouse/internal/secret/known"
	"example.com/gatehouse/internal/secret/mask"
)

// LoadMasker returns the masker for the output of call.
func (e *Engine) LoadMasker(ctx context.Context, call gate.Call) (*mask.Masker, error) {
	p, err := e.loadPolicy(call)
	if err != nil {
		return nil, err
	}
	masker, err := e.loadMasker(ctx, p, p.analyzer.ComputeEffects(call))
	if err != nil {
		return nil, err
	}
	return masker, nil
}

// loadMasker returns a masker for the secrets that the call s could disclose or, with an error,
// for those that could be read. It knows none for a remote caller, who could otherwise test
// guesses against this machine's secrets.
func (e *Engine) loadMasker(ctx context.Context, p *compiledPolicy, s *gate.Subject) (*mask.Masker, error) {
	if e.options.Remote {
		return mask.New(nil), nil
	}
	sources := p.analyzer.FindSecretSources(ctx, s)
	if sources.Environ = e.options.Environ; sources.Environ == nil {
		sources.Environ = os.Environ()
	}
	if e.options.InMemory {
		sources.Memory = &e.secretIndexes
	} else {
		sources.StateDir = configdir.State(e.options.Home)
	}
	secrets, err := known.Load(sources)
	if err != nil {
		err = fmt.Errorf("load the known secrets: %w", err)
	}
	cached := e.lastMasker.Load()
	if cached == nil || !slices.Equal(cached.secrets, secrets) {
		cached = &cachedMasker{secrets, mask.New(secrets)}
		e.lastMasker.Store(cached)
	}
	return cached.masker, err
}

// A cachedMasker is a masker and the secrets from which it was built.
type cachedMasker struct {
	secrets []known.Secret
	masker  *mask.Masker
}

// getMaskingNotice returns the explanation of placeholders, if the model will see one in the
// output of review. The tool may have inserted them, as the sandbox does.
func getMaskingNotice(review *gate.Review) string {
	out := review.Output
	if review.Unapplied || !strings.Contains(out.Text, mask.PlaceholderPrefix) && !strings.Contains(string(out.Data), mask.PlaceholderPrefix) {
		return ""
	}
	return mask.Notice
}
