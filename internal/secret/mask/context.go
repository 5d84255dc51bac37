package mask

import "context"

type loaderKey struct{}

// NewContext returns a context that carries the function that loads the masker of a call, for the
// checks that send its text to a model.
func NewContext(ctx context.Context, loadMasker func() (*Masker, error)) context.Context {
	return context.WithValue(ctx, loaderKey{}, loadMasker)
}

// LoadFromContext returns the masker of ctx, or one that knows no secret if ctx has none.
func LoadFromContext(ctx context.Context) (*Masker, error) {
	if loadMasker, ok := ctx.Value(loaderKey{}).(func() (*Masker, error)); ok {
		return loadMasker()
	}
	return New(nil), nil
}
