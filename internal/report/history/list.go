package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// Fewer than fewOwed held or pending deliveries are read from owed_sends and
	// sorted in memory. With more, a scan of deliveries soon finds a page of them.
	fewOwed      = 2000
	largestBatch = 4096
)

type candidate = store.ListDeliveryKeysRow

// listing is a search for the deliveries that match a filter. It takes candidates
// from the index that suits the filter, and derives the state of those alone.
type listing struct {
	DeliveryFilter
	q       *store.Queries
	account string
	since   time.Time
	window  keyset.Window
	// types is what typesIn gives for EventType.
	types []string
	// integration is the scope's. Matching applies it, and most sources of candidates do too, to read less.
	integration string
}

// readListing runs read on one snapshot.
func readListing(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter, request keyset.Request, read func(listing) error) error {
	return db.Read(ctx, func(q *store.Queries) error {
		l, err := newListing(ctx, q, scope, filter, request)
		if err != nil {
			return err
		}
		return read(l)
	})
}

// newListing checks a filter and a cursor.
func newListing(ctx context.Context, q *store.Queries, scope auth.Scope, filter DeliveryFilter, request keyset.Request) (listing, error) {
	typedEventID := strings.TrimSpace(filter.EventID)
	filter, err := filter.clean()
	if err != nil {
		return listing{}, err
	}
	window, since, err := windowIn(filter.Period, request)
	if err != nil {
		return listing{}, err
	}
	if typedEventID != "" && input.Storable(typedEventID) {
		event, err := q.ResolveEvent(ctx, store.ResolveEventParams{AccountID: scope.Account(), Name: &typedEventID})
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return listing{}, fmt.Errorf("looking up an event by its id or its webhook id: %w", err)
		}
		filter.EventID = cmp.Or(event.ID, filter.EventID)
	}
	types, err := typesIn(ctx, q, scope.Account(), filter.EventType)
	return listing{filter, q, scope.Account(), since, window, types, scope.Integration()}, err
}

// ListDeliveries pages through an account's deliveries, each with its attempts.
func ListDeliveries(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter, request keyset.Request) (page keyset.Page[Delivery], err error) {
	err = readListing(ctx, db, scope, filter, request, func(l listing) error {
		page, err = keyset.Fetch(request, func(keyset.Window) ([]store.MatchDeliveriesRow, error) {
			return l.gather(ctx)
		}, func(row store.MatchDeliveriesRow) (Delivery, keyset.Key) {
			d := deliveryFromRow(row.DeliveryState, row.RetryPolicyVersion)
			return d, keyset.At(d.CreatedAt, d.ID)
		})
		if err != nil || len(page.Items) == 0 {
			return err
		}
		return addAttempts(ctx, l.q, scope, page.Items)
	})
	return page, err
}

func (l listing) gather(ctx context.Context) (rows []store.MatchDeliveriesRow, err error) {
	wanted := int(l.window.Rows())
	err = l.scan(ctx, wanted, func(ids []string) (bool, error) {
		matched, err := l.q.MatchDeliveries(ctx, l.matching(ids, wanted-len(rows)))
		rows = append(rows, matched...)
		return len(rows) == wanted, err
	})
	return rows, err
}

func (l listing) matching(ids []string, limit int) store.MatchDeliveriesParams {
	return store.MatchDeliveriesParams{
		AccountID: l.account, IntegrationID: l.integration, IDs: ids, EndpointID: l.EndpointID, EventType: l.EventType, State: l.State, Cause: l.Cause, RowLimit: int32(limit),
	}
}

// scan hands the candidates to match, newest first and in growing batches, until it has had enough.
func (l listing) scan(ctx context.Context, firstBatch int, match func(ids []string) (enough bool, err error)) error {
	before, err := l.skipAhead(ctx, l.window.Before)
	if err != nil {
		return err
	}
	for batch := firstBatch; ; batch = min(4*batch, largestBatch) {
		candidates, err := l.candidates(ctx, before, int32(batch))
		if err != nil {
			return fmt.Errorf("listing candidate deliveries: %w", err)
		}
		if len(candidates) == 0 {
			return nil
		}
		ids := make([]string, len(candidates))
		for i, c := range candidates {
			ids[i], before = c.ID, keyset.At(c.CreatedAt, c.ID)
		}
		enough, err := match(ids)
		if err != nil {
			return fmt.Errorf("matching deliveries against the filter: %w", err)
		}
		if enough || len(candidates) < batch {
			return nil
		}
	}
}

