package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/static"
	"github.com/waybill-project/waybill/views/ui"
)

// The routes are listed in routes_test.go, and the callers in callers_test.go.
func TestEveryRouteServesItsRightfulCallersAndNobodyElse(t *testing.T) {
	t.Parallel()
	unused := maps.Clone(rules)
	for _, route := range site.New(t).Routes {
		name := route.Method + " " + route.Path
		delete(unused, name)
		if _, listed := rules[name]; !listed {
			t.Errorf("%s has no row in rules", name)
		}
	}
	for name := range unused {
		t.Errorf("rules lists %s, which is not a route", name)
	}
	// Each action leaves new items behind, and pages slow down as they pile up. So each share has a site of its own.
	const routesInAShare = 40
	for share := range slices.Chunk(slices.Sorted(maps.Keys(rules)), routesInAShare) {
		t.Run("from "+share[0], func(t *testing.T) { walkRoutes(t, share) })
	}
}

func walkRoutes(t *testing.T, names []string) {
	t.Parallel()
	w := newWalk(t)
	w.callers = w.everyCaller()
	for _, name := range names {
		method, pattern, _ := strings.Cut(name, " ")
		switch r := rules[name]; {
		case r.needs == anyone && strings.Contains(name, ":account"):
			t.Errorf("%s is an account's, and cannot be open to anyone", name)
		case r.needs == viewer && method != http.MethodGet && strings.Contains(name, ":account"):
			t.Errorf("%s is an action, and cannot be open to a viewer", name)
		case r.needs == anyone:
			w.serve(caller{name: "a visitor", client: w.Visitor()}, request{method, pattern, r, w.ours, w.ours})
		default:
			w.guarded(method, pattern, r)
		}
	}
}

func TestFilteringByAnotherAccountsIDFindsNothing(t *testing.T) {
	t.Parallel()
	w := newWalk(t)
	for list, client := range map[string]*site.Client{
		"/a/ours/deliveries":               w.Member(w.ours.scope, "owner@example.com", auth.Owner),
		"/api/v1/accounts/ours/deliveries": w.API,
	} {
		for filter, kind := range map[string]string{"endpoint_id": "endpoints", "event_id": "events"} {
			for _, of := range []*tenant{w.ours, w.theirs} {
				got := client.Get(list + "?" + filter + "=" + of.items[kind]).Want(200)
				if strings.Contains(got.Body, of.items["deliveries"]) != (of == w.ours) {
					t.Errorf("with an id of %s, %s", of.scope.Account(), got)
				}
			}
		}
	}
}

type walk struct {
	*site.Site
	t            *testing.T
	url          string
	ours, theirs *tenant
	words        int
	callers      []caller
	// shared holds the items that belong to no account.
	shared map[string]string
}

// tenant is an account with one item of each kind, keyed by the path segment
// that comes before such an id.
type tenant struct {
	scope auth.Scope
	// maker is the scope of an integration key, which makes the account's endpoints.
	maker auth.Scope
	items map[string]string
}

func newWalk(t *testing.T) *walk {
	const endpoints = 1000
	w := &walk{Site: site.New(t, func(s *config.Settings) {
		s.MaxEndpoints, s.EmbedOrigins = endpoints, config.Origins{"https://app.example.com"}
	}), t: t, url: rig.NewReceiver(t).URL}
	w.Endpoints.MaxPerAccount = endpoints
	w.ours, w.theirs = w.newTenant("ours"), w.newTenant("theirs")
	w.stock(w.ours)
	w.stock(w.theirs)
	w.stockShared()
	return w
}

func (w *walk) newTenant(accountID string) *tenant {
	made := &tenant{scope: w.Account(accountID)}
	_, key, err := apikey.OfAccount(w.DB, made.scope).Create(w.t.Context(), "a test", apikey.Terms{Role: new("integration")})
	w.Must(err)
	holder, err := w.Keys.Authenticate(key)
	w.Must(err)
	made.maker, err = holder.Scope(w.t.Context(), accountID)
	w.Must(err)
	return made
}

func (w *walk) stockShared() {
	_, _, err := hold.Put(w.t.Context(), w.DB, w.Operator, "walk", hold.Spec{Reason: "a test", Reach: hold.Reach{EventTypes: []string{"never.published"}}})
	w.Must(err)
	action, err := bulk.EraseSubject(w.t.Context(), w.DB, w.Operator, "ours", "nobody", "")
	w.Must(err)
	w.Endpoint(w.Account("listener"), w.url, endpoint.Fields{EventTypes: &[]string{"to.all"}})
	toAll, err := broadcast.Start(w.t.Context(), w.DB, w.Publisher, w.Operator, publish.Event{Type: "to.all", Payload: []byte("1")})
	w.Must(err)
	w.shared = map[string]string{"holds": "walk", "bulk-actions": action.ID, "broadcasts": toAll.ID}
	w.shared["versions"] = site.Spring
	_, _, err = eventtype.PutVersion(w.t.Context(), w.DB, auth.CommandLineOperator(w.DB), eventtype.VersionRequest{Version: site.Spring, Draft: new(true)}, nil)
	w.Must(err)
}

