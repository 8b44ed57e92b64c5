package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Of returns the health of each endpoint, in the same order.
func Of(ctx context.Context, db *store.DB, scope auth.Scope, endpoints ...endpoint.Endpoint) (healths []Health, err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		healths, _, err = Read(ctx, q, scope.Account(), idsOf(endpoints))
		return err
	})
	return healths, err
}

func idsOf(endpoints []endpoint.Endpoint) []string {
	ids := make([]string, len(endpoints))
	for i, e := range endpoints {
		ids[i] = e.ID
	}
	return ids
}

// Read is Of inside a transaction. It also returns the database's time.
func Read(ctx context.Context, q *store.Queries, accountID string, ids []string) ([]Health, time.Time, error) {
	return Evaluate(ctx, q, slices.Repeat([]string{accountID}, len(ids)), ids)
}

// Evaluate is Of inside a background job's transaction, for distinct endpoints that are
// each paired with an account. It also returns the database's time, which they were derived for.
func Evaluate(ctx context.Context, q *store.Queries, accountIDs, ids []string) ([]Health, time.Time, error) {
	now, err := q.Now(ctx)
	if err != nil {
		return nil, now, fmt.Errorf("reading the database's clock: %w", err)
	}
	rows, err := q.GetHealthFacts(ctx, store.GetHealthFactsParams{AccountIDs: accountIDs, EndpointIDs: ids, Now: now, MaxGapSeconds: longestGap.Seconds()})
	if err != nil {
		return nil, now, fmt.Errorf("reading the endpoints' health: %w", err)
	}
	facts := make(map[string]*Facts, len(rows))
	for _, row := range rows {
		facts[row.ID] = &Facts{
			Status: endpoint.Status(row.Status), Callback: row.CallbackHost != nil,
			DisabledFor: endpoint.Cause(*cmp.Or(row.DisabledFor, new(""))), EnabledAt: row.EnabledAt,
			WholeHistory:  isAfter(row.CreatedAt, row.HistoryPrunedBefore) && isAfter(row.CreatedAt, row.EventsDeletedUntil),
			LastSuccessAt: row.LastSuccessAt, FailingSince: row.FailingSince, LastFailureAt: row.LastFailureAt,
			TestedAt: row.TestedAt, TestPassed: attempt.Outcome{Status: row.TestStatus, Refusal: row.TestRefusal}.Succeeded(),
			FailingThroughoutSince: row.FailingThroughoutSince, WarnedAt: row.WarnedAt, WarningUnsent: row.WarningUnsent,
			CertificateExpires: row.CertificateExpiresAt,
			NoAlerts:           row.AccountID == account.OperatorID || row.Alerts,
			HourSuccesses:      row.HourSuccesses, HourSlow: row.HourSlow, HourFailures: row.HourFailures,
		}
	}
	if err := addPast(ctx, q, facts, now); err != nil {
		return nil, now, err
	}
	healths := make([]Health, len(ids))
	for i, id := range ids {
		if f := facts[id]; f != nil {
			healths[i] = Derive(*f, now)
		}
	}
	return healths, now, nil
}

func isAfter(t time.Time, mark *time.Time) bool { return mark == nil || t.After(*mark) }
