package worker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestFailedReplayLeavesScheduleAlone(t *testing.T) {
	s := newScene(t, 3, never, rig.Status(500), rig.Status(410), rig.Status(200))
	s.StartWorker()
	before := s.WaitState(s.scope, s.PublishOne(s.scope), history.Retrying)
	s.replay(before.ID)
	after := s.WaitAttempts(s.scope, before.ID, 2)

	if *after.Next != *before.Next || after.Replay != nil || after.Latest().NextAttemptAt != nil {
		t.Errorf("next was %+v and is %+v, with replay %+v", before.Next, after.Next, after.Replay)
	}
	s.wantStatus(endpoint.Active)
	s.makeDue()
	wantStory(t, s.WaitAttempts(s.scope, before.ID, 3), "delivered: 1/3 500, replay 410, 2/3 200")
}

func TestSuccessfulReplayCancelsRetries(t *testing.T) {
	s := newScene(t, 3, never, rig.Status(500), rig.Status(200))
	s.StartWorker()
	id := s.WaitState(s.scope, s.PublishOne(s.scope), history.Retrying).ID
	s.Must(resend.Replay(t.Context(), s.DB, s.Waker.Wake, s.User(s.scope, "ann@example.com", auth.Member), id))
	d := s.WaitAttempts(s.scope, id, 2)

	wantStory(t, d, "delivered: 1/3 500, replay 200")
	if by := *d.Latest().RequestedBy; by != "ann@example.com" {
		t.Errorf("the replay was asked for by %s", by)
	}
	if s.Count("owed_sends") != 0 {
		t.Error("a retry is still owed")
	}
}

func TestReplayWaitsForTheRetryInFlightAndGoesOnlyIfThatFails(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]string{500: "delivered: 1/2 500, 2/2 500, replay 200", 200: "delivered: 1/2 500, 2/2 200"} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			hold, release := rig.Hold(status)
			s := newScene(t, 2, soon, rig.Status(500), hold, rig.Status(200))
			s.StartWorker()
			id := s.PublishOne(s.scope)
			s.receiver.Wait(2)
			s.replay(id)
			// This falls due after the replay, so the worker has passed over that.
			s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered)
			s.wantRequests(3)
			release()
			s.WaitIdle()
			wantStory(t, s.Delivery(s.scope, id), want)
		})
	}
}

func TestDoubleClickIsOneReplay(t *testing.T) {
	s := newScene(t, 1, never)
	stop := s.StartWorker()
	id := s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered).ID
	stop()

	hold, release := rig.Hold(200)
	s.receiver.Script(hold)
	s.replay(id)
	s.replay(id)
	s.StartWorker()
	s.receiver.Wait(2)
	s.replay(id)
	if replay := s.Delivery(s.scope, id).Replay; replay == nil || !replay.Sending {
		t.Errorf("the replay in flight reads as %+v", replay)
	}
	release()
	s.WaitIdle()

	wantStory(t, s.Delivery(s.scope, id), "delivered: 1/1 200, replay 200")
	s.wantRequests(2)
}

func TestReplayIsRefusedWithItsCause(t *testing.T) {
	s := newScene(t, 1, never)
	id := s.PublishOne(s.scope)
	refused := func(scope auth.Scope, kind fault.Kind, cause string) {
		t.Helper()
		if err := resend.Replay(t.Context(), s.DB, s.Waker.Wake, scope, id); !fault.Is(err, kind) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a refusal that says %q", err, cause)
		}
		if s.Count("owed_sends WHERE trigger = 'replay'") != 0 {
			t.Fatal("a refused replay is owed")
		}
	}
	refused(s.Account("other"), fault.KindNotFound, "not found")
	refused(auth.Scope{}, fault.KindNotFound, "not found")
	refused(s.User(s.scope, "vic@example.com", auth.Viewer), fault.KindForbidden, "viewer")
	for _, status := range []endpoint.Status{endpoint.Paused, endpoint.Disabled, endpoint.Deleted} {
		s.SetStatus(s.scope, s.endpoint, status)
		refused(s.scope, fault.KindConflict, string(status))
	}
}
