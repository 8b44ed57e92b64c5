package incident

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/store"
)

// The thresholds. An incident puts failures down to us and stops all disabling, so it takes many
// accounts on several hosts: one provider's outage must not pass for ours. docs/incidents.md quotes them.
const (
	// window is how close together failures must begin.
	window        = 10 * time.Minute
	leastAccounts = 20
	leastHosts    = 5
	// leastOnHost is how many accounts make one host's outage.
	leastOnHost = 5
	// staleAfter ends an incident with no failure for that long.
	staleAfter = 24 * time.Hour
)

type spell = store.ListFailureSpellsRow

// Judge opens and ends incidents, in the caller's transaction. It returns the incidents as they
// were and as they are, or none if another process is judging.
func Judge(ctx context.Context, q *store.Queries) (before, after Incidents, err error) {
	if locked, err := q.TryIncidentLock(ctx); !locked {
		return nil, nil, err
	}
	j := judging{q: q}
	if j.now, err = q.Now(ctx); err != nil {
		return nil, nil, fmt.Errorf("reading the database's clock: %w", err)
	}
	if j.known, err = Recent(ctx, q); err != nil {
		return nil, nil, err
	}
	since := j.now.Add(-window)
	for _, i := range j.known.Open() {
		if i.BeganAt.Before(since) {
			since = i.BeganAt
		}
	}
	spells, err := q.ListFailureSpells(ctx, since)
	if err != nil {
		return nil, nil, fmt.Errorf("listing endpoints that began to fail: %w", err)
	}
	if len(spells) == 0 && len(j.known.Open()) == 0 {
		return j.known, j.known, nil
	}
	// Once for those that may end in this round, and once more for those that begin in it.
	if err := j.cover(ctx, j.known); err != nil {
		return nil, nil, err
	}
	groups := group(spells)
	for _, i := range j.known.Open() {
		if err := j.follow(ctx, i, groups[key{i.Symptom, i.Name}]); err != nil {
			return nil, nil, err
		}
		delete(groups, key{i.Symptom, i.Name})
	}
	for k, members := range groups {
		if err := j.consider(ctx, k, members); err != nil {
			return nil, nil, err
		}
	}
	if after, err = Recent(ctx, q); err != nil {
		return nil, nil, err
	}
	return j.known, after, j.cover(ctx, after)
}

// cover notes the endpoints of the open incidents, since their spells are forgotten after a day.
func (j judging) cover(ctx context.Context, all Incidents) error {
	if len(all.Open()) == 0 {
		return nil
	}
	if err := j.q.AddIncidentEndpoints(ctx); err != nil {
		return fmt.Errorf("noting whom the incidents cover: %w", err)
	}
	return nil
}

type judging struct {
	q     *store.Queries
	now   time.Time
	known Incidents
}

type key struct {
	symptom Symptom
	name    string
}

// group files each spell under its host, and under how it fails.
func group(spells []spell) map[key][]spell {
	groups := map[key][]spell{}
	for _, s := range spells {
		how, where := key{Rejected, s.EventType}, key{HostDown, s.Host}
		if s.EventType == "" {
			how.symptom = NoResponse
		}
		groups[how], groups[where] = append(groups[how], s), append(groups[where], s)
	}
	return groups
}

func accountsOf(spells []spell, counts func(spell) bool) []string {
	accounts := map[string]bool{}
	for _, s := range spells {
		if counts(s) {
			accounts[s.AccountID] = true
		}
	}
	return slices.Collect(maps.Keys(accounts))
}

// consider opens an incident if enough accounts have just begun to fail, and no fewer than have worked since.
func (j judging) consider(ctx context.Context, k key, members []spell) error {
	since := j.now.Add(-window)
	for _, i := range j.known {
		if k == (key{i.Symptom, i.Name}) && i.EndedAt.After(since) {
			since = *i.EndedAt
		}
	}
	members = slices.DeleteFunc(members, func(s spell) bool { return s.Mended || s.FirstAt.Before(since) })
	failing := accountsOf(members, func(spell) bool { return true })
	weight, working := len(failing), store.CountWorkingAccountsParams{Failing: failing}
	if k.symptom == HostDown {
		working.Host = k.name
		if weight < leastOnHost {
			return nil
		}
	} else if weight, working.EventType = unrelated(members), k.name; weight < leastAccounts {
		return nil
	}
	slices.SortFunc(members, func(a, b spell) int { return a.FirstAt.Compare(b.FirstAt) })
	working.Since = members[len(members)/2].FirstAt
	if fine, err := j.q.CountWorkingAccounts(ctx, working); err != nil {
		return fmt.Errorf("counting the accounts that still work: %w", err)
	} else if fine > int64(weight) {
		return nil
	}
	err := j.q.OpenFleetIncident(ctx, store.OpenFleetIncidentParams{Symptom: string(k.symptom), Name: k.name, Accounts: int32(len(failing)), BeganAt: members[0].FirstAt})
	if err != nil {
		return fmt.Errorf("opening an incident: %w", err)
	}
	return nil
}

// unrelated counts the accounts outside the commonest host. It is 0 if there are too few hosts.
func unrelated(members []spell) int {
	onHost := map[string]int{}
	for _, s := range members {
		onHost[s.Host]++
	}
	if len(onHost) < leastHosts {
		return 0
	}
	commonest := slices.MaxFunc(slices.Collect(maps.Keys(onHost)), func(a, b string) int { return cmp.Compare(onHost[a], onHost[b]) })
	if onHost[commonest] == 1 {
		commonest = ""
	}
	return len(accountsOf(members, func(s spell) bool { return s.Host != commonest }))
}

// follow ends an incident once more of its accounts are mended than have failed lately, and a fifth at least.
func (j judging) follow(ctx context.Context, i Incident, members []spell) error {
	members = slices.DeleteFunc(members, func(s spell) bool { return s.FirstAt.Before(i.BeganAt) })
	failedWithin := func(d time.Duration) int {
		return len(accountsOf(members, func(s spell) bool { return !s.Mended && j.now.Sub(s.LastAt) < d }))
	}
	mended := len(accountsOf(members, func(s spell) bool { return s.Mended }))
	update := store.UpdateFleetIncidentParams{ID: i.ID, Accounts: int32(max(i.Accounts, failedWithin(staleAfter)))}
	if failedWithin(staleAfter) == 0 || mended > failedWithin(window) && 5*mended >= int(update.Accounts) {
		update.EndedAt = &j.now
	}
	if err := j.q.UpdateFleetIncident(ctx, update); err != nil {
		return fmt.Errorf("saving the incident: %w", err)
	}
	if update.EndedAt != nil && i.Symptom == Rejected { // so that the type's next rejections are a new spell
		return j.q.ForgetTypeSpells(ctx, i.Name)
	}
	return nil
}
