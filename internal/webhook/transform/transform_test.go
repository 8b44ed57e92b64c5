package transform_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/waybill-project/waybill/internal/testenv/seed"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

const invoice = `{"id": 12345678901234567890123, "amount": 1.10, "n": 7, "customer": {"name": "Zoë <b>", "vip": true}, "lines": [{"sku": "a"},  {"sku": "b"}]}`

func apply(t testing.TB, how transform.Transform, payload string) transform.Body {
	t.Helper()
	body, err := how.Apply(context.Background(), transform.Event{
		AccountID: "acme", ID: "evt_1", Type: "invoice.paid", CreatedAt: time.Date(2027, 1, 4, 11, 0, 0, 500_000_000, time.FixedZone("", 3600)), Payload: []byte(payload),
	})
	if err != nil {
		t.Fatal(err)
	}
	return body
}

// Past attempts' bodies are made again for their pages, so these must never change.
func TestBodiesKeepTheirBytes(t *testing.T) {
	const summary = `id: 12345678901234567890123\namount: 1.10\nn: 7\ncustomer.name: Zoë <b>\ncustomer.vip: true\nlines: [{\"sku\": \"a\"}, {\"sku\": \"b\"}]`
	for how, want := range map[transform.Transform]string{
		{}:                      invoice,
		{Expression: `payload`}: invoice,
		{Expression: `{"z": id, "a": [type, created_at, null, 1.5, duration("90s"), b"hi"]}`}: `{"a":["invoice.paid","2027-01-04T10:00:00.5Z",null,1.5,"90s","aGk="],"z":"evt_1"}`,
		{Expression: `{"text": "Paid by " + payload.customer.name, "who": payload.customer}`}: `{"text":"Paid by Zoë <b>","who":{"name": "Zoë <b>", "vip": true}}`,
		{Expression: `payload.lines.map(l, l.sku) + [payload.n, payload.amount]`}:             `["a","b",7,1.1]`,
		{Expression: `payload.map(key, key) + {"q": 1, "c": 2, "m": 3}.map(key, key)`}:        `["amount","customer","id","lines","n","c","m","q"]`,
		{Format: transform.CloudEvents}: `{"specversion":"1.0","id":"evt_1","source":"/accounts/acme","type":"invoice.paid","time":"2027-01-04T10:00:00.5Z",` +
			`"datacontenttype":"application/json","data":` + invoice + `}`,
		{Format: transform.Slack}: `{"text":"invoice.paid","mrkdwn":false,"unfurl_links":false,"unfurl_media":false,"blocks":[` +
			`{"type":"header","text":{"type":"plain_text","text":"invoice.paid","emoji":false}},` +
			`{"type":"section","text":{"type":"plain_text","text":"` + strings.Replace(summary, "<b>", "&lt;b&gt;", 1) + `","emoji":false}},` +
			`{"type":"context","elements":[{"type":"plain_text","text":"evt_1 · 4 Jan 2027 10:00:00 UTC","emoji":false}]}]}`,
		{Format: transform.Discord}: "{\"content\":\"```text" + `\ninvoice.paid\nevt_1 · 4 Jan 2027 10:00:00 UTC\n\n` + summary + `\n` + "```" + `","allowed_mentions":{"parse":[]},"flags":4}`,
	} {
		if got := apply(t, how, invoice); string(got.Bytes) != want {
			t.Errorf("%v gives %s%s\nwant %s", how, got.Bytes, got.Error, want)
		}
	}
	const teams = `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive","content":` +
		`{"$schema":"http://adaptivecards.io/schemas/adaptive-card.json","type":"AdaptiveCard","version":"1.2","body":[` +
		`{"type":"RichTextBlock","spacing":"none","inlines":[{"type":"TextRun","text":"invoice.paid","weight":"bolder","size":"medium"}]},` +
		`{"type":"RichTextBlock","spacing":"small","inlines":[{"type":"TextRun","text":"a: [x](https://example.com)"}]},` +
		`{"type":"RichTextBlock","spacing":"small","inlines":[{"type":"TextRun","text":"evt_1 · 4 Jan 2027 10:00:00 UTC","isSubtle":true,"size":"small"}]}]}}]}`
	if got := apply(t, transform.Transform{Format: transform.Teams}, `{"a": "[x](https://example.com)"}`); string(got.Bytes) != teams {
		t.Errorf("got %s", got.Bytes)
	}
}

