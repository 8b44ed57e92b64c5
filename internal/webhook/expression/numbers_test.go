package expression

import "testing"

func TestAFilterTreatsWholeNumbersAndDecimalsAlike(t *testing.T) {
	for _, net := range []string{"99.5", "100", "100.0", "1e2"} {
		for _, filter := range []string{
			`payload.net * 1.2 > 100`, `1.2 * payload.net > 100`, `payload.net * 2 + 0.5 > 199`, `payload.net - 1 < 99.5`,
			`payload.net / 8.0 > 12.4`, `payload.net % 7 > 1`, `double(payload.net * 2) >= 199.0`, `size(type) * 0.5 == 0.5`,
		} {
			if got, err := Matches(filter, NewEvent("a", []byte(`{"net": `+net+`}`))); !got {
				t.Errorf("%s on %s: %v", filter, net, err)
			}
		}
	}
}

func TestATransformWritesNumbersAsJSONDoes(t *testing.T) {
	e := NewEvent("a", []byte(`{"total": 1250000.5, "fee": 0.00005, "cents": 1999, "id": 12345678901234567891, "at": 1799056800.25}`))
	for transform, want := range map[string]string{
		`"Paid " + string(payload.total)`: `"Paid 1250000.5"`,
		`string(payload.total * 2)`:       `"2500001"`,
		`string(payload.fee)`:             `"0.00005"`,
		`string(payload.cents / 100.0)`:   `"19.99"`,
		`payload.cents / 100`:             `19`,
		`string(payload.id + 1)`:          `"12345678901234567892"`,
		`payload.id % 10`:                 `1`,
		`timestamp(payload.at)`:           `"2027-01-04T10:00:00.25Z"`,
	} {
		if got, err := Transform.Body(transform, e, 100); string(got) != want {
			t.Errorf("%s: got %s, %v, want %s", transform, got, err, want)
		}
	}
	for _, transform := range []string{`string(payload)`, `payload.total + "a"`, `payload.cents / 0`, `timestamp(payload.total * 1e20)`} {
		if got, err := Transform.Body(transform, e, 100); err == nil {
			t.Errorf("%s: got %s", transform, got)
		}
	}
}
