package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/store"
)

// keyAlert is the payload of KeyExpiring. AccountID is nil for an operator key.
type keyAlert struct {
	Type      Kind      `json:"type"`
	AccountID *string   `json:"account_id"`
	KeyID     string    `json:"key_id"`
	Message   string    `json:"message"`
	ExpiresAt time.Time `json:"expires_at"`
	PortalURL string    `json:"portal_url"`
}

// Keys warns, once, of each API key that is about to expire.
func (a Alerter) Keys(ctx context.Context) error {
	return store.Repeat(ctx, a.DB.Write, func(q *store.Queries) (more bool, err error) {
		keys, err := apikey.TakeExpiring(ctx, q, checkBatch)
		if err != nil {
			return false, err
		}
		events := make([]publish.Event, len(keys))
		for i, key := range keys {
			if events[i], err = a.warnOfKey(ctx, q, key); err != nil {
				return false, err
			}
		}
		return len(keys) == checkBatch, a.Publisher.Alert(ctx, q, events...)
	})
}

func (a Alerter) warnOfKey(ctx context.Context, q *store.Queries, key apikey.Key) (publish.Event, error) {
	when := "expires at " + timetext.Minute(*key.ExpiresAt)
	body := keyAlert{
		Type: KeyExpiring, KeyID: key.ID, ExpiresAt: *key.ExpiresAt, PortalURL: a.URLs.Keys(key.AccountID),
		Message: fmt.Sprintf("The API key %s, which ends in %s, %s.", key.Name, key.Ending, when),
	}
	if key.AccountID != "" {
		body.AccountID = &key.AccountID
	}
	note := audit.Note{Action: audit.WarnedOfKeyExpiry, SubjectID: key.ID, SubjectName: key.Name, Detail: "It " + when}
	if err := audit.RecordAs(ctx, q.Later(), audit.System, key.AccountID, note); err != nil {
		return publish.Event{}, err
	}
	if err := a.mailOfKey(ctx, q, key, body); err != nil {
		return publish.Event{}, fmt.Errorf("queueing the warning's mail: %w", err)
	}
	return event(KeyExpiring, body), nil
}

// mailOfKey tells those who get the account's alerts or, of an operator key, the admins.
func (a Alerter) mailOfKey(ctx context.Context, q *store.Queries, key apikey.Key, warning keyAlert) error {
	if a.Mailer == nil {
		return nil
	}
	use := "No use of it has been recorded."
	if key.LastUsedAt != nil {
		use = "It was last used at " + timetext.Minute(*key.LastUsedAt) + "."
	}
	subject := fmt.Sprintf("An API key is about to expire: %.80s", key.Name)
	body := warning.Message + " From then on its requests are refused. " + use + "\n\n"
	if key.AccountID == "" {
		body += fmt.Sprintf("%s\n\n%s\n\nThis was sent to every admin of %s.\n", makeAnother, warning.PortalURL, a.Product)
		return q.Later().QueueMailToAdmins(ctx, store.QueueMailToAdminsParams{Subject: subject, Body: body})
	}
	step, err := a.stepForKey(ctx, q, key)
	if err != nil {
		return err
	}
	return a.mailAccount(ctx, q, store.QueueAlertMailParams{AccountID: key.AccountID, Subject: subject, Body: body + step})
}

const makeAnother = "If it is still needed, make a new key and put that in its place."

// stepForKey says what to do about an account's key that will expire.
func (a Alerter) stepForKey(ctx context.Context, q *store.Queries, key apikey.Key) (string, error) {
	step := makeAnother
	if key.Role == auth.IntegrationKey {
		replaced, err := q.IntegrationHasKey(ctx, store.IntegrationHasKeyParams{AccountID: key.AccountID, IntegrationID: key.Integration, After: key.ExpiresAt})
		if err != nil || replaced {
			return "A key that lasts longer has replaced it, so its endpoints stay on. Put that one wherever this one is still used.", err
		}
		step = "If it is still needed, make a key that replaces it, and so inherits its endpoints. Without one, they are disabled when it expires."
	}
	hidden, err := a.hidden(ctx, q, key.AccountID)
	if hidden.Has(hide.Keys) {
		return step + " Only our support can make keys, so ask them.", nil
	}
	return step + " An owner can do that here:\n" + a.URLs.Keys(key.AccountID), err
}
