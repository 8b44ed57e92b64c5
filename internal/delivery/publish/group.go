package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// group is the state of one transaction.
type group struct {
	*Config
	// now is the events' time. It is read under the counters' locks, so it rises with the sequence.
	now time.Time
	// sequences holds the last sequence number of each account that exists, or busy.
	sequences   map[string]int64
	subscribers map[string][]store.ListSubscribersRow
	earlier     earlierEvents
	ages        accountAges
	// hosts holds the id of each callback host, and newHosts those to be stored.
	hosts    map[accountKey]string
	newHosts []endpoint.NewHost

	// schemas are the rules in force, and keptSchemas the process's copy of them.
	schemas     *schemaRules
	keptSchemas *atomic.Pointer[schemaRules]
	unfit       store.InsertUnfitParams

	rows       store.InsertPublishedParams
	deliveries []sendqueue.NewDelivery
	// deliveriesOf counts each account's deliveries.
	deliveriesOf map[string]int
	wake         []string
}

// busy is the sequence number of an account whose counter another transaction holds.
const busy = -1

// maxDeliveries bounds a transaction's rows. One event may have more, and then is alone in it.
const maxDeliveries = 1024

type accountKey struct{ account, key string }

// commit stores a group. Each member is one caller's requests, in their order.
func (p *Publisher) commit(ctx context.Context, members [][]*request) error {
	var wake []string
	err := p.config.DB.Pipeline(ctx, func(q *store.Queries) (err error) {
		wake, err = p.store(ctx, q, members)
		return err
	})
	if err != nil {
		return err
	}
	p.config.Wake(wake...)
	return nil
}

// store answers each request, and returns the endpoints to wake after the commit.
func (p *Publisher) store(ctx context.Context, q *store.Queries, members [][]*request) (wake []string, err error) {
	requests := slices.Concat(members...)
	g := group{
		Config: &p.config, keptSchemas: &p.schemas, sequences: map[string]int64{}, subscribers: map[string][]store.ListSubscribersRow{},
		earlier: earlierEvents{}, ages: accountAges{}, hosts: map[accountKey]string{}, deliveriesOf: map[string]int{},
	}
	if err := g.load(ctx, q, requests); err != nil {
		return nil, err
	}
	for account, subscribers := range g.subscribers {
		if costToMatch(subscribers) >= batch.Heavy {
			p.groups.Isolate(account)
		}
	}
	for _, member := range members {
		g.admitInOrder(member)
	}
	if len(g.rows.EventIDs) == 0 {
		return nil, g.storeUnfit(ctx, q)
	}
	if err := g.Endpoints.AddCallbackHosts(ctx, q, g.newHosts); err != nil {
		return nil, err
	}
	g.rows.DefaultPolicy, g.rows.CreatedAt = g.DefaultPolicy, g.now
	if err := q.Later().InsertPublished(ctx, g.rows); err != nil {
		return nil, fmt.Errorf("storing events and deliveries: %w", err)
	}
	if err := g.storeUnfit(ctx, q); err != nil {
		return nil, err
	}
	return g.wake, sendqueue.AddFirst(ctx, q, g.deliveries...)
}

// costToMatch is the cost of reading an account's endpoints and matching their
// subscriptions, which every group with one of its events pays.
func costToMatch(subscribers []store.ListSubscribersRow) int {
	const endpointsPerRow, subscriptionsPerRow = 4, 32
	subscriptions := 0
	for _, s := range subscribers {
		subscriptions += len(s.EventTypes)
	}
	return len(subscribers)/endpointsPerRow + subscriptions/subscriptionsPerRow
}

