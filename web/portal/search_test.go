package portal_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// listedBy gives the ids that a page and the API list for a query, after checking that both agree.
func (s scene) listedBy(t *testing.T, list, query string) []string {
	t.Helper()
	onPage := s.Owner.Get("/a/acme/" + list + "?" + query).Want(200).Find("#" + list + " li[data-key]").Map(func(_ int, row *goquery.Selection) string { return row.AttrOr("data-key", "") })
	items := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get(site.AcmeAPI + "/" + list + "?" + query).Want(200)).Data
	inAPI := each.Map(items, func(item struct{ ID string }) string { return item.ID })
	if !slices.Equal(onPage, inAPI) {
		t.Errorf("for %s the page lists %v, and the API %v", query, onPage, inAPI)
	}
	return inAPI
}

func TestValueThatIsAlsoAWebhookIDShowsAllItsMatches(t *testing.T) {
	s := newScene(t)
	made := s.PublishEvent("acme", publish.Event{Type: "invoice.made", Payload: []byte("1"), WebhookID: "INV-2027-0042"}).ID
	paid := s.Publish(s.Scope, "invoice.paid", `{"invoice": "INV-2027-0042"}`).ID
	alone := s.PublishEvent("acme", publish.Event{Type: "a", Payload: []byte("2"), WebhookID: "abc"}).ID
	about := s.PublishEvent("acme", publish.Event{Type: "a", Payload: []byte("3"), Subject: "usr_81442"}).ID

	for typed, want := range map[string][]string{
		"INV-2027-0042": {paid, made}, "[INV-2027-0042]": {paid, made}, "webhook-id: INV-2027-0042": {paid, made}, "invoice.paid INV-2027-0042": {paid},
		"2026-12-31T10:00:01Z worker-1234 could not handle INV-2027-0042 (pid 9911)": {paid, made},
		"WARN user=usr_81442 has no invoice [2027-0042]":                             {about, paid, made}, "WARN user=usr_81442 has no invoice INV-2027-0042": {paid, made},
		"headers=map[Content-Length:[1234] Webhook-Id:[abc]]":      {alone},
		strings.Repeat("at frame.go:1234 ", 60) + "user=usr_81442": {about},
	} {
		if got := s.listedBy(t, "events", "q="+url.QueryEscape(typed)); !slices.Equal(got, want) {
			t.Errorf("%.80q finds %v, want %v", typed, got, want)
		}
	}
	site.WantText(t, s.Owner.Get("/a/acme/search?q=INV-2027-0042").Land(), "[data-searched]", "Found 2 events with INV-2027-0042")
	site.WantText(t, s.Owner.Get("/a/acme/search?q=usr_81442").Land(), "[data-key="+about+"]", "Subject usr_81442")
	site.WantText(t, s.Owner.Get("/a/acme/search?q=ERROR+[7777]+[8888]").Land(), "[data-searched]", "No match for 7777 or 8888")
	if to := s.Owner.Get("/a/acme/search?q=%5Babc%5D").Follow().Location(); to != "/a/acme/events/"+alone {
		t.Errorf("a webhook id that nothing else mentions leads to %q", to)
	}
	found := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get(site.AcmeAPI + "/events?q=10:00:01+ERROR+worker-1234+dropped+" + paid)).Data
	if len(found) != 1 || found[0].ID != paid {
		t.Errorf("an event's id in a line finds %v", found)
	}
}

func TestTypeFiltersTakeAFamily(t *testing.T) {
	s := newScene(t)
	hook, admin := s.Named("Orders"), s.Staff("Ada", "ada@example.com", auth.Admin)
	var deliveries, events []string
	add := func(eventType string, inFamily bool) {
		d := s.Delivery(s.Scope, s.PublishPast(s.Scope, hook, eventType, `"10482"`, time.Hour, site.FailedAt(0)))
		if inFamily {
			deliveries, events = slices.Insert(deliveries, 0, d.ID), slices.Insert(events, 0, d.EventID)
		}
	}
	check := func() {
		t.Helper()
		for _, c := range []struct {
			list, query string
			want        []string
		}{
			{"events", "type=Order.*", events}, {"events", "type=+order.*&q=10482", events}, {"events", "type=none.*", nil}, {"events", "type=o_der.*", nil},
			{"deliveries", "event_type=Order.*", deliveries}, {"deliveries", "event_type=order.*&state=failed", deliveries},
			{"deliveries", "event_type=order.*&cause=502&endpoint_id=" + hook, deliveries}, {"deliveries", "event_type=none.*", nil},
		} {
			if got := s.listedBy(t, c.list, c.query); !slices.Equal(got, c.want) {
				t.Errorf("%s?%s lists %v, want %v", c.list, c.query, got, c.want)
			}
		}
		count, err := history.CountDeliveries(t.Context(), s.DB, s.Scope, history.DeliveryFilter{EventType: "order.*"})
		exported := strings.Count(s.Owner.Get("/a/acme/deliveries/export?event_type=order.*").Body, "\ndlv_")
		fleet := admin.Get("/staff/deliveries?event_type=order.*").Find(`main a[href*="focus=dlv_"]`).Length()
		if want := len(deliveries); err != nil || count.N != want || exported != want || fleet != want {
			t.Errorf("%d are counted (%v), %d exported and %d shown to staff, want %d", count.N, err, exported, fleet, want)
		}
	}
	for _, name := range []string{"order.paid", "orders.paid", "ORDER.line.added", "order", "order.paid", "reorder.paid"} {
		add(name, strings.HasPrefix(strings.ToLower(name), "order."))
	}
	check()
	for n := range 40 { // too many types to scan an index for each
		add(fmt.Sprint("order.step", n), true)
	}
	check()
	site.WantText(t, s.Owner.Get("/a/acme/events?type=*.paid").Want(422), ".field-error", "out of place")
	s.API.Get(site.AcmeAPI + "/deliveries?event_type=order*").Want(422).WantBody("out of place")
}
