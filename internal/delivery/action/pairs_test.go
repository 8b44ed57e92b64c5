package action_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/seed"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// Each round gives a new account a plain and an ordered endpoint, with failed deliveries and a live backlog, and makes two
// random moves at once while the backlog goes out. The receiver's log is then compared with the stops and the tallies.
func TestRandomPairsOfActionsOnTwoWorkers(t *testing.T) {
	const installations, rounds = 3, 10
	start := seed.Read(t)
	for i := range uint64(installations) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			for range 2 {
				r.StartWorker()
				runQuickJobs(t, r)
			}
			random := rand.New(rand.NewPCG(start, i))
			for n := range rounds {
				newRound(t, r, fmt.Sprint("round", n), random).play(moves[random.IntN(len(moves))], moves[random.IntN(len(moves))])
			}
			r.CheckCaches()
		})
	}
}

// runQuickJobs runs the slow loop's jobs for actions and holds, more often than once a second.
func runQuickJobs(t *testing.T, r *rig.Rig) {
	var running sync.WaitGroup
	running.Go(func() {
		for ctx := t.Context(); loop.Pause(ctx, 40*time.Millisecond); {
			err := cmp.Or(bulk.Runner{DB: r.DB, Wake: r.Waker.Wake}.Run(ctx), sendqueue.Release(ctx, r.DB), resend.ResumeRecoveries(ctx, r.DB))
			if err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	t.Cleanup(running.Wait)
}

// A request is one line of the receiver's log. The receiver rejects the events whose payload is "rejected".
type request struct {
	endpoint, event string
	accepted        bool
}

type round struct {
	*rig.Rig
	t      *testing.T
	ctx    context.Context
	name   string
	scope  auth.Scope
	random *rand.Rand
	// endpoints has the plain one, and then the ordered one.
	endpoints []string
	// failed lists the deliveries that only an action sends, and old has their events.
	failed []string
	old    map[string]bool
	// live lists the events of the backlog, and bad says which events have the type that stops cover.
	live []string
	bad  map[string]bool

	mu  sync.Mutex
	log []request
	// stops are checked before the holds are undone. copies is true if a count showed deliveries as delivered.
	stops  []stop
	undo   []func() error
	copies bool
}

func newRound(t *testing.T, installation *rig.Rig, name string, random *rand.Rand) *round {
	r := &round{Rig: installation, t: t, ctx: t.Context(), name: name, scope: installation.Account(name), random: random, old: map[string]bool{}, bad: map[string]bool{}}
	for place, ordered := range []bool{false, true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.receive(w, req, place) }))
		t.Cleanup(server.Close)
		r.endpoints = append(r.endpoints, r.Endpoint(r.scope, server.URL, endpoint.Fields{Ordered: &ordered, MaxInFlight: new(4), Status: new("paused")}).ID)
	}
	types := []string{"good.one", "bad.one"}
	for i := range 16 {
		eventType, payload := types[random.IntN(2)], []string{`"rejected"`, "1", "1", "1"}[random.IntN(4)]
		deliveryID := r.PublishPast(r.scope, r.endpoints[i%2], eventType, payload, time.Hour, rig.Past{Ago: time.Hour, Failure: "connect"})
		eventID := r.Delivery(r.scope, deliveryID).EventID
		r.failed, r.old[eventID], r.bad[eventID] = append(r.failed, deliveryID), true, eventType == "bad.one"
	}
	for i := range 12 {
		event := publish.Event{Type: types[(i+1)%2], Payload: []byte("1"), Subject: "about-" + types[(i+1)%2]}
		receipt, err := r.Publisher.Publish(r.Operator, name, event)
		r.Must(err)
		r.live, r.bad[receipt.ID] = append(r.live, receipt.ID), event.Type == "bad.one"
	}
	return r
}

