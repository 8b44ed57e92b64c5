package alert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

const (
	// longestNotice is how long before retention deletes a waiting send that we warn of it, unless half the period is less.
	longestNotice = 7 * 24 * time.Hour
	// mostListed is how many holds one mail names.
	mostListed = 50
)

// ExpiryWatch warns before retention deletes sends that still wait: the customer of a pause or of retries,
// and the operator of a hold or a failing downgrade. It is not safe for concurrent use.
type ExpiryWatch struct {
	Alerter
	// Keep is how long events are kept, unless an account has a shorter retention.
	Keep time.Duration

	nextLook time.Time
}

// Round sends the warnings that are due.
func (w *ExpiryWatch) Round(ctx context.Context) error {
	if began := time.Now(); began.After(w.nextLook) {
		notice := min(longestNotice, w.Keep/2)
		err := w.DB.RenewExpiryWarnings(ctx, store.RenewExpiryWarningsParams{KeptSeconds: w.Keep.Seconds(), LongestNoticeSeconds: longestNotice.Seconds()})
		if err != nil {
			return fmt.Errorf("looking for waiting sends that are about to expire: %w", err)
		}
		// That reads the whole queue, so a long one is read seldom.
		w.nextLook = began.Add(min(500*time.Since(began), notice/100))
	}
	if err := store.Repeat(ctx, w.DB.Write, func(q *store.Queries) (bool, error) { return w.warnOfEndpoints(ctx, q) }); err != nil {
		return err
	}
	return w.DB.Write(ctx, func(q *store.Queries) error { return w.warnOfHolds(ctx, q) })
}

// expiryAlert is the payload of EventsExpiring.
type expiryAlert struct {
	Type       Kind      `json:"type"`
	AccountID  string    `json:"account_id"`
	EndpointID string    `json:"endpoint_id"`
	URL        string    `json:"url"`
	Message    string    `json:"message"`
	ExpiresAt  time.Time `json:"expires_at"`
	PortalURL  string    `json:"portal_url"`
}

func (a Alerter) warnOfEndpoints(ctx context.Context, q *store.Queries) (more bool, err error) {
	expiring, err := q.TakeEndpointWarnings(ctx, checkBatch)
	if err != nil {
		return false, fmt.Errorf("taking the warnings about endpoints: %w", err)
	}
	var events []publish.Event
	for _, e := range expiring {
		name, link := endpoint.Name(e.Description, e.URL), a.URLs.Endpoint(e.AccountID, e.ID)
		warning := diagnosis.OfExpiringRetries(e.ID, e.ExpiresAt, e.Now)
		if e.Paused {
			holds, err := hold.On(ctx, q, e.AccountID)
			if err != nil {
				return false, err
			}
			warning = diagnosis.OfExpiringPause(e.ID, holds, e.ExpiresAt, e.Now)
		}
		note := audit.Note{Action: audit.WarnedOfExpiry, SubjectID: e.ID, SubjectName: name, Detail: warning.Headline.String()}
		if err := audit.RecordAs(ctx, q.Later(), audit.System, e.AccountID, note); err != nil {
			return false, err
		}
		own, err := a.tellAccount(ctx, q, transform.Alert{
			Type: string(EventsExpiring), AccountID: e.AccountID, EndpointID: e.ID, URL: e.URL,
			Title: title(EventsExpiring, e.Description, e.URL), Message: warning.String(), ExpiresAt: e.ExpiresAt, PortalURL: link,
		}, e.Now)
		if err != nil {
			return false, err
		}
		events = append(events, own, event(EventsExpiring, expiryAlert{EventsExpiring, e.AccountID, e.ID, e.URL, warning.String(), e.ExpiresAt, link}))
	}
	return len(expiring) == checkBatch, a.Publisher.Alert(ctx, q, events...)
}

// holdAlert is the payload of HoldExpiring. It has the hold's name, the suspended account or, for downgrades, neither.
type holdAlert struct {
	Type      Kind      `json:"type"`
	Hold      *string   `json:"hold"`
	AccountID *string   `json:"account_id"`
	Message   string    `json:"message"`
	ExpiresAt time.Time `json:"expires_at"`
	PortalURL string    `json:"portal_url"`
}

// warnOfHolds also mails the admins, since an installation need have no endpoint for alerts.
func (a Alerter) warnOfHolds(ctx context.Context, q *store.Queries) error {
	untold, err := q.TakeHoldWarnings(ctx)
	if err != nil || len(untold) == 0 {
		return err
	}
	slices.Sort(untold)
	holds, holdsErr := hold.ListExpiring(ctx, q)
	now, nowErr := q.Now(ctx)
	if err := cmp.Or(holdsErr, nowErr); err != nil {
		return err
	}
	var events []publish.Event
	var paragraphs []string
	for _, h := range holds {
		if _, isNew := slices.BinarySearch(untold, h.ID); !isNew {
			continue
		}
		body := holdAlert{HoldExpiring, nil, nil, diagnosis.OfExpiringHold(h, now).String(), h.ExpiresAt, a.URLs.Fleet()}
		if h.Suspension {
			body.AccountID = &h.Name
		} else if h.Name != "" {
			body.Hold = &h.Name
		}
		events, paragraphs = append(events, event(HoldExpiring, body)), append(paragraphs, body.Message)
	}
	if len(paragraphs) > mostListed {
		paragraphs = append(paragraphs[:mostListed], fmt.Sprintf("The same holds for %d more.", len(paragraphs)-mostListed))
	}
	if a.Mailer != nil && len(paragraphs) > 0 {
		body := fmt.Sprintf("%s\n\n%s\n\nThis was written at %s, to every admin of %s.\n", strings.Join(paragraphs, "\n\n"), a.URLs.Fleet(), timetext.Minute(now), a.Product)
		if err := q.QueueMailToAdmins(ctx, store.QueueMailToAdminsParams{Subject: "Held events are about to be deleted unsent", Body: body}); err != nil {
			return fmt.Errorf("queueing the warning's mail: %w", err)
		}
	}
	return a.Publisher.Alert(ctx, q, events...)
}
