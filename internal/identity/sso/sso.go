// Package sso asks the operator's OpenID Connect provider who a staff member is: the
// authorization code flow, with PKCE, state and nonce. It stores nothing.
package sso

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/platform/config"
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
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	scopes := []string{oidc.ScopeOpenID, "email", "profile"}
	// Some providers send groups only for this scope, and others refuse a scope that they do not know.
	if provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return client{provider, oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: p.RedirectURL, Scopes: scopes}}, nil
}

// Start returns the provider's page to send the browser to.
func (p Provider) Start(ctx context.Context) (url string, a Attempt, err error) {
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
	tokens, err := c.oauth.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode == "invalid_grant" {
		return Identity{}, fault.Unauthenticated("your identity provider refused this login's code, which has been used or has expired; start again")
	} else if err != nil {
		return Identity{}, fmt.Errorf("%w: trading the code: %.500s", ErrUnreachable, err.Error())
	}
	signed, _ := tokens.Extra("id_token").(string) // an empty one fails the check
	token, err := c.Verifier(&oidc.Config{ClientID: p.Settings.ClientID}).Verify(ctx, signed)
	if err != nil {
		return Identity{}, fmt.Errorf("%w: checking the ID token: %w", ErrUnreachable, err)
	}
	if token.Nonce != a.Nonce || token.Subject == "" {
		return Identity{}, fault.Unauthenticated("your identity provider's answer belongs to another login; start again")
	}
	said, err := c.claims(ctx, token, tokens)
	if err != nil {
		return Identity{}, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return said.identity(token.Issuer, token.Subject, p.Settings)
}

// claims reads the ID token, and asks the userinfo endpoint if that lacks something.
func (c client) claims(ctx context.Context, token *oidc.IDToken, tokens *oauth2.Token) (said claims, err error) {
	if err := token.Claims(&said); err != nil {
		return said, fmt.Errorf("reading the ID token's claims: %w", err)
	}
	if said.Email != "" && said.Groups != nil || c.UserInfoEndpoint() == "" {
		return said, nil
	}
	info, err := c.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	switch {
	case err != nil:
		return said, fmt.Errorf("asking for userinfo: %.500s", err.Error())
	case info.Subject != token.Subject:
		return said, errors.New("userinfo is about another subject than the ID token")
	}
	if err := info.Claims(&said); err != nil {
		return said, fmt.Errorf("reading userinfo: %w", err)
	}
	return said, nil
}
