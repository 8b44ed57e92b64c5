package endpoint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

const (
	maxHeaders     = 20
	maxHeaderBytes = 8 << 10
)

// reservedHeaders are ours, or belong to one hop of a connection. So are all
// that begin with "webhook-" or "proxy-".
var reservedHeaders = []string{
	"content-length", "content-encoding", "host", "expect",
	"connection", "keep-alive", "te", "trailer", "trailers", "transfer-encoding", "upgrade", "http2-settings",
}

// OpenExtras reads what an endpoint adds to its requests.
func OpenExtras(box *seal.Box, endpointID string, sealed []byte) (message.Extras, error) {
	x, err := openJSON[message.Extras](box, endpointID, sealed)
	if err != nil {
		return message.Extras{}, fmt.Errorf("decrypting the headers of %s: %w", endpointID, err)
	}
	if x == nil {
		return message.Extras{}, nil
	}
	if x.Legacy != nil {
		x.Legacy.Key = cmp.Or(x.Legacy.Key, message.DecodedKey)
	}
	return *x, nil
}

func (r Registry) extras(row store.Endpoint) (message.Extras, error) {
	return OpenExtras(r.Box, row.ID, row.ExtrasSealed)
}

// editExtras changes a row's extras, and checks that no header has two sources.
func (r Registry) editExtras(row *store.Endpoint, edit func(*message.Extras) error) error {
	x, err := r.extras(*row)
	if err != nil {
		return err
	}
	if err := edit(&x); err != nil {
		return err
	}
	taken := map[string]string{}
	if target, _ := netpolicy.Split(row.URL); target.Authorization != "" {
		taken["authorization"] = "the credentials in the URL"
	}
	if row.OAuth2Sealed != nil {
		if len(taken) > 0 {
			return fault.Invalid("oauth2.token_url", "cannot be used with credentials in the endpoint's URL, for both set the Authorization header")
		}
		taken["authorization"] = "OAuth2"
	}
	if l := x.Legacy; l != nil {
		if r.scheme(*row) == signature.Ed25519 {
			return fault.Invalid("legacy_signature", "needs a shared secret, so an endpoint cannot have both it and the signature ed25519")
		}
		for _, name := range []string{l.Header, l.TimestampHeader} {
			if source := taken[strings.ToLower(name)]; source != "" {
				return fault.Invalid("legacy_signature", "%s is already set by %s", name, source)
			}
			taken[strings.ToLower(name)] = "the legacy signature"
		}
	}
	for _, h := range x.Headers {
		if source := taken[strings.ToLower(h.Name)]; source != "" {
			return fault.Invalid("headers", "%s is already set by %s", h.Name, source)
		}
		taken[strings.ToLower(h.Name)] = "another of these headers"
	}
	text, err := json.Marshal(x)
	if string(text) == "{}" {
		row.ExtrasSealed = nil
	} else if !r.holds(row.ID, row.ExtrasSealed, string(text)) {
		row.ExtrasSealed = r.Box.Seal(row.ID, string(text))
	}
	return err
}

func headerName(field, typed string) (string, error) {
	name := strings.TrimSpace(typed)
	switch lower := strings.ToLower(name); {
	case !httpguts.ValidHeaderFieldName(name) || len(name) > 255:
		// It is not quoted, for it may be a value that was typed in a name's place.
		return "", fault.Invalid(field, "a header's name has up to 255 letters, digits and dashes, as in X-Api-Key")
	case slices.Contains(reservedHeaders, lower) || strings.HasPrefix(lower, "webhook-") || strings.HasPrefix(lower, "proxy-"):
		return "", fault.Invalid(field, "%s is set by the sender or by the connection, and cannot be overridden", name)
	}
	return name, nil
}

// cleanHeaders keeps the stored value of a header that comes back masked.
func cleanHeaders(typed, stored []message.Header) (headers []message.Header, err error) {
	if len(typed) > maxHeaders {
		return nil, fault.Invalid("headers", "has %d headers; the limit is %d", len(typed), maxHeaders)
	}
	size := 0
	for _, h := range typed {
		if h.Name, err = headerName("headers", h.Name); err != nil {
			return nil, err
		}
		if h.Value = strings.TrimSpace(h.Value); h.Value == netpolicy.Masked {
			i := slices.IndexFunc(stored, func(s message.Header) bool { return strings.EqualFold(s.Name, h.Name) })
			if i < 0 {
				return nil, fault.Invalid("headers", "%s has no saved value for **** to stand for; type the value", h.Name)
			}
			h.Value = stored[i].Value
		}
		if h.Value == "" || !httpguts.ValidHeaderFieldValue(h.Value) {
			return nil, fault.Invalid("headers", "the value of %s must be one line, and not empty", h.Name)
		}
		if size += len(h.Name) + len(h.Value); size > maxHeaderBytes {
			return nil, fault.Invalid("headers", "are past the limit of 8 KiB for all names and values together")
		}
		headers = append(headers, h)
	}
	return headers, nil
}

// cleanLegacy returns nil for a signature that names no header. One that names no key keeps the stored one.
func cleanLegacy(l message.Legacy, stored *message.Legacy) (_ *message.Legacy, err error) {
	const field = "legacy_signature"
	if strings.TrimSpace(l.Header+l.Prefix+l.TimestampHeader) == "" {
		return nil, nil
	}
	if l.Header, err = headerName(field, l.Header); err != nil {
		return nil, err
	}
	for _, name := range []string{l.Header, strings.TrimSpace(l.TimestampHeader)} {
		if strings.EqualFold(name, "content-type") || strings.EqualFold(name, "user-agent") {
			return nil, fault.Invalid(field, "%s is set by the sender, and cannot carry a signature", name)
		}
	}
	if l.TimestampHeader = strings.TrimSpace(l.TimestampHeader); l.TimestampHeader != "" {
		if l.TimestampHeader, err = headerName(field, l.TimestampHeader); err != nil {
			return nil, err
		}
	}
	// A prefix such as "HMAC " keeps its space.
	if l.Prefix = strings.TrimLeft(l.Prefix, " "); len(l.Prefix) > 255 || !httpguts.ValidHeaderFieldValue(l.Prefix) {
		return nil, fault.Invalid(field, "the prefix must be one line of up to 255 bytes")
	}
	var contentErr, keyErr error
	l.Encoding, err = input.Choice(field, cmp.Or(l.Encoding, message.Hex), message.Hex, message.Base64)
	l.Content, contentErr = input.Choice(field, cmp.Or(l.Content, message.Body), message.Body, message.TimestampBody)
	l.Key, keyErr = input.Choice(field, cmp.Or(l.Key, cmp.Or(stored, &l).Key, message.DecodedKey), message.DecodedKey, message.TextKey)
	return &l, cmp.Or(err, contentErr, keyErr)
}
