package alert

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

const worksAgain = "This endpoint works again."

var titles = map[Kind]string{
	Failing:        "A webhook endpoint is failing",
	FailingDays:    "A webhook endpoint has been failing for three days",
	Disabled:       "A webhook endpoint was disabled",
	Recovered:      "A webhook endpoint works again",
	EventsExpiring: "A webhook endpoint is about to lose events",
}

// describe writes what the endpoint's page says at this moment, in paragraphs.
func (a Alerter) describe(ctx context.Context, q *store.Queries, s subject, kind Kind, e store.Endpoint) (paragraphs []string, err error) {
	diagnosed, err := diagnosis.ReadEndpoints(ctx, q, s.accountID, endpoint.Endpoint{
		ID: e.ID, Target: cloud.Target{Kind: e.Kind, Resource: e.Resource}, EventTypes: e.EventTypes, Channels: e.Channels, Filter: e.Filter, CreatedAt: e.CreatedAt,
	})
	if err != nil {
		return nil, err
	}
	hidden, err := a.hidden(ctx, q, s.accountID)
	if err != nil {
		return nil, err
	}
	if kind == Recovered {
		paragraphs = append(paragraphs, worksAgain+" Its outage began at "+timetext.Minute(s.told.FailingSince)+".")
	}
	for _, f := range diagnosed[0].Findings {
		if f.Kind.IsNews() {
			continue
		}
		// The time of disabling depends on when the mail leaves, so it is given below as the earliest.
		// Nothing of a payload goes into an alert, which ends up in other people's hands.
		f.Lines = slices.DeleteFunc(f.Lines, func(l diagnosis.Line) bool {
			return l.Topic == diagnosis.DisableWarning || l.Topic == diagnosis.QuotesPayload
		})
		paragraphs = append(paragraphs, a.Sources.AddTo(f).Hiding(hidden).String())
	}
	if kind == FailingDays {
		paragraphs = append(paragraphs, fmt.Sprintf("If deliveries keep failing it will be disabled, at %s at the earliest.", timetext.Minute(s.EarliestDisabling(s.now))))
	}
	return paragraphs, nil
}

// tellAccount queues an alert's mail, and returns it as an event for the account's endpoints for alerts.
func (a Alerter) tellAccount(ctx context.Context, q *store.Queries, alert transform.Alert, now time.Time) (publish.Event, error) {
	if a.Mailer != nil {
		body := fmt.Sprintf("%s\n\n%s\n\nIts page shows each attempt:\n%s\n\nThis was written at %s.", alert.URL, alert.Message, alert.PortalURL, timetext.Minute(now))
		m := store.QueueAlertMailParams{AccountID: alert.AccountID, Subject: alert.Title, Body: body}
		if Kind(alert.Type) == FailingDays {
			m.WarnsOf = &alert.EndpointID
		}
		if err := a.mailAccount(ctx, q, m); err != nil {
			return publish.Event{}, err
		}
	}
	return publish.Event{Type: alert.Type, Payload: alert.Payload(), AlertTo: alert.AccountID}, nil
}

func title(kind Kind, description, url string) string {
	return fmt.Sprintf("%s: %.80s", titles[kind], endpoint.Name(description, url))
}

// mailAccount queues a mail to those who get an account's alerts, who may get other accounts' too.
func (a Alerter) mailAccount(ctx context.Context, q *store.Queries, m store.QueueAlertMailParams) error {
	account, err := q.GetAccount(ctx, m.AccountID)
	if err != nil {
		return fmt.Errorf("reading the account to mail: %w", err)
	}
	m.Body += fmt.Sprintf("\n\nThis is about the account %s. An owner can change who gets these alerts under Settings in %s.\n", account.Name, a.Product)
	return q.Later().QueueAlertMail(ctx, m)
}

// hidden returns what an account is not offered, so that a mail advises none of it.
func (a Alerter) hidden(ctx context.Context, q *store.Queries, accountID string) (hide.Parts, error) {
	account, err := q.GetAccount(ctx, accountID)
	if err != nil {
		return nil, fmt.Errorf("reading what the account is offered: %w", err)
	}
	return slices.Concat(a.Hide, account.Hide), nil
}
