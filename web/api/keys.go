package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// Key is an account's API key, without its secret text.
type Key struct {
	ID          string       `json:"id"`
	Name        string       `json:"name"`
	Ending      string       `json:"ending" doc:"The key's last four characters"`
	Role        auth.KeyRole `json:"role" enum:"member,viewer,integration"`
	Integration *string      `json:"integration_id" doc:"Shared by an integration key and those that replace it. It is the id of the first"`
	CreatedAt   timestamp    `json:"created_at"`
	CreatedBy   *string      `json:"created_by" doc:"A person's e-mail address, or the name of an operator key. Null if it is not known"`
	ExpiresAt   *timestamp   `json:"expires_at" nullable:"true" doc:"Null for never. An expired key is listed until it is revoked"`
	LastUsedAt  *timestamp   `json:"last_used_at" nullable:"true" doc:"Up to a minute behind. Null if no use has been recorded"`
}

func fromKey(k apikey.Key) Key {
	return Key{k.ID, k.Name, k.Ending, k.Role, orNull(k.Integration), timestamp(k.CreatedAt), orNull(k.CreatedBy), (*timestamp)(k.ExpiresAt), (*timestamp)(k.LastUsedAt)}
}

// NewKey is a key as it is shown once.
type NewKey struct {
	Key
	Text string `json:"key" doc:"Reaches this account's events, deliveries and endpoints alone, and cannot publish"`
}

// KeyRequest creates a key.
type KeyRequest struct {
	Name      string  `json:"name"`
	Role      *string `json:"role,omitempty" doc:"member, the default; viewer, which only reads; or integration, which sees only the endpoints that it made"`
	Replaces  *string `json:"replaces,omitempty" doc:"The id of an integration key, present or revoked, whose endpoints this one inherits. That key works until it is revoked"`
	ExpiresAt *string `json:"expires_at,omitempty" nullable:"true" doc:"RFC 3339, a date for its midnight in UTC, or a length of time such as 90 days. Never by default"`
}

func (a *api) keys() {
	scoped(a, a.forOperator(route("POST /accounts/{account}/keys", "createKey", "Create an API key for an account", http.StatusCreated)),
		func(ctx context.Context, scope auth.Scope, in *struct {
			InAccount
			Body KeyRequest
		}) (*reply[NewKey], error) {
			key, text, err := apikey.OfAccount(a.DB, scope).Create(ctx, in.Body.Name, apikey.Terms{Role: in.Body.Role, Replaces: in.Body.Replaces, Expires: in.Body.ExpiresAt})
			return &reply[NewKey]{NewKey{fromKey(key), text}}, err
		})

	scoped(a, a.forOperator(route("GET /accounts/{account}/keys", "listKeys", "List an account's API keys", http.StatusOK)),
		func(ctx context.Context, scope auth.Scope, in *AccountPage) (*reply[List[Key]], error) {
			page, err := apikey.OfAccount(a.DB, scope).List(ctx, in.request())
			return list(page, fromKey), err
		})

	scoped(a, a.forOperator(route("DELETE /accounts/{account}/keys/{id}", "revokeKey", "Revoke an API key. With an integration's last, its endpoints are disabled", http.StatusNoContent)),
		func(ctx context.Context, scope auth.Scope, in *Item) (*struct{}, error) {
			_, err := endpoint.RevokeKey(ctx, a.DB, scope, in.ID)
			return nil, err
		})
}
