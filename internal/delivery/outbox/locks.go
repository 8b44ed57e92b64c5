package outbox

import (
	"context"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
)

// A row that another transaction has locked may be about to change or go. So it is not
// published, and nor are its account's later rows, until that transaction ends.

const (
	// A worker's own statements lock rows too, for a moment. So a lock counts only if it is seen twice, this far apart.
	lockSeenAfter   = 500 * time.Millisecond
	rememberedLocks = 1000
)

// Lock tells of rows that an open transaction keeps locked, by one of them.
type Lock struct {
	Rows           int64
	RowID, Account string
	// PID is that of the transaction's session, or 0 if Postgres does not tell.
	PID int32
}

// String gives the cause and the cure, in whole sentences.
func (l Lock) String() string {
	holder := "An open transaction in your database"
	if l.PID != 0 {
		holder += fmt.Sprintf(", with the pid %d,", l.PID)
	}
	return fmt.Sprintf("%s has locked the row %s of the account %q. That account's later rows wait behind it, and other accounts' go on. Commit that transaction, or roll it back.",
		holder, l.RowID, l.Account)
}

// findLock returns nil if no row stays locked.
func (o *Outbox) findLock(ctx context.Context) (lock *Lock, err error) {
	params := queries.ListLockedRowsParams{AccountPrefix: awaitingAccount, StandbyPrefix: awaitingStandby, RowLimit: CountCap}
	first, err := o.table.ListLockedRows(ctx, params)
	if err != nil || len(first) == 0 {
		return nil, err
	}
	seen := map[queries.ListLockedRowsRow]bool{}
	for _, row := range first {
		seen[row] = true
	}
	loop.Pause(ctx, lockSeenAfter)
	second, err := o.table.ListLockedRows(ctx, params)
	for _, row := range second {
		if !seen[row] {
			continue
		}
		if lock == nil {
			lock = &Lock{RowID: row.ID, Account: row.Account, PID: row.Pid}
		}
		lock.Rows++
	}
	return lock, err
}

// lockLog has, by a row's id, when it was first found locked. That is zero once the log has told of it.
type lockLog = lru.Cache[string, time.Time]

func newLockLog() *lockLog {
	locks, _ := lru.New[string, time.Time](rememberedLocks) // it fails only for a size of zero
	return locks
}

// noteLocked logs once for each row that stays locked.
func (d *Drainer) noteLocked(rowID, account string) {
	switch since, seen := d.locks.Get(rowID); {
	case !seen:
		d.locks.Add(rowID, time.Now())
	case !since.IsZero() && time.Since(since) > lockSeenAfter:
		d.locks.Add(rowID, time.Time{})
		d.Log.Warn("an open transaction in the outbox's database has locked a row, so its account's rows wait until that ends; other accounts' go on",
			"account", account, "row", rowID)
	}
}
