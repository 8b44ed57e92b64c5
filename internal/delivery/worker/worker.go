// Package worker turns owed sends into attempts. Postgres holds what is owed;
// Redis only wakes an Asynq handler, which leases what is due, sends it, and
// records each result together with the retry that follows from it.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/delivery/sender"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/platform/metrics"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/retry"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

const (
	// pollInterval is how long Asynq rests after a long poll that brought no task.
	pollInterval = 5 * time.Millisecond
	// recordTime is how long a stopping worker has to record its last results.
	recordTime = 4 * time.Second
)

// Config is what a Worker needs.
type Config struct {
	DB    *store.DB
	Redis *redis.Client
	Waker *wakeup.Waker
	Box   *seal.Box
	Log   *slog.Logger

	Network netpolicy.Policy
	// DNSServer is the host:port of the resolver, or empty for the system's.
	DNSServer string
	// Proxy is the egress proxy, or nil.
	Proxy *url.URL
	// SvixHeaders repeats the signature headers under their svix- names.
	SvixHeaders bool
	// STS is nil while AWS roles are off.
	STS *awssts.Client
	// Metrics may be nil.
	Metrics *metrics.Metrics
	// Tracer may be nil.
	Tracer *tracing.Tracer
	// Drain is how long a stopping worker waits for replies. Zero means 25 s.
	Drain time.Duration
}

// Worker delivers. Any number may run against one Postgres and one Redis.
type Worker struct {
	config    Config
	sender    *sender.Sender
	committer *batch.Committer[*entry]
	loader    *batch.Committer[*payload]
	room      *room
	clock     databaseClock
	// policies holds policy versions, and endpoints what is known of each.
	policies   cache[int64, retry.Policy]
	downgrades cache[int64, shape.Downgrade]
	endpoints  cache[string, *standing]
	// nudge tells the scheduler of a retry that falls due before its next look.
	nudge chan struct{}

	// These end one after another at shutdown: no new leases, no more waiting
	// for replies, no more waiting for Postgres.
	claiming, sending, recording context.Context
}

// Run delivers until ctx ends. It then finishes the requests in flight for up
// to Config.Drain, and records the rest as interrupted.
func Run(ctx context.Context, config Config) error {
	sending, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	defer interrupt(nil)
	recording, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	w := &Worker{
		config:   config,
		sender:   sender.New(sender.Config{Network: config.Network, DNSServer: config.DNSServer, Proxy: config.Proxy, SvixHeaders: config.SvixHeaders, STS: config.STS}),
		room:     newRoom(),
		nudge:    make(chan struct{}, 1),
		claiming: ctx, sending: sending, recording: recording,
	}
	defer w.sender.Close()
	w.committer, w.loader = batch.New(w.commit), batch.New(w.loadPayloads)

	drain := cmp.Or(config.Drain, 25*time.Second)
	server := asynq.NewServerFromRedisClient(wakeup.WithLongPoll(ctx, config.Redis, config.Log), asynq.Config{
		// A handler that stays holds at least one slot, or serves the queues. With
		// more handlers than that, one is always free for the next wake-up.
		Concurrency:       maxInFlight + 64,
		Queues:            map[string]int{wakeup.Queue: 1},
		TaskCheckInterval: pollInterval,
		ShutdownTimeout:   drain + recordTime,
		Logger:            wakeup.LibraryLog{Log: config.Log},
	})
	if err := server.Start(asynq.HandlerFunc(w.handleWake)); err != nil {
		return fmt.Errorf("starting the Asynq server: %w", err)
	}
	var loops sync.WaitGroup
	loops.Go(func() { w.runScheduler(ctx) })
	loops.Go(func() { w.runReaper(ctx) })
	loops.Go(func() { w.runLockBreaker(ctx) })
	loops.Go(func() { w.runReporter(ctx) })

	<-ctx.Done()
	defer time.AfterFunc(drain, func() { interrupt(errors.New("the sender was shut down before a reply came")) }).Stop()
	defer time.AfterFunc(drain+recordTime, abandon).Stop()
	server.Shutdown()
	loops.Wait()
	return nil
}
