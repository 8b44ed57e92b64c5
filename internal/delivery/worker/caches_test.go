package worker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/seed"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// crowd is an account whose two endpoints have many deliveries in play at once.
type crowd struct {
	*rig.Rig
	t         *testing.T
	random    *rand.Rand
	committer worker.Committer
	scope     auth.Scope
	url       string

	endpoints, events, deliveries, recoveries []string
	leases                                    []worker.Lease
}

func pick[T any](c *crowd, from []T) T { return from[c.random.IntN(len(from))] }

func TestCachesAgreeWithTheHistoryAfterEveryMove(t *testing.T) {
	t.Parallel()
	r, url := rig.New(t), rig.NewReceiver(t).URL
	r.Policy("short", 3, never)
	runSeed := seed.Read(t)
	for round := range uint64(6) {
		c := &crowd{
			Rig: r, t: t, random: rand.New(rand.NewPCG(round, runSeed)), committer: worker.NewCommitter(t.Context(), r.DB),
			scope: r.Account(fmt.Sprint("round-", round)), url: url,
		}
		c.endpoints = []string{c.add(), c.add()}
		c.publish()
		var made []string
		for range 100 {
			made = append(made, c.move())
			if faults := r.CacheFaults(c.scope.Account()); len(faults) > 0 {
				t.Fatalf("round %d, after %s:\n%s", round, strings.Join(made, ", "), strings.Join(faults, "\n"))
			}
		}
	}
	for _, reached := range []string{
		"undelivered WHERE kind = 'retrying'", "undelivered WHERE kind = 'failed'", "undelivered WHERE kind = 'skipped'",
		"attempt_tallies WHERE slow > 0", "attempts WHERE test", "attempts WHERE trigger = 'recovery' AND status = 200",
		"endpoints WHERE disabled_for = 'gone'", "endpoints WHERE status = 'deleted'",
	} {
		if r.Count(reached) == 0 {
			t.Errorf("no history left a row in %s", reached)
		}
	}
	r.CheckCaches()
}

func (c *crowd) move() string {
	ctx, slot := c.t.Context(), c.random.IntN(len(c.endpoints))
	to := c.endpoints[slot]
	type move struct {
		name   string
		weight int
		make   func()
	}
	var moves []move
	for _, m := range []move{
		{"publish", 5, c.publish},
		{"claim", 8, func() {
			c.Exec("UPDATE owed_sends SET due_at = now() WHERE endpoint_id = $1", to)
			leases, err := c.committer.Claim(to)
			c.Must(err)
			c.leases = append(c.leases, leases...)
		}},
		{"record", 8, c.record},
		{"enable", 4, func() { c.SetStatus(c.scope, to, endpoint.Active) }},
		{"switch off", 2, func() { c.SetStatus(c.scope, to, pick(c, []endpoint.Status{endpoint.Paused, endpoint.Disabled})) }},
		{"delete", 1, func() {
			c.SetStatus(c.scope, to, endpoint.Deleted)
			c.endpoints[slot] = c.add()
		}},
		{"replay", 2, func() { c.allowed(resend.Replay(ctx, c.DB, c.Waker.Wake, c.scope, pick(c, c.deliveries))) }},
		{"test", 1, func() {
			_, err := c.Publisher.Test(ctx, c.scope, to, "")
			c.allowed(err)
		}},
		{"send", 1, func() {
			_, err := c.Publisher.Send(ctx, c.scope, pick(c, c.events), to)
			c.allowed(err)
		}},
		{"recover", 3, func() {
			request := resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}, IncludeDelivered: c.random.IntN(4) == 0}
			if started, err := resend.StartRecovery(ctx, c.DB, c.Waker.Wake, c.scope, to, request); c.allowed(err) {
				c.recoveries = append(c.recoveries, started.ID)
			}
		}},
		{"cancel", min(1, len(c.recoveries)), func() { c.Must(resend.CancelRecovery(ctx, c.DB, c.scope, c.recoveries[len(c.recoveries)-1])) }},
		{"fold", 1, func() { c.Must(c.DB.FoldTallies(ctx)) }},
	} {
		moves = append(moves, slices.Repeat([]move{m}, m.weight)...)
	}
	chosen := pick(c, moves)
	chosen.make()
	return fmt.Sprint(chosen.name, " ", slot)
}

// allowed fails the test on any error but the conflict of an endpoint that is off or busy.
func (c *crowd) allowed(err error) bool {
	c.t.Helper()
	if !fault.Is(err, fault.KindConflict) {
		c.Must(err)
	}
	return err == nil
}

func (c *crowd) add() string {
	return c.Endpoint(c.scope, c.url, endpoint.Fields{RetryPolicy: new("short"), MaxInFlight: new(6)}).ID
}

func (c *crowd) publish() {
	receipt := c.Publish(c.scope, "a", "1")
	c.events = append(c.events, receipt.ID)
	for _, d := range receipt.Deliveries {
		c.deliveries = append(c.deliveries, d.ID)
	}
}

// record ends some of the requests in flight, in one group. It dates them back,
// so that there are minutes to fold.
func (c *crowd) record() {
	outcomes := []any{200, 200, 200, 200, 500, 500, 500, 503, 301, 410, 410, "ratelimited", attempt.Interrupted, attempt.Interrupted, attempt.ReadTimeout, attempt.DNS}
	var results []worker.Result
	c.leases = slices.DeleteFunc(c.leases, func(l worker.Lease) bool {
		if c.random.IntN(3) == 0 {
			return false
		}
		took := pick(c, []time.Duration{0, 40 * time.Millisecond, 5 * time.Second, 5001 * time.Millisecond})
		r := worker.Result{Lease: l, SentAt: l.OwedSend.LeasedAt.Add(-time.Duration(c.random.IntN(240)) * time.Minute), EndedAt: *l.OwedSend.LeasedAt}
		switch outcome := pick(c, outcomes).(type) {
		case int:
			r.Outcome = attempt.Outcome{Status: new(int32(outcome)), Duration: &took}
		case string:
			r.Outcome = attempt.Outcome{Status: new(int32(200)), Refusal: &outcome, Duration: &took}
		case attempt.FailureKind:
			if r.Outcome = attempt.Interruption("made up"); outcome != attempt.Interrupted {
				r.Outcome.FailureKind, r.Outcome.Duration = &outcome, &took
			}
		}
		results = append(results, r)
		return true
	})
	c.Must(c.committer.Record(results...))
}
