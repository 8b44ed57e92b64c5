package e2e_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/sessions"
	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// These are not secrets. The search must find them, which proves that it reads the places where a secret could leak.
const inPayload, inReply, inPath = "control-in-a-payload", "control-in-a-reply", "control-in-a-path"

func TestNoSecretIsInTheDatabaseTheLogsOrAnythingThatStaffSee(t *testing.T) {
	t.Parallel()
	h := &secretSearch{t: t, secrets: map[string]string{}}
	database := testenv.DatabaseURL(t)
	box := mailbox.NewWith(t, mailbox.Options{User: "waybill", Password: h.newSecret("SMTP password")})
	settings := append(external(database, testenv.RedisURL(t)),
		"WAYBILL_LOG_LEVEL=debug", "WAYBILL_SMTP_URL="+box.URL, "WAYBILL_MAIL_FROM=webhooks@example.com")
	h.keep("secret key", rig.SecretKey)
	web, worker := start(t, settings, "web"), start(t, settings, "worker")
	h.base = web.url()
	h.visitor().WithKey(h.keep("key in the settings", rig.APIKey)).Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	operator := h.visitor().WithKey(h.keep("operator key", strings.TrimSpace(mustAdmin(t, settings, "", "create-key", "--name", "CI"))))

	endpointID := h.deliver(operator)
	owner := h.logUsersIn(operator, box)
	revealed := owner.Post("/a/acme/endpoints/"+endpointID, nil).Want(200)
	if found := h.search(revealed.Body); !slices.Contains(found, "rotated signing secret") {
		t.Errorf("on the page that reveals a secret, the search finds %q", found)
	}

	password, sam := h.newSecret("staff password"), h.visitor()
	mustAdmin(t, settings, password, "create-staff", "--email", "sam@example.com", "--name", "Sam", "--role", "admin")
	h.session("staff", logInAt(sam, "/staff/login", "sam@example.com", password))
	for _, mode := range []auth.Mode{auth.ReadMode, auth.ReplayMode} {
		sam.Impersonate("acme", "a ticket", mode)
		pages := h.crawl(sam)
		for path, page := range pages {
			h.wantNone(path, page)
		}
		h.wantNone("the pages", strings.Join(slices.Collect(maps.Values(pages)), "\n"), inPayload, inReply)
		for _, kind := range []string{"/export", "/payload", "/settings", "/callbacks/", "/staff/audit", "/staff/accounts/acme?focus="} {
			if !strings.Contains(strings.Join(slices.Collect(maps.Keys(pages)), "\n"), kind) {
				t.Errorf("no link led to %s", kind)
			}
		}
	}

	h.visitor().Get("/" + inPath).Want(404)
	web.stop()
	worker.stop()
	h.wantNone("the database", h.dump(database)+rig.Unsealed(t, rig.Open(t, database, 1)), inPayload, inReply)
	h.wantNone("the server's log", web.stdout.String()+web.stderr.String(), inPath, `"level":"DEBUG"`)
	h.wantNone("the worker's log", worker.stdout.String()+worker.stderr.String(), `"level":`)
}

// secretSearch remembers secrets by name as they are used, and then looks for them.
type secretSearch struct {
	t       *testing.T
	base    string
	secrets map[string]string
}

func (h *secretSearch) visitor() *site.Client { return site.NewClient(h.t, h.base) }

func (h *secretSearch) keep(name, secret string) string {
	h.t.Helper()
	if len(secret) < 12 {
		h.t.Fatalf("the %s is %q", name, secret)
	}
	if encoded, signs := strings.CutPrefix(secret, "whsec_"); signs {
		raw, err := base64.StdEncoding.DecodeString(encoded)
		testenv.Must(h.t, err)
		h.secrets[name+", decoded"] = string(raw)
	}
	h.secrets[name] = strings.TrimPrefix(secret, "whsec_")
	return secret
}

func (h *secretSearch) newSecret(name string) string {
	return h.keep(name, "hunter2-"+strings.ReplaceAll(name, " ", "-"))
}

