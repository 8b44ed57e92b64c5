package login

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/totp"
	views "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

// totpPages serves the second factor's pages at one door.
type totpPages struct {
	*Pages
	door page.Door
}

// pendingLogin is a login whose password was right, and whose code is yet to come.
type pendingLogin struct {
	auth.CodeNeeded
	Next string
}

func (t totpPages) pending() step[pendingLogin] {
	return step[pendingLogin]{t.Cookies, t.door.Cookie + "_pending", t.door.Login}
}

func (t totpPages) awaitCode(c echo.Context, login pendingLogin) error {
	if err := t.pending().keep(c, login); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, ui.About(ui.AccountOf(login.Next), t.door.Login+"/code"))
}

func (t totpPages) askForCode(c echo.Context) error {
	if _, ok := t.pending().read(c); !ok {
		return c.Redirect(http.StatusSeeOther, ui.About(page.NamedAccount(c), t.door.Login))
	}
	return page.Render(c, http.StatusOK, views.CodePage(t.BarePage(c), ui.Form{}, t.door.Login))
}

func (t totpPages) logIn(c echo.Context) error {
	login, ok := t.pending().read(c)
	code := c.Request().PostFormValue("code")
	session, err := "", totp.ErrStartAgain
	if ok {
		err = t.tryCode(c, login.LoginID, func() (err error) {
			session, err = t.Factors.LogIn(c.Request().Context(), login.CodeNeeded, code)
			return err
		})
	}
	switch form, status, refused := page.FormFault(err); {
	case errors.Is(err, totp.ErrStartAgain):
		return t.loginForm(c, status, views.Login{Form: form, Staff: t.door == page.StaffDoor, Next: login.Next})
	case refused:
		return page.Render(c, status, views.CodePage(t.BarePage(c), form, t.door.Login))
	case err != nil:
		return err
	}
	if err := t.pending().drop(c); err != nil {
		return err
	}
	return t.enter(c, t.door.Cookie, session, afterCode(t.door, code, login.Next))
}

// afterCode is where an accepted code leads. A recovery code leads by way of the page that says how many are left.
func afterCode(d page.Door, code, next string) string {
	if !totp.IsRecoveryCode(code) {
		return next
	}
	return d.TOTP + "?" + url.Values{"used": {"recovery-code"}, "next": {next}}.Encode()
}

func loginID(req page.Request) string { return cmp.Or(req.Staff.ID(), req.Person.UserID) }

// userAt is the key under which the wrong passwords of a request's sender are counted.
func userAt(d page.Door, req page.Request) string {
	return d.Cookie + " " + cmp.Or(req.Staff.Email, req.Person.Email)
}

// tryProof runs something that checks the form's code or password, within the limits of whichever it is.
func (t totpPages) tryProof(req page.Request, try func(totp.Proof) error) error {
	form := req.Request().PostForm
	proof := totp.Proof{Code: form.Get("code"), Password: form.Get("present_password")}
	tryIt := func() error { return try(proof) }
	if proof.Password != "" {
		return t.tryPassword(req, userAt(t.door, req), tryIt)
	}
	return t.tryCode(req, loginID(req), tryIt)
}

func (t totpPages) show(req page.Request) error { return t.page(req, nil, nil) }

// page shows the second factor with the recovery codes that have just been made, or with a refusal.
func (t totpPages) page(req page.Request, recoveryCodes []string, refusal error) (err error) {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	f := views.SecondFactor{
		Form: form, Path: t.door.TOTP, RecoveryCodes: recoveryCodes, JustUsedOne: req.QueryParam("used") != "",
		Next: safeNext(req.FormValue("next"), req.Home, append([]string{page.StaffDoor.Home}, customerPages...)...),
	}
	if f.Status, err = t.Factors.Status(req.Ctx, loginID(req), t.Token(req, t.door.Cookie)); err != nil {
		return err
	}
	req.ShowsSecret(strings.Join(recoveryCodes, " "), req.Carry(t.door.TOTP))
	return page.Render(req, status, views.SecondFactorPage(req.Page, f))
}

func (t totpPages) hasCodes(req page.Request, shown string) (bool, error) {
	return t.Factors.HasRecoveryCodes(req.Ctx, loginID(req), strings.Fields(shown))
}

func (t totpPages) turnOn(req page.Request) error {
	form := req.Request().PostForm
	var codes []string
	err := t.tryPassword(req, userAt(t.door, req), func() (err error) {
		codes, err = t.Factors.TurnOn(req.Ctx, loginID(req), t.Token(req, t.door.Cookie), form.Get("present_password"), form.Get("code"))
		return err
	})
	return t.page(req, codes, err)
}

func (t totpPages) turnOff(req page.Request) error {
	var session string
	err := t.tryProof(req, func(proof totp.Proof) (err error) {
		session, err = t.Factors.TurnOff(req.Ctx, loginID(req), proof)
		return err
	})
	if err != nil {
		return t.page(req, nil, err)
	}
	return t.enter(req, t.door.Cookie, session, req.Carry(t.door.TOTP+"?done="+string(page.TOTPOff)))
}

func (t totpPages) renewCodes(req page.Request) error {
	var codes []string
	err := t.tryProof(req, func(proof totp.Proof) (err error) {
		codes, err = t.Factors.RenewRecoveryCodes(req.Ctx, loginID(req), proof)
		return err
	})
	return t.page(req, codes, err)
}
