package support

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
)

// mostFindings is how many findings a reply words.
const mostFindings = 5

// Subject is what a finding is about, so that the reply can link to its page.
type Subject = diagnosis.Subject

// Reply is the findings as a message for the ticket. urlOf gives the link under each.
func (c Case) Reply(urlOf func(Subject) string) string {
	parts := []string{"Hello,"}
	for _, f := range c.Findings[:min(len(c.Findings), mostFindings)] {
		parts = append(parts, strings.TrimSpace(c.About(f)+"\n"+f.String())+"\n"+urlOf(f.Subject))
	}
	saysWithdrawn := func(f diagnosis.Finding) bool { return f.Kind == diagnosis.Withdrawn }
	if c.Event != nil && c.Event.Withdrawal != nil && !slices.ContainsFunc(c.Findings, saysWithdrawn) {
		parts = append(parts, diagnosis.OfWithdrawal(*c.Event.Withdrawal).String())
	}
	if several := c.Duplicates(); c.Event != nil && len(several) > 0 {
		parts = append(parts, fmt.Sprintf("Your server may have received this event %d times, because we send again until we get a 2xx, and on each replay. "+
			"Every copy has the same webhook-id header, so you can drop the repeats.", len(several[0].Receptions())))
	}
	return strings.Join(parts, "\n\n")
}

// About names a finding's subject, for a reader who is not on its page. It is
// empty for a finding about the whole account.
func (c Case) About(f diagnosis.Finding) string {
	for _, d := range slices.Concat(c.Deliveries, c.Undelivered) {
		if d.ID == f.Subject.ID {
			return fmt.Sprintf("About the %s event %s, to %s:", d.EventType, c.EventName(d.EventID), d.SentTo())
		}
	}
	for _, e := range c.Endpoints {
		if e.Endpoint.ID == f.Subject.ID {
			return "About " + e.Endpoint.URL + ":"
		}
	}
	if f.Subject.Kind == id.Event && f.Subject.ID != "" && len(c.Unsent) <= 1 {
		return "About the event " + c.EventName(f.Subject.ID) + ":"
	}
	return ""
}

// EventName is an event's id and, if that is not what the customer's logs have, its webhook-id.
func (c Case) EventName(eventID string) string {
	if own := c.webhookIDs[eventID]; own != "" {
		return eventID + " (webhook-id " + own + ")"
	}
	return eventID
}