func (w *walk) newWord() string {
	w.words++
	return fmt.Sprint("word", w.words)
}

// stock gives a tenant new items, whose text is marked as the account's own.
func (w *walk) stock(into *tenant) {
	mark := "private-to-" + into.scope.Account() + "-" + w.newWord()
	e := w.Endpoint(into.maker, w.url+"/"+mark, endpoint.Fields{EventTypes: &[]string{mark}, Ordered: new(true)})
	event := w.Publish(into.scope, mark, `"`+mark+`"`)
	w.AddPast(event.Deliveries[0].ID, rig.Past{Status: 500})
	user, err := account.AddUser(w.t.Context(), w.DB, w.Operator, into.scope.Account(),
		account.NewUser{Email: mark + "@example.com", Name: mark, Role: "viewer"})
	w.Must(err)
	key, _, err := apikey.OfAccount(w.DB, into.scope).Create(w.t.Context(), mark)
	w.Must(err)
	kind, _, err := eventtype.Put(w.t.Context(), w.DB, w.Operator, w.newWord(), eventtype.Spec{})
	w.Must(err)
	callback := w.Delivery(into.scope, w.PublishTo(into.scope, w.url+"/"+mark))
	run, err := resend.StartRecovery(w.t.Context(), w.DB, w.Waker.Wake, into.scope, e.ID, resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}})
	w.Must(err)
	replayID, err := resend.ReplaySelected(w.t.Context(), w.DB, w.Waker.Wake, into.scope, nil, nil)
	w.Must(err)
	invitation, err := loginlink.Links{DB: w.DB, URLs: ui.URLs{}}.Invite(w.t.Context(), into.scope, "invited-"+mark+"@example.com", "viewer")
	w.Must(err)
	operatorKey, _, err := apikey.OfOperator(w.DB, auth.CommandLine()).Create(w.t.Context(), w.newWord())
	w.Must(err)
	colleague := id.Staff.New()
	w.Exec("INSERT INTO staff (id, email, name, role, password_hash) VALUES ($1::text, $1, 'Colleague', 'support', '')", colleague)
	into.items = map[string]string{
		"members": user.ID, "invitations": invitation.ID, "operator-keys": operatorKey.ID, "team": colleague,
		"recoveries": run.ID, "replays": replayID,
		"keys": key.ID, "event-types": kind.Name, "callbacks": callback.Destination.ID,
		"endpoints": e.ID, "events": event.ID, "deliveries": event.Deliveries[0].ID, "users": user.ID, "people": user.Email,
		"retry-policies": *w.Policy(w.newWord(), 1, 1), "static": path.Base(static.URL("app.js")),
		"endpoint": e.ID, "msg": event.ID, "attempt": w.Delivery(into.scope, event.Deliveries[0].ID).Attempts[0].ID, "event-type": kind.Name,
	}
}

// request is a route with one tenant as its :account, and one whose items it names.
type request struct {
	method, pattern string
	rule
	account, items *tenant
}

// guarded has every caller try a route on each account, with the items of each.
func (w *walk) guarded(method, pattern string, r rule) {
	requests := []request{{method, pattern, r, w.ours, w.ours}}
	if _, rest, scoped := strings.Cut(pattern, ":account"); scoped {
		requests = append(requests, request{method, pattern, r, w.theirs, w.theirs})
		// Any account may be asked to remove any address, so that names no account's item.
		if strings.Contains(strings.TrimSuffix(rest, ":email"), ":") {
			requests = append(requests, request{method, pattern, r, w.ours, w.theirs}, request{method, pattern, r, w.theirs, w.ours})
		}
	}
	// A refused request may store nothing, with two exceptions: last_seen_at, which is
	// updated once a minute, and the audit entry for a page that staff asked for.
	w.Exec("UPDATE sessions SET last_seen_at = now()")
	acts := func() int {
		return w.Count("audit_log WHERE action NOT IN ($1, $2)", audit.WasRefused, audit.CouldNotOpen)
	}
	actsBefore := acts()
	var rightful []func()
	w.StoresNothing("a refused "+method+" "+pattern, func() {
		for _, c := range w.callers {
			for _, req := range requests {
				if status := w.refusal(c, req); status != 0 {
					w.refuse(c, req, status)
				} else {
					rightful = append(rightful, func() { w.serve(c, req) })
				}
			}
		}
	}, "audit_log")
	if acts() != actsBefore {
		w.t.Errorf("a refused %s %s was logged as done", method, pattern)
	}
	// Without this control, a request that was wrong for everybody would pass.
	if len(rightful) == 0 {
		w.t.Errorf("no caller may use %s %s", method, pattern)
	}
	for _, serve := range rightful {
		serve()
	}
}