// load locks the accounts' counters first. Those locks also serialise publishes
// that share an idempotency key or another id, across processes.
func (g *group) load(ctx context.Context, q *store.Queries, requests []*request) error {
	var accounts []string
	for _, r := range requests {
		accounts = append(accounts, r.account)
	}
	slices.Sort(accounts)
	accounts = slices.Compact(accounts)
	if slices.ContainsFunc(requests, func(r *request) bool { return r.waitsForLock }) {
		if err := q.Later().LockEventCounters(ctx, accounts); err != nil {
			return fmt.Errorf("waiting for the account's counter: %w", err)
		}
	}
	var counters []store.TryLockEventCountersRow
	var subscribers []store.ListSubscribersRow
	err := q.Together(ctx,
		func(q *store.Queries) (err error) { counters, err = q.TryLockEventCounters(ctx, accounts); return err },
		func(q *store.Queries) (err error) { subscribers, err = q.ListSubscribers(ctx, accounts); return err },
		func(q *store.Queries) error { return g.earlier.load(ctx, q, requests) },
		func(q *store.Queries) error { return g.ages.load(ctx, q, requests) },
		func(q *store.Queries) error { return g.loadHosts(ctx, q, requests) },
	)
	if err != nil {
		return fmt.Errorf("locking the accounts' counters, and reading their endpoints: %w", err)
	}
	for _, counter := range counters {
		g.sequences[counter.AccountID] = counter.LastSequence
		if counter.Now.After(g.now) {
			g.now = counter.Now
		}
	}
	if len(counters) > 0 {
		if g.schemas, err = currentRules(ctx, q, g.keptSchemas, counters[0].SchemasVersion); err != nil {
			return err
		}
	}
	for _, s := range subscribers {
		g.subscribers[s.AccountID] = append(g.subscribers[s.AccountID], s)
	}
	return nil
}

// admitInOrder admits one caller's requests. Once one must be retried, the account's later ones wait too, to keep their order.
func (g *group) admitInOrder(member []*request) {
	var waiting []string
	for _, r := range member {
		r.receipt, r.refusal = g.admit(r, slices.Contains(waiting, r.account))
		if !r.answered() && !slices.Contains(waiting, r.account) {
			waiting = append(waiting, r.account)
		}
	}
}

// admit answers one request, or returns neither a receipt nor a refusal if it
// must be tried again. A refusal does not affect the rest of the group.
func (g *group) admit(r *request, mustWait bool) (*Receipt, error) {
	switch sequence, exists := g.sequences[r.account]; {
	case !exists || g.ages.remade(r):
		return nil, fault.NotFound("account", r.account)
	case sequence == busy:
		// The lock is mostly free by the next group. If not, wait for it apart from other accounts.
		r.waitsForLock, r.foundBusy = r.foundBusy, true
		return nil, nil
	}
	if receipt, refusal := g.earlier.answer(g.DB.Vault(), r, g.now); !mustWait && (receipt != nil || refusal != nil) {
		return receipt, refusal
	}
	if r.Version != shape.Original && g.schemas.calendar.Find(r.Version) == nil {
		return nil, UnknownVersion(r.Version)
	}
	unchecked, rejection := g.judgeSchema(r)
	if rejection != nil && !mustWait {
		g.addUnfit(r, "", "")
		return nil, rejection
	}
	chosen, refusals := g.choose(r)
	r.fanOut = len(chosen)
	if mustWait || unchecked || r.filters.pending > 0 || !g.hasRoomFor(r) {
		return nil, nil
	}
	staleAt := g.staleAt(r)
	receipt := g.addEvent(r, staleAt)
	g.noteMismatch(r, receipt.ID)
	g.rows.FilteredOut = append(g.rows.FilteredOut, SealVerdicts(g.DB.Vault(), receipt.ID, refusals))
	g.earlier.add(r.account, r.IdempotencyKey, r.SourceID, earlierEvent{r.hash, receipt})
	for _, s := range chosen {
		g.addDelivery(r, receipt, staleAt, s, "", r.filters.putsOff(r, s))
	}
	if r.callback.URL != "" {
		g.addDelivery(r, receipt, staleAt, g.host(r), r.callback.URL, false)
	}
	return receipt, nil
}

// hasRoomFor keeps a group's rows bounded, and a wide fan-out away from other
// accounts. A request that does not fit is retried, with its fan-out as its cost.
func (g *group) hasRoomFor(r *request) bool {
	if len(g.sequences) > 1 && g.deliveriesOf[r.account]+r.fanOut > batch.Heavy {
		return false
	}
	return len(g.deliveries) == 0 || len(g.deliveries)+r.fanOut <= maxDeliveries
}

