package login_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/views/ui"
)

const dashboardOrigin = "https://app.example.com"

func embeddable(s *config.Settings) { s.EmbedOrigins = config.Origins{dashboardOrigin} }

func embedLink(s site.Scene, account, role string) string {
	return s.API.PortalLink(account, `{"email": "ann@example.com", "role": "`+role+`", "embed": true}`)
}

func TestOnlyAPageWithoutDataCanBeFramed(t *testing.T) {
	s := site.NewScene(t, embeddable)
	admin, link := s.Staff("Ada", "ada@example.com", auth.Admin), embedLink(s, "acme", "owner")
	for _, c := range []struct {
		client          *site.Client
		path, ancestors string
	}{
		{s.Visitor(), link, dashboardOrigin},
		{s.Owner, "/a/acme/settings", dashboardOrigin},
		{s.Visitor(), "/login", "'none'"},
		{s.Visitor(), s.PortalLink("acme", "ann@example.com", auth.Owner), "'none'"},
		{s.Owner, "/me", "'none'"},
		{admin, "/staff", "'none'"},
	} {
		page := c.client.Do("GET", c.path, "", "Sec-Fetch-Dest", "iframe").Want(200)
		if policy := page.Header.Get("Content-Security-Policy"); !strings.HasSuffix(policy, "frame-ancestors "+c.ancestors) || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %s", c.path, policy)
		}
		if c.ancestors == dashboardOrigin && (strings.Contains(page.Body, "acme") || page.Find("form").Length() > 0) {
			t.Errorf("%s can be framed, and holds data: %s", c.path, page)
		}
	}
	if policy := s.Owner.Get("/a/acme").Want(200).Header.Get("Content-Security-Policy"); !strings.HasSuffix(policy, "'none'") {
		t.Errorf("a browser that does not say where a page goes gets the policy %s", policy)
	}
	site.WantText(t, s.Visitor().Do("GET", link, "", "Sec-Fetch-Dest", "document"), "body h1", "belongs in our app")
	s.Visitor().Embed(link).Get("/a/acme").Want(200)
	s.Visitor().Do("POST", "/embed", strings.TrimPrefix(link, "/embed?")).Want(404)
}

func TestEmbedLinksAndOrdinaryLinksDoNotStandInForEachOther(t *testing.T) {
	s := site.NewScene(t, embeddable)
	_, embedded, _ := strings.Cut(embedLink(s, "acme", "owner"), "?")
	_, ordinary, _ := strings.Cut(s.PortalLink("acme", "ann@example.com", auth.Owner), "?")
	s.Visitor().Do("POST", "/portal-link", embedded+"&form_token=one").Want(404)
	s.Visitor().Do("POST", "/embed", ordinary).Want(404)
	s.Visitor().Do("POST", "/embed", embedded, "Sec-Fetch-Site", "cross-site").Want(403)
	session, err := auth.LogIn(t.Context(), s.DB, "", ownerEmail, rig.Password)
	s.Must(err)
	s.Visitor().Do("GET", "/a/acme", "", "Waybill-Embed", session).Want(401)

	frame := s.Visitor().Embed("/embed?" + embedded)
	if page := frame.Get("/a/acme/settings").Want(200); page.Find(".masthead, [action^='/me']").Length() > 0 {
		t.Errorf("a frame has a masthead or a login's forms: %s", page)
	}
	s.Owner.Get("/a/acme/settings").Form("[data-visitor] form").Submit().Want(303)
	frame.Get("/a/acme").Want(401)
}

func TestEmbedLinkNamesWhatIsWrong(t *testing.T) {
	s := site.NewScene(t)
	for fields, want := range map[string]string{`"embed": true`: "WAYBILL_EMBED_ORIGINS", `"theme": "blue"`: "system"} {
		got := s.API.Do("POST", "/api/v1/accounts/acme/portal-links", `{"email": "a@example.com", "role": "viewer", `+fields+`}`).Want(422)
		if !strings.Contains(got.Body, want) {
			t.Errorf("with %s, %s", fields, got)
		}
	}
	page := s.Visitor().Use(s.API.PortalLink("acme", `{"email": "a@example.com", "role": "viewer", "theme": " Dark"}`)).Follow()
	if theme := page.Find("html").AttrOr("data-theme", ""); theme != "dark" {
		t.Errorf("the theme is %q", theme)
	}
}

