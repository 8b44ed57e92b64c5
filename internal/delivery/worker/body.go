package worker

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/filter"
	"github.com/waybill-project/waybill/internal/webhook/shape"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// maxCoreWait is how long a body waits for its turns at the cores. Any longer, and its request might not get its whole timeout.
const maxCoreWait = 2 * time.Second

// body steps the payload down to its endpoint's version, and then transforms it. It marks the result as unsent if that
// did not get its turn, if a downgrade failed, or if a filter that was put off does not take the event.
func (w *Worker) body(ctx context.Context, l lease, payload []byte, r *result) (body transform.Body) {
	owed := l.OwedSend
	if !l.makesBody() && l.LateFilter == "" {
		return transform.Body{Bytes: payload}
	}
	ctx, cancel := context.WithTimeout(ctx, maxCoreWait)
	defer cancel()
	payload, failure, err := l.downgrades.Apply(ctx, owed.AccountID, payload)
	if failure != nil {
		r.heldBy = l.DowngradeHold
		err = w.config.DB.NoteDowngradeFailure(ctx, store.NoteDowngradeFailureParams{DowngradeID: failure.ID, EventID: owed.EventID})
		if err != nil { // nobody would be told, so it is tried again
			r.heldBy = ""
		}
	}
	// A replay is asked for by a person, and goes whatever the filter says.
	if failure == nil && err == nil && l.LateFilter != "" && owed.Trigger != attempt.Replay {
		err = fair.Decode(ctx, owed.AccountID, filter.Memory(payload), func() error {
			r.lateFilter = filter.Evaluate(l.LateFilter, filter.NewEvent(l.EventType, payload)).Late()
			return nil
		})
	}
	if r.unsent = failure != nil || err != nil || r.filteredOut(); r.unsent {
		return body
	}
	body, err = l.transform().Apply(ctx, transform.Event{AccountID: owed.AccountID, ID: l.WebhookID, Type: l.EventType, CreatedAt: l.EventCreatedAt, Payload: payload, Alert: l.Alerts})
	r.unsent = err != nil
	return body
}

// makesBody reports whether the body is other than the payload's own bytes.
func (l lease) makesBody() bool {
	return l.transform().IsSet() || len(l.OwedSend.LeasedDowngradeIDs) > 0
}

func (l lease) transform() transform.Transform { return transform.Of(l.Transform, l.Format) }

func (r *result) filteredOut() bool {
	return r.lateFilter == filter.Refused || r.lateFilter == filter.Failed
}

// addDowngrades gives each lease the downgrades that its claim named.
func (g *group) addDowngrades(ctx context.Context) error {
	var ids []int64
	for i := range g.leases {
		ids = append(ids, g.leases[i].OwedSend.LeasedDowngradeIDs...)
	}
	if len(ids) == 0 {
		return nil
	}
	byID, err := g.downgrades.get(ids, func(missing []int64) (map[int64]shape.Downgrade, error) {
		downgrades, err := g.q.Downgrades(ctx, missing)
		read := map[int64]shape.Downgrade{}
		for _, d := range downgrades {
			read[d.ID] = d
		}
		return read, err
	})
	for i := range g.leases {
		g.leases[i].downgrades = each.Map(g.leases[i].OwedSend.LeasedDowngradeIDs, func(id int64) shape.Downgrade { return byID[id] })
	}
	return err
}
