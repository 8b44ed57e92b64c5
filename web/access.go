package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/views"
	"github.com/waybill-project/waybill/web/admit"
)

const pageKey = "page"

// public lets anybody through. Like withRequest, it has a form act once.
func (p *portal) public(handle echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := admitPage(c, admit.Stranger()); err != nil {
			return err
		}
		if c.Request().Method == http.MethodPost {
			return p.oncePublic(c, func() error { return handle(c) })
		}
		p.markBrowser(c)
		return handle(c)
	}
}

// withRequest builds a handler's request, and has a form act once. authorize fills in
// who is asking; if it fails, the handler is not run.
func (p *portal) withRequest(authorize func(*request) error, handle func(request) error) echo.HandlerFunc {
	return p.bySession(func(c echo.Context) (err error) {
		req := request{Context: c, ctx: c.Request().Context(), Page: p.barePage(c)}
		// Saved for renderError, so that an error page has the account's navigation if it is known.
		defer func() { c.Set(pageKey, req.Page) }()
		if req.Now, err = p.DB.Now(req.ctx); err != nil {
			return fmt.Errorf("reading the database's clock: %w", err)
		}
		if err := authorize(&req); err != nil {
			return p.turnAway(c, err)
		}
		admit.From(c.Response()).Guard(c.Request(), recheck(c, authorize, req.rights()))
		if err := admitPage(c, req.caller()); err != nil {
			if ended, ok := errors.AsType[accessEnded](err); ok {
				return p.turnAway(c, ended.error)
			}
			return err
		}
		req.ctx = c.Request().Context()
		if req.Zone, err = readersZone(c); err != nil {
			return err
		}
		req.Notice, req.Embedded = noticeIn(c), embedToken(c) != ""
		if account := req.Scope.Account(); account != "" {
			if req.Holds, err = hold.On(req.ctx, p.DB.Queries, account); err != nil {
				return err
			}
		}
		if c.Request().Method == http.MethodPost {
			return p.onceLoggedIn(req, handle)
		}
		return p.logView(req, handle)
	})
}

// accessEnded is the refusal of a request that had been authorized.
type accessEnded struct{ error }

// recheck returns a function that authorizes a request afresh, and wants the rights that it began with.
func recheck(c echo.Context, authorize func(*request) error, rights string) func() error {
	return func() error {
		again := request{Context: c, ctx: c.Request().Context()}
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
func (req request) rights() string { return fmt.Sprint(req.Scope.Role(), req.Staff.Is(auth.Admin)) }

// turnAway answers a request that was not authorized.
func (p *portal) turnAway(c echo.Context, refusal error) error {
	if shown, err := p.showAgainWithoutAccess(c); shown || err != nil {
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

// personal lets through any customer who is logged in. A portal link's session
// does not stand in for that of the account which the request names.
func (p *portal) personal(handle func(request) error) echo.HandlerFunc {
	return p.withRequest(func(req *request) (err error) {
		if req.Person, err = p.person(req); fault.Is(err, fault.KindUnauthenticated) {
			return toLogin(req, "/login", homeOf(req))
		}
		if err != nil || !req.Person.ByLink() {
			return err
		}
		own := req.Person.Accounts[0].Account()
		if cmp.Or(namedAccount(req), own) != own {
			return toLogin(req, "/login", homeOf(req))
		}
		req.Home = views.Link(own)
		return nil
	}, handle)
}

// staffOnly lets through any staff member. A function that needs an admin checks that itself.
func (p *portal) staffOnly(handle func(request) error) echo.HandlerFunc {
	return p.withRequest(func(req *request) error {
		if err := p.findStaff(req); err != nil || !req.Staff.LacksRequiredTOTP() {
			return err
		}
		return toLogin(req, staffDoor.totp, "/staff")
	}, handle)
}

// staffEnrolling is staffOnly that also lets through those who must still set up a second factor.
func (p *portal) staffEnrolling(handle func(request) error) echo.HandlerFunc {
	return p.withRequest(p.findStaff, handle)
}

func (p *portal) findStaff(req *request) (err error) {
	if req.Staff, err = p.staff(req); fault.Is(err, fault.KindUnauthenticated) {
		return toLogin(req, "/staff/login", "/staff")
	}
	return err
}

// scoped lets through a member of the account in the path, or a staff member
// who is impersonating it, and nobody else.
func (p *portal) scoped(handle func(request) error) echo.HandlerFunc {
	return p.withRequest(func(req *request) error {
		account := req.Param("account")
		staff, staffErr := p.staff(req)
		if staffErr != nil && !fault.Is(staffErr, fault.KindUnauthenticated) {
			return staffErr
		}
		if imp := staff.Impersonation; imp != nil && imp.Scope.Account() == account {
			req.Staff, req.Scope = staff, imp.Scope
			return nil
		}
		var err error
		switch req.Person, err = p.person(req); {
		case err == nil:
			if req.Scope, err = req.Person.Scope(account); errors.Is(err, auth.ErrTOTPRequired) {
				return toLogin(req, customerDoor.totp, views.Link(account))
			} else if err != nil && embedToken(req) == "" {
				req.OtherLogin = "/login?next=" + url.QueryEscape(returnPath(req, views.Link(account)))
			}
			if err != nil && !req.Person.ByLink() {
				req.Home = customerDoor.home
			}
			return err
		case !fault.Is(err, fault.KindUnauthenticated):
			return err
		case staff.Impersonation != nil:
			req.Staff, req.Home = staff, staffDoor.home
			return fault.NotFound("account", account)
		case staffErr == nil:
			return toLogin(req, views.CaseLink(account, ""), views.Link(account))
		}
		return toLogin(req, "/login", views.Link(account))
	}, handle)
}

// returnPath is where to come back to after a login. A POST cannot be repeated, so it returns to instead.
func returnPath(c echo.Context, instead string) string {
	if c.Request().Method != http.MethodGet {
		return instead
	}
	return c.Request().URL.RequestURI()
}

// loginNeeded is the address of the page that a visitor must pass first.
type loginNeeded string

func (loginNeeded) Error() string { return "a login is needed" }

func toLogin(c echo.Context, page, instead string) error {
	return loginNeeded(page + "?next=" + url.QueryEscape(returnPath(c, instead)))
}
