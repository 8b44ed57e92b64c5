package eventtype

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Delete removes an entry that no endpoint uses. Events of its type can still be published.
func Delete(ctx context.Context, db *store.DB, op auth.Operator, name string) error {
	return remove(ctx, db, op, name, func(q *store.Queries, e Entry) error {
		users, err := q.CountUsersOfType(ctx, e.Name)
		if err != nil {
			return fmt.Errorf("counting the subscribers of %q: %w", e.Name, err)
		}
		if users > 0 {
			return fault.Conflict("%s is in use by %s, which name it or have had it in the last week; deprecate it, and delete it once they have left", e.Name, numtext.Count(users, "endpoint", "endpoints"))
		}
		return nil
	})
}

// Archive is Delete as Svix's clients expect it, which takes no notice of subscribers.
func Archive(ctx context.Context, db *store.DB, op auth.Operator, name string) error {
	return remove(ctx, db, op, name, func(*store.Queries, Entry) error { return nil })
}

func remove(ctx context.Context, db *store.DB, op auth.Operator, name string, check func(*store.Queries, Entry) error) error {
	if err := op.CheckCatalog(); err != nil {
		return err
	}
	return write(ctx, db, func(q *store.Queries) error {
		entries, err := Named(ctx, q, strings.TrimSpace(name))
		if err != nil || len(entries) == 0 {
			return cmp.Or(err, fault.NotFound("event type", name))
		}
		e := entries[0]
		if err := check(q, e); err != nil {
			return err
		}
		if len(e.Changes) > 0 {
			return fault.Conflict("%s is changed by %s; remove it from those first, starting with %s", e.Name, numtext.Count(len(e.Changes), "version", "versions"), e.Changes[len(e.Changes)-1].Version)
		}
		if err := (TypePlan{Before: &e}).keepStoredMasked(ctx, q, op); err != nil {
			return err
		}
		if err := q.DeleteEventType(ctx, e.Name); err != nil {
			return fmt.Errorf("deleting event type %q: %w", e.Name, err)
		}
		return audit.RecordAs(ctx, q, op.Who(), "", audit.Note{Action: audit.DeletedEventType, SubjectName: name})
	})
}

// DeleteVersion removes a version that nothing has. If it changes a type, nothing may have a later one either, whose downgrades lead through it.
func DeleteVersion(ctx context.Context, db *store.DB, op auth.Operator, typed string) error {
	v, err := parseDate(typed)
	if err := cmp.Or(op.CheckCatalog(), err); err != nil {
		return err
	}
	err = write(ctx, db, func(q *store.Queries) error {
		changed, err := typesChangedIn(ctx, q, v)
		if err != nil {
			return err
		}
		asked := store.CountUsesOfVersionsParams{First: string(v), Last: string(v)}
		if len(changed) > 0 {
			asked.Last = lastVersion
		}
		calendar, err := q.Calendar(ctx)
		if err != nil || calendar.Find(v) == nil {
			return cmp.Or(err, fault.NotFound("version", typed))
		}
		uses, err := countUses(ctx, q, asked, func(u store.CountUsesOfVersionsRow) bool { return u != store.CountUsesOfVersionsRow{} })
		if err != nil || uses != (store.CountUsesOfVersionsRow{}) {
			return cmp.Or(err, fault.Conflict("version %s is in use by %s, which have it or a version that steps down through it", v, describeUses(uses)))
		}
		if err := keepMaskedWithout(ctx, q, op, v, changed); err != nil {
			return err
		}
		if err := q.DeleteVersion(ctx, v); err != nil {
			return fmt.Errorf("deleting version %s: %w", v, err)
		}
		return audit.RecordAs(ctx, q, op.Who(), "", audit.Note{Action: audit.DeletedVersion, SubjectName: string(v)})
	})
	if store.Violates(err, "endpoints_version_fkey") || store.Violates(err, "accounts_version_fkey") {
		return fault.Conflict("version %s has just come into use", v)
	}
	return err
}

// keepMaskedWithout is keepStoredMasked for the types that a version changes, whose marks cover the earlier versions' events too.
func keepMaskedWithout(ctx context.Context, q *store.Queries, op auth.Operator, v shape.Version, changed []string) error {
	entries, err := Named(ctx, q, changed...)
	for _, e := range entries {
		without := e
		without.Changes = slices.DeleteFunc(slices.Clone(e.Changes), func(c Change) bool { return c.Version == v })
		if err := (TypePlan{Before: &e, After: without}).keepStoredMasked(ctx, q, op); err != nil {
			return err
		}
	}
	return err
}

func describeUses(u store.CountUsesOfVersionsRow) string {
	parts := []string{
		numtext.Count(u.Endpoints, "endpoint", "endpoints"), numtext.Count(u.Accounts, "account", "accounts"), numtext.Count(u.Pollers, "poller", "pollers"),
		numtext.Count(u.Broadcasts, "running broadcast", "running broadcasts"), storedEvents(u.Events),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "0 ") }), ", ")
}
