package worker_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/seed"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/retry"
)

// The command line overrides this: -rapid.checks=5000 explores.
func init() {
	if err := flag.Set("rapid.checks", "150"); err != nil {
		panic(err)
	}
}

// Automatic sends are played out this far ahead of the database's clock, so
// that none is due until the test brings it back, and none has to be waited for.
const ahead = 100 * 365 * 24 * time.Hour

func TestForecastNumbersAndStateHoldThroughRandomHistories(t *testing.T) {
	t.Parallel()
	r, url, runs := rig.New(t), rig.NewReceiver(t).URL, 0
	committer := worker.NewCommitter(t.Context(), r.DB)
	seed.Check(t, func(t *rapid.T) {
		runs++
		name := fmt.Sprint("run-", runs)
		own, _, err := retrypolicy.Put(t.Context(), r.DB, r.Operator, name, specs.Draw(t, "policy"))
		r.Must(err)
		p := play{Rig: r, t: t, committer: committer, scope: r.Account(name)}
		p.model = model{policy: own.Policy, status: endpoint.Active}
		p.endpoint = r.Endpoint(p.scope, url, endpoint.Fields{RetryPolicy: &name}).ID
		p.id = r.PublishOne(p.scope)
		p.shift(ahead)
		due := r.Delivery(p.scope, p.id).Next.DueAt
		p.next = &owed{number: 1, from: due, to: due}

		// Each history draws how often it succeeds, or few would get far before a 2xx.
		p.outcomes = rapid.SampledFrom(tempers).Draw(t, "temper")
		p.check()
		for extra := rapid.IntRange(0, 8).Draw(t, "moves at the end"); p.next != nil || p.replay != nil || extra > 0; {
			if p.next == nil {
				extra--
			}
			p.move()
			p.check()
		}
	})
	r.CheckCaches()
}

var specs = rapid.Custom(func(t *rapid.T) retrypolicy.Spec {
	seconds := rapid.Map(rapid.OneOf(rapid.IntRange(0, 120_000), rapid.IntRange(0, 86_400_000)), func(ms int) float64 { return float64(ms) / 1000 })
	return retrypolicy.Spec{
		DelaysSeconds:   rapid.SliceOfN(seconds, 1, 5).Draw(t, "delays"),
		MaxAttempts:     rapid.SampledFrom([]int{4, 3, 6, 2, 10, 1}).Draw(t, "attempts"),
		Jitter:          rapid.SampledFrom([]float64{0.125, 0, 0.5, 1}).Draw(t, "jitter"),
		MaxGapSeconds:   rapid.Ptr(seconds, true).Draw(t, "longest gap"),
		HonorRetryAfter: new(rapid.Bool().Draw(t, "honour Retry-After")),
		TimeoutSeconds:  new(float64(rapid.IntRange(1, 60).Draw(t, "timeout"))),
	}
})

// An outcome is a status or a failure kind.
var (
	failures = []any{
		429, 503, 500, 404, 301, attempt.Interrupted, attempt.DNS, attempt.Connect, attempt.ConnectTimeout, attempt.TLS,
		attempt.ReadTimeout, attempt.ConnectionClosed, attempt.InvalidResponse, attempt.Blocked,
	}
	tempers = [][]any{
		failures,
		slices.Concat(failures, []any{200, 204, 299, 410}),
		{500, 200, attempt.Interrupted, 429, 410},
		{attempt.Interrupted, attempt.Interrupted, attempt.Interrupted, 503},
	}
	retryAfters = rapid.OneOf(
		rapid.Map(rapid.IntRange(1, 100_000), func(seconds int) string { return fmt.Sprint(seconds) }),
		rapid.SampledFrom([]string{"", "0", "-5", "soon", "99999999999999999999", "a date"}),
	)
)

// play is one delivery, in Postgres and in the model.
type play struct {
	*rig.Rig
	model
	t            *rapid.T
	committer    worker.Committer
	scope        auth.Scope
	endpoint, id string
	outcomes     []any
	promises     []promise
}

// promise is a forecast that was shown, with the later delays that it does not allow for.
type promise struct {
	plan []retry.Planned
	// lost is the time that interrupted attempts took, which no forecast foresees.
	lost time.Duration
	// asked is set once a Retry-After has come, which Latest leaves out.
	asked bool
}

