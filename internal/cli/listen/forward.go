package listen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

const (
	retryAfter     = time.Second
	maxAnswerBytes = 2 << 10
)

// Forwarder posts an account's new events to a local server, in order and once each.
// It runs on a customer's machine, so it records no attempt.
type Forwarder struct {
	FeedURL, Key string
	To           string
	// EventTypes are subscriptions. None means every type.
	EventTypes []string
	// Version, if empty, is the account's.
	Version string
	// Secrets each sign every request. There is at least one.
	Secrets []string
	// Out gets each event and its answer, and Notes all else.
	Out, Notes io.Writer
}

// SecretOf derives a signing secret from an API key, so that it is the same at every start.
func SecretOf(key string) string {
	return signature.Standard(string(signature.Digest([]byte(key), []byte("waybill listen"))))
}

// Run forwards until ctx ends, or the feed refuses the key or the cursor.
func (f *Forwarder) Run(ctx context.Context) error {
	// The local server gets a new connection for each event, since it restarts at every edit.
	feed, local := newClient(http.ProxyFromEnvironment, true), newClient(nil, false)
	defer feed.CloseIdleConnections()
	page, err := f.poll(ctx, feed, "")
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", f.FeedURL, err)
	}
	with := "with the secret"
	if signature.SchemeOf(f.Secrets[0]) == signature.Ed25519 {
		with = "for the public key"
	}
	fmt.Fprintf(f.Notes, "Forwarding new events to %s, signed %s\n\n  %s\n\n", f.To, with, signature.Standard(f.Secrets[0]))
	for cursor, lost, held := page.NextCursor, false, ""; ctx.Err() == nil; {
		page, err := f.poll(ctx, feed, cursor)
		if _, refused := errors.AsType[*refusal](err); refused {
			return err
		}
		if err != nil {
			if !lost && ctx.Err() == nil {
				fmt.Fprintf(f.Notes, "Lost the feed (%v). Trying again; no event will be missed.\n", err)
			}
			lost = loop.Pause(ctx, retryAfter)
			continue
		}
		if lost {
			fmt.Fprintln(f.Notes, "The feed is back.")
		}
		for _, e := range page.Data {
			if eventtype.Matches(f.EventTypes, e.Type) && ctx.Err() == nil {
				f.forward(ctx, local, e)
			}
		}
		if page.Held.Message != held {
			fmt.Fprintln(f.Notes, cmp.Or(escape(page.Held.Message), "The feed goes on."))
		}
		cursor, lost, held = page.NextCursor, false, page.Held.Message
	}
	return nil
}

// forward waits for a server that is not up. It never repeats a request that may have been handled.
func (f *Forwarder) forward(ctx context.Context, client *http.Client, e feedEvent) {
	for told := false; ; told = true {
		began := time.Now()
		if why := e.whyNotSent(began); why != "" {
			f.print(began, e, "not sent: "+why, nil)
			return
		}
		status, answer, err := f.post(ctx, client, e)
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
			if !told {
				fmt.Fprintf(f.Notes, "Nothing answers at %s (%v). Events wait until it is up.\n", f.To, failed.Err)
			}
			if loop.Pause(ctx, retryAfter) {
				continue
			}
		}
		if ctx.Err() != nil {
			return
		}
		result := fmt.Sprint(status, "  in ", timetext.Latency(time.Since(began)))
		if err != nil {
			result = "no response: " + escape(withoutURL(err).Error())
		}
		if e.Masked {
			result += "  (with its sensitive values masked, for a viewer's key)"
		}
		f.print(began, e, result, answer)
		return
	}
}

// print names the event's version, so that a sunset does not change the shape unseen.
func (f *Forwarder) print(at time.Time, e feedEvent, result string, answer []byte) {
	what := strings.TrimSpace(e.Type + " " + e.Version)
	fmt.Fprintf(f.Out, "%s  %s  %s  %s\n%s", at.Format(time.TimeOnly), escape(what), escape(e.sentID()), result, indented(answer))
}

func (f *Forwarder) post(ctx context.Context, client *http.Client, e feedEvent) (status int, answer []byte, err error) {
	m := message.Message{EventID: e.sentID(), EventType: e.Type, EventTime: e.CreatedAt, Payload: e.Payload, Version: e.Version}
	for _, secret := range f.Secrets[1:] {
		m.Extras.OldSecrets = append(m.Extras.OldSecrets, message.OldSecret{Secret: secret, Until: time.Now().Add(time.Hour)})
	}
	headers, err := m.Headers(f.Secrets[0], time.Now())
	if err != nil {
		return 0, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.To, bytes.NewReader(e.Payload))
	if err != nil {
		return 0, nil, err
	}
	for _, h := range headers {
		request.Header.Set(h.Name, h.Value)
	}
	reply, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer reply.Body.Close()
	defer time.AfterFunc(time.Second, func() { _ = reply.Body.Close() }).Stop()
	answer, _ = io.ReadAll(io.LimitReader(reply.Body, maxAnswerBytes)) // the status stands
	return reply.StatusCode, []byte(strings.TrimSpace(string(answer))), nil
}
