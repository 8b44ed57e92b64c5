package portal_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// shown is a finding on one screen. A field that the screen lacks is empty.
type shown struct{ kind, step, verdict, words string }

func (e expected) agrees(got shown) bool {
	same := func(want, got string) bool { return got == "" || got == want }
	has := func(words string) bool { return strings.Contains(got.words, words) }
	return same(e.kind, got.kind) && same(e.step, got.step) && same(e.verdict, got.verdict) &&
		!slices.ContainsFunc(e.never, has) && !slices.ContainsFunc(e.says, func(words string) bool { return !has(words) })
}

type apiFinding struct {
	Kind, Message string
	NextStep      string `json:"next_step"`
}

// checkSomeEvents looks at those whose findings the next moves may change.
func (w *world) checkSomeEvents() {
	w.checkEvent(w.events[len(w.events)-1])
	w.checkEvent(pick(w.random, w.events...))
}

func (w *world) checkEvent(e *playedEvent) {
	page := w.Owner.Get("/a/acme/events/" + e.id).Want(200)
	if unsent := page.Find("[data-finding=unsent]").Length() == 1; unsent != (len(e.deliveries) == 0 && !e.withdrawn) {
		w.t.Errorf("the event has %d deliveries: %s", len(e.deliveries), page)
	} else if unsent {
		site.WantText(w.t, page, "[data-finding=unsent]", e.unsentWords())
		site.WantText(w.t, w.staff.Get("/staff/accounts/acme?focus="+e.id), "#reply", e.unsentWords())
	}
	for _, m := range e.misses {
		if m.to.status != endpoint.Deleted {
			site.WantText(w.t, page, "[data-missed][data-key="+m.to.id+"]", m.words())
		}
	}
	for _, d := range e.deliveries {
		w.checkDelivery(d, page)
	}
}

func (w *world) checkDelivery(d *playedDelivery, eventPage site.Response) {
	want, tries := w.expect(d), w.answersTo(d)
	page, ticket := w.Owner.Get("/a/acme/deliveries/"+d.id).Want(200), w.staff.Get("/staff/accounts/acme?focus="+d.id).Want(200)
	api := site.JSON[struct{ Finding apiFinding }](w.API.Get(site.AcmeAPI + "/deliveries/" + d.id)).Finding
	banner, verdict := page.Find("#verdict"), ticket.Find("[data-verdict]")
	for screen, got := range map[string]shown{
		"its page":  {banner.AttrOr("data-finding", "none"), banner.AttrOr("data-step", "none"), "", page.Text("#verdict")},
		"the reply": {verdict.AttrOr("data-finding", "none"), "", verdict.AttrOr("data-verdict", "none"), ticket.Text("#reply")},
		"the API":   {api.Kind, api.NextStep, "", api.Message},
	} {
		if !want.agrees(got) {
			w.t.Errorf("for %s to %s, want %+v, but %s says %+v", d.event.id, d.to.path, want, screen, got)
		}
	}
	if row := eventPage.Find("[data-key=" + d.id + "] [data-finding]"); row.AttrOr("data-finding", "") != want.kind || !strings.Contains(row.Text(), want.says[0]) {
		w.t.Errorf("for %s to %s, want %+v, but its event's page says %s", d.event.id, d.to.path, want, row.Text())
	}
	if got := page.Find("[data-attempt]").Length(); got != len(tries) {
		w.t.Errorf("the receiver got %d requests, and the page has %d attempts", len(tries), got)
	}
	if excused := slices.ContainsFunc(tries, w.excused); excused != strings.Contains(page.Text(".timeline"), "probably our fault") {
		w.t.Errorf("an attempt was our fault: %t; but the timeline says %s", excused, page.Text(".timeline"))
	}
}

func (w *world) checkAccount() {
	w.checkOverview()
	w.checkTicket()
	for _, e := range w.endpoints {
		if e.status != endpoint.Deleted {
			w.checkEndpoint(e)
		}
	}
}

func (w *world) checkOverview() {
	page := w.Owner.Get("/a/acme").Want(200)
	calm := strings.Contains(page.Text("#overview"), "No endpoint needs your attention")
	for _, d := range w.deliveries() {
		want, row := w.expect(d), "[data-key="+d.id+"]"
		if page.Find("#act "+row).Length() > 0 && (want.step == "wait" || !w.owed(d)) {
			w.t.Errorf("the overview asks for a fix of %+v: %s", want, page.Text("#overview"))
		}
		if calm && w.undelivered(d) && d.to.status != endpoint.Deleted {
			w.t.Errorf("the overview is calm, beside %+v", want)
		}
	}
	if sent := len(w.answers()); sent > 0 {
		site.WantText(w.t, page, "[data-totals]", fmt.Sprint(sent, " attempt"))
	}
}

func (w *world) checkTicket() {
	ticket := w.staff.Get("/staff/accounts/acme").Want(200)
	verdict, reply := ticket.Find("[data-verdict]").AttrOr("data-verdict", ""), ticket.Text("#reply")
	unsent := len(slices.DeleteFunc(slices.Clone(w.events), func(e *playedEvent) bool { return len(e.deliveries) > 0 }))
	complete := unsent == 0 && !slices.ContainsFunc(w.deliveries(), func(d *playedDelivery) bool { return !w.arrived(d) })
	ours, theirs := w.faults()
	onlyOurs := !theirs && !w.suspended && slices.ContainsFunc(w.deliveries(), func(d *playedDelivery) bool {
		return w.undelivered(d) && d.to.status == endpoint.Active && w.blame(d) == "ours"
	})
	if verdict == "all_delivered" && !complete || verdict == "theirs" && !theirs || verdict == "ours" && !ours || verdict != "ours" && (w.holdIsFelt() || onlyOurs) {
		w.t.Errorf("all arrived: %t; a fault is ours: %t; one is theirs: %t; but the verdict is %s: %s", complete, ours, theirs, verdict, reply)
	}
	if strings.Contains(reply, "We are holding") != w.holdIsFelt() {
		w.t.Errorf("the hold keeps an event back: %t; but the reply is %s", w.holdIsFelt(), reply)
	}
	if strings.Contains(reply, "went to no endpoint") && !strings.Contains(reply, fmt.Sprint(unsent, " events since")) {
		w.t.Errorf("%d events went nowhere, but the reply is %s", unsent, reply)
	}
}

func (w *world) checkEndpoint(e *playedEndpoint) {
	want := w.expectEndpoint(e)
	var messages []string
	for _, f := range site.JSON[struct {
		Health struct{ Findings []apiFinding }
	}](w.API.Get(site.AcmeAPI + "/endpoints/" + e.id)).Health.Findings {
		messages = append(messages, f.Message)
	}
	for screen, words := range map[string]string{
		"its page": w.Owner.Get("/a/acme/endpoints/" + e.id).Want(200).Text("#health [data-finding]"),
		"the API":  strings.Join(messages, " "),
	} {
		if !want.agrees(shown{words: words}) {
			w.t.Errorf("for %s, want %+v, but %s says %s", e.path, want, screen, words)
		}
	}
}
