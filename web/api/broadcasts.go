package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
)

// BroadcastRequest publishes an event to every account that subscribes to its type.
type BroadcastRequest struct {
	Type    string          `json:"type" example:"maintenance.scheduled"`
	Payload json.RawMessage `json:"payload" doc:"Any JSON value. Receivers get exactly these bytes"`
	Version *string         `json:"version,omitempty" nullable:"true" doc:"The version whose shape the payload has. Absent is the original"`
	Timing
}

// Broadcast is the progress of a broadcast.
type Broadcast struct {
	ID        string     `json:"id"`
	Type      string     `json:"type"`
	State     string     `json:"state" enum:"running,finished,cancelled"`
	Total     int64      `json:"total" doc:"The accounts that subscribed when it began"`
	Done      int64      `json:"done"`
	Refused   int64      `json:"refused" doc:"Those of done that got no event, because they were deleted, or a withdrawal covered them, or the type's schema changed meanwhile"`
	RestID    string     `json:"continued_by,omitempty" doc:"The broadcast that has gone on with the rest"`
	CreatedAt timestamp  `json:"created_at"`
	EndedAt   *timestamp `json:"ended_at" nullable:"true"`
}

// BroadcastPath is the path of one broadcast.
type BroadcastPath struct {
	ID string `path:"id"`
}

func broadcastReply(b action.Action, err error) (*reply[Broadcast], error) {
	if err != nil {
		return nil, err
	}
	return &reply[Broadcast]{Broadcast{
		b.ID, b.EventTypes[0], string(b.State), b.Total, b.Done(), b.Failed + b.Passed, b.RestID, timestamp(b.CreatedAt), (*timestamp)(b.EndedAt),
	}}, nil
}

func (a *api) broadcasts() {
	start := route("POST /broadcasts", broadcastID, "Publish an event to every account that subscribes", http.StatusAccepted)
	operate(a, a.withRawBody(start, a.payloadLimit()), func(ctx context.Context, op auth.Operator, in *struct{ Idempotent }) (*reply[Broadcast], error) {
		body := rawBody(ctx)
		var sent typeAndPayload
		if err := fair.Scan(ctx, publish.ManyAccounts, len(body), func() error { return readEnvelope(body, &sent) }); err != nil {
			return nil, err
		}
		return broadcastReply(broadcast.Start(fair.WithAccount(ctx, publish.ManyAccounts), a.DB, a.Publisher, op, sent.event(in.Key)))
	})
	documentBody[BroadcastRequest](a, start)

	operate(a, route("GET /broadcasts/{id}", "getBroadcast", "Get a broadcast's progress", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *BroadcastPath) (*reply[Broadcast], error) {
			return broadcastReply(broadcast.Get(ctx, a.DB, op, in.ID))
		})

	operate(a, route("POST /broadcasts/{id}/cancel", "cancelBroadcast", "Cancel a broadcast. What it has published stays", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *BroadcastPath) (*reply[Broadcast], error) {
			return broadcastReply(broadcast.Cancel(ctx, a.DB, op, in.ID))
		})

	operate(a, route("POST /broadcasts/{id}/continue", "continueBroadcast", "Broadcast to the accounts that a cancelled one did not reach", http.StatusAccepted),
		func(ctx context.Context, op auth.Operator, in *BroadcastPath) (*reply[Broadcast], error) {
			return broadcastReply(broadcast.Continue(ctx, a.DB, op, in.ID))
		})
}
