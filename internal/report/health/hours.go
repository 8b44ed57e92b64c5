package health

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Hour counts the attempts sent in the hour from Start or, from Month, in the day.
type Hour struct {
	Start                                 time.Time
	Successes, ErrorStatuses, NoResponses int64
	// Latency is the mean time to a status. It is nil if no attempt got one.
	Latency *time.Duration
}

// Totals counts an account's attempts over the hours that its charts show.
type Totals struct {
	Successes, ErrorStatuses, NoResponses int64
}

func firstHour(now time.Time) time.Time { return now.Truncate(time.Hour).Add(time.Hour - Window) }

// EmptyHours are the hours that a chart shows, with nothing counted.
func EmptyHours(now time.Time) (hours []Hour) {
	for start := firstHour(now); !start.After(now); start = start.Add(time.Hour) {
		hours = append(hours, Hour{Start: start})
	}
	return hours
}

// ReadTotals includes callback hosts and deleted endpoints.
func ReadTotals(ctx context.Context, db *store.DB, scope auth.Scope, now time.Time) (Totals, error) {
	row, err := db.CountAttemptsOfAccount(ctx, store.CountAttemptsOfAccountParams{AccountID: scope.Account(), Since: firstHour(now)})
	if err != nil {
		return Totals{}, fmt.Errorf("counting the account's attempts: %w", err)
	}
	return Totals(row), nil
}

func (r reading) addHours(ctx context.Context) error {
	since := firstHour(r.now)
	for _, report := range r.byID {
		report.Hours = EmptyHours(r.now)
	}
	rows, err := r.q.CountAttemptsByHour(ctx, store.CountAttemptsByHourParams{AccountID: r.account, EndpointIDs: r.ids, Since: since})
	if err != nil {
		return fmt.Errorf("counting attempts by hour: %w", err)
	}
	for _, row := range rows {
		if hours := r.byID[row.EndpointID].Hours; int(row.Hour) < len(hours) {
			hours[row.Hour].set(row.Successes, row.ErrorStatuses, row.NoResponses, row.ReplyMs)
		}
	}
	return nil
}

func (h *Hour) set(successes, errorStatuses, noResponses, replyMs int64) {
	h.Successes, h.ErrorStatuses, h.NoResponses = successes, errorStatuses, noResponses
	if replies := successes + errorStatuses; replies > 0 {
		h.Latency = store.Duration(new(replyMs / replies))
	}
}

// Month counts an endpoint's attempts on each of the last 30 days in UTC, oldest first.
func Month(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, now time.Time) ([]Hour, error) {
	const day = 24 * time.Hour
	days := make([]Hour, 30)
	for i := range days {
		days[i].Start = now.Truncate(day).Add(time.Duration(i+1-len(days)) * day)
	}
	rows, err := db.CountAttemptsByDay(ctx, store.CountAttemptsByDayParams{AccountID: scope.Account(), EndpointID: endpointID, Since: days[0].Start})
	if err != nil {
		return nil, fmt.Errorf("counting attempts by day: %w", err)
	}
	for _, row := range rows {
		if int(row.Day) < len(days) {
			days[row.Day].set(row.Successes, row.ErrorStatuses, row.NoResponses, row.ReplyMs)
		}
	}
	return days, nil
}
