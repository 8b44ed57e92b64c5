package site

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/waybill-project/waybill/internal/testenv"
)

// Twin returns a client that starts with this one's cookies, and then keeps its own.
func (c *Client) Twin() *Client {
	c.t.Helper()
	base := testenv.URL(c.t, c.base+"/")
	twin := NewClient(c.t, c.base)
	for _, path := range []string{"/", "/login", "/staff/login"} { // a login that awaits its code has a cookie of its own
		own := slices.DeleteFunc(c.http.Jar.Cookies(base.JoinPath(path)), func(cookie *http.Cookie) bool {
			return (path != "/") != strings.HasSuffix(cookie.Name, "_pending")
		})
		for _, cookie := range own {
			cookie.Path = path
		}
		twin.http.Jar.SetCookies(base, own)
	}
	return twin
}

// At returns the same browser, calling another server on the same host.
func (c Client) At(base string) *Client {
	c.base = base
	return &c
}

// InTwin returns the form in a twin of its client.
func (f Form) InTwin() Form {
	f.client = f.client.Twin()
	return f
}

// SubmitAtOnce sends the form n times together, each from a twin of its client. If it has no token, each gets its own.
func (f Form) SubmitAtOnce(n int) []Response {
	f.client.t.Helper()
	answers, failures := make([]Response, n), make([]error, n)
	var sending sync.WaitGroup
	for i := range n {
		twin := f.InTwin()
		sending.Go(func() { answers[i], failures[i] = twin.send(f.client.t.Context()) })
	}
	sending.Wait()
	testenv.Must(f.client.t, errors.Join(failures...))
	return answers
}

// SubmitAndHangUp starts to send the form. hangUp closes the connection, with no answer read.
func (f Form) SubmitAndHangUp() (hangUp func()) {
	ctx, cancel := context.WithCancel(f.client.t.Context())
	var sending sync.WaitGroup
	sending.Go(func() { _, _ = f.send(ctx) }) // it is meant to fail
	return func() {
		cancel()
		sending.Wait()
	}
}

func (f Form) send(ctx context.Context) (Response, error) {
	return f.client.try(ctx, http.MethodPost, f.action, strings.NewReader(withToken(f.Values)))
}
