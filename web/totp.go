package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/totp"
	"github.com/waybill-project/waybill/views"
)

// totpPages serves the second factor's pages at one door.
type totpPages struct {
	*portal
	door door
}

// pendingLogin is a login whose password was right, and whose code is yet to come.
type pendingLogin struct {
	auth.CodeNeeded
	Next string
}

func (t totpPages) pending() step[pendingLogin] {
	return step[pendingLogin]{t.cookies, t.door.cookie + "_pending", t.door.login}
}

func (t totpPages) awaitCode(c echo.Context, login pendingLogin) error {
	if err := t.pending().keep(c, login); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, views.About(views.AccountOf(login.Next), t.door.login+"/code"))
}

func (t totpPages) askForCode(c echo.Context) error {
	if _, ok := t.pending().read(c); !ok {
		return c.Redirect(http.StatusSeeOther, views.About(namedAccount(c), t.door.login))
	}
	return render(c, http.StatusOK, views.CodePage(t.barePage(c), views.Form{}, t.door.login))
}

func (t totpPages) logIn(c echo.Context) error {
	login, ok := t.pending().read(c)
	code := c.Request().PostFormValue("code")
	session, err := "", totp.ErrStartAgain
	if ok {
		err = t.tryCode(c, login.LoginID, func() (err error) {
			session, err = t.factors.LogIn(c.Request().Context(), login.CodeNeeded, code)
			return err
		})
	}
	switch form, status, refused := formFault(err); {
	case errors.Is(err, totp.ErrStartAgain):
		return t.loginForm(c, status, views.Login{Form: form, Staff: t.door == staffDoor, Next: login.Next})
	case refused:
		return render(c, status, views.CodePage(t.barePage(c), form, t.door.login))
	case err != nil:
		return err
	}
	if err := t.pending().drop(c); err != nil {
		return err
	}
	return t.enter(c, t.door.cookie, session, t.door.afterCode(code, login.Next))
}

// afterCode is where an accepted code leads. A recovery code leads by way of the page that says how many are left.
func (d door) afterCode(code, next string) string {
	if !totp.IsRecoveryCode(code) {
		return next
	}
	return d.totp + "?" + url.Values{"used": {"recovery-code"}, "next": {next}}.Encode()
}

func (req request) loginID() string { return cmp.Or(req.Staff.ID(), req.Person.UserID) }

// user is whose wrong passwords a request counts among.
func (t totpPages) user(req request) string {
	return t.door.cookie + " " + cmp.Or(req.Staff.Email, req.Person.Email)
}

// tryProof runs something that checks the form's code or password, within the limits of whichever it is.
func (t totpPages) tryProof(req request, try func(totp.Proof) error) error {
	form := req.Request().PostForm
	proof := totp.Proof{Code: form.Get("code"), Password: form.Get("present_password")}
	tryIt := func() error { return try(proof) }
	if proof.Password != "" {
		return t.tryPassword(req, t.user(req), tryIt)
	}
	return t.tryCode(req, req.loginID(), tryIt)
}

func (t totpPages) show(req request) error { return t.page(req, nil, nil) }

// page shows the second factor with the recovery codes that have just been made, or with a refusal.
func (t totpPages) page(req request, recoveryCodes []string, refusal error) (err error) {
	form, status, ok := optionalFormFault(refusal)
	if !ok {
		return refusal
	}
	f := views.SecondFactor{
		Form: form, Path: t.door.totp, RecoveryCodes: recoveryCodes, JustUsedOne: req.QueryParam("used") != "",
		Next: safeNext(req.FormValue("next"), req.Home, append([]string{staffDoor.home}, customerPages...)...),
	}
	if f.Status, err = t.factors.Status(req.ctx, req.loginID(), t.token(req, t.door.cookie)); err != nil {
		return err
	}
	return render(req, status, views.SecondFactorPage(req.Page, f))
}

func (t totpPages) turnOn(req request) error {
	form := req.Request().PostForm
	var codes []string
	err := t.tryPassword(req, t.user(req), func() (err error) {
		codes, err = t.factors.TurnOn(req.ctx, req.loginID(), t.token(req, t.door.cookie), form.Get("present_password"), form.Get("code"))
		return err
	})
	return t.page(req, codes, err)
}

func (t totpPages) turnOff(req request) error {
	var session string
	err := t.tryProof(req, func(proof totp.Proof) (err error) {
		session, err = t.factors.TurnOff(req.ctx, req.loginID(), proof)
		return err
	})
	if err != nil {
		return t.page(req, nil, err)
	}
	return t.enter(req, t.door.cookie, session, req.Carry(t.door.totp+"?done="+string(totpOff)))
}

func (t totpPages) renewCodes(req request) error {
	var codes []string
	err := t.tryProof(req, func(proof totp.Proof) (err error) {
		codes, err = t.factors.RenewRecoveryCodes(req.ctx, req.loginID(), proof)
		return err
	})
	return t.page(req, codes, err)
}

func (p *portal) requireTOTPOfMembers(req request) error {
	return p.settingsChanged(req, ruleSaved, totp.RequireOfMembers(req.ctx, p.DB, req.Scope, req.Person, req.FormValue("required") == "true"))
}

func (p *portal) requireTOTPOfStaff(req request) error {
	return p.teamChanged(req, ruleSaved, totp.RequireOfStaff(req.ctx, p.DB, req.Staff, req.FormValue("required") == "true"))
}
