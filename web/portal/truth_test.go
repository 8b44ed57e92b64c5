package portal_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/seed"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// world plays a random history against real workers: truth_moves_test.go and truth_edits_test.go.
// What it expects comes from what it did and what its receiver saw, and never from Waybill's
// tables: truth_model_test.go. truth_screens_test.go compares that with every screen.
type world struct {
	scene
	t      *testing.T
	random *rand.Rand
	staff  *site.Client
	// tokens is an OAuth2 server.
	tokens *rig.Receiver

	endpoints []*playedEndpoint
	events    []*playedEvent
	// held is the prefix of the types on hold, which is empty for all of them. It is nil with no hold.
	held      *string
	suspended bool
	// incident is nil until the round's one incident begins.
	incident *playedIncident
	// script lists the moves, for the report of a failure.
	script []string

	mu  sync.Mutex
	log []answer
	// replaying is the delivery whose requests are a replay's.
	replaying *playedDelivery
}

// hungUp stands for a status where the receiver gave none.
const hungUp = 0

// answer is one request, as the receiver saw it.
type answer struct {
	to      *playedEndpoint
	eventID string
	status  int
	replay  bool
	// inIncident is true if it came while the incident lasted.
	inIncident bool
	// urls and credentials count the endpoint's changes of those so far.
	urls, credentials int
}

// selection is what an endpoint takes. An empty field takes all.
type selection struct{ prefix, channel, filter string }

type playedEndpoint struct {
	id   string
	path string
	selection
	status endpoint.Status
	// retries is true if a failure leaves a retry that falls due after the test has ended.
	retries, ordered  bool
	urls, credentials int
	answers           int
}

type playedEvent struct {
	id, eventType, channel, payload string
	withdrawn                       bool
	deliveries                      []*playedDelivery
	misses                          []*playedMiss
}

// playedMiss is an endpoint that an event did not go to.
type playedMiss struct {
	to *playedEndpoint
	// then is what it took when the event was published.
	then      selection
	why       missReason
	dismissed bool
	// refusedBy is the filter that a recovery found false for it.
	refusedBy string
	// stops are those of the delivery that a recovery may make for it.
	stops map[string]bool
}

type playedDelivery struct {
	id      string
	event   *playedEvent
	to      *playedEndpoint
	retries bool
	// cancelledBy is the status that the endpoint was given while a send was still to come.
	cancelledBy endpoint.Status
	// stops has the words for each thing that has kept its endpoint from being sent to before it arrived.
	stops map[string]bool
	// dismissedAfter is how many requests it had had when it was last dismissed, or nil.
	dismissedAfter *int
}

type playedIncident struct {
	crowd
	// rejected is the type that many reject. With none, they do not respond.
	rejected string
	ended    bool
}

func TestEveryScreenAgreesWithTheReceiversLog(t *testing.T) {
	t.Parallel()
	runSeed := seed.Read(t)
	for round := range uint64(4) {
		t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
			w := &world{scene: newScene(t), t: t, random: rand.New(rand.NewPCG(round, runSeed))}
			w.setUp()
			w.run([]string{"order.created", ""}[round%2])
			if t.Failed() {
				t.Logf("the moves were:\n%s", strings.Join(w.script, "\n"))
			}
		})
	}
}

// run plays a history with one incident in it, and stops at the first disagreement.
func (w *world) run(rejected string) {
	incidentAt := 2 + w.random.IntN(10)
	for step := range 48 {
		if step == incidentAt {
			w.beginIncident(rejected)
		} else {
			w.play()
		}
		w.noteStops()
		w.settle()
		if step%6 == 5 || step == incidentAt {
			w.checkAccount()
			w.checkSomeEvents()
		}
		if w.t.Failed() {
			return
		}
	}
	for _, e := range w.events {
		w.checkEvent(e)
	}
}

func (w *world) setUp() {
	w.staff = w.support()
	w.tokens = rig.NewReceiver(w.t, func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("Content-Type", "application/json")
		fmt.Fprint(reply, `{"access_token": "a", "token_type": "Bearer", "expires_in": 3600}`)
	})
	w.Policy("patient", 20, 3600)
	w.Policy("once", 1, 1)
	for i, prefix := range []string{"invoice.", "order.", ""} {
		e := &playedEndpoint{path: fmt.Sprint("/", i), status: endpoint.Active, answers: http.StatusOK}
		e.id = w.Endpoint(w.Scope, w.Receiver.URL+e.path).ID
		w.endpoints = append(w.endpoints, e)
		w.setPrefix(e, prefix)
		w.setRetries(e, i == 1 || w.random.IntN(2) == 0)
		w.setFilter(e, pick(w.random, "", "", "", brokenFilter))
		w.setOrdered(e, i == 1)
	}
	w.Receiver.Script(w.receive)
	w.StartWorker()
}

func (w *world) receive(reply http.ResponseWriter, req *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.endpoints[req.URL.Path[1]-'0']
	a := answer{to: e, eventID: req.Header.Get("webhook-id"), status: e.answers, urls: e.urls, credentials: e.credentials}
	a.replay = w.replaying != nil && a.isOf(w.replaying)
	a.inIncident = w.incident != nil && !w.incident.ended
	w.log = append(w.log, a)
	if a.status == hungUp {
		panic(http.ErrAbortHandler)
	}
	// A sender may repeat a request that finds its kept connection closed.
	reply.Header().Set("Connection", "close")
	reply.WriteHeader(a.status)
}

// locked runs a change to what the receiver reads.
func (w *world) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) answers() []answer {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.log)
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// settle waits until all that can leave has been recorded, and the jobs have seen it.
func (w *world) settle() {
	ctx := w.t.Context()
	testenv.Eventually(w.t, "what is due to be recorded", func() bool {
		w.Must(sendqueue.Release(ctx, w.DB))
		for _, e := range w.endpoints {
			w.Waker.Wake(e.id)
		}
		return !slices.ContainsFunc(w.deliveries(), w.due) &&
			w.Count("owed_sends o JOIN endpoints e ON e.id = o.endpoint_id WHERE e.status <> 'paused' AND o.state = 'ready' AND o.due_at < now() + interval '1 minute'") == 0
	})
	w.judge(w.t)
}
