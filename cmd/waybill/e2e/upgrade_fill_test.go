package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// filledAccount is an account that a release has given one of everything,
// through its API and its commands alone. Nothing in it changes by itself.
type filledAccount struct {
	t        *testing.T
	web      webProcess // the process that the account is reached through now
	id, path string

	answers    snapshot
	feedCursor string

	idempotent           []idempotentRequest
	importFile, imported string

	userCookie, staffCookie             string
	unusedLink, usedLink                string
	operatorKey, accountKey, revokedKey string
	activity                            []string

	// These have sends in the queue.
	paused, retrying, ordered testEndpoint
	callback                  *rig.Receiver
	callbackSecret            string
}

type testEndpoint struct {
	endpointJSON
	path string
	hook *rig.Receiver
}

type receiptJSON struct {
	ID         string
	Deliveries []struct{ ID string }
}

type idempotentRequest struct {
	path, key, body string
	first           site.Response
}

// exactPayload would change if anything parsed it and wrote it out again.
const exactPayload = `{"amount": 12345678901234567890.10,  "note": "caf\u00e9 <é>"}`

const earlierSecret = "the secret of an earlier sender"

// everySetting is the settings that both the API and an import take.
const everySetting = `"description": "Billing <é>", "secret": "` + earlierSecret + `", "retry_policy": "fixed",
	"max_in_flight": 3, "rate_limit_per_second": 100, "ordered": true, "filter": "payload.amount > 100",
	"headers": {"X-Team": "billing", "X-Key": "of-the-header"},
	"legacy_signature": {"header": "X-Signature", "prefix": "t={timestamp},", "encoding": "base64", "content": "timestamp.body", "timestamp_header": "X-Time"}`

func fillAccount(web webProcess, id string) *filledAccount {
	a := &filledAccount{t: web.version.t, web: web, id: id, path: "/api/v1/accounts/" + id}
	web.operator.Do("PUT", a.path, `{"name": "Café `+id+`", "alert_emails": ["alerts@example.com"]}`).Want(201)
	a.addPoliciesAndEventTypes()
	a.addFinishedDeliveries()
	a.addQueuedSends()
	a.addIdempotentRequests()
	a.addLoginsAndKeys()

	a.answers = takeSnapshot(web.operator, a.paths()...)
	a.feedCursor = site.JSON[pageJSON[receiptJSON]](a.get("/feed?limit=250")).NextCursor
	a.activity = a.activityEntries()
	return a
}

func (a *filledAccount) get(path string) site.Response {
	a.t.Helper()
	return a.web.operator.Get(a.path + path).Want(200)
}

func (a *filledAccount) do(method, path, body string, status int) site.Response {
	a.t.Helper()
	return a.web.operator.Do(method, a.path+path, body).Want(status)
}

// addEndpoint subscribes a receiver to one event type, with credentials in its URL.
func (a *filledAccount) addEndpoint(eventType string, hook *rig.Receiver, settings string) testEndpoint {
	a.t.Helper()
	target := strings.Replace(hook.URL, "//", "//ann:of-the-url@", 1) + "/in?token=of-the-query"
	made := site.JSON[endpointJSON](a.do("POST", "/endpoints", fmt.Sprintf(`{"url": %q, "event_types": [%q], %s}`, target, eventType, settings), 201))
	return testEndpoint{made, "/endpoints/" + made.ID, hook}
}

// publish sends an event that has one destination, and waits for the delivery to reach a state.
func (a *filledAccount) publish(eventType, payload, state string) (deliveryPath string) {
	a.t.Helper()
	return a.awaitReceipt(a.do("POST", "/events", fmt.Sprintf(`{"type": %q, "payload": %s}`, eventType, payload), 202), state)
}

func (a *filledAccount) awaitReceipt(answer site.Response, state string) (deliveryPath string) {
	a.t.Helper()
	receipt := site.JSON[receiptJSON](answer)
	if len(receipt.Deliveries) != 1 {
		a.t.Fatalf("want one delivery, but %s", answer)
	}
	deliveryPath = "/deliveries/" + receipt.Deliveries[0].ID
	a.awaitState(deliveryPath, state)
	return deliveryPath
}

// awaitState waits for a delivery or a recovery to reach a state.
func (a *filledAccount) awaitState(path, state string) {
	a.t.Helper()
	testenv.Eventually(a.t, a.path+path+" to be "+state, func() bool { return site.JSON[struct{ State string }](a.get(path)).State == state })
}

// policy gives the setting that chooses one of the account's two retry policies.
func (a *filledAccount) policy(name string) string {
	return fmt.Sprintf(`"retry_policy": "%s-%s"`, a.id, name)
}

