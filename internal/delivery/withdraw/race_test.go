package withdraw_test

import (
	"errors"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// Each withdrawal races a retry, a replay, and a send to an endpoint whose lock it does not take.
func TestNothingLeavesAfterAWithdrawalWhateverIsQueuedAtThatMoment(t *testing.T) {
	t.Parallel()
	r, to, ctx := rig.New(t), rig.NewReceiver(t, rig.Status(http.StatusBadGateway)), t.Context()
	acme, policy := r.Account("acme"), r.Policy("quick", 50, 0.005)
	r.Endpoint(acme, to.URL, endpoint.Fields{RetryPolicy: policy})
	other := r.Endpoint(acme, to.URL, endpoint.Fields{RetryPolicy: policy, EventTypes: &[]string{"none"}})
	r.StartWorker()
	r.Exec("CREATE TABLE answered (event_id text, at timestamptz DEFAULT clock_timestamp())")
	for range 40 {
		event := r.Publish(acme, "a", "1")
		unlessWithdrawn := func(err error) error {
			if errors.Is(err, withdraw.ErrWithdrawn) {
				return nil
			}
			return err
		}
		var all errgroup.Group
		all.Go(func() error {
			return unlessWithdrawn(resend.Replay(ctx, r.DB, r.Waker.Wake, acme, event.Deliveries[0].ID))
		})
		all.Go(func() error {
			_, err := r.Publisher.Send(ctx, acme, event.ID, other.ID)
			return unlessWithdrawn(err)
		})
		r.Must(withdraw.Event(ctx, r.DB, r.Waker.Wake, r.Operator, "acme", event.ID, "A test"))
		r.Must(all.Wait())
		r.Exec("INSERT INTO answered (event_id) VALUES ($1)", event.ID)
	}
	r.WaitIdle()
	// A request that was leased before the withdrawal may leave just after it. No delivery gets a second.
	late := "(SELECT FROM attempts a JOIN answered w ON w.event_id = a.event_id AND a.sent_at > w.at GROUP BY a.delivery_id HAVING count(*) > 1) late"
	if n, sent := r.Count(late), len(to.Requests()); n > 0 || sent != r.Count("attempts") {
		t.Errorf("%d deliveries went on after their withdrawal, and %d requests have %d attempts", n, sent, r.Count("attempts"))
	}
}
