package web

import (
	"log/slog"
	"net"
	"net/http"
	"time"
)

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