func TestLinksToDifferentAccountsLiveTogetherEachWithItsRole(t *testing.T) {
	s := site.NewScene(t, embeddable)
	s.API.Do("PUT", "/api/v1/accounts/test", `{"name": "Test", "label": " <Test> mode "}`).Want(201)
	browser := s.Visitor()
	browser.Use(s.PortalLink("acme", "ann@example.com", auth.Owner)).Want(303)
	browser.Use(s.API.PortalLink("test", `{"email": "bo@example.com", "role": "viewer"}`)).Want(303)
	framed := browser.Embed(embedLink(s, "acme", "viewer"))
	browser.Get("/a/acme/endpoints/new").Want(200)
	site.WantText(t, browser.Get("/a/test/endpoints/new").Want(403), "[data-label]", "<Test> mode")
	framed.Get("/a/acme/endpoints/new").Want(403)
	framed.Get("/a/test").Want(404)
	site.WantText(t, browser.Embed(embedLink(s, "test", "viewer")).Get("/a/test/events"), "[data-label]", "<Test> mode")

	// A second link to one account replaces the first.
	earlier := browser.Twin()
	browser.Use(s.API.PortalLink("acme", `{"email": "ann@example.com", "role": "viewer"}`)).Want(303)
	browser.Get("/a/acme/endpoints/new").Want(403)
	earlier.Get("/a/acme").Want(303)

	site.WantText(t, browser.Get("/a/test/settings").Form(`[action*=everywhere]`).Submit().Land(), "h1", "Log in")
	if n := s.Count("audit_log WHERE action = 'logged out everywhere' AND account_id = 'test'"); n != 1 {
		t.Errorf("%d entries say that they logged out of the page's own account", n)
	}
	earlier.Get("/a/test").Want(303)
}

func TestBrowserKeepsItsTenLatestLinks(t *testing.T) {
	s := site.NewScene(t)
	browser := s.Visitor()
	name := func(i int) string { return fmt.Sprintf("%0128d", 99-i) }
	for i := range 12 {
		s.Account(name(i))
		browser.Use(s.PortalLink(name(i), "ann@example.com", auth.Owner)).Want(303)
	}
	for i := range 12 {
		if opens := browser.Get("/a/"+name(i)).Status == 200; opens != (i >= 2) {
			t.Errorf("link %d opens its account: %t", i, opens)
		}
	}
	if browser.Post("/logout", nil).Want(303); s.Count("sessions WHERE email IS NOT NULL") != 0 {
		t.Error("a link's session outlived the logout")
	}
}

func TestLabelAndMetadataStayUntilTheyAreGiven(t *testing.T) {
	s := site.NewScene(t)
	const acme = "/api/v1/accounts/acme"
	for _, c := range []struct{ fields, want string }{
		{``, `"label":"","metadata":{}`},
		{`, "label": "Test mode", "metadata": {"crm": "for-staff-only"}`, `"label":"Test mode","metadata":{"crm":"for-staff-only"}`},
		{``, `"label":"Test mode","metadata":{"crm":"for-staff-only"}`},
		{`, "label": ""`, `"label":"","metadata":{"crm":"for-staff-only"}`},
	} {
		if got := s.API.Do("PUT", acme, `{"name": "Acme"`+c.fields+`}`).Want(200); !strings.Contains(got.Body, c.want) {
			t.Errorf("with %s, %s", c.fields, got)
		}
	}
	site.WantText(t, s.Staff("Sam", "sam@example.com", auth.Support).Get("/staff/accounts/acme"), "[data-metadata]", "for-staff-only")
	for _, page := range []string{"", "/settings", "/activity"} {
		if strings.Contains(s.Owner.Get("/a/acme"+page).Body, "for-staff-only") {
			t.Errorf("%s shows the metadata", page)
		}
	}
	for _, bad := range []string{`"label": "` + strings.Repeat("x", 41) + `"`, `"metadata": {"a": 1}`, `"metadata": {"": "a"}`, `"metadata": {"a": "\u0000"}`} {
		s.API.Do("PUT", acme, `{"name": "Acme", `+bad+`}`).Want(422)
	}
	if got := s.API.Do("PUT", acme, `{"name": "Acme", "metadata": {}}`); !strings.Contains(got.Body, `"metadata":{}`) {
		t.Errorf("empty metadata did not clear it: %s", got)
	}
}