// staleAt is zero for an event that never goes stale.
func (g *group) staleAt(r *request) time.Time {
	ttl := r.ttl
	if ttl == 0 && len(g.schemas.ttls) > 0 && !r.isAlert() {
		ttl = g.schemas.ttls[strings.ToLower(r.Type)]
	}
	switch {
	case ttl == 0:
		return time.Time{}
	case r.MadeAt.IsZero():
		return g.now.Add(ttl)
	}
	return g.now.Add(ttl - time.Since(r.MadeAt))
}

func (g *group) addEvent(r *request, staleAt time.Time) *Receipt {
	receipt := &Receipt{ID: r.ID, Type: r.Type, CreatedAt: g.now, WebhookID: r.WebhookID, SvixEventID: r.SvixEventID, Channels: r.Channels}
	g.deliveriesOf[r.account] += r.fanOut
	g.sequences[r.account]++
	rows := &g.rows
	rows.EventIDs = append(rows.EventIDs, receipt.ID)
	rows.AccountIDs = append(rows.AccountIDs, r.account)
	rows.Sequences = append(rows.Sequences, g.sequences[r.account])
	rows.Types = append(rows.Types, r.Type)
	rows.PayloadsSealed = append(rows.PayloadsSealed, r.sealed)
	rows.PayloadBytes = append(rows.PayloadBytes, int32(len(r.Payload)))
	rows.Versions = append(rows.Versions, string(r.Version))
	rows.OrderingKeys, rows.StaleAt = append(rows.OrderingKeys, r.OrderingKey), append(rows.StaleAt, staleAt)
	rows.Alerts = append(rows.Alerts, r.isAlertToAccount())
	rows.Subjects = append(rows.Subjects, r.Subject)
	rows.WebhookIDs = append(rows.WebhookIDs, r.WebhookID)
	rows.SvixEventIDs = append(rows.SvixEventIDs, r.SvixEventID)
	rows.Channels = append(rows.Channels, strings.Join(r.Channels, ","))
	rows.SourceIDs = append(rows.SourceIDs, r.SourceID)
	rows.Traceparents = append(rows.Traceparents, r.Traceparent)
	rows.Keys = append(rows.Keys, r.IdempotencyKey)
	rows.RequestHashes = append(rows.RequestHashes, r.hash)
	return receipt
}

// addDelivery gives a disabled endpoint a delivery with no send queued, so that
// what it missed can be seen and sent later.
func (g *group) addDelivery(r *request, receipt *Receipt, staleAt time.Time, to store.ListSubscribersRow, callbackURL string, filterPutOff bool) {
	delivery := Delivery{id.Delivery.New(), to.ID}
	var masked string
	var sealed []byte
	if callbackURL != "" {
		delivery.EndpointID = ""
		masked, sealed = netpolicy.Mask(callbackURL), g.Endpoints.Box.Seal(to.ID, callbackURL)
	}
	receipt.Deliveries = append(receipt.Deliveries, delivery)
	if r.isAlertToAccount() { // and so takes no policy from a type of the operator's that has its name
		to.RetryPolicy = cmp.Or(to.RetryPolicy, g.DefaultPolicy)
	}
	status := endpoint.Status(to.Status)
	rows := &g.rows
	rows.DeliveryIDs = append(rows.DeliveryIDs, delivery.ID)
	rows.DeliveryAccounts = append(rows.DeliveryAccounts, to.AccountID)
	rows.DeliveryEvents = append(rows.DeliveryEvents, receipt.ID)
	rows.DeliveryEndpoints = append(rows.DeliveryEndpoints, to.ID)
	rows.DeliveryTypes = append(rows.DeliveryTypes, receipt.Type)
	rows.DeliveryPolicies = append(rows.DeliveryPolicies, to.RetryPolicy)
	rows.DeliveriesStaleAt = append(rows.DeliveriesStaleAt, staleAt)
	rows.FiltersPutOff = append(rows.FiltersPutOff, filterPutOff)
	rows.CallbackURLs = append(rows.CallbackURLs, masked)
	rows.CallbacksSealed = append(rows.CallbacksSealed, sealed)
	g.deliveries = append(g.deliveries, sendqueue.NewDelivery{ID: delivery.ID, Sequence: g.sequences[to.AccountID], OrderingKey: r.OrderingKey, Skipped: status.Off()})
	if status == endpoint.Active {
		g.wake = append(g.wake, to.ID)
	}
}
