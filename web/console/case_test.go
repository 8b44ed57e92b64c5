package console_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestStaffAnswerATicketInABrowserAndTheCustomerReadsWhatTheyDid(t *testing.T) {
	s := site.NewScene(t)
	s.AddStaff("Sam Support", "sam@example.com", auth.Support)
	s.Receiver.Script(rig.Status(502), rig.Status(200))
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("once", 1, 1)})
	s.StartWorker()
	delivery := s.PublishOne(s.Scope)
	s.WaitState(s.Scope, delivery, history.Failed)

	r := site.NewReader(t, "")
	r.Go(s.URL + "/staff")
	r.Fill("#email", "sam@example.com")
	r.Fill("#password", rig.Password)
	r.Submit("main form button")
	r.Fill("#q", " "+delivery+" ")
	r.Submit("main form button")
	r.Sees("[data-verdict=theirs]", "502 Bad Gateway", "No more attempts", "Our queue is on time")
	r.Sees("#reply", s.URL+"/a/acme/deliveries/"+delivery)

	r.Fill("#reason", "Ticket 4711")
	r.Fill("#mode", "replay")
	r.Submit("#impersonate button")
	r.Sees("[data-impersonating=replay]", "Sam Support", "acme", "It ends in")
	r.Click("#replay")
	r.Sees("#delivery[data-state=delivered]", "Sam Support")
	r.Submit("[data-impersonating] button")
	r.Sees(".who", "Sam Support")
	if r.Go(s.URL + "/a/acme"); !strings.HasPrefix(r.URL(), s.URL+"/staff/accounts/acme") || r.Count("[data-impersonating]") > 0 {
		t.Errorf("after the end, the account's page leads to %s", r.URL())
	}

	r.Submit(".who button")
	r.Go(s.URL + "/a/acme/activity")
	r.Fill("#email", "owner@example.com")
	r.Fill("#password", rig.Password)
	r.Submit("main form button")
	entries := browser.Eval[[]string](r.Page, `[...document.querySelectorAll("[data-entry]")].map(e => e.innerText.replace(/\s+/g, " "))`)
	for i, want := range []string{"ended their visit", "replayed invoice.paid", "viewed /deliveries/" + delivery, "started a visit"} {
		if got := entries[i]; !strings.HasPrefix(got, "Sam Support") || !strings.Contains(got, want) || !strings.Contains(got, "Reason: Ticket 4711") {
			t.Errorf("entry %d reads %q, want %q with the name and the reason", i, got, want)
		}
	}
}

func TestImpersonationNeedsAReasonAndItsEndIsLoggedHoweverItComes(t *testing.T) {
	s := site.NewScene(t)
	s.Account("other")
	ada, sam := s.Staff("Ada", "ada@example.com", auth.Admin), s.Staff("Sam", "sam@example.com", auth.Support)
	latest := func(parts ...string) {
		t.Helper()
		site.WantText(t, s.Owner.Get("/a/acme/activity"), "[data-entry]:first-child", parts...)
	}

	form := sam.Get("/staff/accounts/acme").Form("#impersonate")
	latest("Sam", "looked at the account's health")
	site.WantText(t, form.Submit("reason", " \n").Want(422), "#impersonate", "Is required")
	form.Submit("reason", "T-1", "mode", "owner").Want(422)
	sam.Get("/a/acme").Want(303)
	if got := form.Submit("mode", "", "next", "//example.com/a/acme").Want(303).Location(); got != "/a/acme" {
		t.Errorf("the impersonation opened %s", got)
	}
	site.WantText(t, sam.Get("/a/acme").Want(200), "[data-impersonating=read]", "Sam")
	sam.Get("/a/acme")
	if n := s.Count("audit_log WHERE action = 'viewed'"); n != 1 || s.Count("impersonations WHERE expires_at - now() BETWEEN '29 min' AND '30 min'") != 1 {
		t.Errorf("want an impersonation of half an hour with one page viewed, got %d pages", n)
	}

	sam.Impersonate("other", "T-2", auth.ReadMode)
	sam.Get("/a/acme").Want(404)
	latest("Sam", "ended their visit", "T-1")

	sam.Impersonate("acme", "T-3", auth.ReadMode)
	s.Exec("UPDATE impersonations SET expires_at = now()")
	sam.Get("/a/acme").Want(303)
	s.Must(staff.CloseExpiredImpersonations(t.Context(), s.DB))
	latest("Sam", "Its time ran out", "T-3")

	ada.Impersonate("acme", "T-4", auth.ReadMode)
	sam.Impersonate("acme", "T-5", auth.ReplayMode)
	site.RowForm(ada.Get("/staff/team"), "sam@example.com", "remove").Submit().Want(303)
	sam.Get("/a/acme").Want(303)
	sam.Get("/staff").Want(303)
	latest("Sam", "removed from the staff", "T-5")

	ada.Post("/staff/logout", nil).Want(303)
	latest("Ada", "ended their visit", "T-4")
}

