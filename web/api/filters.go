package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/history"
)

// TrialRequest asks for a filter preview. It and Trial are schema names in the
// OpenAPI document, so they cannot be renamed.
type TrialRequest struct {
	Filter     string            `json:"filter"`
	EventTypes []string          `json:"event_types,omitempty" doc:"Only events of these types are tried"`
	Channels   []string          `json:"channels,omitempty" doc:"Only events that have one of these channels are tried"`
	Version    clearable[string] `json:"version,omitzero" doc:"The events are tried in this version. Absent is the account's, and null the original"`
}

// Trial is the result of running a filter on one past event.
type Trial struct {
	EventID string  `json:"event_id"`
	Type    string  `json:"type"`
	Matches bool    `json:"matches"`
	Error   *string `json:"error" doc:"Why the filter gave no answer, which counts as no match"`
}

func (a *api) filters() {
	scoped(a, route("POST /accounts/{account}/filter-trials", "tryFilter", "Try a filter on up to 20 recent events", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			InAccount
			Body TrialRequest
		}) (*reply[List[Trial]], error) {
			if err := a.refuseHidden(ctx, scope, hide.Filters); err != nil {
				return nil, err
			}
			previews, err := history.PreviewFilter(ctx, a.DB, scope, in.Body.Filter, history.Subscription{EventTypes: in.Body.EventTypes, Channels: in.Body.Channels, Version: in.Body.Version.value})
			return list(keyset.Page[history.FilterPreview]{Items: previews}, func(t history.FilterPreview) Trial { return Trial{t.ID, t.Type, t.Matches, orNull(t.Error)} }), err
		})
}
