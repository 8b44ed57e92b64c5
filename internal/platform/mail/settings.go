package mail

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	netmail "net/mail"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	gomail "github.com/wneessen/go-mail"

	"github.com/waybill-project/waybill/internal/base/input"
)

// No error here quotes the URL, which may hold a password.
var (
	errNoURL  = errors.New("WAYBILL_MAIL_FROM is set without WAYBILL_SMTP_URL; set that to smtp://USER:PASSWORD@HOST:587, or unset both")
	errNoFrom = errors.New("WAYBILL_SMTP_URL is set without WAYBILL_MAIL_FROM; set that to the sender's address, such as webhooks@example.com")
	errFrom   = errors.New("WAYBILL_MAIL_FROM is not one e-mail address; write it as webhooks@example.com or Example <webhooks@example.com>")
	errScheme = errors.New("WAYBILL_SMTP_URL has the wrong scheme; start it with smtp:// for STARTTLS, or smtps:// for implicit TLS")
	errURL    = errors.New("WAYBILL_SMTP_URL cannot be read; write it as smtp://USER:PASSWORD@HOST:587 with nothing after the port, and percent-encode / ? # % and spaces in the user and password")
)

var defaultPorts = map[string]string{"smtp": "587", "smtps": "465"}

// New reads the mail settings, without connecting. With neither, there is no
// mailer and no error. verifyTLS is false for a server with a self-signed certificate.
func New(smtpURL, from string, verifyTLS bool) (*Mailer, error) {
	smtpURL, from = strings.TrimSpace(smtpURL), strings.TrimSpace(from)
	switch {
	case smtpURL == "" && from == "":
		return nil, nil
	case smtpURL == "":
		return nil, errNoURL
	case from == "":
		return nil, errNoFrom
	}
	sender, err := netmail.ParseAddress(from)
	if err != nil {
		return nil, errFrom
	}
	at := strings.LastIndexByte(sender.Address, '@') + 1
	sender.Address = sender.Address[:at] + input.ASCIIDomain(sender.Address[at:])
	if scheme, _, _ := strings.Cut(smtpURL, "://"); defaultPorts[strings.ToLower(scheme)] == "" {
		return nil, errScheme
	}
	// An unescaped / ? or # in a password turns the rest into a path, a query or a fragment.
	u, err := url.Parse(smtpURL)
	if err != nil || u.Hostname() == "" || len(u.Path) > 1 || strings.ContainsAny(smtpURL, "?#") {
		return nil, errURL
	}
	host, port := u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil, errURL
	}
	m := &Mailer{
		from: sender, address: net.JoinHostPort(host, port),
		tls: &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: !verifyTLS},
	}

	policy := gomail.TLSOpportunistic
	switch addr, _ := netip.ParseAddr(host); {
	case u.Scheme == "smtps":
		m.implicitTLS, policy = true, gomail.NoTLS
	case addr.IsLoopback() || strings.EqualFold(host, "localhost"):
		// TLS is optional here, so verifying gains nothing, and a local relay's certificate is usually self-signed.
		m.tls.InsecureSkipVerify = true
	case u.User.String() != "":
		policy = gomail.TLSMandatory
	}
	m.options = []gomail.Option{gomail.WithTLSPolicy(policy), gomail.WithTLSConfig(m.tls), gomail.WithTimeout(timeout), gomail.WithoutNoop(), gomail.WithoutRset()}
	if u.User.String() != "" {
		password, _ := u.User.Password()
		// The TLS policy above has already decided whether the password may be sent unencrypted.
		m.options = append(m.options, gomail.WithUsername(u.User.Username()), gomail.WithPassword(password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlainNoEnc, gomail.SMTPAuthLoginNoEnc))
	}
	return m, nil
}
