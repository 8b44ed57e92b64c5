package worker_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestGoneDisablesTheEndpointAndLaterEventsAreSkipped(t *testing.T) {
	s := newScene(t, 3, never, rig.Status(500), rig.Status(410))
	s.StartWorker()
	waiting := s.WaitState(s.scope, s.PublishOne(s.scope), history.Retrying)
	gone := s.WaitAttempts(s.scope, s.PublishOne(s.scope), 1)

	wantStory(t, gone, "failed: 1/3 410")
	s.wantStatus(endpoint.Disabled)
	wantStory(t, s.Delivery(s.scope, waiting.ID), "failed: 1/3 500")
	wantStory(t, s.Delivery(s.scope, s.PublishOne(s.scope)), "skipped")
	if gone.Latest().NextAttemptAt != nil || s.Count("owed_sends") != 0 {
		t.Error("a send is still owed to a disabled endpoint")
	}
}

func TestEnabledEndpointThatFailsOnceStaysEnabled(t *testing.T) {
	s := newScene(t, 3, never, rig.Status(410), rig.Status(500))
	s.StartWorker()
	s.WaitState(s.scope, s.PublishOne(s.scope), history.Failed)
	s.SetStatus(s.scope, s.endpoint, endpoint.Active)

	wantStory(t, s.WaitAttempts(s.scope, s.PublishOne(s.scope), 1), "retrying: 1/3 500")
	s.wantStatus(endpoint.Active)
}

func TestGoneFromAFormerURLDoesNotDisable(t *testing.T) {
	hold, release := rig.Hold(410)
	s := newScene(t, 3, soon, hold, rig.Status(200))
	s.edit(endpoint.Fields{URL: new(s.receiver.URL + "/?token=former")})
	s.StartWorker()
	id := s.PublishOne(s.scope)
	s.receiver.Wait(1)
	s.edit(endpoint.Fields{URL: new(s.receiver.URL + "/?token=present")}) // masked, the two are the same
	release()

	wantStory(t, s.WaitAttempts(s.scope, id, 2), "delivered: 1/3 410, 2/3 200")
	s.wantStatus(endpoint.Active)
}

func TestPauseHoldsAndResumeSends(t *testing.T) {
	s := newScene(t, 3, never)
	s.SetStatus(s.scope, s.endpoint, endpoint.Paused)
	s.StartWorker()
	id := s.PublishOne(s.scope)
	s.wantOnlyRequests(0)
	wantStory(t, s.Delivery(s.scope, id), "held")

	s.SetStatus(s.scope, s.endpoint, endpoint.Active)
	wantStory(t, s.WaitAttempts(s.scope, id, 1), "delivered: 1/3 200")
}

func TestSwitchingOffCancelsWhatWaitsAndRecordsWhatIsInFlight(t *testing.T) {
	for _, off := range []endpoint.Status{endpoint.Disabled, endpoint.Deleted} {
		t.Run(string(off), func(t *testing.T) {
			hold, release := rig.Hold(500)
			s := newScene(t, 3, soon, hold)
			s.edit(endpoint.Fields{MaxInFlight: new(1)})
			s.StartWorker()
			inFlight := s.PublishOne(s.scope)
			s.receiver.Wait(1)
			waiting := s.PublishOne(s.scope)
			s.SetStatus(s.scope, s.endpoint, off)
			release()
			s.WaitIdle()

			wantStory(t, s.Delivery(s.scope, inFlight), "failed: 1/3 500")
			wantStory(t, s.Delivery(s.scope, waiting), "skipped")
			s.wantRequests(1)
		})
	}
}

// A publish does not lock endpoints, so it can commit just after one is disabled.
func TestSendOwedToAnEndpointThatIsOffIsDropped(t *testing.T) {
	s := newScene(t, 3, never)
	id := s.PublishOne(s.scope)
	s.Exec("UPDATE endpoints SET status = 'disabled'")
	if d := s.Delivery(s.scope, id); d.State != history.Skipped || d.Next != nil {
		t.Errorf("the delivery is %s and shows %+v as next", d.State, d.Next)
	}
	s.StartWorker()
	s.WaitIdle()
	s.wantRequests(0)
}

func TestEditedURLHoldsForTheNextSend(t *testing.T) {
	s := newScene(t, 3, never, rig.Status(404), rig.Status(200))
	s.StartWorker()
	id := s.PublishOne(s.scope)
	s.WaitState(s.scope, id, history.Retrying)
	s.edit(endpoint.Fields{URL: new(s.receiver.URL + "/repaired")})
	s.makeDue()
	d := s.WaitState(s.scope, id, history.Delivered)

	if uri := s.receiver.Requests()[1].URI; uri != "/repaired" {
		t.Errorf("the retry went to %s", uri)
	}
	if first, second := d.Attempts[0].URL, d.Attempts[1].URL; first != s.receiver.URL || second != s.receiver.URL+"/repaired" {
		t.Errorf("the attempts name %s and %s", first, second)
	}
}

// One transaction for all would hold the endpoint's lock, and with it the workers, as long as it took.
func TestLongBacklogIsCancelledOrFreedInSeveralTransactions(t *testing.T) {
	const blockAll = "UPDATE owed_sends SET state = 'blocked'"
	for name, c := range map[string]struct {
		change  func(scene)
		written string
	}{
		"disabled": {func(s scene) { s.SetStatus(s.scope, s.endpoint, endpoint.Disabled) }, "undelivered WHERE kind = 'skipped'"},
		"deleted":  {func(s scene) { s.SetStatus(s.scope, s.endpoint, endpoint.Deleted) }, "undelivered WHERE kind = 'skipped'"},
		"no longer ordered": {func(s scene) {
			s.edit(endpoint.Fields{Ordered: new(true)})
			s.Exec(blockAll)
			s.edit(endpoint.Fields{Ordered: new(false)})
		}, "owed_sends WHERE due_at <= now()"},
		"left blocked by a process that died": {func(s scene) {
			s.Exec(blockAll)
			s.Must(s.Jobs().Once(s.t.Context()))
		}, "owed_sends WHERE due_at <= now()"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3, never)
			s.publishMany(1100)
			c.change(s)
			if rows, commits := s.Count(c.written), s.Count("(SELECT DISTINCT xmin::text FROM "+c.written+") commits"); rows != 1100 || commits != 3 {
				t.Errorf("%d rows were written in %d transactions, want 1,100 in 3", rows, commits)
			}
		})
	}
}
