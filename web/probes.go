package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"

	"github.com/waybill-project/waybill/internal/store"
)

const (
	readyTimeout = 2 * time.Second
	// refusalLife is how long a refusal of writes is believed. Checking again
	// costs a new connection or a write, and anybody may call the probe.
	refusalLife = time.Second
)

// Anybody may read these.
var (
	errNotAnswering = errors.New("Postgres is not answering") //nolint:staticcheck // a name
	errNoRedis      = errors.New("Redis is not answering")    //nolint:staticcheck // a name
	errDraining     = errors.New("this process is stopping")
)

// Probes answers /healthz and /readyz.
type Probes struct {
	DB *store.DB
	// Redis is nil unless the process is useless without it. Publishing and the pages are not.
	Redis *redis.Client
	// Draining is closed once the process has been told to stop.
	Draining <-chan struct{}

	// Probes that overlap share one check, which alone uses the fields below.
	checks    singleflight.Group
	refusal   error
	refusedAt time.Time
}

// ServeAlive checks no service, because restarting this process would not bring one back.
func (*Probes) ServeAlive(w http.ResponseWriter, _ *http.Request) {
	answerProbe(w, http.StatusOK, "alive")
}

// ServeReady answers 503, with the cause, while the process should not be counted on.
func (p *Probes) ServeReady(w http.ResponseWriter, r *http.Request) {
	if err := p.ready(r.Context()); err != nil {
		answerProbe(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	answerProbe(w, http.StatusOK, "ready")
}

func answerProbe(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=UTF-8")
	w.WriteHeader(status)
	fmt.Fprintln(w, text)
}

func (p *Probes) ready(ctx context.Context) error {
	if closed(p.Draining) {
		return errDraining
	}
	_, err, _ := p.checks.Do("", func() (any, error) { return nil, p.check(context.WithoutCancel(ctx)) })
	return err
}

// check returns only errors that are fit for strangers to read.
func (p *Probes) check(ctx context.Context) error {
	if time.Since(p.refusedAt) < refusalLife {
		return p.refusal
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	err := p.DB.CheckWritable(ctx)
	if errors.Is(err, store.ErrStandby) || errors.Is(err, store.ErrReadOnly) || errors.Is(err, store.ErrDiskFull) {
		p.refusal, p.refusedAt = err, time.Now()
		return err
	}
	if err != nil {
		return errNotAnswering
	}
	if p.Redis != nil && p.Redis.Ping(ctx).Err() != nil {
		return errNoRedis
	}
	return nil
}
