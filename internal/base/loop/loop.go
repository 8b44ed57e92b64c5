// Package loop has the parts that background loops share.
package loop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

// FailureLog logs when a loop starts failing and when it works again, and not
// every time in between. It is not safe for concurrent use.
type FailureLog struct {
	Log *slog.Logger
	// Doing is what the loop does, such as "reading due sends from Postgres".
	Doing string

	failing bool
}

// Observe takes the result of one round. It logs nothing during shutdown.
func (f *FailureLog) Observe(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && !f.failing:
		f.Log.Warn(f.Doing+" is failing and will keep trying; nothing queued is lost", "error", err)
	case err == nil && f.failing:
		f.Log.Info(f.Doing + " works again")
	}
	f.failing = err != nil
}

// Pause waits for d, and reports whether ctx is still live.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Signal sends on a channel of capacity one without blocking. Signals that
// arrive before the first is received merge into it.
func Signal(flag chan<- struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}

// Guard runs work, and turns a panic in it into an error with the stack, so
// that the work fails and the process lives on.
func Guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

// Rest waits for as long as some work took, so that the work takes half of what it uses at most. It reports whether ctx is still live.
func Rest(ctx context.Context, workBegan time.Time) bool { return Pause(ctx, time.Since(workBegan)) }

// TakeTurns gives each listed id a turn, round after round, until none has more to do.
// A round goes on after a failure, and is then the last.
func TakeTurns(ctx context.Context, list func(context.Context) ([]string, error), turn func(context.Context, string) (more bool, err error)) error {
	for busy := true; busy; {
		ids, err := list(ctx)
		if err != nil {
			return fmt.Errorf("listing what is to be done: %w", err)
		}
		busy = false
		var failures []error
		for _, id := range ids {
			more, err := turn(ctx, id)
			if err != nil {
				failures = append(failures, fmt.Errorf("running %s: %w", id, err))
			}
			busy = busy || more
		}
		if failures != nil {
			return errors.Join(failures...)
		}
	}
	return nil
}
