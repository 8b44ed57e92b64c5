package web_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// scene is the account acme, its owner logged in, and a receiver.
type scene struct {
	*site.Site
	scope    auth.Scope
	owner    *site.Client
	receiver *rig.Receiver
}

func newScene(t *testing.T, changes ...func(*config.Settings)) scene {
	t.Helper()
	t.Parallel()
	s := scene{Site: site.New(t, changes...), receiver: rig.NewReceiver(t)}
	s.scope = s.Account("acme")
	s.owner = s.Member(s.scope, "owner@example.com", auth.Owner)
	return s
}

func wantText(t *testing.T, page site.Response, selector string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := page.Text(selector); !strings.Contains(got, part) {
			t.Errorf("%s reads %.1000q, want %q in it", selector, got, part)
		}
	}
}
