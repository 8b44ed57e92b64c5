package history_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// listed follows the cursors to the end, and returns the ids.
func listed(t *testing.T, r *rig.Rig, scope auth.Scope, filter history.DeliveryFilter, limit int) (ids []string) {
	t.Helper()
	for request := (keyset.Request{Limit: limit}); ; {
		page, err := history.ListDeliveries(t.Context(), r.DB, scope, filter, request)
		r.Must(err)
		if request.Cursor != "" && len(page.Items) == 0 {
			t.Error("a cursor led to an empty page")
		}
		for _, d := range page.Items {
			ids = append(ids, d.ID)
		}
		if request.Cursor = page.Next; page.Next == "" {
			return ids
		}
	}
}

func TestEachStateIsDerivedAndFoundByItsFilter(t *testing.T) {
	r, scope := rig.Acme(t)
	url := rig.NewReceiver(t).URL
	failure, success := rig.Past{Status: 500}, rig.Past{Status: 204}
	cases := []struct {
		name   string
		old    bool // published before installation.history_pruned_before
		owed   int  // the number of the automatic send that is owed, if any
		past   []rig.Past
		status endpoint.Status
		want   history.State
	}{
		{"pruned", true, 0, nil, endpoint.Active, history.Expired},
		{"old and still owed", true, 1, nil, endpoint.Paused, history.Held},
		{"old with attempts kept", true, 0, []rig.Past{failure}, endpoint.Active, history.Failed},
		{"new", false, 1, nil, endpoint.Active, history.Pending},
		{"only a replay failed", false, 1, []rig.Past{failure}, endpoint.Active, history.Pending},
		{"owed after a failure", false, 2, []rig.Past{failure}, endpoint.Active, history.Retrying},
		{"paused after a failure", false, 2, []rig.Past{failure}, endpoint.Paused, history.Held},
		{"a failure after a success", false, 0, []rig.Past{success, failure}, endpoint.Active, history.Delivered},
		{"a success with a retry left over", false, 2, []rig.Past{success}, endpoint.Paused, history.Delivered},
		{"no response", false, 0, []rig.Past{{Failure: attempt.DNS}}, endpoint.Active, history.Failed},
		{"a redirect", false, 0, []rig.Past{{Status: 300}}, endpoint.Active, history.Failed},
		{"disabled after a failure", false, 2, []rig.Past{failure}, endpoint.Disabled, history.Failed},
		{"disabled first", false, 1, nil, endpoint.Disabled, history.Skipped},
		{"deleted first", false, 1, nil, endpoint.Deleted, history.Skipped},
		{"stale while paused", false, 1, nil, endpoint.Paused, history.Stale},
		{"stale after a failure", false, 2, []rig.Past{failure}, endpoint.Active, history.Stale},
		{"stale after a success", false, 0, []rig.Past{success}, endpoint.Active, history.Delivered},
		{"withdrawn after a failure", false, 2, []rig.Past{failure}, endpoint.Paused, history.Withdrawn},
		{"withdrawn after a success", false, 0, []rig.Past{success}, endpoint.Active, history.Delivered},
	}
	var ids []string
	for _, c := range cases {
		e := r.Endpoint(scope, url, endpoint.Fields{EventTypes: &[]string{c.name}})
		event := publish.Event{Type: c.name, Payload: []byte("1")}
		if strings.HasPrefix(c.name, "stale") {
			event.TTLSeconds, event.MadeAt = "1", time.Now().Add(-time.Hour)
		}
		id := r.PublishEvent("acme", event).Deliveries[0].ID
		r.Exec("DELETE FROM owed_sends WHERE delivery_id = $1 AND $2 = 0", id, c.owed)
		r.Exec("UPDATE owed_sends SET number = $2 WHERE delivery_id = $1", id, c.owed)
		r.AddPast(id, c.past...)
		r.SetStatus(scope, e.ID, c.status)
		if strings.HasPrefix(c.name, "withdrawn") {
			r.Withdraw(scope, id)
		}
		if ids = append(ids, id); c.old {
			r.Exec("UPDATE installation SET history_pruned_before = now()")
		}
	}

	r.Must(sendqueue.DropStale(t.Context(), r.DB))
	newestFirst := map[history.State][]string{}
	for i, c := range slices.Backward(cases) {
		d := r.Delivery(scope, ids[i])
		countsDown := c.want == history.Pending || c.want == history.Retrying
		if d.State != c.want || (d.NextAttemptAt() != nil) != countsDown || (d.Forecast() != nil) != countsDown {
			t.Errorf("%s: it is %s with the next attempt at %v, want %s", c.name, d.State, d.NextAttemptAt(), c.want)
		}
		newestFirst[c.want] = append(newestFirst[c.want], d.ID)
	}
	for _, state := range history.States {
		got := listed(t, r, scope, history.DeliveryFilter{State: string(state)}, 1)
		if len(got) == 0 || !slices.Equal(got, newestFirst[state]) {
			t.Errorf("the filter for %s gives %v, want %v", state, got, newestFirst[state])
		}
	}
}

