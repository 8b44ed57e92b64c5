package history

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/store"
)

// Results is a page of events, with how they fared and what else their search found.
type Results struct {
	Events
	// PeriodEnd is the end of the filter's period, if it has one.
	PeriodEnd *time.Time
	// Only is set, and the rest is not, if the text names one thing by its id.
	Only *Found
	// Similar lists the things, other than the page's events, whose ids begin with the text.
	Similar []Found
	// Older lists events beyond the search's reach that have the text as their type, subject, webhook id or
	// idempotency key. They hold only the start of their payloads.
	Older []Event
	// Fared counts each event's deliveries by state. One with no delivery is absent.
	Fared map[string]map[State]int64
}

// SearchEvents is ListEvents for a person.
func SearchEvents(ctx context.Context, db *store.DB, scope auth.Scope, filter EventFilter, request keyset.Request) (r Results, err error) {
	if _, r.PeriodEnd, err = filter.Parse(); err != nil {
		return r, err
	}
	if strings.TrimSpace(filter.Text) != "" {
		if r.Similar, err = findAll(ctx, db, scope, filter.Text); err != nil {
			return r, err
		}
		if len(r.Similar) == 1 {
			return Results{Only: &r.Similar[0]}, nil
		}
	}
	if r.Events, err = ListEvents(ctx, db, scope, filter, request); err != nil {
		return r, err
	}
	err = db.Read(ctx, func(q *store.Queries) error {
		if err := r.addOlder(ctx, q, scope, filter); err != nil {
			return err
		}
		return r.addFared(ctx, q, scope)
	})
	r.Similar = slices.DeleteFunc(r.Similar, func(f Found) bool {
		return slices.ContainsFunc(r.Items, func(e Event) bool { return e.ID == f.ID })
	})
	return r, err
}

// IsKeyAlone reports whether the text is an idempotency key or a webhook id that no other event mentions.
func (r *Results) IsKeyAlone(typed string) bool {
	if r.Next != "" || len(r.Items) != 1 {
		return false
	}
	only, names := r.Items[0], r.names(typed)
	return slices.Contains(names, only.SentID()) || only.IdempotencyKey != nil && slices.Contains(names, *only.IdempotencyKey)
}

// names lists the ways in which the text may be an event's name. Terms that must all match are one name together.
func (r *Results) names(typed string) []string {
	if r.Search.Any {
		return r.Search.Terms
	}
	return []string{strings.TrimSpace(typed), strings.Join(r.Search.Terms, " ")}
}

func (r *Results) addOlder(ctx context.Context, q *store.Queries, scope auth.Scope, filter EventFilter) error {
	if r.LookedBackTo == nil || len(r.Items) >= mostFound {
		return nil
	}
	rest, err := filter.params(scope, keyset.Request{Cursor: r.Next})
	if err != nil {
		return err
	}
	rows, err := q.ListEventsByName(ctx, store.ListEventsByNameParams{
		AccountID: rest.AccountID, Type: rest.Type, Since: rest.Since, BeforeTime: rest.BeforeTime, BeforeSequence: rest.BeforeSequence,
		Keys: r.names(filter.Text), NamedType: strings.Join(r.Search.Terms, " "), StartBytes: vault.StartBytes, RowLimit: mostFound,
	})
	if err != nil {
		return fmt.Errorf("finding events by name or type: %w", err)
	}
	screen, err := mask.For(ctx, q, scope, each.Map(rows, func(row store.ListEventsByNameRow) string { return row.Type })...)
	if err != nil {
		return err
	}
	for _, row := range rows {
		e := Event{
			ID: row.ID, Type: row.Type, Test: row.Test, CreatedAt: row.CreatedAt,
			IdempotencyKey: row.IdempotencyKey, WebhookID: row.WebhookID, SvixEventID: row.SvixEventID, Subject: row.Subject,
		}
		e.openStart(q, screen, row.Payload, row.PayloadSealed)
		r.Older = append(r.Older, e)
	}
	return nil
}

func (r *Results) addFared(ctx context.Context, q *store.Queries, scope auth.Scope) error {
	var ids []string
	for _, e := range slices.Concat(r.Items, r.Older) {
		ids = append(ids, e.ID)
	}
	rows, err := q.CountStatesOfEvents(ctx, store.CountStatesOfEventsParams{AccountID: scope.Account(), EventIDs: ids})
	if err != nil {
		return fmt.Errorf("counting the events' deliveries: %w", err)
	}
	r.Fared = map[string]map[State]int64{}
	for _, row := range rows {
		if r.Fared[row.EventID] == nil {
			r.Fared[row.EventID] = map[State]int64{}
		}
		r.Fared[row.EventID][State(row.State)] = row.Deliveries
	}
	return nil
}
