package rawjson_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/base/rawjson"
)

func FuzzWhatIsValidIsWhatEncodingJSONTakes(f *testing.F) {
	for _, seed := range []string{
		`{"a":"\ud800","a":1e999}`, `{"a":1,}`, `{"a":1]`, `{"a":1} x`, `{"a":1}{}`, `{"a"}`, `{1:2}`, `{"\x":1}`, `{"a":01}`, `{`, "{\"a\":\"\xff\"}", ` {} `, `[]`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		before, want := bytes.Clone(text), utf8.Valid(text) && json.Valid(text)
		isObject := want && bytes.TrimSpace(text)[0] == '{'
		if rawjson.Valid(text) != want || rawjson.Split(text, func(_, _ []byte) bool { return true }) != isObject || !bytes.Equal(text, before) {
			t.Errorf("%q is judged otherwise, or was changed", before)
		}
	})
}
