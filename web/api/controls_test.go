package api_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// newControlScene is a scene with two workers running.
func newControlScene(t *testing.T) scene {
	s := newScene(t)
	s.StartWorker()
	s.StartWorker()
	return s
}

// next publishes an event, and returns its request.
func (s scene) next() rig.Request {
	s.t.Helper()
	n := len(s.receiver.Requests())
	s.publish("invoice.paid", `{"n": 1}`)
	return s.receiver.Wait(n + 1)[n]
}

func TestFilterChoosesEventsAndNeverFailsAPublish(t *testing.T) {
	s := newControlScene(t)
	e := s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"invoice.*"}, "filter": " payload.amount > 100 "})
	sent := map[string]int{`{"amount": 101}`: 1, `{"amount": 100.5}`: 1, `{"amount": 100}`: 0, `{"amount": "many"}`: 0, `{}`: 0, `null`: 0, `[1]`: 0}
	for payload, want := range sent {
		if got := len(s.publish("invoice.paid", payload).Deliveries); got != want {
			t.Errorf("%s has %d deliveries", payload, got)
		}
	}
	s.publish("order.created", `{"amount": 500}`)
	s.WaitIdle()
	if n := len(s.receiver.Requests()); n != 2 {
		t.Errorf("the receiver got %d requests", n)
	}

	tried := s.API.Do("POST", acme+"/filter-trials", `{"filter": "payload.amount >= 100", "event_types": ["invoice.*"]}`).Want(200)
	if strings.Count(tried.Body, `"matches":true`) != 3 || strings.Count(tried.Body, `"error":"`) != 4 {
		t.Error(tried)
	}
	s.API.Do("PATCH", acme+"/endpoints/"+e.ID, `{"filter": null}`).Want(200)
	s.next()
}

func TestCustomHeadersAreSentAndNeverShownAgain(t *testing.T) {
	s := newControlScene(t)
	path := acme + "/endpoints/" + s.addEndpoint(object{"url": s.receiver.URL, "headers": object{"authorization": " Bearer hunter2 ", "X-Team": "a"}}).ID
	if got := s.next().Header; got.Get("Authorization") != "Bearer hunter2" || got.Get("X-Team") != "a" {
		t.Errorf("the receiver got %v", got)
	}
	changed := s.API.Do("PATCH", path, `{"headers": {"Authorization": "****", "X-Region": "eu"}}`).Want(200)
	if got := s.next().Header; got.Get("Authorization") != "Bearer hunter2" || got.Get("X-Team") != "" || got.Get("X-Region") != "eu" {
		t.Errorf("after an edit, the receiver got %v", got)
	}
	changed.WantBody(`"headers":{"Authorization":"****","X-Region":"****"}`)
	s.API.Do("PATCH", path, `{"headers": null}`).Want(200)
	if got := s.next().Header; got.Get("Authorization") != "" {
		t.Errorf("with none, the receiver got %v", got)
	}
}

func TestLegacySignatureMatchesWhatOlderSendersSent(t *testing.T) {
	s := newControlScene(t)
	const secret = "a plain secret of old"
	path := acme + "/endpoints/" + s.addEndpoint(object{"url": s.receiver.URL, "secret": secret}).ID
	digest := func(text string) []byte {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	s.API.Do("PATCH", path, `{"legacy_signature": {"header": "X-Old", "prefix": "HMAC ", "encoding": "Base64", "content": "body"}}`).Want(200)
	r := s.next()
	if got := r.Header.Get("X-Old"); got != "HMAC "+base64.StdEncoding.EncodeToString(digest(string(r.Body))) {
		t.Errorf("got %q", got)
	}
	site.WantSigned(t, r, "whsec_"+base64.StdEncoding.EncodeToString([]byte(secret)), `{"n": 1}`)

	s.API.Do("PATCH", path, `{"legacy_signature": {"header": "X-Old", "prefix": "t={timestamp},v1=", "content": "timestamp.body", "timestamp_header": "X-At"}}`).Want(200)
	s.API.Do("POST", path+"/rotate-secret", "").Want(200) // an untouched receiver keeps working through the overlap
	r = s.next()
	at := r.Header.Get("webhook-timestamp")
	if got := r.Header.Get("X-Old"); got != "t="+at+",v1="+hex.EncodeToString(digest(at+"."+string(r.Body))) || r.Header.Get("X-At") != at {
		t.Errorf("got %v", r.Header)
	}
	s.API.Do("PATCH", path, `{"legacy_signature": null}`).Want(200)
	if got := s.next().Header.Get("X-Old"); got != "" {
		t.Errorf("with none, got %q", got)
	}
}

func TestInputPastEachLimitIsRefusedByName(t *testing.T) {
	s := newScene(t)
	id := s.addEndpoint(object{"url": "http://user:hunter2@127.0.0.1:1/"}).ID
	many := object{}
	for n := range 21 {
		many[fmt.Sprint("X-", n)] = "v"
	}
	long := func(n int) string { return strings.Repeat("a", n) }
	for cause, fields := range map[string]object{
		"the limit is 20":                           {"headers": many},
		"limit of 8 KiB":                            {"headers": object{"A": long(4096), "B": long(4096)}},
		"Webhook-Signature is set by the sender":    {"headers": object{"Webhook-Signature": "x"}},
		"CONNECTION is set by the sender":           {"headers": object{"CONNECTION": "close"}},
		"already set by the credentials in the URL": {"headers": object{"Authorization": "hunter2"}},
		"already set by another":                    {"headers": object{"X-A": "1", "x-a": "2"}},
		"must be one line":                          {"headers": object{"X-A": "hunter2\r\nX-B: 1"}},
		"a header's name":                           {"headers": object{"X hunter2": "1"}},
		"no saved value":                            {"headers": object{"X-New": "****"}},
		"Content-Type is set by the sender":         {"legacy_signature": object{"header": "Content-Type"}},
		"hex, base64":                               {"legacy_signature": object{"header": "X-Old", "encoding": "rot13"}},
		"between 1 and 10000":                       {"rate_limit_per_second": 10001},
		"between 1 and 256":                         {"max_in_flight": 257},
		"and 1024":                                  {"capture_response_bytes": 1025},
		"the limit is 2,048":                        {"url": "https://example.com/" + long(2029)},
		"the limit is 255":                          {"event_types": []string{long(256)}},
		"filter: ":                                  {"filter": "payload.amount >"},
		"2048":                                      {"filter": "type == '" + long(2048) + "'"},
	} {
		body, err := json.Marshal(fields)
		s.Must(err)
		s.refuses(cause, 422, cause, func() site.Response { return s.API.Do("PATCH", acme+"/endpoints/"+id, string(body)) })
	}
	rotate := func(body string) site.Response { return s.API.Do("POST", acme+"/endpoints/"+id+"/rotate-secret", body) }
	s.refuses("a long overlap", 422, "30 days", func() site.Response { return rotate(`{"overlap_seconds": 2592001}`) })
	for range 4 {
		rotate("{}").Want(200)
	}
	s.refuses("a fifth overlap", 409, "which is the limit", func() site.Response { return rotate("{}") })
}
