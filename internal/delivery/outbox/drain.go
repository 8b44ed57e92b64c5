package outbox

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/store"
)

// The pause before the next look: after a round with few rows, with none, and with an error.
const (
	busyPause    = 10 * time.Millisecond
	idlePause    = 100 * time.Millisecond
	failurePause = time.Second
)

const (
	roundRows  = 500
	roundBytes = 4 << 20
	// maxFieldBytes is the most that a row may have beside its payload.
	maxFieldBytes = 64 << 10
	roundTimeout  = 30 * time.Second
	// leaseLength is how long the outbox waits after its reader has died.
	leaseLength = 3 * time.Second
)

// Drainer moves rows from the outbox to the publisher. Any number may run. A lease has one
// of them do the work. Two at once would still keep each account's order, because each
// publishes a row only after the rows before it, whoever stored those.
type Drainer struct {
	Outbox          *Outbox
	DB              *store.DB
	Publisher       *publish.Publisher
	MaxPayloadBytes int
	Log             *slog.Logger
	// Tracer may be nil.
	Tracer *tracing.Tracer

	token    int64
	leasedAt time.Time
	// from is where the next round starts, while more accounts are waiting than a round takes.
	from  string
	turns turns
	// behindKeptRow has the accounts with a row that a failover has set back, and that is locked.
	behindKeptRow map[string]bool
	locks         *lockLog

	server server
	// epoch is that of the server on which every kept row's event is known to be. No row is published on another.
	epoch       int64
	upkeep      upkeep
	newAccounts newAccounts
	clocks      clockGap
}

// Run drains until ctx ends.
func (d Drainer) Run(ctx context.Context) {
	d.token, d.turns, d.locks = rand.Int64(), newTurns(), newLockLog()
	failures := loop.FailureLog{Log: d.Log, Doing: "draining the outbox"}
	for pause := time.Duration(0); loop.Pause(ctx, pause); {
		err := loop.Guard(func() (err error) {
			pause, err = d.round(ctx)
			return err
		})
		failures.Observe(ctx, err)
		if err != nil {
			pause = failurePause
			d.newAccounts = newAccounts{} // a failover or a restore of the outbox may bring back marks that we had removed
		}
	}
	d.turns.abandon()
	if time.Since(d.leasedAt) < leaseLength {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = d.DB.LeaseOutbox(ctx, store.LeaseOutboxParams{Token: d.token}) // otherwise the lease runs out
	}
}

// round moves some rows on, and returns how long to wait before the next.
func (d *Drainer) round(ctx context.Context) (pause time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	reads, err := d.lease(ctx)
	if err != nil {
		return 0, err
	}
	// A worker that does not read watches the standbys too, in case it takes over while one is cut off.
	if reads || time.Since(d.server.readAt) > time.Second {
		if err := d.readServer(ctx); err != nil {
			return 0, err
		}
	}
	if d.upkeep.due() || d.epoch != d.server.Epoch {
		if err := d.keepUp(ctx); err != nil {
			return 0, err
		}
	}
	fromStart := d.from == ""
	var missing []owner
	// Rows that a failover has set back go before their accounts' later ones.
	if reads && d.epoch == d.server.Epoch {
		missing, err = d.startTurns(ctx)
	}
	rows, settleErr := d.settle(ctx, d.turns.await(idlePause))
	setAside, markErr := d.setAside(ctx, missing)
	switch {
	case rows >= roundRows/4 || setAside > 0 || d.upkeep.unfinished():
		pause = 0
	case rows > 0 || len(d.turns.running) > 0 || reads && !fromStart:
		pause = busyPause
	default:
		pause = idlePause
	}
	return pause, cmp.Or(err, settleErr, markErr)
}

// lease reports whether this is the outbox's reader. While no row is ready, nobody is, and nothing is written.
func (d *Drainer) lease(ctx context.Context) (reads bool, err error) {
	if time.Since(d.leasedAt) < leaseLength/3 {
		return true, nil
	}
	if waiting, err := d.Outbox.table.HasWaitingRows(ctx); err != nil {
		return false, fmt.Errorf("looking for rows: %w", withCure(err))
	} else if !waiting {
		return false, nil
	}
	asked := time.Now()
	leased, err := d.DB.LeaseOutbox(ctx, store.LeaseOutboxParams{Token: d.token, Seconds: leaseLength.Seconds()})
	if err != nil {
		return false, fmt.Errorf("leasing the outbox: %w", err)
	}
	if leased > 0 {
		d.leasedAt = asked
	}
	return leased > 0, nil
}

// startTurns reads and publishes rows of the next accounts, and returns the missing accounts among them.
func (d *Drainer) startTurns(ctx context.Context) (missing []owner, err error) {
	room := d.turns.room()
	if room.rows <= 0 || room.bytes <= 0 {
		return nil, nil
	}
	ready, missing, err := d.nextOwners(ctx, room.rows)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(slices.Concat(ready, missing), func(o owner) bool { return !o.deletedAt.IsZero() }) {
		if err := d.compareClocks(ctx); err != nil {
			return nil, err
		}
	}
	rows, err := d.read(ctx, ready, room)
	if err != nil {
		return nil, err
	}
	return missing, d.publish(ctx, ready, rows)
}

func (d *Drainer) read(ctx context.Context, ready []owner, room size) ([]queries.ListWaitingRowsRow, error) {
	if len(ready) == 0 {
		return nil, nil
	}
	params := queries.ListWaitingRowsParams{RowLimit: int32(room.rows), ByteBudget: int64(room.bytes), MaxPayloadBytes: int32(d.MaxPayloadBytes), MaxFieldBytes: maxFieldBytes}
	for _, o := range ready {
		params.Accounts = append(params.Accounts, o.name)
		params.Marks = append(params.Marks, d.newAccounts.markOf(o))
	}
	rows, err := d.Outbox.table.ListWaitingRows(ctx, params)
	if isEncodingError(err) {
		return nil, d.refuseUnreadable(ctx, err, queries.ListNextIDsParams{Accounts: params.Accounts, RowLimit: roundRows})
	} else if err != nil {
		return nil, fmt.Errorf("reading rows: %w", withCure(err))
	}
	return rows, nil
}
