package page

import (
	"cmp"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/views/ui"
)

// NamedAccount is the account that a customer's request is about, or empty. One browser may have several
// open, such as a test and a live one, so a page outside /a/ carries its account in the query.
func NamedAccount(c echo.Context) string {
	path := c.Request().URL.Path
	if strings.HasPrefix(path, StaffDoor.Home) {
		return ""
	}
	account := cmp.Or(c.QueryParam(ui.AccountParameter), ui.AccountOf(c.QueryParam("next")))
	if rest, inAccount := strings.CutPrefix(path, ui.AccountPrefix); inAccount {
		account, _, _ = strings.Cut(rest, "/")
	}
	return ui.AccountOf(ui.Link(account))
}

// homeOf is where the logo leads on the answer to a request.
func homeOf(c echo.Context) string {
	if strings.HasPrefix(c.Request().URL.Path, StaffDoor.Home) {
		return StaffDoor.Home
	}
	if account := NamedAccount(c); account != "" {
		return ui.Link(account)
	}
	return CustomerDoor.Home
}

// Door is one of the two ways in: the customers' and the staff's.
type Door struct{ Cookie, Login, TOTP, Home string }

// The two doors.
var (
	CustomerDoor = Door{SessionCookie, "/login", "/me/totp", "/"}
	StaffDoor    = Door{StaffCookie, "/staff/login", "/staff/totp", "/staff"}
)
