package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	netmail "net/mail"
	"net/textproto"
)

// CheckLogin connects and logs in as Send does, names the sender, and hangs up
// before any recipient, so no mail is sent. Its error has the cure.
func (m *Mailer) CheckLogin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, err := m.newClient(ctx)
	if err != nil {
		return fmt.Errorf("cannot use the SMTP server at %s (%w); correct WAYBILL_SMTP_URL", m.address, err)
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if _, refused := errors.AsType[*textproto.Error](err); refused {
		return fmt.Errorf("the SMTP server at %s refused the login (%w); correct the user and password in WAYBILL_SMTP_URL", m.address, err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("cannot trust the SMTP server at %s (%w); give it a valid certificate, or set WAYBILL_SMTP_TLS_VERIFY=false", m.address, err)
	}
	if err != nil {
		return fmt.Errorf("cannot use the SMTP server at %s (%w); start it, or correct WAYBILL_SMTP_URL", m.address, cmp.Or(ctx.Err(), err))
	}
	defer client.CloseWithSMTPClient(session) //nolint:errcheck // the answer is known by then
	// A server that wants a login, and got none, says so only now.
	if err := session.Mail((&netmail.Address{Address: m.from.Address}).String()); err != nil {
		return fmt.Errorf("the SMTP server at %s refused mail from %s (%w); put a user and password that may send it in WAYBILL_SMTP_URL, or correct WAYBILL_MAIL_FROM",
			m.address, m.from.Address, err)
	}
	return nil
}
