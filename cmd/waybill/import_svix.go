package main

import (
	"context"
	"os"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/sviximport"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
)

type importSvixCommand struct {
	local
	URL string `required:"" help:"The server URL that your Svix client uses, such as https://api.eu.svix.com."`
}

// Run prints each endpoint's account, its id in Svix and its new one, separated by tabs.
func (c importSvixCommand) Run(ctx context.Context, s config.Settings) error {
	source, err := sviximport.NewSource(c.URL, os.Getenv("SVIX_AUTH_TOKEN"))
	if err != nil {
		return err
	}
	return c.with(ctx, s, func(p *process) error {
		if err := p.openBox(ctx); err != nil {
			return err
		}
		return (&sviximport.Import{
			From: source, Operator: auth.CommandLineOperator(p.db), Out: os.Stdout, Notes: os.Stderr,
			Endpoints: endpoint.Registry{DB: p.db, Box: p.box, Network: s.Network(), MaxPerAccount: s.MaxEndpoints},
		}).Run(ctx)
	})
}
