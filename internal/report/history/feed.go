package history

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/store"
)

// Feed is one page of an account's events, oldest first.
type Feed struct {
	Events []Event
	// Next is the cursor for the next poll. It is never empty.
	Next string
	// More is true if later events can be read already.
	More bool
	// Held is set if the feed waits before an event that may not leave yet.
	Held *FeedHold
	// last is a sequence number that every later event is above.
	last int64
}

// FeedHold says why a feed waits.
type FeedHold struct {
	// Reason is "hold", "suspension", "withdrawal", "unreadable" or "downgrade".
	Reason  string
	Message string

	holdID string
}

const then = " The feed waits before it, and goes on from this cursor with nothing missed."

func explainFeedHold(ctx context.Context, q *store.Queries, scope auth.Scope, next store.ListFeedRow) (*FeedHold, error) {
	if id.BulkAction.Names(next.HoldID) {
		return &FeedHold{"withdrawal", "We are withdrawing the next event." + then, next.HoldID}, nil
	}
	notices, err := hold.On(ctx, q, scope.Account())
	n := notices.Of(next.Event.Type)
	switch {
	case err != nil:
		return nil, err
	case n == nil || !n.Suspension:
		notice := cmp.Or(n, &hold.Notice{}).Text
		return &FeedHold{"hold", strings.TrimSpace("We are holding the next event." + then + " " + notice), next.HoldID}, nil
	}
	return &FeedHold{"suspension", "This account is suspended, so its next event is held." + then, next.HoldID}, nil
}

const startAgain = "poll again without a cursor, and skip the event ids that you have"

// FeedOptions say where a feed starts, and what it has.
type FeedOptions struct {
	// FromNow starts after the latest event, if there is no cursor.
	FromNow          bool
	IncludeWithdrawn bool
	// Version is as typed. Nil is the account's.
	Version *string
}

// Read returns the events after a cursor, or the oldest ones without it.
// A reader who follows Next gets every event exactly once, unless it is withdrawn first.
func (o FeedOptions) Read(ctx context.Context, db *store.DB, scope auth.Scope, request keyset.Request) (feed Feed, err error) {
	window, err := request.Window()
	if err != nil {
		return feed, err
	}
	end, err := db.GetFeedEnd(ctx, scope.Account())
	if err != nil {
		return feed, store.Missing(err, "account", scope.Account())
	}
	// The cursor names the account and its creation time. One from another list, or
	// from a deleted account that had this id, would skip events, so it is refused.
	position := keyset.Key{ID: fmt.Sprint("feed ", scope.Account(), " ", end.CreatedAt.UnixMicro())}
	if strings.TrimSpace(request.Cursor) != "" {
		if window.Before.ID != position.ID {
			return feed, fault.Invalid("cursor", "is not a next_cursor from this account's feed, or the account was created anew since; "+startAgain)
		}
		// Sequence numbers jump ahead after a restore, unless the server's clock is behind.
		if window.Before.Number > end.Last {
			return feed, fault.Invalid("cursor", "is past the end of this account's feed, so the database was restored from a backup; "+startAgain)
		}
		position = window.Before
	} else if o.FromNow {
		position.Number = end.Last
	}
	var unreadableID string
	var places []int64
	err = db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListFeed(ctx, store.ListFeedParams{
			AccountID: scope.Account(), AfterSequence: position.Number, RowLimit: window.Limit, PayloadBudget: PageBytes, IncludeWithdrawn: o.IncludeWithdrawn,
		})
		if err != nil {
			return fmt.Errorf("reading the feed: %w", err)
		}
		screen, err := mask.For(ctx, q, scope, each.Map(rows, func(row store.ListFeedRow) string { return row.Event.Type })...)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if row.HoldID != "" {
				if feed.Held, err = explainFeedHold(ctx, q, scope, row); err != nil {
					return err
				}
				break
			}
			event := openEvent(q, screen, row.Event)
			if event.Unreadable && !row.Withdrawn {
				feed.More, feed.Held = false, &FeedHold{Reason: "unreadable", Message: "We could not decrypt the next event, " + event.ID + ", which is our fault." + then}
				unreadableID = event.ID
				break
			}
			feed.Events, feed.More, places = append(feed.Events, event), row.More, append(places, row.Event.Sequence)
		}
		if o.IncludeWithdrawn {
			return addWithdrawals(ctx, q, feed.Events)
		}
		return nil
	})
	if err == nil && unreadableID != "" {
		err = db.NoteUnreadable(ctx, unreadableID)
	}
	if err == nil && (end.HasVersions || o.Version != nil) {
		err = feed.convert(ctx, db, scope, o.Version, end.DowngradeHold)
	}
	if err != nil {
		return Feed{}, err
	}
	if len(feed.Events) > 0 {
		position.Number = places[len(feed.Events)-1]
	}
	feed.Next, feed.last = position.Cursor(), end.Last
	return feed, nil
}

// convert steps the page's events down, and ends it before one that a downgrade fails on. It notes who polls in which version.
func (f *Feed) convert(ctx context.Context, db *store.DB, scope auth.Scope, version *string, holdID string) error {
	converter, err := NewConverter(ctx, db, scope, version)
	if err != nil {
		return err
	}
	if err := db.NoteFeedPoll(ctx, store.NoteFeedPollParams{AccountID: scope.Account(), PolledVersion: string(converter.Version)}); err != nil {
		return fmt.Errorf("noting the poll's version: %w", err)
	}
	for i, e := range f.Events {
		converted, failure, err := converter.Convert(ctx, e)
		switch {
		case err != nil:
			return err
		case failure != nil && e.Withdrawal == nil:
			message := "We could not convert the next event, " + e.ID + ", to " + converter.Version.InWords() + ", which is our fault." + then
			f.Events, f.More, f.Held = f.Events[:i], false, &FeedHold{"downgrade", message, holdID}
			return db.NoteDowngradeFailure(ctx, store.NoteDowngradeFailureParams{DowngradeID: failure.ID, EventID: e.ID})
		}
		f.Events[i] = converted
	}
	return nil
}
