package diagnosis

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// OfEndpoints returns each endpoint with its findings, in the same order.
func OfEndpoints(ctx context.Context, db *store.DB, scope auth.Scope, endpoints ...endpoint.Endpoint) (found []Endpoint, err error) {
	if len(endpoints) == 0 {
		return nil, nil
	}
	err = db.Read(ctx, func(q *store.Queries) error {
		found, err = readEndpoints(ctx, q, scope, scope.Account(), endpoints...)
		return err
	})
	return found, err
}

// ReadEndpoints is OfEndpoints inside a background job's transaction.
func ReadEndpoints(ctx context.Context, q *store.Queries, accountID string, endpoints ...endpoint.Endpoint) ([]Endpoint, error) {
	return readEndpoints(ctx, q, auth.Scope{}, accountID, endpoints...)
}

func readEndpoints(ctx context.Context, q *store.Queries, reader auth.Scope, accountID string, endpoints ...endpoint.Endpoint) ([]Endpoint, error) {
	reports, err := health.ReadReports(ctx, q, reader, accountID, endpoints...)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(endpoints))
	for i, e := range endpoints {
		ids[i] = e.ID
	}
	queues, err := history.ReadQueues(ctx, q, accountID, ids)
	if err != nil {
		return nil, err
	}
	news, err := readNews(ctx, q, accountID, ids)
	if err != nil {
		return nil, err
	}
	found := make([]Endpoint, len(reports))
	for i, r := range reports {
		found[i] = diagnoseEndpoint(r, queues[r.Endpoint.ID], news[r.Endpoint.ID]...)
	}
	return found, nil
}

// OfDeliveries returns distinct deliveries with their findings, in the same order.
// Its number of queries does not grow with the deliveries.
func OfDeliveries(ctx context.Context, db *store.DB, scope auth.Scope, deliveries ...history.Delivery) ([]Delivery, error) {
	if len(deliveries) == 0 {
		return nil, nil
	}
	evidence, byID := make([]deliveryEvidence, len(deliveries)), map[string]*deliveryEvidence{}
	for i, d := range deliveries {
		evidence[i].Delivery = d
		byID[d.ID] = &evidence[i]
	}
	err := db.Read(ctx, func(q *store.Queries) error { return gathering{q, scope.Account(), byID}.gather(ctx) })
	if err != nil {
		return nil, err
	}
	found := make([]Delivery, len(deliveries))
	for i, e := range evidence {
		found[i] = e.diagnose()
	}
	return found, nil
}

// OfDelivery reads one delivery, and diagnoses it.
func OfDelivery(ctx context.Context, db *store.DB, scope auth.Scope, deliveryID string) (Delivery, error) {
	d, err := history.GetDelivery(ctx, db, scope, deliveryID)
	if err != nil {
		return Delivery{}, err
	}
	found, err := OfDeliveries(ctx, db, scope, d)
	if err != nil {
		return Delivery{}, err
	}
	return found[0], nil
}

// OfLatestTest diagnoses an endpoint's latest test of the last hour. It returns nil if there was none.
func OfLatestTest(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string) (*Delivery, error) {
	id, err := history.LatestTestID(ctx, db, scope, endpointID)
	if err != nil || id == "" {
		return nil, err
	}
	d, err := OfDelivery(ctx, db, scope, id)
	if err != nil {
		return nil, err
	}
	return &d, nil
}

// gathering adds to deliveries' evidence what their own attempts do not hold.
type gathering struct {
	q       *store.Queries
	account string
	byID    map[string]*deliveryEvidence
}

func (g gathering) gather(ctx context.Context) error {
	for _, add := range []func(context.Context) error{g.addPresent, g.addKeyHeads, g.addRecords, g.addTargets, g.addCancellations, g.addWithdrawals, g.addWithdrawing, g.addDowngradeWaits, g.addOthersAccepted} {
		if err := add(ctx); err != nil {
			return err
		}
	}
	return nil
}

