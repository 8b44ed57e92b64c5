package worker_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// The delays of a retry that a test waits for, and of one that never falls due.
const soon, never = 0.02, 3600.0

// scene is one account with one endpoint, and no worker yet.
type scene struct {
	*rig.Rig
	t        *testing.T
	scope    auth.Scope
	endpoint string
	receiver *rig.Receiver
}

func newScene(t *testing.T, maxAttempts int, delay float64, script ...http.HandlerFunc) scene {
	t.Helper()
	t.Parallel()
	s := scene{Rig: rig.New(t), t: t, receiver: rig.NewReceiver(t, script...)}
	s.scope = s.Account("acme")
	s.endpoint = s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("own", maxAttempts, delay)}).ID
	return s
}

func (s scene) edit(f endpoint.Fields) {
	s.t.Helper()
	_, err := s.Endpoints.Update(s.t.Context(), s.scope, s.endpoint, f)
	s.Must(err)
}

func (s scene) replay(deliveryID string) {
	s.t.Helper()
	s.Must(resend.Replay(s.t.Context(), s.DB, s.Waker.Wake, s.scope, deliveryID))
}

func (s scene) publishMany(n int) {
	s.t.Helper()
	var all errgroup.Group
	all.SetLimit(32)
	for range n {
		all.Go(func() error {
			_, err := s.Publisher.Publish(s.Operator, s.scope.Account(), publish.Event{Type: "a", Payload: []byte("1")})
			return err
		})
	}
	s.Must(all.Wait())
}

// makeDue brings every waiting send forward to now.
func (s scene) makeDue() {
	s.t.Helper()
	s.Exec("UPDATE owed_sends SET due_at = now() WHERE lease_token IS NULL")
}

func (s scene) wantRequests(n int) {
	s.t.Helper()
	if got := len(s.receiver.Requests()); got != n {
		s.t.Errorf("the receiver got %d requests, want %d", got, n)
	}
}

func (s scene) wantStatus(want endpoint.Status) {
	s.t.Helper()
	e, err := s.Endpoints.Get(s.t.Context(), s.scope, s.endpoint)
	s.Must(err)
	if e.Status != want {
		s.t.Errorf("the endpoint is %s, want %s", e.Status, want)
	}
}

// wantStory compares a delivery with a line such as "retrying: 1/3 500, replay connect".
func wantStory(t *testing.T, d history.Delivery, want string) {
	t.Helper()
	var attempts []string
	for _, a := range d.Attempts {
		why := string(a.Trigger)
		if a.Number != nil {
			why = fmt.Sprintf("%d/%d", *a.Number, *a.Of)
		}
		if a.Status != nil {
			attempts = append(attempts, fmt.Sprint(why, " ", *a.Status))
		} else {
			attempts = append(attempts, fmt.Sprint(why, " ", *a.FailureKind))
		}
	}
	if got := strings.TrimSuffix(string(d.State)+": "+strings.Join(attempts, ", "), ": "); got != want {
		t.Errorf("the delivery is\n     %s\nwant %s", got, want)
	}
}

func (s scene) waitCount(n int, from string) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprintf("%d rows in %s", n, from), func() bool { return s.Count(from) == n })
}

// patient makes a stopping worker wait for its replies.
func patient(c *worker.Config) { c.Drain = time.Minute }