// refusal is the status that a caller must get, or 0 if the request is rightful.
func (w *walk) refusal(c caller, r request) int {
	switch area := areaOf(r.pattern); {
	case (area == apiArea || c.framed) && c.areas&area == 0:
		return http.StatusUnauthorized
	case c.areas&area == 0:
		return http.StatusSeeOther
	case area == consoleArea && c.staff < r.needs, c.byLink && (r.pattern == "/me/password" || strings.HasPrefix(r.pattern, "/me/totp")):
		return http.StatusForbidden
	case c.framed && r.account == c.home && strings.HasSuffix(r.pattern, "/invitations"),
		c.framed && r.account == c.home && r.items == c.home && strings.HasSuffix(r.pattern, "/role"): // that row promotes a viewer
		return http.StatusForbidden
	case c.limitRefusal(r) != 0:
		return c.limitRefusal(r)
	case area == consoleArea && r.items != r.account:
		return http.StatusNotFound
	case area == consoleArea, area == personalArea:
		return 0
	case r.account != c.home && c.rank != operator:
		return http.StatusNotFound
	case c.integration && !routesOfIntegrations.MatchString(r.pattern):
		return http.StatusForbidden
	case c.integration && !c.maker && strings.Contains(r.pattern, "/:id"):
		return http.StatusNotFound
	case c.rank < r.needs && (r.items == r.account || r.needs >= owner):
		return http.StatusForbidden // a route for owners checks the role before it looks up any item
	case r.items != r.account:
		return http.StatusNotFound
	}
	return 0
}

func (w *walk) refuse(c caller, r request, status int) {
	got := w.send(c, r)
	login := "/login?"
	if area := areaOf(r.pattern); area == consoleArea {
		login = "/staff/login?"
	} else if area == accountArea && c.staff != 0 {
		login = "/staff/accounts/" + r.account.scope.Account() + "?" // where they give a reason
	}
	if got.Status != status || status == http.StatusSeeOther && !strings.HasPrefix(got.Location(), login) {
		w.t.Errorf("%s, with the items of %s, must get %d, but %s", c.name, r.items.scope.Account(), status, got)
	}
	if strings.Contains(got.Body, "private-to-") || signingSecret.MatchString(got.Body) {
		w.t.Errorf("a refusal shows %s an account's data: %s", c.name, got)
	}
}

func (w *walk) serve(c caller, r request) {
	if r.method == http.MethodDelete && strings.HasSuffix(r.pattern, ":account") {
		r.account = &tenant{scope: w.Account(r.account.scope.Account() + w.newWord())} // delete a spare account; later routes need ours and theirs
	}
	got, logsOut := w.send(c, r), r.pattern == "/me/logout-everywhere"
	if got.Status != r.status || r.needs != anyone && !logsOut && strings.Contains(got.Location(), "/login") {
		w.t.Errorf("%s must get %d, but %s", c.name, r.status, got)
	}
	for _, other := range []*tenant{w.ours, w.theirs} {
		if (other != r.account || r.needs == anyone) && !spansAccounts.MatchString(r.pattern) && strings.Contains(got.Body, "private-to-"+other.scope.Account()) {
			w.t.Errorf("%s is shown the data of %s: %s", c.name, other.scope.Account(), got)
		}
	}
	if c.integration && !c.maker && strings.Contains(got.Body, "private-to-") {
		w.t.Errorf("%s is shown what it did not make: %s", c.name, got)
	}
	if (c.rank < member || routesOfJob[c.limit.Only] != nil) && signingSecret.MatchString(got.Body) {
		w.t.Errorf("%s is shown a secret: %s", c.name, got)
	}
	switch {
	case logsOut:
		c.enter()
	case strings.Contains(r.pattern, "/impersonat"):
		for _, each := range w.callers {
			if each.staff != 0 {
				each.enter()
			}
		}
	case r.method == http.MethodGet: // it has used up no item
	case strings.Contains(r.pattern, "/holds"), strings.Contains(r.pattern, "/bulk-actions"), strings.Contains(r.pattern, "/broadcasts"), strings.Contains(r.pattern, "/versions"):
		w.stockShared()
	case r.status < http.StatusBadRequest:
		w.stock(r.items)
	}
}

var (
	parameter     = regexp.MustCompile(`[\w-]+/:\w+`)
	spansAccounts = regexp.MustCompile(`^/(staff|api/v1)/(audit|deliveries|event-types/subscribers)`)
	signingSecret = regexp.MustCompile(`whsec_[\w+/]{20}`)
)

func (w *walk) send(c caller, r request) site.Response {
	target := parameter.ReplaceAllStringFunc(r.pattern, func(pair string) string {
		kind, name, _ := strings.Cut(pair, "/:")
		if name == "account" {
			return kind + "/" + r.account.scope.Account()
		}
		if w.shared[kind] != "" {
			return kind + "/" + w.shared[kind]
		}
		if r.items.items[kind] == "" {
			w.t.Fatalf("%s needs stock to make an item for %q", r.pattern, kind)
		}
		return kind + "/" + r.items.items[kind]
	})
	if r.method == "POST" && !site.IsAPI(r.pattern) {
		r.body += "&" + ui.TokenField + "={new}"
	}
	return c.client.Do(r.method, target, strings.NewReplacer("{url}", w.url, "{new}", w.newWord(),
		"{endpoints}", r.items.items["endpoints"], "{deliveries}", r.items.items["deliveries"]).Replace(r.body))
}
