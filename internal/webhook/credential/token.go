package credential

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxTokenResponseBytes is how much of a token URL's response is worth reading.
const MaxTokenResponseBytes = 1 << 20

// longestLife keeps an absurd expires_in from overflowing.
const longestLife = 365 * 24 * time.Hour

// errorCode matches the codes of RFC 6749, section 5.2.
var errorCode = regexp.MustCompile(`^[a-zA-Z_]{1,40}$`)

// SecretStyle is a way to give a client's secret. Servers differ in which they take.
type SecretStyle int

const (
	// basicEscaped is RFC 6749's, which form-encodes the id and the secret first.
	basicEscaped SecretStyle = iota
	// basicAsTyped is what curl -u sends.
	basicAsTyped
	inForm
)

var styleNames = map[SecretStyle]string{basicEscaped: "in a Basic header", basicAsTyped: "unescaped in a Basic header", inForm: "in the form"}

// TokenClient asks a token URL for tokens. Package oauth2 cannot send a secret as curl
// does, refuses an expires_in with a fraction, and keeps only the last refusal.
type TokenClient struct {
	ID, Secret string
	// First is tried before the other styles.
	First SecretStyle
	// Post makes one request.
	Post func(header http.Header, form string) (status int, body []byte, err error)
}

// Token is what a token URL gave. Any field may be empty.
type Token struct {
	Access, ID string
	Life       time.Duration
	// Style is the one that worked.
	Style SecretStyle
}

// TokenRefusal is a token URL's refusal of one try.
type TokenRefusal struct {
	Status int
	Code   string
	// Description is the server's free text, which may repeat a secret. Error leaves it out.
	Description string
	style       SecretStyle
}

// TokenRefusals has each answer that differed from those before it.
type TokenRefusals []TokenRefusal

func (all TokenRefusals) Error() string {
	var text strings.Builder
	for i, r := range all {
		if i == 0 {
			fmt.Fprintf(&text, "the token URL answered %d", r.Status)
		} else {
			fmt.Fprintf(&text, "; to the secret %s it answered %d", styleNames[r.style], r.Status)
		}
		if r.Code != "" {
			text.WriteString(", with the error " + r.Code)
		}
	}
	return text.String()
}

// Ask tries each style until one works. Its error holds TokenRefusals, Post's error, or both.
func (c TokenClient) Ask(form url.Values) (Token, error) {
	var refusals TokenRefusals
	for _, style := range c.styles() {
		status, body, err := c.Post(c.request(style, form))
		if err != nil && refusals != nil {
			return Token{}, fmt.Errorf("%w; then %w", refusals, err)
		} else if err != nil {
			return Token{}, err
		}
		fields := readTokenResponse(body)
		if status/100 == 2 && fields.Get("error") == "" {
			return Token{fields.Get("access_token"), fields.Get("id_token"), lifeOf(fields.Get("expires_in")), style}, nil
		}
		refusal := TokenRefusal{status, errorCode.FindString(fields.Get("error")), fields.Get("error_description"), style}
		if !slices.ContainsFunc(refusals, func(r TokenRefusal) bool { return r.Status == status && r.Code == refusal.Code }) {
			refusals = append(refusals, refusal)
		}
		if !refusal.mayBeOfStyle() {
			break
		}
	}
	return Token{}, refusals
}

func (c TokenClient) styles() []SecretStyle {
	needsEscapes := url.QueryEscape(c.ID+c.Secret) != c.ID+c.Secret
	others := slices.DeleteFunc([]SecretStyle{basicEscaped, basicAsTyped, inForm}, func(s SecretStyle) bool {
		return s == c.First || s == basicAsTyped && !needsEscapes
	})
	return append([]SecretStyle{c.First}, others...)
}

func (c TokenClient) request(style SecretStyle, form url.Values) (http.Header, string) {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}, "User-Agent": {"Waybill"}}
	basic := func(id, secret string) {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(id+":"+secret)))
	}
	switch style {
	case basicEscaped:
		basic(url.QueryEscape(c.ID), url.QueryEscape(c.Secret))
	case basicAsTyped:
		basic(c.ID, c.Secret)
	case inForm:
		form = maps.Clone(form)
		form.Set("client_id", c.ID)
		if c.Secret != "" {
			form.Set("client_secret", c.Secret)
		}
	}
	return header, form.Encode()
}

func (r TokenRefusal) mayBeOfStyle() bool {
	return r.Status != http.StatusTooManyRequests && (r.Status/100 == 4 || r.Status/100 == 2) &&
		r.Code != "invalid_scope" && r.Code != "invalid_target" && r.Code != "unsupported_grant_type"
}

// readTokenResponse takes JSON or a form, whatever its Content-Type says. Of JSON it keeps the strings, and expires_in.
func readTokenResponse(body []byte) url.Values {
	text := strings.TrimSpace(strings.TrimPrefix(string(body), "\uFEFF"))
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &object) != nil {
		form, _ := url.ParseQuery(text) // it gives the pairs that can be read
		return form
	}
	fields := url.Values{}
	for name, raw := range object {
		var value string
		var number json.Number
		if json.Unmarshal(raw, &value) == nil {
			fields.Set(name, value)
		} else if name == "expires_in" && json.Unmarshal(raw, &number) == nil {
			fields.Set(name, number.String())
		}
	}
	return fields
}

func lifeOf(expiresIn string) time.Duration {
	if seconds, err := strconv.ParseFloat(strings.TrimSpace(expiresIn), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longestLife.Seconds()) * float64(time.Second))
	}
	return 0
}
