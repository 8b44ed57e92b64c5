package resend_test

import (
	"errors"
	"testing"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/resend"
)

func TestPreviewCountsTheDeliveredEventsThatTheRunTakes(t *testing.T) {
	s := newScene(t, 2)
	s.past("delivered", 1, success)
	s.past("delivered before the mark", 99, success)
	s.Owe(s.past("delivered and still owed", 2, failure, success), 2)
	s.Owe(s.past("pending", 3), 1)
	s.past("failed", 4, failure)
	s.past("skipped", 5)
	s.past("expired", 100)
	s.Exec("UPDATE installation SET history_pruned_before = now() - interval '50 hours'")

	request := resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}, IncludeDelivered: true}
	preview, err := resend.PreviewRecovery(t.Context(), s.DB, s.scope, s.endpoint, request)
	s.Must(err)
	run, err := resend.GetRecovery(t.Context(), s.DB, s.scope, s.start(request))
	s.Must(err)
	if preview.Standings["delivered"] != 3 || preview.Total != 5 || run.Total != 5 {
		t.Errorf("the preview is %+v and the run takes %d, want 5 with 3 delivered", preview, run.Total)
	}
}

func TestRecoverySendsTheSetThatWasCountedAndStartsOnce(t *testing.T) {
	s := newScene(t, 2)
	s.past("counted", 3, failure)
	mended, pending := s.past("mended", 2, failure), s.past("pending", 1)
	s.Owe(pending, 1)
	request := resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}}
	preview, err := resend.PreviewRecovery(t.Context(), s.DB, s.scope, s.endpoint, request)
	s.Must(err)

	s.AddPast(mended, success)
	s.Exec("DELETE FROM owed_sends")
	s.AddPast(pending, failure)
	s.past("later", 0, failure)
	request.PreviewID = preview.ID
	changed := request
	changed.IncludeDelivered = true
	if _, err := s.try(changed); !errors.Is(err, action.ErrRecount) {
		t.Errorf("with other options: %v", err)
	}
	run := s.start(request)
	if again := s.start(request); again != run {
		t.Errorf("starting again gave %s, want %s", again, run)
	}
	s.StartWorker()
	s.await(run, "finished: 1 delivered, 0 failed, 1 passed, 0 remaining of 2")
	s.wantReceived("counted")
}

func TestOnlyTheNewestPreviewsAreKeptAndForAnHour(t *testing.T) {
	s := newScene(t, 2)
	s.missed(2)
	request := resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}}
	var previews []string
	for range 9 {
		preview, err := resend.PreviewRecovery(t.Context(), s.DB, s.scope, s.endpoint, request)
		s.Must(err)
		previews = append(previews, preview.ID)
	}
	s.WantCount(16, "action_members")
	s.Exec("UPDATE actions SET created_at = now() - interval '61 minutes' WHERE id <> $1", previews[8])
	s.Must(s.Jobs().Once(t.Context()))
	s.WantCount(2, "action_members")
	for _, gone := range previews[:2] {
		request.PreviewID = gone
		if _, err := s.try(request); !errors.Is(err, action.ErrRecount) {
			t.Errorf("starting a preview that has gone: %v", err)
		}
	}
	request.PreviewID = previews[8]
	s.await(s.start(request), "running: 0 delivered, 0 failed, 0 passed, 2 remaining of 2")
}

func TestExpiredHistoryIsRecoveredOnlyWhenAskedFor(t *testing.T) {
	s := newScene(t, 2)
	s.past("expired", 100)
	s.past("delivered before the mark", 99, success)
	s.past("failed", 4, failure)
	s.Exec("UPDATE installation SET history_pruned_before = now() - interval '50 hours'")
	s.StartWorker()
	s.await(s.start(resend.RecoveryRequest{}), "finished: 1 delivered, 0 failed, 0 passed, 0 remaining of 1")
	s.await(s.start(resend.RecoveryRequest{IncludeExpired: true}), "finished: 1 delivered, 0 failed, 0 passed, 0 remaining of 1")
	s.wantReceived("failed expired")
}
