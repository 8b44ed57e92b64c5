package retrypolicy

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Use is a policy that an account's deliveries can get, with the endpoints and event types that name it.
type Use struct {
	Version
	Default    bool
	Endpoints  []string
	EventTypes []string
}

// InForce lists the policies that hold for an account: the default first, then
// those that its endpoints or the catalogue name.
func InForce(ctx context.Context, db *store.DB, scope auth.Scope, defaultName string) ([]Use, error) {
	rows, err := db.ListPoliciesInForce(ctx, store.ListPoliciesInForceParams{AccountID: scope.Account(), DefaultName: defaultName})
	if err != nil {
		return nil, fmt.Errorf("listing the retry policies in force: %w", err)
	}
	uses := make([]Use, len(rows))
	for i, row := range rows {
		uses[i] = Use{FromRow(row.RetryPolicyVersion), row.RetryPolicyVersion.Name == defaultName, row.EndpointIDs, row.EventTypes}
	}
	return uses, nil
}

// Choices lists the policies that a customer may give an endpoint: the public ones, and the one that it has.
func Choices(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string) ([]Version, error) {
	rows, err := db.ListPolicyChoices(ctx, store.ListPolicyChoicesParams{AccountID: scope.Account(), EndpointID: endpointID})
	if err != nil {
		return nil, fmt.Errorf("listing the retry policies to choose from: %w", err)
	}
	return each.Map(rows, func(row store.ListPolicyChoicesRow) Version { return FromRow(row.RetryPolicyVersion) }), nil
}

// CheckChoice refuses to change an endpoint's policy to one that the caller may not choose.
// To a customer, a private policy is one that does not exist.
func CheckChoice(ctx context.Context, q *store.Queries, scope auth.Scope, before, after *string) error {
	if after == nil || before != nil && *before == *after {
		return nil
	}
	policy, err := q.GetPolicy(ctx, *after)
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !policy.Public && !scope.IsOperator() {
		return Unknown(*after)
	}
	return err
}
