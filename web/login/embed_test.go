package login_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const dashboardOrigin = "https://app.example.com"

func embeddable(s *config.Settings) { s.EmbedOrigins = config.Origins{dashboardOrigin} }

func (s scene) embedLink(account, role string) string {
	return s.API.PortalLink(account, `{"email": "ann@example.com", "role": "`+role+`", "embed": true}`)
}

func TestOnlyAPageWithoutDataCanBeFramed(t *testing.T) {
	s := newScene(t, embeddable)
	admin, link := s.Staff("Ada", "ada@example.com", auth.Admin), s.embedLink("acme", "owner")
	for _, c := range []struct {
		client          *site.Client
		path, ancestors string
	}{
		{s.Visitor(), link, dashboardOrigin},
		{s.Owner, "/a/acme/settings", dashboardOrigin},
		{s.Visitor(), "/login", "'none'"},
		{s.Visitor(), s.PortalLink("acme", "ann@example.com"), "'none'"},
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
	s := newScene(t, embeddable)
	_, embedded, _ := strings.Cut(s.embedLink("acme", "owner"), "?")
	_, ordinary, _ := strings.Cut(s.PortalLink("acme", "ann@example.com"), "?")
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
	s := newScene(t)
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
	s := newScene(t, embeddable)
	s.API.Do("PUT", "/api/v1/accounts/test", `{"name": "Test", "label": " <Test> mode "}`).Want(201)
	browser := s.Visitor()
	browser.Use(s.PortalLink("acme", "ann@example.com")).Want(303)
	browser.Use(s.API.PortalLink("test", `{"email": "bo@example.com", "role": "viewer"}`)).Want(303)
	framed := browser.Embed(s.embedLink("acme", "viewer"))
	browser.Get("/a/acme/endpoints/new").Want(200)
	site.WantText(t, browser.Get("/a/test/endpoints/new").Want(403), "[data-label]", "<Test> mode")
	framed.Get("/a/acme/endpoints/new").Want(403)
	framed.Get("/a/test").Want(404)
	site.WantText(t, browser.Embed(s.embedLink("test", "viewer")).Get("/a/test/events"), "[data-label]", "<Test> mode")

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
	s := newScene(t)
	browser := s.Visitor()
	name := func(i int) string { return fmt.Sprintf("%0128d", 99-i) }
	for i := range 12 {
		s.Account(name(i))
		browser.Use(s.PortalLink(name(i), "ann@example.com")).Want(303)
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
	s := newScene(t)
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
	s := newScene(t)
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

	_, text, err := apikey.CreateLimited(t.Context(), s.DB, auth.CommandLine(), "x", auth.Limit{PublishOnly: true})
	if s.Must(err); strings.HasPrefix(text, "wbk_") {
		t.Errorf("a version without limits would take %s for a full key", text)
	}
}
