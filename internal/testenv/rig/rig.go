// Package rig wires the real parts together for a test: a database and a Redis
// of the test's own, a publisher, and as many workers as it starts. Its helpers
// fail the test on any error, so only the test's goroutine may call them.
package rig

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs"
	"github.com/waybill-project/waybill/internal/jobs/alert"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/views/ui" //nolint:depguard // the rig does cmd's wiring, so alerts link to the real pages
)

// The settings of every Rig.
const (
	APIKey          = "the-operator-key-of-a-test"
	SecretKey       = "the-secret-key-of-a-test-installation"
	Password        = "correct horse battery"
	DefaultPolicy   = "exponential"
	MaxPayloadBytes = 1 << 20
)

// go-redis has one logger for the whole process, and repeats every failed dial.
func init() { redis.SetLogger(wakeup.LibraryLog{Log: slog.New(slog.DiscardHandler)}) }

// Rig is one installation.
type Rig struct {
	DB        *store.DB
	Redis     *redis.Client
	Box       *seal.Box
	Keys      *auth.Keys
	Operator  auth.Operator
	Endpoints endpoint.Registry
	Publisher *publish.Publisher
	Waker     *wakeup.Waker
	// DNS is the only resolver that the workers ask.
	DNS *receiver.DNS
	// Log writes to the test's output.
	Log *slog.Logger

	t testing.TB
}

// New returns a Rig with no account and no worker. Endpoints may be on loopback.
func New(t testing.TB) *Rig {
	t.Helper()
	r := &Rig{t: t, DB: testenv.DB(t), DNS: receiver.NewDNS(t), Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	var err error
	r.Redis, err = wakeup.OpenRedis(testenv.RedisURL(t), true)
	r.Must(err)
	t.Cleanup(func() { r.Redis.Close() })
	r.Box, err = seal.New(SecretKey)
	r.Must(err)
	r.Must(r.DB.Unlock(t.Context(), r.Box))
	r.Keys = auth.NewKeys(r.DB, APIKey)
	r.Operator, err = r.Keys.Operator(APIKey)
	r.Must(err)
	r.Endpoints = endpoint.Registry{
		DB: r.DB, Box: r.Box, MaxPerAccount: 100,
		Network: netpolicy.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}},
	}
	r.Waker = wakeup.NewWaker(r.Redis, r.Log)
	r.start(r.Waker.Run)
	r.Publisher = r.NewPublisher()
	return r
}

// Acme starts a Rig with the account acme, and marks the test as parallel.
func Acme(t *testing.T) (*Rig, auth.Scope) {
	t.Helper()
	t.Parallel()
	r := New(t)
	return r, r.Account("acme")
}

// NewPublisher returns a Publisher that shares only Postgres and Redis with the
// others, as one in another process does.
func (r *Rig) NewPublisher() *publish.Publisher {
	return publish.New(publish.Config{
		DB: r.DB, Endpoints: r.Endpoints, Wake: r.Waker.Wake, Probe: r.Waker.Probe, DefaultPolicy: DefaultPolicy, MaxPayloadBytes: MaxPayloadBytes,
	})
}

// StartWorker runs a worker until the test ends, or until stop is called. stop
// returns once the worker has recorded all that it sent.
func (r *Rig) StartWorker(changes ...func(*worker.Config)) (stop func()) {
	config := worker.Config{
		DB: r.DB, Redis: r.Redis, Waker: r.Waker, Box: r.Box, Log: r.Log,
		Network: r.Endpoints.Network, DNSServer: r.DNS.Addr,
	}
	for _, change := range changes {
		change(&config)
	}
	config.Drain = cmp.Or(config.Drain, 1) // a test's end does not wait for a receiver that hangs
	return r.start(func(ctx context.Context) {
		if err := worker.Run(ctx, config); err != nil {
			r.t.Errorf("the worker failed: %v", err)
		}
	})
}

func (r *Rig) start(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

// Must fails the test if err is not nil.
func (r *Rig) Must(err error) {
	r.t.Helper()
	testenv.Must(r.t, err)
}

// Exec runs SQL, to arrange what the product would take too long to bring about.
func (r *Rig) Exec(sql string, args ...any) {
	r.t.Helper()
	testenv.Exec(r.t, r.DB.Pool, sql, args...)
}

// Count counts the rows of a table, which a WHERE clause may follow.
func (r *Rig) Count(from string, args ...any) int {
	r.t.Helper()
	return testenv.Value[int](r.t, r.DB.Pool, "SELECT count(*) FROM "+from, args...)
}

// WantCount fails the test unless Count gives the number.
func (r *Rig) WantCount(want int, from string, args ...any) {
	r.t.Helper()
	if got := r.Count(from, args...); got != want {
		r.t.Errorf("%s has %d rows, want %d", from, got, want)
	}
}

// Jobs returns a worker's background jobs, with the default retention and no mail.
func (r *Rig) Jobs() jobs.Loop {
	const day = 24 * time.Hour
	return jobs.Loop{
		Alerter: alert.Alerter{DB: r.DB, Publisher: r.Publisher, Wake: r.Waker.Wake, URLs: ui.URLs{Base: "https://portal.example.com"}, Product: "Waybill", Log: r.Log},
		Keep:    retention.Periods{Attempts: 30 * day, Events: 90 * day},
	}
}
