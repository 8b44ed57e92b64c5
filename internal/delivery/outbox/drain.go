package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/base/tracing"
	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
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
		if failures.Observe(ctx, err); err != nil {
			pause = failurePause
		}
	}
	if time.Since(d.leasedAt) < leaseLength {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = d.DB.LeaseOutbox(ctx, store.LeaseOutboxParams{Token: d.token}) // otherwise the lease runs out
	}
}

// round publishes some rows, and returns how long to wait before the next.
func (d *Drainer) round(ctx context.Context) (pause time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	if reads, err := d.lease(ctx); !reads {
		return idlePause, err
	}
	rows, err := d.Outbox.table.ListWaitingRows(ctx, queries.ListWaitingRowsParams{
		FromAccount: d.from, RowLimit: roundRows, ByteBudget: roundBytes, MaxPayloadBytes: int32(d.MaxPayloadBytes), MaxFieldBytes: maxFieldBytes,
	})
	if isEncodingError(err) {
		return 0, d.refuseUnreadable(ctx, err)
	} else if err != nil {
		return 0, fmt.Errorf("reading rows: %w", withCure(err))
	}
	if len(rows) == 0 {
		if d.from == "" {
			return idlePause, nil
		}
		d.from = ""
		return 0, nil
	}
	if d.from = ""; rows[0].LastAccount != "" {
		d.from = rows[0].LastAccount + "\x01" // the very next text
	}
	if len(rows) < roundRows/4 {
		pause = busyPause
	}
	return pause, d.publish(ctx, rows)
}

// lease reports whether this is the outbox's reader. An empty outbox costs Waybill's database nothing.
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

// publish deletes the rows that have their events, and marks those that are refused. Others stay as they are.
func (d *Drainer) publish(ctx context.Context, rows []queries.ListWaitingRowsRow) (failure error) {
	var refused queries.RefuseRowsParams
	refuse := func(rowID string, cause error) {
		refused.IDs, refused.Errors = append(refused.IDs, rowID), append(refused.Errors, cause.Error())
	}
	items := make([]publish.Item, 0, len(rows))
	var spans []tracing.Publish // one for each item, or none
	for _, row := range rows {
		if err := d.checkSize(row); err != nil {
			refuse(row.ID, err)
			continue
		}
		span := d.Tracer.StartPublish(tracing.Outbox, row.Traceparent)
		if d.Tracer != nil {
			spans = append(spans, span)
		}
		items = append(items, publish.Item{Account: strings.TrimSpace(row.Account), Event: publish.Event{
			SourceID: row.ID, Type: row.Type, Payload: []byte(row.Payload), IdempotencyKey: row.IdempotencyKey,
			CallbackURL: row.CallbackURL, Subject: row.Subject, WebhookID: row.WebhookID, Channels: row.Channels, Traceparent: span.Traceparent,
		}})
	}
	brief, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(patience, cancel).Stop()
	var stored []string
	for i, result := range d.Publisher.PublishAll(brief, auth.CommandLineOperator(d.DB), items) {
		// A row that is left for the next round gets its span then.
		if spans != nil && !errors.Is(result.Err, context.Canceled) {
			spans[i].End(items[i].Account, result.Receipt.ID, result.Receipt.Type, result.Err)
		}
		switch {
		case result.Err == nil:
			stored = append(stored, items[i].SourceID)
		case fault.Refuses(result.Err):
			refuse(items[i].SourceID, result.Err)
		case !errors.Is(result.Err, context.Canceled):
			failure = result.Err
		}
	}
	if err := d.Outbox.table.DeleteRows(ctx, stored); err != nil {
		return fmt.Errorf("deleting published rows: %w", withCure(err))
	}
	return cmp.Or(d.mark(ctx, refused), failure)
}

// mark writes each cause into its row.
func (d *Drainer) mark(ctx context.Context, refused queries.RefuseRowsParams) error {
	if len(refused.IDs) == 0 {
		return nil
	}
	err := d.Outbox.table.RefuseRows(ctx, refused)
	if isEncodingError(err) {
		for i, cause := range refused.Errors {
			refused.Errors[i] = inASCII(cause)
		}
		err = d.Outbox.table.RefuseRows(ctx, refused)
	}
	if err != nil {
		return fmt.Errorf("marking refused rows: %w", withCure(err))
	}
	d.Log.Warn("rows of the outbox were refused, and stay there with the cause in their error column", "count", len(refused.IDs))
	return nil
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
