package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// Delivery is one event to one destination.
type Delivery struct {
	ID            string           `json:"id"`
	EventID       string           `json:"event_id"`
	EventType     string           `json:"event_type"`
	EndpointID    *string          `json:"endpoint_id" doc:"Null for a delivery to a callback URL"`
	CallbackURL   *string          `json:"callback_url" doc:"With credentials masked"`
	State         history.State    `json:"state" enum:"delivered,withdrawn,stale,held,pending,retrying,failed,expired,skipped"`
	Test          bool             `json:"test"`
	RetryPolicy   string           `json:"retry_policy"`
	MaxAttempts   int              `json:"max_attempts"`
	NextAttemptAt *timestamp       `json:"next_attempt_at" nullable:"true" doc:"When the next automatic attempt is due"`
	HeldUntil     *timestamp       `json:"held_until" nullable:"true" doc:"Set while the endpoint's Retry-After holds that attempt past its due time"`
	StaleAt       *timestamp       `json:"stale_at" nullable:"true" doc:"From then on only a replay sends it"`
	Gap           *Gap             `json:"gap,omitempty" doc:"The wait before the next automatic attempt. Absent if none is queued after a failure"`
	LastAttemptAt *timestamp       `json:"last_attempt_at" nullable:"true" doc:"When the last chance is expected, should all before it fail"`
	Forecast      []PlannedAttempt `json:"forecast" nullable:"false" doc:"Every automatic attempt still to come. Empty while the endpoint is paused"`
	Blocked       bool             `json:"in_line" doc:"Whether it waits behind an earlier event of an ordered endpoint"`
	ReplayPending bool             `json:"replay_pending" doc:"Whether a replay has been asked for and has no result yet"`
	Finding       *Finding         `json:"finding,omitempty" doc:"What the delivery's page says. Absent in lists"`
	CreatedAt     timestamp        `json:"created_at"`
	Attempts      []Attempt        `json:"attempts" nullable:"false" doc:"Oldest first"`
}

// Gap is the wait after a failed attempt.
type Gap struct {
	Seconds float64 `json:"seconds"`
	Reason  string  `json:"reason" doc:"Why it has this length, in words"`
}

// PlannedAttempt is sent only if all before it fail. The first one's time is exact.
type PlannedAttempt struct {
	Number          int       `json:"number"`
	ExpectedAt      timestamp `json:"expected_at" doc:"Without jitter, and with failures that take no time"`
	EarliestAt      timestamp `json:"earliest_at"`
	LatestAt        timestamp `json:"latest_at" doc:"With the most jitter, and attempts that use their whole timeout"`
	LatestIfAskedAt timestamp `json:"latest_with_retry_after_at" doc:"If Retry-After also stretches every gap to the longest"`
}

func fromPlanned(p retry.Planned) PlannedAttempt {
	return PlannedAttempt{p.Number, timestamp(p.Expected), timestamp(p.Earliest), timestamp(p.Latest), timestamp(p.LatestIfAsked)}
}

// Attempt is one request sent. It has a status, or a failure_kind and an error.
type Attempt struct {
	ID             string               `json:"id"`
	Trigger        attempt.Trigger      `json:"trigger" enum:"automatic,replay,recovery"`
	Number         *int32               `json:"number" doc:"Null unless the attempt is automatic"`
	Of             *int32               `json:"of"`
	RequestedBy    *string              `json:"requested_by"`
	URL            string               `json:"url" doc:"The URL that was used, with credentials and tokens masked"`
	SentAt         timestamp            `json:"sent_at"`
	DurationMs     *int64               `json:"duration_ms" doc:"Null for an interrupted attempt"`
	Status         *int32               `json:"status" doc:"Null when there was no response; never 0"`
	Refusal        *string              `json:"refusal" doc:"The service's own error code: a chat service's inside a 2xx, or a queue's or a bucket's with any status. Such an attempt has failed"`
	FailureKind    *attempt.FailureKind `json:"failure_kind" doc:"dns, connect, connect_timeout, tls, read_timeout, connection_closed, invalid_response, blocked, interrupted, auth, transform or proxy"`
	Error          *string              `json:"error" doc:"The transport's own words"`
	Location       *string              `json:"location" doc:"Where a redirect pointed"`
	RetryAfterMs   *int64               `json:"retry_after_ms" doc:"The wait that a 429 or a 503 asked for"`
	NextAttemptAt  *timestamp           `json:"next_attempt_at" nullable:"true"`
	RemoteAddress  *string              `json:"remote_address"`
	DNSMs          *int64               `json:"dns_ms"`
	ConnectMs      *int64               `json:"connect_ms"`
	TLSMs          *int64               `json:"tls_ms"`
	FirstByteMs    *int64               `json:"first_byte_ms"`
	ResponsePrefix *string              `json:"response_prefix" doc:"The start of a response that was not 2xx, where the endpoint keeps it. Unprintable bytes are written as \\xNN"`
	Transformed    bool                 `json:"transformed" doc:"Whether a transform or a format stood in place of the payload"`
	Version        *string              `json:"version" doc:"That of its header webhook-event-version. Null is the original"`
	DowngradeIDs   []int64              `json:"downgrade_ids,omitempty" doc:"The revisions of the downgrades that the payload went through, in that order"`
	Sample         bool                 `json:"sample" doc:"True for history that the demo made up"`
}

