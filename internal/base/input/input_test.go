package input_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// check wants each typed value cleaned as given, or refused where that starts with "!".
func check(t *testing.T, clean func(field, typed string) (string, error), cases map[string]string) {
	t.Helper()
	for typed, want := range cases {
		got, err := clean("field", typed)
		if cause, refused := strings.CutPrefix(want, "!"); !refused {
			if got != want || err != nil {
				t.Errorf("%q: got %q and %v, want %q", typed, got, err, want)
			}
		} else if !fault.Is(err, fault.KindInvalid) || !strings.HasPrefix(err.Error(), "field: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %q and %v, want a refusal that says %q", typed, got, err, cause)
		}
	}
}

func TestTextIsTrimmedAndMustBeStorable(t *testing.T) {
	t.Parallel()
	check(t, func(field, typed string) (string, error) { return input.Text(field, typed, 4) }, map[string]string{
		"": "", " a\r\nb\r\n": "a\nb", " éé ": "éé", "ééa": "!limit is 4", "a\x00": "!NUL", "\xe9": "!UTF-8",
	})
}

func TestLineIsRequiredAndHasNoControlCharacters(t *testing.T) {
	t.Parallel()
	check(t, func(field, typed string) (string, error) { return input.Line(field, typed, 9) }, map[string]string{
		"\ta b\n": "a b", "\u00a0": "!required", "a\nb": "!one line", "a\x1b": "!control",
	})
}

func TestEmailIsABareAddressInLowerCase(t *testing.T) {
	t.Parallel()
	check(t, input.Email, map[string]string{
		" Owner@Example.com ": "owner@example.com", "Ann <ann+hooks@example.com>": "ann+hooks@example.com",
		"": "!required", "ann": "!not an e-mail address", "a@example.com, b@example.com": "!not an e-mail address",
	})
}

func TestOneMailboxHasOneSpelling(t *testing.T) {
	t.Parallel()
	const ann = "ann@xn--bcher-kva.example"
	check(t, input.Email, map[string]string{
		"Ann@BÜCHER.example": ann, "ann@bu\u0308cher.example": ann, "ann@XN--BCHER-KVA.example": ann, "ann@bücher。example": ann,
		"\u200bann@bücher.example\u200e": ann, "\ufeff Ann <a\u00adnn@bü\u200dcher.example>\u202c": ann, "mailto:ann@bücher.example": ann,
		"ann@straße.example": "ann@xn--strae-oqa.example", "jose\u0301@example.com": "josé@example.com", "ann@my_host": "ann@my_host",
		"ann\u00a0lee@example.com": "!a space", "ann@bü_cher.example": "!not a domain name", "<\u200b@example.com>": "!not an e-mail address",
	})
}

func TestLocalTimeIsWhenTheClocksFirstReachIt(t *testing.T) {
	t.Parallel()
	check(t, func(field, typed string) (string, error) {
		name, local, _ := strings.Cut(typed, " ")
		zone, err := time.LoadLocation(name)
		if err != nil {
			return "", err
		}
		at, err := input.TimeIn(field, local, zone)
		return at.Format(time.RFC3339), err
	}, map[string]string{
		"America/Santiago 2026-09-06":       "2026-09-06T04:00:00Z", // no midnight
		"America/Santiago 2026-09-05T23:30": "2026-09-06T03:30:00Z",
		"America/Santiago 2026-04-05":       "2026-04-05T04:00:00Z",
		"Asia/Beirut 2026-03-29":            "2026-03-28T22:00:00Z",
		"America/Havana 2026-11-01":         "2026-11-01T04:00:00Z", // two midnights
		"Asia/Amman 2021-10-29":             "2021-10-28T21:00:00Z",
		"America/New_York 2026-03-08T02:30": "2026-03-08T07:00:00Z",
		"Pacific/Apia 2011-12-30":           "2011-12-30T10:00:00Z", // no such day
		"Europe/Berlin 2041-01-01":          "2040-12-31T23:00:00Z",
		"Europe/Berlin 2026-07-01T12:00Z":   "2026-07-01T12:00:00Z",
	})
}

func TestChoiceIgnoresLetterCaseAndListsItsOptions(t *testing.T) {
	t.Parallel()
	check(t, func(field, typed string) (string, error) { return input.Choice(field, typed, "on", "off") }, map[string]string{
		"\tOFF\n": "off", "": "!on, off", "o": "!on, off",
	})
}

func TestTimeIsReadInItsUsualSpellingsAndNeverGuessed(t *testing.T) {
	t.Parallel()
	check(t, func(field, typed string) (string, error) {
		at, err := input.Time(field, typed)
		if at == nil {
			return "", err
		}
		return at.Format(time.RFC3339Nano), err
	}, map[string]string{
		" ":                          "",
		"2027-01-04":                 "2027-01-04T00:00:00Z",
		"2027-01-04t10:00:00.25z":    "2027-01-04T10:00:00.25Z",
		"2027-01-04 10:00 UTC":       "2027-01-04T10:00:00Z",
		"2027-01-04T10:00:00+13:00":  "2027-01-03T21:00:00Z",
		"2027-01-04T10:00:00 02:00":  "2027-01-04T08:00:00Z",
		"2027-01-04 10:00:00 -0530":  "2027-01-04T15:30:00Z",
		"2027-01-04T10:00:00,5+0100": "2027-01-04T09:00:00.5Z",
		"2027-01-04T10:00:00":        "!no time zone",
		"2027-02-30":                 "!not a time",
		"04/01/2027":                 "!not a time",
		"1799056800":                 "!not a time",
	})
}
