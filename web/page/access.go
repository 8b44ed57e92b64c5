package page

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/admit"
)

const pageKey = "page"

// Public lets anybody through. Like withRequest, it has a form act once.
func (s *Site) Public(handle echo.HandlerFunc) echo.HandlerFunc {
	return Anybody(func(c echo.Context) error {
		if c.Request().Method == http.MethodPost {
			return s.oncePublic(c, func() error { return handle(c) })
		}
		s.markBrowser(c)
		return handle(c)
	})
}

// Anybody is Public for a POST that needs no form token, because it can succeed only once by itself.
func Anybody(handle echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := AdmitPage(c, admit.Stranger()); err != nil {
			return err
		}
		return handle(c)
	}
}

// ForStrangers is a page that is the same for everybody, and reads no session.
func (s *Site) ForStrangers(handle func(Request) error) echo.HandlerFunc {
	return Anybody(func(c echo.Context) error {
		return handle(Request{Context: c, Ctx: c.Request().Context(), Page: s.BarePage(c), log: s.Log})
	})
}

// withRequest builds a handler's request, and has a form act once. authorize fills in
// who is asking; if it fails, the handler is not run.
func (s *Site) withRequest(authorize func(*Request) error, handle func(Request) error) echo.HandlerFunc {
	return s.BySession(func(c echo.Context) (err error) {
		req := Request{Context: c, Ctx: c.Request().Context(), Page: s.BarePage(c), log: s.Log}
		defer func() { c.Set(pageKey, req.Page) }() // for ShowError
		if req.Now, err = s.DB.Now(req.Ctx); err != nil {
			return fmt.Errorf("reading the database's clock: %w", err)
		}
		if err := authorize(&req); err != nil {
			return s.turnAway(c, err)
		}
		admit.From(c.Response()).Guard(c.Request(), recheck(c, authorize, req.rights()))
		if err := AdmitPage(c, req.caller()); err != nil {
			if ended, ok := errors.AsType[accessEnded](err); ok {
				return s.turnAway(c, ended.error)
			}
			return err
		}
		req.Ctx = c.Request().Context()
		if req.Zone, err = readersZone(c); err != nil {
			return err
		}
		req.Notice, req.Embedded = NoticeIn(c), embedToken(c) != ""
		if accountID := req.Scope.Account(); accountID != "" {
			if req.Hidden, err = account.Hidden(req.Ctx, s.DB, req.Scope, s.Settings.PortalHide); err != nil {
				return err
			}
			if req.Holds, err = hold.On(req.Ctx, s.DB.Queries, accountID); err != nil {
				return err
			}
			if req.AccessRequests, err = consent.ForOwner(req.Ctx, s.DB, req.Scope); err != nil {
				return err
			}
		}
		if c.Request().Method == http.MethodPost {
			return s.onceLoggedIn(req, handle)
		}
		return s.logView(req, handle)
	})
}

// accessEnded is the refusal of a request that had been authorized.
type accessEnded struct{ error }

// recheck returns a function that authorizes a request afresh, and wants the rights that it began with.
func recheck(c echo.Context, authorize func(*Request) error, rights string) func() error {
	return func() error {
		again := Request{Context: c, Ctx: c.Request().Context()}
		if err := authorize(&again); err != nil {
			return accessEnded{err}
		}
		if again.rights() != rights {
			return accessEnded{fault.Forbidden("your role has just been changed; load the page again")}
		}
		return nil
	}
}

// rights tells apart callers who may see different things.
func (req Request) rights() string { return fmt.Sprint(req.Scope.Role(), req.Staff.Is(auth.Admin)) }

// turnAway answers a request that was not authorized.
func (s *Site) turnAway(c echo.Context, refusal error) error {
	if shown, err := s.showAgainWithoutAccess(c); shown || err != nil {
		return err
	}
	if login, ok := errors.AsType[loginNeeded](refusal); ok {
		if embedToken(c) != "" {
			return errEmbedEnded
		}
		return c.Redirect(http.StatusSeeOther, string(login))
	}
	return refusal
}

