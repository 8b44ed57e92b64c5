package api_test

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestBadCredentialsAndTransformsNameTheirCauseAndStoreNothing(t *testing.T) {
	s, ca := newScene(t), receiver.NewAuthority(t)
	certificate, key := receiver.AsPEM(t, ca.Issue(t, "acme"))
	_, otherKey := receiver.AsPEM(t, ca.Issue(t, "other"))
	oauth2 := func(url string) object { return object{"token_url": url, "client_id": "a", "client_secret": "hunter2"} }
	good := oauth2("https://auth.example.com/token")
	path := acme + "/endpoints/" + s.addEndpoint(object{"url": s.receiver.URL}).ID
	for cause, fields := range map[string]object{
		"tls.ca: is not PEM":                      {"tls": object{"ca": "hunter2"}},
		"tls.ca: is cut short":                    {"tls": object{"ca": certificate[:200]}},
		"tls.ca: is damaged":                      {"tls": object{"ca": certificate[:60] + "!" + certificate[60:]}},
		"cannot be read":                          {"tls": object{"ca": certificate[:28] + certificate[28+65:]}},
		"of the type PRIVATE KEY, and needs":      {"tls": object{"client_certificate": key, "client_key": certificate}},
		"tls.client_key: is required":             {"tls": object{"client_certificate": certificate}},
		"tls.client_certificate: is required":     {"tls": object{"client_key": key}},
		"is not the key of the first":             {"tls": object{"client_certificate": certificate, "client_key": otherKey}},
		"passphrase":                              {"tls": object{"client_certificate": certificate, "client_key": strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE")}},
		"the limit is 16384":                      {"tls": object{"ca": strings.Repeat(certificate, 100)}},
		"10.0.0.5":                                {"oauth2": oauth2("https://10.0.0.5/token")},
		"2001:2::1":                               {"oauth2": oauth2("https://[2001:2::1]/token")},
		"oauth2.token_url: must start with":       {"oauth2": oauth2("auth.example.com/token")},
		"oauth2.client_secret: is required":       {"oauth2": object{"token_url": good["token_url"], "client_id": "a"}},
		"Authorization is already set by OAuth2":  {"oauth2": good, "headers": object{"Authorization": "x"}},
		"credentials in the endpoint's URL":       {"oauth2": good, "url": "https://a:hunter2@example.com"},
		"transform: line 1, column 7":             {"transform": `{"a": amount}`},
		"the transform ends too soon":             {"transform": `{"a": 1`},
		"cannot be used together with the format": {"transform": "payload", "format": "slack"},
		"slack, teams, discord, cloudevents":      {"format": "xml"},
		"write # as %23":                          {"url": "http://deploy:2468#hunter2@example.com/"},
		"set the legacy signature's key to text":  {"secret": "whsec_hunter2 is not base64"},
	} {
		body, err := json.Marshal(fields)
		s.Must(err)
		s.refuses(cause, 422, cause, func() site.Response { return s.API.Do("PATCH", path, string(body)) })
	}
}

func TestCredentialsAreWriteOnlyAndSurviveAChangeOfKey(t *testing.T) {
	s := newScene(t)
	certificate, key := receiver.AsPEM(t, receiver.NewAuthority(t).Issue(t, "acme"))
	id := s.addEndpoint(object{
		"url": s.receiver.URL, "tls": object{"client_certificate": certificate, "client_key": key},
		"oauth2": object{"token_url": "https://auth.example.com/token", "client_id": "a", "client_secret": "hunter2", "audience": "hooks"},
	}).ID
	shown := site.JSON[object](s.API.Get(acme + "/endpoints/" + id))
	back, err := json.Marshal(object{"oauth2": shown["oauth2"], "tls": shown["tls"]})
	if s.Must(err); strings.Count(string(back), "****") != 2 || strings.Contains(string(back), "hunter2") || strings.Contains(string(back), "PRIVATE") {
		t.Errorf("the API shows %s", back)
	}
	s.API.Do("PATCH", acme+"/endpoints/"+id, string(back)).Want(200)

	const newKey = "another-secret-key-of-a-test-installation"
	both, err := seal.New(newKey)
	s.Must(err)
	both.Other = s.Box
	_, err = endpoint.Reseal(t.Context(), s.DB, both)
	s.Must(err)
	only, err := seal.New(newKey)
	s.Must(err)
	row, err := s.DB.GetEndpoint(t.Context(), store.GetEndpointParams{AccountID: "acme", ID: id})
	s.Must(err)
	set, err := endpoint.OpenCredentials(only, id, row.OAuth2Sealed, row.TLSSealed, row.AWSSealed)
	if s.Must(err); set.OAuth2.ClientSecret != "hunter2" || set.TLS.ClientKey != key || s.Count("audit_log WHERE detail LIKE 'New %'") != 0 {
		t.Errorf("got %v and %v", set.OAuth2, set.TLS)
	}
	s.API.Do("DELETE", acme+"/endpoints/"+id, "").Want(204)
	if s.Count("endpoints WHERE oauth2_sealed IS NULL AND tls_sealed IS NULL") != 1 {
		t.Error("a deleted endpoint kept its credentials")
	}
}

func TestLegacySignatureCanBeKeyedWithTheSecretsText(t *testing.T) {
	s := newControlScene(t)
	id := s.addEndpoint(object{"url": s.receiver.URL, "legacy_signature": object{"header": "X-Old", "key": " Text "}}).ID
	for _, secret := range []string{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "whsec_not-base64-at-all!"} {
		// A request from before the key existed leaves it as it is.
		s.API.Do("PATCH", acme+"/endpoints/"+id, `{"secret": "`+secret+`", "legacy_signature": {"header": "X-Old"}}`).Want(200)
		got, mac := s.next(), hmac.New(sha256.New, []byte(secret))
		if mac.Write(got.Body); got.Header.Get("X-Old") != hex.EncodeToString(mac.Sum(nil)) {
			t.Errorf("%s does not verify %v", secret, got.Header)
		}
	}
}

func TestWildcardMayFollowASlashOrAColon(t *testing.T) {
	s := newScene(t)
	s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"orders/*", "user:*"}})
	for name, want := range map[string]int{"orders/create": 1, "User:created": 1, "orders.create": 0, "users:created": 0, "orders": 0} {
		if got := len(s.publish(name, "1").Deliveries); got != want {
			t.Errorf("%s has %d deliveries", name, got)
		}
	}
}