func (a *filledAccount) addPoliciesAndEventTypes() {
	put := func(path, body string) { a.web.operator.Do("PUT", "/api/v1"+path, body).Want(201) }
	put("/retry-policies/"+a.id+"-brief", `{"delays_seconds": [0.05], "max_attempts": 2, "honor_retry_after": false, "timeout_seconds": 20}`)
	put("/retry-policies/"+a.id+"-hourly", `{"delays_seconds": [3600, 7200], "max_attempts": 4, "jitter": 0.1, "max_gap_seconds": 9000}`)
	put("/event-types/"+a.id+".callback", `{"description": "A job ended", "example": {"job": 7}, `+a.policy("hourly")+`}`)
}

func (a *filledAccount) addFinishedDeliveries() {
	healthy := a.addEndpoint("healthy.*", rig.NewReceiver(a.t), a.policy("brief"))
	a.publish("healthy.paid", exactPayload, "delivered")
	a.awaitReceipt(a.do("POST", healthy.path+"/test", "", 202), "delivered")

	// Of four failed deliveries one is replayed, two are recovered and one stays failed.
	repaired := a.addEndpoint("repaired.*", rig.NewReceiver(a.t, rig.Status(302, "Location", "/moved"), rig.Status(500)), a.policy("brief"))
	replayed := a.publish("repaired.replayed", "1", "failed")
	a.publish("repaired.recovered", "2", "failed")
	a.publish("repaired.recovered", "3", "failed")
	a.publish("repaired.left", "4", "failed")
	repaired.hook.Script()
	a.do("POST", replayed+"/replay", "", 202)
	a.awaitState(replayed, "delivered")
	recovery := a.do("POST", repaired.path+"/recover", `{"since": "2020-01-01", "event_types": ["repaired.recovered"], "per_second": 200}`, 202)
	a.awaitState("/recoveries/"+site.JSON[struct{ ID string }](recovery).ID, "finished")

	a.do("POST", "/endpoints", `{"url": "http://`+receiver.Refusing(a.t)+`", "event_types": ["refused"], `+a.policy("brief")+`}`, 201)
	a.publish("refused", "5", "failed")

	disabled := a.addEndpoint("disabled", rig.NewReceiver(a.t), a.policy("brief"))
	a.do("PATCH", disabled.path, `{"status": "disabled"}`, 200)
	a.publish("disabled", "6", "skipped")

	deleted := a.addEndpoint("deleted", rig.NewReceiver(a.t), a.policy("brief"))
	a.publish("deleted", "7", "delivered")
	a.do("DELETE", deleted.path, "", 204)

	a.do("POST", "/events", `{"type": "unsubscribed", "payload": null}`, 202)
}

func (a *filledAccount) addQueuedSends() {
	a.paused = a.addEndpoint("paused", rig.NewReceiver(a.t), everySetting)
	a.paused.Secret = site.JSON[endpointJSON](a.do("POST", a.paused.path+"/rotate-secret", `{"overlap_seconds": 7200}`, 200)).Secret
	a.do("PATCH", a.paused.path, `{"status": "paused"}`, 200)
	a.publish("paused", exactPayload, "held")
	a.publish("paused", `{"amount": 101}`, "held")

	overloaded := rig.NewReceiver(a.t, func(w http.ResponseWriter, r *http.Request) {
		rig.Status(503, "Retry-After", "5000")(w, r)
		fmt.Fprint(w, "come back later")
	}, rig.Status(200))
	a.retrying = a.addEndpoint("retrying", overloaded, `"capture_response_bytes": 64, `+a.policy("hourly"))
	a.publish("retrying", "8", "retrying")

	// The first is skipped through the API. The second then fails too, and blocks the other two.
	a.ordered = a.addEndpoint("ordered", rig.NewReceiver(a.t, rig.Status(500), rig.Status(500), rig.Status(200)), `"ordered": true, `+a.policy("hourly"))
	a.do("POST", a.publish("ordered", "1", "retrying")+"/skip", "", 200)
	a.publish("ordered", "2", "retrying")
	a.publish("ordered", "3", "pending")
	a.publish("ordered", "4", "pending")
}

