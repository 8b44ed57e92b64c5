package web_test

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const (
	iban      = "DE89370400440532013000"
	wrongIBAN = "DE89370400440532019999"
	payout    = "/api/v1/event-types/payout.sent"
)

// planted is an account whose payouts carry the IBAN into everything that can be made of a payload.
type planted struct {
	site.Scene
	// ids are by the path segment that comes before them.
	ids      map[string][]string
	attempts []string
}

func plant(t *testing.T) planted {
	company := testenv.DatabaseURL(t)
	s := planted{Scene: site.NewScene(t, func(s *config.Settings) { s.OutboxURL = company }), ids: map[string][]string{}}
	testenv.Session(t, company, outbox.Schema, "INSERT INTO waybill_outbox (account, type, payload, error) VALUES ('acme', ' Payout.sent', '1', '"+iban+"')")
	echo := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, iban, http.StatusBadRequest) })
	moved := rig.NewReceiver(t, rig.Status(http.StatusFound, "Location", "https://example.com/"+iban))
	for to, fields := range map[string]endpoint.Fields{
		echo.URL:              {CaptureBytes: new(100)},
		moved.URL:             {},
		s.Receiver.URL + "/1": {Transform: new(`{"coded": [payload.iban]}`)},
		s.Receiver.URL + "/2": {Transform: new("payload[payload.iban]")},
		s.Receiver.URL + "/3": {Filter: new("payload[payload.iban] == 1")},
	} {
		s.ids["endpoints"] = append(s.ids["endpoints"], s.Endpoint(s.Scope, to, fields).ID)
	}
	s.API.Do("PUT", payout, `{"schema": {"properties": {"iban": {}, "n": {}}, "additionalProperties": false}}`).Want(201)
	s.API.Do("PUT", "/api/v1/versions/"+site.Spring, `{"changes": {"payout.sent": {"schema": {"properties": {"number": {}, "n": {}}}, "downgrade": "payload.rename('number', 'iban')"}}}`).Want(201)
	stop := s.StartWorker()
	for _, event := range []string{
		`"version": "original", "payload": {"iban": "` + iban + `", "n": "shown"}`,
		`"version": "original", "payload": {"iban": "` + iban + `", "` + iban + `": 1}`,
		`"version": "` + site.Spring + `", "payload": {"n\u0075mber": "` + iban + `", "n": "newer"}`,
	} {
		receipt := site.JSON[struct {
			ID         string
			Deliveries []struct{ ID string }
		}](s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "payout.sent", `+event+`}`).Want(202))
		s.ids["events"] = append(s.ids["events"], receipt.ID)
		for _, d := range receipt.Deliveries {
			s.ids["deliveries"], s.attempts = append(s.ids["deliveries"], d.ID), append(s.attempts, s.WaitAttempts(s.Scope, d.ID, 1).Attempts[0].ID)
		}
	}
	stop()
	s.Exec("UPDATE owed_sends SET due_at = now() + interval '1 hour'") // or a slow walk would find the queue late
	s.Must(fleet.FoldCounts(t.Context(), s.DB))
	return s
}

// mark comes after the events are stored.
func (s planted) mark() {
	s.API.Do("PUT", payout, `{"schema": {"properties": {"iban": {"x-sensitive": true}, "n": {}}, "additionalProperties": false}}`).Want(200)
	s.API.Do("PUT", "/api/v1/versions/"+site.Spring, `{"changes": {"payout.sent": {"schema": {"properties": {"number": {"x-sensitive": true}, "n": {}}}}}}`).Want(200)
}

func (s planted) readers(t *testing.T) (viewer, key, staff *site.Client) {
	_, text, err := apikey.OfAccount(s.DB, s.Scope).Create(t.Context(), "a test", apikey.Terms{Role: new("viewer")})
	s.Must(err)
	staff = s.Staff("Ada", "ada@example.com", auth.Admin)
	staff.Impersonate("acme", "Ticket 7", auth.ReplayMode)
	return s.Member(s.Scope, "viewer@example.com", auth.Viewer), s.Visitor().WithKey(text), staff
}

var (
	itemInPath = regexp.MustCompile(`(\w+)/:id`)
	encodings  = []string{iban[4:], hex.EncodeToString([]byte(iban)), base64.RawStdEncoding.EncodeToString([]byte(iban[:21]))}
)

// leaks returns the routes, under some prefixes, that show the IBAN to a client.
func (s planted) leaks(t *testing.T, client *site.Client, prefixes ...string) (found []string) {
	for _, route := range s.Routes {
		if route.Method != http.MethodGet || !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(route.Path, prefix) }) {
			continue
		}
		path := strings.Replace(route.Path, ":account", "acme", 1)
		paths := []string{path, path + "?version=" + site.Spring}
		if kind := itemInPath.FindStringSubmatch(path); kind != nil {
			paths = nil
			for i, id := range s.ids[kind[1]] {
				paths = append(paths, strings.Replace(path, ":id", id, 1))
				if strings.HasSuffix(path, "/body") {
					paths = append(paths, paths[len(paths)-1]+"?attempt="+s.attempts[i])
				}
			}
		} else if path == "/staff/accounts/acme" {
			for _, id := range slices.Concat(s.ids["endpoints"], s.ids["events"], s.ids["deliveries"]) {
				paths = append(paths, path+"?focus="+id)
			}
		}
		for _, path := range paths {
			answer := client.Get(path)
			if answer.Status >= http.StatusInternalServerError {
				t.Error(answer)
			}
			if slices.ContainsFunc(encodings, func(text string) bool { return strings.Contains(answer.Body+answer.Location(), text) }) {
				found = append(found, route.Path)
			}
		}
	}
	return slices.Compact(found)
}

func TestNoRouteShowsASensitiveValueToAViewerOrToStaff(t *testing.T) {
	s := plant(t)
	viewer, key, staff := s.readers(t)
	all := func(ofStaff ...string) []string {
		return slices.Concat(s.leaks(t, viewer, "/a/"), s.leaks(t, key, "/api/", "/svix/"), s.leaks(t, staff, ofStaff...))
	}
	// Without this control, a walk that reached no payload would pass.
	testenv.WantIn(t, "the routes that show an unmarked value", strings.Join(all("/staff"), " ")+" ",
		"/a/:account/endpoints/:id ", "/deliveries/export ", "/deliveries/:id/body ", "/events/:id/payload ", "/endpoints/:id/version ", "/feed ",
		"/api/v1/accounts/:account/deliveries ", "/staff/accounts/:account ", "/staff/event-types ", "/staff/publishing ")
	s.mark()
	if found := all("/a/", "/staff"); len(found) > 0 {
		t.Errorf("the value is shown by %v", found)
	}

	first, unfit, newer := s.ids["events"][0], s.ids["events"][1], s.ids["events"][2]
	key.Get(site.AcmeAPI + "/events/" + first).Want(200).WantBody(`"masked":true`)
	key.Get(site.AcmeAPI + "/events/" + unfit).Want(200).WantBody(`"withheld":true`)
	key.Get(site.AcmeAPI + "/feed").Want(200).WantBody(`{"iban":"****","n":"newer"}`)
	viewer.Get("/a/acme/events/" + first + "/payload").Want(200).WantBody(`{"iban": "****", "n": "shown"}`)
	site.WantText(t, viewer.Get("/a/acme/events/"+unfit), "[data-masked]", "Withheld")
	s.Owner.Get("/a/acme/events/" + newer).WantBody(iban)
	s.API.Get(site.AcmeAPI + "/events/" + first).WantBody(iban)
}

func TestASearchDoesNotTellWhetherItGuessedASensitiveValue(t *testing.T) {
	s := plant(t)
	viewer, key, staff := s.readers(t)
	searches := []struct {
		client *site.Client
		path   string
	}{
		{viewer, "/a/acme/events?q="}, {viewer, "/a/acme/search?q="}, {key, site.AcmeAPI + "/events?q="},
		{staff, "/a/acme/events?q="}, {staff, "/staff?q=acme+"}, {staff, "/staff/accounts/acme/events?q="},
	}
	tells := func(client *site.Client, path string) bool {
		shown := func(guess string) string {
			answer := client.Get(path + url.QueryEscape(guess)).Land()
			if !strings.HasPrefix(path, "/api") {
				answer.Body = answer.Text("main")
			}
			return strings.ReplaceAll(answer.Body, guess, "")
		}
		return shown(iban) != shown(wrongIBAN)
	}
	for _, search := range searches {
		if !tells(search.client, search.path) {
			t.Errorf("%s does not find an unmarked value", search.path)
		}
	}
	s.mark()
	for _, search := range searches {
		if tells(search.client, search.path) {
			t.Errorf("%s tells that the guess is right", search.path)
		}
	}
	site.WantText(t, viewer.Get("/a/acme/events?q=shown"), "main", `"iban": "****"`)
	s.Owner.Get("/a/acme/events?q=" + iban).WantBody(s.ids["events"][0])
}

func TestStaffRevealOneEventAndTheCustomerReadsWhy(t *testing.T) {
	s := plant(t)
	s.mark()
	viewer, _, staff := s.readers(t)
	first, other := "/a/acme/events/"+s.ids["events"][0], "/a/acme/events/"+s.ids["events"][2]
	if viewer.Get(first).Find("#reveal").Length() > 0 {
		t.Error("a viewer is offered Reveal")
	}
	staff.Get(first).Form("#reveal").Submit("reason", " ").Want(422)
	staff.Get(first).Form("#reveal").Submit("reason", "The bank refused it").Follow().WantBody(iban)
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "main", "revealed the sensitive values of", "The bank refused it")
	site.WantText(t, staff.Get(other), "#payload-text", "****")

	staff.Impersonate("acme", "Ticket 8", auth.ReadMode)
	site.WantText(t, staff.Get(first), "#payload-text", "****")
}

func TestAMarkIsNeitherMisspeltNorRemovedInSilence(t *testing.T) {
	s := site.NewScene(t)
	put := func(mark string) site.Response {
		return s.API.Do("PUT", payout, `{"schema": {"properties": {"iban": {`+mark+`}}}}`)
	}
	put(`"x_sensitive": true`).Want(422).WantBody("did you mean x-sensitive?")
	put(`"x-sensitive": true`).Want(201)
	document := s.API.Get("/api/v1/catalog").Want(200).Body
	s.API.Do("POST", "/api/v1/catalog/diff", strings.Replace(document, "x-sensitive", "deprecated", 1)).WantBody("iban is no longer sensitive")
	s.API.Do("POST", "/api/v1/catalog/diff", strings.Replace(document, "x-features", "x-feature", 1)).Want(422).WantBody("did you mean x-features?")
	put("").Want(200)
	s.WantCount(1, "audit_log WHERE action = $1 AND detail = 'iban'", audit.UnmarkedFields)
}

func TestDeletingATypeOrAVersionBaresNoStoredEvent(t *testing.T) {
	s := site.NewScene(t)
	const marked = `{"properties": {"iban": {"x-sensitive": true}}}`
	for _, name := range []string{"stored", "unused"} {
		s.API.Do("PUT", "/api/v1/event-types/"+name, `{"schema": `+marked+`}`).Want(201)
	}
	s.API.Do("PUT", "/api/v1/event-types/later", `{"schema": {"properties": {"iban": {}}}}`).Want(201)
	s.API.Do("PUT", "/api/v1/versions/2027-03-01", `{"draft": true, "changes": {"later": {"schema": `+marked+`, "downgrade": "payload"}}}`).Want(201)
	s.Publish(s.Scope, "Stored", `{"iban": "hunter2"}`)
	s.Publish(s.Scope, "later", `{"iban": "hunter2"}`)

	for _, path := range []string{"/api/v1/event-types/stored", "/svix/api/v1/event-type/stored", "/api/v1/versions/2027-03-01"} {
		s.API.Do("DELETE", path, "").WantBody("would then see iban")
	}
	s.API.Do("PUT", "/svix/api/v1/event-type/stored", `{"description": "Mended"}`).Want(200)
	if page := s.Member(s.Scope, "viewer@example.com", auth.Viewer).Get("/a/acme/events").Want(200); strings.Contains(page.Body, "hunter2") {
		t.Errorf("a viewer reads %s", page.Text("main"))
	}
	s.WantCount(0, "audit_log WHERE action = $1", audit.UnmarkedFields)
	s.API.Do("DELETE", "/api/v1/event-types/unused", "").Want(204)
	s.WantCount(1, "audit_log WHERE action = $1 AND subject_name = 'unused' AND detail = 'iban'", audit.UnmarkedFields)
}
