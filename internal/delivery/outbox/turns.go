package outbox

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/platform/tracing"
)

// Each account's rows are published in a turn of their own, which may outlast its round. An account
// has one turn at a time, which keeps its order. So one whose events are costly holds up only itself.

const (
	// patience is how long a turn goes on to further rows. The rest are read again.
	patience = time.Second
	// The most that all turns hold together.
	rowsInHand  = 4 * roundRows
	bytesInHand = 4 * roundBytes
)

type size struct{ rows, bytes int }

// turn is some of one account's rows, from their read until they are settled.
type turn struct {
	owner  owner
	events []publish.Event
	// spans has one for each event, or none.
	spans []tracing.Publish
	bytes int
	// epoch is that of the server when the turn began.
	epoch int64
	// late is true once a round has stopped waiting for it.
	late   bool
	cancel context.CancelFunc

	// These are set when it ends. There may be fewer results than events.
	results []publish.Result
	panic   error
}

// turns is used by the Drainer's goroutine alone.
type turns struct {
	// running is by the account's name in the rows.
	running map[string]*turn
	ended   chan *turn
}

func newTurns() turns { return turns{map[string]*turn{}, make(chan *turn, rowsInHand)} }

// room is what a round may read. It is half of what is free at most, which leaves room beside turns that are stuck.
func (all turns) room() size {
	free := size{rowsInHand, bytesInHand}
	for _, t := range all.running {
		free.rows -= len(t.events)
		free.bytes -= t.bytes
	}
	return size{min(roundRows, free.rows/2), min(roundBytes, free.bytes/2)}
}

func (all turns) start(ctx context.Context, t *turn, work func(context.Context) []publish.Result) {
	ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	all.running[t.owner.name] = t
	go func() {
		defer t.cancel()
		defer time.AfterFunc(patience, t.cancel).Stop() // a deadline's error would pass for a commit that timed out
		t.panic = loop.Guard(func() error {
			t.results = work(ctx)
			return nil
		})
		all.ended <- t
	}()
}

// await returns the turns that have ended. It waits, up to limit, for all that this round began, or else for any one.
func (all turns) await(limit time.Duration) (ended []*turn) {
	awaited := 0
	for _, t := range all.running {
		if !t.late {
			awaited++
		}
	}
	timeout := time.After(limit)
	for len(all.running) > 0 && (awaited > 0 || len(ended) == 0 || len(all.ended) > 0) {
		select {
		case t := <-all.ended:
			delete(all.running, t.owner.name)
			ended = append(ended, t)
			if !t.late {
				awaited--
			}
		case <-timeout:
			for _, t := range all.running {
				t.late = true
			}
			return ended
		}
	}
	return ended
}

// abandon ends every turn. Their rows stay, and the next reader finds which have their events.
func (all turns) abandon() {
	for _, t := range all.running {
		t.cancel()
	}
	for range all.running {
		<-all.ended
	}
}
