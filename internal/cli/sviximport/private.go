package sviximport

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

// private is what Svix's list of endpoints leaves out. Only its hosted service has the last three.
type private struct {
	secret  string
	headers svixapi.Headers

	transformation *transformation
	oauth          *oauth
	mtls           *mtls
}

type transformation struct{ Enabled bool }

type oauth struct{ TokenURL string }

type mtls struct{ ServerCACert string }

func readPrivate(ctx context.Context, from Source, path string) (p private, err error) {
	key, err := get[svixapi.Secret](ctx, from, path+"/secret")
	if err != nil {
		return p, err
	}
	if p.secret, err = svixapi.ParseSecret("secret", key.Key); err != nil {
		return p, err
	}
	if p.headers, err = get[svixapi.Headers](ctx, from, path+"/headers"); err != nil {
		return p, err
	}
	if p.transformation, err = getIfSet[transformation](ctx, from, path+"/transformation"); err != nil {
		return p, err
	}
	if p.oauth, err = getIfSet[oauth](ctx, from, path+"/oauth"); err != nil {
		return p, err
	}
	p.mtls, err = getIfSet[mtls](ctx, from, path+"/mtls")
	return p, err
}

// getIfSet returns nil for a setting that the endpoint, the plan or the server does not have.
func getIfSet[T any](ctx context.Context, from Source, path string) (*T, error) {
	setting, err := get[*T](ctx, from, path)
	if slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, statusOf(err)) {
		return nil, nil
	}
	return setting, err
}

// lackingIn names what the receiver expects, and only a person can give the endpoint.
func (p private) lackingIn(ours endpoint.Endpoint) (lacking []string) {
	tls := cmp.Or(ours.Credentials.TLS, &credential.TLS{})
	if p.transformation != nil && p.transformation.Enabled && !ours.Transform.IsSet() {
		lacking = append(lacking, "a transform for its JavaScript transformation")
	}
	if p.oauth != nil && p.oauth.TokenURL != "" && ours.Credentials.OAuth2 == nil {
		lacking = append(lacking, "OAuth2")
	}
	// Svix never shows a client certificate, so only a setting that has no CA proves one.
	if p.mtls != nil && p.mtls.ServerCACert != "" && tls.CA == "" {
		lacking = append(lacking, "its own CA (with its client certificate, if it has one)")
	}
	if p.mtls != nil && p.mtls.ServerCACert == "" && tls.ClientCertificate == "" {
		lacking = append(lacking, "its client certificate for mutual TLS")
	}
	for _, name := range slices.Sorted(slices.Values(p.headers.Sensitive)) {
		if !containsFold(ours.HeaderNames(), name) {
			lacking = append(lacking, "the header "+name)
		}
	}
	return lacking
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
