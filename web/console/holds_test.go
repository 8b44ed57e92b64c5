package console_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func bodiesAt(to *rig.Receiver) (bodies []string) {
	for _, r := range to.Requests() {
		bodies = append(bodies, string(r.Body))
	}
	return bodies
}

func TestAdminHoldsATypeWithdrawsAnHourOfItAndReleases(t *testing.T) {
	s := newOperatorScene(t)
	ordered, other := rig.NewReceiver(t), s.Account("other")
	hook := s.Endpoint(s.Scope, s.Receiver.URL).ID
	s.Endpoint(other, ordered.URL, endpoint.Fields{Ordered: new(true)})
	s.PublishPast(s.Scope, hook, "invoice.paid", "0", 30*time.Minute, site.PassedAt(30*time.Minute))
	s.StartWorker()
	page := browser.Open(t)
	page.Zone("Asia/Tokyo")
	page.Go(s.URL + "/staff/login?next=/staff/holds")
	page.Fill("#email", "ada@example.com")
	page.Fill("#password", rig.Password)
	page.Submit("main form button")
	for field, value := range map[string]string{"#name": "Bad invoices", "#reason": "Totals are wrong", "#event_types": "Invoice.*", "#notice": "We are checking our invoices."} {
		page.Fill(field, value)
	}
	page.Submit("#new-hold button")

	s.Owe(s.PublishPast(s.Scope, hook, "invoice.paid", `"older"`, 2*time.Hour), 1)
	s.Exec("UPDATE owed_sends SET due_at = now()")
	bad := s.Publish(s.Scope, "invoice.paid", `"bad"`)
	s.Publish(other, "invoice.sent", `"bad"`)
	s.Publish(other, "order.created", `"behind"`)
	s.WaitState(s.Scope, s.Publish(s.Scope, "order.created", `"other type"`).Deliveries[0].ID, history.Delivered)
	held := "/deliveries/" + bad.Deliveries[0].ID
	site.WantText(t, s.Owner.Get("/a/acme"+held), "#verdict", "Held by us", "We are checking our invoices.")
	site.WantText(t, s.Owner.Get("/a/acme/deliveries?state=held"), "main", "We are holding Invoice.* events", "Held by us")
	s.API.Do("POST", site.AcmeAPI+held+"/replay", "").Want(409)

	page.Submit(`.subtabs [href$=bulk-actions]`)
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	s.Must(err)
	page.Fill("#since", time.Now().Add(-time.Hour).In(tokyo).Format("2006-01-02T15:04:05"))
	page.Fill("#event_types", "invoice.*")
	page.Submit("#new-action button")
	if counted := page.Text("#preview h2"); counted != "3 events in 2 accounts" {
		t.Errorf("the preview counts %s", counted)
	}
	s.Publish(s.Scope, "invoice.paid", `"after the preview"`)
	page.Fill("#reason", "Their totals were wrong")
	page.Submit("#preview button")
	action := page.URL()

	// The release comes before the withdrawal has run, and must wait for it.
	s.awaitSetAside(4)
	page.Submit(`.subtabs [href$=holds]`)
	browser.Eval[bool](page, "(window.confirm = () => true, true)")
	page.Submit("[data-hold=bad-invoices] button")
	s.Must(sendqueue.Release(t.Context(), s.DB))
	page.Go(action)
	s.round()
	page.WaitFor("#bulk[data-state=finished]")
	s.WaitIdle()
	if got := slices.Sorted(slices.Values(bodiesAt(s.Receiver))); fmt.Sprint(got, bodiesAt(ordered)) != `["after the preview" "older" "other type"] ["behind"]` {
		t.Errorf("the receivers got %s and %s", got, bodiesAt(ordered))
	}
	if listed, exported := page.Text("#bulk tbody"), s.admin.Get(strings.TrimPrefix(action, s.URL)+"/export").Body; !strings.Contains(listed, "acme") || strings.Count(exported, hook) != 1 {
		t.Errorf("those who had received them are %q, and %q", listed, exported)
	}
	wantExcelButton(t, s.admin, strings.TrimPrefix(action, s.URL))
	site.WantText(t, s.Owner.Get("/a/acme/events/"+bad.ID), "[data-withdrawn]", "Their totals were wrong")
	site.WantText(t, s.Owner.Get("/a/acme/deliveries?state=withdrawn"), ".delivery-row", "Withdrawn")
	activity := s.Owner.Get("/a/acme/activity")
	if site.WantText(t, activity, "#activity", "held the sending of", "withdrew", "released the hold"); strings.Contains(activity.Body, "Totals are wrong") {
		t.Error("the customer reads the reason that was for staff")
	}
	s.CheckCaches()
}

