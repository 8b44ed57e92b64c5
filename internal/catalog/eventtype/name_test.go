package eventtype_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
)

func TestSubscriptionMatchesItsNameOrEverythingUnderItsPrefix(t *testing.T) {
	t.Parallel()
	names := []string{"invoice", "invoice.paid", "Invoice.Line.Added", "invoices.paid", "my.invoice.paid"}
	for subscriptions, want := range map[string][]string{
		"":                      names,
		"*":                     names,
		"invoice":               {"invoice"},
		"INVOICE.PAID":          {"invoice.paid"},
		"invoice.*":             {"invoice.paid", "Invoice.Line.Added"},
		"invoice.line.* my.*":   {"Invoice.Line.Added", "my.invoice.paid"},
		"invoice_paid invoice%": nil,
	} {
		got := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !eventtype.Matches(strings.Fields(subscriptions), name) })
		if !slices.Equal(got, want) {
			t.Errorf("%q matches %q, want %q", subscriptions, got, want)
		}
	}
}

func TestSubscriptionsAreCleanedAndMisplacedWildcardsRefused(t *testing.T) {
	t.Parallel()
	got, err := eventtype.Subscriptions("types", []string{" Invoice.* ", "invoice.*", "*", "a"})
	if want := []string{"Invoice.*", "*", "a"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	for _, typed := range [][]string{{" "}, {"invoice*"}, {"*.paid"}, {"a.*.*"}, {"a\nb"}, {strings.Repeat("a", 256)}, slices.Repeat([]string{"a"}, 501)} {
		if _, err := eventtype.Subscriptions("types", typed); !fault.Is(err, fault.KindInvalid) {
			t.Errorf("%.20q: got %v", typed[0], err)
		}
	}
}

func TestNameKeepsItsCaseAndHasNoWildcard(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("A", 255)
	if got, err := eventtype.Name("type", " "+longest+"\n"); got != longest || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	for _, typed := range []string{"", "invoice.*", "a\r\nb", longest + "A"} {
		if _, err := eventtype.Name("type", typed); !fault.Is(err, fault.KindInvalid) {
			t.Errorf("%.20q: got %v", typed, err)
		}
	}
}
