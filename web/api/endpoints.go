package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/health"
	"github.com/waybill-project/waybill/internal/keyset"
)

// Endpoint is a URL that an account's events are sent to.
type Endpoint struct {
	ID           string          `json:"id"`
	URL          string          `json:"url" doc:"Credentials are masked"`
	Description  string          `json:"description"`
	EventTypes   []string        `json:"event_types" nullable:"false" doc:"Empty means every type"`
	RetryPolicy  *string         `json:"retry_policy"`
	MaxInFlight  int             `json:"max_in_flight"`
	CaptureBytes int             `json:"capture_response_bytes"`
	Status       endpoint.Status `json:"status" enum:"active,paused,disabled"`
	Health       Health          `json:"health"`
	CreatedAt    timestamp       `json:"created_at"`
	UpdatedAt    timestamp       `json:"updated_at"`
}

// Health is derived from an endpoint's attempts.
type Health struct {
	State         health.State `json:"state" enum:"disabled,paused,no_traffic,never_succeeded,failing,degraded,slow,healthy"`
	Message       string       `json:"message"`
	FailingSince  *timestamp   `json:"failing_since" nullable:"true" doc:"The first failure after the last success"`
	LastSuccessAt *timestamp   `json:"last_success_at" nullable:"true"`
	DisableAt     *timestamp   `json:"disable_at" nullable:"true" doc:"When it is disabled if it goes on failing. Set from the third day"`
}

// Secret is the key with which requests are signed.
type Secret struct {
	Secret string `json:"secret"`
}

// NewEndpoint is an endpoint with its signing secret.
type NewEndpoint struct {
	Endpoint
	Secret
}

// EndpointOptions are the settings that an endpoint need not be given.
type EndpointOptions struct {
	Description  clearable[string]   `json:"description,omitzero"`
	EventTypes   clearable[[]string] `json:"event_types,omitzero" doc:"Names, and wildcards such as invoice.*. None means every type"`
	Secret       *string             `json:"secret,omitempty" doc:"whsec_ and base64, or raw text. Generated when absent"`
	RetryPolicy  clearable[string]   `json:"retry_policy,omitzero"`
	MaxInFlight  *int                `json:"max_in_flight,omitempty" doc:"1 to 256; 32 by default"`
	CaptureBytes *int                `json:"capture_response_bytes,omitempty" doc:"How much to keep of a reply that is not 2xx: 0, the default, to 1024"`
}

func (o EndpointOptions) fields(url, status *string) endpoint.Fields {
	return endpoint.Fields{
		URL: url, Status: status, Description: o.Description.value, EventTypes: o.EventTypes.value,
		Secret: o.Secret, RetryPolicy: o.RetryPolicy.value, MaxInFlight: o.MaxInFlight, CaptureBytes: o.CaptureBytes,
	}
}

// EndpointRequest creates an endpoint.
type EndpointRequest struct {
	URL string `json:"url"`
	EndpointOptions
}

// EndpointPatch changes the fields that it names.
type EndpointPatch struct {
	URL    *string `json:"url,omitempty"`
	Status *string `json:"status,omitempty" doc:"active, paused or disabled"`
	EndpointOptions
}

// TestRequest asks for a test event.
type TestRequest struct {
	Type string `json:"type,omitempty" doc:"waybill.test by default. A type with an example in the catalogue gets that payload"`
}

// Idempotent is the header that makes a request safe to repeat.
type Idempotent struct {
	Key string `header:"Idempotency-Key" doc:"The same key with the same request returns the first answer; with another request, 409"`
}

func (a *api) withHealth(ctx context.Context, scope auth.Scope, endpoints ...endpoint.Endpoint) ([]Endpoint, error) {
	healths, err := health.Of(ctx, a.DB, scope, endpoints...)
	out := make([]Endpoint, len(endpoints))
	for i, e := range endpoints {
		h := healths[i]
		out[i] = Endpoint{
			ID: e.ID, URL: e.URL, Description: e.Description, EventTypes: e.EventTypes, RetryPolicy: e.RetryPolicy,
			MaxInFlight: e.MaxInFlight, CaptureBytes: e.CaptureBytes, Status: e.Status,
			CreatedAt: timestamp(e.CreatedAt), UpdatedAt: timestamp(e.UpdatedAt),
			Health: Health{h.State, h.Message, (*timestamp)(h.FailingSince), (*timestamp)(h.LastSuccessAt), (*timestamp)(h.DisableAt)},
		}
	}
	return out, err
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
			out, err := a.withHealth(ctx, scope, made)
			return &reply[NewEndpoint]{NewEndpoint{out[0], Secret{secret}}}, err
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
			return &reply[Endpoint]{out[0]}, err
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
			out, err := a.withHealth(ctx, scope, updated)
			return &reply[Endpoint]{out[0]}, err
		})

	scoped(a, route("DELETE"+one, "deleteEndpoint", "Delete an endpoint; its history stays", http.StatusNoContent),
		func(ctx context.Context, scope auth.Scope, in *Item) (*struct{}, error) {
			return nil, a.Endpoints.Delete(ctx, scope, in.ID)
		})

	scoped(a, route("POST"+one+"/test", "testEndpoint", "Send an endpoint a test event", http.StatusAccepted),
		func(ctx context.Context, scope auth.Scope, in *struct {
			Item
			Body *TestRequest
		}) (*reply[Receipt], error) {
			receipt, err := a.Publisher.Test(ctx, scope, in.ID, cmp.Or(in.Body, &TestRequest{}).Type)
			return &reply[Receipt]{fromReceipt(receipt)}, err
		})

	scoped(a, route("GET /accounts/{account}/callback-secret", "getCallbackSecret", "Get the secret that signs callbacks", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, _ *InAccount) (*reply[Secret], error) {
			secret, err := a.Endpoints.RevealCallbackSecret(ctx, scope)
			return &reply[Secret]{Secret{secret}}, err
		})

	scoped(a, route("GET"+one+"/secret", "getEndpointSecret", "Get an endpoint's signing secret", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *Item) (*reply[Secret], error) {
			secret, err := a.Endpoints.Reveal(ctx, scope, in.ID)
			return &reply[Secret]{Secret{secret}}, err
		})
}
