package sender

import (
	"context"
	"net"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// stage is the step that a request has reached. It advances on success alone,
// so it is the same whether the request or its dial notices a timeout first.
type stage int

const (
	resolving stage = iota
	// proxying lasts until the egress proxy has shown that it works.
	proxying
	connecting
	handshaking
	connected
	replying
)

// progress is what is known of a request so far.
type progress struct {
	stage  stage
	phases attempt.Phases
	remote string
	conn   net.Conn
}

// probe records the stage and the timings of one request, through httptrace. The
// dial, the writer and the reader each have a goroutine, and can all outlive Send.
type probe struct {
	deadline time.Time
	// finished is closed when Send has returned or given up.
	finished <-chan struct{}
	// first is the stage to start from: a literal address needs no lookup.
	first stage
	trace httptrace.ClientTrace

	mu   sync.Mutex
	seen progress
	// since is when the present stage began.
	since time.Time
	// need lasts while the request waits for a connection.
	need    context.Context
	endNeed context.CancelFunc
	// dialed is the connection made for this request. The pool may hand the
	// request another that came free sooner.
	dialed net.Conn
	// reused is true once the request has been given a connection that had served before.
	reused bool
	// wroteHeaders is for HTTP/2. For HTTP/1, sentBefore is the count of the connection's earlier bytes.
	wroteHeaders bool
	sentBefore   int64
	// evicted is true if its connection had been closed to make room for another.
	evicted bool
}

func newProbe(deadline time.Time, finished <-chan struct{}, literal bool) *probe {
	p := &probe{deadline: deadline, finished: finished}
	if literal {
		p.first, p.seen.stage = connecting, connecting
	}
	return p
}

type probeKey struct{}

func (p *probe) attach(ctx context.Context) context.Context {
	p.need, p.endNeed = context.WithCancel(ctx)
	p.trace = httptrace.ClientTrace{
		GetConn:              func(string) { p.needConn(ctx) },
		GotConn:              func(info httptrace.GotConnInfo) { p.gotConn(ctx, info) },
		WroteHeaders:         p.headersWritten,
		WroteRequest:         p.wroteRequest,
		GotFirstResponseByte: p.gotFirstByte,
	}
	return httptrace.WithClientTrace(context.WithValue(ctx, probeKey{}, p), &p.trace)
}

// probeOf works on the context of a dial, which net/http cuts off from the
// request's deadline but not from its values.
func probeOf(ctx context.Context) *probe {
	p, _ := ctx.Value(probeKey{}).(*probe)
	return p
}

func (p *probe) progress() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

// duringDial applies an update from the dial, unless the request has meanwhile
// got another connection from the pool.
func (p *probe) duringDial(update func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen.stage < connected {
		update()
	}
}

// endStage ends the present stage and returns its length. The caller holds mu.
func (p *probe) endStage() *time.Duration {
	now := time.Now()
	took := now.Sub(p.since)
	p.since = now
	return &took
}

func (p *probe) startDial() {
	p.duringDial(func() { p.since = time.Now() })
}

// startConnect is called for each address that is tried.
func (p *probe) startConnect(_, _ string) {
	p.duringDial(func() {
		if p.seen.stage == resolving {
			p.seen.stage, p.seen.phases.DNS = connecting, p.endStage()
		}
	})
}

// startTunnel is startConnect for an address that the proxy is asked for.
func (p *probe) startTunnel(address string) {
	p.startConnect("", "")
	p.duringDial(func() { p.seen.stage, p.seen.remote = proxying, address })
}

func (p *probe) proxyAnswers() {
	p.duringDial(func() { p.seen.stage = max(p.seen.stage, connecting) })
}

func (p *probe) setRemote(address string) {
	p.duringDial(func() { p.seen.remote = address })
}

func (p *probe) endConnect(conn net.Conn, secure bool) {
	p.duringDial(func() {
		p.seen.phases.Connect = p.endStage()
		p.seen.stage, p.seen.remote = connecting, conn.RemoteAddr().String()
		if secure {
			p.seen.stage = handshaking
		}
	})
}

func (p *probe) endDial(conn net.Conn) {
	p.duringDial(func() {
		p.dialed = conn
		if p.seen.stage == handshaking {
			p.seen.phases.TLS = p.endStage()
		}
	})
}

// needConn resets the progress. It is called again when HTTP/2 finds a
// connection unusable before anything was written to it.
func (p *probe) needConn(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen.stage == connected {
		p.seen = progress{stage: p.first}
	}
	if p.need.Err() != nil {
		p.need, p.endNeed = context.WithCancel(ctx)
	}
}

func (p *probe) presentNeed() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.need
}

// gotConn keeps the connection from eviction until ctx ends, which is after the reply has been read.
func (p *probe) gotConn(ctx context.Context, info httptrace.GotConnInfo) {
	socket := socketOf(info.Conn)
	usable := socket.use()
	context.AfterFunc(ctx, socket.release)
	var remote string
	var sent int64
	if c, ok := info.Conn.(*http1Conn); ok {
		remote, sent = c.remote, c.sent.Load()
	} else {
		remote = info.Conn.RemoteAddr().String()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if info.Conn != p.dialed {
		p.seen.phases = attempt.Phases{}
	}
	p.seen.stage, p.seen.conn, p.seen.remote = connected, info.Conn, remote
	p.since, p.reused, p.sentBefore = time.Now(), p.reused || info.Reused, sent
	p.evicted = !usable
	p.endNeed()
}

// wasEvicted reports whether the request got a connection on which nothing could leave.
func (p *probe) wasEvicted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.evicted
}

func (p *probe) headersWritten() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wroteHeaders = true
}

// lostBeforeWriting reports whether a kept connection went before any of the request had left.
func (p *probe) lostBeforeWriting() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c, ok := p.seen.conn.(*http1Conn); ok {
		return p.reused && c.sent.Load() == p.sentBefore
	}
	return p.reused && !p.wroteHeaders
}

func (p *probe) wroteRequest(httptrace.WroteRequestInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.since = time.Now()
}

func (p *probe) gotFirstByte() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen.stage = replying
	p.seen.phases.FirstByte = p.endStage()
}
