package filter

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

const invoice = `{"amount": 150, "rate": 1.10, "currency": "EUR", "note": null, "type": "card", "odd": "a\u0000\nb",
	"id": 9007199254740993, "big": 12345678901234567890, "huge": 1e999, "paid": true, "at": "2027-01-04T10:00:00Z",
	"first-name": "Zoë", "lines": [{"sku": "a-1", "n": 2}, {"sku": "b-2", "n": 0}]}`

func TestFiltersDecideByTypeAndPayload(t *testing.T) {
	e := NewEvent("invoice.paid", []byte(invoice))
	for _, expression := range []string{
		`payload.amount > 100`,
		`type == "invoice.paid" && payload.currency in ["EUR"]`,
		`type.startsWith("invoice.") && payload.type == "card" && type(payload.type) == string`,
		`payload.amount > 149.5 && payload.amount == 150.0 && payload.rate > 1 && payload.amount in [150.0] && size(type) > 1.5`,
		`payload.id == 9007199254740993 && payload.id != 9007199254740992`,
		`payload.big == 12345678901234567890u && payload.big != 12345678901234567891u && payload.huge > payload.big`,
		`payload.paid`,
		`payload.note == null && !has(payload.missing) && "note" in payload`,
		`payload.missing > 1 || payload["first" + "-name"] == "Zoë"`,
		`payload.lines.exists(type, type.n > 1) && payload.lines[size(payload.lines) - 1].n == 0`,
		`payload.lines.filter(l, l.n > 0).map(l, l.sku) == ["a-1"]`,
		`payload.lines.all(l, l.sku.matches("^[a-z]-\\d$")) && matches(type, "paid")`,
		`(payload.paid ? payload.lines[0] : {"n": payload.amount}).n + 1 == 3`,
		`timestamp(payload.at).getHours("+02:00") == 12`,
	} {
		for expression, want := range map[string]bool{expression: true, "!(" + expression + ")": false} {
			if stored, err := Check(" " + expression + "\r\n"); stored != expression || err != nil {
				t.Errorf("%s: stored as %q, %v", expression, stored, err)
			}
			if got, err := Matches(expression, e); got != want || err != nil {
				t.Errorf("%s: got %t, %v", expression, got, err)
			}
		}
	}
}

func TestAPayloadMayBeAnyJSONValue(t *testing.T) {
	for _, payload := range []string{`[1,2]`, `"text"`, `null`, `-7`, `false`, `{}`} {
		if got, err := Matches("payload == "+payload, NewEvent("a", []byte(payload))); !got {
			t.Errorf("%s: got %v", payload, err)
		}
	}
	if _, err := Matches("payload.a", NewEvent("a", []byte("{"))); err == nil || !strings.Contains(err.Error(), "not JSON") {
		t.Errorf("got %v", err)
	}
}

func TestAnEmptyFilterMatches(t *testing.T) {
	expression, refusal := Check(" \n")
	if got, err := Matches(expression, NewEvent("a", nil)); !got || refusal != nil {
		t.Errorf("got %v, %v", refusal, err)
	}
}

func readable(text string) bool {
	return len(text) <= 300 && input.Storable(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func TestARefusalSaysWhereAndWhy(t *testing.T) {
	for _, c := range [][2]string{
		{`type = "a"`, "line 1, column 6: compare with =="},
		{`type === "a"`, "compare with =="},
		{"\"é\" == type &&\n type == “a”", "line 2, column 10: this is a curly quote"},
		{`type == "a`, "column 9: this string is not closed"},
		{`payload.a AND payload.b`, "column 11: join conditions with &&"},
		{`payload.a & payload.b`, "join conditions with &&"},
		{`payload.amount >`, "ends too soon"},
		{`amount > 1`, "column 1: 'amount' is not known"},
		{`type > 1`, "'>' cannot be applied to '(string, int)'"},
		{`payload.id == 12345678901234567890`, "write u after it"},
		{`type`, "of type string, and must be true or false"},
		{`type.matches("(")`, "column 14: error parsing regexp"},
		{`type.matches(payload.a)`, "must be a quoted string"},
		{`type.matches("` + strings.Repeat("a{1000}", 3) + `")`, "size limit"},
		{`google.protobuf.BoolValue{value: true}`, "cannot build a message"},
		{strings.Repeat("(", 40) + "true" + strings.Repeat(")", 40), "more than 32 deep"},
		{strings.Repeat("a", MaxBytes+1), "the limit is 2048"},
		{"type == '\x00'", "NUL"},
	} {
		_, err := Check(c[0])
		if !fault.Is(err, fault.KindInvalid) || !strings.HasPrefix(err.Error(), "filter: ") || !strings.Contains(err.Error(), c[1]) || !readable(err.Error()) {
			t.Errorf("%.60s: got %v, want %s", c[0], err, c[1])
		}
	}
}

func TestAFailureIsOneShortStorableLine(t *testing.T) {
	e := NewEvent("a", []byte(invoice))
	for _, c := range [][2]string{
		{`payload.total > 1`, `line 1, column 8: there is no key "total"`},
		{`payload.currency > 1`, "column 18: a value has the wrong type"},
		{`payload.amount.matches("1")`, "wrong type"},
		{`payload.note`, "of type null, and must be true or false"},
		{`payload[payload.odd]`, `"a\x00\nb"`},
		{`timestamp(payload.at).getHours(payload.odd + "` + strings.Repeat("é", 200) + `") > 1`, "line 1"},
		{`payload.amount >`, "ends too soon"},
	} {
		if got, err := Matches(c[0], e); got || err == nil || !strings.Contains(err.Error(), c[1]) || !readable(err.Error()) {
			t.Errorf("%.60s: got %t, %v, want %s", c[0], got, err, c[1])
		}
	}
}

// large is about 1 MiB.
var large = sync.OnceValue(func() []byte {
	var keys strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&keys, `"k%d":1,`, i)
	}
	return fmt.Appendf(nil, `{"text":"%s","short":"%s","deep":[[%s0]],"keys":{%s"k":1},"lines":[%s{"n":2}]}`,
		strings.Repeat("a", 600_000), strings.Repeat("a", 500), strings.Repeat("0,", 150_000), &keys, strings.Repeat(`{"n":1},`, 5000))
})

