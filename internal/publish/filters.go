package publish

import (
	"encoding/json"

	"github.com/waybill-project/waybill/internal/eventtype"
	"github.com/waybill-project/waybill/internal/filter"
	"github.com/waybill-project/waybill/internal/store"
)

// judge runs the filters that a request was found to need. A customer writes
// them, so they run in the caller's goroutine, where no lock is held and no
// other publish waits.
func (r *request) judge() {
	event := filter.NewEvent(r.Type, r.Payload)
	if r.verdicts == nil {
		r.verdicts = map[string]filter.Verdict{}
	}
	for _, expression := range r.unjudged {
		r.verdicts[expression] = filter.Judge(expression, event)
	}
	r.unjudged = nil
}

// choose returns the subscribers that get an event, and as JSON those whose
// filters turn it away. It notes in the request any filter that has not been run.
func (g *group) choose(r *request) (chosen []store.ListSubscribersRow, turnedAway string) {
	refusals := map[string]filter.Verdict{}
	r.unjudged = nil
	for _, s := range g.subscribers[r.account] {
		switch verdict, judged := r.verdicts[s.Filter]; {
		case !eventtype.Matches(s.EventTypes, r.Type):
		case s.Filter == "" || verdict.Matches:
			chosen = append(chosen, s)
		case judged:
			refusals[s.ID] = verdict
		default:
			r.unjudged = append(r.unjudged, s.Filter)
		}
	}
	if len(refusals) == 0 {
		return chosen, ""
	}
	text, _ := json.Marshal(refusals) // strings always marshal
	return chosen, string(text)
}
