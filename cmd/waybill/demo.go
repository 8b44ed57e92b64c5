package main

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"

	"github.com/waybill-project/waybill/internal/cli/demo"
	"github.com/waybill-project/waybill/internal/platform/config"
	loginviews "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/views/ui"
)

type demoCommand struct {
	Data string `default:".waybill/demo" type:"path" placeholder:"DIR" help:"Where the demo keeps its database."`
}

func (c demoCommand) Run(ctx context.Context, s config.Settings) error {
	// The demo's passwords are public, so it never uses a database that the
	// environment happens to name.
	s.DatabaseURL, s.RedisURL, s.OutboxURL, s.SecretKey = "", "", "", ""
	s.SMTPURL, s.MailFrom = "", "" // nor does it mail anybody
	s.Host, s.APIKey, s.LogFormat = cmp.Or(s.Host, "127.0.0.1"), cmp.Or(s.APIKey, demo.APIKey), cmp.Or(s.LogFormat, "text")
	s.AllowNetworks, s.RequireHTTPS = append(s.AllowNetworks, netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")), false

	s.OIDC, s.StaffPasswords, s.CustomerPasswords = config.OIDC{}, true, true
	dashboard, err := demo.ListenForDashboard()
	if err != nil {
		return err
	}
	s.EmbedOrigins = append(s.EmbedOrigins, dashboard.URL)
	p := newProcess(s)
	defer p.close()
	if err := p.startAll(ctx, c.Data); err != nil {
		return err
	}
	p.settings.OutboxURL = p.settings.DatabaseURL
	if err := p.openOutbox(); err != nil {
		return err
	}
	sample, err := demo.Start(ctx, demo.Config{Settings: p.settings, DB: p.db, Outbox: p.outbox, Box: p.box, Wake: p.waker.Wake, Log: p.log, Out: os.Stdout})
	if err != nil {
		return err
	}
	p.closers = append(p.closers, sample.Close, sample.ServeDashboard(dashboard, ui.URLs{Base: p.settings.BaseURL}))
	for _, login := range demo.Logins {
		p.sampleLogins = append(p.sampleLogins, loginviews.SampleLogin{Email: login.Email, Password: demo.Password, Shows: login.Shows, Staff: login.Staff})
	}
	fmt.Print(demo.Welcome(p.settings.BaseURL, dashboard.URL, p.settings.APIKey))
	return p.run(ctx, p.serveWeb, p.deliver, sample.Trickle)
}
