package alert

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/mail"
)

// mailTries spreads over about a day.
const mailTries = 30

// SendMail empties the outbox. A message that is not accepted is tried again later.
func (w Watch) SendMail(ctx context.Context) error {
	for w.Mailer != nil {
		m, err := w.DB.TakeMail(ctx)
		if errors.Is(err, pgx.ErrNoRows) {
			break
		} else if err != nil {
			return err
		}
		err = w.Mailer.Send(ctx, mail.Message{To: []string{m.Recipient}, Subject: m.Subject, Text: m.Body})
		if err != nil && !mail.Permanent(err) && m.Tries < mailTries {
			return err
		}
		if err != nil {
			w.Log.Error("gave up on an alert's mail", "account", m.AccountID, "error", err)
		}
		if err := w.DB.DeleteMail(ctx, m.ID); err != nil {
			return err
		}
	}
	return nil
}