// move makes one of the moves that are possible now. rapid favours the first.
func (p *play) move() {
	moves := map[string]func(){
		"send the retry":  func() { p.claim(true) },
		"wake early":      func() { p.claim(false) },
		"end the retry":   func() { p.end(p.next) },
		"end the replay":  func() { p.end(p.replay) },
		"ask for replay":  p.askForReplay,
		"send the replay": func() { p.claim(false) },
		"resume":          func() { p.setStatus(endpoint.Active) },
		"pause":           func() { p.setStatus(endpoint.Paused) },
		"disable":         func() { p.setStatus(endpoint.Disabled) },
	}
	var possible []string
	offer := func(name string, weight int, when bool) {
		if when {
			possible = append(possible, slices.Repeat([]string{name}, weight)...)
		}
	}
	offer("resume", 4, p.status != endpoint.Active)
	offer("ask for replay", 2, p.next.sending() && p.replay == nil)
	offer("send the replay", 4, p.replay.waiting())
	offer("end the replay", 4, p.replay.sending())
	offer("send the retry", 8, p.next.waiting())
	offer("end the retry", 8, p.next.sending())
	offer("ask for replay", 5, true)
	offer("wake early", 1, true)
	offer("pause", 1, p.status == endpoint.Active)
	offer("disable", 1, p.status != endpoint.Disabled && p.attempts%4 == 2) // it ends the schedule, so not too soon
	moves[rapid.SampledFrom(possible).Draw(p.t, "move")]()
}

func (p *play) shift(by time.Duration) {
	p.Exec("UPDATE owed_sends SET due_at = due_at + make_interval(secs => $2) WHERE delivery_id = $1 AND trigger = 'automatic'",
		p.id, by.Seconds())
}

// claim wakes the endpoint. A replay is always due, and the retry only if told so.
func (p *play) claim(retryIsDue bool) {
	if retryIsDue {
		p.shift(-2 * ahead)
		defer p.shift(2 * ahead)
	}
	leases, err := p.committer.Claim(p.endpoint)
	p.Must(err)
	var want *owed
	switch {
	case p.status != endpoint.Active || p.next.sending() || p.replay.sending():
	case p.next.waiting() && retryIsDue:
		want = p.next
	case p.replay.waiting() && p.delivered && !p.replay.copy:
		p.replay = nil
	case p.replay.waiting():
		want = p.replay
	}
	if len(leases) > 1 || (len(leases) == 1) != (want != nil) {
		p.t.Fatalf("%d sends were leased, want %+v", len(leases), want)
	}
	if want != nil {
		want.lease = &leases[0]
	}
}

func (p *play) askForReplay() {
	err := resend.Replay(p.t.Context(), p.DB, p.Waker.Wake, p.scope, p.id)
	if p.status != endpoint.Active {
		if !fault.Is(err, fault.KindConflict) {
			p.t.Fatalf("a replay to an endpoint that is %s: got %v", p.status, err)
		}
		return
	}
	p.Must(err)
	if p.replay == nil {
		p.replay = &owed{copy: p.delivered}
	}
}

func (p *play) setStatus(status endpoint.Status) {
	p.SetStatus(p.scope, p.endpoint, status)
	p.status = status
	p.cancel()
}

// end records a send's result.
func (p *play) end(o *owed) {
	var r worker.Result
	if o == p.replay {
		r = p.result(o, *o.lease.OwedSend.LeasedAt)
		r.EndedAt = r.SentAt // so that an interrupted replay is due again at once
	} else {
		r = p.result(o, o.from)
		for i := range p.promises {
			if r.Outcome.FailedWith(attempt.Interrupted) {
				p.promises[i].lost += r.EndedAt.Sub(r.SentAt)
			}
			p.promises[i].asked = p.promises[i].asked || r.Outcome.RetryAfter != nil
		}
	}
	p.Must(p.committer.Record(r))
	p.record(r)
	if p.Count("endpoints e JOIN owed_sends o ON o.endpoint_id = e.id WHERE e.id = $1 AND o.trigger = 'automatic' AND e.retry_after_until > o.due_at", p.endpoint) > 0 {
		p.t.Fatal("the endpoint is held past the retry that its Retry-After set")
	}
	// The hold is as far ahead as the retry, and would not come back with it.
	p.Exec("UPDATE endpoints SET retry_after_until = NULL WHERE id = $1", p.endpoint)
}

