package sender

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"
)

// maxSockets leaves room for idle connections beside a worker's 1,024 requests in flight.
// One with TLS takes about 60 KB.
const maxSockets = 1280

// sockets bounds the connections of all identities together. net/http bounds only those of
// one transport, and not those that speak HTTP/2. It is safe for concurrent use.
type sockets struct {
	limit int

	mu sync.Mutex
	// open counts the connections and the dials.
	open int
	// idle holds each *socket that no request uses, the longest idle first.
	idle list.List
}

// socket is the connection beneath any TLS. It counts against the limit from before its dial.
type socket struct {
	net.Conn
	of *sockets
	// outer is the connection as net/http has it.
	outer net.Conn

	// The lock of sockets guards these. place is nil unless the socket is idle.
	users            int
	place            *list.Element
	counted, evicted bool
}

// add counts one more, and makes room by closing the connections that have been idle
// longest. It never waits, and never closes one that is in use.
func (all *sockets) add() *socket {
	all.mu.Lock()
	defer all.mu.Unlock()
	for all.open >= all.limit && all.idle.Len() > 0 {
		oldest := all.idle.Front().Value.(*socket)
		oldest.evicted = true
		oldest.uncount()
		go oldest.outer.Close() // closing a TLS connection writes to it
	}
	all.open++
	return &socket{of: all, counted: true}
}

// socketOf finds the socket of a connection that the dialer made.
func socketOf(conn net.Conn) *socket {
	if wrapped, ok := conn.(*http1Conn); ok {
		conn = wrapped.Conn
	}
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*socket)
}

// ready ends the dial, which is the socket's first user until release.
func (s *socket) ready(outer net.Conn) {
	s.of.mu.Lock()
	defer s.of.mu.Unlock()
	s.outer, s.users = outer, 1
}

// use keeps the socket open until release. It reports false if the socket was evicted just as
// net/http handed it out. It is then closed before use returns, so none of the request can leave.
func (s *socket) use() bool {
	s.of.mu.Lock()
	evicted := s.evicted
	s.users++
	s.leaveIdle()
	s.of.mu.Unlock()
	if evicted {
		_ = s.Conn.Close()
	}
	return !evicted
}

func (s *socket) release() {
	s.of.mu.Lock()
	defer s.of.mu.Unlock()
	s.users--
	if s.users == 0 && s.counted {
		s.place = s.of.idle.PushBack(s)
	}
}

// Close also ends a dial that has made no connection.
func (s *socket) Close() error {
	s.of.mu.Lock()
	s.uncount()
	s.of.mu.Unlock()
	if s.Conn == nil {
		return nil
	}
	return s.Conn.Close()
}

// uncount and leaveIdle need the lock.
func (s *socket) uncount() {
	if s.counted {
		s.counted = false
		s.of.open--
	}
	s.leaveIdle()
}

func (s *socket) leaveIdle() {
	if s.place != nil {
		s.of.idle.Remove(s.place)
		s.place = nil
	}
}
