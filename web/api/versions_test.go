package api_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const spring, autumn = site.Spring, site.Autumn

func (s scene) endpointIn(version string, fields endpoint.Fields) (id string, to *rig.Receiver) {
	to, fields.Version = rig.NewReceiver(s.t), &version
	return s.Endpoint(s.scope, to.URL, fields).ID, to
}

func versionOf(r rig.Request) string { return r.Header.Get("webhook-event-version") }

func TestEveryBodyFitsTheSchemaThatItsHeaderNamesThroughThreeVersions(t *testing.T) {
	s := newScene(t)
	s.AddVersions()
	s.StartWorker()
	s.StartWorker()
	receivers, ids := map[string]*rig.Receiver{}, map[string]string{}
	for version := range site.InvoiceIn {
		ids[version], receivers[version] = s.endpointIn(version, endpoint.Fields{RetryPolicy: s.Policy("twice", 2, 0)})
		receivers[version].Script(rig.Status(500))
	}
	const each = 10
	var publishers sync.WaitGroup
	for _, version := range []string{spring, autumn} {
		publishers.Go(func() {
			for range each {
				s.API.Do("POST", acme+"/events", fmt.Sprintf(`{"type": "Invoice.Paid", "version": %q, "payload": %s}`, version, site.InvoiceIn[version])).Want(202)
			}
		})
	}
	// An edit under traffic makes a second revision.
	s.SetDowngrade(spring, `payload.rename('amount', 'total')`).Want(200)
	publishers.Wait()
	s.WaitIdle()
	for version, id := range ids {
		receivers[version].Script(rig.Status(200))
		first := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get(acme + "/deliveries?endpoint_id=" + id)).Data[0].ID
		s.API.Do("POST", acme+"/deliveries/"+first+"/replay", "").Want(202)
		s.WaitState(s.scope, first, history.Delivered)
		s.API.Do("POST", acme+"/endpoints/"+id+"/recover", `{"since": "2020-01-01"}`).Want(202)
	}
	for version, to := range receivers {
		secret, named := site.JSON[endpointJSON](s.API.Get(acme+"/endpoints/"+ids[version]+"/secret")).Secret, map[string]int{}
		for _, request := range to.Wait(3 * 2 * each) {
			header := versionOf(request)
			site.WantSigned(t, request, secret, site.InvoiceIn[header])
			if mismatch, err := (eventtype.Shape{Schema: []byte(site.InvoiceSchemaIn(header))}).Check(t.Context(), request.Body); mismatch != nil || err != nil {
				t.Errorf("%s does not fit %q: %v %v", request.Body, header, mismatch, err)
			}
			named[header]++
		}
		want := map[string]int{version: 6 * each}
		if version == autumn { // the older publisher's events go as they are
			want = map[string]int{spring: 3 * each, autumn: 3 * each}
		}
		if !maps.Equal(named, want) {
			t.Errorf("the endpoint on %q got the versions %v", version, named)
		}
	}
	s.WantCount(0, "schema_mismatches")
}

func TestAttemptKeepsTheBodyThatItHadAfterAnEditAndAnUpgrade(t *testing.T) {
	s := newScene(t)
	s.AddVersions()
	id, to := s.endpointIn("", endpoint.Fields{Transform: new(`{"owed": payload.total, "all": payload}`)})
	s.StartWorker()
	deliveryID := s.PublishInvoice(autumn, site.InvoiceIn[autumn]).Deliveries[0].ID
	first := s.WaitState(s.scope, deliveryID, history.Delivered).Attempts[0]
	s.SetDowngrade(spring, `payload.rename("amount", "total").remove("paid")`).Want(200)
	s.API.Do("PATCH", acme+"/endpoints/"+id, `{"version": "2026/9/1", "transform": null}`).Want(200)

	path := acme + "/deliveries/" + deliveryID + "/body"
	s.API.Get(path + "?attempt=" + first.ID).WantBody(string(to.Wait(1)[0].Body))
	s.API.Get(path).WantBody(site.InvoiceIn[autumn])
	if want := `{"all":` + site.InvoiceIn[""] + `,"owed":19.9}`; string(to.Wait(1)[0].Body) != want || len(first.DowngradeIDs) != 2 {
		t.Errorf("the downgrades %v gave %s", first.DowngradeIDs, to.Wait(1)[0].Body)
	}
}

