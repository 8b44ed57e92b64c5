package api_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestReceiverGetsThePayloadsExactBytes(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	secret := s.addEndpoint(object{"url": s.receiver.URL}).Secret
	for i, payload := range []string{
		`{"id": 12345678901234567890, "amount": 1.10}`,
		`{"z":1,  "a":2}`,
		`{"name":"Zoë 東京 😀"}`,
		`{"name":"Zo\u00eb \u6771\u4eac \ud83d\ude00"}`,
		`{"twice":1,"twice":2,"nul":"\u0000","half":"\ud83d","html":"<&>","huge":1e999}`,
		`[1,2]`, `"text"`, `null`, `false`, `-0`, `""`,
		nested(200), `"\"` + strings.Repeat("[", 300) + `"`, text(rig.MaxPayloadBytes),
	} {
		receipt := s.publish("invoice.paid", payload)
		got := s.receiver.Wait(i + 1)[i]

		site.WantSigned(t, got, secret, payload)
		if h := got.Header; h.Get("webhook-id") != receipt.ID || h.Get("webhook-event-type") != "invoice.paid" || h.Get("content-type") != "application/json" {
			t.Errorf("%s came with %v", receipt.ID, h)
		}
	}
}

func TestPublishOfUnknownLengthIsDelivered(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	secret, payload := s.addEndpoint(object{"url": s.receiver.URL}).Secret, text(100_000)
	s.API.Stream("POST", acme+"/events", io.MultiReader(strings.NewReader(event(payload)))).Want(202)
	site.WantSigned(t, s.receiver.Wait(1)[0], secret, payload)
}

func TestEventIsReadBackWithItsOwnDigitsAndOrder(t *testing.T) {
	s := newScene(t)
	const payload = `{"z":12345678901234567890,"a":1.10,"html":"<&>"}`
	for _, path := range []string{"/events/" + s.publish("a", payload).ID, "/events"} {
		s.API.Get(acme + path).WantBody(`"payload":` + payload)
	}
}

func TestRequestSavedByAnEditorIsDeliveredUnchanged(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	secret := s.addEndpoint(object{"url": s.receiver.URL}).Secret
	for i, c := range []struct{ before, payload, after, contentType string }{
		{"\ufeff" + `{"type":"a","payload":`, `"Zoë"`, "}", "application/json; charset=utf-8"},
		{"{\r\n  \"type\": \"a\",\r\n  \"payload\": ", "{\r\n    \"name\": \"Zoë\"\r\n  }", "\r\n}\r\n", "text/plain"},
		{"\n{\n\t\"payload\" :\t", "[\n\t\t1,\n\t\t2\n\t]", " ,\n\t\"type\": \"a\"\n}\n\n", "application/x-www-form-urlencoded"},
	} {
		s.API.Do("POST", acme+"/events", c.before+c.payload+c.after, "Content-Type", c.contentType).Want(202)
		site.WantSigned(t, s.receiver.Wait(i + 1)[i], secret, c.payload)
	}
	if name := site.JSON[object](s.API.Do("PUT", acme, "\ufeff{\r\n\"name\": \"Zoë\"\r\n}\r\n").Want(200))["name"]; name != "Zoë" {
		t.Errorf("the account is named %q", name)
	}
}

func TestRequestThatIsNotUTF8IsRefusedWithThatCause(t *testing.T) {
	s := newScene(t)
	in16 := func(order binary.AppendByteOrder, text string) string {
		var encoded []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			encoded = order.AppendUint16(encoded, unit)
		}
		return string(encoded)
	}
	for request, body := range map[string]string{"POST " + acme + "/events": event(`"Zoe"`), "PUT " + acme: `{"name": "Zoe"}`} {
		s.refusesAll([]refusal{
			{"Latin-1", request, strings.Replace(body, "Zoe", "Zo\xeb", 1), 400, "save the request as UTF-8"},
			{"UTF-16LE", request, in16(binary.LittleEndian, "\ufeff"+body), 400, "save the request as UTF-8"},
			{"UTF-16BE", request, in16(binary.BigEndian, "\ufeff"+body), 400, "save the request as UTF-8"},
			{"UTF-16 without a byte-order mark", request, in16(binary.LittleEndian, body), 400, "save the request as UTF-8"},
		})
	}
}

