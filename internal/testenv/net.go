package testenv

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// Serve answers on a loopback port until the test ends, and returns the URL.
func Serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// Dial opens a TCP connection until the test ends.
func Dial(t testing.TB, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// URL parses a URL.
func URL(t testing.TB, text string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(text)
	Must(t, err)
	return parsed
}