func TestAttemptsComeOldestFirstAndNoResponseHasNoStatus(t *testing.T) {
	r, scope := rig.Acme(t)
	r.Endpoint(scope, rig.NewReceiver(t).URL)
	id := r.PublishOne(scope)
	r.AddPast(id, rig.Past{Ago: time.Minute, Status: 200}, rig.Past{Ago: 3 * time.Minute, Failure: attempt.Interrupted},
		rig.Past{Ago: 2 * time.Minute, Status: 201, Took: time.Second})
	d := r.Delivery(scope, id)

	if a := d.Attempts[0]; a.Status != nil || a.Duration != nil || !a.FailedWith(attempt.Interrupted) || !a.EndedAt().Equal(a.SentAt) {
		t.Errorf("the oldest attempt is %+v", a)
	}
	if a := d.FirstSuccess(); !a.HasStatus(201) || a.EndedAt().Sub(a.SentAt) != time.Second || !d.Latest().HasStatus(200) {
		t.Errorf("the first success is %+v, and the latest attempt %+v", a, d.Latest())
	}
}

func TestFiltersNarrowTheDeliveriesOfOneAccount(t *testing.T) {
	t.Parallel()
	r, url := rig.New(t), rig.NewReceiver(t).URL
	scope, other := r.Account("acme"), r.Account("other")
	all, theirs := r.Endpoint(scope, url), r.Endpoint(other, url)
	r.Endpoint(scope, url, endpoint.Fields{EventTypes: &[]string{"b"}})
	a, b, foreign := r.Publish(scope, "a", "1"), r.Publish(scope, "b", "1"), r.Publish(other, "a", "1")
	a0, b0, b1, atB := a.Deliveries[0].ID, b.Deliveries[0].ID, b.Deliveries[1].ID, b.CreatedAt.Format(time.RFC3339Nano)

	for filter, want := range map[history.DeliveryFilter][]string{
		{}:                                   {b1, b0, a0},
		{EndpointID: " " + all.ID}:           {b0, a0},
		{EventID: b.ID}:                      {b1, b0},
		{EventType: " A "}:                   {a0},
		{EventType: "%"}:                     nil,
		{State: " Pending "}:                 {b1, b0, a0},
		{EndpointID: all.ID, EventType: "b"}: {b0},
		{Period: input.Period{Since: atB}}:   {b1, b0},
		{Period: input.Period{Until: atB}}:   {a0},
		{EndpointID: theirs.ID}:              nil,
		{EventID: foreign.ID}:                nil,
	} {
		if got := listed(t, r, scope, filter, 0); !slices.Equal(got, want) {
			t.Errorf("%+v gives %v, want %v", filter, got, want)
		}
	}
	for field, filter := range map[string]history.DeliveryFilter{
		"state": {State: "lost"}, "since": {Period: input.Period{Since: "today"}}, "until": {Period: input.Period{Until: "1"}},
	} {
		_, err := history.ListDeliveries(t.Context(), r.DB, scope, filter, keyset.Request{})
		if !fault.Is(err, fault.KindInvalid) || !strings.HasPrefix(err.Error(), field+": ") {
			t.Errorf("%+v: got %v", filter, err)
		}
	}
	for _, stranger := range []auth.Scope{other, {}} {
		if _, err := history.GetDelivery(t.Context(), r.DB, stranger, a0); !fault.Is(err, fault.KindNotFound) {
			t.Errorf("account %q asking for acme's delivery: got %v", stranger.Account(), err)
		}
	}
	if got := listed(t, r, auth.Scope{}, history.DeliveryFilter{}, 0); got != nil {
		t.Errorf("a missing scope lists %v", got)
	}
}

func TestPagesMissAndRepeatNothingAmongDeliveriesOfOneInstant(t *testing.T) {
	r, scope := rig.Acme(t)
	url := rig.NewReceiver(t).URL
	for range 4 {
		r.Endpoint(scope, url)
	}
	var want []string
	for range 3 {
		for _, d := range r.Publish(scope, "a", "1").Deliveries {
			want = append(want, d.ID)
		}
	}
	slices.Reverse(want)
	for _, limit := range []int{1, 3, 4, 5, 12, 13} {
		if got := listed(t, r, scope, history.DeliveryFilter{}, limit); !slices.Equal(got, want) {
			t.Errorf("pages of %d give %v, want %v", limit, got, want)
		}
	}
}
