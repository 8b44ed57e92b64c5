package api

import (
	"context"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// RetryPolicy is a retry schedule.
type RetryPolicy struct {
	Name            string    `json:"name"`
	BuiltIn         bool      `json:"built_in"`
	Public          bool      `json:"public" doc:"Whether customers see it, and may choose it"`
	DelaysSeconds   []float64 `json:"delays_seconds" nullable:"false"`
	MaxAttempts     int       `json:"max_attempts"`
	Jitter          float64   `json:"jitter"`
	MaxGapSeconds   float64   `json:"max_gap_seconds"`
	HonorRetryAfter bool      `json:"honor_retry_after"`
	TimeoutSeconds  float64   `json:"timeout_seconds"`
	GapsSeconds     []float64 `json:"gaps_seconds" nullable:"false" doc:"The waits between all attempts, without jitter"`
	WindowSeconds   float64   `json:"window_seconds" doc:"The sum of the gaps"`
}

func fromPolicy(p retrypolicy.Policy) RetryPolicy {
	return RetryPolicy{
		Name: p.Name, BuiltIn: p.BuiltIn, Public: p.Public, DelaysSeconds: each.Map(p.Delays, time.Duration.Seconds), MaxAttempts: p.MaxAttempts,
		Jitter: p.Jitter, MaxGapSeconds: p.MaxGap.Seconds(), HonorRetryAfter: p.HonorRetryAfter, TimeoutSeconds: p.Timeout.Seconds(),
		GapsSeconds: each.Map(p.Gaps(), time.Duration.Seconds), WindowSeconds: p.Window().Seconds(),
	}
}

// RetryPolicyRequest creates or replaces a retry policy.
type RetryPolicyRequest struct {
	DelaysSeconds   []float64 `json:"delays_seconds" nullable:"false" doc:"The wait after each failed attempt. The last one repeats"`
	MaxAttempts     int       `json:"max_attempts" doc:"1 to 50"`
	Jitter          float64   `json:"jitter,omitempty" doc:"The fraction by which a delay may vary either way; 0 by default"`
	MaxGapSeconds   *float64  `json:"max_gap_seconds,omitempty" doc:"By default an hour, or the longest delay if that is longer"`
	HonorRetryAfter *bool     `json:"honor_retry_after,omitempty" doc:"True by default"`
	TimeoutSeconds  *float64  `json:"timeout_seconds,omitempty" doc:"1 to 60; 10 by default"`
	Public          *bool     `json:"public,omitempty" doc:"Whether customers see it, and may choose it. False for a new policy, and left as it is when absent"`
}

// Named is the path of a thing that the operator names.
type Named struct {
	Name string `path:"name"`
}

func (a *api) policies() {
	operate(a, putRoute[RetryPolicy](a, "PUT /retry-policies/{name}", "putRetryPolicy", "Create or replace a retry policy"),
		func(ctx context.Context, op auth.Operator, in *struct {
			Named
			Body RetryPolicyRequest
		}) (*putReply[RetryPolicy], error) {
			stored, created, err := retrypolicy.Put(ctx, a.DB, op, in.Name, retrypolicy.Spec(in.Body))
			if err != nil {
				return nil, err
			}
			return put(fromPolicy(stored), created), nil
		})

	operate(a, route("GET /retry-policies/{name}", "getRetryPolicy", "Get a retry policy", http.StatusOK),
		func(ctx context.Context, _ auth.Operator, in *Named) (*reply[RetryPolicy], error) {
			found, err := retrypolicy.Get(ctx, a.DB, in.Name)
			if err != nil {
				return nil, err
			}
			return &reply[RetryPolicy]{fromPolicy(found)}, nil
		})

	operate(a, route("GET /retry-policies", "listRetryPolicies", "List retry policies", http.StatusOK),
		func(ctx context.Context, _ auth.Operator, in *Paging) (*reply[List[RetryPolicy]], error) {
			page, err := retrypolicy.List(ctx, a.DB, in.request())
			return list(page, fromPolicy), err
		})

	operate(a, route("DELETE /retry-policies/{name}", "deleteRetryPolicy", "Delete a retry policy that nothing names", http.StatusNoContent),
		func(ctx context.Context, op auth.Operator, in *Named) (*struct{}, error) {
			return nil, retrypolicy.Delete(ctx, a.DB, op, in.Name, a.DefaultPolicy)
		})
}
