package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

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

// LatestTestID returns the delivery of an endpoint's latest test of the last hour, or "".
func LatestTestID(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string) (string, error) {
	id, err := db.GetLatestTest(ctx, store.GetLatestTestParams{AccountID: scope.Account(), EndpointID: endpointID})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("finding the endpoint's latest test: %w", err)
	}
	return id, nil
}

func deliveryFromRow(row store.DeliveryState, version store.RetryPolicyVersion) Delivery {
	d := Delivery{
		ID: row.ID, EventID: row.EventID, EventType: row.EventType, CreatedAt: row.CreatedAt,
		Destination: endpoint.Destination{
			ID: row.EndpointID, URL: row.EndpointURL, Description: row.EndpointDescription, Status: endpoint.Status(row.EndpointStatus), Callback: row.CallbackHost != nil,
		},
		State: State(row.State), Policy: retrypolicy.FromRow(version), Test: row.Test, RequestedBy: row.RequestedBy, StaleAt: row.StaleAt,
	}
	if row.NextNumber != nil && d.State != Withdrawn && d.State != Stale {
		d.Next = &Next{int(*row.NextNumber), *row.NextDueAt, row.NextLeasedAt != nil, row.NextBlocked, row.NextLeasedAt, nil, row.NextKey}
		if !d.Next.Sending {
			d.Next.RetryAfterUntil = row.RetryAfterUntil
		}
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
		return fmt.Errorf("listing attempts: %w", err)
	}
	screen, err := mask.For(ctx, q, scope, each.Map(deliveries, func(d Delivery) string { return d.EventType })...)
	if err != nil {
		return err
	}
	for _, row := range attempts {
		d := byID[row.Attempt.DeliveryID]
		d.Attempts = append(d.Attempts, openAttempt(q, row.Attempt, row.URL, screen.Of(d.EventID, d.EventType) != nil))
	}
	replays, err := q.ListOwedReplays(ctx, store.ListOwedReplaysParams{AccountID: scope.Account(), DeliveryIDs: ids})
	if err != nil {
		return fmt.Errorf("listing queued replays: %w", err)
	}
	for _, row := range replays {
		byID[row.DeliveryID].Replay = &Replay{*row.RequestedBy, row.DueAt, row.LeasedAt != nil, row.HeldBy != nil}
	}
	return nil
}

func openAttempt(q *store.Queries, row store.Attempt, url string, masked bool) Attempt {
	return Attempt{
		ID: row.ID, Trigger: row.Trigger, Number: row.Number, Of: row.Total, RequestedBy: row.RequestedBy,
		URL: url, SentAt: row.SentAt, NextAttemptAt: row.NextAttemptAt, Sample: row.Sample, TransformID: row.TransformID,
		Version: row.Version, DowngradeIDs: row.DowngradeIDs,
		Outcome: attempt.Outcome{
			Status: row.Status, FailureKind: row.FailureKind, Error: row.Error, Location: row.Location, ResponsePrefix: row.ResponsePrefix,
			Duration: store.Duration(row.DurationMs), RetryAfter: store.Duration(row.RetryAfterMs), RemoteAddress: row.RemoteAddress,
			CertificateExpires: row.CertificateExpiresAt, Refusal: row.Refusal,
			Phases: attempt.Phases{
				DNS: store.Duration(row.DNSMs), Connect: store.Duration(row.ConnectMs),
				TLS: store.Duration(row.TLSMs), FirstByte: store.Duration(row.FirstByteMs),
			},
		}.MapQuotes(func(stored string) string {
			if masked && stored != "" {
				return mask.Withheld
			}
			return q.Vault().OpenQuote(row.EventID, stored)
		}),
	}
}
