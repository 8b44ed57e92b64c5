package portal_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/views/ui"
)

func TestOwnerAddsRevealsEditsAndDeletesAnEndpoint(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	added := s.Owner.Get("/a/acme/endpoints/new").Form("main form").Submit(
		"url", " "+s.Receiver.URL+"/first ", "description", "Billing\r\nSecond line", "events", "choose", "event_types", "invoice.*, order.created\r\n\r\nrefund.made\r\n",
		"retry_policy", "fixed", "max_in_flight", " 4 ")
	path, _, _ := strings.Cut(added.Location(), "?")
	page := added.Follow().Want(200)
	site.WantText(t, page, "[role=status]", "was added")
	site.WantText(t, page, ".facts", s.Receiver.URL+"/first", "invoice.*, order.created, refund.made", "fixed: 10 attempts", "Up to 4")
	site.WantText(t, page, "[data-health=no_traffic]", "never received anything")
	site.WantText(t, s.Owner.Get("/a/acme/endpoints"), "main", "Billing")

	secret := s.Owner.Post(path, nil).Want(200).Text("#secret-value")
	if strings.Contains(s.Owner.Get(path).Body, secret) {
		t.Errorf("the secret %q shows before it is asked for", secret)
	}
	s.PublishOne(s.Scope)
	site.WantSigned(t, s.Receiver.Wait(1)[0], secret, `{"invoice":1}`)

	page = s.Owner.Get(path+"/edit").Form("main form").Submit("url", s.Receiver.URL+"/second").Follow()
	site.WantText(t, page, ".facts", "/second", "Second line", "invoice.*, order.created, refund.made", "fixed: 10 attempts", "Up to 4")
	delivery := s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Delivered)
	if uri := s.Receiver.Wait(2)[1].URI; uri != "/second" {
		t.Errorf("after the edit, the request went to %s", uri)
	}

	site.WantText(t, s.Owner.Get(path+"/delete").Form("main form").Submit().Follow(), "[role=status]", "was deleted")
	s.Owner.Get(path).Want(404)
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+delivery.ID).Want(200), "#delivery", "(deleted)", "200 OK")
	site.WantText(t, s.Owner.Post("/a/acme/deliveries/"+delivery.ID+"/replay", nil).Want(409), "main", "deleted")
}

func TestPausedEndpointHoldsEventsUntilItIsResumed(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	const button = "form:has([name=status])"
	paused := s.Owner.Get("/a/acme/endpoints/" + s.Endpoint(s.Scope, s.Receiver.URL).ID).Form(button).Submit().Follow()
	id := s.PublishOne(s.Scope)
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+id), "[data-state=held]", "the endpoint is paused")

	paused.Form(button).Submit().Want(303)
	s.WaitState(s.Scope, id, history.Delivered)
}

func TestSubmittingTheAddFormTwiceAddsOneEndpoint(t *testing.T) {
	s := newScene(t)
	form := s.Owner.Get("/a/acme/endpoints/new").Form("main form")
	first, second := form.Submit("url", s.Receiver.URL).Want(303), form.Submit().Want(303)
	if first.Location() != second.Location() || s.Count("endpoints") != 1 {
		t.Errorf("%s, and then %s", first, second)
	}
}

