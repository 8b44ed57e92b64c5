package expression

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// tree converts all that encoding/json decoded.
func tree(parsed any) ref.Val {
	switch parsed := parsed.(type) {
	case json.Number:
		return number(string(parsed))
	case []any:
		items := make([]ref.Val, len(parsed))
		for i, item := range parsed {
			items[i] = tree(item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case map[string]any:
		fields := map[ref.Val]ref.Val{}
		for name, field := range parsed {
			fields[types.String(name)] = tree(field)
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, fields)
	}
	return types.DefaultTypeAdapter.NativeToValue(parsed)
}

func FuzzDocumentHasTheValuesThatEncodingJSONFinds(f *testing.F) {
	for _, seed := range []string{`{"id": 9007199254740993, "big": 12345678901234567890, "huge": 1e999, "odd": "a\u0000", "lines": [{"n": null}]}`, ` [ [], {}, [[1]], "]" ] `, `{"a":1,"\u0061":{"a":false}}`, `"\ud83d \\"`, "\"\xff\"", `-0`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !json.Valid(text) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		var parsed any
		if err := decoder.Decode(&parsed); err != nil {
			t.Fatal(err)
		}
		if got, want := newDocument(text).value(0), tree(parsed); got.Equal(want) != types.True || want.Equal(got) != types.True {
			t.Errorf("got %s, want %s", types.Format(got), types.Format(want))
		}
	})
}

func TestPayloadsListsAndMapsWorkAsCELsOwnDo(t *testing.T) {
	e := NewEvent("a", []byte(`{"1": [1, "b"], "m": {"a": 1, "a": 2}}`))
	for _, expression := range []string{
		`!(1 in payload) && !(b"1" in payload) && !(null in payload) && !([1] in payload) && "1" in payload`,
		`dyn(payload["1"] + payload["1"]) == [1, "b", 1, "b"] && "b" in ["a"] + payload["1"] && (payload["1"] + ["c"])[1] == "b"`,
		`size(payload.m) == 1 && payload.m == {"a": 2} && {"a": 2} == payload.m && payload.m.all(key, key == "a")`,
		`type(payload.m) == map && type(payload["1"]) == list && type(payload.m.a) == int`,
	} {
		if got, err := Matches(expression, e); !got {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

func TestLoopOverManySmallValuesKeepsFewOfThem(t *testing.T) {
	d := newDocument([]byte("[" + strings.Repeat(`{"n":[1]},`, 10_000) + "0]"))
	e := &Event{eventType: types.String("a"), payload: func() ref.Val { return d.value(0) }}
	if got, err := Matches(`payload.exists(item, item == 0 || item.n[0] == 2)`, e); !got || len(d.kept) > keptValues {
		t.Errorf("got %v, with %d values kept", err, len(d.kept))
	}
}
