package sendqueue

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Settled says why a delivery may need no more sends: it has a 2xx, or its event is withdrawn.
type Settled = queries.ListSettledRow

// ReadSettled answers for each send's delivery, by its id. The caller holds their endpoints' locks.
func ReadSettled(ctx context.Context, q *store.Queries, sends []Send) (map[string]Settled, error) {
	if len(sends) == 0 {
		return nil, nil
	}
	var asked queries.ListSettledParams
	for _, send := range sends {
		asked.DeliveryIDs, asked.EventIDs = append(asked.DeliveryIDs, send.DeliveryID), append(asked.EventIDs, send.EventID)
	}
	rows, err := in(q).ListSettled(ctx, asked)
	if err != nil {
		return nil, fmt.Errorf("looking for earlier successes and withdrawals: %w", err)
	}
	settled := make(map[string]Settled, len(rows))
	for _, row := range rows {
		settled[row.DeliveryID] = row
	}
	return settled, nil
}

// Attempt is how a send whose lease has ended went.
type Attempt struct {
	Send Send
	// MaxAttempts is that of the delivery's policy.
	MaxAttempts int
	SentAt      time.Time
	attempt.Outcome
	// Next is the send that follows from it, or nil.
	Next *NewSend
}

// Record writes the attempts of ended leases, and queues the sends that follow
// from them. A replay or a recovery that succeeded cancels its delivery's retries.
func Record(ctx context.Context, q *store.Queries, attempts []Attempt) error {
	var next []NewSend
	var resent, changed []string
	for i, a := range attempts {
		attempts[i].Outcome = a.MapQuotes(func(text string) string { return q.Vault().SealQuote(a.Send.EventID, text) })
		if a.Next != nil {
			next = append(next, *a.Next)
		}
		automatic := a.Send.Trigger == attempt.Automatic
		if !automatic && a.Succeeded() {
			resent = append(resent, a.Send.DeliveryID)
		}
		// A first attempt that succeeds was never in the cache.
		if !automatic || !a.Succeeded() || *a.Send.Number > 1 {
			changed = append(changed, a.Send.DeliveryID)
		}
	}
	if err := in(q.Later()).InsertAttempts(ctx, columnsOf(attempts)); err != nil {
		return fmt.Errorf("writing attempts: %w", err)
	}
	if err := Add(ctx, q, next); err != nil {
		return err
	}
	if err := deleteRetries(ctx, q, resent); err != nil {
		return err
	}
	return RefreshUndelivered(ctx, q, changed...)
}

// null stands for NULL in an array of numbers.
const null = -1

func columnsOf(attempts []Attempt) queries.InsertAttemptsParams {
	millis := func(d *time.Duration) int32 { return valueOr(store.Millis[int32](d), null) }
	return queries.InsertAttemptsParams{
		IDs:                column(attempts, func(*Attempt) string { return id.Attempt.New() }),
		Totals:             column(attempts, func(a *Attempt) int32 { return valueOr(a.total(), null) }),
		SentAt:             column(attempts, func(a *Attempt) time.Time { return a.SentAt }),
		DurationMs:         column(attempts, func(a *Attempt) int32 { return millis(a.Duration) }),
		Statuses:           column(attempts, func(a *Attempt) int32 { return valueOr(a.Status, null) }),
		RemoteAddresses:    column(attempts, func(a *Attempt) string { return valueOr(a.RemoteAddress, "") }),
		DNSMs:              column(attempts, func(a *Attempt) int32 { return millis(a.Phases.DNS) }),
		ConnectMs:          column(attempts, func(a *Attempt) int32 { return millis(a.Phases.Connect) }),
		TLSMs:              column(attempts, func(a *Attempt) int32 { return millis(a.Phases.TLS) }),
		FirstByteMs:        column(attempts, func(a *Attempt) int32 { return millis(a.Phases.FirstByte) }),
		CertificatesExpire: column(attempts, func(a *Attempt) time.Time { return valueOr(a.CertificateExpires, time.Time{}) }),
		DeliveryIDs:        column(attempts, func(a *Attempt) string { return a.Send.DeliveryID }),
		Triggers:           column(attempts, func(a *Attempt) string { return string(a.Send.Trigger) }),
		Numbers:            column(attempts, func(a *Attempt) int32 { return valueOr(a.Send.Number, null) }),
		RequestedBy:        column(attempts, func(a *Attempt) string { return valueOr(a.Send.RequestedBy, "") }),
		RecoveryIDs:        column(attempts, func(a *Attempt) string { return valueOr(a.Send.RecoveryID, "") }),
		RevisionIDs:        column(attempts, func(a *Attempt) int64 { return valueOr(a.Send.LeasedRevisionID, null) }),
		FailureKinds:       column(attempts, func(a *Attempt) string { return string(valueOr(a.FailureKind, "")) }),
		Refusals:           column(attempts, func(a *Attempt) string { return valueOr(a.Refusal, "") }),
		Errors:             column(attempts, func(a *Attempt) string { return valueOr(a.Error, "") }),
		Locations:          column(attempts, func(a *Attempt) string { return valueOr(a.Location, "") }),
		RetryAfterMs:       column(attempts, func(a *Attempt) int64 { return valueOr(store.Millis[int64](a.RetryAfter), null) }),
		NextAttemptAt:      column(attempts, func(a *Attempt) time.Time { return valueOr(a.Next, NewSend{}).DueAt }),
		ResponsePrefixes:   column(attempts, func(a *Attempt) []byte { return a.ResponsePrefix }),
		Versions:           column(attempts, func(a *Attempt) string { return string(a.Send.LeasedVersion) }),
		DowngradeIDs:       column(attempts, func(a *Attempt) string { return spaced(a.Send.LeasedDowngradeIDs) }),
		TransformIDs:       column(attempts, func(a *Attempt) int64 { return valueOr(a.Send.LeasedTransformID, null) }),
	}
}

func spaced(ids []int64) string {
	return strings.Join(each.Map(ids, func(id int64) string { return strconv.FormatInt(id, 10) }), " ")
}

// total is the "of" in "attempt 2 of 10", which only an automatic attempt has.
func (a *Attempt) total() *int32 {
	if a.Send.Number == nil {
		return nil
	}
	return new(int32(a.MaxAttempts))
}

func column[Row, T any](rows []Row, field func(*Row) T) []T {
	values := make([]T, len(rows))
	for i := range rows {
		values[i] = field(&rows[i])
	}
	return values
}

func valueOr[T any](value *T, null T) T {
	if value == nil {
		return null
	}
	return *value
}
