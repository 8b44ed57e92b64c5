package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/migrate"
)

// No error here quotes a URL, which may hold a password.
var (
	errNoDatabase = errors.New("DATABASE_URL is not set; set it to postgres://USER:PASSWORD@HOST:5432/NAME, or use `waybill serve`, which runs a local Postgres")
	errNoRedis    = errors.New("REDIS_URL is not set; set it to redis://HOST:6379, or use `waybill serve`, which runs a local Redis")
	errNoKey      = errors.New("WAYBILL_SECRET_KEY is not set; make one with `openssl rand -hex 32`, and give every process the same")
)

// Postgres's error codes.
const (
	insufficientPrivilege = "42501"
	tooManyConnections    = "53300"
)

// connect opens Postgres and Redis. prepare migrates the schema, or checks it.
func (p *process) connect(ctx context.Context, prepare func(context.Context) error) (err error) {
	s := p.settings
	switch {
	case s.DatabaseURL == "":
		return errNoDatabase
	case s.RedisURL == "":
		return errNoRedis
	case s.SecretKey == "":
		return errNoKey
	}
	if err := cmp.Or(s.CheckBaseURL(), p.openRedis()); err != nil {
		return err
	}
	p.waker = wakeup.NewWaker(p.redis, p.log)
	if err := p.openDatabase(ctx); err != nil {
		return err
	}
	if err := p.openOutbox(); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{prepare, p.openBox, p.checkDefaultPolicy} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *process) openRedis() (err error) {
	if p.settings.RedisURL == "" {
		return errNoRedis
	}
	if p.redis, err = wakeup.OpenRedis(p.settings.RedisURL, p.settings.RedisTLSVerify); err != nil {
		return err
	}
	p.closers = append(p.closers, p.redis.Close)
	return nil
}

func (p *process) openDatabase(ctx context.Context) (err error) {
	if p.settings.DatabaseURL == "" {
		return errNoDatabase
	}
	p.db, err = store.Open(ctx, p.settings.DatabaseURL, p.settings.DBMaxConns)
	if _, unread := errors.AsType[*pgconn.ParseConfigError](err); unread {
		return errors.New("DATABASE_URL cannot be read; write it as postgres://USER:PASSWORD@HOST:5432/NAME")
	}
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if refused && (refusal.Code == tooManyConnections || strings.Contains(refusal.Message, "max_client_conn")) {
		return fmt.Errorf("the Postgres server refused us (%s); raise the CONNECTION LIMIT of the role or database that it names, "+
			"or else max_connections or the pooler's max_client_conn; or lower WAYBILL_DB_MAX_CONNS", refusal.Message)
	}
	if refused {
		return fmt.Errorf("the Postgres server refused us (%s); check the user, password and database in DATABASE_URL", refusal.Message)
	}
	if err != nil {
		return fmt.Errorf("cannot reach Postgres (%w); start it, or correct DATABASE_URL", err)
	}
	p.closers = append(p.closers, func() error { p.db.Close(); return nil })
	return nil
}

func (p *process) migrate(ctx context.Context, force bool) error {
	if err := p.loadBox(); err != nil {
		return err
	}
	applied, err := migrate.Run(ctx, p.db, migrate.Options{Log: p.log, Box: p.box, Force: force})
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == insufficientPrivilege {
		return fmt.Errorf("cannot migrate the database (%w); check that the user in DATABASE_URL may create tables", err)
	}
	if err != nil {
		return fmt.Errorf("cannot migrate the database: %w", err)
	}
	p.log.Info("the schema is up to date", "migrations_applied", applied)
	return nil
}

func (p *process) checkSchema(ctx context.Context) error { return migrate.Check(ctx, p.db) }

// loadBox leaves the box nil if there is no secret key.
func (p *process) loadBox() (err error) {
	if p.settings.SecretKey == "" {
		return nil
	}
	p.box, err = seal.New(p.settings.SecretKey)
	if other := p.settings.OtherSecretKey; other != "" && err == nil {
		p.box.Other, err = seal.New(other)
	}
	return err
}

func (p *process) openBox(ctx context.Context) error {
	if err := p.loadBox(); err != nil || p.box == nil {
		return cmp.Or(err, errNoKey)
	}
	return p.db.Unlock(ctx, p.box)
}

func (p *process) checkDefaultPolicy(ctx context.Context) error {
	_, err := retrypolicy.Get(ctx, p.db, p.settings.DefaultPolicy)
	if fault.Is(err, fault.KindNotFound) {
		return fmt.Errorf("WAYBILL_DEFAULT_RETRY_POLICY is %q, and no policy has that name; use exponential, fixed or standard, or create it through the API first", p.settings.DefaultPolicy)
	}
	return err
}

func (p *process) pingRedis(ctx context.Context) error { return wakeup.Ping(ctx, p.redis) }
