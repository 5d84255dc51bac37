package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A timeoutError reports that a step did not finish within the given duration.
type timeoutError time.Duration

func (t timeoutError) Error() string { return fmt.Sprintf("no answer within %s", time.Duration(t)) }

// errGoexit reports a call of runtime.Goexit.
var errGoexit = errors.New("its goroutine exited without a result")

// runWithRecover runs f, and turns a panic into an error.
func runWithRecover[T any](f func() (T, error)) (result T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}

// runWithDeadline is like runWithRecover, for an f that returns when its context ends.
func runWithDeadline[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()
	result, err := runWithRecover(func() (T, error) { return f(ctx) })
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

// runWithTimeout is like runWithRecover, and returns at the timeout even if f does not.
// f may then still be running, so it must not write to memory that the caller reads.
func runWithTimeout[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: errGoexit}
		defer func() { done <- o }()
		o.result, o.err = runWithRecover(func() (T, error) { return f(ctx) })
	}()
	var o outcome
	select {
	case o = <-done:
		if o.err != nil && ctx.Err() != nil {
			o.err = context.Cause(ctx)
		}
	case <-ctx.Done():
		o.err = context.Cause(ctx)
	}
	return o.result, o.err
}
