package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/base/brand"
	"github.com/waybill-project/waybill/internal/base/config"
	"github.com/waybill-project/waybill/internal/base/metrics"
	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/views"
)

// process holds what a command has opened so far.
type process struct {
	settings     config.Settings
	log          *slog.Logger
	db           *store.DB
	box          *seal.Box
	redis        *redis.Client
	outbox       *outbox.Outbox
	waker        *wakeup.Waker
	metrics      *metrics.Metrics
	listener     net.Listener
	sampleLogins []views.SampleLogin
	closers      []func() error
}

func newProcess(s config.Settings) *process {
	return &process{settings: s, log: newLog(s)}
}

func (p *process) close() {
	for _, closer := range slices.Backward(p.closers) {
		if err := closer(); err != nil && !errors.Is(err, net.ErrClosed) {
			p.log.Warn("could not stop cleanly", "error", err)
		}
	}
}

// run keeps the roles going until ctx ends or one of them fails.
func (p *process) run(ctx context.Context, roles ...func(context.Context) error) error {
	if p.settings.MetricsAddr != "" {
		listener, err := net.Listen("tcp", p.settings.MetricsAddr)
		if err != nil {
			return fmt.Errorf("cannot listen for metrics (%w); give each process its own WAYBILL_METRICS_ADDR, such as 127.0.0.1:9090", err)
		}
		p.log.Info("serving metrics", "address", listener.Addr().String())
		if p.metrics = metrics.New(p.readBacklog); p.outbox != nil {
			p.metrics.WatchOutbox(p.readOutbox)
		}
		roles = append(roles, func(ctx context.Context) error { return p.serve(ctx, listener, p.metrics.Handler()) })
	}
	// A heap ballast. Go collects whenever the heap has doubled, which for a heap of
	// a few MiB is dozens of times a second under load. This block is never touched,
	// so it is not resident, and unlike a higher GOGC it adds nothing to a large heap.
	defer runtime.KeepAlive(make([]byte, 12<<20))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		p.waker.Run(ctx)
		p.log.Info("stopping; requests in flight get up to 25 s")
		return nil
	})
	for _, role := range roles {
		group.Go(func() error { return role(ctx) })
	}
	return group.Wait()
}

func (p *process) listen() (err error) {
	s := &p.settings
	// Check the brand settings now, so that a bad one fails before we migrate or send.
	if _, err := brand.Load(*s); err != nil {
		return err
	}
	if p.listener, err = net.Listen("tcp", net.JoinHostPort(s.Host, strconv.Itoa(int(s.Port)))); err != nil {
		return fmt.Errorf("cannot listen (%w); stop what has the port, or set PORT or WAYBILL_HOST", err)
	}
	p.closers = append(p.closers, p.listener.Close)
	s.BaseURL = cmp.Or(s.BaseURL, fmt.Sprintf("http://localhost:%d", p.listener.Addr().(*net.TCPAddr).Port))
	return nil
}
