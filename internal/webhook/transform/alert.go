package transform

import (
	"encoding/json"
	"time"
)

// Alert is the payload of an alert to an account. Its texts quote no event's payload.
type Alert struct {
	Type       string `json:"type"`
	AccountID  string `json:"account_id"`
	EndpointID string `json:"endpoint_id"`
	URL        string `json:"url"`
	Title      string `json:"title"`
	Message    string `json:"message"`
	// An alert of an outage has FailingSince, and one of a pause has ExpiresAt.
	FailingSince time.Time `json:"failing_since,omitzero"`
	ExpiresAt    time.Time `json:"expires_at,omitzero"`
	PortalURL    string    `json:"portal_url,omitzero"`
}

// Payload is the alert as JSON.
func (a Alert) Payload() []byte {
	a.FailingSince, a.ExpiresAt = a.FailingSince.UTC(), a.ExpiresAt.UTC()
	payload, _ := json.Marshal(a) // texts and times of this era always marshal
	return payload
}

const linkText = "Open the endpoint"

// Chat is what a chat format says of an event. Only an alert has a Link, which is to the portal.
type Chat struct{ Title, Text, Link string }

// ChatOf gives an alert in its own words, and any other event as its type and a Summary.
func ChatOf(e Event) Chat {
	var a Alert
	if !e.Alert || json.Unmarshal(e.Payload, &a) != nil {
		return Chat{Title: e.Type, Text: Summary(e.Payload)}
	}
	return Chat{Title: a.Title, Text: a.URL + "\n\n" + a.Message, Link: a.PortalURL}
}
