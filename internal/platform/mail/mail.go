// Package mail sends plain-text mail through the operator's SMTP server.
package mail

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"slices"
	"strings"
	"time"
	"unicode"

	gomail "github.com/wneessen/go-mail"
)

// timeout covers one whole conversation with the server.
const timeout = 20 * time.Second

var errRecipient = errors.New("the mail has no recipient, or one that is not an e-mail address")

// Mailer opens a connection for each message, and is safe for concurrent use.
type Mailer struct {
	from        *netmail.Address
	address     string
	tls         *tls.Config
	implicitTLS bool
	options     []gomail.Option
}

// Message is one mail. Subject and Text may hold anything that a user typed.
type Message struct {
	To            []string
	Subject, Text string
}

// Send hands the message to the server. If one recipient is refused, none gets it.
func (m *Mailer) Send(ctx context.Context, message Message) error {
	msg := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if len(message.To) == 0 || msg.To(message.To...) != nil {
		return errRecipient
	}
	msg.FromMailAddress(m.from)
	msg.Subject(subject(message.Subject))
	// The default Message-ID would reveal this machine's host name.
	msg.SetMessageIDWithValue(rand.Text() + m.from.Address[strings.LastIndexByte(m.from.Address, '@'):])
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	msg.SetBodyString(gomail.TypeTextPlain, strings.ToValidUTF8(message.Text, "\uFFFD"))

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, err := m.newClient(ctx)
	if err != nil {
		return fmt.Errorf("cannot send mail through %s: %w", m.address, err)
	}
	// A QUIT that fails after the server accepted the message must not make the caller send it twice.
	if err := client.DialAndSendWithContext(ctx, msg); err != nil && !msg.IsDelivered() {
		return fmt.Errorf("cannot send mail through %s: %w", m.address, cmp.Or(ctx.Err(), err))
	}
	return nil
}

func (m *Mailer) newClient(ctx context.Context) (*gomail.Client, error) {
	dial := func(context.Context, string, string) (net.Conn, error) { return m.dial(ctx) }
	return gomail.NewClient(m.tls.ServerName, append(slices.Clip(m.options), gomail.WithDialContextFunc(dial))...)
}

// dial ties the connection to ctx. Left to itself, go-mail heeds a context only
// until it has connected, and leaves the connection open after a refused login.
func (m *Mailer) dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", m.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if m.implicitTLS {
		return tls.Client(conn, m.tls), nil
	}
	return conn, nil
}

// subject makes one line of text. go-mail leaves ASCII as it is, even where a
// reader would decode it or a server would find the line too long.
func subject(text string) string {
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
	if len(text) < 900 && !strings.Contains(text, "=?") {
		return text
	}
	var words []string
	for part := range slices.Chunk([]rune(text), 11) { // an encoded word holds 45 bytes
		words = append(words, "=?UTF-8?b?"+base64.StdEncoding.EncodeToString([]byte(string(part)))+"?=")
	}
	return strings.Join(words, " ")
}
