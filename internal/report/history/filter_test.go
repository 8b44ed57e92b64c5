package history_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/seed"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// bruteForce filters deliveries as a reader would, by looking at each.
func bruteForce(all []history.Delivery, f history.DeliveryFilter) (ids []string) {
	since, until, _ := f.Parse()
	for _, d := range all {
		if cmp.Or(f.State, string(d.State)) == string(d.State) && cmp.Or(f.EndpointID, d.Destination.ID) == d.Destination.ID &&
			cmp.Or(f.EventID, d.EventID) == d.EventID && strings.EqualFold(cmp.Or(f.EventType, d.EventType), d.EventType) &&
			(since == nil || !d.CreatedAt.Before(*since)) && (until == nil || d.CreatedAt.Before(*until)) &&
			(f.Cause == "" || slices.ContainsFunc(d.Attempts, func(a history.Attempt) bool { return a.Cause() == f.Cause })) {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

func TestEveryCombinationOfFiltersFindsWhatLookingAtEachDeliveryDoes(t *testing.T) {
	t.Parallel()
	r, url, random := rig.New(t), rig.NewReceiver(t).URL, rand.New(rand.NewPCG(seed.Read(t), 1))
	scope, other := r.Account("acme"), r.Account("other")
	r.Exec("UPDATE installation SET history_pruned_before = now() - interval '30 hours'")
	active, paused, disabled := r.Endpoint(scope, url).ID, r.Endpoint(scope, url).ID, r.Endpoint(scope, url).ID
	r.PublishPast(other, r.Endpoint(other, url).ID, "a", "1", time.Hour, rig.Past{Status: 502})

	var ids []string
	outcomes := []rig.Past{{Status: 200}, {Status: 502}, {Status: 502}, {Status: 404}, {Failure: attempt.ReadTimeout}, {Failure: attempt.Interrupted}}
	for i := range 120 {
		var past []rig.Past
		for range random.IntN(3) {
			past = append(past, outcomes[random.IntN(len(outcomes))])
		}
		to := []string{active, active, paused, disabled}[i%4]
		id := r.PublishPast(scope, to, []string{"a", "A", "b"}[random.IntN(3)], "1", time.Duration(random.IntN(48))*time.Hour, past...)
		if ids = append(ids, id); random.IntN(5) < 2 {
			r.Owe(id, 1+len(past))
		}
	}
	r.SetStatus(scope, paused, endpoint.Paused)
	r.SetStatus(scope, disabled, endpoint.Disabled)
	for range 3 { // the deliveries of one event share a time
		for _, d := range r.Publish(scope, "a", "1").Deliveries {
			ids = append(ids, d.ID)
		}
	}
	for range 2 {
		for _, d := range r.PublishEvent("acme", publish.Event{Type: "a", Payload: []byte("1"), TTLSeconds: "1", MadeAt: time.Now().Add(-time.Hour)}).Deliveries {
			ids = append(ids, d.ID)
		}
	}
	r.Must(sendqueue.DropStale(t.Context(), r.DB))
	for i := 0; i < 120; i += 13 {
		r.Withdraw(scope, ids[i])
	}
	var all []history.Delivery
	for _, id := range ids {
		all = append(all, r.Delivery(scope, id))
	}
	slices.SortFunc(all, func(a, b history.Delivery) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.ID, a.ID))
	})

	check := func(f history.DeliveryFilter, limit int) {
		if got, want := listed(t, r, scope, f, limit), bruteForce(all, f); !slices.Equal(got, want) {
			t.Errorf("%+v finds\n     %v\nwant %v", f, got, want)
		}
	}
	for _, state := range append([]history.State{""}, history.States...) {
		f := history.DeliveryFilter{State: string(state)}
		if len(bruteForce(all, f)) < 3 {
			t.Errorf("too few deliveries are %s to fill two pages", state)
		}
		check(f, 2)
		check(history.DeliveryFilter{State: f.State, EventID: all[0].EventID}, 1)
		for _, f.Cause = range []string{"", "502", "read_timeout"} {
			for _, f.EventType = range []string{"", "a"} {
				for _, f.EndpointID = range []string{"", active, paused} {
					for _, f.Period = range []input.Period{{}, input.Between(&all[110].CreatedAt, &all[30].CreatedAt)} {
						check(f, 15)
					}
				}
			}
		}
	}
	r.CheckCaches()
}

func TestLongQueueOfPendingOrHeldDeliveriesIsListedWhole(t *testing.T) {
	r, scope := rig.Acme(t)
	url := rig.NewReceiver(t).URL
	var endpoints, want []string
	for range 50 {
		endpoints = append(endpoints, r.Endpoint(scope, url).ID)
	}
	for range 42 {
		deliveries := r.Publish(scope, "a", "1").Deliveries
		r.AddPast(deliveries[0].ID, rig.Past{Status: 200})
		for _, d := range deliveries[1:] {
			want = append(want, d.ID)
		}
	}
	slices.Sort(want)
	slices.Reverse(want)
	for _, state := range []history.State{history.Pending, history.Held} {
		if got := listed(t, r, scope, history.DeliveryFilter{State: string(state)}, 250); !slices.Equal(got, want) {
			t.Errorf("%d deliveries are listed as %s, want %d in order", len(got), state, len(want))
		}
		r.Exec("UPDATE endpoints SET status = 'paused' WHERE id = ANY($1)", endpoints)
	}
}
