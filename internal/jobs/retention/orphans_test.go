package retention_test

import (
	"context"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// race runs a transaction's work, starts a rival, and commits once the rival waits for a lock.
func race(t *testing.T, r *rig.Rig, work, rival func(*store.Queries) error) {
	var other errgroup.Group
	r.Must(r.DB.Write(t.Context(), func(q *store.Queries) error {
		if err := work(q); err != nil {
			return err
		}
		if _, err := q.Now(t.Context()); err != nil { // sends what was held back
			return err
		}
		other.Go(func() error { return r.DB.Write(context.Background(), rival) })
		testenv.Eventually(t, "the rival to wait", func() bool {
			return r.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == 1
		})
		return nil
	}))
	r.Must(other.Wait())
}

func TestAnEventThatIsDeletedWhileAChildIsAddedLeavesNoOrphan(t *testing.T) {
	r, scope := rig.Acme(t)
	ctx := t.Context()
	r.Endpoint(scope, rig.NewReceiver(t).URL)
	elsewhere := r.Endpoint(scope, rig.NewReceiver(t).URL, endpoint.Fields{EventTypes: &[]string{"none"}})
	for name, add := range map[string]func(q *store.Queries, eventID, deliveryID string) error{
		"a replay": func(q *store.Queries, _, deliveryID string) error {
			_, _, err := sendqueue.AddReplay(ctx, q, deliveryID, "a test", true)
			return err
		},
		"a retry or a recovery's send": func(q *store.Queries, _, deliveryID string) error {
			return sendqueue.Add(ctx, q, []sendqueue.NewSend{{DeliveryID: deliveryID, Trigger: attempt.Recovery}})
		},
		"a Send": func(q *store.Queries, eventID, _ string) error {
			_, err := q.InsertRequestedDelivery(ctx, store.InsertRequestedDeliveryParams{ID: "dlv_sent", EventID: eventID, EndpointID: elsewhere.ID, PolicyVersionID: 1})
			if err != nil {
				return err
			}
			return sendqueue.AddFirst(ctx, q, sendqueue.NewDelivery{ID: "dlv_sent"})
		},
	} {
		for _, childFirst := range []bool{true, false} {
			event := r.Publish(scope, "a", "1")
			r.Exec("DELETE FROM owed_sends")
			r.AddPast(event.Deliveries[0].ID, rig.Past{Status: 500})
			child := func(q *store.Queries) error { return add(q, event.ID, event.Deliveries[0].ID) }
			deletion := func(q *store.Queries) error {
				_, err := sendqueue.DeleteEvents(ctx, q, []string{event.ID}, false)
				return err
			}
			if childFirst {
				race(t, r, child, deletion)
			} else {
				race(t, r, deletion, child)
			}
			for _, table := range []string{"events", "deliveries", "attempts", "owed_sends", "undelivered", "delivery_causes"} {
				if r.Count(table) > 0 {
					t.Fatalf("%s, added first: %v, leaves a row in %s", name, childFirst, table)
				}
			}
		}
	}
}

func TestAResultThatComesAfterItsAccountIsDeletedIsDropped(t *testing.T) {
	r, scope := rig.Acme(t)
	reply, answer := rig.Hold(500)
	hook := rig.NewReceiver(t, reply)
	r.Endpoint(scope, hook.URL)
	r.PublishOne(scope)
	stop := r.StartWorker()
	hook.Wait(1)
	if finished, err := retention.DeleteAccount(t.Context(), r.DB, r.Operator, "acme"); !finished || err != nil {
		t.Fatal(finished, err)
	}
	r.Account("acme")
	answer()
	stop()
	for _, table := range []string{"events", "deliveries", "attempts", "owed_sends"} {
		r.WantCount(0, table)
	}
}

func TestNoStatementJoinsTwoAccountsAndTheDoctorFindsRowsThatDo(t *testing.T) {
	r, scope := rig.Acme(t)
	r.Endpoint(scope, rig.NewReceiver(t).URL)
	theirs, event := r.Endpoint(r.Account("other"), rig.NewReceiver(t).URL), r.Publish(scope, "a", "1")
	r.AddPast(event.Deliveries[0].ID, rig.Past{Status: 500})
	if _, err := r.Publisher.Send(t.Context(), scope, event.ID, theirs.ID); !fault.Is(err, fault.KindNotFound) {
		t.Errorf("Send gives %v", err)
	}
	added, err := r.DB.InsertRequestedDelivery(t.Context(), store.InsertRequestedDeliveryParams{ID: "dlv_1", EventID: event.ID, EndpointID: theirs.ID, PolicyVersionID: 1})
	if added != 0 || err != nil {
		t.Errorf("a requested delivery adds %d rows: %v", added, err)
	}
	err = r.DB.InsertPublished(t.Context(), store.InsertPublishedParams{
		DeliveryIDs: []string{"dlv_2"}, DeliveryAccounts: []string{"acme"}, DeliveryEvents: []string{event.ID}, DeliveryEndpoints: []string{theirs.ID},
		DeliveryTypes: []string{"a"}, DefaultPolicy: rig.DefaultPolicy,
	})
	if err == nil || !strings.Contains(err.Error(), `"account_id"`) {
		t.Errorf("a published delivery gives %v", err)
	}

	for _, c := range []struct{ change, want string }{
		{"SELECT", "ok       the oldest and the newest history has no orphans"},
		{"UPDATE attempts SET account_id = 'other'", "(events: 0, deliveries: 0, attempts: 1, owed_sends: 0)"},
		{"UPDATE events SET account_id = 'gone'", "(events: 1, deliveries: 1, attempts: 1, owed_sends: 0)"},
		{"DELETE FROM deliveries", "(events: 1, deliveries: 0, attempts: 1, owed_sends: 1)"},
	} {
		testenv.Session(t, r.DB.Pool.Config().ConnString(), "SET session_replication_role = replica", c.change)
		var out strings.Builder
		(&doctor.Report{Out: &out}).Storage(t.Context(), r.DB)
		testenv.WantIn(t, "the doctor", out.String(), c.want)
	}
}
