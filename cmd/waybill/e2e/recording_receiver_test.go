package e2e_test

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

	"github.com/waybill-project/waybill/internal/testenv"
)

// Answers in place of a status: never reply, or close the connection.
const hang, drop = -1, -2

// recordingReceiver records every request that it gets and every publish that was
// acknowledged, to compare them with Waybill's history. It fails 7% of requests,
// as the seed decides. An event's payload is its idempotency key.
type recordingReceiver struct {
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

func newRecordingReceiver(t testing.TB, seed uint64) *recordingReceiver {
	rr := &recordingReceiver{seed: seed, acked: map[string]string{}, got: map[string][]arrival{}, scripts: map[string]func() int{}}
	server := httptest.NewServer(rr)
	t.Cleanup(server.Close)
	rr.url = server.URL
	return rr
}

func (rr *recordingReceiver) acknowledge(key, eventID string) {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	rr.acked[key] = eventID
}

// script has first decide the answer to an event's first request. Later ones get 200.
func (rr *recordingReceiver) script(key string, first func() int) {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	rr.scripts[key] = first
}

func (rr *recordingReceiver) requests(key string) int {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	return len(rr.got[key])
}

func (rr *recordingReceiver) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // the sender died before its request was whole
	}
	key, answer := strings.Trim(string(body), `"`), http.StatusOK
	rr.mu.Lock()
	earlier, first := len(rr.got[key]), rr.scripts[key]
	draw := rand.New(rand.NewPCG(rr.seed, uint64(crc32.ChecksumIEEE(body))<<8+uint64(earlier))).IntN(100)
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
	rr.got[key] = append(rr.got[key], arrival{r.Header.Get("webhook-id"), answer})
	rr.mu.Unlock()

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

// attemptRow is a row of the attempts table.
type attemptRow struct {
	EventID     string
	Number      int
	Status      *int
	Interrupted bool
	SentAt      time.Time
	Next        *time.Time
}

// check compares the history with what publishers were told and what the receiver got.
func (rr *recordingReceiver) check(c *cluster) {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	rows, _ := c.db.Pool.Query(c.t.Context(), `SELECT event_id, number, status, failure_kind IS NOT DISTINCT FROM 'interrupted', sent_at, next_attempt_at
		FROM attempts ORDER BY sent_at`)
	attempts, err := pgx.CollectRows(rows, pgx.RowToStructByPos[attemptRow])
	testenv.Must(c.t, err)
	history := map[string][]attemptRow{}
	for _, a := range attempts {
		history[a.EventID] = append(history[a.EventID], a)
	}

	var requests, twice, wrong int
	for key, eventID := range rr.acked {
		got := rr.got[key]
		requests += len(got)
		if len(slices.DeleteFunc(slices.Clone(got), func(a arrival) bool { return a.answer != http.StatusOK })) > 1 {
			twice++
		}
		if problem := deliveryProblem(eventID, got, history[eventID]); problem != "" {
			if wrong++; wrong <= 5 {
				c.t.Errorf("event %s: %s; the receiver got %v, and the history has %d attempts", key, problem, got, len(history[eventID]))
			}
		}
	}
	if stored := c.count("events"); stored != len(rr.acked) || len(rr.got) != len(rr.acked) {
		c.t.Errorf("%d events were acknowledged, %d stored and %d received", len(rr.acked), stored, len(rr.got))
	}
	c.t.Logf("%d events, %d requests, %d attempts (%d interrupted), %d events answered 200 more than once, %d events wrong",
		len(rr.acked), requests, len(attempts), c.count("attempts WHERE failure_kind = 'interrupted'"), twice, wrong)
}

// deliveryProblem says what is wrong with one delivery, if anything.
func deliveryProblem(eventID string, got []arrival, history []attemptRow) string {
	unmatched := map[int]int{}
	for _, a := range got {
		if unmatched[a.answer]++; a.eventID != eventID {
			return "it arrived under another id"
		}
	}
	if unmatched[http.StatusOK] == 0 {
		return "it was acknowledged, and never arrived"
	}
	// An attempt with a status must match a request that got that status. One without a status may match any request.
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

// follows reports whether an attempt is the retry that the one before it scheduled.
func follows(before, a attemptRow) bool {
	return before.Next != nil && !a.SentAt.Before(*before.Next) && (a.Number == before.Number+1 || before.Interrupted && a.Number == before.Number)
}
