package eventtype

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/numtext"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

const (
	maxVersions = 500
	// lastVersion sorts after every other.
	lastVersion = "9999-99-99"
	// mostCounted is where a count of stored events stops.
	mostCounted = 10_000
	// longPast is how old a new sunset must be to be taken for a typing error.
	longPast = 48 * time.Hour
)

var errChanged = errors.New("the catalogue changed meanwhile")

// Apply makes the request's changes in one transaction. It starts again if another comes
// between its Plan and that, since a schema is too slow to compile under a lock.
func (r Request) Apply(ctx context.Context, db *store.DB, op auth.Operator) (Plan, error) {
	for {
		p, err := r.Plan(ctx, db, op)
		if err != nil {
			return p, err
		}
		if err := write(ctx, db, func(q *store.Queries) error { return r.save(ctx, q, op, p) }); !errors.Is(err, errChanged) {
			return p, err
		}
	}
}

// write is a transaction that holds the catalogue's lock.
func write(ctx context.Context, db *store.DB, change func(*store.Queries) error) error {
	return db.Write(ctx, func(q *store.Queries) error {
		if err := q.LockCatalog(ctx); err != nil {
			return fmt.Errorf("locking the catalogue: %w", err)
		}
		return change(q)
	})
}

func (r Request) save(ctx context.Context, q *store.Queries, op auth.Operator, p Plan) error {
	calendar, present, err := r.read(ctx, q)
	if err != nil {
		return err
	}
	asPlanned := func(e *Entry, t TypePlan) bool { return reflect.DeepEqual(e, t.Before) }
	if !reflect.DeepEqual(calendar.Releases, p.Before.Releases) || !slices.EqualFunc(present, p.Types, asPlanned) {
		return errChanged
	}
	saved := map[shape.Version][]string{}
	for _, release := range p.changedReleases() {
		if err := p.saveRelease(ctx, q, release); err != nil {
			return err
		}
		saved[release.Version] = []string{p.describeRelease(release)}
	}
	for i, t := range p.Types {
		if err := t.saveEntry(ctx, q, op); err != nil {
			return fault.Under(r.Types[i].Path, err)
		}
		for _, v := range t.changedVersions() {
			if err := t.saveChange(ctx, q, v); err != nil {
				return fault.Under(r.Types[i].pathOf(v), err)
			}
			saved[v] = append(saved[v], t.describeChange(v))
		}
	}
	for _, v := range slices.Sorted(maps.Keys(saved)) {
		if err := audit.RecordAs(ctx, q, op.Who(), "", audit.Note{Action: audit.SavedVersion, SubjectName: string(v), Detail: strings.Join(saved[v], "\n")}); err != nil {
			return err
		}
	}
	return nil
}

func (p Plan) saveRelease(ctx context.Context, q *store.Queries, r shape.Release) error {
	was := cmp.Or(p.Before.Find(r.Version), &shape.Release{})
	if r.SunsetAt != nil && !sameTime(was.SunsetAt, r.SunsetAt) && time.Since(*r.SunsetAt) > longPast {
		users, err := q.CountVersionUsers(ctx)
		if err != nil {
			return fmt.Errorf("counting who is on each version: %w", err)
		}
		if slices.ContainsFunc(users, func(u store.CountVersionUsersRow) bool { return u.Pinned < string(r.Version) }) {
			return fault.Invalid("sunset_at", "%s is long past, so those before version %s would be moved up without a warning; check the date", r.SunsetAt.Format(time.DateOnly), r.Version)
		}
	}
	if err := q.PutVersion(ctx, store.PutVersionParams{Version: r.Version, Notes: r.Notes, Draft: r.Draft, SunsetAt: r.SunsetAt}); err != nil {
		return fmt.Errorf("saving version %s: %w", r.Version, err)
	}
	return nil
}

