package login_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// failNextForm has the frame's next form answered with one of the portal's error pages, as a 503.
const failNextForm = `{
	const plain = fetch;
	fetch = async (url, options) => {
		if (options.method !== "POST") return plain(url, options);
		fetch = plain;
		const errorPage = await plain("/a/acme/endpoints/none", {headers: options.headers});
		return new Response(await errorPage.text(), {status: 503});
	};
	true
}`

// inView waits until the host's window shows all of an element of the frame.
func (h hosted) inView(frame *browser.Page, selector string) {
	h.t.Helper()
	frame.WaitFor(selector)
	testenv.Eventually(h.t, selector+" to be in view", func() bool {
		box := browser.Eval[struct{ Top, Bottom float64 }](frame, fmt.Sprintf(`document.querySelector(%q).getBoundingClientRect().toJSON()`, selector))
		return browser.Eval[bool](h.page, fmt.Sprintf(`{
			const {y} = portal.getBoundingClientRect();
			y + %f >= 0 && y + %f <= innerHeight
		}`, box.Top, box.Bottom))
	})
}

func (h hosted) back() { browser.Eval[bool](h.page, "(history.back(), true)") }

func TestFrameLosesNothingThatWasTyped(t *testing.T) {
	h := newHosted(t)
	page := h.page
	page.Viewport(360, 480)

	t.Log("the first request for a link fails")
	page.Go(h.app + "/?failures=1#/a/acme/endpoints/new")
	frame := page.Frame(h.URL)
	const save = "form .actions button.primary"
	address := "ftp://example.com/hook"
	frame.Fill("#url", address)
	frame.Fill("#description", "Half typed")
	stillThere := func() {
		t.Helper()
		h.until(frame, fmt.Sprintf(`document.querySelector("#url")?.value === %q && document.querySelector("#description").value === "Half typed"
			&& !document.documentElement.hasAttribute("data-busy")`, address))
	}
	visitAnotherTab := func() {
		t.Helper()
		frame.Click(`.tabs a[href$="/deliveries"]`)
		h.until(page, `location.hash.endsWith("/deliveries")`)
	}

	t.Log("Back from another tab")
	visitAnotherTab()
	h.back()
	stillThere()
	frame.WaitFor("[data-draft]")

	t.Log("a 503 during Save")
	browser.Eval[bool](frame, failNextForm)
	frame.Click(save)
	h.inView(frame, "[data-failed]")
	stillThere()

	t.Log("one request for a link fails, the element asks again, and the form is refused")
	browser.Eval[int](page, "failures = 1")
	h.endSession()
	frame.Click(save)
	h.inView(frame, ".field-error")
	stillThere()
	visitAnotherTab()
	h.back()
	stillThere()

	t.Log("a fresh link from the host")
	address = h.Receiver.URL
	frame.Fill("#url", address)
	browser.Eval[bool](frame, `(document.documentElement.dataset.theme = "", true)`)
	browser.Eval[bool](page, "newLink().then(() => true)")
	h.until(frame, "document.documentElement.dataset.theme") // a new session sets it again
	stillThere()

	t.Log("a link comes late, and the Save still goes")
	browser.Eval[bool](page, "renews = false")
	h.endSession()
	frame.Click(save)
	h.inView(frame, "[data-unsent]")
	browser.Eval[bool](page, "newLink().then(() => renews = true)")
	frame.WaitFor(".notice")
	h.WantCount(1, "endpoints WHERE description = 'Half typed'")

	t.Log("a test's result is brought into view")
	frame.Click("#test button")
	h.inView(frame, "[data-test]")

	t.Log("a form that was saved, discarded or cancelled does not come back")
	const empty = `document.querySelector("#description")?.value === ""`
	openForm := func() { browser.Eval[string](page, `portal.path = "/a/acme/endpoints/new"`) }
	openForm()
	h.until(frame, empty)
	frame.Fill("#description", "Discarded")
	visitAnotherTab()
	openForm()
	frame.Click("[data-draft] button")
	h.until(frame, empty)
	frame.Fill("#description", "Cancelled")
	frame.Click("form .actions a")
	h.until(page, `location.hash.endsWith("/endpoints")`)
	openForm()
	h.until(frame, empty)
}

func TestFrameKeepsThePlaceInAListAndExportsAfterItsSessionEnded(t *testing.T) {
	h := newHosted(t)
	orders := h.Named("Orders")
	oldest := h.PublishPast(h.Scope, orders, "order.created", "0", 2*time.Hour, site.FailedAt(time.Hour))
	for i := range 15 {
		h.PublishPast(h.Scope, orders, "order.created", strconv.Itoa(i), time.Hour, site.PassedAt(time.Hour))
	}
	downloads := t.TempDir()
	h.page.SaveDownloadsIn(downloads)
	h.page.Viewport(360, 480)
	h.page.Go(h.app + "/#/a/acme/deliveries")
	frame := h.page.Frame(h.URL)

	row := "[data-key=" + oldest + "] .delivery-row"
	for _, goBack := range []func(){h.back, func() { frame.Click(".back") }} {
		frame.Click(row)
		frame.WaitFor("#replay")
		goBack()
		h.inView(frame, row)
	}

	h.endSession()
	frame.Click("a[data-download]")
	waitForExport(t, downloads)
}

func waitForExport(t *testing.T, folder string) {
	t.Helper()
	testenv.Eventually(t, "the export", func() bool {
		files, _ := filepath.Glob(folder + "/deliveries-*.csv")
		return len(files) == 1
	})
}

func TestExportAfterTheSessionEndedLeadsToTheLoginAndBackToItsList(t *testing.T) {
	s := site.NewScene(t)
	s.PublishPast(s.Scope, s.Named("Orders"), "order.created", "1", time.Hour, site.FailedAt(time.Hour))
	downloads := t.TempDir()
	r := s.Browse(t, func(p *browser.Page) { p.SaveDownloadsIn(downloads) })
	r.DisableScript()
	r.Go(r.Home + "/deliveries?state=failed")
	r.Click("a[data-download]")
	waitForExport(t, downloads)

	s.Exec("DELETE FROM sessions")
	r.Submit("a[data-download]")
	r.Sees("h1", "Log in")
	if next := testenv.URL(t, testenv.URL(t, r.URL()).Query().Get("next")); next.Path != "/a/acme/deliveries" || next.Query().Get("state") != "failed" {
		t.Errorf("the login leads to %s", next)
	}
	if files, _ := os.ReadDir(downloads); len(files) != 1 {
		t.Errorf("the downloads are %v", files)
	}
}

func TestSkipDoesNotMoveToAnotherEventUnderThePointer(t *testing.T) {
	s := site.NewScene(t)
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Ordered: new(true)}).ID
	s.Receiver.Script(rig.Status(500))
	first, second := s.PublishOne(s.Scope), s.PublishOne(s.Scope)
	s.PublishOne(s.Scope)
	s.StartWorker()
	s.WaitState(s.Scope, first, history.Retrying)
	r := s.Browse(t)
	r.Go(r.Home + "/endpoints/" + orders)
	r.Hover("[data-skip]")

	s.Owner.Get("/a/acme/endpoints/" + orders).Form("form:has([data-skip])").Submit().Want(303)
	s.WaitState(s.Scope, second, history.Retrying)
	r.Returns()
	r.Sees("[data-held]", "The queue has moved on")
	r.WaitFor("[action*='" + first + "'] [data-skip]")
	r.Hover("h1")
	r.WaitFor("[action*='" + second + "'] [data-skip]:enabled")
}
