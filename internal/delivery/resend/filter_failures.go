package resend

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/filter"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// One count tries the present filter on so many events, and so many of their bytes. It reads bytesAtOnce at a time.
const (
	mostFilterFailures = 5000
	mostFilteredBytes  = 64 << 20
	bytesAtOnce        = 2 << 20
)

// filterAgain tries an endpoint's present filter on the events in the plan that an earlier one failed
// on. Those that it takes join the plan. It holds no transaction, because a filter can be slow.
func (p *plan) filterAgain(ctx context.Context, db *store.DB) error {
	failures, err := store.ReadRows(ctx, db, "the events that a filter failed on", (*store.Queries).ListFilterFailures, store.ListFilterFailuresParams{
		AccountID: p.to.AccountID, EndpointID: p.to.ID, Since: *p.offer.Since, Until: p.offer.Until, Patterns: p.offer.Patterns, RowLimit: mostFilterFailures,
	})
	if err != nil {
		return err
	}
	p.unfiltered = action.Standings{}
	var batches []map[string]string // each has its events' types by their ids
	spent := 0
	for _, f := range failures {
		switch {
		case f.ByPresentFilter:
			p.unfiltered[action.FilterStillFails]++
		case spent >= mostFilteredBytes:
			p.unfiltered[action.FilterNotTried]++
		default:
			if spent >= len(batches)*bytesAtOnce {
				batches = append(batches, map[string]string{})
			}
			batches[len(batches)-1][f.EventID] = f.EventType
			spent += int(f.Size)
		}
	}
	for _, types := range batches {
		if err := p.filterBatch(ctx, db, types); err != nil {
			return fmt.Errorf("trying the present filter: %w", err)
		}
	}
	return nil
}

func (p *plan) filterBatch(ctx context.Context, db *store.DB, types map[string]string) error {
	events, err := db.ListPayloads(ctx, slices.Collect(maps.Keys(types)))
	if err != nil {
		return err
	}
	downgrades, err := db.PresentDowngrades(ctx)
	if err != nil {
		return err
	}
	refused := store.NoteFilterRefusalsParams{EndpointID: p.to.ID, Filter: p.to.Filter}
	for _, e := range events {
		payload, err := db.OpenPayload(e.ID, e.Payload, e.PayloadSealed)
		var failure *shape.Failure
		if err == nil {
			payload, failure, err = downgrades.Between(types[e.ID], e.Version, p.to.Version).Apply(ctx, p.to.AccountID, payload)
		}
		if err != nil || failure != nil {
			p.unfiltered[action.FilterNotTried]++
			continue
		}
		var verdict filter.Verdict
		err = fair.Decode(ctx, p.to.AccountID, filter.Memory(payload), func() error {
			verdict = filter.Evaluate(p.to.Filter, filter.NewEvent(types[e.ID], payload))
			return nil
		})
		switch {
		case err != nil:
			return err
		case verdict.Matches:
			p.offer.EventIDs, p.offer.NewIDs = append(p.offer.EventIDs, e.ID), append(p.offer.NewIDs, id.Delivery.New())
		case verdict.Error != "":
			p.unfiltered[action.FilterStillFails]++
		default:
			p.unfiltered[action.FilterRefuses]++
			refused.EventIDs = append(refused.EventIDs, e.ID)
		}
	}
	return db.NoteFilterRefusals(ctx, refused)
}

// addDeliveries makes the deliveries that a recovery's members still lack. The caller holds the endpoint's lock.
func addDeliveries(ctx context.Context, q *store.Queries, a *action.Action, defaultPolicy string) error {
	if a.Standings[action.FilterFailed] == 0 {
		return nil
	}
	made, err := q.InsertDeliveriesOfMembers(ctx, store.InsertDeliveriesOfMembersParams{ActionID: a.ID, RequestedBy: a.By.Name, DefaultPolicy: defaultPolicy})
	if err != nil {
		return fmt.Errorf("adding deliveries for the events that a filter failed on: %w", err)
	}
	return sendqueue.RefreshUndelivered(ctx, q, made...)
}
