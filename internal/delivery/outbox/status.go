package outbox

import (
	"context"
	"errors"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// CountCap is where the counts of a Status stop.
	CountCap = 10_000
	// markedRowsRead is how many of the newest marked rows a Status tells apart.
	markedRowsRead = 500_000
	// lateAfter is how long a row may wait before that is a problem.
	lateAfter   = 30 * time.Second
	readTimeout = 2 * time.Second
)

// ErrRowSecurity is the Problem of a table that Postgres shows as empty, or lets nobody change, without an error.
var ErrRowSecurity = errors.New("row security on waybill_outbox keeps the role in WAYBILL_OUTBOX_URL from reading, updating or deleting any row; " + RowSecurityCure)

// RowSecurityCure opens every row to Waybill's role.
const RowSecurityCure = "run CREATE POLICY waybill ON waybill_outbox TO ROLE USING (true), and leave that role out of any restrictive policy"

// Status is what the table holds now.
type Status struct {
	// Problem says why the outbox cannot be drained, and what to do. The rest is unknown if it is set.
	Problem error
	// Waiting rows need only a worker.
	Waiting, Refused int64
	// AwaitingAccount rows name an account that does not exist yet. AwaitingStandby rows are published.
	AwaitingAccount, AwaitingStandby int64
	// Oldest is how long the oldest of the counted Waiting rows has waited for a worker.
	Oldest time.Duration
	// Lock is nil unless another transaction keeps rows locked.
	Lock *Lock
	// MayHideRows is true if a row-security policy has a condition. The counts are then of the rows that meet it, which may be all.
	MayHideRows bool
}

// Late reports whether rows wait much longer than a working outbox has them wait.
func (s Status) Late() bool { return s.Oldest > lateAfter }

// Status asks the operator's database. It returns nil if there is no outbox.
func (o *Outbox) Status(ctx context.Context) *Status {
	if o == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	row, err := o.table.GetStatus(ctx, queries.GetStatusParams{AccountPrefix: awaitingAccount, StandbyPrefix: awaitingStandby, RowLimit: CountCap, MarkedLimit: markedRowsRead})
	switch {
	case err != nil:
		return &Status{Problem: withCure(err)}
	case row.ReadOnly:
		return &Status{Problem: errors.New("its database is read-only; point WAYBILL_OUTBOX_URL at the primary")}
	case !row.MayWrite:
		return &Status{Problem: errors.New("its rows cannot be removed; " + grantCure)}
	}
	security, err := o.table.GetRowSecurity(ctx)
	if err != nil {
		return &Status{Problem: withCure(err)}
	}
	if security.Denied {
		return &Status{Problem: ErrRowSecurity}
	}
	s := &Status{
		Waiting: row.Waiting, Refused: min(row.Refused, CountCap), Oldest: store.Seconds(row.OldestSeconds), MayHideRows: security.Conditional,
		AwaitingAccount: min(row.AwaitingAccount, CountCap), AwaitingStandby: min(row.AwaitingStandby, CountCap),
	}
	if s.Lock, err = o.findLock(ctx); err != nil {
		return &Status{Problem: withCure(err)}
	}
	if s.Late() && o.waybill != nil {
		if oldest, err := o.oldestWithAccount(ctx); err == nil { // otherwise the rows' own age stands
			s.Oldest = oldest
		}
	}
	return s
}

// oldestWithAccount leaves out the time that rows waited for their account, which was no worker's fault.
func (o *Outbox) oldestWithAccount(ctx context.Context) (oldest time.Duration, err error) {
	waits, err := o.table.ListLongestWaits(ctx, CountCap)
	if err != nil {
		return 0, err
	}
	names := each.Map(waits, func(wait queries.ListLongestWaitsRow) string { return wait.Account })
	owners, err := lookUp(ctx, o.waybill, names)
	if err != nil {
		return 0, err
	}
	now, err := o.waybill.Now(ctx)
	if err != nil {
		return 0, err
	}
	for i, wait := range waits {
		oldest = max(oldest, min(store.Seconds(wait.Seconds), now.Sub(owners[i].createdAt)))
	}
	return oldest, nil
}

// MarkedRow is a row that stays in the table, without its payload.
type MarkedRow = queries.ListMarkedRowsRow

// Refused returns the newest of the refused rows.
func (o *Outbox) Refused(ctx context.Context, limit int32) ([]MarkedRow, error) {
	return o.listMarked(ctx, false, limit)
}

// AwaitingAccount returns the newest of the rows whose account does not exist yet.
func (o *Outbox) AwaitingAccount(ctx context.Context, limit int32) ([]MarkedRow, error) {
	return o.listMarked(ctx, true, limit)
}

func (o *Outbox) listMarked(ctx context.Context, awaiting bool, limit int32) ([]MarkedRow, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	rows, err := o.table.ListMarkedRows(ctx, queries.ListMarkedRowsParams{AccountPrefix: awaitingAccount, StandbyPrefix: awaitingStandby, AwaitingAccount: awaiting, RowLimit: limit})
	if err != nil {
		return nil, withCure(err)
	}
	return rows, nil
}
