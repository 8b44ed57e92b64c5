package portal_test

import (
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// recovers sends a recovery's form, and returns its page once it has ended.
func (s scene) recovers(form site.Form, fields ...string) site.Response {
	progress := form.Submit(fields...).Want(303).Location()
	s.WaitIdle()
	return s.Owner.Get(progress).Want(200)
}

// failedAs writes n failed deliveries that the receiver will answer with the status, older than any written later.
func (s scene) failedAs(endpointID string, status, n int) {
	s.Receiver.Script(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.Header.Get("webhook-event-type"))
		w.WriteHeader(status)
	})
	for range n {
		s.PublishPast(s.Scope, endpointID, strconv.Itoa(status), "1", time.Hour, site.FailedAt(time.Hour))
	}
}

func TestRecoveryGoesOnPastRejectionsAndItsPageAndTheAPICountThem(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	s.failedAs(orders, 422, 40)
	s.failedAs(orders, 200, 60)
	page := s.recovers(s.Owner.Get("/a/acme/endpoints/"+orders+"/recover").Form("#preview"), "per_second", "1,000")

	site.WantText(t, page, "[data-recovery=finished] .banner", "the endpoint rejected 40 events", "Undelivered to this endpoint now: 40 events")
	site.WantText(t, page, ".tally", "Delivered60", "Rejected40", "Failed0")
	site.WantText(t, page, "[data-rejected]", "422")
	site.WantText(t, s.Owner.Get(page.Find("[data-rejected] a").AttrOr("href", "")), "[data-count]", "40 deliveries")
	type tally struct {
		Delivered, Failed, Rejected int
		With                        [1]int `json:"rejected_with"`
	}
	if got := site.JSON[struct{ Data [1]tally }](s.API.Get("/api/v1/accounts/acme/recoveries")).Data[0]; got != (tally{60, 40, 40, [1]int{422}}) {
		t.Errorf("the API has %+v", got)
	}
}

func TestStoppedRecoveryOffersTheEventsAfterThoseThatFailed(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{MaxInFlight: new(2)}).ID
	s.failedAs(orders, 500, 22)
	s.failedAs(orders, 200, 3)
	page := s.recovers(s.Owner.Get("/a/acme/endpoints/"+orders+"/recover").Form("#preview"), "per_second", "1000")
	site.WantText(t, page, "[data-recovery=still_down]", "20 failures in a row", "5 events were not sent")

	rest := s.Owner.Get(page.Find("[data-rest]").AttrOr("href", ""))
	site.WantText(t, rest, "#preview", "5 events to send")
	site.WantText(t, s.recovers(rest.Form("#preview")), "[data-recovery=finished]", "2 events were not accepted", "Delivered3")
}

func TestEnableAndSendTakesWhatWasSkippedWhileThePageWasOpen(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	s.SetStatus(s.Scope, orders, endpoint.Disabled)
	s.PublishOne(s.Scope)
	form := s.Owner.Get("/a/acme/endpoints/" + orders + "/recover").Form("#preview")
	s.PublishOne(s.Scope)
	site.WantText(t, s.recovers(form), "[data-recovery=finished]", "Every event was delivered", "Total2Delivered2")
}

func TestSendObeysTypedOptionsAndItsEndSaysWhatIsLeft(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	for eventType, ago := range map[string]time.Duration{"order.old": 30 * time.Hour, "order.new": time.Hour, "invoice.new": time.Hour} {
		s.PublishPast(s.Scope, orders, eventType, "1", ago, site.FailedAt(ago))
	}
	auckland, err := time.LoadLocation("Pacific/Auckland")
	s.Must(err)
	typed := []string{"event_types", " Order.* ", "since", time.Now().Add(-2 * time.Hour).In(auckland).Format("2006-01-02T15:04"), "per_second", "7"}
	page := s.Owner.Get("/a/acme/endpoints/" + orders + "/recover?tz=" + url.QueryEscape(auckland.String()))
	site.WantText(t, page, "#preview", "3 events to send")

	counted := page.Form("#preview")
	for i := 0; i < len(typed); i += 2 {
		counted.Set(typed[i], typed[i+1])
	}
	site.WantText(t, s.Owner.Post(page.Find("#count").AttrOr("formaction", ""), counted.Values).Follow(), "#preview", "1 event to send", "7 a second")
	end := s.recovers(page.Form("#preview"), typed...)
	site.WantText(t, end, "[data-recovery=finished]", "has other events undelivered", "now: 2 events", "Total1Delivered1", "7 a second")
	site.WantText(t, s.Owner.Get(end.Find("[data-left] a").AttrOr("href", "")), "#preview", "2 events to send")
}
