package resend_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestFailedRetryingAndSkippedGoOldestFirstAndNothingElseGoes(t *testing.T) {
	s := newScene(t, 2)
	s.past("skipped", 3)
	failed := s.past("failed", 2, failure)
	retrying := s.past("retrying", 4, failure)
	s.Owe(retrying, 2)
	s.Owe(s.past("pending", 5), 1)
	s.past("delivered", 6, success)
	s.past("expired", 100)
	s.Exec("UPDATE installation SET history_pruned_before = now() - interval '50 hours'")
	s.PublishPast(s.scope, s.Endpoint(s.scope, s.receiver.URL).ID, "a", "another endpoint's", time.Hour, failure)
	s.receiver.Script(rig.Status(500), rig.Status(200))
	s.StartWorker()
	test, err := s.Publisher.Test(t.Context(), s.scope, s.endpoint, "")
	s.Must(err)
	s.WaitState(s.scope, test.Deliveries[0].ID, history.Failed)

	preview, err := resend.PreviewRecovery(t.Context(), s.DB, s.scope, s.endpoint, resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}})
	s.Must(err)
	if preview.Total != 3 || preview.Standings["failed"] != 1 || preview.Standings["retrying"] != 1 || preview.Standings["skipped"] != 1 || preview.Standings["delivered"] != 0 {
		t.Errorf("the preview is %+v", preview)
	}
	s.await(s.start(resend.RecoveryRequest{}), "finished: 3 delivered, 0 failed, 0 passed, 0 remaining of 3")
	s.wantReceived(`{"test":true} retrying skipped failed`)

	if a := s.Delivery(s.scope, failed).Latest(); a.Trigger != attempt.Recovery || a.Number != nil || *a.RequestedBy != s.scope.Actor() {
		t.Errorf("the recovery's attempt is %+v", a)
	}
	if owed := s.Count("owed_sends WHERE delivery_id = $1", retrying); owed > 0 {
		t.Error("a recovered delivery is still owed its retry")
	}
	s.await(s.start(resend.RecoveryRequest{}), "finished: 0 delivered, 0 failed, 0 passed, 0 remaining of 0")
}

func TestDeliveredEventsGoAgainOnlyWhenAskedForAndKeepTheirID(t *testing.T) {
	s := newScene(t, 2)
	delivered := s.past("delivered", 2, failure, success)
	s.past("failed", 1, failure)
	s.StartWorker()
	s.await(s.start(resend.RecoveryRequest{IncludeDelivered: true}), "finished: 2 delivered, 0 failed, 0 passed, 0 remaining of 2")
	s.wantReceived("delivered failed")
	if got, want := s.receiver.Requests()[0].Header.Get("webhook-id"), s.Delivery(s.scope, delivered).EventID; got != want {
		t.Errorf("the webhook-id is %s, want %s", got, want)
	}
	s.wantTidy()
}

func TestTypesMatchAsSubscriptionsDoAndTheRangeEndsBeforeUntil(t *testing.T) {
	s := newScene(t, 2)
	var at []*time.Time
	for i, name := range []string{"invoice.paid", "Invoice.line.added", "invoices.paid", "a_b.made", "axb.made", "100%.off", "1000.off", `c\d.made`} {
		at = append(at, new(s.Delivery(s.scope, s.past(name, 20-i)).CreatedAt))
	}
	for _, c := range []struct {
		types  string
		period input.Period
		want   string
	}{
		{types: "INVOICE.*", want: "invoice.paid Invoice.line.added"},
		{types: "invoice invoice.PAID", want: "invoice.paid"},
		{types: "a_b.*", want: "a_b.made"},
		{types: "a_b.made 100%.*", want: "a_b.made 100%.off"},
		{types: `c\d.*`, want: `c\d.made`},
		{types: "% _"},
		{types: "*", period: input.Between(at[2], at[4]), want: "invoices.paid a_b.made"},
	} {
		request := resend.RecoveryRequest{Period: c.period, EventTypes: strings.Fields(c.types)}
		id := s.start(request)
		var got string
		s.Must(s.DB.Pool.QueryRow(t.Context(), `SELECT coalesce(string_agg(event_type, ' ' ORDER BY place DESC), '')
			FROM action_members JOIN deliveries ON id = member_id WHERE action_id IN (SELECT action_id FROM recoveries WHERE ending IS NULL)`).Scan(&got))
		if got != c.want {
			t.Errorf("%s chose %q, want %q", c.types, got, c.want)
		}
		s.Must(resend.CancelRecovery(t.Context(), s.DB, s.scope, id))
	}
}

func TestRefusedStartNamesItsCauseAndLeavesNothing(t *testing.T) {
	s := newScene(t, 2)
	s.missed(2)
	since := input.Period{Since: "2020-01-01"}
	for cause, request := range map[string]resend.RecoveryRequest{
		"is required":        {},
		"is not a time":      {Period: input.Period{Since: "yesterday"}},
		"is in the future":   {Period: input.Period{Since: "2999-01-01"}},
		"before the start":   {Period: input.Period{Since: "2020-01-02", Until: "2020-01-01"}},
		"between 1 and 1000": {Period: since, PerSecond: new(0)},
		"out of place":       {Period: since, EventTypes: []string{"*.paid"}},
	} {
		_, err := resend.StartRecovery(t.Context(), s.DB, s.Waker.Wake, s.scope, s.endpoint, request)
		if !fault.Is(err, fault.KindInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	for _, status := range []endpoint.Status{endpoint.Paused, endpoint.Disabled} {
		s.SetStatus(s.scope, s.endpoint, status)
		if _, err := s.try(resend.RecoveryRequest{}); !fault.Is(err, fault.KindConflict) || !strings.Contains(err.Error(), string(status)) {
			t.Errorf("an endpoint that is %s: got %v", status, err)
		}
	}
	s.wantTidy()
}
