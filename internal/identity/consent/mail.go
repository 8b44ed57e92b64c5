package consent

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

type message struct{ subject, text string }

func askedMail(account string, r Request) message {
	return message{"Support asks for access to " + account, fmt.Sprintf(
		"%s, of our support staff, asks to %s.\n\nTheir reason: %s\n\nAn owner can approve that for a time, or refuse it. Until then they see no payload. The request expires at %s.",
		r.StaffName, r.Allows(), r.Reason, timetext.Minute(r.ExpiresAt))}
}

func emergencyMail(account string, r Request) message {
	return message{"Support took emergency access to " + account, fmt.Sprintf(
		"%s, of our support staff, took emergency access without waiting for an owner. Until %s they may %s.\n\nTheir reason: %s\n\nAn owner can end that at once. Activity lists every page that they view.",
		r.StaffName, timetext.Minute(r.ExpiresAt), r.Allows(), r.Reason)}
}

func openedMail(account string, by auth.Actor) message {
	return message{"Support no longer has to ask for access to " + account, fmt.Sprintf(
		"Support access was changed by %s. Our support staff may now open the account, payloads included, without asking an owner. Activity still lists each visit.\n\nAn owner can change that back.",
		by.Name)}
}

// recipients falls back on those who get the alerts, so that somebody hears even if no owner has come yet.
func recipients(ctx context.Context, q *store.Queries, accountID string) (owners, mailed []string, err error) {
	if owners, err = q.ListOwnerAddresses(ctx, accountID); err != nil {
		return nil, nil, fmt.Errorf("listing the account's owners: %w", err)
	}
	if len(owners) > 0 {
		return owners, owners, nil
	}
	alerted, err := q.ListAlertRecipients(ctx, accountID)
	if err != nil {
		return nil, nil, fmt.Errorf("listing who gets the account's alerts: %w", err)
	}
	return nil, each.Map(alerted, func(row store.ListAlertRecipientsRow) string { return row.Email }), nil
}

func (d Desk) mailOwners(ctx context.Context, a lockedAccount, m message) error {
	_, mailed, err := recipients(ctx, a.q, a.id)
	if err != nil {
		return err
	}
	m.text += fmt.Sprintf("\n\nOpen %s as you usually do, or go to:\n%s\n", d.Product, d.URLs.Settings(a.id))
	return d.mail(ctx, a, m, mailed...)
}

func (d Desk) mailStaff(ctx context.Context, a lockedAccount, r Request, answer, effect string) error {
	return d.mail(ctx, a, message{
		subject: fmt.Sprintf("Your request for access to %s was %s", a.name, answer),
		text:    fmt.Sprintf("It was %s by %s. %s\n\n%s\n", answer, r.AnsweredBy, effect, d.URLs.Case(a.id)),
	}, r.staffEmail)
}

// mail queues in the transaction of the change, so that neither exists without the other.
func (d Desk) mail(ctx context.Context, a lockedAccount, m message, to ...string) error {
	if !d.CanMail {
		return nil
	}
	if err := a.q.QueueUrgentMail(ctx, store.QueueUrgentMailParams{AccountID: a.id, Recipients: to, Subject: m.subject, Body: m.text}); err != nil {
		return fmt.Errorf("queueing the mail %q: %w", m.subject, err)
	}
	return nil
}
