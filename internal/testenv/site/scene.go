package site

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// Scene is the account acme, its owner logged in, and a receiver.
type Scene struct {
	*Site
	Scope    auth.Scope
	Owner    *Client
	Receiver *rig.Receiver
	// Mail is nil unless NewMailScene made the scene.
	Mail *mailbox.Mailbox
}

// NewScene starts a Scene, and marks the test as parallel.
func NewScene(t *testing.T, changes ...func(*config.Settings)) Scene {
	t.Helper()
	t.Parallel()
	s := Scene{Site: New(t, changes...), Receiver: rig.NewReceiver(t)}
	s.Scope = s.Account("acme")
	s.Owner = s.Member(s.Scope, "owner@example.com", auth.Owner)
	return s
}

// WantText fails the test unless the text of the matches holds every part.
func WantText(t testing.TB, page Response, selector string, parts ...string) {
	t.Helper()
	testenv.WantIn(t, selector, page.Text(selector), parts...)
}

// NewMailScene is NewScene with a mail server.
func NewMailScene(t *testing.T, changes ...func(*config.Settings)) Scene {
	t.Helper()
	box := mailbox.New(t)
	changes = append(changes, func(s *config.Settings) { s.SMTPURL, s.MailFrom = box.URL, "webhooks@example.com" })
	s := NewScene(t, changes...)
	s.Mail = box
	return s
}

// AcmeAPI is the path of a Scene's account in the API.
const AcmeAPI = "/api/v1/accounts/acme"

// FailedAt is an attempt that got a 502 some time ago.
func FailedAt(ago time.Duration) rig.Past { return rig.Past{Status: 502, Ago: ago} }

// PassedAt is an attempt that got a 200 some time ago.
func PassedAt(ago time.Duration) rig.Past { return rig.Past{Status: 200, Ago: ago} }

// Named adds an endpoint with a description, at the scene's receiver, and returns its id.
func (s Scene) Named(description string, eventTypes ...string) string {
	return s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Description: &description, EventTypes: &eventTypes}).ID
}

// IsAPI reports whether a route is the API's, or the Svix adapter's.
func IsAPI(pattern string) bool {
	return strings.HasPrefix(strings.TrimPrefix(pattern, "/svix"), "/api/")
}

// RowForm finds the form of a row in a list of members or of staff.
func RowForm(page Response, email, action string) Form {
	return page.Form(`[data-member="` + email + `"] [action$="/` + action + `"]`)
}

// NewPassword differs from rig.Password.
const NewPassword = "a password chosen later"

// Mailed returns the link in the mail that send causes.
func (s Scene) Mailed(send func()) string {
	before := len(s.Mail.Messages())
	send()
	return s.API.PathIn(s.Mail.Wait(before + 1)[before].Text)
}

// Invite has the owner invite somebody.
func (s Scene) Invite(email, role string) Response {
	return s.Owner.Get("/a/acme/settings").Form("#invite").Submit("email", email, "role", role)
}

// Forgot asks for a password reset, in a new browser.
func (s Scene) Forgot(email string, headers ...string) Response {
	return s.Visitor().Post("/forgot", url.Values{"email": {email}}, headers...)
}

// TryLogin sends the login form, in a new browser.
func (s Scene) TryLogin(email, password string, headers ...string) Response {
	return s.Visitor().Post("/login", url.Values{"email": {email}, "password": {password}}, headers...)
}

// LogIn fills in and sends a page's login form.
func LogIn(page Response, email, password string) Response {
	return page.Form(`[action="/login"]`).Submit("email", email, "password", password)
}

// CookieOf is the first cookie that a response sets.
func CookieOf(t *testing.T, r Response) *http.Cookie {
	t.Helper()
	cookie, err := http.ParseSetCookie(r.Header.Get("Set-Cookie"))
	if err != nil {
		t.Fatalf("%s: %v", r, err)
	}
	return cookie
}

// PortalLink makes a portal link, and returns its path.
func (s Scene) PortalLink(account, email string, role auth.Role) string {
	return s.API.PortalLink(account, `{"email": "`+email+`", "role": "`+string(role)+`"}`)
}

// ByLink returns a client that has come in through a portal link.
func (s Scene) ByLink(account, email string, role auth.Role) *Client {
	c := s.Visitor()
	c.Use(s.PortalLink(account, email, role)).Want(303)
	return c
}

// PasswordAt gives rig.Password at a login page, in a new browser.
func (s Scene) PasswordAt(login, email string) Response {
	return s.Visitor().Post(login, url.Values{"email": {email}, "password": {rig.Password}})
}