func (a *filledAccount) addIdempotentRequests() {
	send := func(path, key, body string, status int) site.Response {
		first := a.web.operator.Do("POST", a.path+path, body, "Idempotency-Key", key).Want(status)
		a.idempotent = append(a.idempotent, idempotentRequest{a.path + path, key, body, first})
		return first
	}
	a.awaitReceipt(send("/events", "plain", `{"type": "healthy.paid", "payload": `+exactPayload+`}`, 202), "delivered")

	a.callback = rig.NewReceiver(a.t, rig.Status(500), rig.Status(200))
	a.awaitReceipt(send("/events", "with a callback", `{"type": "`+a.id+`.callback", "payload": 9, "callback_url": "`+a.callback.URL+`/?token=of-the-callback"}`, 202), "retrying")
	a.callbackSecret = site.JSON[endpointJSON](a.get("/callback-secret")).Secret

	// No event has this type, and none follows, so the health in the first answers stays true.
	unused := `"url": "` + rig.NewReceiver(a.t).URL + `/?a=1&b=2", "event_types": ["unused"]`
	send("/endpoints", "few settings", `{`+unused+`}`, 201)
	send("/endpoints", "every setting", `{`+unused+`, "capture_response_bytes": 64, `+everySetting+`}`, 201)
	send("/endpoints", "null settings", `{`+unused+`, "description": null, "headers": null, "rate_limit_per_second": null, "legacy_signature": null}`, 201)

	a.importFile = fmt.Sprintf(`{"id": "1", "account": %[1]q, %[2]s}
		{"id": "2", "account": %[1]q, %[2]s, "status": "paused", %[3]s}
		{"id": "3", "account": "%[1]s-imported", "account_name": "Imported", %[2]s}`, a.id, unused, strings.ReplaceAll(everySetting, "\n", ""))
	a.imported = a.web.version.command(a.importFile, "admin", "import", "-")
}

func (a *filledAccount) email(name string) string { return name + "@" + a.id + ".example.com" }

func (a *filledAccount) addLoginsAndKeys() {
	sessionCookie := func(page, name string) string {
		cookie, _, _ := strings.Cut(logInAt(a.web.visitor(), page, a.email(name), rig.Password).Header.Get("Set-Cookie"), ";")
		return cookie
	}
	for _, role := range []string{"owner", "member", "viewer"} {
		a.do("POST", "/users", fmt.Sprintf(`{"email": %q, "name": "Ann", "role": %q, "password": %q}`, a.email(role), role, rig.Password), 201)
	}
	a.userCookie = sessionCookie("/login", "owner")
	a.web.version.command(rig.Password, "admin", "create-staff", "--email", a.email("staff"), "--name", "Sam", "--role", "admin")
	a.staffCookie = sessionCookie("/staff/login", "staff")

	portalLink := func() string {
		return a.web.operator.PortalLink(a.id, fmt.Sprintf(`{"email": %q, "role": "member", "expires_in_seconds": 3600, "next": "/a/%s/deliveries"}`, a.email("linked"), a.id))
	}
	a.unusedLink, a.usedLink = portalLink(), portalLink()
	a.web.visitor().Use(a.usedLink).Follow().Want(200)

	type keyJSON struct{ ID, Key string }
	a.operatorKey = strings.TrimSpace(a.web.version.command("", "admin", "create-key", "--name", a.id))
	a.accountKey = site.JSON[keyJSON](a.do("POST", "/keys", `{"name": "CI"}`, 201)).Key
	revoked := site.JSON[keyJSON](a.do("POST", "/keys", `{"name": "Leaked"}`, 201))
	a.revokedKey = revoked.Key
	a.do("DELETE", "/keys/"+revoked.ID, "", 204)
}

// paths lists what the API can be asked about the account.
func (a *filledAccount) paths() []string {
	paths := []string{
		a.path, a.path + "-imported", a.path + "-imported/endpoints", a.path + "/callback-secret",
		"/api/v1/retry-policies/" + a.id + "-brief", "/api/v1/retry-policies/" + a.id + "-hourly", "/api/v1/event-types/" + a.id + ".callback",
	}
	for _, list := range []string{
		"users?limit=2", "keys", "endpoints?limit=4", "recoveries", "feed?limit=5",
		"events?limit=5", "events?type=ordered", "events?q=AMOUNT", "events?since=2020-01-01&until=2999-01-01",
		"deliveries?limit=5", "deliveries?endpoint_id=" + a.ordered.ID, "deliveries?event_type=paused", "deliveries?cause=500", "deliveries?cause=connect",
	} {
		paths = append(paths, a.path+"/"+list)
	}
	for _, state := range []string{"delivered", "held", "pending", "retrying", "failed", "skipped"} {
		paths = append(paths, a.path+"/deliveries?state="+state)
	}
	for _, list := range []string{"/endpoints", "/events", "/deliveries", "/recoveries"} {
		for _, item := range listAll[struct{ ID string }](a.web.operator, a.path+list) {
			paths = append(paths, a.path+list+"/"+item.ID)
			if list == "/endpoints" {
				paths = append(paths, a.path+list+"/"+item.ID+"/secret")
			}
		}
	}
	return paths
}

// activityEntries lists the ids in the activity log, newest first, through the owner's session.
func (a *filledAccount) activityEntries() (ids []string) {
	a.t.Helper()
	for path := "/a/" + a.id + "/activity"; path != ""; {
		page := a.web.visitor().Do("GET", path, "", "Cookie", a.userCookie).Want(200)
		for _, entry := range page.Find("[data-entry]").EachIter() {
			ids = append(ids, entry.AttrOr("data-key", ""))
		}
		path = page.Find("a[rel=next]").AttrOr("href", "")
	}
	return ids
}
