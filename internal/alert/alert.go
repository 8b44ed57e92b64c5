// Package alert watches endpoints. It disables one that has failed for seven
// days, and says what happens, once for each incident: to the account by mail,
// and to the operator as an event.
package alert

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/health"
	"github.com/waybill-project/waybill/internal/mail"
	"github.com/waybill-project/waybill/internal/publish"
	"github.com/waybill-project/waybill/internal/store"
)

// Kind is the type of an alert's event.
type Kind string

// The alerts. The last is for the operator alone.
const (
	Failing     Kind = "endpoint.failing"
	FailingDays Kind = "endpoint.failing_for_days"
	Disabled    Kind = "endpoint.disabled"
	Recovered   Kind = "endpoint.recovered"
	Exhausted   Kind = "delivery.exhausted"
)

// Watch is what alerts need.
type Watch struct {
	DB        *store.DB
	Publisher *publish.Publisher
	Wake      func(endpointIDs ...string)
	// Mailer is nil where no mail can be sent.
	Mailer           *mail.Mailer
	BaseURL, Product string
	Log              *slog.Logger
}

// Endpoints judges each endpoint that may have news under its lock. So two
// processes never both speak, and a success that was just recorded is seen.
func (w Watch) Endpoints(ctx context.Context) error {
	candidates, err := w.DB.ListEndpointsWithNews(ctx)
	for _, e := range candidates {
		var h health.Health
		failed := w.DB.Write(ctx, func(q *store.Queries) (err error) {
			if _, err = q.LockEndpoints(ctx, []string{e.ID}); err == nil {
				h, err = w.judge(ctx, q, e.AccountID, e.ID)
			}
			return err
		})
		if h.State == health.Disabled {
			w.Wake(e.ID) // a claim drops what one batch left
		}
		if err = cmp.Or(err, failed); store.Unavailable(failed) {
			break
		}
	}
	return err
}

func (w Watch) judge(ctx context.Context, q *store.Queries, accountID, endpointID string) (health.Health, error) {
	h, now, err := health.Judge(ctx, q, accountID, endpointID)
	if err == nil && h.DisableAt != nil && !h.DisableAt.After(now) {
		if err = endpoint.Disable(ctx, q, endpointID, endpoint.Failing); err == nil {
			_, err = endpoint.CancelSends(ctx, q, endpointID)
		}
		if err == nil {
			h, now, err = health.Judge(ctx, q, accountID, endpointID)
		}
	}
	if err != nil || h.Status == endpoint.Deleted || h.State == "" {
		return h, err
	}
	told, err := q.GetIncident(ctx, endpointID)
	if errors.Is(err, pgx.ErrNoRows) {
		told, err = store.Incident{EndpointID: endpointID, FailingSince: *cmp.Or(h.FailingSince, &now)}, nil
	} else if err == nil && h.LastSuccessAt != nil && h.LastSuccessAt.After(told.FailingSince) && h.State != health.Disabled {
		if err := q.DeleteIncident(ctx, endpointID); err != nil {
			return h, err
		}
		return h, w.tell(ctx, q, accountID, endpointID, Recovered, told.FailingSince, "This endpoint works again.")
	}
	kind := news(h, now, &told)
	if err != nil || kind == "" {
		return h, err
	}
	if err := q.PutIncident(ctx, store.PutIncidentParams(told)); err != nil {
		return h, err
	}
	return h, w.tell(ctx, q, accountID, endpointID, kind, told.FailingSince, h.Message)
}

// news is what has not been said yet, if anything. It notes it in told.
func news(h health.Health, now time.Time, told *store.Incident) Kind {
	if h.DisabledFor != "" && (told.DisabledTold == nil || !told.DisabledTold.Equal(h.EnabledAt)) {
		told.DisabledTold, told.HoursTold = &h.EnabledAt, max(told.HoursTold, 1)
		return Disabled
	}
	if !h.Down() {
		return ""
	}
	switch length := now.Sub(*h.FailingSince); {
	case length >= health.Window && told.HoursTold < 72:
		told.HoursTold = 72
		return FailingDays
	case length >= time.Hour && told.HoursTold < 1:
		told.HoursTold = 1
		return Failing
	}
	return ""
}
