package web

import (
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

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