func TestWhatHasNoFormTakesTheAccountsVersion(t *testing.T) {
	s := newScene(t)
	s.AddVersions()
	s.API.Do("PUT", base+"/versions/2026-12-01", `{"draft": true}`).Want(201)
	s.API.Do("PUT", acme, `{"version": "`+spring+`"}`).Want(200)
	if got := site.JSON[object](s.API.Do("PUT", base+"/accounts/new", `{"name": "New"}`))["version"]; got != autumn {
		t.Errorf("a new account has %v", got)
	}
	made := s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"other"}}).ID
	bySvix := site.JSON[endpointJSON](s.API.Do("POST", "/svix/api/v1/app/acme/endpoint", `{"url": "`+s.receiver.URL+`/svix"}`).Want(201)).ID
	if a, b := s.get(acme + "/endpoints/" + made)["version"], s.get(acme + "/endpoints/" + bySvix)["version"]; a != autumn || b != spring {
		t.Errorf("the API's endpoint has %v, and that of /svix %v", a, b)
	}
	s.StartWorker()
	event := `"type": "invoice.paid", "version": "2026-12-01", "payload": ` + site.InvoiceIn[autumn]
	s.API.Do("POST", acme+"/events", `{`+event+`, "callback_url": "`+s.receiver.URL+`"}`).Want(202)
	s.API.Do("POST", base+"/events/batch", `{"events": [{"account": "acme", `+event+`}]}`).Want(200)
	s.API.Do("POST", base+"/broadcasts", `{`+event+`}`).Want(202)
	s.API.Do("POST", "/svix/api/v1/app/acme/msg", `{"eventType": "invoice.paid", "payload": `+site.InvoiceIn[autumn]+`}`, "webhook-event-version", autumn).Want(202)
	s.Must(s.Jobs().Once(t.Context()))
	for _, request := range s.receiver.Wait(5) {
		if string(request.Body) != site.InvoiceIn[spring] || versionOf(request) != spring {
			t.Errorf("%s got %s as %q", request.URI, request.Body, versionOf(request))
		}
	}

	customer := s.API.WithKey(site.JSON[struct{ Key string }](s.API.Do("POST", acme+"/keys", `{"name": "poller"}`)).Key)
	for path, version := range map[string]string{"/feed": spring, "/feed?version=original": "", "/feed?version=" + autumn: autumn, "/events": spring, "/events?version=original": ""} {
		page := site.JSON[struct {
			Data []struct {
				Version string
				Payload json.RawMessage
			}
		}](customer.Get(acme + path).Want(200))
		if e := page.Data[0]; len(page.Data) != 4 || e.Version != version || string(e.Payload) != site.InvoiceIn[version] {
			t.Errorf("%s has %d events, and %s in %q", path, len(page.Data), e.Payload, e.Version)
		}
	}
	customer.Get(acme + "/feed?version=2026-12-01").Want(422)
	customer.Do("PATCH", acme+"/endpoints/"+made, `{"version": "2026-12-01"}`).Want(422)
	s.API.Do("PATCH", acme+"/endpoints/"+made, `{"version": "2026-12-01"}`).Want(200)
}

func TestFiltersTestsAndPreviewsSeeTheEndpointsShape(t *testing.T) {
	s := newScene(t)
	s.AddVersions()
	old, to := s.endpointIn("", endpoint.Fields{Filter: new("has(payload.total)")})
	s.endpointIn(autumn, endpoint.Fields{Filter: new("has(payload.total)")})
	s.endpointIn(spring, endpoint.Fields{Filter: new("payload.amount > 100")})
	if got := s.PublishInvoice(autumn, site.InvoiceIn[autumn]).Deliveries; len(got) != 1 || got[0].EndpointID != old {
		t.Errorf("it went to %v", got)
	}
	for version, matches := range map[string]bool{"null": true, `"` + spring + `"`: false} {
		trial := s.API.Do("POST", acme+"/filter-trials", `{"filter": "has(payload.total)", "version": `+version+`}`)
		if site.JSON[struct{ Data []struct{ Matches bool } }](trial).Data[0].Matches != matches {
			t.Errorf("in %s, %s", version, trial)
		}
	}
	s.StartWorker()
	to.Wait(1)
	for i, c := range [][2]string{{`{"type": "invoice.paid"}`, ""}, {`{"type": "invoice.paid", "version": "` + autumn + `"}`, autumn}} {
		s.API.Do("POST", acme+"/endpoints/"+old+"/test", c[0]).Want(202)
		if got := to.Wait(i + 2)[i+1]; string(got.Body) != site.InvoiceIn[c[1]] || versionOf(got) != c[1] {
			t.Errorf("%s sent %s as %q", c[0], got.Body, versionOf(got))
		}
	}
}

