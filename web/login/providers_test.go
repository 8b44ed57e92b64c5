package login_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// standIn is a provider that sends what a test gives it. It lists a scope "groups" that the client
// may lack, takes the secret only as curl writes it, and has a userinfo endpoint that may answer 401.
type standIn struct {
	site.Scene
	t    *testing.T
	next atomic.Pointer[standInAnswer]
}

type standInAnswer struct{ claims, userinfo string }

func newStandIn(t *testing.T, settings config.OIDC, hasGroupsScope bool) *standIn {
	s, mux := &standIn{t: t}, http.NewServeMux()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testenv.Must(t, err)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	settings.Issuer, settings.ClientID, settings.ClientSecret = server.URL, "waybill", "c2Ft+cGxl/Zw=="
	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "1", Algorithm: "RS256"}}})
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer": "%s", "authorization_endpoint": "%[1]s/auth", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys",
			"userinfo_endpoint": "%[1]s/userinfo", "scopes_supported": ["openid", "groups"]}`, server.URL)
	})
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		back := url.Values{"state": {r.FormValue("state")}, "code": {r.FormValue("nonce")}}
		if scope := r.FormValue("scope"); !strings.HasPrefix(scope, "openid ") || strings.Contains(scope, "groups") && !hasGroupsScope {
			back.Set("error", "invalid_scope")
			back.Set("error_description", "Invalid scopes: "+scope)
		}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusSeeOther)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != settings.ClientSecret {
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		claims := fmt.Sprintf(`{"iss": %q, "aud": "waybill", "sub": "1", "exp": %d, "nonce": %q, %s}`, server.URL, time.Now().Add(time.Hour).Unix(), r.FormValue("code"), s.next.Load().claims)
		fmt.Fprintf(w, `{"access_token": "a", "expires_in": 3599.5, "id_token": %q}`, oidctest.SignIDToken(key, "1", "RS256", claims))
	})
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, _ *http.Request) {
		if s.next.Load().userinfo == unauthorized {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, cmp.Or(s.next.Load().userinfo, `{"sub": "1"}`))
	})
	s.Scene = site.NewScene(t, func(c *config.Settings) { c.OIDC = settings })
	return s
}

const (
	address      = `"email": "staff@example.com"`
	unauthorized = "401"
	// overage is what Entra sends in place of too many groups. Nothing asks that address.
	overage = `"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.invalid/getMemberObjects"}}`
)

func (s *standIn) signOn(c *site.Client, claims, userinfo string) site.Response {
	s.t.Helper()
	s.next.Store(&standInAnswer{claims: claims, userinfo: userinfo})
	back := site.NewClient(s.t, "").Get(c.Get("/staff/oidc/start").Want(303).Location()).Want(303).Location()
	return c.Get(strings.TrimPrefix(back, s.URL))
}

func TestEachProvidersRecipeGivesTheRole(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ scopes, claim, group, claims, userinfo string }{
		"Okta":             {"openid email profile groups", "", "desk", address, `{"sub": "1", "groups": ["Everyone", "desk"]}`},
		"Entra":            {"email,profile", "roles", "Waybill.Support", address + `, "roles": ["Waybill.Support"], ` + overage, ""},
		"Google":           {"email profile", "hd", "example.com", address + `, "hd": "example.com"`, unauthorized},
		"Keycloak":         {"openid email profile", "", "desk", address + `, "groups": ["desk"]`, ""},
		"a nested claim":   {"email", "realm_access.roles", "desk", address + `, "realm_access": {"roles": ["desk"]}`, ""},
		"a URL for a name": {"email", "https://example.com/roles", "desk", address + `, "https://example.com/roles": ["desk"]`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStandIn(t, config.OIDC{Scopes: c.scopes, GroupsClaim: c.claim, SupportGroup: c.group}, name == "Okta")
			s.signOn(s.Visitor(), c.claims, c.userinfo).Want(303)
			s.WantCount(1, "staff WHERE role = 'support'")
		})
	}
}

func TestScopeThatTheClientLacksNamesTheSetting(t *testing.T) {
	s := newStandIn(t, config.OIDC{AdminGroup: "admins"}, false)
	site.WantText(t, s.signOn(s.Visitor(), address, "").Want(403), ".form-error", "invalid_scope (Invalid scopes: openid email profile groups)", "WAYBILL_OIDC_SCOPES")
}

func TestAddressGivesARoleOnlyIfItIsVerified(t *testing.T) {
	s := newStandIn(t, config.OIDC{GroupsClaim: "email", AdminGroup: "staff@example.com"}, true)
	site.WantText(t, s.signOn(s.Visitor(), address+`, "email_verified": false`, "").Want(403), ".form-error", "email_verified")
	s.signOn(s.Visitor(), address+`, "email_verified": true`, "").Want(303)
}

func TestAdminWhoIsNotProvedToBeOneLosesTheirSessionsAndIsToldWhatCame(t *testing.T) {
	s := newStandIn(t, config.OIDC{AdminGroup: "admins", SupportGroup: "desk"}, true)
	for _, c := range []struct {
		claims, userinfo, says string
		staffLeft              int
	}{
		{address, unauthorized, "userinfo endpoint for more failed with \"401", 1},
		{address, `{"sub": "2", "groups": ["admins"]}`, "another subject", 1},
		{address + ", " + overage, "", "too many groups; have it send only the groups that are assigned", 1},
		{address + `, "hasgroups": true`, unauthorized, "too many groups", 1},
		{`"groups": ["desk"], "upn": "a"`, "", `"sub", "upn"`, 1},
		{`"groups": []`, unauthorized, "no e-mail address", 0},
		{address + `, "roles": ["admins"]`, "", `"nonce", "roles"`, 0},
		{address + `, "groups": ["/admins"]`, "", `The claim "groups" has "/admins"`, 0},
	} {
		admin := s.Visitor()
		s.signOn(admin, address+`, "groups": ["admins"]`, "").Want(303)
		admin.Get("/staff/team").Want(200)
		site.WantText(t, s.signOn(s.Visitor(), c.claims, c.userinfo).Want(403), ".form-error", c.says)
		admin.Get("/staff/team").Want(303)
		s.WantCount(c.staffLeft, "staff")
	}
}