func (t TypePlan) saveEntry(ctx context.Context, q *store.Queries, op auth.Operator) error {
	_, err := t.noteUnmasked(ctx, q, op)
	if err != nil || !t.changed() {
		return err
	}
	e := t.After
	err = q.PutEventType(ctx, store.PutEventTypeParams{
		Name: e.Name, Description: e.Description, Example: e.Example, RetryPolicy: e.RetryPolicy, Schema: e.Schema, Validation: string(e.Validation),
		Deprecated: e.Deprecated, ReplacedBy: e.ReplacedBy, Features: e.Features, TTLSeconds: e.TTLSeconds,
	})
	if store.Violates(err, "event_types_retry_policy_fkey") {
		return retrypolicy.Unknown(*e.RetryPolicy)
	}
	if err != nil {
		return fmt.Errorf("saving event type %q: %w", e.Name, err)
	}
	return audit.RecordAs(ctx, q, op.Who(), "", audit.Note{Action: audit.SavedEventType, SubjectName: e.Name, Detail: t.auditDetail()})
}

// auditDetail names a schema by its digest, so that the log shows when it changed.
func (t TypePlan) auditDetail() string {
	var lines []string
	if e := t.After; e.Schema != nil {
		lines = append(lines, fmt.Sprintf("Schema %.4x, with validation set to %s", sha256.Sum256(e.Schema), e.Validation))
	} else if t.before().Schema != nil {
		lines = append(lines, "Without a schema")
	}
	if t.After.Deprecated {
		lines = append(lines, "Deprecated")
	}
	if len(t.After.Features)+len(t.before().Features) > 0 {
		lines = append(lines, "Features: "+cmp.Or(strings.Join(t.After.Features, ", "), "none"))
	}
	if ttl := t.After.TTLSeconds; ttl != nil {
		lines = append(lines, fmt.Sprintf("Stale after %d s", *ttl))
	} else if t.before().TTLSeconds != nil {
		lines = append(lines, "Never stale")
	}
	return strings.Join(lines, "\n")
}

func (t TypePlan) saveChange(ctx context.Context, q *store.Queries, v shape.Version) error {
	name, c := t.After.Name, t.After.ChangeIn(v)
	if c == nil {
		uses, err := countUses(ctx, q, store.CountUsesOfVersionsParams{First: string(v), Last: lastVersion, EventType: name}, func(u store.CountUsesOfVersionsRow) bool { return u.Events > 0 })
		if err != nil || uses.Events > 0 {
			return cmp.Or(err, fault.Conflict(`this change is in use by %s; if the shape never changed, make its downgrade "payload"`, storedEvents(uses.Events)))
		}
		return q.DeleteChange(ctx, store.DeleteChangeParams{EventType: name, Version: v})
	}
	if err := q.PutChange(ctx, store.PutChangeParams{EventType: name, Version: v, Schema: c.Schema, Example: c.Example, Expression: c.Downgrade}); err != nil {
		return fmt.Errorf("saving the change of %q: %w", name, err)
	}
	return nil
}

// countUses counts again with publishing stopped if it finds no use, so that no event comes in before the transaction ends.
func countUses(ctx context.Context, q *store.Queries, asked store.CountUsesOfVersionsParams, inUse func(store.CountUsesOfVersionsRow) bool) (store.CountUsesOfVersionsRow, error) {
	asked.RowLimit = mostCounted
	uses, err := q.CountUsesOfVersions(ctx, asked)
	if err == nil && !inUse(uses) {
		if err = q.StopPublishing(ctx); err == nil {
			uses, err = q.CountUsesOfVersions(ctx, asked)
		}
	}
	if err != nil {
		return uses, fmt.Errorf("counting the uses of version %s: %w", asked.First, err)
	}
	return uses, nil
}

func storedEvents(n int64) string {
	if n >= mostCounted {
		return numtext.Number(n) + " or more stored events"
	}
	return numtext.Count(n, "stored event", "stored events")
}
