package publish_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestWideBatchWaitsForRoomAndANarrowOneDoesNot(t *testing.T) {
	t.Parallel()
	const endpoints, events = 20, 50
	r := rig.New(t)
	wide := r.Account("wide")
	for n := range endpoints {
		r.Endpoint(wide, "http://127.0.0.1:1/never-called", endpoint.Fields{Filter: new(fmt.Sprint("payload == ", n))})
	}
	r.Endpoint(r.Account("narrow"), "http://127.0.0.1:1/never-called", endpoint.Fields{Filter: new("payload == 1")})
	publishAll := func(account string) []publish.Result {
		return r.Publisher.PublishAll(t.Context(), r.Operator, slices.Repeat([]publish.Item{{Account: account, Event: event("a", "1", "")}}, events))
	}
	budget := r.Publisher.Reach()
	half, err := budget.Acquire(t.Context(), "one", publish.MaxReach/2)
	r.Must(err)
	_, err = budget.Acquire(t.Context(), "other", publish.MaxReach/2)
	r.Must(err)

	answered := make(chan []publish.Result)
	go func() { answered <- publishAll("wide") }()
	testenv.Eventually(t, "the wide batch to wait", func() bool {
		_, waiting := budget.Usage("wide")
		return waiting == 1
	})
	publishAll("narrow")
	wantSequence(t, r, "narrow", events)
	if n := r.Count("events WHERE account_id = 'wide'"); n > 0 {
		t.Errorf("%d events were stored without room", n)
	}

	half.Release()
	for _, result := range <-answered {
		if result.Err != nil || len(result.Receipt.Deliveries) != 1 {
			t.Errorf("got %+v, want one delivery", result)
		}
	}
	if held, _ := budget.Usage("wide"); held != 0 {
		t.Errorf("the batch still holds %d", held)
	}
	if n := r.Count("events, jsonb_each(filtered_out)"); n != events*(endpoints-1) {
		t.Errorf("%d refusals are stored, want %d", n, events*(endpoints-1))
	}
}