func TestURLIsCalledAsItWasTyped(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	address := testenv.URL(t, s.receiver.URL)
	for _, name := range []string{"example.com", "my_host.example.com", "xn--bcher-kva.example.com"} {
		s.DNS.Set(name, address.Hostname())
	}
	for i, c := range []struct{ typed, uri string }{
		{" http://example.com:PORT/hook ", "/hook"},
		{"http://example.com:PORT/hook\n", "/hook"},
		{"HTTP://Example.com:PORT/Hook", "/Hook"},
		{"http://my_host.example.com:PORT", "/"},
		{"http://bücher.example.com:PORT/hook", "/hook"},
		{"http://[::ffff:127.0.0.1]:PORT/hook", "/hook"},
		{"http://127.0.0.1:PORT/a%2Fb//c?z=1&a=%7e+#part", "/a%2Fb//c?z=1&a=%7e+"},
	} {
		only := fmt.Sprint("type", i)
		s.addEndpoint(object{"url": strings.Replace(c.typed, "PORT", address.Port(), 1), "event_types": []string{only}})
		s.publish(only, "1")
		if got := s.receiver.Wait(i + 1)[i].URI; got != c.uri {
			t.Errorf("%q was called as %s", c.typed, got)
		}
	}
}

func TestURLIsStoredTrimmedAndMasked(t *testing.T) {
	s := newScene(t)
	for typed, want := range map[string]string{
		" https://example.com/hook \n":           "https://example.com/hook", //nolint:gocritic // the spaces are the point
		"HTTPS://Example.com/Hook":               "https://Example.com/Hook",
		"https://[2001:db8::1]:8443/hook":        "https://[2001:db8::1]:8443/hook",
		"https://example.com/hook?token=hunter2": "https://example.com/hook?token=****",
	} {
		if got := s.addEndpoint(object{"url": typed}).URL; got != want {
			t.Errorf("%q is shown as %q", typed, got)
		}
	}
}

func TestEventGoesToTheEndpointsThatSubscribe(t *testing.T) {
	s := newScene(t)
	all := s.addEndpoint(object{"url": s.receiver.URL}).ID
	family := s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"invoice.*"}}).ID
	exact := s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"invoice.paid"}}).ID
	s.Endpoint(s.Account("other"), s.receiver.URL)
	for eventType, want := range map[string][]string{"invoice.paid": {all, family, exact}, "invoice.item.added": {all, family}, "invoices": {all}} {
		var got []string
		for _, d := range s.publish(eventType, "1").Deliveries {
			got = append(got, d.EndpointID)
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s went to %v, want %v", eventType, got, want)
		}
	}
}

func TestIdempotencyKeyRepeatsTheFirstAnswerAndRefusesAnotherRequest(t *testing.T) {
	s := newScene(t)
	s.Account("other")
	for _, c := range []struct {
		path, body, another string
		status              int
	}{
		{"/endpoints", `{"url": "` + s.receiver.URL + `"}`, `{"url": "` + s.receiver.URL + `/another"}`, 201},
		{"/events", event("1"), event("2"), 202},
	} {
		post := func(account, body string) site.Response {
			return s.API.Do("POST", account+c.path, body, "Idempotency-Key", "key-1")
		}
		first := post(acme, c.body).Want(c.status)
		s.StoresNothing("a repeat", func() {
			if again := post(acme, c.body).Want(c.status); again.Body != first.Body {
				t.Errorf("%s, and then %s", first, again)
			}
		})
		s.refuses("another request", 409, "Idempotency-Key", func() site.Response { return post(acme, c.another) })
		if elsewhere := post(base+"/accounts/other", c.body).Want(c.status); site.JSON[object](elsewhere)["id"] == site.JSON[object](first)["id"] {
			t.Errorf("one account's key answered in another: %s", elsewhere)
		}
	}
}

func TestPublishWithAFieldTwiceIsRefused(t *testing.T) {
	s := newScene(t)
	for _, body := range []string{`{"type": "a", "payload": 1, "Payload": 2}`, `{"type": "a", "payload": null, "type": "b"}`} {
		s.refuses(body, 400, "a field twice", func() site.Response { return s.API.Do("POST", acme+"/events", body) })
	}
}
