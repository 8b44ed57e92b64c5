package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/brand"
	"github.com/waybill-project/waybill/internal/config"
	"github.com/waybill-project/waybill/internal/queue"
	"github.com/waybill-project/waybill/internal/seal"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/upkeep"
	"github.com/waybill-project/waybill/views"
	"github.com/waybill-project/waybill/web"
)

// process holds what a command has opened so far.
type process struct {
	settings     config.Settings
	log          *slog.Logger
	db           *store.DB
	box          *seal.Box
	redis        *redis.Client
	waker        *queue.Waker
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
	// A brand that the portal will refuse must stop us before we migrate or send.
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

func (p *process) serveWeb(ctx context.Context) error {
	handler, err := web.New(web.Config{
		Settings: p.settings, DB: p.db, Redis: p.redis, Box: p.box, Waker: p.waker, Log: p.log, SampleLogins: p.sampleLogins,
	})
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	if p.settings.APIKey == "" {
		p.log.Info("WAYBILL_API_KEY is not set, so the API takes only keys from `waybill admin create-key` or the staff console")
	}
	p.log.Info("serving the portal and the API", "url", p.settings.BaseURL, "address", p.listener.Addr().String())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(p.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	return server.Shutdown(ctx)
}

func (p *process) deliver(ctx context.Context) error {
	p.log.Info("delivering webhooks")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return upkeep.Upkeep{DB: p.db, Wake: p.waker.Wake, Log: p.log}.Run(ctx) })
	group.Go(func() error {
		return queue.Run(ctx, queue.Config{
			DB: p.db, Redis: p.redis, Waker: p.waker, Box: p.box, Log: p.log, Network: p.settings.Network(), DNSServer: p.settings.DNSServer,
		})
	})
	return group.Wait()
}
