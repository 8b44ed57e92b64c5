package mail_test

import (
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
)

const from = "Zoë at Example <webhooks@example.com>"

var hello = mail.Message{To: []string{"ann@example.com"}, Subject: "Hello", Text: "Hello"}

func mailer(t *testing.T, url string) *mail.Mailer {
	t.Helper()
	m, err := mail.New(url, from, true)
	testenv.Must(t, err)
	return m
}

func TestWithoutSettingsThereIsNoMailer(t *testing.T) {
	if m, err := mail.New("", " ", true); m != nil || err != nil {
		t.Errorf("got %v, %v", m, err)
	}
}

func TestBadSettingsNameTheVariableAndNeverThePassword(t *testing.T) {
	for _, c := range []struct{ url, from, want string }{
		{"", from, "without WAYBILL_SMTP_URL"},
		{"smtp://u:hunter2@host", "", "without WAYBILL_MAIL_FROM"},
		{"smtp://u:hunter2@host", "Example", "WAYBILL_MAIL_FROM is not"},
		{"u:hunter2@host:587", from, "WAYBILL_SMTP_URL has the wrong scheme"},
		{"https://u:hunter2@host", from, "smtps://"},
		{"smtp://u:hunter2%@host", from, "percent-encode"},
		{"smtp://u:12/hunter2@host", from, "percent-encode"},
		{"smtp://u:12#hunter2@host", from, "percent-encode"},
		{"smtp://u:hunter2@host:70000", from, "WAYBILL_SMTP_URL cannot be read"},
		{"smtp://u:hunter2@", from, "WAYBILL_SMTP_URL cannot be read"},
	} {
		_, err := mail.New(c.url, c.from, true)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q, %q: got %v", c.url, c.from, err)
		}
	}
}

func TestThePortFollowsTheScheme(t *testing.T) {
	for want, url := range map[string]string{"host:587": "smtp://host", "host:465": " SMTPS://host/\n", "[::1]:25": "smtp://[::1]:25"} {
		if got := mailer(t, url).Address(); got != want {
			t.Errorf("%q: got %s", url, got)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	box := mailbox.New(t)
	m, to, long := mailer(t, box.URL), []string{"ann@example.com", "o'brien+x@example.com"}, strings.Repeat("x", 3000)
	for i, c := range []struct{ text, subject string }{
		{"Zoë 東京 😀 =3D <script>", "Zoë 東京 😀 =3D <script>"},
		{"Hi\nBcc: eve@example.com\n\nthere", "Hi Bcc: eve@example.com there"},
		{".\none\n.\n..\ntwo", ". one . .. two"},
		{"=?utf-8?q?a=0Ab?=", "=?utf-8?q?a=0Ab?="},
		{long, long},
		{strings.Repeat("é", 400), strings.Repeat("é", 400)},
	} {
		testenv.Must(t, m.Send(t.Context(), mail.Message{To: to, Subject: c.text, Text: c.text}))
		want := mailbox.Message{To: to, From: "webhooks@example.com", Subject: c.subject, Text: c.text}
		if got := box.Wait(i + 1)[i]; !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPasswordLeavesTheMachineOnlyInsideVerifiedTLS(t *testing.T) {
	authority := receiver.NewAuthority(t)
	trusted, unknown := authority.Issue(t, "mail.test"), receiver.NewAuthority(t).Issue(t, "mail.test")
	for name, c := range map[string]struct {
		host    string
		options mailbox.Options
		refusal string
	}{
		"STARTTLS":                  {"mail.test", mailbox.Options{Certificate: &trusted}, ""},
		"implicit TLS":              {"mail.test", mailbox.Options{Certificate: &trusted, ImplicitTLS: true}, ""},
		"no TLS":                    {"mail.test", mailbox.Options{}, "STARTTLS"},
		"STARTTLS, self-signed":     {"mail.test", mailbox.Options{Certificate: &unknown}, "certificate"},
		"implicit TLS, self-signed": {"mail.test", mailbox.Options{Certificate: &unknown, ImplicitTLS: true}, "certificate"},
		"loopback, no TLS":          {"127.0.0.1", mailbox.Options{}, ""},
		"loopback, self-signed":     {"localhost", mailbox.Options{Certificate: &unknown}, ""},
	} {
		c.options.User, c.options.Password = "ann@example.com", "p/a?s#s%:@ é"
		box := mailbox.NewWith(t, c.options)
		m := mailer(t, strings.Replace(box.URL, "127.0.0.1", c.host, 1))
		m.Reroute(box.Address, authority.Pool)
		err := m.Send(t.Context(), hello)
		if sent := len(box.Messages()) == 1; sent != (c.refusal == "") || sent != (err == nil) || !sent && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: sent is %t, with %v", name, sent, err)
		}
	}
}

func TestUnverifiedTLSAcceptsASelfSignedServerAndStillNeedsTLS(t *testing.T) {
	unknown := receiver.NewAuthority(t).Issue(t, "other.test")
	for _, options := range []mailbox.Options{{Certificate: &unknown}, {Certificate: &unknown, ImplicitTLS: true}, {}} {
		options.User, options.Password = "ann", "right"
		box := mailbox.NewWith(t, options)
		m, err := mail.New(strings.Replace(box.URL, "127.0.0.1", "mail.test", 1), from, false)
		testenv.Must(t, err)
		m.Reroute(box.Address, nil)
		if err := m.Send(t.Context(), hello); (err == nil) != (options.Certificate != nil) {
			t.Errorf("with %+v, got %v", options, err)
		}
	}
}

func TestOnlyRefusalsThatWillRepeatArePermanent(t *testing.T) {
	box := mailbox.NewWith(t, mailbox.Options{User: "ann", Password: "right"})
	want := func(url string, message mail.Message, permanent bool) {
		t.Helper()
		if err := mailer(t, url).Send(t.Context(), message); err == nil || mail.Permanent(err) != permanent {
			t.Errorf("got %v, want permanent to be %t", err, permanent)
		}
	}
	want("smtp://"+receiver.Refusing(t), hello, false)
	want("smtp://ann:wrong@"+box.Address, hello, false)
	want(box.URL, mail.Message{}, true)
	want(box.URL, mail.Message{To: []string{"ann@example.com\r\nBcc: eve@example.com"}}, true)
	box.Refuse(451)
	want(box.URL, hello, false)
	box.Refuse(550)
	want(box.URL, hello, true)
	box.Refuse(0)
	if err := mailer(t, box.URL).Send(t.Context(), hello); err != nil || len(box.Messages()) != 1 {
		t.Errorf("got %v and %q", err, box.Messages())
	}
}

func TestASilentServerIsLeftWhenTheContextEnds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		conn, err := listener.Accept()
		cancel()
		if err == nil {
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	if err := mailer(t, "smtp://"+listener.Addr().String()).Send(ctx, hello); !errors.Is(err, context.Canceled) || mail.Permanent(err) {
		t.Errorf("got %v", err)
	}
	<-hungUp
}
