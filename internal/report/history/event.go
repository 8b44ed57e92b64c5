package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// PageBytes ends a page of events early, so that 250 large payloads are never
// in memory at once.
const PageBytes = 4 << 20

// Event is something that the operator published.
type Event struct {
	ID, Type string
	// Payload holds the bytes exactly as they were published, unless it has been stepped down. Version is that of its shape.
	Payload []byte
	Version shape.Version
	// Unreadable is true if the stored payload could not be decrypted. Payload is then null.
	Unreadable bool
	// Withheld is true if the reader may see none of the payload, which is then null.
	Withheld       bool
	IdempotencyKey *string
	Test           bool
	// Alert is true for an alert to the account, or a test of one.
	Alert     bool
	CreatedAt time.Time
	// Subject is nil if the operator gave none, and once it is erased.
	Subject *string
	// WebhookID is nil unless the operator gave its own id to send.
	WebhookID *string
	// SvixEventID is the eventId of a message under /svix, or nil.
	SvixEventID *string
	Channels    []string
	// OrderingKey and StaleAt may be nil.
	OrderingKey *string
	StaleAt     *time.Time
	// Withdrawal is nil unless the event is never sent again. If it was erased, Payload is null.
	Withdrawal *store.Withdrawal

	filterVerdicts []byte
	// mask is nil if the reader sees all of the event.
	mask *mask.Type
}

// Masked reports whether the event has sensitive values that the reader may not see.
func (e Event) Masked() bool { return e.mask != nil }

// openEvent is the one way from a row to a payload. Whatever is made of that, or matched against it, is thus masked too.
func openEvent(q *store.Queries, screen mask.Screen, row store.Event) Event {
	e := Event{
		ID: row.ID, Type: row.Type, Version: row.Version, IdempotencyKey: row.IdempotencyKey, Test: row.Test, Alert: row.Alert, CreatedAt: row.CreatedAt,
		Subject: row.Subject, WebhookID: row.WebhookID, SvixEventID: row.SvixEventID, Channels: row.Channels, filterVerdicts: row.FilteredOut,
		OrderingKey: row.OrderingKey, StaleAt: row.StaleAt,
	}
	e.setPayload(q.OpenPayload(row.ID, row.Payload, row.PayloadSealed))
	if e.mask = screen.Of(e.ID, e.Type); e.Masked() && !e.Unreadable {
		e.setMasked(e.mask.Mask(e.Version, e.Payload))
	}
	return e
}

// openOne is openEvent in the account's turn, since checking a payload against its schema is work.
func openOne(ctx context.Context, db *store.DB, scope auth.Scope, row store.Event) (e Event, err error) {
	screen, err := mask.For(ctx, db.Queries, scope, row.Type)
	switch {
	case err != nil:
		return e, err
	case screen.Of(row.ID, row.Type) == nil:
		return openEvent(db.Queries, screen, row), nil
	}
	err = fair.Compute(ctx, fair.AccountOf(ctx), func() error { e = openEvent(db.Queries, screen, row); return nil })
	return e, err
}

// setMasked takes nil for a payload that is withheld.
func (e *Event) setMasked(payload []byte) {
	if e.Payload, e.Withheld = payload, payload == nil; e.Withheld {
		e.Payload = []byte("null")
	}
}

// StaleBy reports whether its time will have run out.
func (e Event) StaleBy(t time.Time) bool { return e.StaleAt != nil && !t.Before(*e.StaleAt) }

// setPayload lets an event that does not open be listed, so that it hides none of the others.
func (e *Event) setPayload(payload []byte, err error) {
	e.Payload, e.Unreadable = payload, err != nil
	if e.Unreadable {
		e.Payload = []byte("null")
	}
}

// Refusals of whatever needs a payload.
var (
	ErrErased     = fault.Conflict("this event's payload was erased")
	ErrUnreadable = fault.Conflict("we could not decrypt this event's stored payload, which is our fault")
	ErrWithheld   = fault.Forbidden("this is withheld, because it may hold sensitive values; a member or an owner of this account can see it")
)

// NeedPayload returns one of those if there is no payload to show.
func (e Event) NeedPayload() error {
	switch {
	case e.Erased():
		return ErrErased
	case e.Unreadable:
		return ErrUnreadable
	case e.Withheld:
		return ErrWithheld
	}
	return nil
}

// Erased reports whether the payload is gone.
func (e Event) Erased() bool { return e.Withdrawal != nil && e.Withdrawal.ErasedAt != nil }

func addWithdrawals(ctx context.Context, q *store.Queries, events []Event) error {
	if len(events) == 0 {
		return nil
	}
	ids := each.Map(events, func(e Event) string { return e.ID })
	withdrawals, err := withdraw.Of(ctx, q, ids...)
	for i, e := range events {
		if events[i].Withdrawal = withdrawals[e.ID]; events[i].Erased() {
			events[i].Payload, events[i].Withheld = []byte("null"), false
		}
	}
	return err
}

// LatestPublished returns the account's latest event that is not a test, or nil.
func LatestPublished(ctx context.Context, db *store.DB, scope auth.Scope) (*Event, error) {
	row, err := db.GetLatestPublished(ctx, scope.Account())
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the account's latest event: %w", err)
	}
	e, err := openOne(ctx, db, scope, row)
	return &e, err
}