func TestChatMessagesKeepTheirLimitsAndLetNoTextOut(t *testing.T) {
	piece := rapid.SampledFrom([]string{"<!channel>", "@everyone", "```", "&", "😀", "\x00", "\"", "\n", "<https://example.com|x>", "\u2028", " ", "a"})
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(t, "pieces"), ""), rapid.SampledFrom([]int{1, 40, 2000}).Draw(t, "times"))
	})
	units := func(s string) int { return len(utf16.Encode([]rune(s))) }
	seed.Check(t, func(rt *rapid.T) {
		payload, _ := json.Marshal(rapid.MapOfN(text, text, 0, 40).Draw(rt, "payload"))
		var slack struct {
			Blocks []struct{ Text struct{ Text string } }
		}
		_ = json.Unmarshal(apply(t, transform.Transform{Format: transform.Slack}, string(payload)).Bytes, &slack)
		if got := slack.Blocks[1].Text.Text; got == "" || units(got) > 3000 || strings.ContainsAny(got, "<>") {
			rt.Errorf("Slack gets %q", got)
		}
		var discord struct{ Content string }
		_ = json.Unmarshal(apply(t, transform.Transform{Format: transform.Discord}, string(payload)).Bytes, &discord)
		if got := discord.Content; units(got) > 2000 || strings.Count(got, "`") != 6 || !strings.HasSuffix(got, "\n```") {
			rt.Errorf("Discord gets %q", got)
		}
		if got := apply(t, transform.Transform{Format: transform.Teams}, string(payload)).Bytes; len(got) > 28_000 || !json.Valid(got) {
			rt.Errorf("Teams gets %d bytes: %s", len(got), got)
		}
	})
}

func TestEveryFormatTakesAnyPayload(t *testing.T) {
	for _, payload := range []string{`null`, `""`, `" "`, `[]`, `{}`, `0`, `{"": {"": {}}}`, `"` + strings.Repeat("é", 500_000) + `"`, strings.Repeat(`{"a":`, 5000) + "1" + strings.Repeat("}", 5000)} {
		for _, format := range transform.Formats {
			if got := apply(t, transform.Transform{Format: format}, payload).Bytes; !json.Valid(got) || bytes.Contains(got, []byte(`"text":""`)) || len(got) > transform.MaxBodyBytes(len(payload)) {
				t.Errorf("%s of %.20s is %.400s", format, payload, got)
			}
		}
	}
}

func TestCostAndSizeAreBoundedAndAWholeMebibytePasses(t *testing.T) {
	large := "[" + strings.Repeat("1,", 500_000) + "1]"
	if got := apply(t, transform.Transform{Expression: `{"event": {"data": payload}}`}, large); len(got.Bytes) != len(large)+len(`{"event":{"data":}}`) {
		t.Errorf("got %d bytes: %s", len(got.Bytes), got.Error)
	}
	for expression, cause := range map[string]string{
		`[payload, payload, payload]`:       "past its limit",
		`payload.map(a, payload.map(b, b))`: "cost limit",
		`payload.map(a, payload)`:           "cost limit",
		`payload.missing`:                   "line 1",
		`{1: 2}`:                            "JSON needs text",
		`[1.0 / 0.0]`:                       "not finite",
		`type(1)`:                           "JSON cannot write",
	} {
		if got := apply(t, transform.Transform{Expression: expression}, large); got.Bytes != nil || !strings.Contains(got.Error, cause) {
			t.Errorf("%s gives %.40s %q, want %q", expression, got.Bytes, got.Error, cause)
		}
	}
}
