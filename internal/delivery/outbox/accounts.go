package outbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/store"
)

// namesAtOnce is how many accounts one query lists or looks up.
const namesAtOnce = 5000

var errAccountDeleted = errors.New("its account was deleted after this row was written; to send it to a new account with that id, insert it again")

// owner is the account that some rows name.
type owner struct {
	// name is as the rows have it, and id is without the white space around it.
	name, id string
	// createdAt is zero if there is no such account, and deletedAt if there has never been one
	// that was deleted. Both are by the clock of Waybill's database.
	createdAt, deletedAt time.Time
}

// missing is false for an id that no account can have. The publisher refuses its rows at once.
func (o owner) missing() bool { return o.createdAt.IsZero() && account.ValidID(o.id) }

func lookUp(ctx context.Context, db *store.DB, names []string) ([]owner, error) {
	ids := each.Map(names, strings.TrimSpace)
	lifetimes, err := store.ReadRows(ctx, db, "the rows' accounts", (*store.Queries).ListAccountLifetimes, ids)
	if err != nil {
		return nil, err
	}
	created, deleted := map[string]time.Time{}, map[string]time.Time{}
	for _, l := range lifetimes {
		if l.Deleted {
			deleted[l.ID] = l.At
		} else {
			created[l.ID] = l.At
		}
	}
	owners := make([]owner, len(names))
	for i, id := range ids {
		owners[i] = owner{name: names[i], id: id, createdAt: created[id], deletedAt: deleted[id]}
	}
	return owners, nil
}

// nextOwners goes on through the accounts that have rows, until it has the most that are wanted or is at the end.
// It passes over missing accounts by their names alone, so that a crowd of them takes no round from the others.
func (d *Drainer) nextOwners(ctx context.Context, most int) (ready, missing []owner, err error) {
	// A crowd has few rows to an account, so reading on in the index is quicker there than hopping.
	for limit, stride := roundRows, 1; ; limit, stride = namesAtOnce, 50 {
		names, err := d.Outbox.table.ListWaitingAccounts(ctx, queries.ListWaitingAccountsParams{FromAccount: d.from, Stride: int32(stride), RowLimit: int32(limit)})
		if isEncodingError(err) {
			return nil, nil, d.refuseUnreadable(ctx, err, queries.ListNextIDsParams{FromAccount: d.from, RowLimit: int32(limit)})
		} else if err != nil {
			return nil, nil, fmt.Errorf("listing the accounts that have rows: %w", withCure(err))
		}
		if len(names) == 0 {
			d.from = ""
			return ready, missing, nil
		}
		owners, err := lookUp(ctx, d.DB, names)
		if err != nil {
			return nil, nil, err
		}
		for _, o := range owners {
			d.from = o.name + "\x01" // the very next text
			switch {
			case d.turns.running[o.name] != nil, d.behindKeptRow[o.name]:
			case !o.missing():
				ready = append(ready, o)
			case len(missing) < markRows:
				missing = append(missing, o)
			}
			if len(ready) == most {
				return ready, missing, nil
			}
		}
		if len(names) < limit {
			d.from = ""
			return ready, missing, nil
		}
	}
}

// clockGap is how far the clock of the operator's database is ahead of that of Waybill's.
type clockGap struct {
	ahead      time.Duration
	measuredAt time.Time
}

// predatesDeletion reports whether a row was written before its account's id was last deleted.
func (d *Drainer) predatesDeletion(o owner, writtenAt time.Time) bool {
	return !o.deletedAt.IsZero() && writtenAt.Before(o.deletedAt.Add(d.clocks.ahead))
}

// compareClocks reads Waybill's clock first, so each sample is too high by the time between the two
// queries. That errs towards refusing a row, and never towards giving it to another customer.
func (d *Drainer) compareClocks(ctx context.Context) error {
	const samples, trustedFor = 3, 5 * time.Second
	if time.Since(d.clocks.measuredAt) < trustedFor {
		return nil
	}
	ahead := time.Duration(math.MaxInt64)
	for range samples {
		ours, err := d.DB.Now(ctx)
		if err != nil {
			return fmt.Errorf("reading the time: %w", err)
		}
		theirs, err := d.Outbox.table.Now(ctx)
		if err != nil {
			return fmt.Errorf("reading the outbox's time: %w", withCure(err))
		}
		ahead = min(ahead, theirs.Sub(ours))
	}
	d.clocks = clockGap{ahead, time.Now()}
	return nil
}
