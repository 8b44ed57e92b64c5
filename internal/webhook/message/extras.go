package message

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// Extras is what an endpoint adds to its requests. It is stored as sealed JSON,
// so its field names never change.
type Extras struct {
	Headers []Header `json:"headers,omitempty"`
	// OldSecrets come oldest first.
	OldSecrets []OldSecret `json:"old_secrets,omitempty"`
	Legacy     *Legacy     `json:"legacy,omitempty"`
	// SvixHeaders repeats the signature headers under their svix- names.
	SvixHeaders bool `json:"svix_headers,omitempty"`
}

// OldSecret is a secret that was replaced, and still signs until its overlap ends.
type OldSecret struct {
	Secret string    `json:"secret"`
	Until  time.Time `json:"until"`
}

// Legacy describes the signature of the sender that an operator had before.
type Legacy struct {
	Header string `json:"header"`
	// Prefix comes before the digest. "{timestamp}" in it stands for the time that is signed.
	Prefix   string `json:"prefix"`
	Encoding string `json:"encoding"`
	Content  string `json:"content"`
	// TimestampHeader, if not empty, names a header that carries that time.
	TimestampHeader string `json:"timestamp_header"`
	// Key is DecodedKey or TextKey.
	Key string `json:"key,omitzero"`
}

// The values of a Legacy's Encoding, Content and Key.
const (
	Hex           = "hex"
	Base64        = "base64"
	Body          = "body"
	TimestampBody = "timestamp.body"
	DecodedKey    = "decoded"
	TextKey       = "text"
)

// Overlapping lists the old secrets that still sign at a time.
func (x Extras) Overlapping(at time.Time) []OldSecret {
	return slices.DeleteFunc(slices.Clone(x.OldSecrets), func(old OldSecret) bool { return !old.Until.After(at) })
}

// Masked hides the values of the custom headers.
func (x Extras) Masked() Extras {
	x.Headers = slices.Clone(x.Headers)
	for i := range x.Headers {
		x.Headers[i].Value = netpolicy.Masked
	}
	return x
}

// Secrets lists the values to mask in a receiver's reply before it is stored.
func (x Extras) Secrets() (secrets []string) {
	for _, h := range x.Headers {
		if h.IsContentType() {
			continue
		}
		_, credential, _ := strings.Cut(h.Value, " ") // the token of "Bearer token"
		secrets = append(secrets, h.Value, credential)
	}
	return secrets
}

// signatures gives webhook-signature, with one entry for each secret in force,
// and the legacy headers. A legacy header holds one signature, so during an overlap
// it uses the oldest HMAC secret, which a receiver that has not been updated still has.
func (m Message) signatures(secret string, at time.Time) ([]Header, error) {
	value, err := signature.Sign(secret, m.EventID, at, m.Payload)
	for _, old := range slices.Backward(m.Extras.Overlapping(at)) {
		another, oldErr := signature.Sign(old.Secret, m.EventID, at, m.Payload)
		value, err = value+" "+another, cmp.Or(err, oldErr)
		if signature.SchemeOf(old.Secret) == signature.HMAC {
			secret = old.Secret
		}
	}
	headers, l := []Header{{"webhook-signature", value}}, m.Extras.Legacy
	if err != nil || l == nil {
		return headers, err
	}
	timestamp, lead, encode := strconv.FormatInt(at.Unix(), 10), "", hex.EncodeToString
	if l.Content == TimestampBody {
		lead = timestamp + "."
	}
	if l.Encoding == Base64 {
		encode = base64.StdEncoding.EncodeToString
	}
	if l.TimestampHeader != "" {
		headers = append(headers, Header{l.TimestampHeader, timestamp})
	}
	key := signature.Key(secret)
	if l.Key == TextKey {
		key = []byte(secret)
	}
	digest := signature.Digest(key, []byte(lead), m.Payload)
	return append(headers, Header{l.Header, strings.ReplaceAll(l.Prefix, "{timestamp}", timestamp) + encode(digest)}), nil
}

// HeadersOf turns a map of headers into a list, sorted by name.
func HeadersOf(values map[string]string) (headers []Header) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		headers = append(headers, Header{name, values[name]})
	}
	return headers
}
