package message

import (
	"slices"
	"strings"
)

// WithSvixNames repeats the three signature headers under the names that Svix sends.
// They take the place of custom headers with those names.
func WithSvixNames(headers []Header) []Header {
	for _, part := range []string{"id", "timestamp", "signature"} {
		headers = slices.DeleteFunc(headers, func(h Header) bool { return strings.EqualFold(h.Name, "svix-"+part) })
		if i := slices.IndexFunc(headers, func(h Header) bool { return h.Name == "webhook-"+part }); i >= 0 {
			headers = append(headers, Header{"svix-" + part, headers[i].Value})
		}
	}
	return headers
}
