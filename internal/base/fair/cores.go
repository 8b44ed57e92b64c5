package fair

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// Up to quickBytes are scanned in less time than it takes to wait for a core.
	quickBytes = 16 << 10
	// Work that is shorter than this needs no rest.
	quickWork = time.Millisecond
)

// These are global because the cores are the whole process's. Running work cannot be
// interrupted, so accounts whose work is slow queue apart, and quick work never waits for it.
var (
	quickCores = New(Limits{Capacity: runtime.GOMAXPROCS(0) + 1})
	slowCores  = New(Limits{Capacity: runtime.GOMAXPROCS(0)})
)

// latestUse is the account that last came for the cores, and since when.
var latestUse atomic.Pointer[use]

type use struct {
	account string
	since   time.Time
}

// noteUse reports whether another account has come for the cores within a second.
func noteUse(account string) (shared bool) {
	latest := latestUse.Load()
	if latest == nil || latest.account != account {
		latestUse.Store(&use{account, time.Now()})
		return true
	}
	return time.Since(latest.since) < time.Second
}

// Compute runs work that keeps a core busy. An account gets about half of the
// cores at most. While other accounts are active, its place then rests for as long
// as the work took, which leaves room for what the same requests cost in I/O and
// garbage collection. work must not wait for anything, another Compute included.
func Compute(ctx context.Context, account string, work func() error) error {
	core, err := takeCore(ctx, account)
	if err != nil {
		return fmt.Errorf("waiting for a core: %w", err)
	}
	shared, began := noteUse(account), time.Now()
	defer func() {
		took := time.Since(began)
		noteLength(account, took)
		if shared && took > quickWork {
			time.AfterFunc(took, core.Release)
		} else {
			core.Release()
		}
	}()
	return work()
}

func takeCore(ctx context.Context, account string) (Grant, error) {
	if !isSlow(account) {
		core, err := quickCores.Acquire(ctx, account, 1)
		// A burst is all in the queue before the first of it has shown that it is slow.
		if err != nil || !isSlow(account) {
			return core, err
		}
		core.Release()
	}
	return slowCores.Acquire(ctx, account, 1)
}

// Scan is Compute for work that passes over a text of the given size. It runs at once if that is short.
func Scan(ctx context.Context, account string, size int, work func() error) error {
	if size > quickBytes {
		return Compute(ctx, account, work)
	}
	noteUse(account)
	return work()
}
