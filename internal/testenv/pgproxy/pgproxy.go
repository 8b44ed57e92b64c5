// Package pgproxy stands between a client and a real Postgres on loopback, as a
// network does. It counts round trips, and can make each take longer.
package pgproxy

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
)

// Proxy forwards connections that do not use TLS.
type Proxy struct {
	// URL is the database's URL through the proxy.
	URL string

	target string
	delay  time.Duration
	trips  atomic.Int64
}

// New starts a Proxy that adds delay to each round trip.
func New(t testing.TB, databaseURL string, delay time.Duration) *Proxy {
	t.Helper()
	location := testenv.URL(t, databaseURL)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &Proxy{target: location.Host, delay: delay}
	location.Host = listener.Addr().String()
	p.URL = location.String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// RoundTrips returns how many round trips clients make while work runs.
func (p *Proxy) RoundTrips(work func()) int {
	before := p.trips.Load()
	work()
	return int(p.trips.Load() - before)
}

// packet is what a client sent, and when it is to reach the server.
type packet struct {
	bytes []byte
	due   time.Time
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	packets := make(chan packet, 64)
	go p.read(client, packets)
	go func() {
		defer server.Close()
		for packet := range packets {
			time.Sleep(time.Until(packet.due))
			_, _ = server.Write(packet.bytes) // the copy below ends with the connection
		}
	}()
	_, _ = io.Copy(client, server)
}

// read passes on whole messages. A Sync or a simple Query asks for an answer, and
// so is one round trip.
func (p *Proxy) read(client net.Conn, packets chan<- packet) {
	defer close(packets)
	in := bufio.NewReaderSize(client, 64<<10)
	var pending []byte
	for typeBytes := 0; ; typeBytes = 1 { // the first message has no type
		header, err := in.Peek(typeBytes + 4)
		if err != nil {
			return
		}
		if typeBytes == 1 && (header[0] == 'S' || header[0] == 'Q') {
			p.trips.Add(1)
		}
		start := len(pending)
		pending = append(pending, make([]byte, typeBytes+int(binary.BigEndian.Uint32(header[typeBytes:])))...)
		if _, err := io.ReadFull(in, pending[start:]); err != nil {
			return
		}
		if in.Buffered() == 0 {
			packets <- packet{pending, time.Now().Add(p.delay)}
			pending = nil
		}
	}
}
