package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const acme = "/api/v1/accounts/acme"

type endpointJSON struct{ ID, Secret string }

type deliveryJSON struct {
	ID, State  string
	EventID    string `json:"event_id"`
	EndpointID string `json:"endpoint_id"`
	Attempts   []struct{ Error string }
}

func TestCustomerReplaysAFailedDeliveryUnderServe(t *testing.T) {
	t.Parallel()
	serve := start(t, []string{"WAYBILL_API_KEY=" + rig.APIKey, "WAYBILL_ALLOW_NETWORKS=127.0.0.0/8"}, "serve", "--data", t.TempDir())
	customerReplays(t, serve.url())

	children := descendants(t, serve)
	serve.stop()
	if left := running(t, children); len(left) > 0 {
		t.Errorf("SIGTERM left running: %v", left)
	}
}

func TestCustomerReplaysAFailedDeliveryUnderWebAndTwoWorkers(t *testing.T) {
	t.Parallel()
	settings := external(testenv.EmptyDatabaseURL(t), testenv.RedisURL(t))
	for _, migrate := range []*process{start(t, settings, "migrate"), start(t, settings, "migrate")} {
		if code := migrate.wait(); code != 0 {
			t.Fatalf("one of two migrations at once exited with %d", code)
		}
	}
	url := start(t, settings, "web").url()
	// A worker that listened would find the port taken.
	settings = append(settings, "PORT="+url[strings.LastIndex(url, ":")+1:])
	workers := []*process{start(t, settings, "worker"), start(t, settings, "worker")}
	for _, worker := range workers {
		worker.await(&worker.stderr, "delivering webhooks")
	}
	customerReplays(t, url)
	for _, worker := range workers {
		worker.stop()
	}
}

// customerReplays takes one event from publish to a replay in the browser. Its
// receiver answers 502, drops the connection, and then works.
func customerReplays(t *testing.T, url string) {
	const payload = `{"invoice": 12345678901234567890}`
	mended, answer := rig.Hold(200)
	receiver := rig.NewReceiver(t, rig.Status(502), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, mended)
	operator := site.NewClient(t, url).WithKey(rig.APIKey)
	operator.Get("/readyz").Want(200)
	operator.Do("PUT", "/api/v1/retry-policies/once-then-wait", `{"delays_seconds": [0, 1800], "max_attempts": 5, "timeout_seconds": 60}`).Want(201)
	operator.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	operator.Do("POST", acme+"/users", `{"email": "ann@example.com", "name": "Ann", "role": "member", "password": "`+rig.Password+`"}`).Want(201)
	endpoint := site.JSON[endpointJSON](operator.Do("POST", acme+"/endpoints", `{"url": "`+receiver.URL+`", "retry_policy": "once-then-wait"}`).Want(201))
	delivery := site.JSON[struct{ Deliveries []deliveryJSON }](
		operator.Do("POST", acme+"/events", `{"type": "invoice.paid", "payload": `+payload+`}`).Want(202)).Deliveries[0]
	testenv.Eventually(t, "two attempts", func() bool {
		delivery = site.JSON[deliveryJSON](operator.Get(acme + "/deliveries/" + delivery.ID).Want(200))
		return len(delivery.Attempts) == 2
	})

	page := browser.Open(t)
	wantText := func(selector, want string) {
		t.Helper()
		if got := page.Text(selector); want == "" || !strings.Contains(got, want) {
			t.Errorf("%s reads %q, want %q", selector, got, want)
		}
	}
	wantAttempts := func(newestFirst ...string) {
		t.Helper()
		got := browser.Eval[[]string](page, `[...document.querySelectorAll("[data-attempt]")].map(a => a.dataset.status)`)
		if !slices.Equal(got, newestFirst) {
			t.Errorf("the timeline has %v, want %v", got, newestFirst)
		}
		wantText(`[data-status="502"] .status`, "502 Bad Gateway")
		wantText(`[data-status="none"] .status`, "No response")
		wantText(`[data-status="none"] .transport-error`, delivery.Attempts[1].Error)
	}

	page.Go(url)
	if page.Count("[data-samples]") > 0 || strings.Contains(page.Text("body"), "example.com") {
		t.Error("a login page outside the demo offers sample logins")
	}
	page.Fill("#email", "ann@example.com")
	page.Fill("#password", rig.Password)
	page.Submit(`form[action="/login"] button`)
	page.Submit(`.tabs a[href$="/deliveries"]`)
	page.Submit(`a[data-state="retrying"]`)
	wantAttempts("none", "502")
	wantText("#verdict", "Attempt 3 of 5")

	// With the page's refreshes stalled, only the script can move the countdown.
	browser.Eval[bool](page, `!!(window.fetch = () => new Promise(() => {}))`)
	const countdown = "#verdict [data-countdown]"
	for range 2 {
		before := page.Text(countdown)
		testenv.Eventually(t, "the countdown to leave "+before, func() bool { return page.Text(countdown) != before })
		wantText(countdown, " min")
	}

	page.Submit("#replay")
	page.WaitFor("[data-replaying]")
	answer()
	page.WaitFor(`#delivery[data-state="delivered"]`)
	wantAttempts("200", "none", "502")
	wantText(`[data-status="200"]`, "Asked for by ann@example.com")
	if page.Count("[data-countdown]") > 0 {
		t.Error("a delivered event still counts down")
	}
	if faults := page.ConsoleErrors(); len(faults) > 0 {
		t.Errorf("the browser reported %q", faults)
	}

	requests := receiver.Requests()
	if len(requests) != 3 {
		t.Errorf("the receiver got %d requests for 3 attempts", len(requests))
	}
	for _, request := range requests {
		site.WantSigned(t, request, endpoint.Secret, payload)
	}
}
