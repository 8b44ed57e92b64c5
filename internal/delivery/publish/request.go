package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store/batch"
	"github.com/waybill-project/waybill/internal/webhook/channel"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// The longest subject, webhook id and ordering key.
const (
	MaxSubjectBytes     = 255
	MaxWebhookIDBytes   = 256
	MaxOrderingKeyBytes = 128
)

// request is one event on its way into a group, and then its answer.
type request struct {
	Event
	account  string
	callback endpoint.Callback
	// hash tells a repeat from a reuse of the key. It is nil without a key.
	hash []byte
	// ttl is zero if the event names none.
	ttl time.Duration
	// sealed is the payload as it is stored, for the event's ID.
	sealed []byte

	filters filtering
	// schemaCheck is nil until the payload has been checked against a schema.
	schemaCheck *schemaCheck

	// fanOut is how many endpoints the last try found for it.
	fanOut int
	// foundBusy is true once a try has found the account's counter locked, and
	// waitsForLock once two have.
	foundBusy, waitsForLock bool

	receipt *Receipt
	refusal error
}

// newRequest returns a request that is already answered if the event is at fault.
func (p *Publisher) newRequest(op auth.Operator, accountID string, event Event) *request {
	r := &request{Event: event, account: accountID}
	if r.refusal = op.CheckPublish(accountID); r.refusal == nil {
		r.refusal = p.prepare(r, p.seal)
	}
	return r
}

// prepare checks a request and then, in the same turn at the cores, passes it on.
func (p *Publisher) prepare(r *request, next func(*request)) error {
	if err := r.cleanFields(); err != nil {
		return err
	}
	return fair.Scan(context.Background(), r.account, len(r.Payload), func() error {
		if err := p.check(r); err != nil {
			return err
		}
		next(r)
		return nil
	})
}

// seal runs in the publisher's own goroutine, so that no group waits for a payload to be compressed.
func (p *Publisher) seal(r *request) {
	if r.ID == "" {
		r.ID = id.Event.New()
	}
	v := p.config.DB.Vault()
	r.sealed, r.hash = v.Seal(r.ID, r.Payload), v.SealDigest(DigestOwner(r.account, r.IdempotencyKey), r.hash)
}

// DigestOwner is what a request's digest is sealed for.
func DigestOwner(accountID, idempotencyKey string) string { return accountID + " " + idempotencyKey }

func (r *request) cleanFields() (err error) {
	if !input.Storable(r.account) {
		return fault.NotFound("account", r.account)
	}
	if r.Type, err = eventtype.Name("type", r.Type); err != nil {
		return err
	}
	if r.Version, err = shape.Parse("version", string(r.Version)); err != nil {
		return err
	}
	if r.IdempotencyKey, err = input.IdempotencyKey(r.IdempotencyKey); err != nil {
		return err
	}
	if r.Subject, err = input.OptionalLine("subject", r.Subject, MaxSubjectBytes); err != nil {
		return err
	}
	if r.WebhookID, err = input.OptionalLine("webhook_id", r.WebhookID, MaxWebhookIDBytes); err != nil {
		return err
	}
	// It is signed, and servers do not agree on the bytes of any other character in a header.
	if strings.ContainsFunc(r.WebhookID, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return fault.Invalid("webhook_id", "is sent as a header, so it must be ASCII without spaces")
	}
	if r.SvixEventID, err = input.OptionalLine("eventId", r.SvixEventID, MaxWebhookIDBytes); err != nil {
		return err
	}
	if r.OrderingKey, err = input.OptionalLine("ordering_key", r.OrderingKey, MaxOrderingKeyBytes); err != nil {
		return err
	}
	if r.TTLSeconds = strings.TrimSpace(r.TTLSeconds); r.TTLSeconds != "" {
		seconds, err := eventtype.ParseTTL(r.TTLSeconds)
		if err != nil {
			return err
		}
		r.ttl, r.TTLSeconds = time.Duration(seconds)*time.Second, fmt.Sprint(seconds)
	}
	r.Channels, err = channel.Clean(r.Channels, channel.Max)
	return err
}

// check validates a request's payload and callback URL, and hashes it if it has an idempotency key.
func (p *Publisher) check(r *request) (err error) {
	checkJSON := input.JSON
	if r.Parsed {
		checkJSON = input.ParsedJSON
	}
	if err := checkJSON("payload", r.Payload, p.config.MaxPayloadBytes); err != nil {
		return err
	}
	if strings.TrimSpace(r.CallbackURL) != "" {
		if r.callback, err = p.config.Endpoints.CheckCallback(r.CallbackURL); err != nil {
			return err
		}
	}
	if r.IdempotencyKey != "" {
		r.hash = r.digest()
	}
	return nil
}

// digest counts a later field only when it is set, so that a request keeps the hash of earlier versions.
// It leaves out the time to live, which a publisher may count down between its tries.
func (r *request) digest() []byte {
	digest := sha256.New()
	digest.Write([]byte(r.Type + "\x00" + r.callback.URL + "\x00"))
	digest.Write(r.Payload)
	for mark, field := range []string{r.Subject, cmp.Or(r.WebhookID, r.SvixEventID), hashedChannels(r.Channels), string(r.Version), r.OrderingKey} {
		if field != "" {
			digest.Write(append([]byte{byte(mark)}, field...))
		}
	}
	return digest.Sum(nil)
}

// hashedChannels keeps one spelling of each channel, as the stored hashes do.
func hashedChannels(names []string) string {
	var kept []string
	for _, name := range names {
		if !slices.ContainsFunc(kept, func(earlier string) bool { return strings.EqualFold(earlier, name) }) {
			kept = append(kept, name)
		}
	}
	return strings.Join(kept, ",")
}

func (r *request) answered() bool { return r.receipt != nil || r.refusal != nil }

func (r *request) result() Result {
	if r.refusal != nil {
		return Result{Err: r.refusal}
	}
	return Result{Receipt: *r.receipt}
}

// reach is how many deliveries the request may yet get, as far as the last try found.
func (r *request) reach() int { return r.fanOut + r.filters.pending }

func (r *request) cost() int {
	return max(1, r.fanOut) + r.filters.pending/filtersPerRow + batch.CostOfBytes(len(r.Payload)+r.filters.bytes)
}

// costOf is the cost of one account's requests.
func costOf(requests []*request) (cost int) {
	for _, r := range requests {
		cost += r.cost()
	}
	if requests[0].waitsForLock {
		return max(cost, batch.Heavy)
	}
	return cost
}

func payloadBytes(requests []*request) (size int) {
	for _, r := range requests {
		size += len(r.Payload)
	}
	return size
}

// Check returns an event as it would be stored, or the refusal that it would get in every account.
func (p *Publisher) Check(event Event) (Event, error) {
	r := &request{Event: event, account: ManyAccounts}
	err := p.prepare(r, func(*request) {})
	return r.Event, err
}
