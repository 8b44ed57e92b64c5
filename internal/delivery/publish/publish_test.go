package publish_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func event(eventType, payload, key string) publish.Event {
	return publish.Event{Type: eventType, Payload: []byte(payload), IdempotencyKey: key}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestEventGoesToEachSubscribedEndpointOfItsAccount(t *testing.T) {
	r, scope := rig.Acme(t)
	url := rig.NewReceiver(t).URL
	r.Endpoint(r.Account("other"), url)
	names := map[string]string{}
	for name, types := range map[string][]string{
		"all": nil, "invoices": {"invoice.*"}, "paid": {"invoice.paid", "order.paid"}, "twice": {"invoice.*", "invoice.paid"},
	} {
		names[r.Endpoint(scope, url, endpoint.Fields{EventTypes: &types}).ID] = name
	}
	for eventType, want := range map[string][]string{
		"invoice.paid":       {"all", "invoices", "paid", "twice"},
		"Invoice.Line.Added": {"all", "invoices", "twice"},
		"order.paid":         {"all", "paid"},
		"invoices.paid":      {"all"},
	} {
		receipt := r.Publish(scope, eventType, "1")
		var got []string
		for _, d := range receipt.Deliveries {
			got = append(got, names[d.EndpointID])
		}
		slices.Sort(got)
		if owed := r.Count("owed_sends WHERE event_id = $1", receipt.ID); !slices.Equal(got, want) || owed != len(want) {
			t.Errorf("%s went to %q with %d sends owed, want %q", eventType, got, owed, want)
		}
	}
}

func TestSwitchDecidesWhatAnEndpointIsOwedAndWhetherItIsWoken(t *testing.T) {
	r, scope := rig.Acme(t)
	url := rig.NewReceiver(t).URL
	ids := map[endpoint.Status]string{}
	for _, status := range []endpoint.Status{endpoint.Active, endpoint.Paused, endpoint.Disabled, endpoint.Deleted} {
		ids[status] = r.Endpoint(scope, url).ID
		r.SetStatus(scope, ids[status], status)
	}
	var woken []string
	publisher := publish.New(publish.Config{
		DB: r.DB, DefaultPolicy: rig.DefaultPolicy, MaxPayloadBytes: 1, Wake: func(ids ...string) { woken = ids },
	})
	receipt, err := publisher.Publish(r.Operator, "acme", event("a", "1", ""))
	r.Must(err)

	got := map[endpoint.Status]history.State{}
	for _, made := range receipt.Deliveries {
		d := r.Delivery(scope, made.ID)
		got[d.Destination.Status] = d.State
	}
	want := map[endpoint.Status]history.State{endpoint.Active: history.Pending, endpoint.Paused: history.Held, endpoint.Disabled: history.Skipped}
	if owed := r.Count("owed_sends"); !maps.Equal(got, want) || owed != 2 || !slices.Equal(woken, []string{ids[endpoint.Active]}) {
		t.Errorf("the deliveries are %v, %d sends are owed and %v were woken", got, owed, woken)
	}
}

func TestEventIsStoredByteForByteEvenWithNoEndpoint(t *testing.T) {
	r, scope := rig.Acme(t)
	for _, payload := range []string{
		"{\"z\":1.10,  \"a\":\"\\u0000 東京\"}\r\n", "null", nested(200),
		`"\"` + nested(201) + `"`, "[" + strings.Repeat("[],", 300) + "0]",
		`"` + strings.Repeat("x", rig.MaxPayloadBytes-2) + `"`,
	} {
		receipt := r.Publish(scope, " a ", payload)
		stored, err := history.GetEvent(t.Context(), r.DB, scope, receipt.ID)
		r.Must(err)
		if string(stored.Payload) != payload || stored.Type != "a" || !stored.CreatedAt.Equal(receipt.CreatedAt) {
			t.Errorf("%.40q was stored as %.40q, of type %q, at %s", payload, stored.Payload, stored.Type, stored.CreatedAt)
		}
	}
}

func TestBadEventIsRefusedWithItsCauseAndStoresNothing(t *testing.T) {
	r, _ := rig.Acme(t)
	for _, c := range []struct {
		op      auth.Operator
		account string
		event   publish.Event
		kind    fault.Kind
		cause   string
	}{
		{auth.Operator{}, "acme", event("a", "1", ""), fault.KindForbidden, "operator key"},
		{r.Operator, "absent", event("a", "1", ""), fault.KindNotFound, `account "absent"`},
		{r.Operator, "acme", event(" ", "1", ""), fault.KindInvalid, "type: is required"},
		{r.Operator, "acme", event("a", "", ""), fault.KindInvalid, "payload: is required"},
		{r.Operator, "acme", event("a", "1 2", ""), fault.KindInvalid, "payload: must be one JSON value"},
		{r.Operator, "acme", event("a", "\"\xe9\"", ""), fault.KindInvalid, "UTF-8"},
		{r.Operator, "acme", event("a", nested(201), ""), fault.KindInvalid, "200 deep"},
		{r.Operator, "acme", event("a", strings.Repeat("1", rig.MaxPayloadBytes+1), ""), fault.KindTooLarge, "limit is 1048576"},
		{r.Operator, "acme", event("a", "1", strings.Repeat("k", 256)), fault.KindInvalid, "Idempotency-Key"},
	} {
		if _, err := r.Publisher.Publish(c.op, c.account, c.event); !fault.Is(err, c.kind) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want a refusal that says %q", err, c.cause)
		}
	}
	if r.Count("events") != 0 {
		t.Error("a refused event was stored")
	}
}

func TestRepeatedKeyReturnsTheFirstReceiptAndAReusedOneIsRefused(t *testing.T) {
	r, scope := rig.Acme(t)
	url := rig.NewReceiver(t).URL
	r.Endpoint(scope, url)
	r.Endpoint(scope, url)
	first := r.PublishEvent("acme", event("a", "1", "key"))
	r.Endpoint(scope, url)

	if again, err := r.NewPublisher().Publish(r.Operator, "acme", event("a", "1", " key ")); err != nil || !reflect.DeepEqual(again, first) {
		t.Errorf("got %+v and %v, want %+v", again, err, first)
	}
	for _, other := range []publish.Event{event("b", "1", "key"), event("a", "1 ", "key")} {
		if _, err := r.Publisher.Publish(r.Operator, "acme", other); !fault.Is(err, fault.KindConflict) || !strings.Contains(err.Error(), first.ID) {
			t.Errorf("type %s with payload %q: got %v, want a conflict that names the first event", other.Type, other.Payload, err)
		}
	}
	if events, owed := r.Count("events"), r.Count("owed_sends"); events != 1 || owed != 2 {
		t.Errorf("there are %d events and %d owed sends, want 1 and 2", events, owed)
	}
}