func TestGzipBodyIsHeldToTheLimitOnceUnpacked(t *testing.T) {
	s := newScene(t)
	post := func(path, body string, cut int) site.Response {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = io.WriteString(w, body)
		s.Must(w.Close())
		return s.API.Do("POST", acme+path, packed.String()[:packed.Len()-cut], "Content-Encoding", "GZIP")
	}
	event := func(bytes int) string { return `{"type": "a", "payload": "` + strings.Repeat("x", bytes-2) + `"}` }
	post("/endpoints", `{"url": "`+s.receiver.URL+`"}`, 0).Want(201)
	s.refuses("one byte over", 413, "payload", func() site.Response { return post("/events", event(1<<20+1), 0) })
	s.refuses("far over", 413, "payload", func() site.Response { return post("/events", event(4<<20), 0) })
	s.refuses("cut short", 400, "does not unpack", func() site.Response { return post("/events", event(10), 4) })
	s.refuses("brotli", 400, "send it as gzip", func() site.Response { return s.API.Do("POST", acme+"/events", "\x1b\xff", "Content-Encoding", "br") })
	s.StartWorker()
	if post("/events", event(1<<20), 0).Want(202); len(s.receiver.Wait(1)[0].Body) != 1<<20 {
		t.Error("the payload did not arrive whole")
	}
}

func TestAHundredPollsWaitForTheNextEventAndBlockNothing(t *testing.T) {
	s := newScene(t)
	hook := s.addEndpoint(object{"url": s.receiver.URL}).ID
	s.publish("old", "1")
	now := site.JSON[feedJSON](s.API.Get(acme + "/feed?from=now&wait=1").Want(200))
	if len(now.Data) != 0 {
		t.Errorf("from now, the feed has %v", now.Data)
	}
	var polls sync.WaitGroup
	var answered atomic.Int64
	for range 100 {
		polls.Go(func() {
			s.API.Get(acme + "/feed?wait=600&cursor=" + now.NextCursor).WantBody(`"type":"new","payload":{"z":1,  "a":1.10}`)
			answered.Add(1)
		})
	}
	awaitPolls := func(n int) {
		testenv.Eventually(t, "the polls to wait", func() bool { return waitingPolls(t) >= n || answered.Load() > 0 })
	}
	awaitPolls(100)
	s.API.Do("POST", acme+"/endpoints/"+hook+"/test", "").Want(202)

	// One query serves every poll. So once another account's is answered, the test event has been seen too.
	other := s.Account("other")
	var witness sync.WaitGroup
	witness.Go(func() { s.API.Get(base + "/accounts/other/feed?wait=600") })
	awaitPolls(101)
	s.Publish(other, "seen", "1")
	witness.Wait()
	awaitPolls(100)
	if s.API.Get(acme + "/events").Want(200); answered.Load() != 0 {
		t.Errorf("%d polls were answered with no event", answered.Load())
	}
	s.publish("new", `{"z":1,  "a":1.10}`)
	polls.Wait()
}

// waitingPolls counts the requests that wait for an event. The server runs in this
// process and does not publish that number, so it is read from the goroutines' stacks.
func waitingPolls(t *testing.T) int {
	var stacks strings.Builder
	testenv.Must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
	return strings.Count(stacks.String(), "history.(*FeedWatch).Wait(")
}
