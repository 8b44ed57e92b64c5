package admit

import (
	"cmp"
	"context"
)

type stoppingKey struct{}

// WithStopping gives a server's requests a context that ends when it begins to shut down.
func WithStopping(ctx, stopping context.Context) context.Context {
	return context.WithValue(ctx, stoppingKey{}, stopping)
}

// Idle gives back the request's budget while it waits, and then takes its turn again. The
// wait's context also ends at shutdown, which would otherwise be held up by it, and with the caller's access.
func (e *Exchange) Idle(ctx context.Context, wait func(context.Context) error) (err error) {
	e.reply.Release()
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	if stopping, ok := ctx.Value(stoppingKey{}).(context.Context); ok {
		defer context.AfterFunc(stopping, cancel)()
	}
	refusal := make(chan error, 1)
	go func() {
		refusal <- e.checkWhileIdle(waiting)
		cancel()
	}()
	err = wait(waiting)
	cancel()
	if err := cmp.Or(<-refusal, err); err != nil {
		return err
	}
	e.reply, err = take(ctx, e.gate.replies, e.who, e.expected)
	return err
}
