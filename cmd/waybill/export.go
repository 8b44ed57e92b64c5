package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/web/api"
)

type exportCommand struct {
	local
	Account string `required:"" placeholder:"ID"`
}

func (c exportCommand) Run(ctx context.Context, s config.Settings) error {
	return c.with(ctx, s, func(p *process) error {
		if err := p.openBox(ctx); err != nil {
			return err
		}
		counts, err := api.Export(ctx, endpoint.Registry{DB: p.db, Box: p.box}, strings.TrimSpace(c.Account), os.Stdout)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Exported. Endpoints: %d. Events: %d. Deliveries: %d. Entries of activity: %d.\n",
			counts["endpoint"], counts["event"], counts["delivery"], counts["activity"])
		return nil
	})
}
