package resend

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// Offer chooses deliveries for an action: by id, by period, or as the rest of an earlier one.
type Offer = store.ListDeliveriesInActionParams

// Held is one of the holds for which a count left deliveries out. It is zero if there was none.
type Held struct {
	EventType string
	// Name is empty for a suspension.
	Name string
}

// Add gives an action that is being counted those of the offered deliveries that may be sent.
func Add(ctx context.Context, q *store.Queries, a *action.Action, offer Offer) (held Held, err error) {
	offer.ActionID, offer.AccountID = a.ID, a.AccountID
	rows, err := q.ListDeliveriesInAction(ctx, offer)
	if err != nil {
		return held, fmt.Errorf("listing the deliveries to send: %w", err)
	}
	for _, row := range rows {
		standing := action.Standing(row.Standing)
		a.Standings[standing] += row.Total
		switch {
		case row.Added:
			a.Total += row.Total
		case standing == action.OnHold:
			held = Held{row.AnEventType, row.AHold}
		case standing == action.Suspended && held.Name == "":
			held.EventType = row.AnEventType
		}
	}
	return held, nil
}

// Share is one endpoint's part of an action that has begun.
type Share struct {
	RecoveryID, AccountID, EndpointID, EndpointName string
	Total                                           int64
}

// Begin starts a counted replay or recovery, and gives each of its endpoints a recovery. It
// advances a batch of those, and leaves the others to ResumeRecoveries. It checks no permission.
func Begin(ctx context.Context, q *store.Queries, a *action.Action) (shares []Share, err error) {
	endpoints, err := q.ListEndpointsOfAction(ctx, a.ID)
	if err != nil {
		return nil, fmt.Errorf("listing the action's endpoints: %w", err)
	}
	for _, e := range endpoints {
		shares = append(shares, Share{id.Recovery.New(), e.AccountID, e.ID, endpoint.Name(e.Description, e.URL), e.Total})
	}
	return shares, begin(ctx, q, a, shares)
}

func begin(ctx context.Context, q *store.Queries, a *action.Action, shares []Share) error {
	rows := store.CreateRecoveriesParams{ActionID: a.ID}
	for _, s := range shares {
		rows.IDs, rows.AccountIDs = append(rows.IDs, s.RecoveryID), append(rows.AccountIDs, s.AccountID)
		rows.EndpointIDs, rows.Totals = append(rows.EndpointIDs, s.EndpointID), append(rows.Totals, s.Total)
	}
	if err := a.Begin(ctx, q); err != nil {
		return err
	}
	if err := q.Later().CreateRecoveries(ctx, rows); err != nil {
		return err
	}
	first := min(len(shares), advanceBatch)
	if _, err := sendqueue.Lock(ctx, q, rows.EndpointIDs[:first]...); err != nil {
		return err
	}
	return AdvanceRecoveries(ctx, q, rows.IDs[:first]...)
}

func endpointsOf(shares []Share) []string {
	return each.Map(shares, func(s Share) string { return s.EndpointID })
}
