package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// Recipe is how a request's body is made from its event.
type Recipe struct {
	// Version is the one that the request names.
	Version    shape.Version
	Downgrades shape.Downgrades
	Transform  transform.Transform
}

// Unconverted is the error of a body whose downgrade has failed. The cause is for the operator.
const Unconverted = "we could not convert it to the endpoint's version, which is our fault"

// KeepsPayload reports whether the body is the payload as it was published.
func (r Recipe) KeepsPayload() bool { return len(r.Downgrades) == 0 && !r.Transform.IsSet() }

// Body makes an event's body. It refuses a masked event, which gives no body that was ever sent.
func (r Recipe) Body(ctx context.Context, scope auth.Scope, e Event) (transform.Body, error) {
	if e.Masked() {
		return transform.Body{}, ErrWithheld
	}
	payload, failure, err := r.Downgrades.Apply(ctx, scope.Account(), e.Payload)
	if err != nil || failure != nil {
		return transform.Body{Error: Unconverted}, err
	}
	return r.Transform.Apply(ctx, transform.Event{AccountID: scope.Account(), ID: e.SentID(), Type: e.Type, CreatedAt: e.CreatedAt, Payload: payload, Alert: e.Alert})
}

// PresentRecipe is that of a request sent now. A deleted endpoint's keeps the payload.
func PresentRecipe(ctx context.Context, db *store.DB, scope auth.Scope, destinationID string, e Event) (r Recipe, err error) {
	r.Version = e.Version
	row, err := db.GetDestination(ctx, store.GetDestinationParams{AccountID: scope.Account(), ID: destinationID})
	if errors.Is(err, pgx.ErrNoRows) {
		return r, nil
	}
	r.Transform = transform.Of(row.Transform, row.Format)
	if err != nil || e.Version == shape.Original || e.Test {
		return r, err
	}
	if row.CallbackHost != nil {
		if _, row.Version, err = account.Versions(ctx, db.Queries, scope); err != nil {
			return r, err
		}
	}
	downgrades, err := db.PresentDowngrades(ctx)
	r.Version, r.Downgrades = min(e.Version, row.Version), downgrades.Between(e.Type, e.Version, row.Version)
	return r, err
}

// PastRecipe is a recipe, with the attempts of one delivery whose body it made.
type PastRecipe struct {
	Recipe
	// Attempts come oldest first.
	Attempts []Attempt
}

// PastRecipes groups attempts by their recipe, in the order of first use.
func PastRecipes(ctx context.Context, db *store.DB, scope auth.Scope, attempts ...Attempt) (recipes []PastRecipe, err error) {
	var transformIDs, downgradeIDs []int64
	for _, a := range attempts {
		downgradeIDs = append(downgradeIDs, a.DowngradeIDs...)
		if a.TransformID != nil {
			transformIDs = append(transformIDs, *a.TransformID)
		}
	}
	var transforms []store.TransformVersion
	if len(transformIDs) > 0 {
		if transforms, err = db.ListTransformVersions(ctx, store.ListTransformVersionsParams{AccountID: scope.Account(), IDs: transformIDs}); err != nil {
			return nil, fmt.Errorf("reading the attempts' transforms: %w", err)
		}
	}
	downgrades, err := db.Downgrades(ctx, downgradeIDs)
	for _, a := range attempts {
		r := Recipe{Version: a.Version, Downgrades: slices.DeleteFunc(slices.Clone(downgrades), func(d shape.Downgrade) bool { return !slices.Contains(a.DowngradeIDs, d.ID) })}
		for _, row := range transforms {
			if a.TransformID != nil && row.ID == *a.TransformID {
				r.Transform = transform.Of(row.Expression, row.Format)
			}
		}
		i := slices.IndexFunc(recipes, func(p PastRecipe) bool {
			return p.Version == r.Version && p.Transform == r.Transform && slices.Equal(p.Downgrades, r.Downgrades)
		})
		if i < 0 {
			i, recipes = len(recipes), append(recipes, PastRecipe{Recipe: r})
		}
		recipes[i].Attempts = append(recipes[i].Attempts, a)
	}
	return recipes, err
}

// BodyOf makes again the body of one of a delivery's attempts. With no attemptID, it
// makes the one that the endpoint would be sent now.
func BodyOf(ctx context.Context, db *store.DB, scope auth.Scope, deliveryID, attemptID string) ([]byte, error) {
	d, err := GetDelivery(ctx, db, scope, deliveryID)
	if err != nil {
		return nil, err
	}
	event, err := GetEvent(ctx, db, scope, d.EventID)
	if err != nil {
		return nil, err
	}
	recipe, err := recipeOf(ctx, db, scope, d, attemptID, event)
	if err := cmp.Or(err, event.NeedPayload()); err != nil {
		return nil, err
	}
	body, err := recipe.Body(ctx, scope, event)
	switch {
	case err != nil, body.Error == "":
		return body.Bytes, err
	case body.Error == Unconverted:
		return nil, fault.Conflict("there is no body, because %s", Unconverted)
	}
	return nil, fault.Conflict("there is no body, because the transform failed: %s", body.Error)
}

func recipeOf(ctx context.Context, db *store.DB, scope auth.Scope, d Delivery, attemptID string, e Event) (Recipe, error) {
	if attemptID == "" && d.Destination.Status == endpoint.Deleted {
		return Recipe{}, fault.NotFound("endpoint", d.Destination.ID)
	}
	if attemptID == "" {
		return PresentRecipe(ctx, db, scope, d.Destination.ID, e)
	}
	i := slices.IndexFunc(d.Attempts, func(a Attempt) bool { return a.ID == attemptID })
	if i < 0 {
		return Recipe{}, fault.NotFound("attempt", attemptID)
	}
	recipes, err := PastRecipes(ctx, db, scope, d.Attempts[i])
	if err != nil {
		return Recipe{}, err
	}
	return recipes[0].Recipe, nil
}