// skipAhead moves the cursor past deliveries that cannot match: for expired, those
// too new to have been pruned; for delivered, those since the endpoint's last success.
func (l listing) skipAhead(ctx context.Context, before keyset.Key) (keyset.Key, error) {
	if state := State(l.State); state != Expired && (state != Delivered || l.EndpointID == "") {
		return before, nil
	}
	horizon, err := l.q.GetStateHorizon(ctx, store.GetStateHorizonParams{State: l.State, EndpointID: l.EndpointID})
	if err != nil {
		return before, fmt.Errorf("finding where %s deliveries begin: %w", l.State, err)
	}
	if !horizon.After(before.Time()) {
		before = keyset.At(horizon, "")
	}
	return before, nil
}

func (l listing) candidates(ctx context.Context, before keyset.Key, limit int32) ([]candidate, error) {
	switch state := State(l.State); {
	case l.EventID != "":
	case state == Held || state == Pending:
		owed, err := l.q.ListOwedKeys(ctx, store.ListOwedKeysParams{
			AccountID: l.account, IntegrationID: l.integration, EndpointID: l.EndpointID, Held: state == Held, RowLimit: fewOwed,
		})
		if err != nil {
			return nil, err
		}
		if len(owed) < fewOwed {
			return l.newest(asCandidates(owed), before, limit), nil
		}
	case state == Withdrawn:
		rows, err := l.q.ListWithdrawnKeys(ctx, store.ListWithdrawnKeysParams{AccountID: l.account, BeforeTime: before.Time(), BeforeID: before.ID, Since: l.since, RowLimit: limit})
		return asCandidates(rows), err
	case l.Cause != "" && !l.WithoutTests:
		rows, err := l.q.ListCauseKeys(ctx, store.ListCauseKeysParams{
			AccountID: l.account, IntegrationID: l.integration, Cause: l.Cause, EndpointID: l.EndpointID, EventType: l.EventType, State: l.State,
			BeforeTime: before.Time(), BeforeID: before.ID, Since: l.since, RowLimit: limit,
		})
		return asCandidates(rows), err
	case state == Failed || state == Retrying || state == Skipped || state == Stale:
		rows, err := l.q.ListUndeliveredKeys(ctx, store.ListUndeliveredKeysParams{
			AccountID: l.account, IntegrationID: l.integration, Kind: l.State, EndpointID: l.EndpointID, EventType: l.EventType, WithoutTests: l.WithoutTests,
			BeforeTime: before.Time(), BeforeID: before.ID, Since: l.since, RowLimit: limit,
		})
		return asCandidates(rows), err
	}
	if l.types != nil && l.EventID == "" {
		rows, err := l.q.ListTypeKeys(ctx, store.ListTypeKeysParams{
			AccountID: l.account, IntegrationID: l.integration, EndpointID: l.EndpointID, Types: l.types, State: l.State,
			BeforeTime: before.Time(), BeforeID: before.ID, Since: l.since, RowLimit: limit,
		})
		return asCandidates(rows), err
	}
	if l.integration != "" && l.EventID == "" {
		rows, err := l.q.ListDeliveryKeysOfIntegration(ctx, store.ListDeliveryKeysOfIntegrationParams{
			IntegrationID: l.integration, EndpointID: l.EndpointID, EventType: l.EventType, State: l.State,
			BeforeTime: before.Time(), BeforeID: before.ID, Since: l.since, RowLimit: limit,
		})
		return asCandidates(rows), err
	}
	return l.q.ListDeliveryKeys(ctx, store.ListDeliveryKeysParams{
		AccountID: l.account, EndpointID: l.EndpointID, EventID: l.EventID, EventType: l.EventType, State: l.State,
		BeforeTime: before.Time(), BeforeID: before.ID, Since: l.since, RowLimit: limit,
	})
}

// newest applies the cursor, the period, the order and the limit in memory. The
// other sources of candidates get those from their index.
func (l listing) newest(all []candidate, before keyset.Key, limit int32) []candidate {
	older := func(a, b candidate) int { return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), strings.Compare(b.ID, a.ID)) }
	all = slices.DeleteFunc(all, func(c candidate) bool {
		return c.CreatedAt.Before(l.since) || older(c, candidate{ID: before.ID, CreatedAt: before.Time()}) <= 0
	})
	slices.SortFunc(all, older)
	return all[:min(len(all), int(limit))]
}

func asCandidates[Row store.ListOwedKeysRow | store.ListCauseKeysRow | store.ListUndeliveredKeysRow | store.ListTypeKeysRow |
	store.ListWithdrawnKeysRow | store.ListDeliveryKeysOfIntegrationRow](rows []Row) []candidate {
	return each.Map(rows, func(row Row) candidate { return candidate(row) })
}
