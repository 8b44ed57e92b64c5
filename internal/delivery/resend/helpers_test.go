package resend_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var failure, success = rig.Past{Status: 500, Ago: time.Minute}, rig.Past{Status: 200, Ago: time.Minute}

// scene is one account with one endpoint, and no worker yet.
type scene struct {
	*rig.Rig
	t        *testing.T
	scope    auth.Scope
	endpoint string
	receiver *rig.Receiver
}

// newScene takes the endpoint's max_in_flight, of which a recovery gets half.
func newScene(t *testing.T, inFlight int, script ...http.HandlerFunc) scene {
	t.Helper()
	t.Parallel()
	s := scene{Rig: rig.New(t), t: t, receiver: rig.NewReceiver(t, script...)}
	s.scope = s.Account("acme")
	s.endpoint = s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{MaxInFlight: &inFlight}).ID
	return s
}

// past writes an event whose type and payload are its name.
func (s scene) past(name string, hoursAgo int, attempts ...rig.Past) string {
	s.t.Helper()
	return s.PublishPast(s.scope, s.endpoint, name, name, time.Duration(hoursAgo)*time.Hour, attempts...)
}

// missed writes skipped deliveries named 0, 1, 2 and so on, oldest first.
func (s scene) missed(n int) (ids []string) {
	s.t.Helper()
	for i := range n {
		ids = append(ids, s.past(fmt.Sprint(i), n-i))
	}
	return ids
}

func (s scene) try(request resend.RecoveryRequest) (resend.Recovery, error) {
	request.Since = cmp.Or(request.Since, "2020-01-01")
	request.PerSecond = cmp.Or(request.PerSecond, new(resend.MaxPerSecond))
	return resend.StartRecovery(s.t.Context(), s.DB, s.Waker.Wake, s.scope, s.endpoint, request)
}

func (s scene) start(request resend.RecoveryRequest) string {
	s.t.Helper()
	started, err := s.try(request)
	s.Must(err)
	return started.ID
}

// await waits until a recovery matches a summary such as "finished: 2 delivered, 1 failed, 0 passed, 0 remaining of 3".
func (s scene) await(id, want string) {
	s.t.Helper()
	var got string
	defer func() {
		if got != want {
			s.t.Logf("it is %s", got)
		}
	}()
	testenv.Eventually(s.t, want, func() bool {
		r, err := resend.GetRecovery(s.t.Context(), s.DB, s.scope, id)
		s.Must(err)
		got = fmt.Sprintf("%s: %d delivered, %d failed, %d passed, %d remaining of %d", r.State, r.Delivered, r.Failed, r.Passed, r.Remaining(), r.Total)
		return got == want
	})
}

func (s scene) wantReceived(want string) {
	s.t.Helper()
	var bodies []string
	for _, request := range s.receiver.Requests() {
		bodies = append(bodies, string(request.Body))
	}
	if got := strings.Join(bodies, " "); got != want {
		s.t.Errorf("the receiver got %q, want %q", got, want)
	}
}

// wantTidy wants an ended recovery to have left nothing behind but the list of its rest, once the slow loop has run.
func (s scene) wantTidy() {
	s.t.Helper()
	s.Must(s.Jobs().Once(s.t.Context()))
	if items, sends := s.Count("action_members m JOIN actions a ON a.id = m.action_id WHERE a.worked + a.failed + a.passed = a.total OR a.ended_at IS NULL"), s.Count("owed_sends WHERE recovery_id IS NOT NULL"); items+sends > 0 {
		s.t.Errorf("%d items and %d owed sends are left", items, sends)
	}
	s.CheckCaches()
}
