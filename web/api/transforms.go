package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/history"
)

// TransformTrialRequest asks for the bodies that a transform or a format would make.
type TransformTrialRequest struct {
	Transform  string            `json:"transform,omitempty"`
	Format     string            `json:"format,omitempty"`
	EventTypes []string          `json:"event_types,omitempty" doc:"Only events of these types are tried"`
	Channels   []string          `json:"channels,omitempty" doc:"Only events that have one of these channels are tried"`
	Version    clearable[string] `json:"version,omitzero" doc:"The events are tried in this version. Absent is the account's, and null the original"`
}

// TransformTrial is the result on one past event.
type TransformTrial struct {
	EventID string  `json:"event_id"`
	Type    string  `json:"type"`
	Body    *string `json:"body" doc:"The exact text that would be sent"`
	Error   *string `json:"error" doc:"Why there is no body"`
}

type rawReply struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (a *api) transforms() {
	scoped(a, route("POST /accounts/{account}/transform-trials", "tryTransform", "Try a transform or a format on up to 3 recent events", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			InAccount
			Body TransformTrialRequest
		}) (*reply[List[TransformTrial]], error) {
			if err := a.refuseHidden(ctx, scope, hide.Transforms); err != nil {
				return nil, err
			}
			previews, err := history.PreviewTransform(ctx, a.DB, scope, in.Body.Transform, in.Body.Format, history.Subscription{EventTypes: in.Body.EventTypes, Channels: in.Body.Channels, Version: in.Body.Version.value})
			return list(keyset.Page[history.BodyPreview]{Items: previews}, func(p history.BodyPreview) TransformTrial {
				return TransformTrial{p.ID, p.Type, orNull(string(p.Body.Bytes)), orNull(p.Body.Error)}
			}), err
		})

	op := route("GET /accounts/{account}/deliveries/{id}/body", "getDeliveryBody", "Get the exact body of a delivery's request", http.StatusOK)
	op.Responses = map[string]*huma.Response{
		"200":     {Description: "The body", Content: map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{}}}},
		"default": {Description: "Error", Content: content[huma.ErrorModel](a, "application/problem+json")},
	}
	scoped(a, op, func(ctx context.Context, scope auth.Scope, in *struct {
		Item
		Attempt string `query:"attempt" doc:"An attempt's id. Without it, the body is the one that would be sent now"`
	}) (*rawReply, error) {
		body, err := history.BodyOf(ctx, a.DB, scope, in.ID, id.Clean(in.Attempt))
		return &rawReply{"application/json", body}, err
	})
}
