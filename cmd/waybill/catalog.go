package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/waybill-project/waybill/internal/cli/catalogfile"
	"github.com/waybill-project/waybill/web/api"
)

type catalogCommand struct {
	Export catalogExportCommand `cmd:"" help:"Print the catalogue as an OpenAPI 3.1 document."`
	Diff   catalogDiffCommand   `cmd:"" help:"Say what a document would change. Exits with 1 for a breaking change that has no version, or an example that misses its schema."`
	Apply  catalogApplyCommand  `cmd:"" help:"Make the catalogue agree with a document, all or nothing."`
}

type catalogServer struct {
	URL string `required:"" placeholder:"URL" help:"The portal's address. The key is read from WAYBILL_API_KEY."`
}

func (c catalogServer) client() (catalogfile.Client, error) {
	server, err := webURL("--url", c.URL, "https://webhooks.example.com")
	if err != nil {
		return catalogfile.Client{}, err
	}
	key := strings.TrimSpace(os.Getenv("WAYBILL_API_KEY"))
	if key == "" {
		return catalogfile.Client{}, errors.New("set WAYBILL_API_KEY to an operator key; one with the scope catalog is enough")
	}
	return catalogfile.Client{URL: server.Scheme + "://" + server.Host + api.Prefix + "/catalog", Key: key, Out: os.Stdout}, nil
}

type catalogExportCommand struct{ catalogServer }

func (c catalogExportCommand) Run(ctx context.Context) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	return client.Export(ctx)
}

type catalogDiffCommand struct {
	File string `arg:"" help:"An OpenAPI 3.1 document: JSON if its name ends in .json, and otherwise YAML."`
	catalogServer
}

func (c catalogDiffCommand) Run(ctx context.Context) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	return client.Diff(ctx, c.File)
}

type catalogApplyCommand catalogDiffCommand

func (c catalogApplyCommand) Run(ctx context.Context) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	return client.Apply(ctx, c.File)
}
