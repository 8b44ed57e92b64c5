package svix

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

// getHeaders lists every header as sensitive, because their values are write-only in Waybill.
func getHeaders(_ *call, e endpoint.Endpoint) (reply, error) {
	return answer(http.StatusOK, svixapi.Headers{Headers: map[string]string{}, Sensitive: append([]string{}, e.HeaderNames()...)})
}

func (s *server) putHeaders(c *call, e endpoint.Endpoint) (reply, error) {
	in, err := read[struct {
		Headers map[string]string `json:"headers"`
	}](c)
	if err != nil {
		return reply{}, err
	}
	if in.Headers == nil {
		return reply{}, fault.Invalid("headers", "is required")
	}
	_, err = s.Endpoints.Update(c.ctx, c.scope, e.ID, endpoint.Fields{Headers: new(message.HeadersOf(in.Headers))})
	return noContent, err
}

type headersPatch struct {
	// Headers has null for one to remove.
	Headers       map[string]*string `json:"headers"`
	DeleteHeaders []string           `json:"deleteHeaders"`
}

// apply leaves the other headers masked, which keeps their values.
func (p headersPatch) apply(headers []message.Header) []message.Header {
	names := slices.Sorted(maps.Keys(p.Headers))
	for _, name := range slices.Concat(names, p.DeleteHeaders) {
		headers = slices.DeleteFunc(headers, func(h message.Header) bool { return strings.EqualFold(h.Name, name) })
	}
	for _, name := range names {
		if value := p.Headers[name]; value != nil {
			headers = append(headers, message.Header{Name: name, Value: *value})
		}
	}
	return headers
}

// patchHeaders starts again if the endpoint changes under it, so that two patches at once both take effect.
func (s *server) patchHeaders(c *call, e endpoint.Endpoint) (reply, error) {
	patch, err := read[headersPatch](c)
	if err != nil {
		return reply{}, err
	}
	var tried version.Version
	var refusal error
	for {
		present, err := s.Endpoints.Editable(c.ctx, c.scope, e.ID)
		if err != nil {
			return reply{}, err
		}
		if present.SettingsVersion == tried {
			return reply{}, refusal
		}
		tried = present.SettingsVersion
		_, refusal = s.Endpoints.Update(c.ctx, c.scope, e.ID, endpoint.Fields{Headers: new(patch.apply(present.Headers)), SettingsVersion: tried})
		// The mask of a header that has just been removed is invalid.
		if !fault.Is(refusal, fault.KindStale) && !fault.Is(refusal, fault.KindInvalid) {
			return noContent, refusal
		}
	}
}
