package site

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/views/ui" //nolint:depguard // this fixture calls web, and only tests import it
)

// Client is one caller of a server. It keeps cookies, and follows no redirect
// unless asked. Its paths begin at the server's root.
type Client struct {
	t    testing.TB
	base string
	key  string
	// embed is the token of a frame's session.
	embed string
	http  *http.Client
}

// NewClient returns a caller, with no key and no login, of the server at base.
func NewClient(t testing.TB, base string) *Client {
	jar, _ := cookiejar.New(nil) // fails only for options
	c := &Client{t: t, base: base, http: &http.Client{
		Jar: jar, Transport: &http.Transport{}, Timeout: 30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	t.Cleanup(c.http.CloseIdleConnections)
	return c
}

// WithKey returns a copy that sends an API key.
func (c Client) WithKey(key string) *Client {
	c.key = key
	return &c
}

// Get requests a path.
func (c *Client) Get(path string) Response {
	c.t.Helper()
	return c.Do(http.MethodGet, path, "")
}

// Post sends a form, with a fresh token unless it has one. It takes headers as Do does.
func (c *Client) Post(path string, form url.Values, headers ...string) Response {
	c.t.Helper()
	return c.Do(http.MethodPost, path, withToken(form), headers...)
}

func withToken(form url.Values) (body string) {
	sent := url.Values{ui.TokenField: {rand.Text()}}
	maps.Copy(sent, form)
	return sent.Encode()
}

// Do sends a request, with headers given as name, value, name, value. A body is
// labelled as JSON under /api/, and as a form elsewhere.
func (c *Client) Do(method, path, body string, headers ...string) Response {
	c.t.Helper()
	return c.Stream(method, path, strings.NewReader(body), headers...)
}

// Stream is Do for a body whose length may be unknown.
func (c *Client) Stream(method, path string, body io.Reader, headers ...string) Response {
	c.t.Helper()
	response, err := c.try(c.t.Context(), method, path, body, headers...)
	testenv.Must(c.t, err)
	return response
}

func (c *Client) try(ctx context.Context, method, path string, body io.Reader, headers ...string) (Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return Response{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(path, "/api/") {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	if c.embed != "" {
		request.Header.Set("Waybill-Embed", c.embed)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	return Response{Status: reply.StatusCode, Header: reply.Header, Body: string(content), request: method + " " + path, client: c}, err
}
