package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
)

// Idempotent is the header that makes a request safe to repeat.
type Idempotent struct {
	Key string `header:"Idempotency-Key" doc:"The same key with the same request returns the first answer; with another request, 409"`
}

func (a *api) withHealth(ctx context.Context, scope auth.Scope, endpoints ...endpoint.Endpoint) ([]Endpoint, error) {
	diagnosed, err := diagnosis.OfEndpoints(ctx, a.DB, scope, endpoints...)
	if err != nil {
		return nil, err
	}
	for _, e := range diagnosed {
		a.Sources.AddToAll(e.Findings)
	}
	return each.Map(diagnosed, fromEndpoint), nil
}

// terms fills in the defaults. The request may be absent.
func (r *RotationRequest) terms() (secret string, overlap time.Duration, err error) {
	r = cmp.Or(r, &RotationRequest{})
	secret, err = endpoint.SecretFor(r.Signature, r.Secret)
	if r.OverlapSeconds == nil {
		return secret, endpoint.DefaultOverlap, err
	}
	return secret, time.Duration(*r.OverlapSeconds) * time.Second, err
}

func (a *api) endpoints() {
	const all, one = " /accounts/{account}/endpoints", " /accounts/{account}/endpoints/{id}"

	scoped(a, route("POST"+all, "createEndpoint", "Create an endpoint", http.StatusCreated),
		func(ctx context.Context, scope auth.Scope, in *struct {
			InAccount
			Idempotent
			Body EndpointRequest
		}) (*reply[NewEndpoint], error) {
			made, secret, err := a.Endpoints.Create(ctx, scope, in.Body.fields(&in.Body.URL, nil), in.Key)
			if err != nil {
				return nil, err
			}
			out, err := a.withWarnings(ctx, scope, made, in.Body.EventTypes.value)
			if err != nil {
				return nil, err
			}
			return &reply[NewEndpoint]{NewEndpoint{out, fromSecret(secret)}}, nil
		})

	scoped(a, route("GET"+all, "listEndpoints", "List endpoints", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *AccountPage) (*reply[List[Endpoint]], error) {
			page, err := a.Endpoints.List(ctx, scope, in.request())
			if err != nil {
				return nil, err
			}
			out, err := a.withHealth(ctx, scope, page.Items...)
			return list(keyset.Page[Endpoint]{Items: out, Next: page.Next}, func(e Endpoint) Endpoint { return e }), err
		})

	scoped(a, route("GET"+one, "getEndpoint", "Get an endpoint and its health", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Endpoint], error) {
			found, err := a.Endpoints.Get(ctx, scope, in.ID)
			if err != nil {
				return nil, err
			}
			out, err := a.withHealth(ctx, scope, found)
			if err != nil {
				return nil, err
			}
			return &reply[Endpoint]{out[0]}, nil
		})

	scoped(a, route("PATCH"+one, "updateEndpoint", "Change, pause or disable an endpoint", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			Item
			Body EndpointPatch
		}) (*reply[Endpoint], error) {
			updated, err := a.Endpoints.Update(ctx, scope, in.ID, in.Body.fields(in.Body.URL, in.Body.Status))
			if err != nil {
				return nil, err
			}
			out, err := a.withWarnings(ctx, scope, updated, in.Body.EventTypes.value)
			return &reply[Endpoint]{out}, err
		})

	scoped(a, route("DELETE"+one, "deleteEndpoint", "Delete an endpoint; its history stays", http.StatusNoContent),
		func(ctx context.Context, scope auth.Scope, in *Item) (*struct{}, error) {
			return nil, a.Endpoints.Delete(ctx, scope, in.ID)
		})

	scoped(a, route("POST"+one+"/rotate-secret", "rotateSecret", "Replace a signing secret, with an overlap", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			Item
			Body *RotationRequest
		}) (*reply[Secret], error) {
			typed, overlap, err := in.Body.terms()
			if err != nil {
				return nil, err
			}
			secret, err := a.Endpoints.Rotate(ctx, scope, in.ID, typed, overlap)
			return &reply[Secret]{fromSecret(secret)}, err
		})

	scoped(a, route("POST"+one+"/test", "testEndpoint", "Send an endpoint a test event", http.StatusAccepted),
		func(ctx context.Context, scope auth.Scope, in *struct {
			Item
			Body *TestRequest
		}) (*reply[Receipt], error) {
			asked := cmp.Or(in.Body, &TestRequest{})
			receipt, err := a.Publisher.TestIn(ctx, scope, in.ID, asked.Type, asked.Version.value)
			return &reply[Receipt]{fromReceipt(receipt)}, err
		})

	scoped(a, route("GET /accounts/{account}/callback-secret", "getCallbackSecret", "Get the secret that signs callbacks", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, _ *InAccount) (*reply[Secret], error) {
			secret, err := a.Endpoints.RevealCallbackSecret(ctx, scope)
			return &reply[Secret]{fromSecret(secret)}, err
		})

	scoped(a, route("POST /accounts/{account}/callback-secret/rotate", "rotateCallbackSecret", "Replace the secret that signs callbacks, with an overlap", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			InAccount
			Body *RotationRequest
		}) (*reply[Secret], error) {
			typed, overlap, err := in.Body.terms()
			if err != nil {
				return nil, err
			}
			secret, err := a.Endpoints.RotateCallbackSecret(ctx, scope, typed, overlap)
			return &reply[Secret]{fromSecret(secret)}, err
		})

	scoped(a, route("GET"+one+"/secret", "getEndpointSecret", "Get an endpoint's signing secret", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Secret], error) {
			secret, err := a.Endpoints.Reveal(ctx, scope, in.ID)
			return &reply[Secret]{fromSecret(secret)}, err
		})
}

// withWarnings is withHealth for an endpoint that has just been saved. It looks at the types if the request had any.
func (a *api) withWarnings(ctx context.Context, scope auth.Scope, e endpoint.Endpoint, given *[]string) (Endpoint, error) {
	all, err := a.withHealth(ctx, scope, e)
	if err != nil {
		return Endpoint{}, err
	}
	out := all[0]
	if given == nil || scope.Integration() != "" { // a suggestion could name a type that it may not know of
		return out, nil
	}
	unknown, err := eventtype.FindUnknown(ctx, a.DB, scope, e.EventTypes)
	for _, u := range unknown {
		warning := u.Name + " matches no event type that we know of."
		if u.Meant != "" {
			warning += " Did you mean " + u.Meant + "?"
		}
		out.Warnings = append(out.Warnings, warning)
	}
	return out, err
}
