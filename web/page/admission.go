package page

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/web/admit"
)

const maxFormBytes = 256 << 10

var formLimit = admit.BodyLimit{Bytes: maxFormBytes, Refusal: fault.Malformed("form", "is past the limit of %d bytes", maxFormBytes)}

// pageSizes lists the routes that are not admit.Small.
var pageSizes = map[string]admit.Size{
	"/a/:account/events":              admit.Page,
	"/a/:account/deliveries":          admit.Page,
	"/a/:account/deliveries/export":   admit.Page,
	"/a/:account/events/:id":          admit.OnePayload,
	"/a/:account/events/:id/payload":  admit.OnePayload,
	"/a/:account/events/:id/send":     admit.OnePayload,
	"/a/:account/deliveries/:id":      admit.OnePayload,
	"/a/:account/deliveries/:id/body": admit.OnePayload,
	"/a/:account/activity/export":     admit.Page,
	"/staff/audit/export":             admit.Page,
	"/staff/accounts/:account":        admit.OnePayload,

	"/a/:account/event-types":              admit.OnePayload,
	"/a/:account/event-types/openapi.json": admit.Page,
}

// BySession charges the queries that look a session up to that session, since its
// account is not known yet. Cookies and frames' tokens are signed, so a stranger cannot make one up.
func (s *Site) BySession(handle echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		name := admit.Stranger().Account()
		if token := cmp.Or(s.Token(c, StaffCookie), s.Token(c, SessionCookie)); token != "" && (embedToken(c) == "" || s.signedEmbed(c)) {
			name = "session " + token
		}
		chargeTo(c, name)
		return handle(c)
	}
}

func chargeTo(c echo.Context, account string) {
	c.SetRequest(c.Request().WithContext(fair.WithAccount(c.Request().Context(), account)))
}

// caller says whose shares an authorized request uses. A person's own pages
// count against their first account.
func (req Request) caller() admit.Caller {
	switch {
	case req.Staff.ID() != "":
		return admit.Staff(req.Staff.ID())
	case req.Scope.Account() != "":
		return admit.Customer(req.Scope.Account())
	}
	return admit.Customer(req.Person.Accounts[0].Account())
}

// AdmitPage waits for a request's turn, and then parses its form if it has one.
func AdmitPage(c echo.Context, who admit.Caller) error {
	chargeTo(c, who.Account())
	r, exchange, size := c.Request(), admit.From(c.Response()), pageSizes[c.Path()]
	if r.Method != http.MethodPost {
		return exchange.Admit(r, who, size, admit.NoBody)
	}
	if c.QueryParam("try") != "" { // a preview
		size = admit.Page
	}
	if err := exchange.Admit(r, who, size, formLimit); err != nil {
		return err
	}
	if err := r.ParseForm(); err != nil {
		return fault.Malformed("form", "could not be read: %v", err)
	}
	return storable(r.PostForm)
}
