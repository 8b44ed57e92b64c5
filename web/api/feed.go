package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
)

// longestWait is under the 30 s after which some routers give up on a request.
const longestWait = 25 * time.Second

// Feed is one page of events, oldest first.
type Feed struct {
	Data       []Event   `json:"data" nullable:"false"`
	NextCursor string    `json:"next_cursor" doc:"Never null. Keep it, and send it with the next poll"`
	HasMore    bool      `json:"has_more" doc:"Whether later events can be read already"`
	Held       *FeedHold `json:"held,omitempty" doc:"Present while the feed waits before an event that may not leave yet. Go on polling, and nothing is missed"`
}

// FeedHold says why a feed waits.
type FeedHold struct {
	Reason  string `json:"reason" enum:"hold,suspension,withdrawal,unreadable,downgrade"`
	Message string `json:"message"`
}

func fromFeed(feed history.Feed) Feed {
	page := Feed{Data: each.Map(feed.Events, fromEvent), NextCursor: feed.Next, HasMore: feed.More}
	if feed.Held != nil {
		page.Held = &FeedHold{feed.Held.Reason, feed.Held.Message}
	}
	return page
}

func feedWait(seconds int) time.Duration {
	return time.Duration(min(seconds, int(longestWait.Seconds()))) * time.Second
}

func (a *api) feed() {
	watch := &history.FeedWatch{DB: a.DB}
	scoped(a, route("GET /accounts/{account}/feed", "readFeed", "Poll for events, oldest first", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			AccountPage
			InVersion
			Wait             int    `query:"wait" minimum:"0" doc:"If there is no event yet, how many seconds to wait for one. More than 25 counts as 25"`
			From             string `query:"from" doc:"Where to start without a cursor: oldest, the default, or now"`
			IncludeWithdrawn bool   `query:"include_withdrawn" doc:"Withdrawn events are left out without it"`
		}) (*reply[Feed], error) {
			from, err := input.Choice("from", cmp.Or(in.From, "oldest"), "oldest", "now")
			if err != nil {
				return nil, err
			}
			read := history.FeedOptions{FromNow: from == "now", IncludeWithdrawn: in.IncludeWithdrawn, Version: in.version()}.Read
			request, until := in.request(), time.Now().Add(feedWait(in.Wait))
			feed, err := read(ctx, a.DB, scope, request)
			// A test event ends a wait too, and is not in the feed.
			for waiting := in.Wait > 0; waiting && err == nil && len(feed.Events) == 0; {
				err = exchangeOf(ctx).Idle(ctx, func(ctx context.Context) error {
					ctx, cancel := context.WithDeadline(ctx, until)
					defer cancel()
					err := watch.Wait(ctx, scope, feed)
					waiting = ctx.Err() == nil
					return err
				})
				request.Cursor = feed.Next
				if err == nil {
					feed, err = read(ctx, a.DB, scope, request)
				}
				// After the read, so that a revoked key gets nothing that was published since.
				if err == nil {
					err = exchangeOf(ctx).CheckAccess()
				}
			}
			return &reply[Feed]{fromFeed(feed)}, err
		})
}