func TestReleaseIsPacedAndAnotherHoldStillHolds(t *testing.T) {
	s := newOperatorScene(t)
	hook := s.Endpoint(s.Scope, s.Receiver.URL).ID
	failed := s.PublishPast(s.Scope, hook, "b", "0", time.Hour, site.FailedAt(time.Hour))
	s.API.Do("PUT", "/api/v1/holds/all", `{"reason": "r"}`).Want(201)
	s.API.Do("PUT", "/api/v1/holds/all", `{"reason": "r", "notice": "n"}`).Want(200)
	s.API.Do("PUT", "/api/v1/holds/b", `{"reason": "r", "event_types": ["b"], "accounts": ["acme"]}`).Want(201)
	s.API.Do("PUT", "/api/v1/holds/typo", `{"reason": "r", "accounts": ["acne"]}`).Want(422)
	alerts := rig.NewReceiver(t)
	s.Endpoint(s.alerts, alerts.URL)
	s.StartWorker()
	for range 60 {
		s.Publish(s.Scope, "a", "1")
	}
	still := s.Publish(s.Scope, "b", "2").Deliveries[0].ID
	s.WaitState(s.alerts, s.PublishOne(s.alerts), history.Delivered)
	s.awaitSetAside(61)
	if feed := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get(site.AcmeAPI + "/feed?limit=100")); len(feed.Data) != 62 {
		t.Errorf("the feed has %d events", len(feed.Data))
	}

	s.API.Do("DELETE", "/api/v1/holds/all", "").Want(204)
	released := time.Now()
	s.round()
	if got := s.Receiver.Wait(60); got[59].At.Sub(released) < 600*time.Millisecond {
		t.Errorf("sixty left within %s", got[59].At.Sub(released))
	}
	s.awaitSetAside(1)
	for _, path := range []string{"/accounts/acme/deliveries/" + failed + "/replay", "/accounts/acme/endpoints/" + hook + "/recover", "/bulk-actions"} {
		body := map[string]string{"recover": `{"since": "2020-01-01"}`, "bulk-actions": `{"action": "recover", "since": "2020-01-01", "reason": "r"}`}[path[strings.LastIndex(path, "/")+1:]]
		s.API.Do("POST", "/api/v1"+path, body).Want(409)
	}
	if d := s.Delivery(s.Scope, still); d.State != history.Held || len(d.Attempts) > 0 {
		t.Errorf("it is %s, after %d attempts", d.State, len(d.Attempts))
	}
}

// awaitSetAside waits until claims have set that many sends aside.
func (s operatorScene) awaitSetAside(n int) {
	s.t.Helper()
	testenv.Eventually(s.t, "held sends to be set aside", func() bool { return s.Count("owed_sends WHERE held_by IS NOT NULL") == n })
}

func TestPagesWarnBeforeRetentionDeletesWaitingEvents(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	acme := s.Account("acme")
	e := s.Endpoint(acme, "https://example.com", endpoint.Fields{Status: new("paused")})
	s.Owe(s.PublishPast(acme, e.ID, "a", "1", 86*24*time.Hour), 1)
	s.API.Do("PUT", "/api/v1/holds/everything", `{"reason": "A test"}`).Want(201)
	s.Must(s.Jobs().Once(t.Context()))

	owner, staff := s.Member(acme, "own@example.com", auth.Owner), s.Staff("Sam", "sam@example.com", auth.Support)
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + e.ID} {
		site.WantText(t, owner.Get(path), "[data-finding=events_expiring]", "its held events will be deleted unsent", "Resume")
	}
	for _, path := range []string{"/staff/fleet", "/staff/holds"} {
		site.WantText(t, staff.Get(path), "[data-finding=events_expiring]", "behind the hold everything will be deleted unsent")
	}
}
