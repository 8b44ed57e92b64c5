package site

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// Staff is AddStaff, and returns a client that has logged in as them.
func (s *Site) Staff(name, email string, role auth.StaffRole) *Client {
	s.t.Helper()
	s.AddStaff(name, email, role)
	c := s.Visitor()
	c.Post("/staff/login", url.Values{"email": {email}, "password": {rig.Password}}).Want(http.StatusSeeOther)
	return c
}

// Impersonate has a client that is logged in as staff start impersonating an account.
func (c *Client) Impersonate(account, reason string, mode auth.Mode) {
	c.t.Helper()
	c.Post("/staff/accounts/"+account+"/impersonate", url.Values{"reason": {reason}, "mode": {string(mode)}}).Want(http.StatusSeeOther)
}

// PortalLink has a client with an operator key make a portal link, and returns its path.
func (c *Client) PortalLink(account, request string) string {
	c.t.Helper()
	link := JSON[struct{ URL string }](c.Do(http.MethodPost, "/api/v1/accounts/"+account+"/portal-links", request).Want(http.StatusCreated))
	return c.PathIn(link.URL)
}

// PathIn finds the single-use link in a text, and returns its path and query.
func (c *Client) PathIn(text string) string {
	c.t.Helper()
	for word := range strings.FieldsSeq(text) {
		if link, err := url.Parse(word); err == nil && link.Query().Has("token") {
			return link.RequestURI()
		}
	}
	c.t.Fatalf("there is no link in %q", text)
	return ""
}

// Use opens a single-use link and sends its form, with fields as Submit takes them.
func (c *Client) Use(link string, fields ...string) Response {
	c.t.Helper()
	return c.Get(link).Want(http.StatusOK).Form("main form").Submit(fields...)
}

// Embed uses an embed link as a frame does, and returns a copy that sends the session's token.
func (c Client) Embed(link string) *Client {
	c.t.Helper()
	path, query, _ := strings.Cut(link, "?")
	c.embed = JSON[struct{ Token string }](c.Do(http.MethodPost, path, query).Want(http.StatusOK)).Token
	return &c
}