// addPresent reads how the endpoints stand now, for the deliveries that something may still happen to.
func (g gathering) addPresent(ctx context.Context) error {
	var open []*deliveryEvidence
	var ids []string
	for _, d := range g.byID {
		if d.State != history.Delivered || d.Replay != nil {
			open = append(open, d)
			ids = append(ids, d.Destination.ID)
		}
	}
	if len(open) == 0 {
		return nil
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	healths, now, err := health.Read(ctx, g.q, g.account, ids)
	if err != nil {
		return err
	}
	queues, err := history.ReadQueues(ctx, g.q, g.account, ids)
	if err != nil {
		return err
	}
	for _, d := range open {
		i, _ := slices.BinarySearch(ids, d.Destination.ID)
		d.now, d.health, d.queue = now, healths[i], queues[d.Destination.ID]
	}
	return nil
}

// addKeyHeads gives a delivery with an ordering key the head of that key, in place of its endpoint's.
func (g gathering) addKeyHeads(ctx context.Context) error {
	keyed := map[history.Line][]*deliveryEvidence{}
	for _, d := range g.byID {
		if d.Next != nil && d.Next.Key != "" {
			line := history.Line{EndpointID: d.Destination.ID, Key: d.Next.Key}
			keyed[line] = append(keyed[line], d)
		}
	}
	heads, err := history.ReadHeads(ctx, g.q, g.account, slices.Collect(maps.Keys(keyed)))
	for line, deliveries := range keyed {
		for _, d := range deliveries {
			d.queue.Head = heads[line]
		}
	}
	return err
}

func (g gathering) addRecords(ctx context.Context) error {
	since := past.Since{}
	for _, d := range g.byID {
		since.Include(d.Destination.ID, d.CreatedAt)
	}
	records, err := past.Read(ctx, g.q, since)
	for _, d := range g.byID {
		d.record = records[d.Destination.ID]
	}
	return err
}

func (g gathering) addWithdrawals(ctx context.Context) error {
	var eventIDs []string
	for _, d := range g.byID {
		if d.State == history.Withdrawn {
			eventIDs = append(eventIDs, d.EventID)
		}
	}
	if eventIDs == nil {
		return nil
	}
	withdrawals, err := withdraw.Of(ctx, g.q, eventIDs...)
	for _, d := range g.byID {
		d.withdrawal = withdrawals[d.EventID]
	}
	return err
}

func (g gathering) addWithdrawing(ctx context.Context) error {
	var eventIDs []string
	for _, d := range g.byID {
		if d.State != history.Withdrawn {
			eventIDs = append(eventIDs, d.EventID)
		}
	}
	if eventIDs == nil {
		return nil
	}
	going, err := g.q.ListEventsBeingWithdrawn(ctx, eventIDs)
	if err != nil {
		return fmt.Errorf("looking for events that are being withdrawn: %w", err)
	}
	for _, d := range g.byID {
		d.withdrawing = slices.Contains(going, d.EventID)
	}
	return nil
}

func (g gathering) addCancellations(ctx context.Context) error {
	asked := store.ListCancellationsParams{
		AccountID: g.account, SkipAction: string(audit.SkippedInQueue),
		OffActions: []string{string(audit.DisabledEndpoint), string(audit.DeletedEndpoint)},
		OnActions:  []string{string(audit.EnabledEndpoint), string(audit.ResumedEndpoint), string(audit.PausedEndpoint)},
	}
	for _, d := range g.byID {
		// The schedule still stood at the publish, and after each attempt that set a due time.
		stoodAt, cutShort := d.CreatedAt, d.State == history.Skipped
		for _, a := range d.Attempts {
			if a.Trigger == attempt.Automatic {
				stoodAt, cutShort = a.SentAt, d.State == history.Failed && a.NextAttemptAt != nil
			}
		}
		if cutShort {
			asked.DeliveryIDs, asked.EndpointIDs, asked.Times = append(asked.DeliveryIDs, d.ID), append(asked.EndpointIDs, d.Destination.ID), append(asked.Times, stoodAt)
		}
	}
	if len(asked.DeliveryIDs) == 0 {
		return nil
	}
	entries, err := g.q.ListCancellations(ctx, asked)
	if err != nil {
		return fmt.Errorf("reading why deliveries were cancelled: %w", err)
	}
	for _, entry := range entries {
		g.byID[entry.DeliveryID].cancelled = &cancellation{audit.Action(entry.Action), entry.Actor, entry.CreatedAt}
	}
	return nil
}

func (g gathering) addOthersAccepted(ctx context.Context) error {
	asked := store.ListSpansWithSuccessParams{AccountID: g.account}
	for _, d := range g.byID {
		if run := disputedFailures(d.Delivery); run != nil {
			asked.DeliveryIDs, asked.EndpointIDs = append(asked.DeliveryIDs, d.ID), append(asked.EndpointIDs, d.Destination.ID)
			asked.Since, asked.Until = append(asked.Since, run[0].SentAt), append(asked.Until, run[len(run)-1].SentAt)
		}
	}
	if len(asked.DeliveryIDs) == 0 {
		return nil
	}
	ids, err := g.q.ListSpansWithSuccess(ctx, asked)
	if err != nil {
		return fmt.Errorf("looking for successes between failures: %w", err)
	}
	for _, id := range ids {
		g.byID[id].othersAccepted = true
	}
	return nil
}
