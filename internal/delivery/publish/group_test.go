package publish_test

import (
	"fmt"
	"reflect"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// wantSequence wants an account's events, and its counter, to run from 1 to n.
func wantSequence(t *testing.T, r *rig.Rig, account string, n int) {
	t.Helper()
	all, inRange := r.Count("events WHERE account_id = $1", account), r.Count("events WHERE account_id = $1 AND sequence BETWEEN 1 AND $2", account, n)
	if all != n || inRange != n || r.Count("event_counters WHERE account_id = $1 AND last_sequence = $2", account, n) != 1 {
		t.Errorf("%s has %d events, %d of them numbered 1 to %d, and its counter should agree", account, all, inRange, n)
	}
}

func TestEachMemberOfAGroupGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Endpoint(r.Account("acme"), rig.NewReceiver(t).URL)
	r.Account("other")
	member := func(account, payload, key string) *publish.Member {
		return &publish.Member{Account: account, Event: event("a", payload, key)}
	}
	first, repeat, reuse := member("acme", "1", "key"), member("acme", "1", "key"), member("acme", "2", "key")
	lost, neighbour := member("absent", "1", ""), member("other", "2", "key")
	keyless, twin := member("acme", "1", ""), member("acme", "1", "")
	r.Publisher.PublishTogether(t.Context(), r.Operator, first, lost, reuse, repeat, neighbour, keyless, twin)

	for _, m := range []*publish.Member{first, repeat, neighbour, keyless, twin} {
		r.Must(m.Err)
	}
	if !reflect.DeepEqual(repeat.Receipt, first.Receipt) || repeat.Receipt.CreatedAt.IsZero() {
		t.Errorf("the repeat got %+v, and the first %+v", repeat.Receipt, first.Receipt)
	}
	if !fault.Is(reuse.Err, fault.KindConflict) || !fault.Is(lost.Err, fault.KindNotFound) {
		t.Errorf("the reused key got %v, and the unknown account %v", reuse.Err, lost.Err)
	}
	wantSequence(t, r, "acme", 3)
	wantSequence(t, r, "other", 1)
}

func TestEventThatPostgresRefusesFailsAloneAndLeavesNoGap(t *testing.T) {
	r, _ := rig.Acme(t)
	r.Exec("ALTER TABLE events ADD CONSTRAINT poison CHECK (type <> 'type-0')")
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			_, err := r.Publisher.Publish(r.Operator, "acme", event(fmt.Sprint("type-", i%4), "1", ""))
			if poisoned := i%4 == 0; poisoned && !store.Violates(err, "poison") || !poisoned && err != nil {
				t.Errorf("event %d: got %v", i, err)
			}
		})
	}
	all.Wait()
	wantSequence(t, r, "acme", 30)
}

func TestEightPublishersNeverShowAGapInTheSequence(t *testing.T) {
	t.Parallel()
	const publishers, rounds = 8, 20
	r := rig.New(t)
	accounts := []string{r.Account("acme").Account(), r.Account("other").Account()}
	var all errgroup.Group
	for p := range publishers {
		publisher := r.NewPublisher()
		all.Go(func() error {
			for round := range rounds {
				// Half of them name the accounts in the other order, and all race for one key.
				group := []*publish.Member{
					{Account: accounts[p%2], Event: event("a", "1", "")},
					{Account: accounts[1-p%2], Event: event("a", "1", "")},
					{Account: "acme", Event: event("a", "1", fmt.Sprint("key-", round))},
				}
				publisher.PublishTogether(t.Context(), r.Operator, group...)
				for _, m := range group {
					if m.Err != nil {
						return m.Err
					}
				}
				var gaps int
				err := r.DB.Pool.QueryRow(t.Context(), "SELECT max(sequence) - count(*) FROM events WHERE account_id = 'acme'").Scan(&gaps)
				if err != nil {
					return err
				}
				if gaps != 0 {
					return fmt.Errorf("a reader saw %d numbers missing", gaps)
				}
			}
			return nil
		})
	}
	r.Must(all.Wait())
	wantSequence(t, r, "acme", publishers*rounds+rounds)
	wantSequence(t, r, "other", publishers*rounds)
}
