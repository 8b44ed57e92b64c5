package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// Key is an account's API key, without its secret text.
type Key struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Ending    string    `json:"ending" doc:"The key's last four characters"`
	CreatedAt timestamp `json:"created_at"`
	CreatedBy *string   `json:"created_by" doc:"A person's e-mail address, or the name of an operator key. Null if it is not known"`
}

func fromKey(k apikey.Key) Key {
	return Key{k.ID, k.Name, k.Ending, timestamp(k.CreatedAt), orNull(k.CreatedBy)}
}

// NewKey is a key as it is shown once.
type NewKey struct {
	Key
	Text string `json:"key" doc:"Reaches this account's events, deliveries and endpoints alone, and cannot publish"`
}

// KeyRequest creates a key.
type KeyRequest struct {
	Name string `json:"name"`
}

func (a *api) keys() {
	scoped(a, a.forOperator(route("POST /accounts/{account}/keys", "createKey", "Create an API key for an account", http.StatusCreated)),
		func(ctx context.Context, scope auth.Scope, in *struct {
			InAccount
			Body KeyRequest
		}) (*reply[NewKey], error) {
			key, text, err := apikey.OfAccount(a.DB, scope).Create(ctx, in.Body.Name)
			return &reply[NewKey]{NewKey{fromKey(key), text}}, err
		})

	scoped(a, a.forOperator(route("GET /accounts/{account}/keys", "listKeys", "List an account's API keys", http.StatusOK)),
		func(ctx context.Context, scope auth.Scope, in *AccountPage) (*reply[List[Key]], error) {
			page, err := apikey.OfAccount(a.DB, scope).List(ctx, in.request())
			return list(page, fromKey), err
		})

	scoped(a, a.forOperator(route("DELETE /accounts/{account}/keys/{id}", "revokeKey", "Revoke an API key", http.StatusNoContent)),
		func(ctx context.Context, scope auth.Scope, in *Item) (*struct{}, error) {
			return nil, apikey.OfAccount(a.DB, scope).Revoke(ctx, in.ID)
		})
}
