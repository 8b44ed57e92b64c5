package main_test

import (
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// The answers that have no status.
const hang, drop = -1, -2

// witness is the world outside Waybill: what publishers were told, and what
// receivers got. An event's payload is its idempotency key.
type witness struct {
	url  string
	seed uint64

	mu      sync.Mutex
	acked   map[string]string // event ids, by key
	got     map[string][]arrival
	scripts map[string]func() int
}

type arrival struct {
	eventID string
	answer  int
}

func newWitness(t testing.TB, seed uint64) *witness {
	w := &witness{seed: seed, acked: map[string]string{}, got: map[string][]arrival{}, scripts: map[string]func() int{}}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *witness) acknowledge(key, eventID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acked[key] = eventID
}

func (w *witness) script(key string, first func() int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scripts[key] = first
}

func (w *witness) requests(key string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.got[key])
}

func (w *witness) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // the sender died before its request was whole
	}
	key, answer := strings.Trim(string(body), `"`), http.StatusOK
	w.mu.Lock()
	earlier, first := len(w.got[key]), w.scripts[key]
	draw := rand.New(rand.NewPCG(w.seed, uint64(crc32.ChecksumIEEE(body))<<8+uint64(earlier))).IntN(100)
	switch {
	case first != nil && earlier == 0:
		answer = first()
	case first != nil:
	case draw < 1:
		answer = hang
	case draw < 2:
		answer = drop
	case draw < 7:
		answer = http.StatusInternalServerError
	}
	w.got[key] = append(w.got[key], arrival{r.Header.Get("webhook-id"), answer})
	w.mu.Unlock()

	if answer == hang {
		<-r.Context().Done()
	} else if draw >= 80 {
		time.Sleep(200 * time.Millisecond) // so that a fault finds requests in flight
	}
	if answer < 0 {
		panic(http.ErrAbortHandler)
	}
	reply.WriteHeader(answer)
}

// recorded is an attempt's row.
type recorded struct {
	EventID     string
	Number      int
	Status      *int
	Interrupted bool
	SentAt      time.Time
	Next        *time.Time
}

// check compares the history with what the outside saw.
func (w *witness) check(c *cluster) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rows, _ := c.db.Pool.Query(c.t.Context(), `SELECT event_id, number, status, failure_kind IS NOT DISTINCT FROM 'interrupted', sent_at, next_attempt_at
		FROM attempts ORDER BY sent_at`)
	attempts, err := pgx.CollectRows(rows, pgx.RowToStructByPos[recorded])
	c.must(err)
	history := map[string][]recorded{}
	for _, a := range attempts {
		history[a.EventID] = append(history[a.EventID], a)
	}

	var requests, twice, wrong int
	for key, eventID := range w.acked {
		got := w.got[key]
		requests += len(got)
		if len(slices.DeleteFunc(slices.Clone(got), func(a arrival) bool { return a.answer != http.StatusOK })) > 1 {
			twice++
		}
		if problem := judge(eventID, got, history[eventID]); problem != "" {
			if wrong++; wrong <= 5 {
				c.t.Errorf("event %s: %s; the receiver got %v, and the history has %d attempts", key, problem, got, len(history[eventID]))
			}
		}
	}
	if stored := c.count("events"); stored != len(w.acked) || len(w.got) != len(w.acked) {
		c.t.Errorf("%d events were acknowledged, %d stored and %d received", len(w.acked), stored, len(w.got))
	}
	c.t.Logf("%d events, %d requests, %d attempts (%d interrupted), %d events answered 200 more than once, %d events wrong",
		len(w.acked), requests, len(attempts), c.count("attempts WHERE failure_kind = 'interrupted'"), twice, wrong)
}

// judge says what is wrong with one delivery, if anything.
func judge(eventID string, got []arrival, history []recorded) string {
	unmatched := map[int]int{}
	for _, a := range got {
		if unmatched[a.answer]++; a.eventID != eventID {
			return "it arrived under another id"
		}
	}
	if unmatched[http.StatusOK] == 0 {
		return "it was acknowledged, and never arrived"
	}
	// A row with a status needs a request that was so answered. One without may stand for any request.
	if len(got) > len(history) {
		return "a request has no attempt"
	}
	for i, a := range history {
		if a.Status != nil {
			if unmatched[*a.Status]--; unmatched[*a.Status] < 0 {
				return fmt.Sprintf("an attempt has a %d that the receiver never gave", *a.Status)
			}
		}
		if succeeded := a.Status != nil && *a.Status == http.StatusOK; succeeded != (i == len(history)-1) {
			return "it was sent again after a recorded success, or has none"
		}
		if i == 0 && a.Number != 1 || i > 0 && !follows(history[i-1], a) {
			return fmt.Sprintf("attempt %d does not follow from the one before, so there were two schedules", a.Number)
		}
	}
	return ""
}

func follows(before, a recorded) bool {
	return before.Next != nil && !a.SentAt.Before(*before.Next) && (a.Number == before.Number+1 || before.Interrupted && a.Number == before.Number)
}