func (p *play) result(o *owed, sentAt time.Time) worker.Result {
	timeout := int(p.policy.Timeout.Milliseconds())
	took := time.Duration(rapid.OneOf(rapid.IntRange(0, timeout), rapid.Just(timeout)).Draw(p.t, "milliseconds")) * time.Millisecond
	r := worker.Result{Lease: *o.lease, SentAt: sentAt, EndedAt: sentAt.Add(took)}
	outcomes := p.outcomes
	if o == p.next && p.replay.waiting() { // the race that matters most is a success just now
		outcomes = slices.Concat([]any{200, 200}, outcomes)
	}
	switch outcome := rapid.SampledFrom(outcomes).Draw(p.t, "outcome").(type) {
	case int:
		r.Outcome = attempt.Outcome{Status: new(int32(outcome)), Duration: &took}
		header := retryAfters.Draw(p.t, "Retry-After")
		if header == "a date" {
			header = r.EndedAt.Add(10 * time.Minute).Format(http.TimeFormat)
		}
		if wait, ok := retry.After(outcome, header, r.EndedAt); ok {
			r.Outcome.RetryAfter = &wait
		}
	case attempt.FailureKind:
		r.Outcome = attempt.Outcome{FailureKind: &outcome, Error: new("made up"), Duration: &took}
		if outcome == attempt.Interrupted {
			r.Outcome.Duration = nil
		}
	}
	return r
}

func (p *play) check() {
	d := p.Delivery(p.scope, p.id)
	if got, want := describe(d), p.String(); got != want {
		p.t.Fatalf("the delivery is\n     %s\nwant %s", got, want)
	}
	// The history hides a send that a claim would drop, so count the rows too.
	if rows := p.Count("owed_sends WHERE delivery_id = $1 AND trigger = 'automatic'", p.id); (rows > 0) != (p.next != nil) {
		p.t.Fatalf("%d automatic sends are owed, and the model has %+v", rows, p.next)
	}
	p.checkUndelivered()
	p.checkNumbers(d)
	if d.Next != nil {
		p.checkDueTime(*d.Next)
	}
	plan := d.Forecast()
	want := 0
	if d.State == history.Pending || d.State == history.Retrying {
		want = p.policy.MaxAttempts - p.next.number + 1
	}
	if len(plan) != want {
		p.t.Fatalf("the forecast has %d attempts, want %d", len(plan), want)
	}
	if want > 0 {
		p.promises = append(p.promises, promise{plan: plan})
	}
}

func (p *play) checkUndelivered() {
	var got, want history.State
	switch {
	case p.delivered:
	case p.next == nil:
		want = p.state()
	case p.next.number > 1:
		want = history.Retrying
	}
	p.Must(p.DB.Pool.QueryRow(p.t.Context(), "SELECT coalesce(min(kind), '') FROM undelivered WHERE delivery_id = $1", p.id).Scan(&got))
	if got != want {
		p.t.Fatalf("the cache has the delivery as %q, want %q", got, want)
	}
}

// checkNumbers wants 1, 2, 3 and so on. Only an interrupted attempt's number comes again.
func (p *play) checkNumbers(d history.Delivery) {
	want, interruptions := 1, 0
	var promised *time.Time
	for _, a := range d.Attempts {
		if a.Trigger != attempt.Automatic {
			continue
		}
		if int(*a.Number) != want || int(*a.Of) != p.policy.MaxAttempts {
			p.t.Fatalf("an attempt is %d of %d, want %d of %d", *a.Number, *a.Of, want, p.policy.MaxAttempts)
		}
		if promised = a.NextAttemptAt; a.FailedWith(attempt.Interrupted) && interruptions < 3 {
			interruptions++
		} else {
			want, interruptions = want+1, 0
		}
	}
	if d.Next != nil && want+interruptions > 1 && (promised == nil || !promised.Equal(d.Next.DueAt)) {
		p.t.Fatalf("the last attempt promised the next for %v, and it is due at %s", promised, d.Next.DueAt)
	}
}

func (p *play) checkDueTime(next history.Next) {
	if next.DueAt.Before(p.next.from) || next.DueAt.After(p.next.to) {
		p.t.Fatalf("attempt %d is due at %s, want %s to %s", next.Number, next.DueAt, p.next.from, p.next.to)
	}
	p.next.from, p.next.to = next.DueAt, next.DueAt // once shown, it may not move
	for _, made := range p.promises {
		planned := made.plan[next.Number-made.plan[0].Number]
		latest := planned.Latest
		if made.asked {
			latest = planned.LatestIfAsked
		}
		if planned.Number != next.Number || next.DueAt.Before(planned.Earliest) || next.DueAt.After(latest.Add(made.lost)) {
			p.t.Fatalf("attempt %d is due at %s, but was forecast as %+v (asked: %v, lost: %s)", next.Number, next.DueAt, planned, made.asked, made.lost)
		}
	}
}
