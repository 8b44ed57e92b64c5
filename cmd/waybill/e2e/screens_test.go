package e2e_test

import (
	"flag"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/waybill-project/waybill/internal/cli/demo"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

var shots = flag.String("screenshots", "", "a folder to write a picture of every screen to")

// tour walks the demo's screens in a browser.
type tour struct {
	*browser.Page
	t    *testing.T
	base string
}

// check tests the current screen for accessibility and overflow: light and wide, then dark and narrow.
func (v tour) check(name string) {
	v.t.Helper()
	for _, look := range []struct {
		name  string
		width int
		dark  bool
	}{{"-dark", 1180, true}, {"-narrow", 360, false}, {"-narrow-dark", 360, true}, {"", 1180, false}} {
		judged := look.dark == (look.width == 360)
		if !judged && *shots == "" {
			continue
		}
		v.Viewport(look.width, 640)
		v.Dark(look.dark)
		if *shots != "" {
			if v.Count("waybill-portal") > 0 {
				time.Sleep(time.Second) // a frame is drawn by another process
			}
			v.Screenshot(filepath.Join(*shots, name+look.name+".png"))
		}
		if !judged {
			continue
		}
		// The content of closed <details> elements is checked too. The API reference has hundreds that are built alike.
		browser.Eval[int](v.Page, `(window.folded = [...document.querySelectorAll("details:not([open])")].slice(-40)).map((d) => d.open = true).length`)
		for _, violation := range v.Violations() {
			v.t.Errorf("%s%s: %s", name, look.name, violation)
		}
		if v.OverflowsSideways() {
			v.t.Errorf("%s%s scrolls sideways", name, look.name)
		}
		browser.Eval[int](v.Page, `folded.map((d) => d.open = false).length`)
	}
}

func (v tour) visit(name, path string) {
	v.t.Helper()
	v.Go(v.base + path)
	v.check(name)
}

func (v tour) follow(name, selector string) {
	v.t.Helper()
	v.Submit(selector)
	v.check(name)
}

func TestEveryScreenIsAccessibleAndFitsAPhone(t *testing.T) {
	t.Parallel()
	p := start(t, nil, "demo", "--data", t.TempDir())
	p.await(&p.stdout, "The Waybill demo is at")
	v := tour{browser.Open(t), t, p.url()}
	operator := site.NewClient(t, v.base).WithKey(demo.APIKey)
	endpoints := map[string]string{}
	for _, e := range site.JSON[struct {
		Data []struct{ ID, Description string }
	}](operator.Get(shop + "/endpoints")).Data {
		endpoints[e.Description] = e.ID
	}
	v.dashboard(regexp.MustCompile(`inside it is at (\S+)`).FindStringSubmatch(p.stdout.String())[1])
	v.visit("login", "/login")
	v.Submit(`[aria-label="Log in as owner@example.com"]`)

	v.customerScreens(endpoints)
	v.teamScreens(operator)
	v.staffScreens(endpoints)
	v.longText(operator)
	v.secondFactorScreens()
	if problems := v.ConsoleErrors(); len(problems) > 0 {
		t.Errorf("the console has %q", problems)
	}

	// The browser's console logs an error for each page that answers 4xx, so these come last.
	v.visit("not-found", home+"/deliveries/dlv_none")
	v.Go(v.base + home + "/endpoints/new")
	v.Fill("#url", "example.com/hook")
	v.follow("endpoint-form-refused", "main form .primary")
	v.Submit(".who button")
	v.Submit(`[aria-label="Log in as owner@example.com"]`)
	v.check("login-code")
	v.Go(v.base + "/login")
	v.follow("first-run", `[aria-label="Log in as newcomer@example.com"]`)
	for _, section := range []string{"endpoints", "callbacks", "deliveries", "events", "activity"} {
		v.visit("empty-"+section, "/a/sample-newcomer/"+section)
	}
}

const home = "/a/sample-shop"

func (v tour) customerScreens(endpoints map[string]string) {
	v.Go(v.base + home + "/deliveries?cause=connection_closed&endpoint_id=" + endpoints["Billing"])
	v.follow("delivery", ".delivery-row")
	v.follow("event", "h1 .id")
	v.visit("overview", home)
	v.visit("endpoints", home+"/endpoints")
	v.visit("endpoint-failing", home+"/endpoints/"+endpoints["Old CRM"])
	v.visit("endpoint-month", home+"/endpoints/"+endpoints["Old CRM"]+"?chart=month")
	v.Click("#settings summary")
	v.follow("endpoint-delete", `a[href$="/delete"]`)
	v.visit("endpoint-unused", home+"/endpoints/"+endpoints["Refunds ledger"])
	v.follow("endpoint-form", `.heading a[href$="/edit"]`)
	v.Go(v.base + home + "/endpoints/" + endpoints["Sales channel in Slack"] + "/edit")
	v.Submit("#preview-body")
	v.Click("#oauth2 summary")
	v.Click("#certificates summary")
	v.check("endpoint-form-slack")
	v.Submit("main form .primary")
	v.Submit("#test button")
	v.WaitFor("[data-test=delivered]")
	v.Submit("[data-test] a")
	v.Click("#bodies summary")
	v.check("delivery-slack")
	v.Go(v.base + home + "/endpoints/" + endpoints["Subscriptions"])
	v.Submit("#test button")
	v.WaitFor("[data-test=delivered]")
	v.check("endpoint-repaired")
	v.follow("recover", "[data-backlog] [data-recover]")
	v.Fill("#per_second", "4")
	v.Submit("#count")
	v.Submit("#preview button")
	v.WaitFor(`progress:not([value="0"])`)
	v.check("recovery")
	v.visit("deliveries", home+"/deliveries?range=3d")
	v.visit("deliveries-failed", home+"/deliveries?state=failed")
	v.follow("replay-all", "[data-replay-all]")
	v.Go(v.base + home + "/deliveries?state=delivered&range=3h&confirm=replay&endpoint_id=" + endpoints["Subscriptions"])
	v.Submit("#replay-all button")
	v.check("replay")
	v.Go(v.base + home + "/deliveries?state=failed")
	v.follow("delivery-failed", ".delivery-row")
	v.visit("callbacks", home+"/callbacks")
	v.follow("callback-host", ".endpoint-row")
	v.visit("events", home+"/events")
	v.visit("event-other-channel", home+"/search?q=msg_sample_deal")
	v.visit("events-found", home+"/events?q=10042")
	v.visit("events-not-found", home+"/events?q=77710482")
	v.visit("event-types", home+"/event-types")
	v.visit("event-type-fields", home+"/event-types?name=invoice.paid")
	v.visit("schedule", home+"/schedule?down=45")
	v.visit("docs", home+"/docs")
	v.visit("api", home+"/api")
	v.visit("rotate", home+"/endpoints/"+endpoints["Billing"]+"/rotate")
	v.follow("rotated", "main form .primary")
	v.Go(v.base + home + "/endpoints/" + endpoints["Subscriptions"] + "/rotate")
	v.follow("rotated-key", "main form .primary")
	v.visit("endpoint-public-key", home+"/endpoints/"+endpoints["Subscriptions"])
	v.visit("endpoint-alerts", home+"/endpoints/"+endpoints["On-call channel in Slack"])
	v.visit("endpoint-form-alerts", home+"/endpoints/new?alerts=1")
	v.Go(v.base + home + "/endpoints/" + endpoints["Billing"] + "/edit")
	v.Click("#advanced > summary")
	v.Click("#filtering summary")
	v.Fill("#filter", `double(payload.total) > 200.0`)
	v.follow("filter-trial", "#filtering button")
	v.visit("usage", home+"/usage")
	v.visit("activity", home+"/activity")
}

func (v tour) teamScreens(operator *site.Client) {
	operator.Do("PUT", "/api/v1/accounts/second", `{"name": "A second sample"}`).Want(201)
	operator.Do("POST", "/api/v1/accounts/second/users", `{"email": "owner@example.com", "name": "Sample owner", "role": "viewer"}`).Want(201)
	v.Go(v.base + home + "/settings")
	v.Fill("#name", "Sample poller")
	v.Submit("#new-key button")
	v.Fill("#email", "invited@example.com")
	v.follow("settings", "#invite button")
	invitation := v.Text("#shown-once")
	link := site.JSON[struct{ URL string }](operator.Do("POST", shop+"/portal-links", `{"email": "linked@example.com", "role": "viewer"}`).Want(201))
	v.visit("invitation", invitation[strings.LastIndex(invitation, "/"):])
	v.visit("portal-link", link.URL[strings.LastIndex(link.URL, "/"):])
	v.visit("own-login", "/me")
	v.Go(v.base + home)
	v.Click("[data-switcher] summary")
	v.check("switcher")
	v.visit("forgot", "/forgot")
}

func (v tour) staffScreens(endpoints map[string]string) {
	v.visit("staff-login", "/staff/login")
	v.follow("staff-search", `[aria-label="Log in as support@example.com"]`)
	v.follow("staff-account", "[data-account=sample-shop]")
	v.Fill("#q", "1004")
	v.follow("staff-events", "#event-search button")
	v.fleetScreens()
	v.visit("staff-team", "/staff/team")
	v.visit("staff-keys", "/staff/operator-keys")
	v.visit("staff-password", "/staff/password")
	v.Go(v.base + "/staff?q=" + endpoints["Old CRM"])
	v.follow("staff-delivery", ".delivery-row")
	v.Fill("#reason", "Sample ticket 4711")
	v.follow("impersonating", "#impersonate button")
	v.Go(v.base + home + "/deliveries?endpoint_id=" + endpoints["Warehouse"])
	v.follow("delivery-masked", ".delivery-row")
	v.Submit("[data-impersonating] button")
	v.visit("staff-audit", "/staff/audit")
	v.visit("activity-staff", home+"/activity")
}

func (v tour) secondFactorScreens() {
	v.visit("totp", "/me/totp")
	code, err := totp.GenerateCode(v.Text("#totp-secret"), time.Now())
	testenv.Must(v.t, err)
	v.Fill("#code", code)
	v.Fill("#present_password", demo.Password)
	v.follow("totp-codes", "main form .primary")
	v.visit("totp-on", "/me/totp")
}

// dashboard looks at the sample dashboard, with the portal in its frame.
func (v tour) dashboard(url string) {
	v.Go(url + "/?page=" + home + "/endpoints")
	frame := v.Frame(strings.Replace(v.base, "127.0.0.1", "localhost", 1))
	frame.WaitFor(".endpoint-row")
	v.check("embedded")
	v.Click("#test")
	frame.WaitFor("[data-label]")
	v.check("embedded-test-mode")
}

func (v tour) fleetScreens() {
	v.visit("fleet", "/staff/fleet")
	v.visit("fleet-deliveries", "/staff/deliveries?state=retrying")
	v.visit("fleet-event-types", "/staff/event-types")
	v.visit("fleet-publishing", "/staff/publishing")
	v.follow("broadcast", "[data-broadcast] a")
	v.Go(v.base + "/staff/holds")
	for field, value := range map[string]string{"#name": "sample", "#reason": "A sample", "#accounts": "sample-newcomer", "#notice": "This is a sample notice."} {
		v.Fill(field, value)
	}
	v.follow("holds", "#new-hold button")
	v.visit("bulk-preview", "/staff/bulk-actions?action=withdraw&since=2020-01-01&accounts=sample-24")
	v.Fill("#reason", "A sample")
	v.Submit("#preview button")
	v.WaitFor("#bulk[data-state=finished]")
	v.check("bulk-action")
}

// longText visits the screens that show a URL of 2,000 bytes.
func (v tour) longText(operator *site.Client) {
	long := "http://" + receiver.Refusing(v.t) + "/"
	long += strings.Repeat("w", 2000-len(long))
	kind := strings.Repeat("t", 255)
	operator.Do("PUT", "/api/v1/event-types/"+kind, `{"description": "`+long+`", "example": "`+long+`"}`).Want(201)
	e := site.JSON[endpointJSON](operator.Do("POST", shop+"/endpoints", `{"url": "`+long+`", "retry_policy": "fixed"}`).Want(201))
	operator.Do("POST", shop+"/events", `{"type": "`+kind+`", "payload": "`+long+`", "callback_url": "`+long+`"}`).Want(202)
	v.Go(v.base + home + "/deliveries?event_type=" + kind)
	v.WaitFor("[data-state=retrying]")
	v.check("long-deliveries")
	v.follow("long-delivery", "[data-state=retrying]")
	v.follow("long-event", "h1 .id")
	for name, path := range map[string]string{
		"overview": "", "endpoints": "/endpoints", "endpoint": "/endpoints/" + e.ID, "form": "/endpoints/" + e.ID + "/edit",
		"delete": "/endpoints/" + e.ID + "/delete", "recover": "/endpoints/" + e.ID + "/recover", "events": "/events?q=" + strings.Repeat("w", 400),
		"event-types": "/event-types?name=" + kind, "schedule": "/schedule", "activity": "/activity",
	} {
		v.visit("long-"+name, home+path)
	}
	v.visit("long-staff-account", "/staff/accounts/sample-shop?focus="+e.ID)
}
