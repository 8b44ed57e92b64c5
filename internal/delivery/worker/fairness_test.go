package worker_test

import (
	"fmt"
	"testing"

	"github.com/hibiken/asynq"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// leavesRoom gives the account more sends to hanging receivers than a worker
// has slots, under a timeout that outlasts the test.
func (s scene) leavesRoom(owe func(), hanging func() int) {
	s.t.Helper()
	_, _, err := retrypolicy.Put(s.t.Context(), s.DB, s.Operator, "own", retrypolicy.Spec{DelaysSeconds: []float64{never}, MaxAttempts: 1, TimeoutSeconds: new(60.0)})
	s.Must(err)
	owe()
	s.StartWorker()
	s.waitCount(1, "(SELECT FROM owed_sends WHERE lease_token IS NOT NULL OFFSET 255 LIMIT 1) many")
	begun := s.settle()

	other := s.Account("other")
	s.Endpoint(other, rig.NewReceiver(s.t).URL)
	wantStory(s.t, s.WaitAttempts(other, s.PublishOne(other), 1), "delivered: 1/10 200")
	if n := max(begun, hanging()); n > 512 {
		s.t.Errorf("one account holds %d of 1,024 slots", n)
	}
}

func TestAccountWithAHundredHangingEndpointsLeavesRoomForAnother(t *testing.T) {
	s := newScene(t, 1, never, rig.Hang)
	s.leavesRoom(func() {
		for range 99 {
			s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{RetryPolicy: new("own")})
		}
		s.publishMany(32)
	}, func() int { return len(s.receiver.Requests()) })
}

func TestAccountWithManyHangingCallbackHostsLeavesRoomForAnother(t *testing.T) {
	s := newScene(t, 1, never)
	s.SetStatus(s.scope, s.endpoint, endpoint.Deleted)
	s.Exec("INSERT INTO event_types VALUES ('report.ready', '', NULL, 'own')")
	s.leavesRoom(func() {
		for range 40 {
			url := rig.NewReceiver(t, rig.Hang).URL
			for i := range 28 {
				s.PublishTo(s.scope, fmt.Sprint(url, "/", i))
			}
		}
		s.waitCount(40, "endpoints WHERE callback_host IS NOT NULL")
	}, func() int { return s.Count("owed_sends WHERE lease_token IS NOT NULL") })
}

func TestArchivedWakeUpForTheSameEndpointStopsNoLaterWork(t *testing.T) {
	s := newScene(t, 1, never)
	first := s.PublishOne(s.scope)
	inspector := asynq.NewInspectorFromRedisClient(s.Redis)
	testenv.Eventually(t, "the wake-up to be archived", func() bool {
		n, _ := inspector.ArchiveAllPendingTasks("waybill") // fails until there is a queue
		return n > 0
	})
	s.StartWorker()
	wantStory(t, s.WaitAttempts(s.scope, first, 1), "delivered: 1/1 200")
	wantStory(t, s.WaitAttempts(s.scope, s.PublishOne(s.scope), 1), "delivered: 1/1 200")
}
