package history

import (
	"context"
	"slices"

	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Converter gives events as the readers of one version get them.
type Converter struct {
	Version    shape.Version
	accountID  string
	downgrades shape.Downgrades
}

// NewConverter is for a version as typed or, if that is nil, for the account's. One that has ended gives the oldest that is left.
func NewConverter(ctx context.Context, db *store.DB, scope auth.Scope, typed *string) (c Converter, err error) {
	calendar, v, err := account.Versions(ctx, db.Queries, scope)
	if err == nil && typed != nil {
		v, err = calendar.Known(*typed, scope.IsOperator(), v)
	}
	if err != nil || len(calendar.Releases) == 0 {
		return c, err
	}
	return converterTo(ctx, db, scope, max(v, calendar.Oldest()))
}

func converterTo(ctx context.Context, db *store.DB, scope auth.Scope, v shape.Version) (Converter, error) {
	downgrades, err := db.PresentDowngrades(ctx)
	return Converter{v, scope.Account(), downgrades}, err
}

// Convert steps an event down. One that is older, or that a downgrade fails on, stays as it is.
func (c Converter) Convert(ctx context.Context, e Event) (Event, *shape.Failure, error) {
	if e.Version <= c.Version || e.Test || e.NeedPayload() != nil {
		return e, nil, nil
	}
	payload, failure, err := c.downgrades.Between(e.Type, e.Version, c.Version).Apply(ctx, c.accountID, e.Payload)
	switch {
	case err != nil, failure != nil && !e.Masked():
		return e, failure, err
	case failure != nil: // the downgrade may need a value that was masked
		e.setMasked(nil)
	case e.Masked():
		e.Payload = e.mask.MaskAgain(payload)
	default:
		e.Payload = payload
	}
	e.Version = c.Version
	return e, nil, nil
}

// AsAskedFor converts events, in place, for a program that reads them. Unless it names a version, a customer's
// gets that of their account, so that it does not break, and the operator's gets them as they were published.
func AsAskedFor(ctx context.Context, db *store.DB, scope auth.Scope, typed *string, events []Event) error {
	if typed == nil && (scope.IsOperator() || !slices.ContainsFunc(events, func(e Event) bool { return e.Version != shape.Original })) {
		return nil
	}
	c, err := NewConverter(ctx, db, scope, typed)
	for i := 0; i < len(events) && err == nil; i++ {
		events[i], _, err = c.Convert(ctx, events[i])
	}
	return err
}