// fragile works on the example, and fails on an invoice that has no customer.
const fragile = `payload.set("email", payload.customer.email).remove("customer")`

func TestFailedDowngradeHoldsItsDeliveriesUntilItIsMended(t *testing.T) {
	s := newScene(t)
	s.AddVersions()
	s.SetDowngrade(autumn, fragile).Want(200)
	plain, toPlain := s.endpointIn("", endpoint.Fields{Ordered: new(true)})
	_, toTaking := s.endpointIn("", endpoint.Fields{Filter: new("payload.total == 5")})
	refusing, toRefusing := s.endpointIn("", endpoint.Fields{Filter: new("payload.total == 6")})
	upgrading, toUpgrading := s.endpointIn(spring, endpoint.Fields{})
	alerts := rig.NewReceiver(t)
	s.API.Do("POST", base+"/accounts/_operator/endpoints", `{"url": "`+alerts.URL+`"}`).Want(201)
	s.StartWorker()

	broken := s.PublishInvoice(autumn, `{"amount":5}`)
	for _, d := range broken.Deliveries {
		s.WaitState(s.scope, d.ID, history.Held)
		testenv.WantIn(t, "the delivery", s.API.Get(acme+"/deliveries/"+d.ID).Body, "could not convert this event", "our fault")
	}
	s.PublishInvoice(autumn, site.InvoiceIn[autumn])
	toUpgrading.Wait(1)
	s.WantCount(0, "failures")
	testenv.WantIn(t, "the endpoint", s.API.Get(acme+"/endpoints/"+plain).Body, `"kind":"unconverted"`, "later ones wait too")
	testenv.WantIn(t, "the feed", s.API.Get(acme+"/feed").Body, `"data":[]`, `"reason":"downgrade"`)
	testenv.WantIn(t, "the version", s.API.Get(base+"/versions/"+autumn).Body, broken.ID, `there is no key \"customer\"`)
	site.WantText(t, s.Staff("Sam", "sam@example.com", auth.Support).Get("/staff/fleet"), "[data-downgrade]", "invoice.paid", autumn)

	s.API.Do("PATCH", acme+"/endpoints/"+upgrading, `{"version": "`+autumn+`"}`).Want(200)
	s.Must(s.Jobs().Once(t.Context()))
	s.Must(s.Jobs().Once(t.Context()))
	testenv.WantIn(t, "the alert", string(alerts.Wait(1)[0].Body), "version.downgrade_failing", broken.ID)
	if got := toUpgrading.Wait(2)[1].Body; string(got) != `{"amount":5}` || len(broken.Deliveries) != 4 || len(toPlain.Requests()) != 0 {
		t.Fatalf("the upgraded endpoint got %s, of %d deliveries, and the ordered one %d requests", got, len(broken.Deliveries), len(toPlain.Requests()))
	}

	testenv.WantIn(t, "the mended version", s.SetDowngrade(autumn, `payload.rename("customer.email", "email")`).Want(200).Body, `"failures":[]`)
	s.Must(s.Jobs().Once(t.Context()))
	s.WaitIdle()
	if got := toPlain.Wait(2); string(got[0].Body) != `{"total":5}` || string(got[1].Body) != site.InvoiceIn[""] || string(toTaking.Wait(1)[0].Body) != `{"total":5}` {
		t.Errorf("the ordered endpoint got %s and %s", got[0].Body, got[1].Body)
	}
	skipped := s.API.Get(acme + "/deliveries?state=skipped").Body
	testenv.WantIn(t, "the skipped deliveries", skipped, refusing)
	if body := s.API.Get(acme + "/endpoints/" + refusing).Body; len(toRefusing.Requests()) != 0 || strings.Contains(body, `"undelivered"`) {
		t.Errorf("the endpoint whose filter is false got %d requests, and is %s", len(toRefusing.Requests()), body)
	}
	s.WantCount(0, "recoverable WHERE kind <> 'delivered'")
	s.WantCount(1, "events WHERE account_id = '_operator'")
	testenv.WantIn(t, "the feed", s.API.Get(acme+"/feed").Body, `{"total":5}`)
}

