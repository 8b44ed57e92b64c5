package queue

import (
	"context"
	"log/slog"
	"time"
)

// outage logs when a loop starts failing and when it works again, and not
// every time in between. It belongs to one goroutine.
type outage struct {
	log     *slog.Logger
	loop    string
	failing bool
}

func (o *outage) observe(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && !o.failing:
		o.log.Warn(o.loop+" is failing and will keep trying; nothing owed is lost", "error", err)
	case err == nil && o.failing:
		o.log.Info(o.loop + " works again")
	}
	o.failing = err != nil
}

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// signal sets a flag held in a channel of capacity one.
func signal(flag chan<- struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}
