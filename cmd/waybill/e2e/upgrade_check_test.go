package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/release"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type pageJSON[T any] struct {
	Data       []T
	NextCursor string `json:"next_cursor"`
}

// savedAnswer is the body that a GET returned.
type savedAnswer struct{ path, body string }

// readPages gets a path and, if it is a list, every later page.
func readPages(c *site.Client, path string, each func(path string, answer site.Response)) {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	for next := path; ; {
		answer := c.Get(next).Want(200)
		each(next, answer)
		// The feed always has a cursor, so it ends at an empty page.
		page := site.JSON[pageJSON[json.RawMessage]](answer)
		if page.NextCursor == "" || len(page.Data) == 0 {
			return
		}
		next = path + separator + "cursor=" + url.QueryEscape(page.NextCursor)
	}
}

func listAll[T any](c *site.Client, path string) (items []T) {
	readPages(c, path, func(_ string, answer site.Response) { items = append(items, site.JSON[pageJSON[T]](answer).Data...) })
	return items
}

// snapshot is a set of API answers. The paths of later pages hold the cursors
// that were issued when it was taken.
type snapshot []savedAnswer

func takeSnapshot(c *site.Client, paths ...string) (s snapshot) {
	for _, path := range paths {
		readPages(c, path, func(path string, answer site.Response) { s = append(s, savedAnswer{path, answer.Body}) })
	}
	return s
}

func (s snapshot) wantSame(t *testing.T, c *site.Client) {
	t.Helper()
	for _, saved := range s {
		wantSameValues(t, "GET "+saved.path, saved.body, c.Get(saved.path).Want(200).Body)
	}
}

// A finding's sentences are for people. They may be reworded, and some say how long ago a thing was.
var rewordedFinding = regexp.MustCompile(`^\S*\.(finding|findings\[\d+\])\.message was `)

func wantSameValues(t *testing.T, request, released, today string) {
	t.Helper()
	for _, change := range release.ChangedValues(json.RawMessage(released), json.RawMessage(today)) {
		if !rewordedFinding.MatchString(change) {
			t.Errorf("%s: %s", request, change)
		}
	}
}

func (a *filledAccount) wantRepeatsToGiveTheFirstResults() {
	for _, r := range a.idempotent {
		again := a.web.operator.Do("POST", r.path, r.body, "Idempotency-Key", r.key).Want(r.first.Status)
		wantSameValues(a.t, "POST "+r.path+" under the key "+r.key, r.first.Body, again.Body)
		// The same key with another event type is still refused.
		different := strings.NewReplacer(`"unused"`, `"other"`, `"type": "`, `"type": "other.`).Replace(r.body)
		a.web.operator.Do("POST", r.path, different, "Idempotency-Key", r.key).Want(409)
	}
	if again := a.web.version.command(a.importFile, "admin", "import", "-"); again != a.imported || strings.Count(again, "\tep_") != 3 {
		a.t.Errorf("the import printed %q, and then %q", a.imported, again)
	}
	a.answers.wantSame(a.t, a.web.operator) // the repeats added nothing
}

func (a *filledAccount) wantLoginsAndKeysToWork() {
	// Reading a secret is logged, so the log has grown since.
	entries := a.activityEntries()
	if oldest := entries[max(len(entries)-len(a.activity), 0):]; len(oldest) == 0 || !slices.Equal(oldest, a.activity) {
		a.t.Errorf("the activity log had the entries %v, and has %v", a.activity, entries)
	}
	portal := "/a/" + a.id
	for _, list := range []string{"/endpoints", "/events", "/deliveries"} {
		for _, item := range listAll[struct{ ID string }](a.web.operator, a.path+list) {
			a.web.visitor().Do("GET", portal+list+"/"+item.ID, "", "Cookie", a.userCookie).Want(200)
		}
	}
	a.web.visitor().Do("GET", "/staff/team", "", "Cookie", a.staffCookie).Want(200)
	logInAt(a.web.visitor(), "/login", a.email("viewer"), rig.Password)
	logInAt(a.web.visitor(), "/staff/login", a.email("staff"), rig.Password)

	entered := a.web.visitor().Use(a.unusedLink)
	if entered.Follow().Want(200); entered.Location() != portal+"/deliveries" {
		a.t.Errorf("the portal link led to %s", entered.Location())
	}
	if page := a.web.visitor().Get(a.usedLink); page.Find(`main form[method=post]`).Length() > 0 {
		a.t.Errorf("a used portal link works again: %s", page)
	}

	a.web.visitor().WithKey(a.operatorKey).Get("/api/v1/accounts").Want(200)
	a.web.visitor().WithKey(a.accountKey).Get(a.path + "/events").Want(200)
	a.web.visitor().WithKey(a.accountKey).Get("/api/v1/accounts").Want(403)
	a.web.visitor().WithKey(a.revokedKey).Get(a.path + "/events").Want(401)
}