func TestWithdrawalFreesAnOrderedQueueFromAFailedDowngrade(t *testing.T) {
	s := newScene(t)
	s.AddVersions()
	s.SetDowngrade(autumn, fragile).Want(200)
	_, to := s.endpointIn(spring, endpoint.Fields{Ordered: new(true)})
	s.StartWorker()
	held := s.PublishInvoice(autumn, `{"amount":5}`).Deliveries[0].ID
	s.WaitState(s.scope, held, history.Held)
	s.PublishInvoice(autumn, site.InvoiceIn[autumn])
	s.Withdraw(s.scope, held)
	s.Must(s.Jobs().Once(t.Context()))
	testenv.WantIn(t, "the next event", string(to.Wait(1)[0].Body), `"email":"a@example.com"`)
	testenv.WantIn(t, "the version", s.API.Get(base+"/versions/"+autumn).Body, `"failures":[]`)
}

func TestBadVersionIsRefusedWithItsCause(t *testing.T) {
	s := newScene(t)
	s.AddVersions()
	s.API.Do("PUT", base+"/event-types/invoice.paid", `{"validation": "reject"}`).Want(200)
	s.endpointIn("", endpoint.Fields{EventTypes: &[]string{"invoice.paid"}})
	recent := s.PublishInvoice(autumn, `{"amount":5}`).ID
	for _, c := range []struct {
		status                    int
		method, path, body, cause string
	}{
		{422, "POST", acme + "/events", `{"type": "a", "payload": 1, "version": "2026-03-02"}`, "there is no version 2026-03-02"},
		{422, "POST", base + "/broadcasts", `{"type": "a", "payload": 1, "version": "2026-03-02"}`, "there is no version 2026-03-02"},
		{422, "POST", base + "/broadcasts", `{"type": "invoice.paid", "payload": {"total": 1}, "version": "` + spring + `"}`, "payload.amount: is required"},
		{422, "POST", acme + "/endpoints", `{"url": "` + s.receiver.URL + `", "version": "v2"}`, "a version is a date"},
		{422, "PUT", acme, `{"version": "2026-03-02"}`, "the newest is version " + autumn},
		{422, "PUT", base + "/versions/original", `{}`, "must be a date"},
		{422, "PUT", base + "/versions/2027-01-01", `{"changes": {"invoice.piad": {"downgrade": "payload"}}}`, "changes.invoice.piad: is not in the catalogue"},
		{422, "PUT", base + "/versions/2027-01-01", `{"changes": {"invoice.paid": {"example": {"sum": 1}}}}`, "changes.invoice.paid.downgrade: is required"},
		{422, "PUT", base + "/versions/2027-01-01", `{"changes": {"invoice.paid": {"example": {"sum": 1}, "downgrade": "payload"}}}`, "does not fit the schema before: payload.amount"},
		{422, "PUT", base + "/versions/" + autumn, `{"changes": {"invoice.paid": {"downgrade": ` + strconv.Quote(fragile) + `}}}`, "fails on event " + recent},
		{422, "PUT", base + "/event-types/invoice.paid", `{"schema": ` + site.InvoiceSchemaIn(autumn) + `}`, "fails on the example of version " + spring},
		{422, "PUT", base + "/versions/" + autumn, `{"draft": true, "sunset_at": "2099-01-01"}`, "a draft cannot have a sunset"},
		{422, "PUT", base + "/versions/" + autumn, `{"sunset_at": "2020-01-01"}`, "long past"},
		{409, "PUT", base + "/versions/" + autumn, `{"changes": {"invoice.paid": null}}`, "in use by 1 stored event"},
		{409, "DELETE", base + "/versions/" + spring, "", "in use by 1 stored event"},
		{409, "DELETE", base + "/event-types/invoice.paid", "", "in use by 1 endpoint"},
		{404, "DELETE", base + "/versions/2027-01-01", "", "2027-01-01"},
	} {
		s.refuses(c.method+" "+c.path+" "+c.body, c.status, c.cause, func() site.Response { return s.API.Do(c.method, c.path, c.body) })
	}
	s.API.Do("POST", acme+"/events", `{"type": "invoice.paid", "payload": {"total": 1}, "version": "`+spring+`"}`).Want(422)
	s.API.Do("PUT", base+"/versions/2027-01-01", `{"changes": {"invoice.paid": {"downgrade": "payload"}}}`).Want(201)
	s.API.Do("DELETE", base+"/versions/2027-01-01", "").Want(204)
	s.API.Do("POST", acme+"/events", `{"type": "a", "payload": 1, "version": "2027-01-01"}`).Want(422)
}

