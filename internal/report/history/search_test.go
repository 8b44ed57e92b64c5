package history_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/report/history"
)

func TestSearchIgnoresCaseEscapesAndSpacing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		payload, typed string
		found          bool
	}{
		{`{"order":10482}`, " 10482 ", true},
		{`{"order":10483}`, "10482", false},
		{`{"order":10482}`, `"order": 10482`, true},
		{"{\r\n  \"order\" : 10482,\n  \"a\": 1\n}", `{"order":10482,"a"`, true},
		{`"Ann  Lee"`, "ann lee", true},
		{`"Ann Lee"`, "annlee", false},
		{`[1, 2]`, "12", false},
		{`"ZOË"`, "zoë", true},
		{`"Zo\u00CB"`, "zoë", true},
		{`"Zoë"`, `zo\u00eb`, true},
		{`"Zoe\u0308"`, "Zoë", true},
		{`"\ud83d\ude00 \u6771\u4eac"`, "😀 東京", true},
		{`"https:\/\/example.com\/a"`, "https://example.com/a", true},
		{`"one\ntwo"`, "one two", true},
		{`"say \"hi\""`, `say "hi"`, true},
		{`"\\u0041"`, "a", false},
		{`"CORP\\tom"`, `CORP\tom`, true},
		{`"CORP\\tom"`, `CORP\\tom`, true},
		{`"a\u0000b \ud83d c"`, "c", true},
		{`"abc"`, "a%", false},
		{`"abc"`, "a.c", false},
		{`"abc"`, `\n`, false},
		{`"abc"`, "", true},
	} {
		search, err := history.NewSearch(c.typed)
		if err != nil || search.Finds(history.Event{Payload: []byte(c.payload)}) != c.found {
			t.Errorf("%s in %s: want %v (%v)", c.typed, c.payload, c.found, err)
		}
	}
}

func TestSearchFindsWhatPeopleType(t *testing.T) {
	t.Parallel()
	event := history.Event{
		ID: "evt_01JABCDEFGHJKMNPQRSTVWXYZ0", Type: "Invoice.paid", IdempotencyKey: new("Charge-77/1"), Subject: new("usr_81442"),
		Payload: []byte(`{"id": 10482, "line": 7, "name": "Ann O'Lee", "email": "ann@example.com", "ref": "INV-2027"}`),
	}
	for found, texts := range map[bool][]string{
		true: {
			"#10482", "order 10482", "Order #10482.", "order no. 10482", "order#10482", "order_id=10482", "order: 10482", "№10482",
			`"10482"`, "“order 10482”", "'10482',", "`10482`", "(10482)", "10482…", "line 7", "invoice INV-2027", `"ann o'lee"`,
			"<ann@example.com>", "customer ann@example.com", "invoice.paid", "INVOICE.*", "invoice paid", "invoice.paid 10482",
			"evt_01j", "evt_01JABCDEFG…", "01jabcdefgh", "charge-77", `"id": 10482`,
			"[10482]", "{10482}", `["INV-2027"]`, "[order=10482]", `order_id="10482"`, "id=[INV-2027]", "usr_81442", "[evt_01JABCDEFGHJKMNPQRSTVWXYZ0]",
			"[2026-12-31 10:00:01] [req-7f3a9] [10482] failed with 500", `2026-12-31T10:00:01Z WARN no such order "INV-2027"`,
			`{"level":"error","pid":9911,"msg":"no order \"10482\""}`, "ERROR order 10482 failed at 2026-12-31 10:00:01, try 3",
		},
		false: {
			"#10483", "order 10483", "order 7", "10482 10483", "invoice.sent 10482", "o'lee ann", "evt_01K", "01J", "#", `"line": 10482`,
			"[10483]", "[10482, 7]", `"name": "INV-2027"`, "[2026-12-31 10:00:01] [10483] line 7 failed", `invoice.sent "10482"`,
		},
	} {
		for _, typed := range texts {
			if search, err := history.NewSearch(typed); err != nil || search.Finds(event) != found {
				t.Errorf("%s, read as %q: want %v (%v)", typed, search.Terms, found, err)
			}
		}
	}
}
