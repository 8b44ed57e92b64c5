package shape_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/webhook/shape"
)

func run(expression, payload string) string {
	if _, err := shape.CheckDowngrade(expression); err != nil {
		return "refused: " + err.Error()
	}
	older, failure := shape.Downgrades{{Expression: expression}}.Run([]byte(payload))
	if failure != nil {
		return "failed: " + failure.Cause
	}
	return string(older)
}

func TestEditKeepsTheOtherFieldsTheirOrderAndTheirDigits(t *testing.T) {
	const payload = `{"z": 1.10, "big": 12345678901234567890123, "c": {"e": "é\u00e9", "k": [ 1 ]}, "lines": [{"p": 2.50}, 3, {"q": 1}], "a.b": null}`
	const z, big, c, lines, dotted = `"z":1.10`, `"big":12345678901234567890123`, `"c":{"e": "é\u00e9", "k": [ 1 ]}`, `"lines":[{"p": 2.50}, 3, {"q": 1}]`, `"a.b":null`
	for expression, members := range map[string][]string{
		`payload.rename("z", "y")`:                                       {`"y":1.10`, big, c, lines, dotted},
		`payload.rename("big", "n.big")`:                                 {z, `"n":{` + big + `}`, c, lines, dotted},
		`payload.rename("z", "c.z")`:                                     {big, `"c":{"e":"é\u00e9","k":[ 1 ],"z":1.10}`, lines, dotted},
		`payload.rename("c.e", "e")`:                                     {z, big, `"c":{"k":[ 1 ]}`, `"e":"é\u00e9"`, lines, dotted},
		`payload.rename("c.e", "c")`:                                     {z, big, `"c":"é\u00e9"`, lines, dotted},
		`payload.rename("z", "z.value")`:                                 {`"z":{"value":1.10}`, big, c, lines, dotted},
		`payload.rename("z", "n.z").rename("n.z", "z")`:                  {z, big, c, lines, dotted},
		`payload.rename("lines[].p", "lines[].price")`:                   {z, big, c, `"lines":[{"price":2.50},3,{"q":1}]`, dotted},
		`payload.rename("missing.x", "y")`:                               {z, big, c, lines, dotted},
		`payload.remove("big").remove(r"a\.b")`:                          {z, c, lines},
		`payload.set("z", payload.c.k[0] * 2).set("new.on", true)`:       {`"z":2`, big, c, lines, dotted, `"new":{"on":true}`},
		`payload.set("lines", [payload.lines[0]].map(l, l.set("n", 1)))`: {z, big, c, `"lines":[{"p":2.50,"n":1}]`, dotted},
	} {
		if got, want := run(expression, payload), "{"+strings.Join(members, ",")+"}"; got != want {
			t.Errorf("%s gave\n%s, want\n%s", expression, got, want)
		}
	}
}

func TestEditOfOddPayloads(t *testing.T) {
	for _, c := range [][3]string{
		{`payload.rename("a", "b")`, ` {"a": 1, "\u0061": 2}`, `{"b":2}`},
		{`payload.remove("[].a")`, `[{"a": 1}, {}]`, `[{},{}]`},
		{`payload.remove("a")`, `"text"`, "needs an object"},
		{`payload.rename("a", "b.c")`, `{"a": 1, "b": 2}`, `"b" is not an object`},
		{`payload.rename("l[].a", "a")`, `{"l": []}`, "cannot move into a list or out of one"},
		{`payload.remove("a..b")`, `{}`, "is not the path of a field"},
		{`payload.remove("a[]")`, `{}`, "is not the path of a field"},
		{`payload.rename("a")`, `{}`, "refused"},
		{`id`, `{}`, "a downgrade reads type and payload"},
		{` `, `{}`, "is required"},
	} {
		if got := run(c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s on %s gave %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestThirtyEditsOfAMebibyteFitTheBudgetButACopyForEachLineDoesNot(t *testing.T) {
	payload := `{"lines":[` + strings.Repeat(`{"a":1},`, 1<<17) + `{}],"x":1}`
	if got := run("payload"+strings.Repeat(`.rename("x", "x")`, 30), payload); got != payload {
		t.Errorf("got %.200s", got)
	}
	if got := run(`payload.set("lines[].all", payload)`, payload); !strings.Contains(got, "too large") {
		t.Errorf("got %.200s", got)
	}
}

func TestVersionIsReadAsPeopleWriteDates(t *testing.T) {
	for typed, want := range map[string]shape.Version{"\t 2027-03-01\n": "2027-03-01", "2027-3-1": "2027-03-01", "2027/03/01": "2027-03-01", "20270301": "2027-03-01", "Original": "", "": ""} {
		if got, err := shape.Parse("version", typed); got != want || err != nil {
			t.Errorf("%q gave %q, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"01/03/2027", "2027-02-30", "v2", "2027-03-01T00:00:00Z"} {
		if _, err := shape.Parse("version", typed); err == nil {
			t.Errorf("%q was taken", typed)
		}
	}
}
