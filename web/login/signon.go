package login

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/sso"
	"github.com/waybill-project/waybill/internal/identity/staff"
	views "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/admit"
	"github.com/waybill-project/waybill/web/page"
	"github.com/waybill-project/waybill/web/problem"
)

// SignOnCallback is the path to which the identity provider sends staff back.
const SignOnCallback = "/staff/oidc/callback"

// pendingSignOn is a login that has gone to the identity provider.
type pendingSignOn struct {
	sso.Attempt
	Next string
	// Connecting is the id of the password login that this one is to replace, if any.
	Connecting string
}

// signOnCookie is named after its state, so that logins in two tabs do not undo each other.
func (p *Pages) signOnCookie(state string) step[pendingSignOn] {
	return step[pendingSignOn]{p.Cookies, fmt.Sprintf("waybill_oidc_%.4x", auth.Hash(state)), SignOnCallback}
}

// signOnStep shows each refusal on the login page. Its requests have a share of their
// own, so that a provider that hangs holds up no other login.
func (p *Pages) signOnStep(handle echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if p.Settings.Issuer == "" {
			return &fault.Error{Kind: fault.KindNotFound, Message: "single sign-on is not set up; see WAYBILL_OIDC_ISSUER"}
		}
		if err := page.AdmitPage(c, admit.Staff("single sign-on")); err != nil {
			return err
		}
		err := handle(c)
		refusal, refused := errors.AsType[*fault.Error](err)
		switch {
		case errors.Is(err, sso.ErrUnreachable):
			p.Log.WarnContext(c.Request().Context(), "single sign-on failed", "error", err)
			return p.loginForm(c, http.StatusBadGateway, views.Login{Staff: true, Form: ui.Form{
				Error: "your identity provider did not answer, or not as it should, so you are not logged in. Try again; if it lasts, Waybill's log has the cause",
			}})
		case refused:
			return p.loginForm(c, problem.Refusal(refusal).Status, views.Login{Staff: true, Form: ui.Form{Error: refusal.Message}})
		}
		return err
	}
}

func (p *Pages) startSignOn(c echo.Context) error {
	pending := pendingSignOn{Next: safeNext(c.QueryParam("next"), "/staff", "/staff")}
	if c.QueryParam("connect") != "" {
		member, err := p.Staff(c)
		if err != nil {
			return err
		}
		pending.Connecting = member.ID()
	}
	target, attempt, err := p.Provider.Start(c.Request().Context())
	if err != nil {
		return err
	}
	pending.Attempt = attempt
	if err := p.signOnCookie(attempt.State).keep(c, pending); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, target)
}

func (p *Pages) finishSignOn(c echo.Context) error {
	ctx, cookie := c.Request().Context(), p.signOnCookie(c.QueryParam("state"))
	pending, ok := cookie.read(c)
	if !ok || pending.State != c.QueryParam("state") {
		return fault.Unauthenticated("this login was not started in this browser, has been used, or is over ten minutes old; start again")
	}
	if err := cookie.drop(c); err != nil {
		return err
	}
	if refusal := c.QueryParam("error"); refusal != "" {
		return sso.Refusal(refusal, c.QueryParam("error_description"))
	}
	who, err := p.Provider.Finish(ctx, pending.Attempt, c.QueryParam("code"))
	if err != nil {
		return err
	}
	var connecting auth.Staff
	if pending.Connecting != "" {
		if connecting, err = p.Staff(c); err != nil {
			return err
		} else if connecting.ID() != pending.Connecting {
			return page.ErrNoSession
		}
	}
	session, err := staff.SignOn(ctx, p.DB, who, connecting)
	if err != nil {
		return err
	}
	return p.enter(c, page.StaffCookie, session, pending.Next)
}
