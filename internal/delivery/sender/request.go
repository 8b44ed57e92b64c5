package sender

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// Every name goes out as it is written, because some receivers and verifiers look it up
// by its exact case. These three of our own have the case that such receivers expect.
var usualCase = map[string]string{"accept": "Accept", "content-type": "Content-Type", "user-agent": "User-Agent"}

// unfitForRawPath matches what net/url does not accept in a RawPath.
var unfitForRawPath = regexp.MustCompile("%[[:xdigit:]]{2}|[%\"<>\\\\^`{|}]")

func (r Request) signedHeaders() ([]message.Header, error) {
	if r.Secret == "" {
		return nil, errors.New("there is no signing secret, and nothing is sent unsigned")
	}
	return r.Message.Headers(r.Secret, r.SentAt)
}

func (s *Sender) headerOf(target netpolicy.Target, r Request) (http.Header, error) {
	headers, err := r.signedHeaders()
	if err != nil {
		return nil, err
	}
	if s.config.SvixHeaders {
		headers = message.WithSvixNames(headers)
	}
	header := make(http.Header, len(headers)+1)
	values := make([]string, len(headers))
	for i, h := range headers {
		name := h.Name
		if usual := usualCase[name]; usual != "" && !slices.Contains(r.Message.Extras.Headers, h) {
			name = usual
		}
		// net/http would refuse it too, but in a way that looks like a failed lookup.
		if !httpguts.ValidHeaderFieldValue(h.Value) {
			return nil, fmt.Errorf("the %s header holds a control character", h.Name)
		}
		values[i] = h.Value
		header[name] = values[i : i+1 : i+1]
	}
	if header["User-Agent"] == nil { // a custom one is in another case, and net/http would add its own
		header["User-Agent"] = []string{""}
	}
	if target.Authorization != "" {
		header.Set("Authorization", target.Authorization)
	}
	return header, nil
}

var usualPorts = map[string]string{"http": ":80", "https": ":443"}

// newPost always has a body, even an empty one, and never a GetBody. Otherwise
// net/http would send it again unasked, after errors that do not show that it was not processed.
func newPost(target netpolicy.Target, header http.Header, body []byte) *http.Request {
	return &http.Request{
		Method: http.MethodPost,
		URL:    wireURL(target),
		// Some proxies route by the whole Host header, and know it only without the usual port.
		Host:          strings.TrimSuffix(target.Host, usualPorts[target.Scheme]),
		Header:        header,
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
	}
}

// wireURL makes net/http write the path and query as they stand.
func wireURL(target netpolicy.Target) *url.URL {
	u := &url.URL{Scheme: target.Scheme, Host: target.Host}
	u.RawQuery, u.ForceQuery = strings.CutPrefix(target.Query, "?")
	if !strings.HasPrefix(target.Path, "//") {
		u.Opaque = target.Path
		return u
	}
	// An Opaque that starts with "//" would go out as a host. RawPath is the next
	// best, but net/url ignores it unless the few bytes it objects to are escaped.
	u.RawPath = unfitForRawPath.ReplaceAllStringFunc(target.Path, func(match string) string {
		if len(match) > 1 {
			return match
		}
		return url.PathEscape(match)
	})
	u.Path, _ = url.PathUnescape(u.RawPath) // Every "%" now starts a valid escape.
	return u
}
