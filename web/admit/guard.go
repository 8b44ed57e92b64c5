package admit

import (
	"context"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
)

const (
	// checkLasts spares a request that did not wait for its turn a second look at its caller.
	checkLasts = time.Millisecond
	// checkEveryBytes is how much of a long reply goes out between two checks.
	checkEveryBytes = 256 << 10
	// checkEvery is the time between the checks of a request that is Idle.
	checkEvery = time.Second
)

// guard knows whether a request's caller still has their access.
type guard struct {
	// check is nil for a request that needs no access.
	check     func() error
	checkedAt time.Time
	// reads is false for a request that changes something, which may end its own caller's access.
	reads bool
	// unchecked counts the bytes that have been written since the last check.
	unchecked int
	// cutOff is why the reply was broken off, if it was.
	cutOff error
}

// Guard makes the request end with its caller's access, which has just been checked. check must
// read that from Postgres, so that it holds across processes. It runs again after the request
// has waited for its body or its turn, while it is Idle, and while a long reply is being read.
func (e *Exchange) Guard(r *http.Request, check func() error) {
	e.guard = guard{check: check, checkedAt: time.Now(), reads: r.Method == http.MethodGet}
}

// CheckAccess refuses a caller whose access has ended since the request began.
func (e *Exchange) CheckAccess() error {
	if e.guard.check == nil {
		return nil
	}
	err := e.guard.check()
	e.guard.checkedAt, e.guard.unchecked = time.Now(), 0
	return err
}

func (e *Exchange) checkAfterWaiting() error {
	if time.Since(e.guard.checkedAt) < checkLasts {
		return nil
	}
	return e.CheckAccess()
}

// checkBeforeWriting breaks the connection if access has ended, so that the part that was sent does not look whole.
func (e *Exchange) checkBeforeWriting(bytes int) error {
	g := &e.guard
	if g.cutOff == nil && g.reads && g.unchecked >= checkEveryBytes {
		g.cutOff = e.CheckAccess()
	}
	g.unchecked += bytes
	if g.cutOff != nil {
		_ = http.NewResponseController(e.ResponseWriter).SetWriteDeadline(time.Now()) // if it fails, the connection is gone already
	}
	return g.cutOff
}

// checkWhileIdle returns the refusal once access has ended, or nil when ctx does. All idle
// requests check at the same instants, so that their lookups share a few queries.
func (e *Exchange) checkWhileIdle(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(time.Now().Truncate(checkEvery).Add(checkEvery))):
		}
		// In an outage of Postgres it goes on waiting, and meets the error afterwards.
		if err := e.CheckAccess(); fault.Refuses(err) {
			return err
		}
	}
}
