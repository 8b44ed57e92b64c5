// Package mailbox runs a real SMTP server on loopback, and keeps what it is sent.
package mailbox

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/waybill-project/waybill/internal/testenv"
)

// Message is a mail as its reader sees it. To and From are the envelope's bare
// addresses. Text has "\n" for line ends, and none at its end.
type Message struct {
	To                  []string
	From, Subject, Text string
}

// Options make a server that asks more of its clients.
type Options struct {
	// User and Password, if set, are required.
	User, Password string
	// Certificate turns on STARTTLS or, with ImplicitTLS, TLS from the first byte.
	Certificate *tls.Certificate
	ImplicitTLS bool
	// Full is a recipient that is always refused for now.
	Full string
	// ASCIIOnly leaves out SMTPUTF8, and refuses any other address.
	ASCIIOnly bool
}

// Mailbox is a running server.
type Mailbox struct {
	// URL suits WAYBILL_SMTP_URL. Address is its host and port.
	URL, Address string

	t        testing.TB
	options  Options
	refusal  atomic.Int64
	mu       sync.Mutex
	messages []Message
}

// New starts a server that needs no login, and stops it when the test ends.
func New(t testing.TB) *Mailbox {
	t.Helper()
	return NewWith(t, Options{})
}

// NewWith is New with a login, TLS or both.
func NewWith(t testing.TB, o Options) *Mailbox {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	b := &Mailbox{Address: listener.Addr().String(), t: t, options: o}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{box: b}, nil }))
	server.Domain, server.AllowInsecureAuth, server.EnableSMTPUTF8 = "localhost", true, !o.ASCIIOnly
	server.MaxLineLength, server.ErrorLog = 1000, log.New(io.Discard, "", 0)
	u := url.URL{Scheme: "smtp", Host: b.Address}
	if o.User != "" {
		u.User = url.UserPassword(o.User, o.Password)
	}
	if o.Certificate != nil {
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{*o.Certificate}}
	}
	if o.ImplicitTLS {
		u.Scheme, listener = "smtps", tls.NewListener(listener, server.TLSConfig)
	}
	b.URL = u.String()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		_ = listener.Close() // Serve may not have begun
	})
	return b
}

// Messages returns what has been accepted, oldest first.
func (b *Mailbox) Messages() []Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.messages)
}

// Wait returns the messages once there are n or more.
func (b *Mailbox) Wait(n int) []Message {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprintf("%d mails", n), func() bool { return len(b.Messages()) >= n })
	return b.Messages()
}

// Refuse answers every recipient with an SMTP code. Zero accepts again.
func (b *Mailbox) Refuse(code int) { b.refusal.Store(int64(code)) }

type session struct {
	box      *Mailbox
	loggedIn bool
	message  Message
}

func (s *session) Reset()                   { s.message = Message{} }
func (s *session) Logout() error            { return nil }
func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.loggedIn = user == s.box.options.User && password == s.box.options.Password; !s.loggedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) checkASCII(address string) error {
	if s.box.options.ASCIIOnly && utf8.RuneCountInString(address) != len(address) {
		return &smtp.SMTPError{Code: 553, Message: "only ASCII addresses are taken"}
	}
	return nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	if err := s.checkASCII(from); err != nil {
		return err
	}
	if s.box.options.User != "" && !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	s.message.From = from
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if err := s.checkASCII(to); err != nil {
		return err
	}
	if code := s.box.refusal.Load(); code != 0 {
		return &smtp.SMTPError{Code: int(code), Message: "refused by the test"}
	}
	if to == s.box.options.Full {
		return &smtp.SMTPError{Code: 452, Message: "the mailbox is full"}
	}
	s.message.To = append(s.message.To, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	raw, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	if s.message.Subject, err = new(mime.WordDecoder).DecodeHeader(raw.Header.Get("Subject")); err != nil {
		return err
	}
	if raw.Header.Get("Content-Transfer-Encoding") == "quoted-printable" {
		raw.Body = quotedprintable.NewReader(raw.Body)
	}
	text, err := io.ReadAll(raw.Body)
	if err != nil {
		return err
	}
	s.message.Text = strings.TrimRight(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
	s.box.mu.Lock()
	defer s.box.mu.Unlock()
	s.box.messages = append(s.box.messages, s.message)
	return nil
}