// Personal lets through any customer who is logged in. A portal link's session
// does not stand in for that of the account which the request names.
func (s *Site) Personal(handle func(Request) error) echo.HandlerFunc {
	return s.withRequest(func(req *Request) (err error) {
		req.Person, err = s.Person(req)
		if fault.Is(err, fault.KindUnauthenticated) {
			return toLogin(req, "/login", homeOf(req))
		}
		if err != nil || !req.Person.ByLink() {
			return err
		}
		own := req.Person.Accounts[0].Account()
		if cmp.Or(NamedAccount(req), own) != own {
			return toLogin(req, "/login", homeOf(req))
		}
		req.Home = ui.Link(own)
		return nil
	}, handle)
}

// StaffOnly lets through any staff member. A function that needs an admin checks that itself.
func (s *Site) StaffOnly(handle func(Request) error) echo.HandlerFunc {
	return s.withRequest(func(req *Request) error {
		if err := s.findStaff(req); err != nil || !req.Staff.LacksRequiredTOTP() {
			return err
		}
		return toLogin(req, StaffDoor.TOTP, "/staff")
	}, handle)
}

// StaffEnrolling is StaffOnly that also lets through those who must still set up a second factor.
func (s *Site) StaffEnrolling(handle func(Request) error) echo.HandlerFunc {
	return s.withRequest(s.findStaff, handle)
}

func (s *Site) findStaff(req *Request) (err error) {
	req.Staff, err = s.Staff(req)
	if fault.Is(err, fault.KindUnauthenticated) {
		return toLogin(req, "/staff/login", "/staff")
	}
	return err
}

// Scoped lets through a member of the account in the path, or a staff member
// who is impersonating it, and nobody else.
func (s *Site) Scoped(handle func(Request) error) echo.HandlerFunc {
	return s.withRequest(func(req *Request) error {
		accountID := req.Param("account")
		staff, staffErr := s.Staff(req)
		if staffErr != nil && !fault.Is(staffErr, fault.KindUnauthenticated) {
			return staffErr
		}
		if imp := staff.Impersonation; imp != nil && imp.Scope.Account() == accountID {
			req.Staff, req.Scope = staff, imp.Scope
			return nil
		}
		var err error
		switch req.Person, err = s.Person(req); {
		case err == nil:
			req.Scope, err = req.Person.Scope(accountID)
			if errors.Is(err, auth.ErrTOTPRequired) {
				return toLogin(req, CustomerDoor.TOTP, ui.Link(accountID))
			}
			if err != nil && embedToken(req) == "" {
				req.OtherLogin = "/login?next=" + url.QueryEscape(returnPath(req, ui.Link(accountID)))
			}
			if err != nil && !req.Person.ByLink() {
				req.Home = CustomerDoor.Home
			}
			return err
		case !fault.Is(err, fault.KindUnauthenticated):
			return err
		case staff.Impersonation != nil:
			req.Staff, req.Home = staff, StaffDoor.Home
			return fault.NotFound("account", accountID)
		case staffErr == nil:
			return toLogin(req, ui.CaseLink(accountID, ""), ui.Link(accountID))
		}
		return toLogin(req, "/login", ui.Link(accountID))
	}, handle)
}

// returnPath is where to come back to after a login. A POST cannot be repeated, so it returns to instead.
func returnPath(c echo.Context, instead string) string {
	if c.Request().Method != http.MethodGet {
		return instead
	}
	// A login that led to an export would stay on the screen, so an export's button returns to its list.
	address := *c.Request().URL
	query := address.Query()
	list, isExport := strings.CutSuffix(address.Path, "/export")
	if isExport && query.Has("for") {
		query.Del("for")
		address = url.URL{Path: list, RawQuery: query.Encode()}
	}
	return address.RequestURI()
}

// loginNeeded is the address of the page that a visitor must pass first.
type loginNeeded string

func (loginNeeded) Error() string { return "a login is needed" }

func toLogin(c echo.Context, login, instead string) error {
	return loginNeeded(login + "?next=" + url.QueryEscape(returnPath(c, instead)))
}
