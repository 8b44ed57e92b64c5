package listen

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	// pollWait is under the 30 s after which some load balancers give up.
	pollWait = 25 * time.Second
	// silence is how long past pollWait a connection may be quiet before it counts as dropped.
	silence = 10 * time.Second
)

type feedEvent struct {
	ID        string          `json:"id"`
	Type      string          `json:"type"`
	Payload   json.RawMessage `json:"payload"`
	Version   string          `json:"version"`
	CreatedAt time.Time       `json:"created_at"`
	WebhookID string          `json:"webhook_id"`
	StaleAt   *time.Time      `json:"stale_at"`
	Masked    bool            `json:"masked"`
	Withheld  bool            `json:"withheld"`
}

// sentID is the event's webhook-id header.
func (e feedEvent) sentID() string { return cmp.Or(e.WebhookID, e.ID) }

// whyNotSent is empty for an event that an endpoint would get now, and whose payload we have.
func (e feedEvent) whyNotSent(now time.Time) string {
	switch {
	case e.Withheld:
		return "its payload is withheld from a viewer's key"
	case e.StaleAt != nil && !now.Before(*e.StaleAt):
		return "it has gone stale"
	}
	return ""
}

type feedPage struct {
	Data       []feedEvent `json:"data"`
	NextCursor string      `json:"next_cursor"`
	Held       struct {
		Message string `json:"message"`
	} `json:"held"`
}

// refusal is an answer that polling again would not change.
type refusal struct {
	status int
	detail string
}

func (r *refusal) Error() string { return fmt.Sprintf("the feed answered %d: %s", r.status, r.detail) }

func newClient(proxy func(*http.Request) (*url.URL, error), keepAlive bool) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{Proxy: proxy, DisableKeepAlives: !keepAlive, ResponseHeaderTimeout: pollWait + silence},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       5 * time.Minute,
	}
}

// poll reads the events after a cursor or, without one, gets a cursor for the present.
func (f *Forwarder) poll(ctx context.Context, client *http.Client, cursor string) (page feedPage, err error) {
	query := url.Values{"from": {"now"}}
	if cursor != "" {
		query = url.Values{"cursor": {cursor}, "wait": {strconv.Itoa(int(pollWait.Seconds()))}}
	}
	if f.Version != "" {
		query.Set("version", f.Version)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.FeedURL+"?"+query.Encode(), nil)
	if err != nil {
		return page, err
	}
	request.Header.Set("Authorization", "Bearer "+f.Key)
	reply, err := client.Do(request)
	if err != nil {
		return page, withoutURL(err)
	}
	defer reply.Body.Close()
	switch status := reply.StatusCode; {
	case status == http.StatusOK:
		if err := json.NewDecoder(reply.Body).Decode(&page); err != nil || page.NextCursor == "" {
			return feedPage{}, fmt.Errorf("the response is not a whole page of a feed (%w)", cmp.Or(err, io.ErrUnexpectedEOF))
		}
		return page, nil
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return page, fmt.Errorf("the feed answered %d", status)
	case status/100 == 3:
		return page, &refusal{status, "it redirects to " + escape(reply.Header.Get("Location")) + "; give that server as --from"}
	}
	var problem struct {
		Detail string `json:"detail"`
	}
	if json.NewDecoder(io.LimitReader(reply.Body, maxPrintedBytes)).Decode(&problem) != nil || problem.Detail == "" {
		// It comes from a proxy in between, which may be in the middle of a deploy.
		return page, fmt.Errorf("something other than the feed answered %d", reply.StatusCode)
	}
	return page, &refusal{reply.StatusCode, escape(problem.Detail)}
}

func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
