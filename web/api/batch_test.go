package api_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type batchResult struct {
	Status int
	Event  *receiptJSON
	Detail string
}

func batchOf(events ...string) string { return `{"events": [` + strings.Join(events, ",\r\n") + `]}` }

func postBatch(client *site.Client, events ...string) []batchResult {
	return site.JSON[struct{ Results []batchResult }](client.Do("POST", base+"/events/batch", batchOf(events...)).Want(200)).Results
}

func TestBatchStoresJustTheGoodEventsAndItsRepeatStoresNothing(t *testing.T) {
	s := newScene(t)
	secret := s.addEndpoint(object{"url": s.receiver.URL, "ordered": true}).Secret
	const exact = `{"z":12345678901234567890,  "a":1.10}`
	cases := []struct {
		event  string
		status int
		detail string
	}{
		{`{"account": "acme", "type": "a", "payload": ` + exact + `, "idempotency_key": "k1"}`, 202, ""},
		{`{"account": " acme ", "type": "a", "payload": ` + exact + `, "idempotency_key": " k1"}`, 202, ""},
		{`{"account": "acme", "type": "b", "payload": 1, "idempotency_key": "k1"}`, 409, "from a different request"},
		{`{"account": "absent", "type": "a", "payload": 1}`, 404, `account "absent"`},
		{`{"account": "a\u0000", "type": "a", "payload": 1}`, 404, "account"},
		{`{"type": "a", "payload": 1}`, 422, "account: is required"},
		{`{"account": "acme", "payload": 1}`, 422, "type: is required"},
		{`{"account": "acme", "type": "a"}`, 422, "payload: is required"},
		{`{"account": "acme", "type": 7, "payload": 1}`, 400, "number"},
		{`{"account": "acme", "type": "a", "payload": 1, "paylod": 2}`, 400, "paylod"},
		{`{"account": "acme", "type": "a", "payload": 1, "payload": 2}`, 400, "twice"},
		{`7`, 400, "number"},
		{`{"account": "acme", "type": "a", "payload": ` + nested(201) + `}`, 422, "200 deep"},
		{`{"account": "acme", "type": "a", "payload": ` + text(rig.MaxPayloadBytes+1) + `}`, 413, "payload"},
		{`{"account": "acme", "type": "a", "payload": null, "webhook_id": "msg_1", "idempotency_key": "k2"}`, 202, ""},
		{`{"account": "acme", "type": "a", "payload": 3, "webhook_id": "msg_1"}`, 409, "webhook_id"},
	}
	var events []string
	for _, c := range cases {
		events = append(events, c.event)
	}
	first := postBatch(s.API, events...)
	var again []batchResult
	s.StoresNothing("a repeated batch", func() { again = postBatch(s.API, events...) })
	for i, c := range cases {
		if got := first[i]; got.Status != c.status || !strings.Contains(got.Detail, c.detail) || (got.Event != nil) != (c.status == 202) {
			t.Errorf("%.90s got %+v, want %d %q", c.event, got, c.status, c.detail)
		} else if again[i].Status != got.Status || got.Event != nil && again[i].Event.ID != got.Event.ID {
			t.Errorf("%.90s got %+v, and then %+v", c.event, got, again[i])
		}
	}
	if stored := s.Count("events"); stored != 2 || first[0].Event.ID != first[1].Event.ID {
		t.Errorf("%d events are stored, and the repeat is %s of %s", stored, first[1].Event.ID, first[0].Event.ID)
	}
	s.StartWorker()
	got := s.receiver.Wait(2)
	site.WantSigned(t, got[0], secret, exact)
	site.WantSigned(t, got[1], secret, "null")
}

func TestBatchPastItsLimitsIsRefusedWhole(t *testing.T) {
	s := newScene(t)
	const one = `{"account": "acme", "type": "a", "payload": 1}`
	for name, c := range map[string]struct {
		body    string
		headers []string
		status  int
		cause   string
	}{
		"1,001 events": {batchOf(slices.Repeat([]string{one}, 1001)...), nil, 413, "more than 1000"},
		"over 8 MiB":   {batchOf(text(8 << 20)), nil, 413, "split it"},
		"no list":      {`{"events": {}}`, nil, 422, "must be a list"},
		"a bare list":  {"[" + one + "]", nil, 400, "array"},
		"cut short":    {batchOf(one)[:30], nil, 400, "ends too soon"},
		"one key":      {batchOf(one), []string{"Idempotency-Key", "k"}, 422, "each event"},
	} {
		s.refuses(name, c.status, c.cause, func() site.Response { return s.API.Do("POST", base+"/events/batch", c.body, c.headers...) })
	}
	if got := s.API.Do("POST", base+"/events/batch", "\ufeff"+batchOf()).Want(200); strings.TrimSpace(got.Body) != `{"results":[]}` {
		t.Error(got)
	}
}

