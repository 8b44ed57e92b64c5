package main

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/jobs"
	"github.com/waybill-project/waybill/internal/jobs/alert"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/platform/metrics"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web"
)

func (p *process) serveWeb(ctx context.Context) error {
	handler, err := web.New(web.Config{
		Settings: p.settings, DB: p.db, Redis: p.redis, Box: p.box, Waker: p.waker, Log: p.log, Metrics: p.metrics, Outbox: p.outbox, SampleLogins: p.sampleLogins,
		Probes: p.probes, Tracer: p.tracer,
	})
	if err != nil {
		return err
	}
	if p.settings.APIKey == "" {
		p.log.Info("WAYBILL_API_KEY is not set, so the API takes only keys from `waybill admin create-key` or the staff console")
	}
	p.log.Info("serving the portal and the API", "url", p.settings.BaseURL, "address", p.listener.Addr().String())
	return web.Serve(ctx, p.probes.Draining, p.listener, handler, p.log)
}

func (p *process) deliver(ctx context.Context) error {
	s := p.settings
	mailer, err := mail.New(s.SMTPURL, s.MailFrom, s.SMTPTLSVerify)
	if err != nil {
		return err
	}
	publisher := publish.New(publish.Config{
		DB: p.db, Endpoints: endpoint.Registry{DB: p.db, Box: p.box, Network: s.Network()}, Wake: p.waker.Wake, DefaultPolicy: s.DefaultPolicy, MaxPayloadBytes: s.MaxPayloadBytes,
	})
	background := jobs.Loop{
		Keep: retention.Periods{Attempts: s.AttemptRetention, Events: s.EventRetention},
		Alerter: alert.Alerter{
			DB: p.db, Wake: p.waker.Wake, Mailer: mailer, Product: s.BrandName, Log: p.log, Sources: s.SourceIPs.Strings(),
			URLs: ui.URLs{Base: s.BaseURL}, Publisher: publisher, Hide: s.PortalHide,
		},
	}
	p.log.Info("delivering webhooks")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return background.Run(ctx) })
	if p.outbox != nil {
		group.Go(func() error {
			outbox.Drainer{Outbox: p.outbox, DB: p.db, Publisher: publisher, MaxPayloadBytes: s.MaxPayloadBytes, Log: p.log, Tracer: p.tracer}.Run(ctx)
			return nil
		})
	}
	group.Go(func() error {
		return worker.Run(ctx, worker.Config{
			DB: p.db, Redis: p.redis, Waker: p.waker, Box: p.box, Log: p.log, Metrics: p.metrics, Network: s.Network(), DNSServer: s.DNSServer,
			Proxy: s.Proxy(), SvixHeaders: s.SvixHeaders, Tracer: p.tracer, STS: awssts.New(s.AWS, p.log),
		})
	})
	return group.Wait()
}

func (p *process) readBacklog(ctx context.Context) (metrics.Backlog, error) {
	q, err := sendqueue.ReadStats(ctx, p.db)
	if err != nil {
		return metrics.Backlog{}, err
	}
	full := map[string]int64{}
	for _, crowd := range sendqueue.Crowds {
		full[string(crowd)] = q.Full[crowd]
	}
	return metrics.Backlog{Queued: q.Queued, Due: q.Due, InFlight: q.InFlight, Overdue: q.Late, FullWorkers: full}, nil
}

func (p *process) readOutbox(ctx context.Context) (metrics.Outbox, error) {
	s := p.outbox.Status(ctx)
	return metrics.Outbox{
		Waiting: s.Waiting, Refused: s.Refused, AwaitingAccount: s.AwaitingAccount, AwaitingStandby: s.AwaitingStandby, Oldest: s.Oldest,
		RowSecurity: s.MayHideRows || errors.Is(s.Problem, outbox.ErrRowSecurity),
	}, s.Problem
}
