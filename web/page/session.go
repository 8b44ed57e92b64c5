package page

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
)

// Staff have a cookie of their own, so impersonating never touches a customer's session.
const (
	SessionCookie = "waybill_session"
	StaffCookie   = "waybill_staff"
	tokenKey      = "token"
	linksKey      = "links"
	// maxLinkSessions is how many accounts one browser can have open by portal link. The cookie must stay under 4 KiB.
	maxLinkSessions = 10
)

// browserCookie tells one browser from another before there is a session. It grants nothing.
const browserCookie = "waybill_browser"

func browserToken(c echo.Context) string {
	cookie, err := c.Cookie(browserCookie)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// markBrowser gives a browser its cookie, if it has none.
func (s *Site) markBrowser(c echo.Context) {
	if browserToken(c) == "" {
		c.SetCookie(sessions.NewCookie(browserCookie, rand.Text(), s.Cookies.Options))
	}
}

// newCookies keeps a token in the cookie and the session in Postgres, so that
// logging out ends it for every copy of the cookie.
func newCookies(box *seal.Box, baseURL string) *sessions.CookieStore {
	var keys [][]byte
	for ; box != nil; box = box.Other {
		keys = append(keys, box.Derive("cookie signature"), box.Derive("cookie encryption"))
	}
	cookies := sessions.NewCookieStore(keys...)
	// The library's defaults, Secure and SameSite=None, break plain HTTP on localhost.
	cookies.Options = &sessions.Options{
		Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(baseURL, "https://"),
	}
	cookies.MaxAge(int(auth.SessionLifetime.Seconds()))
	return cookies
}

// held is what a session cookie holds. A cookie that cannot be read holds nothing.
type held struct {
	// latest is the token of the last login.
	latest string
	// links has the earlier portal links that live beside the latest, by account. A value is
	// the time at which it was set aside, a dot, and its token.
	links url.Values
}

func (h held) link(account string) (token string) {
	_, token, _ = strings.Cut(h.links.Get(account), ".")
	return token
}

func (h held) tokens() (all []string) {
	if h.latest != "" {
		all = append(all, h.latest)
	}
	for _, account := range slices.Sorted(maps.Keys(h.links)) {
		all = append(all, h.link(account))
	}
	return all
}

func (s *Site) held(c echo.Context, cookie string) held {
	session, _ := s.Cookies.New(c.Request(), cookie)
	latest, _ := session.Values[tokenKey].(string)
	encoded, _ := session.Values[linksKey].(string)
	links, _ := url.ParseQuery(encoded)
	return held{latest, links}
}

// Token is that of the request's session. A request from a frame has no other than its own.
func (s *Site) Token(c echo.Context, cookie string) string {
	if token := embedToken(c); token != "" {
		if cookie == SessionCookie {
			return token
		}
		return ""
	}
	h := s.held(c, cookie)
	return cmp.Or(h.link(NamedAccount(c)), h.latest)
}

// SwitchSession deletes the sessions that a cookie holds, and stores token there
// instead. An empty token deletes the cookie.
func (s *Site) SwitchSession(c echo.Context, cookie, token string) error {
	return s.hold(c, cookie, held{latest: token}, s.held(c, cookie).tokens())
}

// AddLinkSession stores a portal link's session beside those of links to other accounts.
// It ends an earlier link to the same account, and a login by password.
func (s *Site) AddLinkSession(c echo.Context, entry loginlink.Entry) error {
	h := s.held(c, SessionCookie)
	var ended []string
	switch last, err := auth.Resume(c.Request().Context(), s.DB, h.latest); {
	case err == nil && last.UserID == "":
		h.links.Set(last.Accounts[0].Account(), fmt.Sprintf("%d.%s", time.Now().UnixMilli(), h.latest))
	case err == nil:
		ended = append(ended, h.latest)
	case !fault.Is(err, fault.KindUnauthenticated):
		return err
	}
	oldestFirst := slices.SortedFunc(maps.Keys(h.links), func(a, b string) int { return cmp.Compare(h.links.Get(a), h.links.Get(b)) })
	for _, account := range slices.Concat([]string{entry.AccountID}, oldestFirst) {
		if h.links.Has(account) && (account == entry.AccountID || len(h.links) >= maxLinkSessions) {
			ended = append(ended, h.link(account))
			h.links.Del(account)
		}
	}
	return s.hold(c, SessionCookie, held{entry.Session, h.links}, ended)
}

func (s *Site) hold(c echo.Context, cookie string, h held, ended []string) error {
	for _, token := range ended {
		if err := auth.LogOut(c.Request().Context(), s.DB, token); err != nil {
			return err
		}
	}
	session := sessions.NewSession(s.Cookies, cookie)
	session.Options, session.Values[tokenKey], session.Values[linksKey] = new(*s.Cookies.Options), h.latest, h.links.Encode()
	if h.latest == "" {
		session.Options.MaxAge = -1
	} else {
		c.Set(startedSessionKey, auth.Hash(h.latest))
	}
	if err := s.Cookies.Save(c.Request(), c.Response(), session); err != nil {
		return fmt.Errorf("saving the session cookie: %w", err)
	}
	return nil
}

// ErrNoSession refuses a request that has no open session.
var ErrNoSession = fault.Unauthenticated("log in to continue")

// touch restarts a session's idle timer. A page's automatic refresh, which app.js
// marks with Waybill-Refresh, does not.
func (s *Site) touch(c echo.Context, tokenHash []byte) error {
	if c.Request().Header.Get("Waybill-Refresh") != "" {
		return nil
	}
	return auth.Touch(c.Request().Context(), s.DB, tokenHash)
}

// Person is the customer whose session the request has.
func (s *Site) Person(c echo.Context) (auth.Person, error) {
	token := s.Token(c, SessionCookie)
	if token == "" {
		return auth.Person{}, ErrNoSession
	}
	resume, hash := auth.Resume, auth.Hash(token)
	if embedToken(c) != "" {
		resume, hash = auth.ResumeInFrame, auth.EmbedHash(token)
	}
	person, err := s.admitted(resume(c.Request().Context(), s.DB, token))
	if err != nil {
		return person, err
	}
	return person, s.touch(c, hash)
}

// admitted refuses a session that came from a password, if those are switched off.
func (s *Site) admitted(person auth.Person, err error) (auth.Person, error) {
	if err == nil && !person.ByLink() && !s.Settings.CustomerPasswords {
		return auth.Person{}, ErrNoSession
	}
	return person, err
}

// Staff is the staff member whose session the request has.
func (s *Site) Staff(c echo.Context) (auth.Staff, error) {
	token := s.Token(c, StaffCookie)
	if token == "" {
		return auth.Staff{}, ErrNoSession
	}
	member, err := auth.ResumeStaff(c.Request().Context(), s.DB, token)
	if err != nil {
		return member, err
	}
	if !member.SingleSignOn && !s.Settings.StaffPasswords {
		return auth.Staff{}, ErrNoSession
	}
	return member, s.touch(c, auth.Hash(token))
}

// OpenAccounts has one account for each of the browser's open sessions: a portal link's own, or a login's first.
func (s *Site) OpenAccounts(c echo.Context) (open []auth.Scope, err error) {
	for _, token := range s.held(c, SessionCookie).tokens() {
		person, err := s.admitted(auth.Resume(c.Request().Context(), s.DB, token))
		if fault.Is(err, fault.KindUnauthenticated) {
			continue
		} else if err != nil {
			return nil, err
		}
		open = append(open, person.Accounts[0])
	}
	return open, nil
}
