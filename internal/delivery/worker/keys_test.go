package worker_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/seed"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

var byKey = endpoint.Fields{OrderBy: new("key")}

// publishWithKeys gives each event the payload "KEY N", and returns their deliveries.
func (s scene) publishWithKeys(keys ...string) (deliveryIDs []string) {
	items := make([]publish.Item, len(keys))
	for i, key := range keys {
		items[i] = publish.Item{Account: "acme", Event: publish.Event{Type: "a", OrderingKey: key, Payload: fmt.Appendf(nil, `"%s %d"`, key, i)}}
	}
	for _, result := range s.Publisher.PublishAll(s.t.Context(), s.Operator, items) {
		s.Must(result.Err)
		deliveryIDs = append(deliveryIDs, result.Receipt.Deliveries[0].ID)
	}
	return deliveryIDs
}

func refuse(payload string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == payload {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

func TestAFailureBlocksItsKeyAloneAndTheFindingsNameIt(t *testing.T) {
	s := newScene(t, 5, never, refuse(`"x 0"`))
	s.edit(byKey)
	queue := s.publishWithKeys(slices.Concat(slices.Repeat([]string{"x"}, 300), []string{"y", "", "y"})...)
	s.StartWorker()
	for _, id := range queue[300:] {
		s.WaitState(s.scope, id, history.Delivered)
	}
	s.WaitState(s.scope, queue[0], history.Retrying)
	s.waitCount(299, "owed_sends WHERE state = 'blocked'")
	s.wantRequests(4)

	e, err := s.Endpoints.Get(t.Context(), s.scope, s.endpoint)
	s.Must(err)
	found, err := diagnosis.OfEndpoints(t.Context(), s.DB, s.scope, e)
	s.Must(err)
	testenv.WantIn(t, "the endpoint's finding", found[0].Findings[0].Headline.String(), "ordering key x is blocked, with 299 events")
	behind, err := diagnosis.OfDelivery(t.Context(), s.DB, s.scope, queue[7])
	s.Must(err)
	testenv.WantIn(t, "a later delivery's finding", fmt.Sprint(behind.Finding.Kind, " ", behind.Finding.Verdict, behind.Finding), "in_queue theirs", "Other keys do not wait")

	if err := resend.Skip(t.Context(), s.DB, s.Waker.Wake, s.scope, queue[1]); !fault.Is(err, fault.KindConflict) {
		t.Errorf("skipping the second gives %v", err)
	}
	s.Must(resend.Skip(t.Context(), s.DB, s.Waker.Wake, s.scope, queue[0]))
	s.WaitIdle()
	for i, r := range s.receiver.Wait(303)[4:] {
		if want := fmt.Sprintf(`"x %d"`, i+1); string(r.Body) != want {
			t.Fatalf("got %s, want %s", r.Body, want)
		}
	}
}

func TestSwitchingToKeysFreesTheOtherKeysEvenIfItIsCutShort(t *testing.T) {
	s := newScene(t, 5, never, refuse(`"x 0"`))
	s.edit(endpoint.Fields{Ordered: new(true)})
	queue := s.publishWithKeys(slices.Concat(slices.Repeat([]string{"x"}, 600), []string{"y", "", "y"})...)
	s.StartWorker()
	s.WaitState(s.scope, queue[0], history.Retrying)
	s.waitCount(602, "owed_sends WHERE state = 'blocked'")
	s.Exec("UPDATE endpoints SET by_key = true, unsorted_after = 0")
	s.Must(s.Jobs().Once(t.Context()))
	s.waitCount(600, "owed_sends")
	s.wantRequests(4)
}

// keyedPlay is two workers' transactions against what each key still owes.
type keyedPlay struct {
	scene
	random  *rand.Rand
	workers [2]worker.Committer
	// owed has each key's deliveries in the order of publishing, and keys the key of each.
	owed     map[string][]string
	keys     map[string]string
	inFlight [2][]worker.Lease
	most     int
}

func (p *keyedPlay) claim(w int) {
	leases, err := p.workers[w].Claim(p.endpoint)
	p.Must(err)
	for _, l := range leases {
		id := l.OwedSend.DeliveryID
		if key := p.keys[id]; key != "" && p.owed[key][0] != id {
			p.t.Fatalf("%s is sent before %s, of the key %s", id, p.owed[key][0], key)
		}
	}
	p.inFlight[w] = append(p.inFlight[w], leases...)
	p.most = max(p.most, len(p.inFlight[0])+len(p.inFlight[1]))
}

func (p *keyedPlay) settle(deliveryID string) {
	key := p.keys[deliveryID]
	p.owed[key] = slices.DeleteFunc(p.owed[key], func(id string) bool { return id == deliveryID })
}

// end records some of a worker's leases, through a worker that may be the other one, as a reaper does.
func (p *keyedPlay) end(w, by, count int, outcome func() attempt.Outcome) {
	p.random.Shuffle(len(p.inFlight[w]), func(i, j int) { p.inFlight[w][i], p.inFlight[w][j] = p.inFlight[w][j], p.inFlight[w][i] })
	count = min(count, len(p.inFlight[w]))
	var results []worker.Result
	for _, l := range p.inFlight[w][:count] {
		results = append(results, worker.Result{Lease: l, SentAt: time.Now(), EndedAt: time.Now(), Outcome: outcome()})
	}
	if p.inFlight[w] = p.inFlight[w][count:]; count > 0 {
		p.Must(p.workers[by].Record(results...))
	}
	for _, r := range results {
		if id := r.Lease.OwedSend.DeliveryID; p.Count("owed_sends WHERE delivery_id = $1", id) == 0 {
			p.settle(id)
		}
	}
}

func answer(status int32) attempt.Outcome {
	return attempt.Outcome{Status: &status, Duration: new(time.Millisecond)}
}

func (p *keyedPlay) move() {
	w := p.random.IntN(2)
	switch n := p.random.IntN(100); {
	case n < 12:
		keys := make([]string, 1+p.random.IntN(12))
		for i := range keys {
			keys[i] = []string{"", "a", "a", "a", "b", "c", "d", "e"}[p.random.IntN(8)]
		}
		for i, id := range p.publishWithKeys(keys...) {
			p.owed[keys[i]], p.keys[id] = append(p.owed[keys[i]], id), keys[i]
		}
	case n < 50:
		p.claim(w)
	case n < 80:
		p.end(w, w, 1+p.random.IntN(4), func() attempt.Outcome { return answer([]int32{200, 200, 500}[p.random.IntN(3)]) })
	case n < 85:
		p.end(w, 1-w, len(p.inFlight[w]), func() attempt.Outcome { return attempt.Interruption("killed") })
	case n < 93:
		p.makeDue()
	case n < 97:
		p.edit(endpoint.Fields{OrderBy: new([]string{"key", "key", "endpoint"}[p.random.IntN(3)])})
	case len(p.owed["a"]) > 1:
		id := p.owed["a"][1]
		p.Withdraw(p.scope, id)
		p.settle(id)
	}
}

func TestEveryKeyKeepsItsOrderThroughRandomFailuresKillsAndEdits(t *testing.T) {
	p := keyedPlay{scene: newScene(t, 3, never), random: rand.New(rand.NewPCG(seed.Read(t), 0)), owed: map[string][]string{}, keys: map[string]string{}}
	p.workers = [2]worker.Committer{worker.NewCommitter(t.Context(), p.DB), worker.NewCommitter(t.Context(), p.DB)}
	p.edit(byKey)
	for range 700 {
		p.move()
	}
	p.edit(byKey)
	for left := p.Count("owed_sends"); left > 0; left = p.Count("owed_sends") {
		p.makeDue()
		for range 10 { // a claim may spend its turn on blocking
			p.claim(0)
		}
		if len(p.inFlight[0])+len(p.inFlight[1]) == 0 {
			t.Fatalf("%d sends are stuck", left)
		}
		for w := range p.workers {
			p.end(w, w, left, func() attempt.Outcome { return answer(200) })
		}
	}
	if p.most < 4 {
		t.Errorf("at most %d requests were in flight together", p.most)
	}
	p.CheckCaches()
}

func TestTwoWorkersThatComeAndGoSendEachKeyInOrder(t *testing.T) {
	var lock sync.Mutex
	random, accepted := rand.New(rand.NewPCG(seed.Read(t), 0)), map[string]int{}
	s := newScene(t, 50, soon, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		key, place := "", 0
		if _, err := fmt.Sscan(strings.Trim(string(body), `"`), &key, &place); err != nil || r.Context().Err() != nil {
			return // its worker has gone
		}
		lock.Lock()
		defer lock.Unlock()
		switch place /= 20; {
		case place > accepted[key]:
			t.Errorf("%s came after only %d of its key", body, accepted[key])
		case random.IntN(4) == 0:
			w.WriteHeader(http.StatusBadGateway)
		case place == accepted[key]:
			accepted[key]++
		}
	})
	s.edit(byKey)
	keys := make([]string, 400)
	for i := range keys {
		keys[i] = fmt.Sprint("k", i%20)
	}
	s.publishWithKeys(keys...)
	s.StartWorker()
	for round := range 4 {
		stop := s.StartWorker()
		s.receiver.Wait(80 * (round + 1))
		stop()
	}
	s.WaitIdle()
	s.WantCount(400, "delivery_states WHERE state = 'delivered'")
}
