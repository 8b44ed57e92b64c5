package netpolicy

import (
	"encoding/base64"
	"net/netip"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// MaxURLBytes is the longest URL that can be saved.
const MaxURLBytes = 2048

// cutPassword matches "scheme://" and credentials whose password has a mark that ends a
// URL's host, so that the user name would be taken for the host. An "@" after a real
// host, as in example.com:8443/@ann or localhost:3000/?to=ann@example.com, is no match.
var cutPassword = regexp.MustCompile(`^(\w+://)((?:[^/?#@\[]+:[^/?#@]*(?:#[^@]*|\?[^@=]*)|[^/?#@\[.]+:[^/?#@]*/[^/?#@]+))@`)

// Target is a URL split into what goes on the wire. net/url is not used for
// this, because it re-encodes some paths and refuses others that servers accept.
type Target struct {
	// Scheme is "http" or "https".
	Scheme string
	// Host is the Host header: ASCII, in lower case, with the port if one was typed.
	Host string
	// Addr is valid when the host is a literal address.
	Addr netip.Addr
	// Path is never empty. Query starts with its "?", if there is one. Both are
	// as typed, but for bytes outside ASCII, which are percent-encoded.
	Path, Query string
	// Authorization is the Basic header for the URL's credentials, or "".
	Authorization string
}

// CheckURL checks a URL that someone typed, and returns it as it should be
// stored. A host name is not resolved here, since its addresses can change:
// CheckAddr checks them at each connection.
func (p Policy) CheckURL(typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	if cutPassword.MatchString(typed) {
		return "", invalidURL("seems to have #, ? or / in its password, which would end the host there; write # as %%23, ? as %%3F and / as %%2F")
	}
	target, err := Split(typed)
	if err != nil {
		return "", err
	}
	if err := p.CheckScheme(target); err != nil {
		return "", err
	}
	if target.Addr.IsValid() {
		if err := p.CheckAddr(target.Addr); err != nil {
			return "", invalidURL("%v", err)
		}
	}
	return target.Scheme + typed[len(target.Scheme):], nil
}

// CheckScheme refuses plain HTTP where the operator requires HTTPS.
func (p Policy) CheckScheme(t Target) error {
	if p.RequireHTTPS && t.Scheme != "https" {
		return invalidURL("must start with https://, because the operator does not allow plain HTTP")
	}
	return nil
}

// Split reads a URL. The fragment is dropped. A refusal never repeats a part of
// the URL that may be secret.
func Split(url string) (Target, error) {
	if err := checkText(url); err != nil {
		return Target{}, err
	}
	var t Target
	scheme, rest, found := strings.Cut(url, "://")
	switch {
	case !found || scheme == "" || strings.ContainsAny(scheme, "/?#@:"):
		return Target{}, invalidURL("must start with https://, as in https://example.com/webhooks")
	case len(scheme) == len("https") && strings.EqualFold(scheme, "https"):
		t.Scheme = "https"
	case strings.EqualFold(scheme, "http"):
		t.Scheme = "http"
	default:
		return Target{}, invalidURL("must start with https:// or http://; %.20s:// is not supported", scheme)
	}

	rest, _, _ = strings.Cut(rest, "#")
	authority, rest := cutBefore(rest, "/?")
	// Browsers end the host at a backslash, so the URL would mislead its reader.
	if strings.Contains(authority, `\`) {
		return Target{}, invalidURL("must not have a backslash before its path; in a password, write it as %%5C")
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		t.Authorization, authority = basic(authority[:at]), authority[at+1:]
	}
	var err error
	if t.Host, t.Addr, err = parseHostPort(authority); err != nil {
		return Target{}, err
	}
	if t.Path, t.Query = cutBefore(escapeNonASCII(rest), "?"); t.Path == "" {
		t.Path = "/"
	}
	return t, nil
}

func checkText(url string) error {
	switch {
	case url == "":
		return invalidURL("is required, as in https://example.com/webhooks")
	case len(url) > MaxURLBytes:
		return invalidURL("is %d bytes long; the limit is 2,048", len(url))
	case !utf8.ValidString(url):
		return invalidURL("must be valid UTF-8 text")
	case strings.ContainsFunc(url, unicode.IsControl):
		return invalidURL("must not contain line breaks, tabs or other control characters")
	case strings.ContainsFunc(url, unicode.IsSpace):
		return invalidURL("must not contain spaces; write a space as %%20")
	}
	return nil
}

func basic(userinfo string) string {
	if userinfo == "" {
		return ""
	}
	user, password, _ := strings.Cut(userinfo, ":")
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(unescape(user)+":"+unescape(password)))
}

// cutBefore splits s at the first of the given bytes, which stays with the tail.
func cutBefore(s, chars string) (head, tail string) {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func invalidURL(format string, args ...any) error {
	return fault.Invalid("url", format, args...)
}