func (r *round) receive(w http.ResponseWriter, req *http.Request, place int) {
	body, _ := io.ReadAll(req.Body) // a body that was cut short is not "rejected"
	got := request{r.endpoints[place], req.Header.Get("webhook-id"), string(body) != `"rejected"`}
	r.mu.Lock()
	r.log = append(r.log, got)
	r.mu.Unlock()
	loop.Pause(req.Context(), 5*time.Millisecond)
	if !got.accepted {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
}

func (r *round) play(pair ...move) {
	for _, endpointID := range r.endpoints {
		r.SetStatus(r.scope, endpointID, endpoint.Active)
	}
	var moving sync.WaitGroup
	for _, m := range pair {
		r.name += ", " + m.name
		random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
		moving.Go(func() {
			loop.Pause(r.ctx, time.Duration(random.IntN(60))*time.Millisecond)
			if err := m.make(r, random); err != nil && !refusedByTheOther(err) {
				r.t.Errorf("%s: %s failed: %v", r.name, m.name, err)
			}
		})
	}
	moving.Wait()

	r.await("all that may leave to have left", "owed_sends o JOIN endpoints e ON e.id = o.endpoint_id WHERE o.state = 'ready' AND e.status = 'active'")
	r.checkStops()
	for _, undo := range r.undo {
		r.Must(undo())
	}
	r.await("every action to end", "(SELECT FROM owed_sends UNION ALL SELECT FROM recoveries WHERE ending IS NULL UNION ALL SELECT FROM events_being_withdrawn) open")
	r.stops = slices.DeleteFunc(r.stops, func(s stop) bool { return !s.forGood })
	r.checkStops()
	r.checkDeliveries()
	r.checkTallies()
}

func (r *round) await(what, none string) {
	testenv.Eventually(r.t, r.name+": "+what, func() bool { return r.Count(none) == 0 })
}

func (r *round) count(matches func(request) bool) (n int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, got := range r.log {
		if matches(got) {
			n++
		}
	}
	return n
}

func (r *round) checkStops() {
	for _, s := range r.stops {
		if got := s.sent(); got > s.allowed {
			r.t.Errorf("%s: after %s, %d requests have left, of which %d had left or were in flight at the stop", r.name, s.name, got, s.allowed)
		}
	}
}

// checkDeliveries wants no copy, the ordered endpoint's backlog in order, and all of the backlog that is not withdrawn.
func (r *round) checkDeliveries() {
	accepted := map[request]int{}
	var inOrder []string
	for _, got := range r.log {
		accepted[got]++
		if got.accepted && accepted[got] > 1 && !r.copies {
			r.t.Errorf("%s: %v arrived twice", r.name, got)
		}
		if got.endpoint == r.endpoints[1] && !r.old[got.event] {
			inOrder = append(inOrder, got.event)
		}
	}
	if !slices.IsSortedFunc(inOrder, func(a, b string) int { return slices.Index(r.live, a) - slices.Index(r.live, b) }) {
		r.t.Errorf("%s: the ordered endpoint got %v, of %v", r.name, inOrder, r.live)
	}
	for _, eventID := range r.live {
		for _, endpointID := range r.endpoints {
			if accepted[request{endpointID, eventID, true}] == 0 && r.Count("withdrawals WHERE event_id = $1", eventID) == 0 {
				r.t.Errorf("%s: %s never reached %s", r.name, eventID, endpointID)
			}
		}
	}
}

func (r *round) checkTallies() {
	own, err := action.List(r.ctx, r.DB, r.scope.Account(), keyset.Request{}, action.Replay, action.Recover)
	r.Must(err)
	operators, err := bulk.List(r.ctx, r.DB, r.Operator, keyset.Request{})
	r.Must(err)
	var resent action.Tally
	var erased, withdrawn int64
	for _, a := range slices.Concat(own.Items, operators.Items) {
		if a.AccountID == "" && a.Accounts[0] != r.scope.Account() {
			continue
		}
		if a.EndedAt == nil || a.Remaining() < 0 || a.Remaining() > 0 && a.State != action.Cancelled {
			r.t.Errorf("%s: the %s is %s, with %+v", r.name, a.Kind, a.State, a.Tally)
		}
		switch a.Kind {
		case action.Withdraw:
			withdrawn += a.Worked
			r.checkReceipts(a)
		case action.Erase:
			erased += a.Worked
		default:
			resent.Worked, resent.Failed = resent.Worked+a.Worked, resent.Failed+a.Failed
		}
	}
	got := action.Tally{
		Worked: r.count(func(got request) bool { return r.old[got.event] && got.accepted }),
		Failed: r.count(func(got request) bool { return r.old[got.event] && !got.accepted }),
	}
	if resent != got {
		r.t.Errorf("%s: the tallies add up to %+v, and the receiver has %+v", r.name, resent, got)
	}
	// An erasure also withdraws, and counts an event that is withdrawn already.
	stored := int64(r.Count("withdrawals WHERE account_id = $1", r.scope.Account()))
	if stored < max(withdrawn, erased) || stored > withdrawn+erased || erased != int64(r.Count("withdrawals WHERE account_id = $1 AND erased_at IS NOT NULL", r.scope.Account())) {
		r.t.Errorf("%s: the tallies have %d withdrawn and %d erased, and %d withdrawals are stored", r.name, withdrawn, erased, stored)
	}
}

// checkReceipts compares a finished withdrawal's export of who had received its events with the log.
func (r *round) checkReceipts(a action.Action) {
	if a.State != action.Finished || a.RestOf != "" {
		return
	}
	var file bytes.Buffer
	r.Must(bulk.Export(r.ctx, r.DB, a, &file))
	rows, err := csv.NewReader(&file).ReadAll()
	r.Must(err)
	var exported, received []string
	for _, row := range rows[1:] {
		exported = append(exported, strings.Join([]string{row[1], row[3], row[7]}, " "))
	}
	for _, got := range r.log {
		if r.bad[got.event] {
			received = append(received, fmt.Sprint(got.endpoint, " ", got.event, " ", got.accepted))
		}
	}
	slices.Sort(exported)
	slices.Sort(received)
	if received = slices.Compact(received); !slices.Equal(exported, received) {
		r.t.Errorf("%s: the export has %q, and the receiver %q", r.name, exported, received)
	}
}

// feedHas reports whether the feed shows one of the events.
func (r *round) feedHas(covered func(eventID string) bool) (bool, error) {
	feed, err := history.FeedOptions{}.Read(r.ctx, r.DB, r.scope, keyset.Request{Limit: 100})
	return slices.ContainsFunc(feed.Events, func(e history.Event) bool { return covered(e.ID) }), err
}
