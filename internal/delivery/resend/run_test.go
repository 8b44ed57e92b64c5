package resend_test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestDueTimesAreNeverCloserThanThePace(t *testing.T) {
	s := newScene(t, 8)
	s.missed(20)
	// An owed send goes when it is recorded, so the test keeps a copy.
	s.Exec(`CREATE TABLE seen AS SELECT delivery_id, due_at FROM owed_sends;
		CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN INSERT INTO seen VALUES (NEW.delivery_id, NEW.due_at); RETURN NULL; END';
		CREATE TRIGGER see AFTER INSERT ON owed_sends FOR EACH ROW EXECUTE FUNCTION see()`)
	id := s.start(resend.RecoveryRequest{PerSecond: new(40)})
	s.StartWorker()
	s.await(id, "finished: 20 delivered, 0 failed, 0 passed, 0 remaining of 20")

	const gaps = "(SELECT due_at - lag(due_at) OVER (ORDER BY created_at) AS gap FROM seen JOIN deliveries ON id = delivery_id) gaps"
	if paced := s.Count(gaps + " WHERE gap >= interval '25 milliseconds'"); paced != 19 {
		t.Errorf("%d of 19 gaps keep the pace", paced)
	}
	if early := s.Count("attempts JOIN seen USING (delivery_id) WHERE sent_at < due_at"); early > 0 {
		t.Errorf("%d requests left before they were due", early)
	}
}

func TestFailedRecoveryLeavesTheScheduleAlone(t *testing.T) {
	s := newScene(t, 2, rig.Status(410))
	retrying := s.past("retrying", 1, failure)
	s.Owe(retrying, 2)
	before := *s.Delivery(s.scope, retrying).Next
	s.StartWorker()
	s.await(s.start(resend.RecoveryRequest{}), "finished: 0 delivered, 1 failed, 0 passed, 0 remaining of 1")
	if after := s.Delivery(s.scope, retrying).Next; after == nil || *after != before {
		t.Errorf("the next attempt was %+v, and is %+v", before, after)
	}
	s.wantTidy()
}

func TestWhatWasDeliveredOrRemovedBeforeItsTurnIsPassedOver(t *testing.T) {
	s := newScene(t, 2)
	ids := s.missed(5)
	id := s.start(resend.RecoveryRequest{})
	s.AddPast(ids[1], success)
	s.DeleteEvents("id = (SELECT event_id FROM deliveries WHERE id = $1)", ids[2])
	s.AddPast(ids[4], success)
	s.StartWorker()
	s.await(id, "finished: 2 delivered, 0 failed, 3 passed, 0 remaining of 5")
	s.wantReceived("0 3")
	s.wantTidy()
}

func TestResumeMovesARunWhoseOwedSendsWereRemoved(t *testing.T) {
	s := newScene(t, 2)
	ids := s.missed(2)
	id := s.start(resend.RecoveryRequest{})
	s.DeleteEvents("id = (SELECT event_id FROM deliveries WHERE id = $1)", ids[0])
	s.Must(resend.ResumeRecoveries(t.Context(), s.DB))
	s.StartWorker()
	s.await(id, "finished: 1 delivered, 0 failed, 1 passed, 0 remaining of 2")
}

func TestCancelCountsTheRequestInFlightAndSendsNoMore(t *testing.T) {
	hold, release := rig.Hold(200)
	s := newScene(t, 2, rig.Status(200), hold)
	s.missed(5)
	s.StartWorker()
	id := s.start(resend.RecoveryRequest{})
	s.receiver.Wait(2)
	refused := func(when string) {
		if _, err := s.try(resend.RecoveryRequest{}); !fault.Is(err, fault.KindConflict) {
			t.Errorf("a second start %s: got %v", when, err)
		}
	}
	refused("while the first runs")
	s.Must(resend.CancelRecovery(t.Context(), s.DB, s.scope, id))
	s.Must(resend.CancelRecovery(t.Context(), s.DB, s.scope, id))
	refused("while the first has a request in flight")
	release()
	s.await(id, "cancelled: 2 delivered, 0 failed, 0 passed, 3 remaining of 5")
	s.wantTidy()

	s.await(s.start(resend.RecoveryRequest{}), "finished: 3 delivered, 0 failed, 0 passed, 0 remaining of 3")
	s.wantReceived("0 1 2 3 4")
}

func TestRunStopsItselfAfterTwentyFailuresWithNoSuccessAmongThem(t *testing.T) {
	down := rig.Status(503)
	s := newScene(t, 2, down, down, down, rig.Status(200), down)
	s.missed(30)
	s.StartWorker()
	s.await(s.start(resend.RecoveryRequest{}), "still_down: 1 delivered, 23 failed, 0 passed, 6 remaining of 30")
	s.wantTidy()
}

func TestRunSurvivesARestartOfTheWorker(t *testing.T) {
	s := newScene(t, 2, rig.Status(200), rig.Hang, rig.Status(200))
	s.missed(4)
	stop := s.StartWorker()
	id := s.start(resend.RecoveryRequest{})
	s.receiver.Wait(2)
	stop()
	s.await(id, "running: 1 delivered, 0 failed, 0 passed, 3 remaining of 4")
	s.Must(s.Redis.FlushDB(t.Context()).Err())

	s.StartWorker()
	s.await(id, "finished: 4 delivered, 0 failed, 0 passed, 0 remaining of 4")
	s.wantReceived("0 1 1 2 3")
	s.wantTidy()
}

