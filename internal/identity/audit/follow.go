package audit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Transactions commit in another order than they begin, so a cursor over times or over numbers given at the
// insert would pass an entry that is still to commit. An entry is therefore numbered after its commit, by
// whoever reads next or by the slow loop. A long transaction holds nothing up: its entries just come later.

// numberedAtOnce bounds one transaction.
const numberedAtOnce = 1000

// cursorMark tells this list's cursors from those of other lists.
const cursorMark = "audit"

// Number gives every committed entry its place in the order that collectors follow.
func Number(ctx context.Context, db *store.DB) error {
	for {
		if more, err := numberSome(ctx, db); err != nil || !more {
			return err
		}
	}
}

func numberSome(ctx context.Context, db *store.DB) (more bool, err error) {
	waiting, err := db.HasUnnumberedAuditEntries(ctx)
	if err == nil && waiting {
		// Statistics lag far behind the few rows without a number, and Pipeline keeps to the indexes.
		err = db.Pipeline(ctx, func(q *store.Queries) error {
			if err := cmp.Or(q.Later().LockAuditCounter(ctx), q.Later().BeginRedacting(ctx)); err != nil {
				return err
			}
			numbered, err := q.NumberAuditEntries(ctx, numberedAtOnce)
			more = numbered == numberedAtOnce
			return err
		})
	}
	if err != nil {
		return false, fmt.Errorf("numbering the audit log's new entries: %w", err)
	}
	return more, nil
}

// Feed is the entries after a cursor, oldest first.
type Feed struct {
	Entries []Entry
	// Next is never empty. More is true if later entries can be read already.
	Next string
	More bool
}

// FollowAll reads the entries of every account and of the installation.
func FollowAll(ctx context.Context, db *store.DB, op auth.Operator, period input.Period, request keyset.Request) (Feed, error) {
	if err := op.CheckAudit(); err != nil {
		return Feed{}, err
	}
	return follow(ctx, db, nil, period, request)
}

// Follow reads an account's entries.
func Follow(ctx context.Context, db *store.DB, scope auth.Scope, period input.Period, request keyset.Request) (Feed, error) {
	return follow(ctx, db, new(scope.Account()), period, request)
}

func follow(ctx context.Context, db *store.DB, accountID *string, period input.Period, request keyset.Request) (feed Feed, err error) {
	window, windowErr := request.Window()
	since, until, periodErr := period.Parse()
	if err := cmp.Or(windowErr, periodErr); err != nil {
		return feed, err
	}
	reached := keyset.Key{ID: cursorMark}
	if strings.TrimSpace(request.Cursor) != "" {
		reached = window.Before
	}
	if reached.ID != cursorMark {
		return feed, fault.Invalid("cursor", "is not a next_cursor from the audit log")
	}
	if feed.More, err = numberSome(ctx, db); err != nil {
		return feed, err
	}
	asked := store.FollowAuditEntriesParams{AccountID: accountID, After: reached.Number, Since: since, Until: until, RowLimit: window.Rows()}
	if since != nil { // no number is less than its entry's time, so the older entries need not be read
		asked.After = max(asked.After, since.UnixMicro()-1)
	}
	rows, err := store.ReadRows(ctx, db, "the audit log", (*store.Queries).FollowAuditEntries, asked)
	if err != nil {
		return feed, err
	}
	if len(rows) > int(window.Limit) {
		rows, feed.More = rows[:window.Limit], true
	}
	for _, row := range rows {
		entry, _ := listed(row)
		feed.Entries = append(feed.Entries, entry)
		reached.Number = *row.Sequence
	}
	feed.Next = reached.Cursor()
	return feed, nil
}
