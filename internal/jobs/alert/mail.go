package alert

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/store"
)

const worksAgain = "This endpoint works again."

var mailSubjects = map[Kind]string{
	Failing:     "A webhook endpoint is failing",
	FailingDays: "A webhook endpoint has been failing for three days",
	Disabled:    "A webhook endpoint was disabled",
	Recovered:   "A webhook endpoint works again",
}

func mailTime(t time.Time) string { return t.UTC().Format("15:04 UTC on 2 Jan 2006") }

// queueMail writes what the endpoint's page says at this moment.
func (a Alerter) queueMail(ctx context.Context, q *store.Queries, s subject, kind Kind, e store.Endpoint, link string) error {
	if a.Mailer == nil {
		return nil
	}
	diagnosed, err := diagnosis.ReadEndpoints(ctx, q, s.accountID, endpoint.Endpoint{ID: e.ID, EventTypes: e.EventTypes, Channels: e.Channels, Filter: e.Filter, CreatedAt: e.CreatedAt})
	if err != nil {
		return err
	}
	m := store.QueueAlertMailParams{AccountID: s.accountID, Subject: fmt.Sprintf("%s: %.80s", mailSubjects[kind], endpoint.Name(e.Description, e.URL))}
	paragraphs := []string{e.URL}
	if kind == Recovered {
		paragraphs = append(paragraphs, worksAgain+" Its failures began at "+mailTime(s.told.FailingSince)+".")
	}
	for _, f := range diagnosed[0].Findings {
		if f.Kind.IsNews() {
			continue
		}
		// The time of disabling depends on when this mail leaves, so it is given below as the earliest.
		// Nothing of a payload goes into mail, which waits in a table and then in other people's hands.
		f.Lines = slices.DeleteFunc(f.Lines, func(l diagnosis.Line) bool {
			return l.Topic == diagnosis.DisableWarning || l.Topic == diagnosis.QuotesPayload
		})
		paragraphs = append(paragraphs, a.Sources.AddTo(f).String())
	}
	if kind == FailingDays {
		m.WarnsOf = &s.endpointID
		paragraphs = append(paragraphs, fmt.Sprintf("If deliveries keep failing it will be disabled, at %s at the earliest.", mailTime(s.EarliestDisabling(s.now))))
	}
	m.Body = a.mailBody(paragraphs, link, s.now)
	return q.QueueAlertMail(ctx, m)
}

func (a Alerter) mailBody(paragraphs []string, link string, now time.Time) string {
	return fmt.Sprintf("%s\n\nIts page shows each attempt:\n%s\n\nThis was written at %s. An owner can change who gets these alerts under Settings in %s.\n",
		strings.Join(paragraphs, "\n\n"), link, mailTime(now), a.Product)
}
