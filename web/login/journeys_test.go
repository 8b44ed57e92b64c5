package login_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// onAPhone opens the overview inside the frame.
func (h hosted) onAPhone() *browser.Page {
	h.page.Viewport(360, 640)
	h.page.Go(h.app + "/")
	return h.page.Frame(h.URL)
}

func TestNewCustomerGetsToAVerifiedTestWithoutAdvancedOrDocs(t *testing.T) {
	h := newHosted(t)
	h.StartWorker()
	frame := h.onAPhone()
	ticked := func(want int) {
		t.Helper()
		h.until(frame, fmt.Sprintf(`document.querySelectorAll("#first-steps [data-done]").length === %d && !document.documentElement.hasAttribute("data-busy")`, want))
	}
	frame.WaitFor("#first-steps")
	ticked(0)
	if tabs := frame.Count(".tabs a"); tabs != 5 || strings.Contains(frame.Text("main"), "waybill") {
		t.Errorf("the first page has %d tabs, and reads %s", tabs, frame.Text("main"))
	}
	frame.Click("#first-steps .primary")
	frame.Fill("#url", h.Receiver.URL)
	frame.Click("form .actions button.primary")
	ticked(1)
	frame.Click("#test button")
	frame.WaitFor("[data-test=delivered]")
	ticked(2)
	frame.Click("#secret button")
	secret := frame.Text("#secret-value")
	frame.Click("#test button")
	ticked(3)
	site.WantSigned(t, h.Receiver.Wait(2)[1], secret, `{"test":true}`)

	h.Publish(h.Scope, "a", "1")
	if h.Owner.Get("/a/acme").Find("#first-steps").Length() > 0 {
		t.Error("the steps stay after a real event")
	}
}

func TestFailingEndpointIsRecoveredInFourClicks(t *testing.T) {
	h := newHosted(t)
	orders := h.Named("Orders")
	for _, ago := range []time.Duration{3 * time.Hour, 2 * time.Hour, time.Hour} {
		h.PublishPast(h.Scope, orders, "a", "1", ago, site.FailedAt(ago))
	}
	h.StartWorker()
	frame := h.onAPhone()
	for _, click := range []string{".banner-subject a", "#test button", "[data-backlog] [data-recover]", "#preview button"} {
		h.until(frame, fmt.Sprintf(`document.querySelector(%q) !== null && !document.documentElement.hasAttribute("data-busy")`, click))
		frame.Click(click)
	}
	h.until(frame, `/Delivered\s*3/.test(document.querySelector(".tally")?.textContent)`)
}
