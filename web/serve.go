package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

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

const (
	// A load balancer keeps an idle connection for up to 600 s. If we closed it
	// first, the balancer could send a request into it, and answer 502.
	idleTimeout = 620 * time.Second
	// Left alone, the kernel buffers megabytes for each reader that has stopped,
	// and they count against a container's memory.
	sendBufferBytes = 128 << 10
)

// NewServer returns an HTTP server with Waybill's timeouts. It has no WriteTimeout,
// and its ReadTimeout is only for a body that nobody reads: package admit renews
// both deadlines while bytes move.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		ConnState: func(conn net.Conn, state http.ConnState) {
			if tcp, ok := conn.(*net.TCPConn); ok && state == http.StateNew {
				_ = tcp.SetWriteBuffer(sendBufferBytes) // the default works too
			}
		},
	}
}

// closingListener accepts the connections in the kernel's queue before it closes. They would
// be reset otherwise, and a proxy that has written a POST to one does not try it elsewhere.
type closingListener struct{ *net.TCPListener }

// closeSoon makes Accept fail as soon as the queue is empty, or after a second.
func (l closingListener) closeSoon() {
	_ = l.SetDeadline(time.Now()) // fails only if it is closed
	time.AfterFunc(time.Second, func() { l.Close() })
}

func (l closingListener) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return conn, err
	}
	if !l.hasQueued() {
		l.Close()
		return nil, net.ErrClosed
	}
	_ = l.SetDeadline(time.Time{})
	defer func() { _ = l.SetDeadline(time.Now()) }()
	return l.TCPListener.Accept()
}

func (l closingListener) hasQueued() (queued bool) {
	raw, err := l.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // fails only if it is closed
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		queued = ready > 0
	})
	return queued
}
