package endpoint

import (
	"testing"

	"github.com/waybill-project/waybill/internal/webhook/message"
)

// Release 0b10b56 computed these digests, and databases hold others like them.
// If one changes, mend the JSON tags of Fields, and leave the digest as it is.
func TestRequestDigestsAreThoseOfTheFirstRelease(t *testing.T) {
	for _, c := range []struct {
		name, digest string
		fields       Fields
	}{
		{"a URL alone", "90ada8bf8deb0d76f5047b45eae42091f46ecf226144f01d2277f5f46529fcf7", Fields{URL: new("https://hooks.test/in")}},
		{"every field", "ff7d13d9acff57cf584e08f1262519eb3834a11bccff38a76a52710d82e1c117", Fields{
			URL: new("https://hooks.test/in?a=1&b=2"), Description: new("Billing <é>"), EventTypes: &[]string{"invoice.*"},
			Secret: new("the secret"), RetryPolicy: new("fixed"), MaxInFlight: new(3), CaptureBytes: new(64), RateLimit: new(100),
			Ordered: new(true), Filter: new("payload.amount > 100"), Headers: &[]message.Header{{Name: "X-Key", Value: "1"}}, Status: new("paused"),
			Legacy: &message.Legacy{Header: "X-Signature", Prefix: "v1=", Encoding: "hex", Content: "body", TimestampHeader: "X-Time"},
		}},
		{"empty values", "55402ba9f579fab3f6af1615e83b45696e6d183dc4995133b0347d267c6afc35", Fields{
			URL: new("https://hooks.test/in"), Description: new(""), EventTypes: new([]string(nil)), RateLimit: new(0),
			Ordered: new(false), Headers: &[]message.Header{{}}, Legacy: &message.Legacy{},
		}},
	} {
		if got, err := c.fields.digest(); err != nil || got != c.digest {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, err, c.digest)
		}
	}
}