// link adds the token of a link to the secrets.
func (h *secretSearch) link(name, path string) string {
	_, token, _ := strings.Cut(path, "token=")
	h.keep(name, token)
	return path
}

// session adds the cookie that a login sets, and the token inside it, to the secrets.
func (h *secretSearch) session(name string, login site.Response) {
	cookie, err := http.ParseSetCookie(login.Want(303).Header.Get("Set-Cookie"))
	testenv.Must(h.t, err)
	box, err := seal.New(rig.SecretKey)
	testenv.Must(h.t, err)
	request := &http.Request{Header: http.Header{"Cookie": {cookie.Name + "=" + h.keep(name+" cookie", cookie.Value)}}}
	session, err := sessions.NewCookieStore(box.Derive("cookie signature"), box.Derive("cookie encryption")).New(request, cookie.Name)
	testenv.Must(h.t, err)
	h.keep(name+" session token", fmt.Sprint(session.Values["token"]))
}

// deliver sends one event to an endpoint that repeats each request in an error
// page, to one that redirects, to one that is down, and to a callback URL.
func (h *secretSearch) deliver(operator *site.Client) (endpointID string) {
	type made struct{ ID, Secret string }
	echo := rig.NewReceiver(h.t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprintln(inReply, r.RequestURI, user, password, r.Header), http.StatusInternalServerError)
	})
	redirect := rig.NewReceiver(h.t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/moved?"+r.URL.RawQuery, http.StatusFound)
	})
	credentials := "ann:" + h.newSecret("URL password")
	h.keep("Basic credentials", base64.StdEncoding.EncodeToString([]byte(credentials)))
	for _, base := range []string{"http://" + receiver.Refusing(h.t), redirect.URL, echo.URL} {
		address := strings.Replace(base, "://", "://"+credentials+"@", 1) + "/?token=" + h.newSecret("URL token")
		e := site.JSON[made](operator.Do("POST", acme+"/endpoints", `{"url": "`+address+`", "capture_response_bytes": 1024,
			"headers": {"X-Key": "`+h.newSecret("header value")+`", "X-Auth": "Bearer `+h.newSecret("bearer token")+`"}}`, "Idempotency-Key", base).Want(201))
		h.keep("signing secret of "+base, e.Secret)
		endpointID = e.ID
	}
	h.keep("rotated signing secret", site.JSON[made](operator.Do("POST", acme+"/endpoints/"+endpointID+"/rotate-secret", "").Want(200)).Secret)
	h.keep("callback secret", site.JSON[made](operator.Get(acme+"/callback-secret").Want(200)).Secret)

	event := site.JSON[struct{ Deliveries []made }](operator.Do("POST", acme+"/events",
		`{"type": "invoice.paid", "payload": "`+inPayload+`", "callback_url": "`+echo.URL+`/done?token=`+h.newSecret("callback token")+`"}`, "Idempotency-Key", "once").Want(202))
	for _, d := range event.Deliveries {
		testenv.Eventually(h.t, "an attempt", func() bool { return strings.Contains(operator.Get(acme+"/deliveries/"+d.ID).Body, `"att_`) })
	}
	if found := h.search(fmt.Sprint(echo.Requests())); !slices.Contains(found, "header value") || !slices.Contains(found, "Basic credentials") {
		h.t.Errorf("the receiver had only %q to repeat", found)
	}
	return endpointID
}

