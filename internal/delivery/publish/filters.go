package publish

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
	"github.com/waybill-project/waybill/internal/webhook/filter"
)

// evaluateFilters runs the filters that the last try found the request to need.
// A filter can be slow, so it runs in the publisher's own goroutine, where no
// lock is held and no other account's publish waits. Taking turns at the cores
// also bounds how many indexed payloads are in memory.
func (r *request) evaluateFilters() {
	if r.verdicts == nil {
		r.verdicts = map[string]filter.Verdict{}
	}
	_ = fair.Compute(context.Background(), r.account, func() error { // only a context that ends can fail it
		event := filter.NewEvent(r.Type, r.Payload)
		for _, expression := range r.pendingFilters {
			r.verdicts[expression] = filter.Evaluate(expression, event)
		}
		return nil
	})
	r.pendingFilters = nil
}

// choose returns the subscribers that get an event, and as JSON those whose
// filters reject it. It notes in the request any filter that has not been run.
func (g *group) choose(r *request) (chosen []store.ListSubscribersRow, filteredOut string) {
	var refusals map[string]filter.Verdict
	r.pendingFilters = nil
	for _, s := range g.subscribers[r.account] {
		switch verdict, evaluated := r.verdicts[s.Filter]; {
		case !eventtype.Matches(s.EventTypes, r.Type), r.OptIn && !names(s.EventTypes, r.Type), !channel.Matches(s.Channels, r.Channels):
		case s.Filter == "" || verdict.Matches:
			chosen = append(chosen, s)
		case evaluated:
			if refusals == nil {
				refusals = map[string]filter.Verdict{}
			}
			refusals[s.ID] = verdict
		default:
			r.pendingFilters = append(r.pendingFilters, s.Filter)
		}
	}
	if len(refusals) == 0 {
		return chosen, ""
	}
	text, _ := json.Marshal(refusals) // strings always marshal
	return chosen, string(text)
}

// names reports whether subscriptions name an alert's type, or are "fleet.*" for one of that family.
func names(subscriptions []string, eventType string) bool {
	return slices.ContainsFunc(subscriptions, func(s string) bool {
		return strings.EqualFold(s, eventType) || strings.EqualFold(s, "fleet.*") && strings.HasPrefix(eventType, "fleet.")
	})
}
