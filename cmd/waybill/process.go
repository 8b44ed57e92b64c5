package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/platform/brand"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/platform/metrics"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/store"
	loginviews "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/web"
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
	tracer       *tracing.Tracer
	probes       *web.Probes
	listener     *net.TCPListener
	sampleLogins []loginviews.SampleLogin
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

func (p *process) listen() error {
	s := &p.settings
	// Check the brand settings now, so that a bad one fails before we migrate or send.
	if _, err := brand.Load(*s); err != nil {
		return err
	}
	// With no address for browsers and no database of an installation, this is somebody's own machine.
	// Its links name localhost and its cookies travel in clear, so nobody else should reach it.
	ownMachine := s.BaseURL == "" && s.DatabaseURL == ""
	if ownMachine {
		s.Host = cmp.Or(s.Host, "127.0.0.1")
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.Host, strconv.Itoa(int(s.Port))))
	if err != nil {
		return fmt.Errorf("cannot listen (%w); stop what has the port, or set PORT or WAYBILL_HOST", err)
	}
	p.listener = listener.(*net.TCPListener)
	p.closers = append(p.closers, p.listener.Close)
	if ownMachine {
		s.BaseURL = fmt.Sprintf("http://localhost:%d", p.listener.Addr().(*net.TCPAddr).Port)
	}
	return s.CheckBaseURL()
}