// GetEvent returns one event.
func GetEvent(ctx context.Context, db *store.DB, scope auth.Scope, id string) (Event, error) {
	row, err := db.GetEvent(ctx, store.GetEventParams{AccountID: scope.Account(), ID: id})
	if err != nil {
		return Event{}, store.Missing(err, "event", id)
	}
	e, err := openOne(ctx, db, scope, row)
	if err != nil {
		return e, err
	}
	one := []Event{e}
	err = addWithdrawals(ctx, db.Queries, one)
	return one[0], err
}

// EventFilter narrows a list of events, as typed. Empty fields match all.
type EventFilter struct {
	// Type is a name, or a family such as "order.*".
	Type string
	// Text is a Search.
	Text string
	input.Period
	// WithAlerts also lists the alerts to the account, which are otherwise reached through their deliveries.
	WithAlerts bool
}

func (f EventFilter) params(scope auth.Scope, request keyset.Request) (params store.ListEventsParams, err error) {
	window, since, err := windowIn(f.Period, request)
	if err != nil {
		return params, err
	}
	eventType, err := eventtype.Filter("type", f.Type)
	if err != nil {
		return params, err
	}
	params = store.ListEventsParams{
		AccountID: scope.Account(), Type: eventType, Since: since, WithAlerts: f.WithAlerts,
		BeforeTime: window.Before.Time(), RowLimit: window.Limit, PayloadBudget: PageBytes,
	}
	if params.BeforeSequence, err = strconv.ParseInt(cmp.Or(window.Before.ID, "0"), 10, 64); err != nil {
		return params, fault.Invalid("cursor", "is not a next_cursor from this list")
	}
	return params, nil
}

// Events is one page of events.
type Events struct {
	keyset.Page[Event]
	// Search is how the filter's text was read.
	Search Search
	// Since and Until bound the period that the page covers. Each is nil unless the
	// filter or the cursor sets it.
	Since, Until *time.Time
	// LookedBackTo is set if a search for text stopped short of the oldest
	// event. Next goes on from there.
	LookedBackTo *time.Time
}

// ListEvents pages through an account's events. A page may be shorter than was
// asked for, if its payloads are large or a text search has read searchBytes.
func ListEvents(ctx context.Context, db *store.DB, scope auth.Scope, filter EventFilter, request keyset.Request) (page Events, err error) {
	params, err := filter.params(scope, request)
	if err != nil {
		return page, err
	}
	if page.Search, err = searchIn(ctx, db, scope, filter.Text); err != nil {
		return page, err
	}
	if isFamily(params.Type) {
		if params.AmongTypes, err = typesIn(ctx, db.Queries, scope.Account(), params.Type); err != nil {
			return page, err
		}
	}
	if params.AmongTypes != nil {
		params.Type = "" // with both, Postgres would expect far too few rows
	}
	if !params.Since.IsZero() {
		page.Since = new(params.Since)
	}
	if filter.Until+request.Cursor != "" {
		page.Until = new(params.BeforeTime)
	}
	scan := eventScan{page: page, limit: int(params.RowLimit)}
	if !page.Search.empty() {
		params.RowLimit, params.PayloadBudget = searchBatchRows, searchBatchBytes
	}
	read := func() ([]store.ListEventsRow, error) {
		return store.ReadRows(ctx, db, "events", (*store.Queries).ListEvents, params)
	}
	rows, err := read()
	for err == nil && len(rows) > 0 && !scan.done {
		batch, last := rows, rows[len(rows)-1]
		if scan.screen, err = mask.For(ctx, db.Queries, scope, each.Map(batch, func(row store.ListEventsRow) string { return row.Event.Type })...); err != nil {
			break
		}
		params.BeforeTime, params.BeforeSequence, rows = last.Event.CreatedAt, last.Event.Sequence, nil
		// Postgres reads the next batch while this one is opened and searched.
		var ahead errgroup.Group
		if last.More && !page.Search.empty() {
			ahead.Go(func() (err error) { rows, err = read(); return err })
		}
		err = fair.Compute(ctx, fair.AccountOf(ctx), func() error { scan.add(db.Queries, batch); return nil })
		err = cmp.Or(ahead.Wait(), err)
	}
	if err != nil {
		return scan.page, err
	}
	return scan.page, addWithdrawals(ctx, db.Queries, scan.page.Items)
}

// eventScan fills a page from batches of rows.
type eventScan struct {
	page   Events
	limit  int
	screen mask.Screen

	readBytes, keptBytes int
	done                 bool
}

func (s *eventScan) add(q *store.Queries, rows []store.ListEventsRow) {
	for _, row := range rows {
		// The size is the query's, also for a payload that does not open, so that a batch cut by its budget fills the page.
		e, size := openEvent(q, s.screen, row.Event), len(row.Event.Payload)
		if row.Event.PayloadBytes != nil {
			size = int(*row.Event.PayloadBytes)
		}
		if s.page.Search.Finds(e) {
			s.page.Items, s.keptBytes = append(s.page.Items, e), s.keptBytes+size
		}
		s.readBytes += size + searchRowBytes
		if !row.More {
			s.done = true
			return
		}
		if len(s.page.Items) == s.limit || s.keptBytes >= PageBytes || s.readBytes >= searchBytes {
			s.done, s.page.Next = true, keyset.At(e.CreatedAt, strconv.FormatInt(row.Event.Sequence, 10)).Cursor()
			if !s.page.Search.empty() {
				s.page.LookedBackTo = new(e.CreatedAt)
			}
			return
		}
	}
}