func TestLastAdminStaysAndAStaffPasswordChangeEndsOtherSessions(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	ada, elsewhere := s.Staff("Ada", "ada@example.com", auth.Admin), s.Visitor()
	team := ada.Get("/staff/team")
	site.WantText(t, site.RowForm(team, "ada@example.com", "remove").Submit().Want(409), "main", "last admin")
	site.RowForm(team, "ada@example.com", "role").Submit("role", "support").Want(409)
	add := team.Form("#new-staff")
	add.Submit("name", "Bo", "email", " ADA@example.com", "password", rig.Password, "role", "admin").Want(409)
	add.Submit("email", "bo@example.com").Want(303)
	site.RowForm(team, "ada@example.com", "role").Submit("role", "support").Follow().Want(200)
	ada.Get("/staff/team").Want(403)

	login := url.Values{"email": {"ada@example.com"}, "password": {rig.Password}, "next": {"https://example.com/staff"}}
	elsewhere.Post("/login", login).Want(401)
	if got := elsewhere.Post("/staff/login", login).Location(); got != "/staff" {
		t.Errorf("the login led to %q", got)
	}
	ada.Get("/staff/password").Form("main form").Submit("present_password", rig.Password, "password", site.NewPassword).Follow().Want(200)
	elsewhere.Get("/staff").Want(303)
	elsewhere.Post("/staff/login", login).Want(401)
}

func TestPageThatStaffDidNotGetIsNotLoggedAsViewed(t *testing.T) {
	s := site.NewScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	sam.Impersonate("acme", "T-1", auth.ReadMode)
	for _, c := range []struct {
		page   string
		status int
		entry  string
	}{{"/endpoints/new", 403, "was refused access to"}, {"/deliveries/dlv_none", 404, "could not open"}, {"/deliveries/export", 200, "viewed"}} {
		if added := s.RowsAdded(func() { sam.Get("/a/acme" + c.page).Want(c.status) }); added["audit_log"] != 1 {
			t.Errorf("%s added the rows %v", c.page, added)
		}
		site.WantText(t, s.Owner.Get("/a/acme/activity"), "[data-entry]:first-child", c.entry+" "+c.page, "Reason: T-1")
	}

	s.Exec("ALTER TABLE audit_log ADD CHECK (action <> 'viewed') NOT VALID")
	for _, page := range []string{"/settings", "/deliveries/export?state=failed"} {
		if got := sam.Get("/a/acme" + page).Want(500); strings.Contains(got.Body, "owner@example.com") || strings.Contains(got.Body, "delivery_id") {
			t.Errorf("a page that could not be logged was shown: %s", got)
		}
	}
}

func TestStaffFindAnAccountByWhateverATicketHolds(t *testing.T) {
	s := site.NewScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"name": "Acme Widgets", "alert_emails": ["ops@example.com"]}`).Want(200)
	// No worker runs, so nothing is sent to these.
	const address = "https://hooks.acme.example/in?token=hunter2"
	e := s.Endpoint(s.Scope, address)
	s.Endpoint(s.Account("newer"), "https://notacme.example/in")
	d := s.Delivery(s.Scope, s.PublishPast(s.Scope, e.ID, "invoice.paid", "1", time.Hour, site.FailedAt(time.Hour)))
	keyed := site.JSON[struct{ ID string }](s.API.Do("POST", "/api/v1/accounts/acme/events", `{"type": "a", "payload": 1}`, "Idempotency-Key", "order-10482").Want(202))
	s.PortalLink("acme", "linked@example.com", auth.Owner)
	s.Invite("o'neil+hooks@example.com", "viewer").Want(200)
	request := id.Request.New()
	search := func(text string) site.Response { return sam.Get("/staff?q=" + url.QueryEscape(text)) }

	for text, focus := range map[string]string{
		d.ID: d.ID, " " + d.EventID + "\n": d.EventID, d.Attempts[0].ID: d.ID, e.ID: e.ID, "order-10482": keyed.ID, address: e.ID,
		strings.ToUpper(d.ID): d.ID, s.URL + "/a/acme/deliveries/" + d.ID: d.ID, "webhook-id: " + d.EventID: d.EventID,
		request + " endpoint=" + e.ID + " event=" + d.EventID: d.EventID, "POST " + address + ", from owner@elsewhere.example": e.ID,
	} {
		got := search(text)
		if got.Location() != "/staff/accounts/acme?focus="+focus {
			t.Errorf("want %s in focus, but %s", focus, got)
			continue
		}
		got.Follow().Want(200)
	}
	for text, want := range map[string]string{
		"": "acme newer", "ACME": "acme", "widgets": "acme", " Owner@Example.com": "acme", "ops@example.com": "acme",
		"somebody@acme.example": "acme", "https://hooks.acme.example/other": "acme", "acme.example": "acme",
		"linked@example.com": "acme", "O'Neil+hooks@example.com": "acme", "owner@example.com,": "acme", "mailto:owner@example.com?subject=Hi": "acme",
		"From: Ann <nobody@example.com>, 'owner@example.com'.": "acme", request + " user=owner%40example.com": "acme", request: "",
		"nobody@example.com": "", "%": "", "'; --": "", "http://[": "",
	} {
		var found []string
		for _, hit := range search(text).Want(200).Find("[data-account]").EachIter() {
			found = append(found, hit.AttrOr("data-account", ""))
		}
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%q finds %q, want %q", text, got, want)
		}
	}
	site.WantText(t, search(""), "[data-account=acme]", "1 failing")
	site.WantText(t, search("linked@example.com"), "[data-account=acme]", "A portal link was made")
	sam.Get("/staff/accounts/newer?focus=" + d.ID).Want(404)
}
