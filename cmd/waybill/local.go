package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/waybill-project/waybill/internal/cli/localdb"
)

// startLocalServices runs whichever of Postgres and Redis the settings lack.
func (p *process) startLocalServices(ctx context.Context, path string) error {
	s := &p.settings
	if s.DatabaseURL != "" && s.RedisURL != "" {
		return nil
	}
	dir, err := localdb.OpenDir(path)
	if err != nil {
		return err
	}
	p.closers = append(p.closers, dir.Close)
	adopt := func(service *localdb.Service, err error) (url string, _ error) {
		if err != nil {
			return "", err
		}
		p.closers = append(p.closers, service.Stop)
		p.log.Info("started a local service", "service", service.Description, "folder", path)
		return service.URL, nil
	}
	if s.DatabaseURL == "" {
		generated, err := dir.SecretKey()
		if err != nil {
			return err
		}
		s.SecretKey = cmp.Or(s.SecretKey, generated)
		if s.DatabaseURL, err = adopt(dir.StartPostgres(ctx, func(warning string) { p.log.Warn(warning) })); err != nil {
			return err
		}
		if err := dir.Publish(s.DatabaseURL); err != nil {
			return err
		}
	}
	if s.RedisURL == "" {
		s.RedisURL, err = adopt(dir.StartRedis(ctx))
	}
	return err
}

// openForCommand opens the database for a command that runs and ends. Without
// DATABASE_URL that is the local one of `waybill serve`, running or not.
func (p *process) openForCommand(ctx context.Context, dataDir string) error {
	s := &p.settings
	if s.DatabaseURL != "" {
		if err := p.openDatabase(ctx); err != nil {
			return err
		}
		return p.checkSchema(ctx)
	}
	if _, err := os.Stat(dataDir); errors.Is(err, os.ErrNotExist) {
		fmt.Fprintf(os.Stderr, "Making a new database in %s. If `waybill serve` has another, name it with --data or DATABASE_URL.\n", dataDir)
	}
	if running, found := localdb.Running(dataDir); found {
		s.DatabaseURL, s.SecretKey = running.DatabaseURL, cmp.Or(s.SecretKey, running.SecretKey)
	} else if err := p.startLocalServices(ctx, dataDir); err != nil {
		return err
	}
	if err := p.openDatabase(ctx); err != nil {
		return err
	}
	return p.migrate(ctx, false)
}
