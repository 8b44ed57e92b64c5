package history

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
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
	// Reason is "hold", "suspension", "withdrawal" or "unreadable".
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
	err = db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListFeed(ctx, store.ListFeedParams{
			AccountID: scope.Account(), AfterSequence: position.Number, RowLimit: window.Limit, PayloadBudget: PageBytes, IncludeWithdrawn: o.IncludeWithdrawn,
		})
		if err != nil {
			return fmt.Errorf("reading the feed: %w", err)
		}
		for _, row := range rows {
			if row.HoldID != "" {
				if feed.Held, err = explainFeedHold(ctx, q, scope, row); err != nil {
					return err
				}
				break
			}
			event := openEvent(q, row.Event)
			if event.Unreadable && !row.Withdrawn {
				feed.More, feed.Held = false, &FeedHold{Reason: "unreadable", Message: "We could not decrypt the next event, " + event.ID + ", which is our fault." + then}
				unreadableID = event.ID
				break
			}
			feed.Events, feed.More, position.Number = append(feed.Events, event), row.More, row.Event.Sequence
		}
		if o.IncludeWithdrawn {
			return addWithdrawals(ctx, q, feed.Events)
		}
		return nil
	})
	if err == nil && unreadableID != "" {
		err = db.NoteUnreadable(ctx, unreadableID)
	}
	if err != nil {
		return Feed{}, err
	}
	feed.Next, feed.last = position.Cursor(), end.Last
	return feed, nil
}
