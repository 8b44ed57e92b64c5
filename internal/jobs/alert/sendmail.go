package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/store"
)

// mailTries is when a mail is given up. Nearly all are an hour apart, so they take a month.
const mailTries = 30 * 24

// SendMail sends the mails that are due. One that is not accepted is tried again
// later. If the fault is the server's, the rest wait for the next round, so that
// a wrong password is not tried once for every mail.
func (a Alerter) SendMail(ctx context.Context) error {
	var firstFailure error
	for a.Mailer != nil {
		m, err := a.DB.TakeMail(ctx)
		if errors.Is(err, pgx.ErrNoRows) {
			break
		}
		if err != nil {
			return fmt.Errorf("taking a mail that is due: %w", err)
		}
		err = a.Mailer.Send(ctx, mail.Message{To: []string{m.Recipient}, Subject: m.Subject, Text: m.Body})
		if err != nil && !mail.Permanent(err) && m.Tries < mailTries {
			if mail.ServerFault(err) {
				return err
			}
			firstFailure = cmp.Or(firstFailure, err)
			continue
		}
		if err != nil {
			a.Log.Error("gave up on an alert's mail", "account", m.AccountID, "error", err)
		}
		if err := a.removeMail(ctx, m, err == nil); err != nil {
			return err
		}
	}
	return firstFailure
}

// removeMail deletes a mail that was accepted or given up. The notice before a
// disabling runs from the first recipient who gets the warning, or the last who cannot.
func (a Alerter) removeMail(ctx context.Context, m store.AlertMail, accepted bool) error {
	if m.WarnsOf != nil {
		if err := a.DB.MarkWarningSent(ctx, *m.WarnsOf); err != nil {
			return fmt.Errorf("noting that a warning went out: %w", err)
		}
	}
	if m.WarnsOf != nil && accepted {
		if err := a.DB.ReleaseWarningMails(ctx, *m.WarnsOf); err != nil {
			return fmt.Errorf("releasing a warning's other mails: %w", err)
		}
	}
	if err := a.DB.DeleteMail(ctx, m.ID); err != nil {
		return fmt.Errorf("removing a mail that is done: %w", err)
	}
	return nil
}
