package eventtype

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// A downgrade is tried on so many of the latest events, and on so many that it is known to have failed on.
const recentTried, failedTried = 20, 5

// Failure is a stored event on which a downgrade fails, or gives what the earlier schema does not take.
type Failure struct {
	Version                  shape.Version
	Type, AccountID, EventID string
	// Cause can quote the payload. It is empty for a reader who may see none.
	Cause string
}

// try runs each downgrade that the plan touches, or whose earlier schema it does. It refuses one that fails on its
// example, or on a stored event that it did not fail on before. It returns the other failures, so that a part of them can be mended.
func (t TypePlan) try(ctx context.Context, db *store.DB, op auth.Operator, pathOf func(shape.Version) string) (known []Failure, err error) {
	before, changed := t.before(), t.changedVersions()
	for _, c := range t.After.Changes {
		if !slices.Contains(changed, c.Version) && bytes.Equal(before.Before(c.Version).Schema, t.After.Before(c.Version).Schema) {
			continue
		}
		if c.Example != nil {
			if cause, err := t.After.tryDowngrade(ctx, c.Version, c.Version, c.Example); err != nil || cause != "" {
				return nil, cmp.Or(err, fault.Under(pathOf(c.Version), fault.Invalid("downgrade", "fails on the example of version %s: %s", c.Version, cause)))
			}
		}
		err := t.After.eachEventToTry(ctx, db, c.Version, recentTried, func(f Failure, from shape.Version, payload []byte) (err error) {
			if f.Cause, err = t.After.tryDowngrade(ctx, from, c.Version, payload); err != nil || f.Cause == "" {
				return err
			}
			if op.Check() != nil {
				f.Cause = ""
			}
			if excused, err := t.excuses(ctx, from, c.Version, payload); err != nil || !excused {
				cause := strings.TrimSuffix(fmt.Sprintf("fails on event %s of %s: %s", f.EventID, f.AccountID, f.Cause), ": ")
				return cmp.Or(err, fault.Under(pathOf(c.Version), fault.Invalid("downgrade", "%s", cause)))
			}
			known = append(known, f)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return known, nil
}

// excuses reports whether an event that a downgrade fails on does not fit its own schema, or failed before the plan too.
func (t TypePlan) excuses(ctx context.Context, from, v shape.Version, payload []byte) (bool, error) {
	if mismatch, err := t.After.In(from).Check(ctx, payload); err != nil || mismatch != nil {
		return true, err
	}
	if t.before().ChangeIn(v) == nil {
		return false, nil
	}
	cause, err := t.before().tryDowngrade(ctx, from, v, payload)
	return cause != "", err
}

// tryDowngrade steps a payload down from its version to the one before v. It returns what went wrong, or "".
func (e Entry) tryDowngrade(ctx context.Context, from, v shape.Version, payload []byte) (cause string, err error) {
	older, failure, err := e.downgradesPast(from, v).Apply(ctx, fair.AccountOf(ctx), payload)
	if err != nil || failure != nil {
		return cmp.Or(failure, &shape.Failure{}).Cause, err
	}
	mismatch, err := e.Before(v).Check(ctx, older)
	if mismatch == nil {
		return "", err
	}
	return "its result does not fit the schema before: " + mismatch.String(), nil
}

func (e Entry) downgradesPast(from, v shape.Version) shape.Downgrades {
	return slices.DeleteFunc(e.Downgrades(from, shape.Original), func(d shape.Downgrade) bool { return d.Version < v })
}

// eachEventToTry passes over a payload that does not open.
func (e Entry) eachEventToTry(ctx context.Context, db *store.DB, v shape.Version, recent int32, try func(f Failure, from shape.Version, payload []byte) error) error {
	rows, err := db.ListEventsToTry(ctx, store.ListEventsToTryParams{EventType: e.Name, Version: v, Recent: recent, Failed: failedTried})
	if err != nil {
		return fmt.Errorf("reading recent events of %q: %w", e.Name, err)
	}
	for _, row := range rows {
		if payload, err := db.OpenPayload(row.ID, nil, row.PayloadSealed); err == nil {
			if err := try(Failure{Version: v, Type: e.Name, AccountID: row.AccountID, EventID: row.ID}, row.Version, payload); err != nil {
				return err
			}
		}
	}
	return nil
}

// Failures returns, for each downgrade that has failed on a send or in a feed, the latest event that it still fails on.
// Whoever may not see every payload must not be given the causes.
func Failures(ctx context.Context, db *store.DB) (failures []Failure, err error) {
	failed, err := db.ListFailedTypes(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the downgrades that have failed: %w", err)
	}
	for _, row := range failed {
		e, err := Get(ctx, db, row.EventType)
		if err != nil {
			return nil, err
		}
		found := false
		err = e.eachEventToTry(ctx, db, row.Version, 0, func(f Failure, from shape.Version, payload []byte) error {
			_, failure, err := e.downgradesPast(from, row.Version).Apply(ctx, fair.AccountOf(ctx), payload)
			if !found && failure != nil && failure.Version == row.Version {
				f.Cause = failure.Cause
				failures, found = append(failures, f), true
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return failures, nil
}
