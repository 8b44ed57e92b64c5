package worker_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestWorkerAndReaperInOneGroupWriteOneAttemptWithWhatTheWorkerSaw(t *testing.T) {
	s := newScene(t, 2, never)
	committer := worker.NewCommitter(t.Context(), s.DB)
	seen, unknown := attempt.Outcome{Status: new(int32(200)), Duration: new(time.Millisecond)}, attempt.Interruption("reaped")
	for _, outcomes := range [][]attempt.Outcome{{seen, unknown}, {unknown, seen}} {
		id := s.PublishOne(s.scope)
		leases, err := committer.Claim(s.endpoint)
		s.Must(err)
		var group []worker.Result
		for _, outcome := range outcomes {
			group = append(group, worker.Result{Lease: leases[0], SentAt: time.Now(), EndedAt: time.Now(), Outcome: outcome})
		}
		s.Must(committer.Record(group...))
		s.Must(committer.Record(group...))

		wantStory(t, s.Delivery(s.scope, id), "delivered: 1/2 200")
	}
	if s.Count("owed_sends") != 0 {
		t.Error("a send is still owed")
	}
}