func TestLimitedKeySeesOnlyItsAccountsAndNeverTheOperators(t *testing.T) {
	s := site.NewScene(t)
	admin := s.Staff("Ada", "ada@example.com", auth.Admin)
	keyFor := func(fields ...string) *site.Client {
		page := admin.Get("/staff/operator-keys").Form("#new-key").Fill("name", "Staging").Submit(fields...).Want(200)
		return s.Visitor().WithKey(page.Text("#shown-once"))
	}
	staging := keyFor("accounts", " test_* ")
	s.Account("testXa") // "_" is no wildcard
	staging.Do("PUT", "/api/v1/accounts/test_a", `{"name": "A"}`).Want(201)
	staging.Do("PUT", "/api/v1/accounts/live_a", `{"name": "A"}`).Want(404)
	if listed := site.JSON[struct{ Data []struct{ ID string } }](staging.Get("/api/v1/accounts")).Data; len(listed) != 1 || listed[0].ID != "test_a" {
		t.Errorf("it lists %v", listed)
	}
	s.API.Get("/api/v1/accounts/_operator/endpoints").Want(200)
	for _, key := range []*site.Client{keyFor("accounts", "_"), keyFor("scope", "publish")} {
		key.Get("/api/v1/accounts/_operator/endpoints").Want(404)
		key.Do("POST", "/api/v1/accounts/_operator/events", `{"type": "a", "payload": 1}`).Want(404)
	}
	site.WantText(t, admin.Get("/staff/operator-keys"), "[data-api-key]", "accounts that begin with test_", "only publish")
	site.WantText(t, admin.Post("/staff/operator-keys", url.Values{"name": {"x"}, "accounts": {"a, b"}}).Want(422), ".field-error", "one beginning")

	_, text, err := apikey.CreateLimited(t.Context(), s.DB, auth.CommandLine(), "x", auth.Limit{Only: auth.Publish})
	if s.Must(err); strings.HasPrefix(text, "wbk_") {
		t.Errorf("a version without limits would take %s for a full key", text)
	}
}

const hostPage = `<!DOCTYPE html><html lang="en"><title>Host</title><body>
<waybill-portal accent="#6d28d9" font="Georgia" radius="12"></waybill-portal>
<script src="%s/static/embed.js"></script>
<script>
	const portal = document.querySelector("waybill-portal");
	let links = 0, renews = true, failures = Number(new URLSearchParams(location.search).get("failures"));
	const newLink = async () => { portal.src = await (await fetch(failures-- > 0 ? "/broken" : "/link")).text(); links++ };
	portal.addEventListener("waybill-expired", () => renews && newLink());
	portal.addEventListener("waybill-navigate", ({detail}) => history[detail.replace ? "replaceState" : "pushState"](null, "", "#" + detail.path));
	onpopstate = () => portal.path = location.hash.slice(1);
	portal.path = location.hash.slice(1);
	newLink();
</script>`

// hosted is a portal at 127.0.0.1 and the operator's app at localhost, which are two sites.
type hosted struct {
	site.Scene
	t             *testing.T
	page          *browser.Page
	app, unlisted string
}

func newHosted(t *testing.T) hosted {
	var h hosted
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, hostPage, h.URL) })
	mux.HandleFunc("/bare", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!DOCTYPE html><title>Host</title><body>")
	})
	mux.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Bad gateway", http.StatusBadGateway) })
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
	h.Scene = site.NewScene(t, func(s *config.Settings) { s.EmbedOrigins = config.Origins{h.app} })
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
	frame.Click(`a[data-download]`)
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
	frame.Click(`.tabs a[href$="/deliveries"]`)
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

func TestPropertiesSetBeforeTheScriptLoadedStillSwitchTheFrame(t *testing.T) {
	h := newHosted(t)
	h.Account("other")
	links := loginlink.Links{DB: h.DB, URLs: ui.URLs{Base: h.URL}, Embeddable: true}
	linkTo := func(account string) string {
		link, err := links.MakePortalLink(t.Context(), h.Operator, account, loginlink.LinkRequest{Email: "ann@example.com", Role: "owner", Embed: true})
		h.Must(err)
		return link.URL
	}
	h.page.Go(h.app + "/bare")
	browser.Eval[bool](h.page, fmt.Sprintf(`(() => {
		window.portal = document.body.appendChild(Object.assign(document.createElement("waybill-portal"), {src: %q, theme: "dark"}));
		return Boolean(document.body.appendChild(Object.assign(document.createElement("script"), {src: %q})));
	})()`, linkTo("acme"), h.URL+"/static/embed.js"))
	frame := h.page.Frame(h.URL)
	h.until(frame, `document.querySelector(".embedded-tabs [href^='/a/acme']") && document.documentElement.dataset.theme === "dark"`)
	browser.Eval[string](h.page, fmt.Sprintf(`portal.theme = "light", portal.src = %q`, linkTo("other")))
	h.until(frame, `document.querySelector(".embedded-tabs [href^='/a/other']") && document.documentElement.dataset.theme === "light"`)
}