var costly = map[string]string{
	"nested loops":  `payload.lines.all(a, payload.lines.all(b, payload.lines.all(c, true)))`,
	"nested maps":   `payload.keys.all(a, payload.keys.all(b, payload.keys.exists(c, true)))`,
	"errors":        `payload.deep[0].exists(a, a.b || a.c || a.d) || true`,
	"regex":         `payload.text.matches("(a?){400}b")`,
	"regex in loop": `payload.lines.exists(a, payload.short.matches("(a?){100}b"))`,
	"concatenation": `size(` + strings.Repeat("payload.text + ", 25) + `"") > 0`,
	"doubled text":  `size([type]` + strings.Repeat(".map(s, s+s+s+s+s+s+s+s)", 12) + `) > 0`,
	"doubled lists": `size([[1]]` + strings.Repeat(".map(s, [s,s,s,s,s,s,s,s])", 12) + `) > 0`,
	"deep equality": `payload.lines.all(a, payload.deep == payload.deep)`,
	"membership":    `payload.lines.exists(a, 1 in payload.deep[0])`,
	"search":        `payload.lines.exists(a, payload.text.contains(payload.short + "b"))`,
	"long key":      `payload.lines.exists(a, payload.keys[payload.text])`,
	"conversion":    `payload.lines.exists(a, timestamp(payload.text) > timestamp(0))`,
	"time zones":    `payload.lines.exists(a, timestamp(0).getHours("Pacific/Auckland") == 99)`,
}

func TestCostlyFiltersStopAtTheLimitAndPlainOnesDoNot(t *testing.T) {
	e := NewEvent("a", large())
	for name, expression := range costly {
		if _, err := Matches(expression, e); err == nil || !strings.Contains(err.Error(), "cost limit") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for _, expression := range []string{
		`payload.lines.exists(l, l.n > 1)`,
		`size(payload.lines.filter(l, l.n == 1)) == 5000`,
		`!payload.text.contains("b") && size(payload.deep[0]) > 0 && payload.deep != null && "deep" in payload`,
	} {
		if got, err := Matches(expression, e); !got {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

func FuzzAnyFilterGivesAnAnswerOrAReadableError(f *testing.F) {
	for _, expression := range costly {
		f.Add(expression)
	}
	e := NewEvent("a", []byte(invoice))
	f.Fuzz(func(t *testing.T, typed string) {
		expression, err := Check(typed)
		if err == nil {
			_, err = Matches(expression, e)
		}
		if err != nil && (!readable(strings.TrimPrefix(err.Error(), "filter: ")) || strings.HasPrefix(err.Error(), "internal error")) {
			t.Errorf("got %q", err)
		}
	})
}

func BenchmarkMatches(b *testing.B) {
	run := func(name, expression string, event func() *Event) {
		b.Run(name, func(b *testing.B) {
			_, _ = Matches(expression, event())
			for b.Loop() {
				_, _ = Matches(expression, event())
			}
		})
	}
	const plain = `type == "a" && payload.amount > 100`
	small, big := NewEvent("a", []byte(invoice)), NewEvent("a", large())
	run("plain", plain, func() *Event { return small })
	run("plain with parsing", plain, func() *Event { return NewEvent("a", []byte(invoice)) })
	run("parsing 1 MiB", plain, func() *Event { return NewEvent("a", large()) })
	for name, expression := range costly {
		run(name, expression, func() *Event { return big })
	}
}