// The accounts differ in what makes a group leave an event over: filters, a wide fan-out, and many events.
func TestFullBatchSentTwiceAtOnceIsStoredOnceAndInOrder(t *testing.T) {
	s := newScene(t)
	accounts := []string{"acme", "acme", "acme", "acme", "acme"}
	for i := range 20 {
		scope := s.Account(fmt.Sprint("light-", i))
		s.Endpoint(scope, s.receiver.URL, endpoint.Fields{Filter: new("payload > 500"), EventTypes: &[]string{"t1"}})
		accounts = append(accounts, scope.Account())
	}
	for range 70 {
		s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{EventTypes: &[]string{"t0"}})
	}
	events := make([]string, 1000)
	for i := range events {
		events[i] = fmt.Sprintf(`{"account": %q, "type": "t%d", "payload": %d, "idempotency_key": "k%[3]d"}`, accounts[i%len(accounts)], i%7, i)
	}
	var answers [2][]batchResult
	var both sync.WaitGroup
	for i := range answers {
		both.Go(func() { answers[i] = postBatch(s.API, events...) })
	}
	both.Wait()
	for i := range events {
		if a, b := answers[0][i], answers[1][i]; a.Status != 202 || b.Status != 202 || a.Event.ID != b.Event.ID {
			t.Fatalf("event %d got %+v and %+v", i, a, b)
		}
	}
	disordered := s.Count(`(SELECT substr(idempotency_key, 2)::int AS n, lag(substr(idempotency_key, 2)::int) OVER (PARTITION BY account_id ORDER BY sequence) AS before FROM events) e WHERE n < before`)
	if stored := s.Count("events"); stored != len(events) || disordered > 0 {
		t.Errorf("%d events are stored, %d out of order", stored, disordered)
	}
}

func TestLimitedKeyIsCheckedForEachEventOfABatch(t *testing.T) {
	s := newScene(t)
	s.Account("test-1")
	_, key, err := apikey.CreateLimited(t.Context(), s.DB, auth.CommandLine(), "tests", auth.Limit{Only: auth.Publish, Prefix: "test-"})
	s.Must(err)
	got := postBatch(s.API.WithKey(key), `{"account": "acme", "type": "a", "payload": 1}`, `{"account": "test-1", "type": "a", "payload": 1}`)
	if got[0].Status != 404 || got[1].Status != 202 || s.Count("events WHERE account_id = 'acme'") != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestWebhookIDIsSentInPlaceOfOursAndIsUniqueInItsAccount(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	s.Account("other")
	secret := s.addEndpoint(object{"url": s.receiver.URL}).Secret
	const body = `{"type": "a", "payload": 1, "webhook_id": " msg_2LJ.x "}`
	first := site.JSON[object](s.API.Do("POST", acme+"/events", body, "Idempotency-Key", "k").Want(202))
	got := s.receiver.Wait(1)[0]
	site.WantSigned(t, got, secret, "1")
	if got.Header.Get("webhook-id") != "msg_2LJ.x" || first["webhook_id"] != "msg_2LJ.x" {
		t.Errorf("%v came with %v", first, got.Header)
	}
	for _, path := range []string{"/events", "/feed"} {
		s.API.Get(acme + path).WantBody(`"webhook_id":"msg_2LJ.x"`)
	}
	s.API.Do("POST", acme+"/events", body, "Idempotency-Key", "k").Want(202)
	s.API.Do("POST", acme+"/events", body).Want(409)
	s.API.Do("POST", acme+"/events", `{"type": "a", "payload": 1}`, "Idempotency-Key", "k").Want(409)
	s.API.Do("POST", acme+"/events", `{"type": "a", "payload": 1, "webhook_id": "zoë"}`).Want(422)
	s.API.Do("POST", base+"/accounts/other/events", body).Want(202)
	s.WantCount(1, "events WHERE account_id = 'acme'")
}

func TestEndpointWithChannelsGetsOnlyEventsThatHaveOneOfThem(t *testing.T) {
	s := newScene(t)
	names := map[string]string{}
	for name, channels := range map[string][]string{"all": nil, "red": {" red "}, "both": {"red", "blue"}} {
		names[s.addEndpoint(object{"url": s.receiver.URL, "channels": channels}).ID] = name
	}
	for channels, want := range map[string]string{`[]`: "all", `null`: "all", `["red"]`: "all both red", `["RED"]`: "all", `["blue", "green"]`: "all both"} {
		var got []string
		for _, d := range site.JSON[receiptJSON](s.API.Do("POST", acme+"/events", `{"type": "a", "payload": 1, "channels": `+channels+`}`).Want(202)).Deliveries {
			got = append(got, names[d.EndpointID])
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s went to %q, want %s", channels, got, want)
		}
	}
	s.API.Get(acme + "/events").WantBody(`"channels":["blue","green"]`)
	if got := s.API.Get(acme + "/events?q=Green"); strings.Count(got.Body, `"channels":`) != 1 {
		t.Error(got)
	}
	for _, mistyped := range []string{`"red,blue"`, `"red; blue"`, `"\"red\""`, `"re*"`} {
		s.API.Do("POST", acme+"/events", `{"type": "a", "payload": 1, "channels": [`+mistyped+`]}`).Want(422)
		s.API.Do("POST", acme+"/endpoints", `{"url": "`+s.receiver.URL+`", "channels": [`+mistyped+`]}`).Want(422)
	}
}

func TestEndpointKeepsItsExternalIDAndMetadataUntilTheyAreNamed(t *testing.T) {
	s := newScene(t)
	path := acme + "/endpoints/" + s.addEndpoint(object{"url": s.receiver.URL, "external_id": "crm", "metadata": object{"team": "billing"}}).ID
	s.API.Do("PATCH", path, `{"description": "CRM"}`).Want(200).WantBody(`"external_id":"crm","metadata":{"team":"billing"}`)
	second := `{"url": "` + s.receiver.URL + `", "external_id": "crm"}`
	s.refuses("a second endpoint with the id", 409, "external_id", func() site.Response { return s.API.Do("POST", acme+"/endpoints", second) })
	s.API.Do("PATCH", path, `{"metadata": null}`).Want(200).WantBody(`"metadata":{}`)
	s.API.Do("DELETE", path, "").Want(204)
	s.API.Do("POST", acme+"/endpoints", second).Want(201)
}
