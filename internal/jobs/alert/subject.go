package alert

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/health"
	"github.com/waybill-project/waybill/internal/report/incident"
	"github.com/waybill-project/waybill/internal/store"
)

// subject is an endpoint as it was at one time, with what has been said about it.
type subject struct {
	health.Health
	accountID, endpointID string
	now                   time.Time
	// told is what has been said about its present outage, which may be nothing.
	told store.AlertState
}

// readSubjects takes each endpoint's account by the endpoint's id.
func readSubjects(ctx context.Context, q *store.Queries, accounts map[string]string) ([]subject, error) {
	ids := slices.Sorted(maps.Keys(accounts))
	accountIDs := each.Map(ids, func(id string) string { return accounts[id] })
	healths, now, err := health.Evaluate(ctx, q, accountIDs, ids)
	if err != nil {
		return nil, err
	}
	states, err := q.ListAlertStates(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("reading what has been told: %w", err)
	}
	shared, err := incident.Recent(ctx, q)
	if err != nil {
		return nil, err
	}
	subjects := make([]subject, len(ids))
	for i, h := range healths {
		subjects[i] = subject{h, accountIDs[i], ids[i], now, store.AlertState{EndpointID: ids[i], FailingSince: *cmp.Or(h.FailingSince, &now)}}
		if shared.OpenAndOurs() {
			subjects[i].DisableAt = nil
		}
	}
	for _, state := range states {
		i, _ := slices.BinarySearch(ids, state.EndpointID)
		subjects[i].told = state
	}
	return subjects, nil
}

// step is an alert that is sent at a time, unless something happens to the endpoint first.
type step struct {
	kind Kind
	at   time.Time
}

// steps lists the alerts that this outage has yet to have, the gravest first.
func (s subject) steps() (steps []step) {
	told := s.told
	switch {
	case s.State == "" || s.Status == endpoint.Deleted || s.Callback:
		return nil
	case told.HoursTold > 0 && s.LastSuccessAt != nil && s.LastSuccessAt.After(told.FailingSince) && s.State != health.Disabled:
		return []step{{Recovered, s.now}}
	case s.DisabledFor != "" && (told.DisabledTold == nil || !told.DisabledTold.Equal(s.EnabledAt)):
		return []step{{Disabled, s.now}}
	case !s.FailedLately(s.now), s.Excused():
		return nil
	}
	// A pause or a hold does not count as time spent failing.
	began := s.FailingSince.Add(s.Stopped)
	// The three-day alert is the warning. It is repeated if the seven days have started afresh.
	if told.HoursTold < 72 {
		steps = append(steps, step{FailingDays, began.Add(health.Window)})
	} else if s.WarnAt != nil {
		steps = append(steps, step{FailingDays, *s.WarnAt})
	}
	if told.HoursTold < 1 {
		steps = append(steps, step{Failing, began.Add(time.Hour)})
	}
	return steps
}

// pendingAlert is the alert to send now, if any.
func (s subject) pendingAlert() Kind {
	for _, step := range s.steps() {
		if !step.at.After(s.now) {
			return step.kind
		}
	}
	return ""
}

// nextTimes lists when the endpoint may need something through the passing of time alone.
func (s subject) nextTimes() (times []time.Time) {
	for _, step := range s.steps() {
		times = append(times, step.at)
	}
	if s.DisableAt != nil {
		times = append(times, *s.DisableAt)
	}
	if s.WarningUnsent && s.FailedLately(s.now) {
		times = append(times, s.now.Add(24*time.Hour)) // DisableAt comes days after the mail has left
	}
	return times
}
