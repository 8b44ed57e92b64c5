package endpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// RevokeKey deletes one of the account's API keys. If it was an integration's last
// working key, the endpoints which that made are disabled in the same commit.
func RevokeKey(ctx context.Context, db *store.DB, scope auth.Scope, keyID string) (disabled int, err error) {
	var endpointIDs []string
	err = db.Write(ctx, func(q *store.Queries) error {
		integration, err := apikey.RevokeOfAccount(ctx, q, scope, keyID)
		if err == nil && integration != nil {
			endpointIDs, err = cutOff(ctx, q, scope.Account(), *integration)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(endpointIDs), nil
}

// CutOffExpired disables the endpoints of each integration whose last key has just expired.
func CutOffExpired(ctx context.Context, db *store.DB) error {
	return store.Repeat(ctx, db.Write, func(q *store.Queries) (more bool, err error) {
		key, err := q.TakeExpiredIntegrationKey(ctx)
		if errors.Is(err, pgx.ErrNoRows) {
			return false, nil
		}
		if err != nil {
			return false, fmt.Errorf("taking an expired integration key: %w", err)
		}
		_, err = cutOff(ctx, q, key.AccountID, key.IntegrationID)
		return true, err
	})
}

// cutOff disables an integration's endpoints, unless it still has a key. The account's lock
// orders it against the end of another of its keys, and against a new endpoint.
func cutOff(ctx context.Context, q *store.Queries, accountID, integration string) (disabled []string, err error) {
	if _, err := q.LockAccount(ctx, accountID); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("locking account %s: %w", accountID, err)
	}
	if has, err := hasKey(ctx, q, accountID, integration); has || err != nil {
		return nil, err
	}
	rows, err := q.LockEndpointsOfIntegration(ctx, integration)
	if err != nil {
		return nil, fmt.Errorf("locking the integration's endpoints: %w", err)
	}
	for _, row := range rows {
		if !Status(row.Status).Off() {
			disabled = append(disabled, row.ID)
		}
	}
	if err := Disable(ctx, q, KeyEnded, disabled...); err != nil {
		return nil, err
	}
	_, err = sendqueue.CancelEndpoints(ctx, q, disabled...) // workers cancel whatever this batch leaves
	return disabled, err
}

// refuseCutOff is for a request that holds its lock. Its key may have ended while it waited
// for that, and it must not then enable or add an endpoint behind cutOff's back.
func refuseCutOff(ctx context.Context, q *store.Queries, scope auth.Scope) error {
	if scope.Integration() == "" {
		return nil
	}
	if has, err := hasKey(ctx, q, scope.Account(), scope.Integration()); has || err != nil {
		return err
	}
	return fault.Unauthenticated("the API key has just been revoked, or has expired")
}

func hasKey(ctx context.Context, q *store.Queries, accountID, integration string) (bool, error) {
	has, err := q.IntegrationHasKey(ctx, store.IntegrationHasKeyParams{AccountID: accountID, IntegrationID: integration})
	if err != nil {
		return false, fmt.Errorf("looking for the integration's keys: %w", err)
	}
	return has, nil
}
