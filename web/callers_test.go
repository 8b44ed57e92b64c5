package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// area is a bit set of the groups of routes that a credential can open.
type area int

const (
	accountArea area = 1 << iota
	personalArea
	consoleArea
	apiArea
)

func areaOf(pattern string) area {
	switch {
	case site.IsAPI(pattern):
		return apiArea
	case strings.HasPrefix(pattern, "/staff"):
		return consoleArea
	case strings.HasPrefix(pattern, "/me"):
		return personalArea
	}
	return accountArea
}

// caller is one kind of caller. One with no areas must be refused on every guarded route.
type caller struct {
	name  string
	areas area
	// rank applies only in the account home, unless it is operator. staff is the rank in the console.
	rank, staff    rank
	home           *tenant
	byLink, framed bool
	// limit is that of an operator key.
	limit  auth.Limit
	client *site.Client
	// enter restores the session or the impersonation after a route has ended it.
	enter func()
}

// everyCaller lists every kind of caller. Each tries every route.
func (w *walk) everyCaller() []caller {
	key := func(keys apikey.Set, revoke bool) *site.Client {
		made, text, err := keys.Create(w.t.Context(), "a test")
		w.Must(err)
		if revoke {
			w.Must(keys.Revoke(w.t.Context(), made.ID))
		}
		return w.Visitor().WithKey(text)
	}
	ours, operators := apikey.OfAccount(w.DB, w.ours.scope), apikey.OfOperator(w.DB, auth.CommandLine())
	return []caller{
		{name: "a stranger", client: w.Visitor()},
		{name: "a wrong key", client: w.Visitor().WithKey(rig.APIKey + "x")},
		{name: "an account's revoked key", client: key(ours, true)},
		{name: "the operator's revoked key", client: key(operators, true)},
		{name: "an account's key", areas: apiArea, rank: member, home: w.ours, client: key(ours, false)},
		{name: "the operator's stored key", areas: apiArea, rank: operator, client: key(operators, false)},
		{name: "the operator's key in the settings", areas: apiArea, rank: operator, client: w.API},
		w.customer("a viewer", w.ours, auth.Viewer, viewer),
		w.customer("a member", w.ours, auth.Member, member),
		w.customer("an owner", w.ours, auth.Owner, owner),
		w.customer("another account's owner", w.theirs, auth.Owner, owner),
		w.linked(),
		w.framed("a viewer in a frame", auth.Viewer, viewer),
		w.framed("an owner in a frame", auth.Owner, owner),
		w.limited(auth.Limit{PublishOnly: true}),
		w.limited(auth.Limit{Prefix: "our"}),
		w.limited(auth.Limit{PublishOnly: true, Prefix: "our"}),
		w.staffMember("support", auth.Support, supportStaff, nil),
		w.staffMember("an admin", auth.Admin, admin, nil),
		w.impersonator("an admin in read mode", auth.Admin, admin, auth.ReadMode, viewer),
		w.impersonator("support in replay mode", auth.Support, supportStaff, auth.ReplayMode, replayer),
		// This comes last, because starting or ending any impersonation deletes the expired ones.
		w.staffMember("support with an expired impersonation", auth.Support, supportStaff, func(c *site.Client) {
			c.Impersonate("ours", "expired", auth.ReplayMode)
			w.Exec("UPDATE impersonations SET expires_at = now() WHERE reason = 'expired'")
		}),
	}
}

func (w *walk) customer(name string, home *tenant, role auth.Role, has rank) caller {
	email := string(role) + "@" + home.scope.Account() + ".example.com"
	client := w.Member(home.scope, email, role)
	return caller{name: name, areas: accountArea | personalArea, rank: has, home: home, client: client, enter: func() {
		client.Post("/login", url.Values{"email": {email}, "password": {rig.Password}}).Want(303)
	}}
}

// linked comes in by portal link. It has the e-mail address of the other account's
// owner, which must give it no access there.
func (w *walk) linked() caller {
	c := caller{name: "a portal link's member", areas: accountArea | personalArea, rank: member, home: w.ours, byLink: true, client: w.Visitor()}
	c.enter = func() {
		c.client.Use(w.API.PortalLink("ours", `{"email": "owner@theirs.example.com", "role": "member"}`)).Want(303)
	}
	c.enter()
	return c
}

// framed also holds the cookies of an admin and of the other account's owner, which must give its requests nothing.
func (w *walk) framed(name string, role auth.Role, has rank) caller {
	browser := w.Member(w.theirs.scope, w.newWord()+"@example.com", auth.Owner)
	email := w.newWord() + "@example.com"
	w.AddStaff(name, email, auth.Admin)
	browser.Post("/staff/login", url.Values{"email": {email}, "password": {rig.Password}}).Want(303)
	link := w.API.PortalLink("ours", `{"email": "`+email+`", "role": "`+string(role)+`", "embed": true}`)
	return caller{name: name, areas: accountArea, rank: has, home: w.ours, framed: true, client: browser.Embed(link)}
}

func (w *walk) limited(limit auth.Limit) caller {
	_, text, err := apikey.CreateLimited(w.t.Context(), w.DB, auth.CommandLine(), "a test", limit)
	w.Must(err)
	return caller{name: "a key that may " + limit.String(), areas: apiArea, rank: operator, limit: limit, client: w.Visitor().WithKey(text)}
}

var fullKeysOnly = regexp.MustCompile(`^POST .*/users$|/(erasures|withdraw|payload|content)$|/v1/(holds|bulk-actions|broadcasts|usage|published-types)`)

// limitRefusal is the status that an operator key's limit must cause, or 0.
func (c caller) limitRefusal(r request) int {
	route, inAccount := r.method+" "+r.pattern, strings.Contains(r.pattern, ":account")
	switch {
	case !c.limit.Set(), route == "POST /api/v1/events/batch": // each event of a batch has a status of its own
		return 0
	case inAccount && !strings.HasPrefix(r.account.scope.Account(), c.limit.Prefix):
		return http.StatusNotFound
	case c.limit.PublishOnly && route != "POST /api/v1/accounts/:account/events" && route != "POST /svix/api/v1/app/:account/msg",
		fullKeysOnly.MatchString(route), !inAccount && r.method != http.MethodGet:
		return http.StatusForbidden
	}
	return 0
}

func (w *walk) staffMember(name string, role auth.StaffRole, has rank, impersonate func(*site.Client)) caller {
	c := caller{name: name, areas: consoleArea, staff: has, client: w.Staff(name, w.newWord()+"@example.com", role)}
	c.enter = func() {
		if c.client.Post("/staff/impersonation/end", nil).Want(303); impersonate != nil {
			impersonate(c.client)
		}
	}
	c.enter()
	return c
}

func (w *walk) impersonator(name string, role auth.StaffRole, has rank, mode auth.Mode, granted rank) caller {
	c := w.staffMember(name, role, has, func(c *site.Client) { c.Impersonate("ours", "a ticket", mode) })
	c.areas, c.rank, c.home = consoleArea|accountArea, granted, w.ours
	return c
}
