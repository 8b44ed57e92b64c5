package login_test

import (
	"slices"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestOneMailboxIsOnePersonAndGetsMailWithoutSMTPUTF8(t *testing.T) {
	box := mailbox.NewWith(t, mailbox.Options{ASCIIOnly: true})
	s := site.NewScene(t, func(c *config.Settings) { c.SMTPURL, c.MailFrom = box.URL, "hooks@münchen.example" })
	s.AddUser(s.Scope, "\u200bAnn@bücher.example", auth.Member)
	s.AddUser(s.Account("other"), "ann@xn--bcher-kva.example", auth.Member)
	s.AddStaff("Ann", "ann@bücher.example", auth.Support)
	s.WantCount(1, "users WHERE email LIKE '%ann@%'")
	for _, spelling := range []string{"ann@bücher.example\u200b", "ANN@xn--bcher-kva.example"} {
		s.PasswordAt("/login", spelling).Want(303)
		s.PasswordAt("/staff/login", spelling).Want(303)
	}
	s.Forgot("ann@bücher.example")
	if to := box.Wait(1)[0].To; !slices.Equal(to, []string{"ann@xn--bcher-kva.example"}) {
		t.Errorf("the reset went to %q", to)
	}
}
