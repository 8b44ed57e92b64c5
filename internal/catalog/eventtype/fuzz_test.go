package eventtype_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
)

func FuzzWildcard(f *testing.F) {
	f.Add("invoice.*", "Invoice.Paid")
	f.Add(" * ", "a")
	f.Add("a*.b", "ſ.İ")
	f.Fuzz(func(t *testing.T, typed, other string) {
		patterns, err := eventtype.Subscriptions("event_types", []string{typed})
		if err != nil {
			return
		}
		if again, err := eventtype.Subscriptions("event_types", patterns); err != nil || !slices.Equal(again, patterns) || len(patterns) != 1 {
			t.Fatalf("%q gives %q, then %q, %v", typed, patterns, again, err)
		}
		stem, wild := strings.CutSuffix(patterns[0], "*")
		if !eventtype.Matches(patterns, stem) || wild != eventtype.Matches(patterns, stem+"x"+other) {
			t.Errorf("%q and %q", patterns, other)
		}
	})
}
