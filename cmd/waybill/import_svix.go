package main

import (
	"context"
	"fmt"
	"os"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/sviximport"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
)

type importSvixCommand struct {
	local
	URL  string `required:"" help:"The server URL that your Svix client uses, such as https://api.eu.svix.com."`
	Keys string `placeholder:"FILE" help:"A file of Ed25519 private keys, one whsk_ key to a line. Svix gives out only the public ones."`
}

// Run prints each endpoint's account, its id in Svix and its new one, separated by tabs.
func (c importSvixCommand) Run(ctx context.Context, s config.Settings) error {
	source, err := sviximport.NewSource(c.URL, os.Getenv("SVIX_AUTH_TOKEN"))
	if err != nil {
		return err
	}
	keys, err := c.readKeys()
	if err != nil {
		return fmt.Errorf("--keys: %w", err)
	}
	return c.with(ctx, s, func(p *process) error {
		if err := p.openBox(ctx); err != nil {
			return err
		}
		return (&sviximport.Import{
			From: source, Keys: keys, Operator: auth.CommandLineOperator(p.db), Out: os.Stdout, Notes: os.Stderr,
			Endpoints: endpoint.Registry{DB: p.db, Box: p.box, Network: s.Network(), MaxPerAccount: s.MaxEndpoints},
		}).Run(ctx)
	})
}

func (c importSvixCommand) readKeys() (sviximport.Keys, error) {
	if c.Keys == "" {
		return nil, nil
	}
	text, err := os.ReadFile(c.Keys)
	if err != nil {
		return nil, err
	}
	return sviximport.ParseKeys(string(text))
}
