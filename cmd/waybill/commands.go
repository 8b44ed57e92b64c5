package main

import (
	"context"

	"github.com/waybill-project/waybill/internal/platform/config"
)

type migrateCommand struct {
	Force bool `help:"Migrate even though processes of an earlier release seem to be connected."`
}

func (c migrateCommand) Run(ctx context.Context, s config.Settings) error {
	p := newProcess(s)
	defer p.close()
	if err := p.openDatabase(ctx); err != nil {
		return err
	}
	return p.migrate(ctx, c.Force)
}

type webCommand struct{}

func (webCommand) Run(ctx context.Context, s config.Settings) error {
	p := newProcess(s)
	defer p.close()
	if err := p.connect(ctx, p.checkSchema); err != nil {
		return err
	}
	// Publishing and the portal work without Redis, so it may be down.
	if err := p.pingRedis(ctx); err != nil {
		p.log.Warn("events will be stored but not sent: " + err.Error())
	}
	if err := p.listen(); err != nil {
		return err
	}
	return p.run(ctx, p.serveWeb)
}

type workerCommand struct{}

func (workerCommand) Run(ctx context.Context, s config.Settings) error {
	p := newProcess(s)
	defer p.close()
	if err := p.connect(ctx, p.checkSchema); err != nil {
		return err
	}
	if err := p.pingRedis(ctx); err != nil {
		return err
	}
	return p.run(ctx, p.deliver)
}

type serveCommand struct {
	Data string `default:".waybill/data" type:"path" placeholder:"DIR" help:"Where a local Postgres and Redis keep their files, when DATABASE_URL or REDIS_URL is not set."`
}

func (c serveCommand) Run(ctx context.Context, s config.Settings) error {
	p := newProcess(s)
	defer p.close()
	if err := p.startAll(ctx, c.Data); err != nil {
		return err
	}
	return p.run(ctx, p.serveWeb, p.deliver)
}

// startAll prepares one process to be both web and worker.
func (p *process) startAll(ctx context.Context, dataDir string) error {
	if err := p.listen(); err != nil {
		return err
	}
	if err := p.startLocalServices(ctx, dataDir); err != nil {
		return err
	}
	// Check Redis first, so that a start that is going to fail does not migrate.
	return p.connect(ctx, func(ctx context.Context) error {
		if err := p.pingRedis(ctx); err != nil {
			return err
		}
		return p.migrate(ctx, false)
	})
}
