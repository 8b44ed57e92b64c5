package alert

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// downgradeAlert is the payload of DowngradeFailing. It has no error, for that can quote the payload.
type downgradeAlert struct {
	Type      Kind          `json:"type"`
	Version   shape.Version `json:"version"`
	EventType string        `json:"event_type"`
	AccountID string        `json:"account_id"`
	EventID   string        `json:"event_id"`
	Message   string        `json:"message"`
	PortalURL string        `json:"portal_url"`
}

// Downgrades tells the operator, by an event and by mail to the admins, of each downgrade that has begun to fail.
func (a Alerter) Downgrades(ctx context.Context) error {
	return a.DB.Write(ctx, func(q *store.Queries) error {
		failures, err := q.TakeDowngradeFailures(ctx)
		if err != nil {
			return fmt.Errorf("taking the failures of downgrades: %w", err)
		}
		var events []publish.Event
		for _, f := range failures {
			message := fmt.Sprintf("The downgrade of %s in version %s failed on event %s of %s. Customers on earlier versions wait for such events until it is mended. "+
				"GET /api/v1/versions/%[2]s has the error.", f.EventType, f.Version, f.EventID, f.AccountID)
			events = append(events, event(DowngradeFailing, downgradeAlert{DowngradeFailing, f.Version, f.EventType, f.AccountID, f.EventID, message, a.URLs.Fleet()}))
			if a.Mailer == nil {
				continue
			}
			body := fmt.Sprintf("%s\n\n%s\n\nThis went to every admin of %s.\n", message, a.URLs.Fleet(), a.Product)
			if err := q.QueueMailToAdmins(ctx, store.QueueMailToAdminsParams{Subject: fmt.Sprintf("A downgrade is failing: %.80s", f.EventType), Body: body}); err != nil {
				return fmt.Errorf("queueing the alert's mail: %w", err)
			}
		}
		return a.Publisher.Alert(ctx, q, events...)
	})
}

// SunsetWatch mails the accounts whose payloads a sunset will change, 30 and 7 days before it. It is not safe for concurrent use.
type SunsetWatch struct {
	Alerter

	nextLook time.Time
}

// Round queues the mails that are due.
func (w *SunsetWatch) Round(ctx context.Context) error {
	began := time.Now()
	if began.Before(w.nextLook) {
		return nil
	}
	if err := store.Walk(ctx, w.DB.Write, func(q *store.Queries, after string) (string, error) { return w.warnOfSunsets(ctx, q, after) }); err != nil {
		return err
	}
	// Before a sunset that reads every endpoint, so with many it is done seldom.
	w.nextLook = began.Add(min(100*time.Since(began), time.Hour))
	return nil
}

func (a Alerter) warnOfSunsets(ctx context.Context, q *store.Queries, after string) (last string, err error) {
	const atOnce = 200
	due, err := q.TakeSunsetMails(ctx, store.TakeSunsetMailsParams{After: after, RowLimit: atOnce})
	if err != nil {
		return "", fmt.Errorf("taking the warnings about sunsets: %w", err)
	}
	for _, accountID := range slices.Compact(slices.Sorted(slices.Values(due))) {
		if err := a.warnOfSunset(ctx, q, accountID); err != nil {
			return "", err
		}
		last = accountID
	}
	return last, nil
}

func (a Alerter) warnOfSunset(ctx context.Context, q *store.Queries, accountID string) error {
	sunsets, err := diagnosis.ReadSunsets(ctx, q, accountID)
	if err != nil || len(sunsets) == 0 {
		return err
	}
	first := slices.MinFunc(sunsets, func(a, b diagnosis.Sunset) int { return a.At.Compare(b.At) }).At
	note := audit.Note{Action: audit.WarnedOfSunset, Detail: "It ends at " + timetext.Minute(first)}
	if err := audit.RecordAs(ctx, q.Later(), audit.System, accountID, note); err != nil || a.Mailer == nil {
		return err
	}
	var paragraphs []string
	for _, s := range sunsets[:min(len(sunsets), mostListed)] {
		if s.Subject.ID == "" {
			paragraphs = append(paragraphs, s.String())
		} else {
			paragraphs = append(paragraphs, fmt.Sprintf("%.80s\n%s\n%s", s.Name, s.String(), a.URLs.Endpoint(accountID, s.Subject.ID)))
		}
	}
	body := fmt.Sprintf("%s\n\nThe portal shows what changes:\n%s", strings.Join(paragraphs, "\n\n"), a.URLs.Overview(accountID))
	return a.mailAccount(ctx, q, store.QueueAlertMailParams{AccountID: accountID, Subject: "Your webhooks change their shape on " + first.UTC().Format("2 Jan 2006"), Body: body})
}
