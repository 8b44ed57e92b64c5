package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/seed"
)

var (
	faultCount  = flag.Int("faults.count", 0, "the least number of faults; each kind happens once regardless")
	faultEvents = flag.Int("faults.events", 1000, "the least number of events")
	faultCrowd  = flag.Int("faults.crowd", 30, "how many accounts get an event at once")
	faultRate   = flag.Int("faults.rate", 50, "events published a second")
)

// faultRun is a cluster under steady traffic and injected faults. A targeted fault
// is timed to hit one marker event. Markers go to an endpoint with no other
// traffic, so that another event's wake-up cannot hide a lost one.
type faultRun struct {
	*cluster
	random          *rand.Rand
	receiver        *recordingReceiver
	sentinels       *testenv.Sentinels
	company         *company
	markers, crowds int
}

type fault struct {
	name string
	// do injects the fault: at the worst moment for a marker event if targeted, and otherwise at once.
	do func(s *faultRun, targeted bool)
}

var faults = []fault{
	{"kill a worker", (*faultRun).killWorker},
	{"kill a worker in a crowd", (*faultRun).killInACrowd},
	{"freeze a worker", (*faultRun).freezeWorker},
	{"kill a web", (*faultRun).killWeb},
	{"flush Redis", (*faultRun).flushRedis},
	{"restart Redis", (*faultRun).restartRedis},
	{"fail Redis over", (*faultRun).failRedisOver},
	{"restart Postgres", func(s *faultRun, targeted bool) { s.restartPostgres(targeted, syscall.SIGINT) }},
	{"restart the company's Postgres", func(s *faultRun, _ bool) { s.company.restart(syscall.SIGINT, s.between(200, 1000)) }},
	{"crash the company's Postgres", func(s *faultRun, _ bool) { s.company.restart(syscall.SIGQUIT, s.between(200, 1000)) }},
	{"crash Postgres", func(s *faultRun, targeted bool) { s.restartPostgres(targeted, syscall.SIGQUIT) }},
}

func TestNoEventIsLostAndNoRequestIsHiddenThroughFaults(t *testing.T) {
	t.Parallel()
	const accounts, publishers = 8, 32
	runSeed := seed.Read(t) // decides the faults, their victims and the receivers' answers
	s := &faultRun{random: rand.New(rand.NewPCG(runSeed, 0)), receiver: newRecordingReceiver(t, runSeed)}
	s.sentinels = testenv.NewSentinels(t, nil)
	s.company = newCompany(t)
	s.cluster = newCluster(t).run(2, 3, "REDIS_URL="+s.sentinels.URL, "WAYBILL_OUTBOX_URL="+s.company.postgres.URL)
	s.policy("brisk", `{"delays_seconds": [0.3], "max_attempts": 50, "timeout_seconds": 1}`)
	s.account("quiet", "brisk", s.receiver.url)
	for i := range accounts {
		s.account(fmt.Sprint("busy-", i), "brisk", s.receiver.url)
	}

	for i := range *faultCrowd {
		s.account(fmt.Sprint("crowd-", i), "brisk", s.receiver.url)
	}

	var faultsDone, published atomic.Bool
	numbers := pace(t.Context(), *faultRate, func(n int) bool {
		published.Store(n >= *faultEvents)
		return !published.Load() || !faultsDone.Load()
	})
	var all errgroup.Group
	for range publishers {
		all.Go(func() error {
			for n := range numbers {
				if n%3 == 0 {
					s.company.order(n, fmt.Sprint("busy-", n%accounts))
				} else if err := s.send(n, fmt.Sprint("busy-", n%accounts), strconv.Itoa(n)); err != nil {
					published.Store(true)
					return err
				}
			}
			return nil
		})
	}

	began, done, total := time.Now(), map[string]int{}, 0
	for round := 0; round == 0 || total < *faultCount || !published.Load(); round++ {
		for _, i := range s.random.Perm(len(faults)) {
			t.Logf("%5.1f s: %s", time.Since(began).Seconds(), faults[i].name)
			faults[i].do(s, round == 0)
			done[faults[i].name]++
			total++
			time.Sleep(s.between(100, 600))
		}
	}
	faultsDone.Store(true)
	testenv.Must(s.t, all.Wait())
	s.company.awaitEmptyOutbox()
	s.drain()
	for _, worker := range s.workers {
		worker.stop() // so that no late request or result is still to come
	}
	t.Logf("%d faults in %.0f s: %v", total, time.Since(began).Seconds(), done)
	s.company.check(s.cluster, s.receiver)
	s.receiver.check(s.cluster)
	s.checkUsage()
}

