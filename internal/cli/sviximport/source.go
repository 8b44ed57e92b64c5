package sviximport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

const (
	maxReplyBytes = 64 << 20
	maxTries      = 6
	firstWait     = 250 * time.Millisecond
	longestWait   = time.Minute
)

// Source is a server with Svix's API. It is only read.
type Source struct {
	root, token string
	client      *http.Client
}

// NewSource checks a server's URL and its token, as typed.
func NewSource(serverURL, token string) (Source, error) {
	address, err := url.Parse(strings.TrimSpace(serverURL))
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" || address.User != nil || address.RawQuery != "" {
		return Source{}, errors.New("--url must be the server URL that your Svix client uses, such as https://api.eu.svix.com")
	}
	if token = strings.TrimSpace(token); token == "" {
		return Source{}, errors.New("SVIX_AUTH_TOKEN is not set; give it the token that your Svix client uses")
	}
	root := strings.TrimSuffix(strings.TrimRight(address.String(), "/"), "/api/v1") + "/api/v1"
	return Source{root, token, &http.Client{
		Timeout: time.Minute,
		// The token goes to the server that was named, and to no other.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// statusError is an answer other than 200.
type statusError struct {
	status int
	url    string
	body   []byte
}

func (e *statusError) Error() string {
	if e.status == http.StatusUnauthorized {
		return fmt.Sprintf("%s does not take the token in SVIX_AUTH_TOKEN; check it, and the region in --url", e.url)
	}
	return fmt.Sprintf("%s answered %d: %.200q", e.url, e.status, e.body)
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.status
	}
	return 0
}

// get tries again while the server is busy or does not answer.
func get[T any](ctx context.Context, from Source, path string) (value T, err error) {
	for try, wait := 1, firstWait; ; try, wait = try+1, 2*wait {
		body, asked, err := from.fetch(ctx, path)
		if err == nil {
			if err := json.Unmarshal(body, &value); err != nil {
				return value, fmt.Errorf("%s did not answer as Svix does: %w", from.root+path, err)
			}
			return value, nil
		}
		status := statusOf(err)
		passing := status == 0 || status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
		if !passing || try == maxTries || !loop.Pause(ctx, min(max(wait, asked), longestWait)) {
			return value, err
		}
	}
}

func (s Source) fetch(ctx context.Context, path string) (body []byte, retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.root+path, nil)
	if err != nil {
		return nil, 0, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	reply, err := s.client.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes)); err != nil {
		return nil, 0, fmt.Errorf("reading %s: %w", request.URL, err)
	}
	if reply.StatusCode != http.StatusOK {
		seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After")) // without one, the caller's own wait holds
		return nil, time.Duration(seconds) * time.Second, &statusError{reply.StatusCode, s.root + path, body}
	}
	return body, 0, nil
}

// each visits every item of a list, a page at a time.
func each[T any](ctx context.Context, from Source, path string, query url.Values, visit func(T) error) error {
	query.Set("limit", "100")
	for {
		page, err := get[svixapi.List[T]](ctx, from, path+"?"+query.Encode())
		if err != nil {
			return err
		}
		for _, item := range page.Data {
			if err := visit(item); err != nil {
				return err
			}
		}
		if page.Done {
			return nil
		}
		if page.Iterator == nil || *page.Iterator == query.Get("iterator") {
			return fmt.Errorf("%s did not answer with a list that goes on as Svix's do", from.root+path)
		}
		query.Set("iterator", *page.Iterator)
	}
}
