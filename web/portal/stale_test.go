package portal_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/views/ui"
)

// opened makes an endpoint and opens its edit form. patch changes it as somebody else.
func (s scene) opened(fields endpoint.Fields) (path string, form site.Form, patch func(body string)) {
	tail := "/endpoints/" + s.Endpoint(s.Scope, s.Receiver.URL, fields).ID
	return "/a/acme" + tail, s.Owner.Get("/a/acme" + tail + "/edit").Form("main form"), func(body string) {
		s.API.Do("PATCH", "/api/v1/accounts/acme"+tail, body).Want(200)
	}
}

func TestEarlierEditFormKeepsBothPeoplesChanges(t *testing.T) {
	s := newScene(t)
	s.API.Do("PUT", "/api/v1/event-types/Invoice.Paid", `{}`).Want(201)
	path, form, patch := s.opened(endpoint.Fields{
		Description: new("One\nTwo"), EventTypes: &[]string{"invoice.paid", "mine.dropped", "theirs.dropped"},
		Headers: &[]message.Header{{Name: "X-Old", Value: "old"}},
	})
	patch(`{"url": "` + s.Receiver.URL + `/theirs", "max_in_flight": 5, "ordered": true, "event_types": ["invoice.paid", "mine.dropped", "theirs.added"],
		"headers": {"X-Old": "****", "X-Theirs": "hunter2"}}`)
	form.Fill("max_in_flight", "many", "event_types", "theirs.dropped\r\nmine.added", "headers", form.Get("headers")+"X-Mine: typed")

	// Neither a refusal nor a preview makes the form pass for a new one.
	form = form.Submit().Want(422).Form("main form").Fill("max_in_flight", "7")
	form = s.Owner.Post(path+"/edit?try=1", form.Values).Want(200).Form("main form")
	var refused site.Response
	s.StoresNothing("the earlier form", func() { refused = form.Submit().Want(409) })
	site.WantText(t, refused, "[data-changes]", "URL: now "+s.Receiver.URL+"/theirs", "Requests at once: now 5 You changed this too", "X-Theirs: ****")
	if text := refused.Text("[data-changes]"); strings.Contains(refused.Body, "hunter2") || strings.Contains(text, "Description") || strings.Contains(text, "Legacy") {
		t.Errorf("it shows a secret, or a change that nobody made: %s", refused)
	}

	site.WantText(t, refused.Form("main form").Submit().Follow(), ".facts", "/theirs", "Invoice.Paid, mine.added, theirs.added", "in order")
	s.StartWorker()
	s.PublishOne(s.Scope)
	got := s.Receiver.Wait(1)[0].Header
	if got.Get("X-Theirs") != "hunter2" || got.Get("X-Mine") != "typed" || got.Get("X-Old") != "old" || s.Count("endpoints WHERE max_in_flight = 7") != 1 {
		t.Errorf("the receiver got %v, or what was typed is lost", got)
	}
}

func TestEditFormIsRefusedOnlyIfItWouldUndoSomething(t *testing.T) {
	s := newScene(t)
	fields := endpoint.Fields{Headers: &[]message.Header{{Name: "X-Key", Value: "first"}}}
	for _, c := range []struct {
		theirs, field, typed string
		status               int
	}{
		{`{"status": "paused"}`, "description", "Mine", 303},
		{`{"secret": "the customer's own secret"}`, "description", "Mine", 303},
		{`{"description": "Same"}`, "description", "Same", 303},
		{`{"headers": {"X-Key": "theirs"}}`, "headers", "X-Key: mine", 409},
		{`{"description": "Theirs"}`, ui.VersionField, "", 303}, // as a client without the field
	} {
		_, form, patch := s.opened(fields)
		patch(c.theirs)
		form.Submit(c.field, c.typed).Want(c.status)
	}
}

func TestEarlierStatusButtonDoesNotUndoALaterSwitch(t *testing.T) {
	s := newScene(t)
	path, _, patch := s.opened(endpoint.Fields{})
	button := func() site.Form { return s.Owner.Get(path).Form("form:has([name=status])") }
	pause := button()
	patch(`{"status": "disabled"}`)
	site.WantText(t, pause.Submit().Want(409), "main", "it is now disabled")
	patch(`{"status": "paused"}`)
	pause.Submit().Want(303) // it is so already

	resume := button()
	patch(`{"status": "active"}`)
	patch(`{"status": "paused"}`)
	resume.Submit().Want(409)
	resume = button()
	patch(`{"description": "Renamed"}`)
	resume.Submit().Want(303)
}

func TestEarlierRotateFormDoesNotReplaceASecretThatSomebodyJustGot(t *testing.T) {
	s := newScene(t)
	path, _, _ := s.opened(endpoint.Fields{})
	open := func() site.Form { return s.Owner.Get(path + "/rotate").Form("main form") }
	earlier := open()
	theirs := open().Submit().Want(200).Text("#shown-once")

	refused := earlier.Submit("overlap", "soon").Want(422).Form("main form").Submit("overlap", "0").Want(409)
	site.WantText(t, s.Owner.Post(path, nil), "#secret-value", theirs)
	if again := refused.Form("main form"); again.Get("overlap") != "0" || again.Submit().Want(200).Text("#shown-once") == theirs {
		t.Error("the form lost what was typed, or cannot be sent on purpose")
	}
}