func TestPauseHoldsARunUntilTheEndpointIsResumed(t *testing.T) {
	hold, release := rig.Hold(200)
	s := newScene(t, 2, hold)
	s.missed(3)
	s.StartWorker()
	id := s.start(resend.RecoveryRequest{})
	s.receiver.Wait(1)
	s.SetStatus(s.scope, s.endpoint, endpoint.Paused)
	release()
	s.await(id, "running: 1 delivered, 0 failed, 0 passed, 2 remaining of 3")

	// Once another endpoint's event has arrived, the worker has had its chance.
	s.Waker.Wake(s.endpoint)
	other := s.Account("other")
	s.Endpoint(other, rig.NewReceiver(t).URL)
	s.WaitState(other, s.PublishOne(other), history.Delivered)
	s.wantReceived("0")

	s.SetStatus(s.scope, s.endpoint, endpoint.Active)
	s.await(id, "finished: 3 delivered, 0 failed, 0 passed, 0 remaining of 3")
}

func TestDisablingOrDeletingTheEndpointEndsARun(t *testing.T) {
	t.Parallel()
	for _, status := range []endpoint.Status{endpoint.Disabled, endpoint.Deleted} {
		t.Run(string(status), func(t *testing.T) {
			hold, release := rig.Hold(200)
			s := newScene(t, 2, hold)
			s.missed(3)
			s.StartWorker()
			id := s.start(resend.RecoveryRequest{})
			s.receiver.Wait(1)
			s.SetStatus(s.scope, s.endpoint, status)
			release()
			s.await(id, "endpoint_off: 1 delivered, 0 failed, 0 passed, 2 remaining of 3")
			s.wantTidy()
		})
	}
}

func TestLiveEventsAndReplaysPassARunToASlowReceiver(t *testing.T) {
	hold, release := rig.Hold(200)
	s := newScene(t, 4, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("webhook-event-type") != "invoice.paid" {
			hold(w, r)
		}
	})
	s.missed(10)
	replayed := s.PublishPast(s.scope, s.endpoint, "invoice.paid", "1", time.Minute)
	s.StartWorker()
	id := s.start(resend.RecoveryRequest{})
	s.receiver.Wait(2)

	for range 3 {
		s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered)
	}
	s.Must(resend.Replay(t.Context(), s.DB, s.Waker.Wake, s.scope, replayed))
	s.WaitState(s.scope, replayed, history.Delivered)
	s.await(id, "running: 0 delivered, 0 failed, 0 passed, 11 remaining of 11")
	release()
	s.await(id, "finished: 10 delivered, 0 failed, 1 passed, 0 remaining of 11")
	s.wantTidy()
}

func TestRecoveryGoesOnPastALongStretchThatNeedsNoSend(t *testing.T) {
	s := newScene(t, 2)
	s.past("first", 3)
	for range 520 {
		s.past("gone", 2)
	}
	s.past("last", 1)
	run := s.start(resend.RecoveryRequest{})
	s.DeleteEvents("type = 'gone'")
	s.StartWorker()
	s.await(run, "running: 1 delivered, 0 failed, 501 passed, 20 remaining of 522")
	s.Must(s.Jobs().Once(t.Context()))
	s.await(run, "finished: 2 delivered, 0 failed, 520 passed, 0 remaining of 522")
	s.wantReceived("first last")
	s.wantTidy()
}

// answers replies to each event with the status that is its type.
func answers(w http.ResponseWriter, r *http.Request) {
	status, _ := strconv.Atoi(r.Header.Get("webhook-event-type"))
	w.WriteHeader(status)
}

func TestRejectionsDoNotStopARunAndAnOutageDoes(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]resend.Finding{
		422: resend.SomeRejected, 400: resend.SomeRejected, 413: resend.SomeRejected,
		500: resend.StoppedByFailures, 401: resend.StoppedByFailures, 404: resend.StoppedByFailures, 429: resend.StoppedByFailures,
	} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			s := newScene(t, 2, answers)
			for i := range 25 {
				s.past(strconv.Itoa(status), 100-i, failure)
			}
			s.past("200", 1, failure)
			s.StartWorker()
			id := s.start(resend.RecoveryRequest{})
			s.WaitIdle()
			r, err := resend.ReportRecovery(t.Context(), s.DB, s.scope, id)
			s.Must(err)
			wentOn := r.Delivered == 1 && r.Failed == 25 && r.Rejected == 25 && r.Undelivered == 25 && slices.Equal(r.RejectedWith, []int32{int32(status)})
			stopped := r.Delivered == 0 && r.Failed == resend.GiveUpAfter && r.Rejected == 0 && r.Undelivered == 26
			if r.Finding() != want || wentOn != (want == resend.SomeRejected) || stopped == wentOn {
				t.Errorf("the finding is %d, want %d, of %+v", r.Finding(), want, r)
			}
		})
	}
}

func TestStartWaitsForAPublishThatSawTheEndpointDisabled(t *testing.T) {
	s := newScene(t, 2)
	skipped := s.past("skipped", 1)
	s.Exec("CREATE TABLE unseen AS SELECT * FROM undelivered; DELETE FROM undelivered")
	publish, err := s.DB.Pool.Begin(t.Context())
	s.Must(err)
	defer publish.Rollback(t.Context()) //nolint:errcheck // it has mostly ended by then
	_, err = publish.Exec(t.Context(), "SELECT FROM event_counters FOR NO KEY UPDATE; INSERT INTO undelivered SELECT * FROM unseen")
	s.Must(err)

	var start errgroup.Group
	start.Go(func() error {
		_, err := s.try(resend.RecoveryRequest{})
		return err
	})
	testenv.Eventually(t, "the start to wait", func() bool {
		return s.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
	})
	s.Must(publish.Commit(t.Context()))
	s.Must(start.Wait())
	if s.Count("owed_sends WHERE delivery_id = $1", skipped) != 1 {
		t.Error("the recovery missed the delivery")
	}
}
