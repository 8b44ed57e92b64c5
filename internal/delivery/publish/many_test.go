package publish

import (
	"context"
	"slices"
	"testing"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/batch"
)

func TestBatchHoldsVerdictsOnlyForTheEventsOfOneCommit(t *testing.T) {
	var subscribers []store.ListSubscribersRow
	for _, filter := range []string{"payload == 2", "payload == 3", "payload == 4", "payload == 5"} {
		subscribers = append(subscribers, store.ListSubscribersRow{ID: filter, EventTypes: []string{"a"}, Filter: filter})
	}
	requests := make([]*request, 1000)
	for n := range requests {
		requests[n] = &request{account: "acme", Event: Event{Type: "a", Payload: []byte("1")}}
	}
	most := 0
	p := New(Config{})
	p.groups = batch.New(func(_ context.Context, members [][]*request) error {
		held := 0
		for _, r := range requests {
			held += len(r.filters.verdicts)
		}
		most = max(most, held)
		g := group{schemas: &schemaRules{}, subscribers: map[string][]store.ListSubscribersRow{"acme": subscribers}}
		for _, r := range slices.Concat(members...) {
			if _, refusals := g.choose(r); len(refusals) == len(subscribers) {
				r.receipt = &Receipt{}
			}
		}
		return nil
	})
	p.newCall(len(requests)).finish(t.Context(), requests)
	if most == 0 || most > filtersPerRow*batch.MaxCost {
		t.Errorf("%d verdicts were held at once, want up to %d", most, filtersPerRow*batch.MaxCost)
	}
}