func TestEarlierAlertsFormKeepsBothPeoplesAddresses(t *testing.T) {
	s := newScene(t)
	set := func(emails string) {
		s.API.Do("PUT", "/api/v1/accounts/acme", `{"name": "Acme", "alert_emails": [`+emails+`]}`).Want(200)
	}
	set(`"kept@example.com", "left@example.com"`)
	form := s.Owner.Get("/a/acme/settings").Form("#alerts")
	set(`"kept@example.com", "theirs@example.com"`)

	form = form.Submit("alert_emails", "mistyped").Want(422).Form("#alerts")
	refused := form.Submit("alert_emails", "Kept@example.com; left@example.com, mine@example.com").Want(409)
	site.WantText(t, refused, "#alerts", "nothing was saved")
	refused.Form("#alerts").Submit().Want(303)
	got := site.JSON[struct {
		Emails []string `json:"alert_emails"`
	}](s.API.Get("/api/v1/accounts/acme")).Emails
	if want := []string{"kept@example.com", "mine@example.com", "theirs@example.com"}; !slices.Equal(got, want) {
		t.Errorf("alerts go to %q, want %q", got, want)
	}
}

func TestEarlierRoleFormDoesNotUndoADemotion(t *testing.T) {
	s := newScene(t)
	s.User(s.Scope, "ann@example.com", auth.Owner)
	s.AddStaff("Ann", "ann@example.com", auth.Admin)
	for _, c := range []struct {
		client                    *site.Client
		page, lower, adder, usual string
	}{{s.Owner, "/a/acme/settings", "viewer", "#invite", "member"}, {s.Staff("Ada", "ada@example.com", auth.Admin), "/staff/team", "support", "#new-staff", "support"}} {
		open := func() site.Form { return site.RowForm(c.client.Get(c.page), "ann@example.com", "role") }
		earlier := open()
		open().Submit("role", c.lower).Want(303)
		refused := earlier.Submit().Want(409)
		site.WantText(t, refused, ".form-error", "was changed to "+c.lower)
		if got := refused.Form(c.adder).Get("role"); got != c.usual {
			t.Errorf("the refused role has filled in %s, as %s", c.adder, got)
		}
		if got := open().Get("role"); got != c.lower {
			t.Errorf("the role is %s", got)
		}
	}
}

func TestMergedEditsNeverComeToAllTypesOrChannelsByThemselves(t *testing.T) {
	s := newScene(t)
	for field, label := range map[string]string{"event_types": "Event types", "channels": "Channels"} {
		for _, c := range []struct{ opened, theirs, typed, want, said string }{
			{"a,b", `["b"]`, "a", "{a}", "now b You changed this too"},
			{"a,b", `[]`, "a,b,c", "{a,b,c}", "now all You changed this too"},
			{"a,b", `["a", "b", "c"]`, "", "{}", "now a, b, c You changed this too"},
			{"a,b", `[]`, "b,a", "{}", "now all"},
			{"a,b,c", `["b", "c"]`, "a,b", "{b}", "now b, c"},
		} {
			opened := strings.Split(c.opened, ",")
			fields := endpoint.Fields{EventTypes: &opened}
			if field == "channels" {
				fields = endpoint.Fields{Channels: &opened}
			}
			path, form, patch := s.opened(fields)
			patch(`{"` + field + `": ` + c.theirs + `}`)
			if field == "event_types" && c.typed == "" {
				form.Fill("events", "all")
			}
			refused := form.Submit(field, c.typed).Want(409)
			if got := refused.Text("[data-changes] li"); !strings.HasPrefix(got, label+": "+c.said) || strings.Contains(got, "too") != strings.Contains(c.said, "too") {
				t.Errorf("%+v: the form says %q", c, got)
			}
			refused.Form("main form").Submit().Want(303)
			if got := testenv.Value[string](t, s.DB.Pool, "SELECT coalesce("+field+", '{}')::text FROM endpoints WHERE $1 LIKE '%/' || id", path); got != c.want {
				t.Errorf("%+v: %s is %s", c, field, got)
			}
		}
	}
}

func TestTwoPeopleWhoEachRemoveOneOfTwoAlertAddressesAreTold(t *testing.T) {
	s := newScene(t)
	s.API.Do("PUT", site.AcmeAPI, `{"name": "Acme", "alert_emails": ["a@example.com", "b@example.com"]}`).Want(200)
	form := s.Owner.Get("/a/acme/settings").Form("#alerts")
	s.API.Do("PUT", site.AcmeAPI, `{"name": "Acme", "alert_emails": ["b@example.com"]}`).Want(200)
	refused := form.Submit("alert_emails", "a@example.com").Want(409)
	site.WantText(t, refused, "#alerts", "Alerts now go to b@example.com", "the field holds yours alone")
	refused.Form("#alerts").Submit().Want(303)
	s.WantCount(1, "accounts WHERE alert_emails = '{a@example.com}'")
}
