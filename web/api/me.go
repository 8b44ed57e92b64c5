package api

import (
	"context"
	"net/http"
)

const meID = "getMe"

// Me describes the key that asks.
type Me struct {
	ID            *string    `json:"id" doc:"Null for the key in WAYBILL_API_KEY"`
	Name          *string    `json:"name"`
	AccountID     *string    `json:"account_id" doc:"Null for an operator key"`
	Role          *string    `json:"role" doc:"member, viewer or integration. Null for an operator key"`
	Scope         *string    `json:"scope" doc:"all, publish, catalog or audit. Null for an account's key"`
	AccountPrefix *string    `json:"account_prefix" doc:"Set if an operator key reaches only the accounts whose ids begin with it"`
	ExpiresAt     *timestamp `json:"expires_at" nullable:"true"`
}

func (a *api) me() {
	register(a, route("GET /me", meID, "Describe the key that asks", http.StatusOK), func(ctx context.Context, _ *struct{}) (*reply[Me], error) {
		key, limit := callerOf(ctx).Key(), callerOf(ctx).Operator().Limit()
		me := Me{
			ID: orNull(key.ID), Name: orNull(key.Name), AccountID: orNull(key.AccountID), Role: orNull(string(key.Role)),
			AccountPrefix: orNull(limit.Prefix), ExpiresAt: (*timestamp)(key.ExpiresAt),
		}
		if key.AccountID == "" {
			me.Scope = new(limit.Scope())
		}
		return &reply[Me]{me}, nil
	})
}