func TestRefusedFormKeepsWhatWasTypedAndMarksTheField(t *testing.T) {
	s := newScene(t)
	for _, path := range []string{"new", s.Endpoint(s.Scope, s.Receiver.URL).ID + "/edit"} {
		for _, c := range []struct{ field, value, cause string }{
			{"url", "example.com/hook", "https://"},
			{"url", "", "required"},
			{"description", strings.Repeat("é", 600), "limit is 1024"},
			{"event_types", "in*voice", "out of place"},
			{"max_in_flight", "many", "between 1 and 256"},
		} {
			form := s.Owner.Get("/a/acme/endpoints/" + path).Form("main form")
			var page site.Response
			s.StoresNothing("a refused "+c.field, func() {
				page = form.Submit("url", s.Receiver.URL+"/typed", "description", "\"Typed\" <b>\r\n</textarea>", "events", "choose", "event_types", "a.*\r\nb",
					"retry_policy", "standard", "max_in_flight", "7", c.field, c.value).Want(422)
			})

			site.WantText(t, page, "#"+c.field+"-note [role=alert]", c.cause)
			if marked := page.Find("[aria-invalid]"); marked.Length() != 1 || marked.AttrOr("name", "") != c.field {
				t.Errorf("%s=%.20q does not mark that field alone", c.field, c.value)
			}
			again := page.Form("main form")
			form.Fill(ui.TokenField, again.Get(ui.TokenField)) // each showing has its own
			if !maps.EqualFunc(again.Values, form.Values, slices.Equal) {
				t.Errorf("typed %v, and got back %v", form.Values, again.Values)
			}
		}
	}
}

func TestMaskedURLSavedAsItIsKeepsItsSecrets(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	typed := strings.Replace(s.Receiver.URL, "//", "//ann:hunter2@", 1) + "/hook?token=hunter3&shop=1"
	path := "/a/acme/endpoints/" + s.Endpoint(s.Scope, typed).ID
	form := s.Owner.Get(path + "/edit").Form("main form")
	masked := form.Get("url")
	form.Submit("description", "Renamed").Want(303)
	site.WantText(t, form.Submit("url", masked+"0").Want(422), "#url-note", "type the secret again")

	id := s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Delivered).ID
	got := s.Receiver.Wait(1)[0]
	if got.URI != "/hook?token=hunter3&shop=1" || got.Header.Get("Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ann:hunter2")) {
		t.Errorf("the receiver got %s with %v", got.URI, got.Header)
	}
	for _, page := range []string{"/a/acme", "/a/acme/endpoints", path, path + "/edit", path + "/delete", "/a/acme/deliveries", "/a/acme/deliveries/" + id} {
		if strings.Contains(s.Owner.Get(page).Want(200).Body, "hunter") {
			t.Errorf("%s shows a secret of the URL", page)
		}
	}
}

func TestBannerSaysThreeDaysOnlyAfterThreeDays(t *testing.T) {
	s := newScene(t)
	for name, c := range map[string]struct {
		failingFor time.Duration
		want       string
	}{
		"young": {71*time.Hour + time.Minute, "This endpoint has failed every delivery for 71 hours."},
		"old":   {73 * time.Hour, "This endpoint has failed every delivery for three days."},
	} {
		e := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{EventTypes: &[]string{name}})
		s.AddPast(s.Publish(s.Scope, name, "1").Deliveries[0].ID, rig.Past{Ago: 80 * time.Hour, Status: 200})
		s.AddPast(s.Publish(s.Scope, name, "2").Deliveries[0].ID, rig.Past{Ago: c.failingFor, Status: 503}, rig.Past{Ago: time.Hour, Status: 503})

		site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+e.ID), "[data-health=failing]", c.want, "503 Service Unavailable")
		site.WantText(t, s.Owner.Get("/a/acme"), `[data-health=failing]:has([href$="`+e.ID+`"])`, c.want)
	}
}

