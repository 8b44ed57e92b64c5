package portal_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestEachVerdictFollowsFromItsEvidence(t *testing.T) {
	s := newScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	const day = 24 * time.Hour
	var in auth.Scope
	var to string
	past := func(ago time.Duration, attempts ...rig.Past) string {
		return s.PublishPast(in, to, "invoice.paid", "1", ago, attempts...)
	}
	switched := func(status endpoint.Status) func() string {
		return func() string {
			s.SetStatus(in, to, status)
			return s.PublishOne(in)
		}
	}
	overdue := func(id string) string {
		s.Exec("UPDATE owed_sends SET due_at = now() - interval '1 minute' WHERE delivery_id = $1", id)
		s.Exec("UPDATE endpoints SET enabled_at = now() - interval '1 hour' WHERE account_id = $1", in.Account())
		return id
	}
	for i, c := range []struct {
		name string
		// arrange returns the id to focus on.
		arrange          func() string
		focused, account diagnosis.Verdict
		says             string
	}{
		{"no event", func() string { return to }, diagnosis.NothingPublished, diagnosis.NothingPublished, "No event has been published"},
		{"a success", func() string { return past(time.Hour, site.PassedAt(time.Hour)) }, diagnosis.AllDelivered, diagnosis.AllDelivered, "200 OK"},
		{"a success, and then many tests", func() string {
			id := past(time.Hour, site.PassedAt(time.Hour))
			for range 11 {
				s.API.Do("POST", "/api/v1/accounts/"+in.Account()+"/endpoints/"+to+"/test", "").Want(202)
			}
			s.Exec("DELETE FROM owed_sends WHERE endpoint_id = $1", to)
			return id
		}, diagnosis.AllDelivered, diagnosis.AllDelivered, "200 OK"},
		{"a failure at an endpoint that was deleted", func() string {
			defer s.SetStatus(in, to, endpoint.Deleted)
			return past(time.Hour, site.FailedAt(time.Hour))
		}, diagnosis.Theirs, diagnosis.Theirs, "No more attempts"},
		{"a quiet account", func() string { return past(2*day, site.PassedAt(2*day)) }, diagnosis.AllDelivered, diagnosis.NothingPublished, "was delivered"},
		{"an error status", func() string { return past(time.Hour, site.FailedAt(time.Hour)) }, diagnosis.Theirs, diagnosis.Theirs, "502 Bad Gateway"},
		{"a timeout, then a success", func() string {
			return past(time.Hour, rig.Past{Ago: time.Hour, Failure: attempt.ReadTimeout}, site.PassedAt(time.Minute))
		}, diagnosis.AllDelivered, diagnosis.AllDelivered, "2 times"},
		{"no response, with a retry to come", func() string {
			id := past(time.Hour, rig.Past{Ago: time.Hour, Failure: attempt.ReadTimeout})
			s.Owe(id, 2)
			return id
		}, diagnosis.Theirs, diagnosis.Theirs, "Attempt 2 of 10 is due"},
		{"an interruption", func() string {
			return past(time.Hour, rig.Past{Ago: time.Hour, Failure: attempt.Interrupted})
		}, diagnosis.Ours, diagnosis.Ours, "interrupted on our side"},
		{"a pause", switched(endpoint.Paused), diagnosis.SwitchedOff, diagnosis.SwitchedOff, "paused"},
		{"a disabled endpoint", switched(endpoint.Disabled), diagnosis.SwitchedOff, diagnosis.SwitchedOff, "disabled"},
		{"another type", func() string { return s.Publish(in, "user.created", "1").ID }, diagnosis.NotSubscribed, diagnosis.NotSubscribed, "no endpoint of yours"},
		{"a send that is not yet due", func() string {
			id := past(0)
			s.Owe(id, 1)
			return id
		}, diagnosis.OnItsWay, diagnosis.OnItsWay, "On its way"},
		{"pruned history", func() string {
			s.Exec("UPDATE installation SET history_pruned_before = now() - interval '30 days'")
			return past(40 * day)
		}, diagnosis.Unknown, diagnosis.NothingPublished, "no longer know"},
		{"an overdue send", func() string { return overdue(s.PublishOne(in)) }, diagnosis.Ours, diagnosis.Ours, "The delay is ours"},
		{"an overdue callback", func() string {
			s.SetStatus(in, to, endpoint.Deleted)
			return overdue(s.PublishTo(in, s.Receiver.URL))
		}, diagnosis.Ours, diagnosis.Ours, "The delay is ours"},
	} {
		in = s.Account(fmt.Sprint("case", i))
		to = s.Endpoint(in, s.Receiver.URL, endpoint.Fields{EventTypes: &[]string{"invoice.*"}}).ID
		path := "/staff/accounts/" + in.Account()
		focused, whole := sam.Get(path+"?focus="+c.arrange()).Want(200), sam.Get(path).Want(200)
		site.WantText(t, focused, "#reply", c.says, s.URL+"/a/"+in.Account()+"/")
		for page, want := range map[*site.Response]diagnosis.Verdict{&focused: c.focused, &whole: c.account} {
			if got := page.Find("[data-verdict]").AttrOr("data-verdict", ""); got != string(want) {
				t.Errorf("%s: the verdict is %s, want %s: %s", c.name, got, want, page)
			}
		}
	}
	site.WantText(t, sam.Get("/staff"), "[data-queue=late]", "2 endpoints are waiting on us")
}
