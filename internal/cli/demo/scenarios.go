package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/signature"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// scenario is a sample endpoint, how its receiver behaves, and its history.
type scenario struct {
	path, description    string
	subscription, filter string
	format               transform.Format
	byKey                bool
	// kind is empty for a plain URL.
	kind      cloud.Kind
	signature signature.Scheme
	alerts    bool
	// channels are the endpoint's, and those of its live events.
	channels []string
	// eventTypes are published for it, in turn.
	eventTypes []string
	// pastInterval and liveInterval are the times between its events; zero means none.
	pastInterval, liveInterval time.Duration
	// pausedFor is how long ago it was paused, if it was.
	pausedFor time.Duration
	// pastOutcome says how a back-dated attempt ended: that try of event n, made that long ago.
	pastOutcome func(n, try int, ago time.Duration) attempt.Outcome
	// serve answers the given try at a live event.
	serve func(w http.ResponseWriter, r *http.Request, try int)
}

const (
	healthyPath  = "/healthy"
	flakyPath    = "/flaky"
	repairedPath = "/repaired"
	hour         = time.Hour
	// One scenario has an outage that outlasts the retries.
	outageBegan, outageEnded = 29 * hour, 21 * hour
)

var scenarios = []scenario{
	{
		path: "/unused", description: "Refunds ledger", subscription: "refund.*", serve: accept,
	},
	{
		// Its path has the shape of Slack's, so the token is masked.
		path: "/services/T0SAMPLE/B0SAMPLE/sampletoken", description: "Sales channel in Slack", subscription: "deal.*", format: transform.Slack,
		channels:   []string{"europe"},
		eventTypes: []string{"deal.won"}, liveInterval: 3 * time.Minute, serve: accept,
	},
	{
		path: "/services/T0SAMPLE/B0ONCALL/sampletoken", description: "On-call channel in Slack", format: transform.Slack, alerts: true, serve: accept,
	},
	{
		path: "/teams", description: "Support channel in Teams", subscription: "ticket.*", format: transform.Teams, eventTypes: []string{"ticket.opened"},
		pastInterval: 2 * hour, liveInterval: 20 * time.Minute,
		pastOutcome: func(n, try int, _ time.Duration) attempt.Outcome {
			outcome := answered(http.StatusOK, 300+n*31%200)
			if n%6 == 0 && try == 1 {
				outcome.Refusal = new("429")
			}
			return outcome
		},
		serve: func(w http.ResponseWriter, _ *http.Request, try int) {
			reply := "1"
			if try == 1 {
				reply = "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429"
			}
			_, _ = io.WriteString(w, reply) // the sender has its own account of a failure
		},
	},
	{
		path: "/123456789012/stock", description: "Stock queue in SQS", subscription: "stock.*", kind: cloud.SQS, eventTypes: []string{"stock.changed"},
		pastInterval: 90 * time.Minute, liveInterval: 6 * time.Minute,
		pastOutcome: func(n, try int, _ time.Duration) attempt.Outcome {
			if n%8 == 0 && try == 1 {
				throttled := answered(http.StatusBadRequest, 14)
				throttled.Refusal = new("RequestThrottled")
				return throttled
			}
			return answered(http.StatusOK, 18+n*7%25)
		},
		serve: func(w http.ResponseWriter, _ *http.Request, _ int) {
			_, _ = io.WriteString(w, `{"MessageId": "sample"}`) // the sender has its own account of a failure
		},
	},
	{
		path: "/bookings", description: "Bookings, in order", subscription: "booking.*", byKey: true,
		serve: func(w http.ResponseWriter, r *http.Request, _ int) {
			if r.Header.Get("webhook-event-type") == "booking.moved" {
				w.WriteHeader(http.StatusUnprocessableEntity)
			}
		},
	},
	{
		// The sample payloads have a total and no amount, so this filter fails.
		path: "/filtered", description: "Large payouts", subscription: "payout.*", filter: "payload.amount > 100", eventTypes: []string{"payout.sent"},
		liveInterval: 15 * time.Minute, serve: accept,
	},
	{
		path: "/down", description: "Old CRM", subscription: "customer.*", eventTypes: []string{"customer.updated", "customer.created"},
		pastInterval: 50 * time.Minute, liveInterval: 10 * time.Minute,
		pastOutcome: func(n, _ int, ago time.Duration) attempt.Outcome {
			if ago > 75*hour {
				return answered(http.StatusOK, 90+n%50)
			}
			return answered(http.StatusServiceUnavailable, 12+n%9)
		},
		serve: func(w http.ResponseWriter, _ *http.Request, _ int) { w.WriteHeader(http.StatusServiceUnavailable) },
	},
	{
		path: "/hanging", description: "Warehouse", subscription: "shipment.*", eventTypes: []string{"shipment.created", "shipment.delivered"},
		pastInterval: 35 * time.Minute, liveInterval: 5 * time.Minute,
		pastOutcome: func(n, _ int, ago time.Duration) attempt.Outcome {
			if ago > 5*hour {
				return answered(http.StatusOK, 2400+n*137%4000)
			}
			return unanswered(attempt.ReadTimeout, "timed out after 10s waiting for a response", 10_000)
		},
		serve: func(_ http.ResponseWriter, r *http.Request, _ int) { <-r.Context().Done() },
	},
	{
		path: repairedPath, description: "Subscriptions", subscription: "subscription.*", eventTypes: []string{"subscription.renewed", "subscription.cancelled"},
		signature: signature.Ed25519, format: transform.Standard,
		pastInterval: 4 * time.Minute, liveInterval: 4 * time.Minute,
		pastOutcome: func(n, _ int, ago time.Duration) attempt.Outcome {
			if ago < outageBegan && ago > outageEnded {
				return unanswered(attempt.TLS, "tls: failed to verify certificate: x509: certificate has expired or is not yet valid", 18)
			}
			return answered(http.StatusOK, 110+n*13%90)
		},
		serve: accept,
	},
	{
		path: flakyPath, description: "Billing", subscription: "invoice.*", eventTypes: []string{"invoice.paid", "invoice.created"},
		pastInterval: 25 * time.Minute, liveInterval: 50 * time.Second,
		pastOutcome: func(n, try int, _ time.Duration) attempt.Outcome {
			switch {
			case n%9 == 0 && try == 1:
				return answered(http.StatusBadGateway, 41)
			case n%18 == 0 && try == 2:
				return unanswered(attempt.ConnectionClosed, "EOF", 230)
			}
			return answered(http.StatusOK, 60+n%70)
		},
		serve: func(w http.ResponseWriter, r *http.Request, try int) {
			switch try {
			case 1:
				w.WriteHeader(http.StatusBadGateway)
			case 2:
				panic(http.ErrAbortHandler) // drops the connection
			default:
				accept(w, r, try)
			}
		},
	},
	{
		path: healthyPath, description: "Order processing", subscription: "order.*", eventTypes: []string{"order.created", "order.fulfilled"},
		pastInterval: 12 * time.Minute, liveInterval: 20 * time.Second,
		pastOutcome: func(n, _ int, _ time.Duration) attempt.Outcome { return answered(http.StatusOK, 25+n*7%60) },
		serve:       accept,
	},
}

