package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
	"github.com/waybill-project/waybill/internal/webhook/filter"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

const (
	// verdictBytes is about what a verdict takes beside its filter's text, in memory and as JSON.
	verdictBytes = 128
	// So many filters that are still to be run cost as much as a row. That bounds the verdicts of one try.
	filtersPerRow = 4
)

// filtering is what a request knows of its account's filters.
type filtering struct {
	// subscribers are the last try's. A group's requests share them, so one that waits holds nothing for each filter.
	subscribers []store.ListSubscribersRow
	// pending counts the filters that have not been run. While there are any, the request is tried again.
	pending int
	// rules are those under which the verdicts were made.
	rules    *schemaRules
	verdicts map[question]filter.Verdict
	// unconverted lists the versions that a downgrade failed to reach.
	unconverted []shape.Version
	// bytes is about the size of the verdicts.
	bytes int
}

// question is a filter on the payload in one version.
type question struct {
	filter  string
	version shape.Version
}

func (r *request) question(s store.ListSubscribersRow) question {
	return question{s.Filter, min(s.Version, r.Version)}
}

// putsOff reports whether a subscriber's filter cannot run until a downgrade is mended. The worker then runs it.
func (f *filtering) putsOff(r *request, s store.ListSubscribersRow) bool {
	return s.Filter != "" && slices.Contains(f.unconverted, r.question(s).version)
}

// evaluateFilters runs the filters that the last try found the request to need.
// A filter can be slow, so it runs in the publisher's own goroutine, where no
// lock is held and no other account's publish waits.
func (r *request) evaluateFilters() {
	f := &r.filters
	if f.pending == 0 {
		return
	}
	if f.verdicts == nil {
		f.verdicts = make(map[question]filter.Verdict, f.pending)
	}
	_ = fair.Decode(context.Background(), r.account, filter.Memory(r.Payload), func() error { // only a context that ends can fail it
		// One version's payload is in memory at a time.
		filtered := slices.DeleteFunc(slices.Clone(f.subscribers), func(s store.ListSubscribersRow) bool { return s.Filter == "" || !r.isFor(s) })
		slices.SortFunc(filtered, func(a, b store.ListSubscribersRow) int { return cmp.Compare(a.Version, b.Version) })
		var event *filter.Event
		for i, s := range filtered {
			q := r.question(s)
			if i == 0 || q.version != r.question(filtered[i-1]).version {
				payload, failure := f.rules.downgrades.Between(r.Type, r.Version, q.version).Run(r.Payload)
				if failure != nil {
					f.unconverted = append(f.unconverted, q.version)
				}
				event = filter.NewEvent(r.Type, payload)
			}
			if _, evaluated := f.verdicts[q]; !evaluated && !f.putsOff(r, s) {
				f.verdicts[q] = filter.Evaluate(s.Filter, event)
			}
			f.bytes += verdictBytes + len(s.Filter) + len(f.verdicts[q].Error)
		}
		return nil
	})
	f.pending = 0
}

// isFor reports whether a subscriber gets the event if its filter agrees.
func (r *request) isFor(s store.ListSubscribersRow) bool {
	return s.Alerts == r.isAlertToAccount() && eventtype.Matches(s.EventTypes, r.Type) && (!r.OptIn || names(s.EventTypes, r.Type)) && channel.Matches(s.Channels, r.Channels)
}

// choose returns the subscribers that get an event, and the verdicts of those whose
// filters reject it. It notes in the request how many filters have not been run.
func (g *group) choose(r *request) (chosen []store.ListSubscribersRow, refusals map[string]filter.Verdict) {
	f := &r.filters
	if f.rules != nil && f.rules.stamp != g.schemas.stamp && r.Version != shape.Original {
		f.verdicts, f.unconverted = nil, nil
	}
	f.subscribers, f.rules, f.pending = g.subscribers[r.account], g.schemas, 0
	for _, s := range f.subscribers {
		switch verdict, evaluated := f.verdicts[r.question(s)]; {
		case !r.isFor(s):
		case s.Filter == "" || verdict.Matches || f.putsOff(r, s):
			chosen = append(chosen, s)
		case evaluated:
			if refusals == nil {
				refusals = make(map[string]filter.Verdict, len(f.verdicts))
			}
			refusals[s.ID] = verdict
		default:
			f.pending++
		}
	}
	return chosen, refusals
}

// SealVerdicts seals the errors, which can quote the payload, and returns the text of an event's column filtered_out.
func SealVerdicts(v *vault.Vault, eventID string, refusals map[string]filter.Verdict) string {
	if len(refusals) == 0 {
		return ""
	}
	for endpointID, verdict := range refusals {
		verdict.Error = v.SealQuote(eventID, verdict.Error)
		refusals[endpointID] = verdict
	}
	text, _ := json.Marshal(refusals) // strings always marshal
	return string(text)
}

// names reports whether subscriptions name an alert's type, or are "fleet.*" for one of that family.
func names(subscriptions []string, eventType string) bool {
	return slices.ContainsFunc(subscriptions, func(s string) bool {
		return strings.EqualFold(s, eventType) || strings.EqualFold(s, "fleet.*") && strings.HasPrefix(eventType, "fleet.")
	})
}
