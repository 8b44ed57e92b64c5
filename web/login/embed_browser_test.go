package login_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/views/ui"
)

const hostPage = `<!DOCTYPE html><html lang="en"><title>Host</title><body>
<waybill-portal accent="#6d28d9" font="Georgia" radius="12"></waybill-portal>
<script src="%s/static/embed.js"></script>
<script>
	const portal = document.querySelector("waybill-portal");
	let links = 0, renews = true;
	const newLink = async () => { portal.src = await (await fetch("/link")).text(); links++ };
	portal.addEventListener("waybill-expired", () => renews && newLink());
	portal.addEventListener("waybill-navigate", ({detail}) => history[detail.replace ? "replaceState" : "pushState"](null, "", "#" + detail.path));
	onpopstate = () => portal.path = location.hash.slice(1);
	portal.path = location.hash.slice(1);
	newLink();
</script>`

// hosted is a portal at 127.0.0.1 and the operator's app at localhost, which are two sites.
type hosted struct {
	scene
	t             *testing.T
	page          *browser.Page
	app, unlisted string
}

func newHosted(t *testing.T) hosted {
	var h hosted
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, hostPage, h.URL) })
	mux.HandleFunc("/link", func(w http.ResponseWriter, r *http.Request) {
		links := loginlink.Links{DB: h.DB, URLs: ui.URLs{Base: h.URL}, Embeddable: true}
		link, err := links.MakePortalLink(r.Context(), h.Operator, "acme", loginlink.LinkRequest{Email: "ann@example.com", Role: "owner", Embed: true})
		if err != nil {
			t.Error(err)
		}
		fmt.Fprint(w, link.URL)
	})
	serve := func() string {
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	}
	h.t, h.app, h.unlisted = t, serve(), serve()
	h.scene = newScene(t, func(s *config.Settings) { s.EmbedOrigins = config.Origins{h.app} })
	h.page = browser.Open(t)
	return h
}

func (h hosted) until(p *browser.Page, condition string) {
	h.t.Helper()
	testenv.Eventually(h.t, condition, func() bool { return browser.Eval[bool](p, "Boolean("+condition+")") })
}

func (h hosted) endSession() { h.Exec("DELETE FROM sessions WHERE email IS NOT NULL") }

