package history

import (
	"context"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/attempt"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/input"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/policy"
	"github.com/waybill-project/waybill/internal/store"
)

// Period bounds a list by when its events were published, as typed. Since is
// included and Until is not; either may be empty.
type Period struct {
	Since, Until string
}

func (p Period) parse() (since, until *time.Time, err error) {
	if since, err = input.Time("since", p.Since); err == nil {
		until, err = input.Time("until", p.Until)
	}
	return since, until, err
}

// DeliveryFilter narrows a list of deliveries, as typed. Empty fields match all.
type DeliveryFilter struct {
	EndpointID, EventID, EventType, State string
	Period
}

func (f DeliveryFilter) params(scope auth.Scope) (p store.ListDeliveriesParams, err error) {
	p = store.ListDeliveriesParams{
		AccountID: scope.Account(), EndpointID: strings.TrimSpace(f.EndpointID),
		EventID: strings.TrimSpace(f.EventID), EventType: strings.TrimSpace(f.EventType),
	}
	if strings.TrimSpace(f.State) != "" {
		state, err := input.Choice("state", f.State, States...)
		if err != nil {
			return p, err
		}
		p.State = string(state)
	}
	p.Since, p.Until, err = f.parse()
	return p, err
}

// ListDeliveries pages through an account's deliveries, each with its attempts.
func ListDeliveries(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter, request keyset.Request) (page keyset.Page[Delivery], err error) {
	params, err := filter.params(scope)
	if err != nil {
		return page, err
	}
	err = db.Read(ctx, func(q *store.Queries) error {
		page, err = keyset.Fetch(request, func(w keyset.Window) ([]store.ListDeliveriesRow, error) {
			params.BeforeTime, params.BeforeID, params.RowLimit = w.Before.Time(), w.Before.ID, w.Rows()
			return q.ListDeliveries(ctx, params)
		}, func(row store.ListDeliveriesRow) (Delivery, keyset.Key) {
			d := deliveryFromRow(row.DeliveryState, row.RetryPolicyVersion)
			return d, keyset.At(d.CreatedAt, d.ID)
		})
		if err != nil {
			return err
		}
		return addAttempts(ctx, q, scope, page.Items)
	})
	return page, err
}

// GetDelivery returns one delivery with its attempts.
func GetDelivery(ctx context.Context, db *store.DB, scope auth.Scope, id string) (Delivery, error) {
	one := make([]Delivery, 1)
	err := db.Read(ctx, func(q *store.Queries) error {
		row, err := q.GetDelivery(ctx, store.GetDeliveryParams{AccountID: scope.Account(), ID: id})
		if err != nil {
			return store.Missing(err, "delivery", id)
		}
		one[0] = deliveryFromRow(row.DeliveryState, row.RetryPolicyVersion)
		return addAttempts(ctx, q, scope, one)
	})
	return one[0], err
}

// Crowded reports whether an endpoint has as many requests in flight as it
// allows, so that a send that is due must wait.
func Crowded(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string) (bool, error) {
	load, err := db.GetEndpointLoad(ctx, store.GetEndpointLoadParams{AccountID: scope.Account(), ID: endpointID})
	return load.InFlight >= int64(load.MaxInFlight), store.Missing(err, "endpoint", endpointID)
}

func deliveryFromRow(row store.DeliveryState, version store.RetryPolicyVersion) Delivery {
	d := Delivery{
		ID: row.ID, EventID: row.EventID, EventType: row.EventType, CreatedAt: row.CreatedAt,
		Destination: Destination{row.EndpointID, row.EndpointURL, row.EndpointDescription, endpoint.Status(row.EndpointStatus), row.CallbackHost != nil},
		State:       State(row.State), Policy: policy.FromRow(version),
	}
	if row.NextNumber != nil {
		d.Next = &Next{int(*row.NextNumber), *row.NextDueAt, row.NextLeasedAt != nil}
	}
	return d
}

func addAttempts(ctx context.Context, q *store.Queries, scope auth.Scope, deliveries []Delivery) error {
	ids := make([]string, len(deliveries))
	byID := make(map[string]*Delivery, len(deliveries))
	for i, d := range deliveries {
		ids[i], byID[d.ID] = d.ID, &deliveries[i]
	}
	attempts, err := q.ListAttempts(ctx, store.ListAttemptsParams{AccountID: scope.Account(), DeliveryIDs: ids})
	if err != nil {
		return err
	}
	for _, row := range attempts {
		d := byID[row.DeliveryID]
		d.Attempts = append(d.Attempts, attemptFromRow(row))
	}
	replays, err := q.ListOwedReplays(ctx, store.ListOwedReplaysParams{AccountID: scope.Account(), DeliveryIDs: ids})
	for _, row := range replays {
		byID[row.DeliveryID].Replay = &Replay{*row.RequestedBy, row.DueAt, row.LeasedAt != nil}
	}
	return err
}

func attemptFromRow(row store.Attempt) Attempt {
	return Attempt{
		ID: row.ID, Trigger: row.Trigger, Number: row.Number, Of: row.Total, RequestedBy: row.RequestedBy,
		URL: row.URL, SentAt: row.SentAt, NextAttemptAt: row.NextAttemptAt, Sample: row.Sample,
		Outcome: attempt.Outcome{
			Status: row.Status, FailureKind: row.FailureKind, Error: row.Error, Location: row.Location, ResponsePrefix: row.ResponsePrefix,
			Duration: store.Duration(row.DurationMs), RetryAfter: store.Duration(row.RetryAfterMs), RemoteAddress: row.RemoteAddress,
			Phases: attempt.Phases{
				DNS: store.Duration(row.DNSMs), Connect: store.Duration(row.ConnectMs),
				TLS: store.Duration(row.TLSMs), FirstByte: store.Duration(row.FirstByteMs),
			},
		},
	}
}
