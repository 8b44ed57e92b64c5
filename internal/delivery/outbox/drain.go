package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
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
	// patience is how long a round goes on with an account whose events are costly. Its other rows wait for the next.
	patience     = 100 * time.Millisecond
	roundTimeout = 30 * time.Second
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
	from string

	server server
	// epoch is that of the server on which every kept row's event is known to be. No row is published on another.
	epoch       int64
	upkeep      upkeep
	newAccounts newAccounts
	clocks      clockGap
}

// Run drains until ctx ends.
func (d Drainer) Run(ctx context.Context) {
	d.token = rand.Int64()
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
	pause = idlePause
	// Rows that a failover has set back go before their accounts' later ones.
	if reads && d.epoch == d.server.Epoch {
		pause, err = d.drain(ctx)
	}
	if d.upkeep.unfinished() {
		pause = 0
	}
	return pause, err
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

// drain publishes rows of the next accounts, and sets aside rows of the missing accounts among them.
func (d *Drainer) drain(ctx context.Context) (pause time.Duration, err error) {
	fromStart := d.from == ""
	ready, missing, err := d.nextOwners(ctx)
	if err != nil {
		return 0, err
	}
	if slices.ContainsFunc(slices.Concat(ready, missing), func(o owner) bool { return !o.deletedAt.IsZero() }) {
		if err := d.compareClocks(ctx); err != nil {
			return 0, err
		}
	}
	rows, err := d.read(ctx, ready)
	if err != nil {
		return 0, err
	}
	switch {
	case len(rows) >= roundRows/4 || len(missing) > 0:
		pause = 0
	case len(rows) > 0 || !fromStart:
		pause = busyPause
	default:
		pause = idlePause
	}
	return pause, cmp.Or(d.publish(ctx, ready, rows), d.setAside(ctx, missing))
}

func (d *Drainer) read(ctx context.Context, ready []owner) ([]queries.ListWaitingRowsRow, error) {
	if len(ready) == 0 {
		return nil, nil
	}
	params := queries.ListWaitingRowsParams{RowLimit: roundRows, ByteBudget: roundBytes, MaxPayloadBytes: int32(d.MaxPayloadBytes), MaxFieldBytes: maxFieldBytes}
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

// publish retires the rows that have their events, and marks those that are refused. Others stay as they are.
func (d *Drainer) publish(ctx context.Context, ready []owner, rows []queries.ListWaitingRowsRow) (failure error) {
	_, owners := index(ready)
	var refused marks
	items := make([]publish.Item, 0, len(rows))
	var spans []tracing.Publish // one for each item, or none
	for _, row := range rows {
		o := owners[row.Account]
		if d.predatesDeletion(o, row.CreatedAt) {
			refused.refuse(row.ID, errAccountDeleted)
			continue
		}
		if err := d.checkSize(row); err != nil {
			refused.refuse(row.ID, err)
			continue
		}
		span := d.Tracer.StartPublish(tracing.Outbox, row.Traceparent)
		if d.Tracer != nil {
			spans = append(spans, span)
		}
		// An event that a failover lost may have been delivered. It gets the same id again, so its receivers know it for a repeat.
		eventID := id.Event.Derived(row.CreatedAt, o.id+" "+row.ID)
		items = append(items, publish.Item{Account: o.id, Event: publish.Event{
			ID: eventID, SourceID: row.ID, AccountCreatedAt: o.createdAt, Type: row.Type, Payload: []byte(row.Payload), IdempotencyKey: row.IdempotencyKey,
			CallbackURL: row.CallbackURL, Subject: row.Subject, WebhookID: row.WebhookID, Channels: row.Channels, Traceparent: span.Traceparent,
		}})
	}
	brief, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(patience, cancel).Stop()
	var stored []string
	for i, result := range d.Publisher.PublishAll(brief, auth.CommandLineOperator(d.DB), items) {
		deletedMeanwhile := fault.Is(result.Err, fault.KindNotFound) && !items[i].AccountCreatedAt.IsZero()
		if deletedMeanwhile || errors.Is(result.Err, context.Canceled) {
			continue // the next round has the row, and gives it its span
		}
		if spans != nil {
			spans[i].End(items[i].Account, result.Receipt.ID, result.Receipt.Type, result.Err)
		}
		switch {
		case result.Err == nil:
			stored = append(stored, items[i].SourceID)
		case fault.Refuses(result.Err):
			refused.refuse(items[i].SourceID, result.Err)
		default:
			failure = result.Err
		}
	}
	return cmp.Or(d.retire(ctx, stored), d.write(ctx, refused), failure)
}

func (d *Drainer) checkSize(row queries.ListWaitingRowsRow) error {
	switch {
	case int(row.PayloadBytes) > d.MaxPayloadBytes:
		return fault.TooLarge("payload", "is %d bytes; the limit is %d", row.PayloadBytes, d.MaxPayloadBytes)
	case row.FieldBytes > maxFieldBytes:
		return fault.TooLarge("", "the fields beside the payload have %d bytes; the limit is %d", row.FieldBytes, maxFieldBytes)
	}
	return nil
}