func TestTokenInAPathIsReadOnlyByThoseWhoMayEditIt(t *testing.T) {
	t.Parallel()
	const token, path = "2k9xq4b", "/hooks/catch/1234567/2k9xq4b/"
	s, to := site.New(t), rig.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/login?from="+r.URL.Path)
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, "nothing at "+r.URL.Path)
	})
	acme := s.Account("acme")
	alerts, err := s.Operator.Scope(t.Context(), account.OperatorID)
	s.Must(err)
	s.Endpoint(alerts, rig.NewReceiver(t).URL)
	e := s.Endpoint(acme, to.URL+path, endpoint.Fields{CaptureBytes: new(200), RetryPolicy: s.Policy("once", 1, 1)})
	oauth := s.Endpoint(acme, to.URL, endpoint.Fields{
		EventTypes: &[]string{"none"}, OAuth2: &credential.OAuth2{TokenURL: to.URL + path, ClientID: "a", ClientSecret: "b"},
	})
	stop := s.StartWorker()
	d := s.WaitState(acme, s.PublishOne(acme), history.Failed)
	callback := s.WaitAttempts(acme, s.PublishTo(acme, to.URL+path), 1)
	stop()
	s.Must(s.Jobs().Once(t.Context()))
	if got := to.Requests()[0].URI; got != path {
		t.Errorf("the request went to %s", got)
	}

	member, viewer := s.Member(acme, "member@example.com", auth.Member), s.Member(acme, "viewer@example.com", auth.Viewer)
	staff := s.Staff("Sam", "sam@example.com", auth.Admin)
	staff.Impersonate("acme", "Ticket 1", auth.ReplayMode)
	page := "/a/acme/endpoints/" + e.ID
	editors := []string{page, "/a/acme/endpoints", "/a/acme/endpoints/" + oauth.ID, "/a/acme/deliveries/" + d.ID, "/a/acme/deliveries/" + callback.ID}
	for _, address := range append(editors, "/a/acme/deliveries", "/a/acme/deliveries/export", "/a/acme/activity", "/a/acme/events/"+d.EventID) {
		for _, reader := range []*site.Client{viewer, staff} {
			if body := reader.Get(address).Want(200).Body; strings.Contains(body, token) || !strings.Contains(body, "/hooks/catch/1234567/****/") {
				t.Errorf("%s shows the token, or no masked URL", address)
			}
		}
	}
	for _, address := range []string{"/staff/accounts/acme", "/staff/accounts/acme?focus=" + e.ID, "/staff/fleet", "/staff/audit"} {
		if strings.Contains(staff.Get(address).Want(200).Body, token) {
			t.Errorf("%s shows the token", address)
		}
	}
	for _, address := range append(editors, page+"/edit") {
		if !strings.Contains(member.Get(address).Want(200).Body, to.URL+path) {
			t.Errorf("%s keeps the path from a member", address)
		}
	}
	site.WantText(t, member.Get("/a/acme/deliveries/"+d.ID), "#curl", "localhost:3000"+path)
	for _, address := range []string{"/endpoints", "/endpoints/" + e.ID, "/deliveries", "/deliveries/" + callback.ID} {
		if body := s.API.Get("/api/v1/accounts/acme" + address).Want(200).Body; !strings.Contains(body, `url":"`+to.URL+path) {
			t.Errorf("the API's %s keeps the path from the operator: %s", address, body)
		}
	}

	if s.Count("events WHERE account_id = '_operator'") == 0 {
		t.Error("no alert was raised")
	}
	if tables := s.TablesHolding(token); len(tables) > 0 {
		t.Errorf("the token is in clear in %v", tables)
	}
}

func TestNewTokenCountsAsANewURL(t *testing.T) {
	s, acme := site.Acme(t)
	to := rig.NewReceiver(t, rig.Status(http.StatusNotFound))
	e := s.Endpoint(acme, to.URL+"/with/key/first?token=sesame")
	member := s.Member(acme, "member@example.com", auth.Member)
	s.StartWorker()
	delivery := "/a/acme/deliveries/" + s.WaitState(acme, s.PublishOne(acme), history.Retrying).ID

	// The form holds the path, and a mask for the query's secret.
	member.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("description", "Orders").Want(303)
	site.WantText(t, member.Get(delivery), "main", "needs a fix")

	member.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("url", to.URL+"/with/key/second?token=sesame").Want(303)
	site.WantText(t, member.Get(delivery), "main", "URL has changed since the last attempt")
	site.WantText(t, member.Get("/a/acme/activity"), "main", "New secret in the URL")
}
