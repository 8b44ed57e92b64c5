package console_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/fleet"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// planted matches the values that plant hides in payloads, and in what quotes them.
var planted = regexp.MustCompile(`PLANTED_[A-Z]+`)

// plant returns the ids that the console can put in focus.
func (s asking) plant() (ids []string) {
	echo := rig.NewReceiver(s.t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "PLANTED_REPLY", http.StatusBadRequest) })
	moved := rig.NewReceiver(s.t, rig.Status(http.StatusFound, "Location", "https://example.com/PLANTED_LOCATION"))
	for _, e := range []endpoint.Endpoint{
		s.Endpoint(s.Scope, echo.URL, endpoint.Fields{EventTypes: &[]string{"invoice.paid"}, CaptureBytes: new(100)}),
		s.Endpoint(s.Scope, moved.URL, endpoint.Fields{EventTypes: &[]string{"invoice.paid"}}),
		s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{EventTypes: &[]string{"invoice.paid"}, Transform: new("payload[payload.b]")}),
		s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Filter: new("payload[payload.a] == 1")}),
	} {
		ids = append(ids, e.ID)
	}
	s.API.Do("PUT", invoiceType, `{"schema": {"properties": {"a": {}, "b": {}, "c": {}}, "additionalProperties": false}}`).Want(201)
	stop := s.StartWorker()
	for _, eventType := range []string{"invoice.paid", "only.filtered"} {
		receipt := s.PublishEvent("acme", publish.Event{
			Type: eventType, Subject: "PLANTED_SUBJECT", IdempotencyKey: "key-of-" + eventType,
			Payload: []byte(`{"a": "PLANTED_FILTER", "b": "PLANTED_TRANSFORM", "c": "PLANTED_VALUE", "PLANTED_KEY": 1}`),
		})
		ids = append(ids, receipt.ID)
		for _, d := range receipt.Deliveries {
			ids = append(ids, d.ID, s.WaitAttempts(s.Scope, d.ID, 1).Attempts[0].ID)
		}
	}
	stop()
	s.Exec("UPDATE owed_sends SET due_at = now() + interval '1 hour'") // or a slow walk would find the queue late
	s.Must(fleet.FoldCounts(s.t.Context(), s.DB))
	return ids
}

// plantedInConsole requests every route of the console with each id, and returns a route for each planted value that it finds.
func (s asking) plantedInConsole(staff *site.Client, ids []string) map[string]string {
	found := map[string]string{}
	fill := strings.NewReplacer(":account", "acme", ":id", "none")
	for _, route := range s.Routes {
		if !strings.HasPrefix(route.Path, "/staff") || route.Path == "/staff/logout" {
			continue
		}
		for _, focus := range append(ids, "", "key-of-invoice.paid") {
			var answer site.Response
			if route.Method == http.MethodGet {
				answer = staff.Get(fill.Replace(route.Path) + "?" + url.Values{"focus": {focus}, "q": {focus}}.Encode())
			} else { // an empty form is refused, which shows its page again
				answer = staff.Post(fill.Replace(route.Path), url.Values{"focus": {focus}})
			}
			if answer.Status >= http.StatusInternalServerError {
				s.t.Error(answer)
			}
			for _, value := range planted.FindAllString(answer.Body+answer.Location(), -1) {
				found[value] = route.Method + " " + route.Path
			}
			if !strings.Contains(route.Path, ":account") && route.Path != "/staff" {
				break
			}
		}
	}
	return found
}

func TestNoRouteOfTheConsoleQuotesAPayloadWithoutConsent(t *testing.T) {
	company := testenv.DatabaseURL(t)
	s := newAsking(t, func(s *config.Settings) { s.OutboxURL = company })
	testenv.Session(t, company, outbox.Schema, "INSERT INTO waybill_outbox (account, type, payload, error) VALUES (' acme', 'a', '1', 'PLANTED_OUTBOX')")
	ids, ada := s.plant(), s.Staff("Ada", "ada@example.com", auth.Admin)
	s.ask(auth.ReadMode)
	s.answer("approve").Submit().Want(303)

	if found := s.plantedInConsole(ada, ids); len(found) > 0 {
		t.Errorf("an admin without consent is shown %v", found)
	}
	site.WantText(t, ada.Get(acmeCase), "main", "withheld until an owner approves")
	site.WantText(t, s.sam.Get("/staff/event-types"), "[data-problem]", "PLANTED_KEY")
	site.WantText(t, s.sam.Get(acmeCase), "main", "PLANTED_FILTER")

	// Without this control, a walk that reached no quote would pass.
	s.setAccess(`"open"`).Want(200)
	testenv.WantIn(t, "what an open account shows", fmt.Sprint(slices.Sorted(maps.Keys(s.plantedInConsole(ada, nil)))), "PLANTED_FILTER", "PLANTED_KEY", "PLANTED_OUTBOX")
}

func TestConsoleSearchMatchesOnlyIDsWithoutConsent(t *testing.T) {
	s := newAsking(t)
	event := s.PublishEvent("acme", publish.Event{Type: "a", Subject: "usr-81442", IdempotencyKey: "key-5", Payload: []byte(`{"iban": "DE-89370"}`)})
	search := func(path, text string) site.Response { return s.sam.Get(path + "?q=" + url.QueryEscape(text)).Land() }
	differs := func(path, right, wrong string) bool {
		return strings.ReplaceAll(search(path, right).Text("main"), right[len(right)-5:], wrong[len(wrong)-5:]) != search(path, wrong).Text("main")
	}
	guesses := [][3]string{
		{"/staff", "usr-81442", "usr-00000"}, {"/staff", "acme DE-89370", "acme DE-00000"}, {"/staff", "owner@example.com 89370", "owner@example.com 00000"},
		{acmeCase + "/events", "89370", "00000"}, {acmeCase + "/events", "usr-81442", "usr-00000"},
	}
	for _, g := range guesses {
		if differs(g[0], g[1], g[2]) {
			t.Errorf("%s tells that %q is right", g[0], g[1])
		}
	}
	site.WantText(t, search(acmeCase+"/events", " key-5 "), "#events", "It is the idempotency key")
	site.WantText(t, search(acmeCase+"/events", strings.ToLower(event.ID)), "main", "About "+event.ID)
	site.WantText(t, search("/staff", "key-5"), "main", "About "+event.ID)

	s.ask(auth.ReadMode)
	s.answer("approve").Submit().Want(303)
	for _, g := range guesses {
		if !differs(g[0], g[1], g[2]) {
			t.Errorf("with consent, %s does not find %q", g[0], g[1])
		}
	}
}
