package ui

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/report/support"
)

// AccountPrefix begins the path of every page of an account.
const AccountPrefix = "/a/"

// Link is the page of an entry's subject, or empty if it has none.
// Link is the path of a page in an account.
func Link(account string, segments ...string) string {
	var link strings.Builder
	link.WriteString(AccountPrefix + url.PathEscape(account))
	for _, segment := range segments {
		link.WriteString("/" + url.PathEscape(segment))
	}
	return link.String()
}

// Link is the page of an entry's subject, or empty if it has none.
// Link is the path of a page in the present account.
func (p Page) Link(segments ...string) string {
	return Link(p.Scope.Account(), segments...)
}

var sectionOfKind = map[id.Kind]string{id.Event: "events", id.Delivery: "deliveries", id.Endpoint: "endpoints", id.Recovery: "recoveries", id.Action: "replays"}

// LinkTo is the path of the page for an id, or empty if that kind of id has no page.
// A callback host has an endpoint's id, so callback says which of the two it is.
func (p Page) LinkTo(thingID string, callback bool) string {
	if callback {
		return p.Link("callbacks", thingID)
	}
	for kind, section := range sectionOfKind {
		if kind.Names(thingID) {
			return p.Link(section, thingID)
		}
	}
	return ""
}

var loginLinkPaths = map[loginlink.Purpose]string{
	loginlink.PortalLink: "/portal-link", loginlink.EmbedLink: "/embed", loginlink.Invitation: "/invitation", loginlink.Reset: "/reset",
}

// LoginLinkPath is the path of the page that a login link opens.
func LoginLinkPath(purpose loginlink.Purpose) string { return loginLinkPaths[purpose] }

// AccountOf returns the account whose page a path leads to. It is empty for any
// path that could lead elsewhere, on this site or off it.
func AccountOf(next string) string {
	if !IsPage(next, AccountPrefix) {
		return ""
	}
	account := strings.TrimPrefix(next, AccountPrefix)
	return account[:strings.IndexAny(account+"/", "/?#")]
}

// IsPage reports whether next is a path under the prefix, and so safe to redirect
// to. It refuses "..", "//" and backslashes, with which a browser would leave the prefix.
func IsPage(next, prefix string) bool {
	target, err := url.Parse(next)
	return err == nil && strings.HasPrefix(next, prefix) && path.Clean(target.Path) == target.Path && !strings.Contains(target.Path, `\`)
}

// URLs makes the portal's absolute URLs, for mail, alerts and support replies.
// It implements alert.URLs, consent.URLs and loginlink.URLs, so those packages know no path.
type URLs struct {
	// Base is the portal's scheme and host, with no slash at the end.
	Base string
}

// Endpoint is the URL of an endpoint's page.
func (u URLs) Endpoint(accountID, endpointID string) string {
	return u.Base + Link(accountID, "endpoints", endpointID)
}

// Delivery is the URL of a delivery's page.
func (u URLs) Delivery(accountID, deliveryID string) string {
	return u.Base + Link(accountID, "deliveries", deliveryID)
}

// Overview is the URL of an account's first page.
func (u URLs) Overview(accountID string) string { return u.Base + Link(accountID) }

// Settings is the URL of an account's settings.
func (u URLs) Settings(accountID string) string { return u.Base + Link(accountID, "settings") }

// Case is the URL of the staff console's page for an account.
func (u URLs) Case(accountID string) string { return u.Base + CaseLink(accountID, "") }

// Fleet is the URL of the staff console's page on all accounts.
func (u URLs) Fleet() string { return u.Base + "/staff/fleet" }

// Keys is the URL of an account's API keys or, for no account, of the operator's.
func (u URLs) Keys(accountID string) string {
	if accountID == "" {
		return u.Base + "/staff/operator-keys"
	}
	return u.Base + Link(accountID, "settings") + "#keys"
}

// LoginLink is the URL of a login link. The token goes in the query, which is never logged.
func (u URLs) LoginLink(purpose loginlink.Purpose, token string) string {
	return u.Base + LoginLinkPath(purpose) + "?token=" + token
}

// LandingPage turns a portal link's "next", a path or a URL of this portal, into
// a path. It refuses any page outside the account. Empty means the overview.
func (u URLs) LandingPage(accountID, next string) (string, error) {
	next = cmp.Or(strings.TrimSuffix(strings.TrimPrefix(next, u.Base), "/"), Link(accountID))
	if AccountOf(next) != accountID {
		return "", fault.Invalid("next", "must be a page of this account, such as %s", Link(accountID, "deliveries"))
	}
	return next, nil
}

// Subject is the URL of the page that shows what a support finding is about.
func (u URLs) Subject(accountID string, s support.Subject) string {
	switch {
	case s.Callback:
		return u.Base + Link(accountID, "callbacks", s.ID)
	case s.ID == "":
		return u.Base + Link(accountID, sectionOfKind[s.Kind])
	}
	return u.Base + Link(accountID, sectionOfKind[s.Kind], s.ID)
}

// CaseLink is the console's page for an account, with an id in focus or none.
func CaseLink(account, focus string) string {
	return WithParameter("/staff/accounts/"+url.PathEscape(account), nil, "focus", focus)
}

// AccountParameter names the account that a page outside any account was reached from.
const AccountParameter = "account"

// About adds an account, unless it is empty, to the path of a page outside any account.
func About(account, path string) string {
	if account == "" {
		return path
	}
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	return path + separator + AccountParameter + "=" + url.QueryEscape(account)
}

// Carry is About for this page's account, so that the way back leads into the same one.
func (p Page) Carry(path string) string { return About(AccountOf(p.Home), path) }

// logOutAt is the action of a form that logs out. After a portal link, the login page offers
// the way back into its account. After a password, the next person may belong to another.
func (p Page) logOutAt(path string) string {
	if p.Person.ByLink() {
		return p.Carry(path)
	}
	return path
}