// checkUsage compares what was counted through the faults with a count of the rows.
func (s *faultRun) checkUsage() {
	const counted = `(SELECT account_id, events, attempts, payload_bytes FROM usage_days UNION ALL SELECT account_id, events, attempts, payload_bytes FROM count_log) c`
	wrong := s.count(`accounts a WHERE a.id <> '_operator' AND (SELECT ARRAY[sum(events), sum(attempts), sum(payload_bytes)]::bigint[] FROM ` + counted + ` WHERE account_id = a.id)
		IS DISTINCT FROM (SELECT ARRAY[count(*), (SELECT count(*) FROM attempts WHERE account_id = a.id), sum(payload_bytes)] FROM events WHERE account_id = a.id)`)
	if wrong > 0 {
		s.t.Errorf("the usage of %d accounts differs from their rows", wrong)
	}
}

func (s *faultRun) between(least, most int) time.Duration {
	return time.Duration(least+s.random.IntN(most-least)) * time.Millisecond
}

func (s *faultRun) send(web int, account, key string) error {
	eventID, err := s.publish(s.t.Context(), web, account, key, strconv.Quote(key))
	if err == nil {
		s.receiver.acknowledge(key, eventID)
	}
	return err
}

// publishMarker publishes a marker event whose first request is answered with what first returns.
func (s *faultRun) publishMarker(first func() int) (key string) {
	s.t.Helper()
	s.markers++
	key = fmt.Sprint("marker-", s.markers)
	answered := make(chan struct{})
	s.receiver.script(key, func() int {
		<-answered // a fault must not cut off the marker's own publish
		return first()
	})
	eventID, err := s.publish(s.t.Context(), 0, "quiet", key, strconv.Quote(key))
	close(answered)
	testenv.Must(s.t, err)
	s.receiver.acknowledge(key, eventID)
	return key
}

func (s *faultRun) awaitRequests(key string, n int, why string) {
	s.t.Helper()
	testenv.Eventually(s.t, why, func() bool { return s.receiver.requests(key) >= n })
}

// signalWorker signals a worker. If targeted, that worker is sure to hold a lease: it is
// the only one, and the receiver of its request sends the signal.
func (s *faultRun) signalWorker(targeted bool, signal syscall.Signal) (victim *process, key string) {
	s.t.Helper()
	victim = s.workers[s.random.IntN(len(s.workers))]
	if !targeted {
		testenv.Must(s.t, victim.cmd.Process.Signal(signal))
		return victim, ""
	}
	for _, other := range slices.DeleteFunc(slices.Clone(s.workers), func(p *process) bool { return p == victim }) {
		other.stop()
	}
	signalled := make(chan error, 1)
	key = s.publishMarker(func() int {
		signalled <- victim.cmd.Process.Signal(signal)
		return hang
	})
	s.awaitRequests(key, 1, "the only worker to send")
	testenv.Must(s.t, <-signalled)
	return victim, key
}

func (s *faultRun) killWorker(targeted bool) {
	victim, key := s.signalWorker(targeted, syscall.SIGKILL)
	<-victim.done
	s.startMissing()
	if targeted {
		s.awaitRequests(key, 2, "a killed worker's send to be taken up")
	}
}

// killInACrowd gives each of many accounts an event that hangs at first, and kills a worker while those are in flight.
func (s *faultRun) killInACrowd(bool) {
	s.crowds++
	var all errgroup.Group
	all.SetLimit(64)
	for i := range *faultCrowd {
		key := fmt.Sprint("crowd-", s.crowds, "-", i)
		s.receiver.script(key, func() int { return hang })
		all.Go(func() error { return s.send(i, fmt.Sprint("crowd-", i), key) })
	}
	testenv.Must(s.t, all.Wait())
	s.killWorker(false)
}

