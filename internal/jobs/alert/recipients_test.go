package alert_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestOwnerWhoCameOnlyByLinkIsToldOfADisabling(t *testing.T) {
	s := newScene(t)
	s.Must(account.SetAlertEmails(t.Context(), s.DB, s.scope, []string{}))
	links := loginlink.Links{DB: s.DB, URLs: s.loop.URLs.(loginlink.URLs)}
	link, err := links.MakePortalLink(t.Context(), s.Operator, "acme", loginlink.LinkRequest{Email: "ops@example.com", Role: "owner"})
	s.Must(err)
	address := testenv.URL(t, link.URL)
	_, err = links.UsePortalLink(t.Context(), loginlink.PortalLink, address.Query().Get("token"))
	s.Must(err)
	s.Exec("UPDATE sessions SET expires_at = now()")

	s.customer.Script(rig.Status(410))
	s.WaitState(s.scope, s.PublishOne(s.scope), history.Failed)
	s.wantAlerts("was disabled", "endpoint.disabled")
}
