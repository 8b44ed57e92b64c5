package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// BodyVersion is a transform, with the attempts of one delivery whose body it made.
type BodyVersion struct {
	transform.Transform
	// Attempts come oldest first.
	Attempts []Attempt
}

// ForTransform is the event as a transform takes it.
func (e Event) ForTransform(scope auth.Scope) transform.Event {
	return transform.Event{AccountID: scope.Account(), ID: e.SentID(), Type: e.Type, CreatedAt: e.CreatedAt, Payload: e.Payload}
}

// BodyVersions groups attempts by their transform, in the order of first use.
func BodyVersions(ctx context.Context, db *store.DB, scope auth.Scope, attempts ...Attempt) (versions []BodyVersion, err error) {
	var ids []int64
	for _, a := range attempts {
		if a.TransformID != nil {
			ids = append(ids, *a.TransformID)
		}
	}
	var rows []store.TransformVersion
	if len(ids) > 0 {
		if rows, err = db.ListTransformVersions(ctx, store.ListTransformVersionsParams{AccountID: scope.Account(), IDs: ids}); err != nil {
			return nil, fmt.Errorf("reading the attempts' transforms: %w", err)
		}
	}
	for _, a := range attempts {
		var t transform.Transform
		for _, row := range rows {
			if a.TransformID != nil && row.ID == *a.TransformID {
				t = transform.Of(row.Expression, row.Format)
			}
		}
		i := slices.IndexFunc(versions, func(v BodyVersion) bool { return v.Transform == t })
		if i < 0 {
			i, versions = len(versions), append(versions, BodyVersion{Transform: t})
		}
		versions[i].Attempts = append(versions[i].Attempts, a)
	}
	return versions, nil
}

// BodyOf makes again the body of one of a delivery's attempts. With no attemptID, it
// makes the one that the endpoint would be sent now.
func BodyOf(ctx context.Context, db *store.DB, scope auth.Scope, deliveryID, attemptID string) ([]byte, error) {
	d, err := GetDelivery(ctx, db, scope, deliveryID)
	if err != nil {
		return nil, err
	}
	t, err := transformOf(ctx, db, scope, d, attemptID)
	if err != nil {
		return nil, err
	}
	event, err := GetEvent(ctx, db, scope, d.EventID)
	if err != nil {
		return nil, err
	}
	if err := event.NeedPayload(); err != nil {
		return nil, err
	}
	body, err := t.Apply(ctx, event.ForTransform(scope))
	if body.Error != "" {
		return nil, fault.Conflict("there is no body, because the transform failed: %s", body.Error)
	}
	return body.Bytes, err
}

func transformOf(ctx context.Context, db *store.DB, scope auth.Scope, d Delivery, attemptID string) (transform.Transform, error) {
	if attemptID == "" {
		row, err := db.GetDestination(ctx, store.GetDestinationParams{AccountID: scope.Account(), ID: d.Destination.ID})
		return transform.Of(row.Transform, row.Format), store.Missing(err, "endpoint", d.Destination.ID)
	}
	i := slices.IndexFunc(d.Attempts, func(a Attempt) bool { return a.ID == attemptID })
	if i < 0 {
		return transform.Transform{}, fault.NotFound("attempt", attemptID)
	}
	versions, err := BodyVersions(ctx, db, scope, d.Attempts[i])
	if err != nil {
		return transform.Transform{}, err
	}
	return versions[0].Transform, nil
}