func (s *faultRun) freezeWorker(targeted bool) {
	victim, key := s.signalWorker(targeted, syscall.SIGSTOP)
	defer func() { _ = victim.cmd.Process.Signal(syscall.SIGCONT) }()
	s.startMissing()
	if targeted {
		s.awaitRequests(key, 2, "a frozen worker's send to be taken up")
	} else {
		time.Sleep(s.between(6000, 8000)) // a lease is 6 s, so it wakes before, with or after the reaper
	}
}

func (s *faultRun) killWeb(bool) {
	s.webs[s.random.IntN(len(s.webs))].kill()
	s.startMissing()
}

func (s *faultRun) flushRedis(targeted bool) {
	client := s.sentinels.Master()
	defer client.Close()
	if targeted {
		key := s.publishMarker(func() int { return 500 })
		s.awaitRequests(key, 1, "a first attempt")
		testenv.Must(s.t, client.FlushAll(s.t.Context()).Err())
		s.awaitRequests(key, 2, "a retry after Redis was flushed")
	}
	testenv.Must(s.t, client.FlushAll(s.t.Context()).Err())
}

func (s *faultRun) restartRedis(targeted bool) {
	var key string
	s.sentinels.Restart(func() {
		if targeted {
			key = s.publishWithoutWakeUp()
		}
		time.Sleep(s.between(200, 1500))
	})
	if targeted {
		s.awaitRequests(key, 1, "an event that was published while Redis was down")
	}
}

// failRedisOver stops the master. No worker is restarted, so each has to find the new one.
func (s *faultRun) failRedisOver(targeted bool) {
	var key string
	s.sentinels.LoseMaster(func() {
		if targeted {
			key = s.publishWithoutWakeUp()
		}
	})
	if targeted {
		s.awaitRequests(key, 1, "an event that was published while Redis had no master")
	}
}

// publishWithoutWakeUp publishes a marker while Redis is down.
func (s *faultRun) publishWithoutWakeUp() (key string) {
	key = s.publishMarker(func() int { return 200 })
	s.webs[0].kill() // loses the wake-up that it was keeping for Redis
	s.startMissing()
	return key
}

// restartPostgres stops it with SIGINT, which is its fast shutdown, or with
// SIGQUIT, after which it must recover from its log. If targeted, a worker gets a
// reply meanwhile, which it must record once Postgres is back.
func (s *faultRun) restartPostgres(targeted bool, signal syscall.Signal) {
	pid, signalled := postmasterOf(s.t, s.folder), make(chan error, 1)
	stop := func() int {
		signalled <- syscall.Kill(pid, signal)
		time.Sleep(100 * time.Millisecond)
		return 200
	}
	var key string
	if targeted {
		key = s.publishMarker(stop)
		s.awaitRequests(key, 1, "a first attempt")
	} else {
		stop()
	}
	testenv.Must(s.t, <-signalled)
	_ = s.postgres.Stop() // waits for it, and may say that it had stopped
	time.Sleep(s.between(200, 1500))
	testenv.Must(s.t, s.postgres.StartAgain(s.t.Context()))
	s.db.Pool.Reset()
	if targeted {
		const attempts = "attempts a JOIN events e ON e.id = a.event_id WHERE e.idempotency_key = $1"
		testenv.Eventually(s.t, "the reply to be recorded", func() bool { return s.count(attempts, key) > 0 })
		if s.count(attempts+" AND failure_kind = 'interrupted'", key) > 0 {
			s.t.Error("a reply that arrived while Postgres was down is recorded as interrupted")
		}
	}
}

func postmasterOf(t testing.TB, folder string) int {
	t.Helper()
	pidFile := testenv.ReadFile(t, filepath.Join(folder, "postgres", "data", "postmaster.pid"))
	pid, err := strconv.Atoi(strings.Fields(pidFile)[0])
	testenv.Must(t, err)
	return pid
}
