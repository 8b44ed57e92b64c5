package endpoint

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// Callback is a one-off URL that has been checked.
type Callback struct {
	URL string
	// Host has its port, unless that is the scheme's usual one.
	Host string
}

// CheckCallback holds a callback URL to the rules for an endpoint's.
func (r Registry) CheckCallback(typed string) (Callback, error) {
	url, err := r.Network.CheckURL(typed)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return Callback{}, fault.Invalid("callback_url", "%s", refusal.Message)
	}
	target, err := netpolicy.Split(url)
	usualPort := ":443"
	if target.Scheme == "http" {
		usualPort = ":80"
	}
	return Callback{url, strings.TrimSuffix(target.Host, usualPort)}, err
}

// NewHost is a callback host that has no row yet.
type NewHost struct{ ID, AccountID, Host string }

// AddCallbackHosts stores hosts as rows of endpoints. Each row holds a copy of
// its account's callback secret, so a worker treats it as any endpoint.
func (r Registry) AddCallbackHosts(ctx context.Context, q *store.Queries, hosts []NewHost) error {
	if len(hosts) == 0 {
		return nil
	}
	accounts := make([]string, len(hosts))
	for i, h := range hosts {
		accounts[i] = h.AccountID
	}
	signers, err := r.lockCallbackSecrets(ctx, q, accounts...)
	if err != nil {
		return err
	}
	for _, h := range hosts {
		secret, extras, err := r.sealForHost(signers[h.AccountID], h.ID)
		if err != nil {
			return err
		}
		err = q.Later().CreateCallbackHost(ctx, store.CreateCallbackHostParams{
			ID: h.ID, AccountID: h.AccountID, Host: h.Host, SecretSealed: secret, ExtrasSealed: extras, MaxInFlight: DefaultMaxInFlight,
		})
		if err != nil {
			return fmt.Errorf("storing callback host %s: %w", h.Host, err)
		}
	}
	return nil
}

// CallbackHost returns one host of callback URLs.
func (r Registry) CallbackHost(ctx context.Context, scope auth.Scope, id string) (Endpoint, error) {
	row, err := r.DB.GetCallbackHost(ctx, store.GetCallbackHostParams{AccountID: scope.Account(), ID: id})
	return r.fromRow(row), store.Missing(err, "callback host", id)
}

// CallbackHosts pages through the hosts of an account's callback URLs.
func (r Registry) CallbackHosts(ctx context.Context, scope auth.Scope, page keyset.Request) (keyset.Page[Endpoint], error) {
	return keyset.Fetch(page, func(w keyset.Window) ([]store.Endpoint, error) {
		return r.DB.ListCallbackHosts(ctx, store.ListCallbackHostsParams{
			AccountID: scope.Account(), BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
		})
	}, r.listed(scope))
}

// TroubledCallbackHosts returns a few hosts that have failed since the given time,
// and still fail or have undelivered events.
func (r Registry) TroubledCallbackHosts(ctx context.Context, scope auth.Scope, since time.Time) ([]Endpoint, error) {
	rows, err := r.DB.ListTroubledCallbackHosts(ctx, store.ListTroubledCallbackHostsParams{AccountID: scope.Account(), Since: since, RowLimit: 5})
	if err != nil {
		return nil, fmt.Errorf("listing troubled callback hosts: %w", err)
	}
	hosts := make([]Endpoint, len(rows))
	for i, row := range rows {
		hosts[i] = r.fromRow(row.Endpoint)
	}
	return hosts, nil
}
