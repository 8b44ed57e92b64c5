package outbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// A row whose account is missing is marked, and then costs rounds nothing. Upkeep unmarks the rows of
// each new account. Until it has, no later row of that account is read, which keeps their order.

const (
	// accountWait is how long after its insert a row waits for its account.
	accountWait = time.Hour
	// newFor is how long an account counts as new. It covers the transaction that makes
	// the account, and a slow round that marks rows after it found the account missing.
	newFor = 2 * roundTimeout
)

func neverMade(accountID string) error {
	return fmt.Errorf("%w within an hour of the row's insert", fault.NotFound("account", accountID))
}

// setAside marks some rows of missing accounts.
func (d *Drainer) setAside(ctx context.Context, missing []owner) (marked int64, err error) {
	if len(missing) == 0 {
		return 0, nil
	}
	names, owners := index(missing)
	rows, err := d.Outbox.table.ListRowAges(ctx, queries.ListRowAgesParams{Accounts: names, RowLimit: markRows})
	if err != nil {
		return 0, fmt.Errorf("reading the rows of missing accounts: %w", withCure(err))
	}
	var m marks
	for _, row := range rows {
		o := owners[row.Account]
		switch {
		case d.predatesDeletion(o, row.CreatedAt):
			m.refuse(row.ID, errAccountDeleted)
		case row.Now.Sub(row.CreatedAt) > accountWait:
			m.refuse(row.ID, neverMade(o.id))
		default:
			m.add(row.ID, awaitingAccount+o.id)
		}
	}
	return d.write(ctx, m)
}

func index(owners []owner) (names []string, byName map[string]owner) {
	byName = make(map[string]owner, len(owners))
	for _, o := range owners {
		names = append(names, o.name)
		byName[o.name] = o
	}
	return names, byName
}

// newAccounts is a pass through the accounts that may have marked rows. Its zero value takes all to be new.
type newAccounts struct {
	// since is when the oldest of them was made.
	since time.Time
	// began is when this pass did, and last is where it has got to. Both are zero between passes.
	began time.Time
	last  store.ListAccountsMadeAfterRow
	// incomplete is true if this pass, or between passes the last, left a locked row marked.
	incomplete bool
}

// markOf is what the account's waiting rows would be marked with. It is empty if there can be none.
func (n newAccounts) markOf(o owner) string {
	if o.createdAt.IsZero() || o.createdAt.Before(n.since) {
		return ""
	}
	return awaitingAccount + o.id
}

// noneWaitedAt records a time at which no marked row had its account.
func noneWaitedAt(at time.Time) newAccounts { return newAccounts{since: at.Add(-newFor)} }

// release takes one step of the pass, and reports whether that has more to do.
func (d *Drainer) release(ctx context.Context) (more bool, err error) {
	pass := &d.newAccounts
	if pass.began.IsZero() {
		pass.began, pass.last.CreatedAt, pass.incomplete = d.server.Now, pass.since, false
	}
	made, err := d.DB.ListAccountsMadeAfter(ctx, store.ListAccountsMadeAfterParams{AfterTime: pass.last.CreatedAt, AfterID: pass.last.ID, RowLimit: namesAtOnce})
	if err != nil {
		return false, fmt.Errorf("listing new accounts: %w", err)
	}
	released, err := d.unmark(ctx, made)
	switch {
	case err != nil:
		return false, fmt.Errorf("releasing the rows of new accounts: %w", withCure(err))
	case released == markRows:
		return true, nil
	case len(made) == namesAtOnce:
		pass.last = made[len(made)-1]
		return true, nil
	case pass.incomplete: // its account must stay new, or later rows would pass it
		*pass = newAccounts{since: pass.since, incomplete: true}
	default:
		*pass = noneWaitedAt(pass.began)
	}
	return false, nil
}

func (d *Drainer) unmark(ctx context.Context, accounts []store.ListAccountsMadeAfterRow) (rows int64, err error) {
	if len(accounts) == 0 {
		return 0, nil
	}
	params := queries.UnmarkRowsParams{RowLimit: markRows}
	for _, a := range accounts {
		params.Marks = append(params.Marks, awaitingAccount+a.ID)
	}
	rows, err = d.Outbox.table.UnmarkRows(ctx, params)
	if err != nil || rows == markRows {
		return rows, err
	}
	locked, err := d.Outbox.table.ListRowsStillMarked(ctx, params.Marks)
	for _, row := range locked {
		d.newAccounts.incomplete = true
		d.noteLocked(row.ID, row.Account)
	}
	return rows, err
}

// expire refuses rows that have waited long enough. It follows a whole pass, so their accounts are still missing.
func (d *Drainer) expire(ctx context.Context) (more bool, err error) {
	rows, err := d.Outbox.table.ListOverdueRows(ctx, queries.ListOverdueRowsParams{Prefix: awaitingAccount, Seconds: accountWait.Seconds(), RowLimit: markRows})
	if err != nil {
		return false, fmt.Errorf("looking for rows that have waited an hour: %w", withCure(err))
	}
	var m marks
	for _, row := range rows {
		m.refuse(row.ID, neverMade(strings.TrimPrefix(row.Mark, awaitingAccount)))
	}
	marked, err := d.write(ctx, m)
	return marked == markRows, err
}
