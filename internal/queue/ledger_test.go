package queue_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/attempt"
	"github.com/waybill-project/waybill/internal/queue"
)

func TestWorkerAndReaperInOneGroupWriteOneAttemptWithWhatTheWorkerSaw(t *testing.T) {
	s := newScene(t, 2, never)
	ledger := queue.NewLedger(t.Context(), s.DB)
	seen, unknown := attempt.Outcome{Status: new(int32(200)), Duration: new(time.Millisecond)}, attempt.Interruption("reaped")
	for _, outcomes := range [][]attempt.Outcome{{seen, unknown}, {unknown, seen}} {
		id := s.PublishOne(s.scope)
		leases, err := ledger.Claim(s.endpoint)
		s.Must(err)
		var group []queue.Result
		for _, outcome := range outcomes {
			group = append(group, queue.Result{Lease: leases[0], SentAt: time.Now(), EndedAt: time.Now(), Outcome: outcome})
		}
		s.Must(ledger.Record(group...))
		s.Must(ledger.Record(group...))

		wantStory(t, s.Delivery(s.scope, id), "delivered: 1/2 200")
	}
	if s.Count("owed_sends") != 0 {
		t.Error("a send is still owed")
	}
}
