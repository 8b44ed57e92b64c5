package console_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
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

	// The release comes before the withdrawal has run.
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
	if feed := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get(site.AcmeAPI + "/feed?limit=100")); len(feed.Data) != 0 {
		t.Errorf("under the hold, the feed has %d events", len(feed.Data))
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
	s, acme := site.Acme(t)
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

func TestWithdrawnEventIsNeverSentAgain(t *testing.T) {
	s := newOperatorScene(t)
	answer, release := rig.Hold(500)
	s.Receiver.Script(answer, rig.Status(200))
	hook := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("quick", 5, 0.01)}).ID
	s.StartWorker()
	event := s.Publish(s.Scope, "a", "1")
	delivery := event.Deliveries[0].ID
	s.Receiver.Wait(1)
	for _, reason := range []string{"A mistake", "Again"} {
		s.API.Do("POST", site.AcmeAPI+"/events/"+event.ID+"/withdraw", `{"reason": "`+reason+`"}`).Want(200).WantBody(`"withdrawn_reason":"A mistake"`)
	}
	release()
	if d := s.WaitAttempts(s.Scope, delivery, 1); d.State != history.Withdrawn || d.Attempts[0].NextAttemptAt != nil {
		t.Errorf("after the request in flight it is %s, with a retry at %v", d.State, d.Attempts[0].NextAttemptAt)
	}
	s.API.Do("POST", site.AcmeAPI+"/deliveries/"+delivery+"/replay", "").Want(409)
	s.Owner.Post("/a/acme/events/"+event.ID+"/send", map[string][]string{"endpoint_id": {s.Endpoint(s.Scope, s.Receiver.URL).ID}}).Want(409)
	if run := s.API.Do("POST", site.AcmeAPI+"/endpoints/"+hook+"/recover", `{"since": "2020-01-01", "include_delivered": true}`); site.JSON[bulkAction](run.Want(202)).Total != 0 {
		t.Errorf("a recovery takes it: %s", run)
	}
	s.Exec("INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, due_at) VALUES ('acme', $1, $2, $3, 'replay', now())", event.ID, hook, delivery)
	s.WaitIdle() // a claim drops the send
	if s.Count("owed_sends") > 0 || len(s.Receiver.Requests()) != 1 {
		t.Error("it has a send")
	}
	for query, listed := range map[string]bool{"": false, "?include_withdrawn=true": true} {
		if got := s.API.Get(site.AcmeAPI + "/feed" + query).Want(200); strings.Contains(got.Body, `"withdrawn_at":"`) != listed || strings.Contains(got.Body, event.ID) != listed {
			t.Errorf("the feed: %s", got)
		}
	}
	s.CheckCaches()
}