func fromDelivery(d history.Delivery) Delivery {
	out := Delivery{
		ID: d.ID, EventID: d.EventID, EventType: d.EventType, EndpointID: &d.Destination.ID, State: d.State, Test: d.Test,
		RetryPolicy: d.Policy.Name, MaxAttempts: d.Policy.MaxAttempts, NextAttemptAt: (*timestamp)(d.NextAttemptAt()),
		ReplayPending: d.Replay != nil, CreatedAt: timestamp(d.CreatedAt), Attempts: each.Map(d.Attempts, fromAttempt),
		Forecast: each.Map(d.Forecast(), fromPlanned), Blocked: d.Next != nil && d.Next.Blocked, StaleAt: (*timestamp)(d.StaleAt),
	}
	if d.NextAttemptAt() != nil {
		out.HeldUntil = (*timestamp)(d.Next.RetryAfterUntil)
	}
	if d.Destination.Callback {
		out.EndpointID, out.CallbackURL = nil, &d.Destination.URL
	}
	if n := len(out.Forecast); n > 0 {
		out.LastAttemptAt = &out.Forecast[n-1].ExpectedAt
	}
	if wait := d.Waiting(); wait != nil {
		out.Gap = &Gap{wait.Length.Seconds(), wait.Reason}
	}
	return out
}

func fromAttempt(a history.Attempt) Attempt {
	ms := store.Millis[int64]
	return Attempt{
		ID: a.ID, Trigger: a.Trigger, Number: a.Number, Of: a.Of, RequestedBy: a.RequestedBy, URL: a.URL,
		SentAt: timestamp(a.SentAt), DurationMs: ms(a.Duration), Status: a.Status, Refusal: a.Refusal, FailureKind: a.FailureKind, Error: a.Error,
		Location: a.Location, RetryAfterMs: ms(a.RetryAfter), NextAttemptAt: (*timestamp)(a.NextAttemptAt),
		RemoteAddress: a.RemoteAddress, DNSMs: ms(a.Phases.DNS), ConnectMs: ms(a.Phases.Connect),
		TLSMs: ms(a.Phases.TLS), FirstByteMs: ms(a.Phases.FirstByte), Sample: a.Sample, Transformed: a.TransformID != nil,
		ResponsePrefix: orNull(diagnosis.Prefix(a.ResponsePrefix)), Version: orNull(string(a.Version)), DowngradeIDs: a.DowngradeIDs,
	}
}

func (a *api) showCallbackURLs(ctx context.Context, scope auth.Scope, deliveries ...Delivery) error {
	urls := map[string]*string{}
	for _, d := range deliveries {
		urls[d.ID] = d.CallbackURL
	}
	return a.Endpoints.ShowURLs(ctx, scope, urls)
}

func (a *api) deliveries() {
	scoped(a, route("GET /accounts/{account}/deliveries", "listDeliveries", "List deliveries", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			AccountPage
			Period
			EndpointID string `query:"endpoint_id"`
			EventID    string `query:"event_id" doc:"The event's id, or its webhook_id"`
			EventType  string `query:"event_type" doc:"A type, or a family such as order.*"`
			State      string `query:"state" doc:"delivered, withdrawn, stale, held, pending, retrying, failed, expired or skipped"`
			Cause      string `query:"cause" doc:"A status other than 2xx, a failure kind, or refused, that some attempt met"`
		}) (*reply[List[Delivery]], error) {
			page, err := history.ListDeliveries(ctx, a.DB, scope, history.DeliveryFilter{
				EndpointID: in.EndpointID, EventID: in.EventID, EventType: in.EventType, State: in.State,
				Cause: in.Cause, Period: input.Period(in.Period),
			}, in.request())
			out := list(page, fromDelivery)
			return out, cmp.Or(err, a.showCallbackURLs(ctx, scope, out.Body.Data...))
		})

	get := func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Delivery], error) {
		d, err := diagnosis.OfDelivery(ctx, a.DB, scope, in.ID)
		out := fromDelivery(d.Delivery)
		out.Finding = new(fromFinding(a.Sources.AddTo(d.Finding)))
		return &reply[Delivery]{out}, cmp.Or(err, a.showCallbackURLs(ctx, scope, out))
	}
	scoped(a, route("GET /accounts/{account}/deliveries/{id}", "getDelivery", "Get a delivery and its attempts", http.StatusOK), get)

	scoped(a, route("POST /accounts/{account}/deliveries/{id}/skip", "skipDelivery", "Give up the delivery that blocks an ordered endpoint", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Delivery], error) {
			if err := resend.Skip(ctx, a.DB, a.Waker.Wake, scope, in.ID); err != nil {
				return nil, err
			}
			return get(ctx, scope, in)
		})

	scoped(a, route("POST /accounts/{account}/deliveries/{id}/replay", "replayDelivery", "Send a delivery once more, now", http.StatusAccepted),
		func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Delivery], error) {
			if err := resend.Replay(ctx, a.DB, a.Waker.Probe, scope, in.ID); err != nil {
				return nil, err
			}
			return get(ctx, scope, in)
		})
}