// logUsersIn uses a link of each kind, and leaves another of each unused.
func (h *secretSearch) logUsersIn(operator *site.Client, box *mailbox.Mailbox) (owner *site.Client) {
	owner, first := h.visitor(), h.newSecret("first password")
	operator.Do("POST", acme+"/users", `{"email": "owner@example.com", "name": "Owner", "role": "owner", "password": "`+first+`"}`).Want(201)
	owner.Post("/login", url.Values{"email": {"owner@example.com"}, "password": {h.newSecret("mistyped password")}}).Want(401)
	h.session("owner", logInAt(owner, "/login", "owner@example.com", first))
	h.session("renewed", owner.Post("/me/password", url.Values{"present_password": {first}, "password": {h.newSecret("second password")}}))
	key := h.keep("account key", owner.Post("/a/acme/settings/keys", url.Values{"name": {"CI"}}).Want(200).Text("#shown-once"))
	h.visitor().WithKey(key).Get(acme + "/events").Want(200)

	mails := 0
	mailed := func(name string, by *site.Client, path, email string) string {
		by.Post(path, url.Values{"email": {email}, "role": {"member"}})
		mails++
		return h.link(name, by.PathIn(box.Wait(mails)[mails-1].Text))
	}
	const invite, portal = "/a/acme/settings/invitations", `{"email": "cy@example.com", "role": "member"}`
	h.session("invited", h.visitor().Use(mailed("invitation", owner, invite, "ann@example.com"), "name", "Ann", "password", h.newSecret("invited password")))
	h.session("reset", h.visitor().Use(mailed("reset link", h.visitor(), "/forgot", "ann@example.com"), "password", h.newSecret("reset password")))
	h.session("linked", h.visitor().Use(h.link("portal link", operator.PortalLink("acme", portal))))

	mailed("unused invitation", owner, invite, "bo@example.com")
	mailed("unused reset link", h.visitor(), "/forgot", "ann@example.com")
	h.link("unused portal link", operator.PortalLink("acme", portal))
	box.Refuse(550)
	h.link("copied invitation", owner.PathIn(owner.Post(invite, url.Values{"email": {"di@example.com"}, "role": {"member"}}).Text("#shown-once")))
	return owner
}

// crawl follows every link within the site. Links that differ only in the
// values of their filters count as one.
func (h *secretSearch) crawl(c *site.Client) map[string]string {
	pages, seen := map[string]string{}, map[string]bool{}
	for queue := []string{"/a/acme", "/staff"}; len(queue) > 0; queue = queue[1:] {
		link := testenv.URL(h.t, queue[0])
		shape := fmt.Sprint(link.Path, link.Query().Get("focus"), slices.Sorted(maps.Keys(link.Query())))
		if link.Host != "" || !strings.HasPrefix(link.Path, "/") || seen[shape] {
			continue
		}
		page := c.Get(link.RequestURI())
		if page.Status >= 400 {
			h.t.Errorf("staff are offered a link that fails: %s", page)
		}
		seen[shape], pages[link.RequestURI()] = true, fmt.Sprint(page.Header, page.Body)
		for _, a := range page.Find("a[href]").EachIter() {
			queue = append(queue, a.AttrOr("href", ""))
		}
	}
	return pages
}

// dump gives every value of every table, with bytea as its bytes.
func (h *secretSearch) dump(databaseURL string) string {
	ctx := h.t.Context()
	conn := testenv.Session(h.t, databaseURL)
	rows, _ := conn.Query(ctx, "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'") // rows holds the error
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	testenv.Must(h.t, err)
	var all strings.Builder
	for _, table := range tables {
		rows, _ = conn.Query(ctx, "SELECT * FROM "+pgx.Identifier{table}.Sanitize())
		values, err := pgx.CollectRows(rows, pgx.CollectableRow.Values)
		testenv.Must(h.t, err)
		fmt.Fprintf(&all, "%s\n", values) // %s prints a []byte as it is, at any depth
	}
	return all.String()
}

// search names the secrets that a text holds, plain or in a usual encoding.
func (h *secretSearch) search(text string) (found []string) {
	text += html.UnescapeString(text)
	for name, secret := range h.secrets {
		forms := []string{secret, url.QueryEscape(secret), hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret))}
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) }) {
			found = append(found, name)
		}
	}
	return found
}

func (h *secretSearch) wantNone(where, text string, controls ...string) {
	h.t.Helper()
	if found := h.search(text); len(found) > 0 {
		h.t.Errorf("%s holds %q", where, found)
	}
	for _, control := range controls {
		if !strings.Contains(text, control) {
			h.t.Errorf("%s lacks %s, so a secret could be missed too", where, control)
		}
	}
}
