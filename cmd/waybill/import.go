package main

import (
	"context"
	"fmt"
	"os"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/importer"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/platform/config"
)

type importCommand struct {
	local
	File *os.File `arg:"" help:"The file, or - for standard input."`
}

// Run prints each endpoint's earlier id and its new one, separated by a tab.
func (c importCommand) Run(ctx context.Context, s config.Settings) error {
	return c.with(ctx, s, func(p *process) error {
		if err := p.openBox(ctx); err != nil {
			return err
		}
		refused := 0
		endpoints := endpoint.Registry{DB: p.db, Box: p.box, Network: s.Network(), MaxPerAccount: s.MaxEndpoints, STS: awssts.New(s.AWS, p.log)}
		err := importer.Run(ctx, endpoints, auth.CommandLineOperator(p.db), c.File, func(r importer.Result) {
			if r.Refusal != nil {
				refused++
				fmt.Fprintf(os.Stderr, "line %d: %v\n", r.Line, r.Refusal)
				return
			}
			fmt.Printf("%s\t%s\n", r.ID, r.EndpointID)
		})
		if err != nil {
			return err
		}
		if refused > 0 {
			return fmt.Errorf("lines refused: %d; the others are imported, so correct those and run it again", refused)
		}
		return nil
	})
}
