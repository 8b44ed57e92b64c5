package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/platform/metrics"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/web"
)

// run keeps the roles going until one of them fails, or signalled ends and the drain delay has passed.
func (p *process) run(signalled context.Context, roles ...func(context.Context) error) error {
	p.probes = &web.Probes{DB: p.db, Draining: signalled.Done()}
	delay := p.settings.DrainDelay
	if p.listener == nil { // a worker alone: no proxy has to notice, and it can do nothing without Redis
		delay, p.probes.Redis = 0, p.redis
	}
	p.startTracing(signalled)
	stopMetrics, err := p.serveMetrics()
	if err != nil {
		return err
	}
	defer stopMetrics()

	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	defer context.AfterFunc(signalled, func() {
		if delay > 0 {
			p.log.Info("draining; /readyz answers 503, and requests are still served", "delay", delay.String())
			loop.Pause(ctx, delay)
		}
		stop()
	})()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		p.waker.Run(running)
		p.log.Info("stopping; requests in flight get up to 25 s")
		return nil
	})
	for _, role := range roles {
		group.Go(func() error { return role(running) })
	}
	return group.Wait()
}

func (p *process) startTracing(ctx context.Context) {
	on, err := p.settings.Traces.On()
	if on {
		p.tracer, err = tracing.Start(context.WithoutCancel(ctx), p.log)
	}
	if err != nil {
		p.log.Warn(err.Error())
	}
	if p.tracer != nil {
		p.closers = append(p.closers, p.tracer.Close)
		p.log.Info("exporting traces")
	}
}

// serveMetrics serves the metrics and the probes until stop, so that they outlast the roles.
func (p *process) serveMetrics() (stop func(), err error) {
	if p.settings.MetricsAddr == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", p.settings.MetricsAddr)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for metrics (%w); give each process its own WAYBILL_METRICS_ADDR, such as 127.0.0.1:9090", err)
	}
	p.log.Info("serving metrics", "address", listener.Addr().String())
	p.metrics = metrics.New(p.readBacklog)
	if p.outbox != nil {
		p.metrics.WatchOutbox(p.readOutbox)
	}
	mux := http.NewServeMux()
	mux.Handle("/", p.metrics.Handler())
	mux.HandleFunc("GET /healthz", p.probes.ServeAlive)
	mux.HandleFunc("GET /readyz", p.probes.ServeReady)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := web.Serve(ctx, ctx.Done(), listener.(*net.TCPListener), mux, p.log); err != nil {
			p.log.Error("the metrics and probes stopped", "error", err)
		}
	})
	return func() { cancel(); serving.Wait() }, nil
}
