package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/views"
)

// namedAccount is the account that a customer's request is about, or empty. One browser may have several
// open, such as a test and a live one, so a page outside /a/ carries its account in the query.
func namedAccount(c echo.Context) string {
	path := c.Request().URL.Path
	if strings.HasPrefix(path, staffDoor.home) {
		return ""
	}
	account := cmp.Or(c.QueryParam(views.AccountParameter), views.AccountOf(c.QueryParam("next")))
	if rest, inAccount := strings.CutPrefix(path, views.AccountPrefix); inAccount {
		account, _, _ = strings.Cut(rest, "/")
	}
	return views.AccountOf(views.Link(account))
}

// homeOf is where the logo leads on the answer to a request.
func homeOf(c echo.Context) string {
	if strings.HasPrefix(c.Request().URL.Path, staffDoor.home) {
		return staffDoor.home
	}
	if account := namedAccount(c); account != "" {
		return views.Link(account)
	}
	return customerDoor.home
}

// home does not guess which of several portal links the reader means.
func (p *portal) home(c echo.Context) error {
	open, err := p.openAccounts(c)
	switch {
	case err != nil:
		return err
	case len(open) == 1:
		return c.Redirect(http.StatusSeeOther, views.Link(open[0].Account()))
	case len(open) > 1:
		return render(c, http.StatusOK, views.OpenAccountsPage(p.barePage(c), open))
	}
	if _, err := p.staff(c); err == nil {
		return c.Redirect(http.StatusSeeOther, staffDoor.home)
	} else if !fault.Is(err, fault.KindUnauthenticated) {
		return err
	}
	return c.Redirect(http.StatusSeeOther, customerDoor.login)
}

// openAccounts has one account for each of the browser's open sessions: a portal link's own, or a login's first.
func (p *portal) openAccounts(c echo.Context) (open []auth.Scope, err error) {
	for _, token := range p.held(c, sessionCookie).tokens() {
		person, err := auth.Resume(c.Request().Context(), p.DB, token)
		if fault.Is(err, fault.KindUnauthenticated) {
			continue
		} else if err != nil {
			return nil, err
		}
		open = append(open, person.Accounts[0])
	}
	return open, nil
}
