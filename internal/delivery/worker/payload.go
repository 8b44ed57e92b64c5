package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
)

// payload is the one copy of a large payload that all of its event's sends use.
type payload struct {
	eventID string
	// users counts the leases, and class is what the first was counted under. The lock of room guards them.
	users int
	class class

	// loading is held by the send that reads bytes from Postgres.
	loading sync.Mutex
	// stored is the row as it was read, until it is opened into bytes.
	stored *store.ListPayloadsRow
	bytes  []byte
}

// payloadOf returns a lease's payload, and reads a large one unless another send
// has. Through an outage it keeps trying until ctx ends.
func (w *Worker) payloadOf(ctx context.Context, l lease) ([]byte, error) {
	p := l.large
	if p == nil {
		return w.config.DB.OpenPayload(l.OwedSend.EventID, l.Payload, l.PayloadSealed)
	}
	p.loading.Lock()
	defer p.loading.Unlock()
	for p.bytes == nil && p.stored == nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		switch err := w.loader.Do(p, l.OwedSend.AccountID, batch.CostOfBytes(int(l.PayloadSize))); {
		case store.Unavailable(err):
			loop.Pause(ctx, 100*time.Millisecond)
		case err != nil:
			return nil, err
		case p.stored == nil:
			return nil, errors.New("the event has been deleted or withdrawn")
		}
	}
	if p.bytes == nil {
		opened, err := w.config.DB.OpenPayload(p.eventID, p.stored.Payload, p.stored.PayloadSealed)
		if err != nil {
			return nil, err
		}
		p.bytes, p.stored = opened, nil
	}
	return p.bytes, nil
}

// loadPayloads reads a group of payloads in one query.
func (w *Worker) loadPayloads(ctx context.Context, payloads []*payload) error {
	byID := make(map[string]*payload, len(payloads))
	for _, p := range payloads {
		byID[p.eventID] = p
	}
	rows, err := w.config.DB.ListPayloads(ctx, slices.Collect(maps.Keys(byID)))
	if err != nil {
		return fmt.Errorf("reading payloads: %w", err)
	}
	for _, row := range rows {
		byID[row.ID].stored = &row
	}
	return nil
}
