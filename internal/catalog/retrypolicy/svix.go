package retrypolicy

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/store"
)

// Svix names the policy of endpoints that come from Svix or through its API.
const Svix = "svix"

// EnsureSvix creates that policy with hosted Svix's schedule and timeout. It is then one
// of the operator's own, and one that the operator has made or changed stays as it is.
func EnsureSvix(ctx context.Context, db *store.DB) error {
	const minute, hour = 60, 3600
	spec := Spec{DelaysSeconds: []float64{5, 5 * minute, 30 * minute, 2 * hour, 5 * hour, 10 * hour, 10 * hour}, MaxAttempts: 8, Jitter: 0.1, TimeoutSeconds: new(15.0)}
	row, err := spec.clean(Svix)
	if err != nil {
		return err
	}
	err = db.AddPolicyUnlessPresent(ctx, store.AddPolicyUnlessPresentParams{
		Name: row.Name, DelaysMs: row.DelaysMs, MaxAttempts: row.MaxAttempts, Jitter: row.Jitter,
		MaxGapMs: row.MaxGapMs, HonorRetryAfter: row.HonorRetryAfter, TimeoutMs: row.TimeoutMs,
	})
	if err != nil {
		return fmt.Errorf("creating the retry policy %s: %w", Svix, err)
	}
	return nil
}