func TestSunsetWarnsThoseConcernedTwiceAndThenMovesEverybodyUp(t *testing.T) {
	s := newScene(t)
	poller, unconcerned := s.Account("poller"), s.Account("unconcerned")
	for _, id := range []string{"acme", "poller", "unconcerned"} {
		s.API.Do("PUT", base+"/accounts/"+id, `{"alert_emails": ["`+id+`@example.com"]}`).Want(200)
	}
	old := s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{Filter: new("has(payload.total)")}).ID
	s.Endpoint(unconcerned, s.receiver.URL, endpoint.Fields{EventTypes: &[]string{"order.*"}})
	s.AddVersions()
	s.API.Get(base + "/accounts/poller/feed").Want(200)
	box, loop := mailbox.New(t), s.Jobs()
	var err error
	loop.Mailer, err = mail.New(box.URL, "webhooks@example.com", true)
	s.Must(err)
	sunsetIn := func(d time.Duration) {
		s.API.Do("PUT", base+"/versions/"+spring, `{"sunset_at": "`+time.Now().Add(d).Format(time.RFC3339)+`"}`).Want(200)
		s.Must(errors.Join(loop.Once(t.Context()), loop.Once(t.Context())))
	}
	const day = 24 * time.Hour
	for _, c := range []struct {
		left  time.Duration
		mails int
	}{{31 * day, 0}, {29 * day, 2}, {6 * day, 4}} {
		if sunsetIn(c.left); len(box.Messages()) != c.mails {
			t.Fatalf("with %v left there are the mails %v", c.left, box.Messages())
		}
	}
	for _, m := range box.Messages() {
		testenv.WantIn(t, "the mail", m.Text, map[string]string{"acme@example.com": old, "poller@example.com": "version=" + autumn}[m.To[0]], "invoice.paid")
	}
	site.WantText(t, s.Member(poller, "p@example.com", auth.Viewer).Get("/a/poller"), "[data-finding=version_ending]", "Your feed is read in the original version")
	site.WantText(t, s.Member(s.scope, "a@example.com", auth.Viewer).Get("/a/acme"), "[data-finding=version_ending]", "moved up to version "+spring, "Its filter then sees the new shape")
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	site.WantText(t, staff.Get("/staff/event-types"), "[data-version=original]", "3 accounts: 2 endpoints, 1 poller")
	site.WantText(t, staff.Get("/staff/event-types/subscribers?version=original"), "[data-subscriber=poller]", "Its feed")

	sunsetIn(-time.Second)
	s.WantCount(2, "endpoints WHERE version = $1", spring)
	s.WantCount(3, "accounts WHERE version = $1", spring)
	s.WantCount(2, "audit_log WHERE detail LIKE 'Version: original → %has ended'")
	s.PublishInvoice(autumn, site.InvoiceIn[autumn])
	testenv.WantIn(t, "the feed", s.API.Get(acme+"/feed?version=original").Body, site.InvoiceIn[spring])
	testenv.WantIn(t, "going back", s.API.Do("PATCH", acme+"/endpoints/"+old, `{"version": null}`).Want(422).Body, "has ended")
}