func (a *filledAccount) wantQueuedSendsDelivered(db *store.DB) {
	t := a.t
	// The retries, and the end of a Retry-After, are an hour away, so that the release could not send them.
	const bringForward = `WITH freed AS (UPDATE endpoints SET retry_after_until = NULL WHERE account_id = $1)
		UPDATE owed_sends SET due_at = now() WHERE account_id = $1 AND number > 1`
	testenv.Exec(t, db.Pool, bringForward, a.id)
	a.do("PATCH", a.paused.path, `{"status": "active"}`, 200)
	testenv.Eventually(t, "every queued send to be delivered", func() bool {
		return !slices.ContainsFunc(listAll[deliveryJSON](a.web.operator, a.path+"/deliveries"), func(d deliveryJSON) bool {
			return d.State == "held" || d.State == "pending" || d.State == "retrying"
		})
	})

	// wantRequests returns what a receiver got, which must be exactly these payloads.
	wantRequests := func(hook *rig.Receiver, secret string, payloads ...string) []rig.Request {
		t.Helper()
		requests := hook.Requests()
		if len(requests) != len(payloads) {
			t.Fatalf("a receiver got %d requests, want %q", len(requests), payloads)
		}
		for i, request := range requests {
			site.WantSigned(t, request, secret, payloads[i])
		}
		return requests
	}
	wantRequests(a.ordered.hook, a.ordered.Secret, "1", "2", "2", "3", "4")
	if retry := wantRequests(a.callback, a.callbackSecret, "9", "9")[1]; retry.URI != "/?token=of-the-callback" {
		t.Errorf("the callback went to %s", retry.URI)
	}
	if both := wantRequests(a.retrying.hook, a.retrying.Secret, "8", "8"); both[0].Header.Get("webhook-id") != both[1].Header.Get("webhook-id") {
		t.Error("a retry has another webhook-id than the release's attempt")
	}
	// While a rotation overlaps, both secrets sign, and the legacy signature uses the earlier one.
	for _, request := range wantRequests(a.paused.hook, a.paused.Secret, exactPayload, `{"amount": 101}`) {
		site.WantSigned(t, request, "whsec_"+base64.StdEncoding.EncodeToString([]byte(earlierSecret)), string(request.Body))
		sentAt := request.Header.Get("webhook-timestamp")
		mac := hmac.New(sha256.New, []byte(earlierSecret))
		mac.Write([]byte(sentAt + "." + string(request.Body)))
		for name, want := range map[string]string{
			"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:of-the-url")),
			"X-Key":         "of-the-header",
			"X-Team":        "billing",
			"X-Time":        sentAt,
			"X-Signature":   "t=" + sentAt + "," + base64.StdEncoding.EncodeToString(mac.Sum(nil)),
		} {
			if got := request.Header.Get(name); got != want {
				t.Errorf("a held send has %s: %q, want %q", name, got, want)
			}
		}
		if request.URI != "/in?token=of-the-query" {
			t.Errorf("a held send went to %s", request.URI)
		}
	}
}

// wantFeedToResume also shows that the release's filter still decides who gets an event.
func (a *filledAccount) wantFeedToResume() {
	filtered := site.JSON[receiptJSON](a.do("POST", "/events", `{"type": "paused", "payload": {"amount": 100}}`, 202))
	if len(filtered.Deliveries) > 0 {
		a.t.Error("an event that the endpoint's filter excludes has a delivery")
	}
	feed := a.get("/feed?cursor=" + url.QueryEscape(a.feedCursor))
	if events := site.JSON[pageJSON[receiptJSON]](feed).Data; len(events) != 1 || events[0].ID != filtered.ID {
		a.t.Errorf("want the one new event %s, but %s", filtered.ID, feed)
	}
}
