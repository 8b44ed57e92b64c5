package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/cli/listen"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

type listenCommand struct {
	Port       uint16   `default:"3000" help:"The port to listen on."`
	Host       string   `default:"127.0.0.1" help:"The address to listen on."`
	Secret     []string `sep:"none" help:"Verify signatures with the endpoint's secret or public key, or with WAYBILL_LISTEN_SECRET. Repeat it during a rotation. With --from, sign with it."`
	Status     int      `default:"200" placeholder:"N" help:"Answer with this status. With --fail-first, one outside 2xx is for the failures alone."`
	FailFirst  uint16   `placeholder:"N" help:"Fail the first N tries of each webhook-id, with 503."`
	Stall      string   `default:"0" placeholder:"DURATION" help:"Wait this long before answering, such as 15s."`
	RetryAfter string   `default:"0" placeholder:"DURATION" help:"Send Retry-After with failures, such as 120 or 2m."`

	forwardFlags `group:"To forward an account's events to a server of your own"`
}

func (c listenCommand) Run(ctx context.Context) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	if c.forwards() {
		if options.Status != http.StatusOK || options.FailFirst > 0 || options.Stall > 0 {
			return errors.New("--status, --fail-first and --stall say how to answer, and with --from it is your own server that answers")
		}
		return c.forward(ctx, options.Secrets)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))))
	if err != nil {
		return fmt.Errorf("cannot listen (%w); stop what has the port, or set --port or --host", err)
	}
	fmt.Fprintf(os.Stderr, "Listening for webhooks at http://%s, on any path.\n", listener.Addr())
	if len(options.Secrets) == 0 {
		fmt.Fprintln(os.Stderr, "Signatures are not verified; give the endpoint's secret with --secret or WAYBILL_LISTEN_SECRET.")
	}
	server := &http.Server{Handler: listen.New(options, os.Stdout), ReadTimeout: 30 * time.Second, MaxHeaderBytes: 64 << 10}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(netutil.LimitListener(listener, 1024)); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving on %s: %w", listener.Addr(), err)
	}
	return nil
}

func (c listenCommand) options() (o listen.Options, err error) {
	o.Status, o.FailFirst = c.Status, int(c.FailFirst)
	if c.Status < 200 || c.Status > 599 {
		return o, fmt.Errorf("--status is %d; give one from 200 to 599", c.Status)
	}
	// Read here and not by kong's env tag, which would treat an empty variable as a secret.
	if secret := os.Getenv("WAYBILL_LISTEN_SECRET"); secret != "" && len(c.Secret) == 0 {
		c.Secret = []string{secret}
	}
	for _, typed := range c.Secret {
		parse := signature.ParseSecret
		if signature.IsPublicKey(typed) {
			if c.forwards() {
				return o, errors.New("a public key cannot sign; with --from, give --secret a whsk_ key of your own, and your server the public key that is then printed")
			}
			parse = signature.ParsePublicKey
		}
		secret, err := parse(typed)
		if err != nil {
			return o, fmt.Errorf("%w; copy it whole from the endpoint's page into --secret or WAYBILL_LISTEN_SECRET", err)
		}
		o.Secrets = append(o.Secrets, secret)
	}
	if o.Stall, err = durationFlag("--stall", c.Stall); err != nil {
		return o, err
	}
	if o.RetryAfter, err = durationFlag("--retry-after", c.RetryAfter); err != nil {
		return o, err
	}
	if o.RetryAfter > 0 && o.FailFirst == 0 && o.Status < 300 {
		return o, errors.New("--retry-after goes with failures alone; add --status 429 or --fail-first 1")
	}
	return o, nil
}

// durationFlag accepts Go's syntax, which allows 500ms, as well as the portal's.
func durationFlag(name, typed string) (time.Duration, error) {
	if d, err := time.ParseDuration(typed); err == nil && d >= 0 {
		return d, nil
	}
	return input.Duration(name, typed, time.Second, 365*24*time.Hour)
}