func TestPortalWorksInAFrameOnAnotherSiteWithoutCookies(t *testing.T) {
	h := newHosted(t)
	page := h.page
	hook := h.Endpoint(h.Scope, h.Receiver.URL, endpoint.Fields{}).ID
	failed := h.PublishPast(h.Scope, hook, "invoice.paid", "1", time.Hour, rig.Past{Status: 500, Ago: time.Hour})
	h.StartWorker()
	downloads := t.TempDir()
	page.SaveDownloadsIn(downloads)
	page.Go(h.app)
	frame := page.Frame(h.URL)
	frame.WaitFor(".embedded-tabs")
	if cookies := browser.Eval[string](frame, `(document.cookie = "probe=1; SameSite=None; Secure", document.cookie)`); cookies != "" {
		t.Fatalf("third-party cookies are not blocked: %s", cookies)
	}

	t.Log("it finds a failure, replays it, and sees the result come")
	frame.Click(`.tabs a[href$="/deliveries"]`)
	frame.Fill("#state", "failed")
	frame.Click(".filters button")
	h.until(page, `location.hash.includes("state=failed")`)
	frame.Click(`a[download]`)
	testenv.Eventually(t, "the export", func() bool {
		files, _ := filepath.Glob(downloads + "/deliveries-*.csv")
		if len(files) == 0 {
			return false
		}
		text, _ := os.ReadFile(files[0])
		return strings.Contains(string(text), failed)
	})
	frame.Click(".delivery-row")
	frame.Click("#replay")
	frame.WaitFor("[data-state=delivered]")
	h.Receiver.Wait(1)
	testenv.Eventually(t, "the frame to fit its content", func() bool {
		return page.FrameHeight() == browser.Eval[int](frame, "Math.ceil(document.documentElement.getBoundingClientRect().height)")
	})

	t.Log("it takes the host's look, and follows its theme")
	const style = "getComputedStyle(document.querySelector(%q))."
	h.until(frame, fmt.Sprintf(style, ".tabs [aria-current]")+`borderBottomColor === "rgb(109, 40, 217)"`)
	h.until(frame, fmt.Sprintf(style, ".card")+`borderRadius === "12px" && `+fmt.Sprintf(style, "body")+`fontFamily.startsWith("Georgia")`)
	page.Viewport(360, 640)
	for _, c := range []struct{ change, scheme string }{
		{`document.documentElement.style.colorScheme = "dark"`, "dark"}, {`portal.theme = "light"`, "light"},
	} {
		browser.Eval[string](page, c.change)
		h.until(frame, fmt.Sprintf(style, "html")+`colorScheme === "`+c.scheme+`"`)
		if violations := frame.Violations(); len(violations) > 0 || frame.OverflowsSideways() {
			t.Errorf("%s at 360 px scrolls sideways, or has %q", c.scheme, violations)
		}
	}
	page.Viewport(1280, 800)

	t.Log("Back works, and a confirmation can be declined")
	browser.Eval[bool](page, "(history.back(), true)")
	h.until(frame, `document.querySelector("#state")?.value === "failed"`)
	frame.Click(`.tabs a[href$="/settings"]`)
	frame.Fill("#name", "Poller")
	frame.Click("#new-key button")
	frame.Click(`[data-copy="shown-once"]`)
	h.until(frame, `document.querySelector("[data-copy]").textContent === "Copied"`)
	frame.Click("[data-api-key] button")
	if violations := frame.Violations(); len(violations) > 0 {
		t.Errorf("the confirmation has %q", violations)
	}
	frame.Click("dialog [value=no]")
	frame.Click("[data-api-key] button")
	frame.Click("dialog [value=yes]")
	frame.WaitFor(".notice")
	if problems := append(page.ConsoleErrors(), frame.ConsoleErrors()...); len(problems) > 0 {
		t.Errorf("the console has %q", problems)
	}

	t.Log("a form that is sent after the session's end is saved all the same")
	frame.Fill("#alert_emails", "ops@example.com")
	h.endSession()
	frame.Click("#alerts button")
	h.until(frame, `document.querySelector(".notice")?.textContent.includes("alert addresses")`)
	if links := browser.Eval[int](page, "links"); links != 2 || h.Count("accounts WHERE alert_emails = '{ops@example.com}'") != 1 {
		t.Errorf("the host made %d links, or the form was lost", links)
	}

	t.Log("a form that ends its own session is not sent again")
	frame.Click("[data-visitor] button")
	frame.Click("dialog [value=yes]")
	h.until(page, "links === 3")
	h.until(frame, `!document.querySelector(".notice") && document.querySelector("h1").textContent === "Settings"`)

	t.Log("without a new link it shows no data, and a late one brings back what was typed")
	browser.Eval[bool](page, "renews = false")
	frame.Fill("#name", "Half typed")
	h.endSession()
	frame.Click(`.tabs a[href$="/events"]`)
	frame.WaitFor("[data-frame=ended]")
	if violations := frame.Violations(); len(violations) > 0 || strings.Contains(frame.Text("body"), "example.com") {
		t.Errorf("it reads %q, with %q", frame.Text("body"), violations)
	}
	browser.Eval[bool](page, "newLink().then(() => true)")
	h.until(frame, `document.querySelector("#name")?.value === "Half typed"`)

	t.Log("the host's address is a deep link")
	page.Go("about:blank")
	page.Go(h.app + "/#/a/acme/deliveries/" + failed)
	page.Frame(h.URL).WaitFor("#replay")
}

func TestUnlistedOriginCannotFrameThePortalAndATabDoesNotUseALink(t *testing.T) {
	h := newHosted(t)
	h.page.Go(h.unlisted)
	testenv.Eventually(t, "the element to say why", func() bool {
		return strings.Contains(strings.Join(h.page.ConsoleErrors(), " "), "WAYBILL_EMBED_ORIGINS lists "+h.unlisted)
	})
	link := browser.Eval[string](h.page, "portal.src")
	h.page.Go(link)
	h.page.WaitFor("[data-frame=outside]")
	if violations := h.page.Violations(); len(violations) > 0 || h.Count("tokens") != 1 {
		t.Errorf("the link was used, or its page has %q", violations)
	}

	// Only the frame's own messages reach the element, and only its parent's reach the frame.
	h.page.Go(h.app)
	frame := h.page.Frame(h.URL)
	frame.WaitFor(".embedded-tabs")
	const posted = `new Promise((done) => { addEventListener("message", () => setTimeout(done, 0, true)); postMessage(%s, "*") })`
	browser.Eval[bool](h.page, fmt.Sprintf(posted, `{type: "height", height: 1}`))
	browser.Eval[bool](frame, fmt.Sprintf(posted, `{type: "look", look: {theme: "dark"}}`))
	if theme := browser.Eval[string](frame, "document.documentElement.dataset.theme"); theme != "light" || h.page.FrameHeight() == 1 {
		t.Errorf("a stranger's message was obeyed: the theme is %s, and the height %d", theme, h.page.FrameHeight())
	}
}
