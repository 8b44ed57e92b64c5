package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/waybill-project/waybill/web/admit"
)

const (
	// firstRequestWait is how long a stopping server waits for a connection's first request.
	firstRequestWait = time.Second
	finishWait       = 25 * time.Second
)

// Serve serves until ctx ends, and then finishes the requests in flight. Once draining is closed, each
// reply closes its connection, so that a proxy has none left to send a request into as we stop.
//
// It avoids http.Server.Shutdown, which drops a request that arrives on a connection just accepted.
func Serve(ctx context.Context, draining <-chan struct{}, listener *net.TCPListener, handler http.Handler, log *slog.Logger) error {
	server := NewServer(closeWhile(draining, handler), log)
	defer server.Close()
	stopping, endLongPolls := context.WithCancel(context.Background())
	defer endLongPolls()
	server.BaseContext = func(net.Listener) context.Context { return admit.WithStopping(context.Background(), stopping) }
	conns := watchConnections(server)

	closing := closingListener{listener}
	defer context.AfterFunc(ctx, closing.closeSoon)()
	if err := server.Serve(closing); ctx.Err() == nil {
		return fmt.Errorf("serving on %s: %w", listener.Addr(), err)
	}
	server.SetKeepAlivesEnabled(false)
	endLongPolls()
	return conns.wait()
}

func closeWhile(draining <-chan struct{}, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if closed(draining) {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

type connections struct {
	open sync.WaitGroup
	// silent holds each net.Conn that has not sent a request yet.
	silent sync.Map
}

func watchConnections(server *http.Server) *connections {
	c, next := &connections{}, server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		next(conn, state)
		switch state {
		case http.StateNew:
			c.open.Add(1)
			c.silent.Store(conn, nil)
		case http.StateActive:
			c.silent.Delete(conn)
		case http.StateClosed, http.StateHijacked:
			c.silent.Delete(conn)
			c.open.Done()
		}
	}
	return c
}

// wait returns once every connection has closed. Browsers open some in advance, and never use them.
func (c *connections) wait() error {
	defer time.AfterFunc(firstRequestWait, func() {
		for conn := range c.silent.Range {
			conn.(net.Conn).Close()
		}
	}).Stop()
	done := make(chan struct{})
	go func() {
		c.open.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-time.After(finishWait):
		return errors.New("requests were still in flight after 25 s, and were cut off")
	}
}
