package localdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
)

const loopback = "127.0.0.1"

// Recovery after a crash can have a lot of log to replay.
const startTimeout = 5 * time.Minute

// acceptsConnections is what Postgres, its standbys and Redis log once they have started.
var acceptsConnections = regexp.MustCompile(`(?i)ready to accept (read.only )?connections`)

// Service is a running Postgres, Redis or Program.
type Service struct {
	// URL holds the password, so it does not belong in a log.
	URL string
	// Description is for people: "Postgres 15.18", "in-process Redis".
	Description string

	stop  func() error
	again func(context.Context) (*Service, error)
}

// Stop shuts the service down and waits for it. It also reports a service that
// had died. Calling it again returns the first answer.
func (s *Service) Stop() error { return s.stop() }

// StartAgain starts a service that was stopped, under the URL that it had.
func (s *Service) StartAgain(ctx context.Context) error {
	if s.again == nil {
		return errors.New("the " + s.Description + " cannot be started again")
	}
	next, err := s.again(ctx)
	if err != nil {
		return err
	}
	s.stop = next.stop
	return nil
}

// serve starts a server on a loopback port, a free one if wanted is empty, and
// returns it and its address once it accepts connections. ctx bounds the start,
// and not the server's life.
func serve(ctx context.Context, wanted string, ready *regexp.Regexp, start func(port string) (*child, error)) (*child, string, error) {
	// Another process can take the port between freePort and the start.
	const tries = 5
	for try := 1; ; try++ {
		port, err := freePort()
		if err != nil {
			return nil, "", err
		}
		port = cmp.Or(wanted, port)
		server, err := start(port)
		if err != nil {
			return nil, "", err
		}
		err = awaitReady(ctx, server, ready)
		if err == nil {
			return server, net.JoinHostPort(loopback, port), nil
		}
		_ = server.stop() // err already says what went wrong.
		if try == tries || !strings.Contains(server.log(), "Address already in use") {
			return nil, "", err
		}
	}
}

// awaitReady watches the server's log for a phrase. Probing the
// port instead could send our password to a program that took the port first.
func awaitReady(ctx context.Context, server *child, ready *regexp.Regexp) error {
	deadline := time.Now().Add(startTimeout)
	for {
		switch {
		case server.exited():
			return server.failure("did not start")
		case ready.MatchString(server.log()):
			return nil
		case time.Now().After(deadline):
			return server.failure("was not ready after " + startTimeout.String())
		case !loop.Pause(ctx, pollInterval):
			return ctx.Err()
		}
	}
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", fmt.Errorf("cannot find a free port: %w", err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}
