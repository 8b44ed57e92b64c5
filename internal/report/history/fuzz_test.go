package history_test

import (
	"encoding/json"
	"testing"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/report/history"
)

// Whatever is typed in the search box is refused, or finds a payload that holds it.
func FuzzSearch(f *testing.F) {
	for _, seed := range []string{"10482", " Zoë 東京 😀 ", `CORP\tom`, `"a": 1`, "<b>&", "\b", "EVT_01j"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if clean := id.Clean(typed); input.Storable(typed) && !input.Storable(clean) {
			t.Errorf("as an id, %q is %q", typed, clean)
		}
		search, err := history.NewSearch(typed)
		if err != nil {
			return
		}
		payload, _ := json.Marshal(map[string]string{"note": "see " + typed + " here"})
		if !search.Finds(history.Event{Payload: payload}) {
			t.Errorf("%q is not found in %s", typed, payload)
		}
	})
}
