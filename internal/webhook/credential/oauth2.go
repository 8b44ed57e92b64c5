package credential

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// TokenTimeout is the longest that a send waits for a token.
const TokenTimeout = 10 * time.Second

const maxFieldBytes = 2048

// OAuth2 holds the settings of the client-credentials grant. It is stored as sealed
// JSON, so its field names never change.
type OAuth2 struct {
	TokenURL     string   `json:"token_url"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret"`
	Scopes       []string `json:"scopes,omitempty"`
	Audience     string   `json:"audience,omitempty"`
	Resource     string   `json:"resource,omitempty"`
}

// Check returns the settings as they should be stored, or nil if they are empty. What
// comes back masked is taken from stored, which may be nil.
func (o OAuth2) Check(network netpolicy.Policy, stored *OAuth2) (*OAuth2, error) {
	if strings.TrimSpace(o.TokenURL+o.ClientID+strings.Join(o.Scopes, "")+o.Audience+o.Resource) == "" && keeps(o.ClientSecret) {
		return nil, nil
	}
	stored = cmp.Or(stored, &OAuth2{})
	var urlErr, idErr, secretErr, audienceErr, resourceErr error
	o.TokenURL, urlErr = checkTokenURL(network, o.TokenURL, stored.TokenURL)
	o.ClientID, idErr = input.Line("oauth2.client_id", o.ClientID, maxFieldBytes)
	o.ClientSecret, secretErr = o.checkSecret(*stored)
	o.Audience, audienceErr = input.OptionalLine("oauth2.audience", o.Audience, maxFieldBytes)
	o.Resource, resourceErr = input.OptionalLine("oauth2.resource", o.Resource, maxFieldBytes)
	o.Scopes = Scopes(strings.Join(o.Scopes, " "))
	_, scopesErr := input.OptionalLine("oauth2.scopes", strings.Join(o.Scopes, " "), maxFieldBytes)
	return &o, cmp.Or(urlErr, idErr, secretErr, scopesErr, audienceErr, resourceErr)
}

// Scopes splits scopes that were typed with spaces or commas between them.
func Scopes(typed string) []string { return strings.Fields(strings.ReplaceAll(typed, ",", " ")) }

func checkTokenURL(network netpolicy.Policy, typed, stored string) (string, error) {
	const field = "oauth2.token_url"
	if typed = strings.TrimSpace(typed); typed == "" {
		return "", fault.Invalid(field, "is required, as in https://auth.example.com/oauth/token")
	}
	if typed == netpolicy.Mask(stored) || typed == netpolicy.MaskCredentials(stored) {
		return stored, nil
	}
	url, err := network.CheckURL(typed)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return "", fault.Invalid(field, "%s", refusal.Message)
	}
	if target, _ := netpolicy.Split(url); target.Authorization != "" || strings.Contains(url, netpolicy.Masked) {
		return "", fault.Invalid(field, "must hold no user name, password or ****; the client's id and secret have fields of their own")
	}
	return url, err
}

// checkSecret keeps a stored secret only for its own server. Otherwise anybody who may
// edit the endpoint could have it sent to themselves.
func (o OAuth2) checkSecret(stored OAuth2) (string, error) {
	const field = "oauth2.client_secret"
	if !keeps(o.ClientSecret) {
		return input.Line(field, o.ClientSecret, maxFieldBytes)
	}
	now, _ := netpolicy.Split(o.TokenURL) // its error is reported first
	before, err := netpolicy.Split(stored.TokenURL)
	if err != nil {
		return "", fault.Invalid(field, "is required")
	}
	if now.Scheme != before.Scheme || now.Host != before.Host {
		return "", fault.Invalid(field, "must be typed again, because the token URL is now at another server")
	}
	return stored.ClientSecret, nil
}