func accept(w http.ResponseWriter, _ *http.Request, _ int) { w.WriteHeader(http.StatusOK) }

func answered(status, ms int) attempt.Outcome {
	return attempt.Outcome{Status: new(int32(status)), Duration: new(time.Duration(ms) * time.Millisecond)}
}

func unanswered(kind attempt.FailureKind, text string, ms int) attempt.Outcome {
	return attempt.Outcome{FailureKind: &kind, Error: &text, Duration: new(time.Duration(ms) * time.Millisecond)}
}

// samplePrefix begins the payload of every event that the demo makes up.
const samplePrefix = `{"sample":true`

func (s scenario) event(n int) (eventType string, payload []byte) {
	eventType = s.eventTypes[n%len(s.eventTypes)]
	thing, _, _ := strings.Cut(eventType, ".")
	return eventType, fmt.Appendf(nil, samplePrefix+`,"%s":%d,"total":"%d.%02d","currency":"EUR"}`, thing, 10000+n, 12+n*37%480, n*53%100)
}

// addScenarios gives a new demo its endpoints and their history. In an existing
// demo it updates their URLs, because the receivers' port may have changed.
func (d *Demo) addScenarios(ctx context.Context) error {
	seeded, err := d.DB.HasSampleHistory(ctx, shopID)
	if err != nil {
		return fmt.Errorf("looking for sample history: %w", err)
	}
	existing, err := d.endpoints.All(ctx, d.shop)
	if err != nil {
		return err
	}
	var samples []sampleEndpoint
	for _, s := range scenarios {
		url := d.receivers.url + s.path
		var e endpoint.Endpoint
		switch i := slices.IndexFunc(existing, func(e endpoint.Endpoint) bool { return isSampleURL(e.URL, netpolicy.MaskCredentials(s.path)) }); {
		case i >= 0:
			e, err = d.endpoints.Update(ctx, d.shop, existing[i].ID, endpoint.Fields{URL: &url})
		case seeded:
			continue // the user deleted or changed it, so leave it alone
		default:
			e = endpoint.Endpoint{ID: id.Endpoint.New(), URL: url}
		}
		if err != nil {
			return err
		}
		samples = append(samples, sampleEndpoint{s, e, shopID})
	}
	if seeded {
		return nil
	}
	if err := d.addCatalog(ctx); err != nil {
		return err
	}
	others, err := d.otherSamples(ctx)
	if err != nil {
		return err
	}
	if err := d.backdate(ctx, append(samples, others...)); err != nil {
		return err
	}
	return d.addVersion(ctx)
}

func (d *Demo) addCatalog(ctx context.Context) error {
	for _, s := range scenarios {
		for n, name := range s.eventTypes {
			thing, verb, _ := strings.Cut(name, ".")
			_, example := s.event(n)
			spec := eventtype.Spec{Description: new(fmt.Sprintf("A sample %s was %s.", thing, verb)), Example: example}
			spec.Schema, spec.Validation = sampleSchema(thing)
			if _, _, err := eventtype.Put(ctx, d.DB, d.operator, name, spec); err != nil {
				return err
			}
		}
	}
	return nil
}
