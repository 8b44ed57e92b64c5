package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/singleflight"

	"github.com/waybill-project/waybill/internal/store"
)

const (
	readyTimeout = 2 * time.Second
	// refusalLife is how long a refusal of writes is believed. Checking again
	// costs a new connection or a write, and anybody may call the probe.
	refusalLife = time.Second
)

var errNotAnswering = errors.New("Postgres is not answering") //nolint:staticcheck // a name

// readiness answers /readyz. It checks only Postgres: publishing and the pages work without Redis.
type readiness struct {
	db *store.DB
	// Probes that overlap share one check, which alone uses the fields below.
	checks    singleflight.Group
	refusal   error
	refusedAt time.Time
}

func (r *readiness) serve(c echo.Context) error {
	if err := r.shared(c.Request().Context()); err != nil {
		return c.String(http.StatusServiceUnavailable, err.Error()+"\n")
	}
	return c.String(http.StatusOK, "ready\n")
}

func (r *readiness) shared(ctx context.Context) error {
	_, err, _ := r.checks.Do("", func() (any, error) { return nil, r.check(context.WithoutCancel(ctx)) })
	return err
}

// check returns only errors that are fit for strangers to read.
func (r *readiness) check(ctx context.Context) error {
	if time.Since(r.refusedAt) < refusalLife {
		return r.refusal
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	err := r.db.CheckWritable(ctx)
	if errors.Is(err, store.ErrStandby) || errors.Is(err, store.ErrReadOnly) || errors.Is(err, store.ErrDiskFull) {
		r.refusal, r.refusedAt = err, time.Now()
		return err
	}
	if err != nil {
		return errNotAnswering
	}
	return nil
}