func TestErasureLeavesNothingOfAPayloadInADump(t *testing.T) {
	const marker, subject = "MARKER-5d1c7e90", "person-81442"
	s := newOperatorScene(t)
	echo := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "https://example.com/?seen="+marker)
		w.WriteHeader(http.StatusFound)
		_, _ = io.WriteString(w, "unexpected "+marker)
	}
	gate := make(chan struct{})
	early, late := rig.NewReceiver(t, echo), rig.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) { <-gate; echo(w, r) })
	capturing := endpoint.Fields{CaptureBytes: new(1024), RetryPolicy: s.Policy("quick", 50, 0.2), EventTypes: &[]string{"a"}}
	s.Endpoint(s.Scope, early.URL, capturing)
	s.Endpoint(s.Scope, late.URL, capturing)
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Filter: new(`payload[payload.name] == 1`), EventTypes: &[]string{"a"}})
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Transform: new(`{"a": payload[payload.name]}`), EventTypes: &[]string{"a"}})
	s.StartWorker()
	body := fmt.Sprintf(`{"type": "a", "subject": %q, "payload": {"name": %q}}`, subject, marker)
	first := s.API.Do("POST", site.AcmeAPI+"/events", body, "Idempotency-Key", "k").Want(202)
	event := site.JSON[bulkAction](first).ID
	bystander := site.JSON[bulkAction](s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "b", "subject": "person-814421", "payload": "kept"}`)).ID
	late.Wait(1)
	testenv.Eventually(t, "the attempts", func() bool {
		return s.Count("attempts WHERE location IS NOT NULL") > 0 && s.Count("attempts WHERE failure_kind = 'transform'") > 0
	})
	s.admin.Impersonate("acme", "A ticket about "+subject, auth.ReadMode)
	s.admin.Get("/a/acme/events?q=" + marker).Want(200)
	if strings.Count(rig.Unsealed(t, s.DB), `there is no key "`+marker) < 2 {
		t.Fatal("the errors do not quote the payload, so this test would prove less")
	}

	if a := s.finish(s.API.Do("POST", site.AcmeAPI+"/erasures", `{"subject": " `+subject+`"}`)); a.Total != 1 {
		t.Errorf("the erasure is %+v", a)
	}
	close(gate)
	s.WaitIdle()
	sent := len(early.Requests())
	dump := testenv.Dump(t, s.DB) + rig.Unsealed(t, s.DB)
	for _, secret := range []string{marker, subject + "\t", subject + "\n"} {
		for _, spelling := range []string{secret, hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret))} {
			if i := strings.Index(dump, spelling); i >= 0 {
				t.Errorf("the dump holds %s", dump[strings.LastIndexByte(dump[:i], '\n'):i+len(spelling)])
			}
		}
	}
	if !strings.Contains(dump, `"kept"`) || !strings.Contains(s.API.Get(site.AcmeAPI+"/events/"+bystander).Body, "person-814421") {
		t.Error("another subject's event was erased")
	}
	if got := s.API.Get(site.AcmeAPI + "/events/" + event).Body; !strings.Contains(got, `"payload":null`) || !strings.Contains(got, `"erased_at":"`) || s.Count("attempts WHERE status = 302") < 2 {
		t.Errorf("the event is %s, or its attempts have gone", got)
	}
	if again := s.API.Do("POST", site.AcmeAPI+"/events", body, "Idempotency-Key", "k").Want(202); again.Body != first.Body {
		t.Errorf("the repeat gives %s", again)
	}
	s.WaitIdle()
	if len(early.Requests()) != sent || len(late.Requests()) != 1 || s.Count("events WHERE request_hash IS NOT NULL") > 0 {
		t.Error("it was sent again, or its hash is kept")
	}
	page := s.Owner.Get("/a/acme/events/" + event)
	site.WantText(t, s.Owner.Get(page.Find(".trace-row").AttrOr("href", "")).Want(200), "main", "The payload was erased")
	s.Owner.Get("/a/acme/events/" + event + "/payload").Want(409)
	for _, change := range []string{"payload = '1'", "type = 'x'"} {
		if _, err := s.DB.Pool.Exec(t.Context(), "SELECT set_config('waybill.redacting', 'on', true); UPDATE events SET "+change+" WHERE id = '"+event+"'"); err == nil {
			t.Errorf("the database allowed %s", change)
		}
	}
}

func TestBulkRecoveryLeavesPausedEndpointsAloneAndCanBeCancelled(t *testing.T) {
	s := newOperatorScene(t)
	active, paused := s.Endpoint(s.Scope, s.Receiver.URL).ID, s.Endpoint(s.Scope, s.Receiver.URL).ID
	for range 20 {
		s.PublishPast(s.Scope, active, "a", "1", time.Hour, site.FailedAt(time.Hour))
	}
	s.PublishPast(s.Scope, paused, "a", "2", time.Hour, site.FailedAt(time.Hour))
	s.SetStatus(s.Scope, paused, endpoint.Paused)
	stop := s.StartWorker()
	const recovery = `{"action": "Recover", "since": "2020-01-01", "reason": "r", "per_second": %d}`
	slow := site.JSON[bulkAction](s.API.Do("POST", "/api/v1/bulk-actions", fmt.Sprintf(recovery, 1)).Want(202))
	s.until("a first result", func() bool { return s.Count("attempts WHERE recovery_id IS NOT NULL") > 0 })
	if a := site.JSON[bulkAction](s.API.Do("POST", "/api/v1/bulk-actions/"+slow.ID+"/cancel", "").Want(200)); a.State != "cancelled" || a.Total != 20 || a.Done == 20 {
		t.Errorf("the action is %+v", a)
	}
	s.WaitIdle()
	stop()

	// Two actions over the same events, begun with no worker, send each once.
	first, second := s.API.Do("POST", "/api/v1/bulk-actions", fmt.Sprintf(recovery, 1000)), s.API.Do("POST", "/api/v1/bulk-actions", fmt.Sprintf(recovery, 1000))
	s.round()
	s.StartWorker()
	s.finish(first)
	s.finish(second)
	if got := strings.Join(bodiesAt(s.Receiver), ""); got != strings.Repeat("1", 20) {
		t.Errorf("the receiver got %s", got)
	}
}
