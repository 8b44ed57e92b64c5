// Package sso asks the operator's OpenID Connect provider who a staff member is: the
// authorization code flow, with PKCE, state and nonce. It stores nothing.
package sso

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

// Timeout bounds everything that one step asks of the provider.
const Timeout = 8 * time.Second

// ErrUnreachable is wrapped by every error that the person logging in can do nothing about.
var ErrUnreachable = errors.New("the identity provider did not answer as it should")

// Provider is the operator's identity provider. Its description is fetched at each step,
// so a process starts while the provider is down, and follows a change of its keys.
type Provider struct {
	Settings    config.OIDC
	RedirectURL string
}

// Attempt holds one login's secrets, which the browser keeps between the two steps.
type Attempt struct{ State, Nonce, Verifier string }

type client struct {
	*oidc.Provider
	oauth oauth2.Config
}

// bound limits the time, also of the fetch of keys, which does not use the context's deadline.
func bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(oidc.ClientContext(ctx, &http.Client{Timeout: Timeout}), Timeout)
}

func (p Provider) discover(ctx context.Context) (client, error) {
	s := p.Settings
	provider, err := oidc.NewProvider(ctx, s.Issuer)
	if other, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok && strings.TrimSuffix(other.Discovered, "/") == strings.TrimSuffix(s.Issuer, "/") {
		provider, err = oidc.NewProvider(ctx, other.Discovered)
	}
	if err != nil {
		return client{}, fmt.Errorf("%w: reading its description: %.500s", ErrUnreachable, err.Error())
	}
	return client{provider, oauth2.Config{ClientID: s.ClientID, Endpoint: provider.Endpoint(), RedirectURL: p.RedirectURL, Scopes: scopes(provider, s)}}, nil
}

func scopes(provider *oidc.Provider, s config.OIDC) []string {
	if chosen := credential.Scopes(s.Scopes); slices.Contains(chosen, oidc.ScopeOpenID) {
		return chosen
	} else if len(chosen) > 0 {
		return append([]string{oidc.ScopeOpenID}, chosen...)
	}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	usual := []string{oidc.ScopeOpenID, "email", "profile"}
	// Some providers send groups only for this scope, and others refuse a scope that they do not know.
	if provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
		return append(usual, "groups")
	}
	return usual
}

// Refusal words the error that the provider sent the browser back with.
func Refusal(code, description string) error {
	said := fmt.Sprintf("your identity provider refused the login with %.60s", code)
	if description != "" {
		said += fmt.Sprintf(" (%.200s)", description)
	}
	if code == "invalid_scope" {
		said += `; set WAYBILL_OIDC_SCOPES to the scopes that this client has, such as "openid email profile"`
	}
	return fault.Forbidden("%s", said)
}

// Start returns the provider's page to send the browser to.
func (p Provider) Start(ctx context.Context) (page string, a Attempt, err error) {
	ctx, cancel := bound(ctx)
	defer cancel()
	c, err := p.discover(ctx)
	if err != nil {
		return "", a, err
	}
	a = Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return c.oauth.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

// Finish trades the code that the browser came back with for an identity. The caller has matched the state.
func (p Provider) Finish(ctx context.Context, a Attempt, code string) (Identity, error) {
	ctx, cancel := bound(ctx)
	defer cancel()
	c, err := p.discover(ctx)
	if err != nil {
		return Identity{}, err
	}
	tokens, err := p.trade(ctx, c.Endpoint().TokenURL, a, code)
	if err != nil {
		return Identity{}, err
	}
	token, err := c.Verifier(&oidc.Config{ClientID: p.Settings.ClientID}).Verify(ctx, tokens.ID)
	if err != nil {
		return Identity{}, fmt.Errorf("%w: checking the ID token: %w", ErrUnreachable, err)
	}
	if token.Nonce != a.Nonce || token.Subject == "" {
		return Identity{}, fault.Unauthenticated("your identity provider's answer belongs to another login; start again")
	}
	var said answer
	if err := token.Claims(&said.claims); err != nil {
		return Identity{}, fmt.Errorf("%w: reading the ID token's claims: %w", ErrUnreachable, err)
	}
	if (said.text("email") == "" || said.list(groupsClaim(p.Settings)) == nil) && c.UserInfoEndpoint() != "" {
		said.userinfoFailure = c.addUserinfo(ctx, said.claims, token.Subject, tokens.Access)
	}
	return said.identity(token.Issuer, token.Subject, p.Settings), nil
}

func (p Provider) trade(ctx context.Context, tokenURL string, a Attempt, code string) (credential.Token, error) {
	post := func(header http.Header, form string) (int, []byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, tokenURL, strings.NewReader(form))
		if err != nil {
			return 0, nil, err
		}
		request.Header = header
		response, err := (&http.Client{Timeout: Timeout}).Do(request)
		if err != nil {
			return 0, nil, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(io.LimitReader(response.Body, credential.MaxTokenResponseBytes))
		return response.StatusCode, body, err
	}
	tokens, err := credential.TokenClient{ID: p.Settings.ClientID, Secret: p.Settings.ClientSecret, Post: post}.Ask(url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {p.RedirectURL}, "code_verifier": {a.Verifier},
	})
	refusals, refused := errors.AsType[credential.TokenRefusals](err)
	switch {
	case slices.ContainsFunc(refusals, func(r credential.TokenRefusal) bool { return r.Code == "invalid_grant" }):
		return tokens, fault.Unauthenticated("your identity provider refused this login's code, which has been used or has expired; start again")
	case refused:
		return tokens, fmt.Errorf("%w: trading the code: %w: %.500q", ErrUnreachable, err, refusals[0].Description)
	case err != nil:
		return tokens, fmt.Errorf("%w: trading the code: %.500s", ErrUnreachable, err.Error())
	}
	return tokens, nil
}

func (c client) addUserinfo(ctx context.Context, to claims, subject, accessToken string) error {
	info, err := c.UserInfo(ctx, oauth2.StaticTokenSource(&oauth2.Token{AccessToken: accessToken}))
	if err != nil {
		return err
	}
	if info.Subject != subject {
		return errors.New("userinfo is about another subject than the ID token")
	}
	var more claims
	if err := info.Claims(&more); err != nil {
		return err
	}
	to.fillFrom(more)
	return nil
}
