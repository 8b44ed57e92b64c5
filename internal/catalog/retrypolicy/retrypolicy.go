// Package retrypolicy keeps the named retry policies: three built in, and the
// operator's own. Editing one adds a version; a delivery keeps the version that
// was current when its event was published.
package retrypolicy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// Exponential is the default policy, unless the operator has chosen another.
const Exponential = "exponential"

// Version is a policy as it stood at one time.
type Version struct {
	Name string
	retry.Policy
}

// Policy is the present version under a name.
type Policy struct {
	Version
	BuiltIn bool
	// Public is true if customers see it, and may choose it.
	Public bool
}

// FromRow reads a stored version.
func FromRow(row store.RetryPolicyVersion) Version {
	delays := each.Map(row.DelaysMs, func(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond })
	return Version{row.Name, retry.Policy{
		Delays:          delays,
		MaxAttempts:     int(row.MaxAttempts),
		Jitter:          row.Jitter,
		MaxGap:          time.Duration(row.MaxGapMs) * time.Millisecond,
		HonorRetryAfter: row.HonorRetryAfter,
		Timeout:         time.Duration(row.TimeoutMs) * time.Millisecond,
	}}
}

// Put creates or replaces one of the operator's policies, and reports whether it is new.
func Put(ctx context.Context, db *store.DB, op auth.Operator, name string, spec Spec) (Policy, bool, error) {
	if err := op.Check(); err != nil {
		return Policy{}, false, err
	}
	row, err := spec.clean(name)
	if err != nil {
		return Policy{}, false, err
	}
	var saved store.PutPolicyRow
	err = db.Write(ctx, func(q *store.Queries) (err error) {
		saved, err = q.PutPolicy(ctx, store.PutPolicyParams{
			Name: row.Name, DelaysMs: row.DelaysMs, MaxAttempts: row.MaxAttempts, Jitter: row.Jitter,
			MaxGapMs: row.MaxGapMs, HonorRetryAfter: row.HonorRetryAfter, TimeoutMs: row.TimeoutMs, Public: spec.Public,
		})
		if err != nil {
			return err
		}
		note := audit.Note{Action: audit.SavedPolicy, SubjectName: row.Name, Detail: "It is private"}
		if saved.Public {
			note.Detail = "Every customer may choose it"
		}
		return audit.RecordAs(ctx, q, op.Who(), "", note)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return Policy{}, false, fault.Conflict("%q is built in and cannot be changed; give your policy another name", row.Name)
	}
	if err != nil {
		return Policy{}, false, fmt.Errorf("saving retry policy %s: %w", row.Name, err)
	}
	return Policy{Version: FromRow(row), Public: saved.Public}, saved.Created, nil
}

// Get returns a policy, public or not.
func Get(ctx context.Context, db *store.DB, name string) (Policy, error) {
	row, err := db.GetPolicy(ctx, input.Fold(name))
	return Policy{FromRow(row.RetryPolicyVersion), row.BuiltIn, row.Public}, store.Missing(err, "retry policy", name)
}

// List pages through all policies.
func List(ctx context.Context, db *store.DB, page keyset.Request) (keyset.Page[Policy], error) {
	return keyset.Fetch(page, func(w keyset.Window) ([]store.ListPoliciesRow, error) {
		return db.ListPolicies(ctx, store.ListPoliciesParams{BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows()})
	}, func(row store.ListPoliciesRow) (Policy, keyset.Key) {
		return Policy{FromRow(row.RetryPolicyVersion), row.BuiltIn, row.Public}, keyset.At(row.CreatedAt, row.RetryPolicyVersion.Name)
	})
}

// Delete removes a policy that no endpoint or event type uses. Existing deliveries keep their version.
func Delete(ctx context.Context, db *store.DB, op auth.Operator, name, defaultName string) error {
	if err := op.Check(); err != nil {
		return err
	}
	found, err := Get(ctx, db, name)
	switch {
	case err != nil:
		return err
	case found.BuiltIn:
		return fault.Conflict("%q is built in and cannot be deleted", found.Name)
	case found.Name == defaultName:
		return fault.Conflict("%q is the default; change WAYBILL_DEFAULT_RETRY_POLICY first", found.Name)
	}
	err = audit.Operate(ctx, db, op, audit.Note{Action: audit.DeletedPolicy, SubjectName: found.Name}, func(q *store.Queries) error {
		return q.DeletePolicy(ctx, found.Name)
	})
	if store.Violates(err, "endpoints_retry_policy_fkey") {
		return fault.Conflict("an endpoint still uses %q; give it another policy first", found.Name)
	}
	if store.Violates(err, "event_types_retry_policy_fkey") {
		return fault.Conflict("an event type still uses %q; give it another policy first", found.Name)
	}
	if err != nil {
		return fmt.Errorf("deleting retry policy %s: %w", found.Name, err)
	}
	return nil
}
