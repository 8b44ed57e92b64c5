package mail_test

import (
	"cmp"
	"net"
	"net/textproto"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/testenv"
)

// refusingServer holds one conversation, and gives a reply of the test's at one
// step of it: "greeting", a command, or "." for the end of the message.
func refusingServer(t *testing.T, step, reply string) (url string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	replies := map[string]string{"greeting": "220 hello", "EHLO": "250-hello\r\n250 AUTH PLAIN", "AUTH": "235 ok", "DATA": "354 go on"}
	replies[step] = reply
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		text := textproto.NewConn(conn)
		for step := "greeting"; text.PrintfLine("%s", cmp.Or(replies[step], "250 ok")) == nil; {
			if step == "DATA" && replies[step][0] == '3' {
				_, _ = text.ReadDotBytes() // the next write fails too
				step = "."
				continue
			}
			line, err := text.ReadLine()
			if err != nil {
				return
			}
			step, _, _ = strings.Cut(line, " ")
		}
	}()
	return "smtp://ann:right@" + listener.Addr().String()
}

func TestOnlyARefusalOfTheRecipientOrTheMessageIsPermanent(t *testing.T) {
	for _, c := range []struct {
		step, reply            string
		permanent, serverFault bool
	}{
		{"greeting", "554 no service", false, true},
		{"AUTH", "535 5.7.8 bad credentials", false, true},
		{"MAIL", "550 no such user", false, true},
		{"DATA", "554 no", false, true},
		{"RCPT", "530 not now", false, false},
		{"RCPT", "554 5.7.1 <author@example.com>: Recipient address rejected", false, false},
		{"RCPT", "550 Relaying denied", false, false},
		{"RCPT", "550 SMTP AUTH is required for message submission on port 587", false, false},
		{"RCPT", "550 5.1.0 <webhooks@example.com>: Sender address rejected: User unknown", false, false},
		{"RCPT", "553 sorry, that domain isn't in my list of allowed rcpthosts", false, false},
		{"RCPT", "452 4.2.2 mailbox full", false, false},
		{".", "554 Message rejected: Email address is not verified", false, false},
		{".", "550 5.4.5 Daily user sending quota exceeded", false, false},
		{"RCPT", "550 <author@example.com>: no such user", true, false},
		{"RCPT", "550 5.1.1 User unknown in relay recipient table", true, false},
		{"RCPT", "501 5.1.3 Bad recipient address syntax", true, false},
		{".", "552 5.3.4 Message size exceeds fixed limit", true, false},
		{".", "554 content rejected", true, false},
	} {
		err := mailer(t, refusingServer(t, c.step, c.reply)).Send(t.Context(), mail.Message{To: []string{"author@example.com"}})
		if err == nil || mail.Permanent(err) != c.permanent || mail.ServerFault(err) != c.serverFault {
			t.Errorf("%+v: got %v, permanent %t, server fault %t", c, err, mail.Permanent(err), mail.ServerFault(err))
		}
	}
}
