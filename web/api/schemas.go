package api

import (
	"context"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/fleet"
)

// PublishedTypes compares what was published with the catalogue.
type PublishedTypes struct {
	Since             timestamp          `json:"since" doc:"The counts cover seven days in UTC, today included"`
	Unfit             []UnfitType        `json:"unfit" nullable:"false" doc:"Types with payloads that did not fit their schema: the 100 latest"`
	Uncatalogued      []UncataloguedType `json:"uncatalogued" nullable:"false" doc:"Types that the catalogue lacks: the 100 most published"`
	UncataloguedTotal int64              `json:"uncatalogued_total"`
}

// UnfitType counts the publishes of one type that did not fit its schema.
type UnfitType struct {
	Name       string          `json:"name" doc:"In lower case"`
	Events     int64           `json:"events" doc:"All that were accepted"`
	Mismatches int64           `json:"mismatches" doc:"Those that were accepted although they did not fit"`
	Rejections int64           `json:"rejections"`
	LastAt     timestamp       `json:"last_at" doc:"The latest mismatch or rejection"`
	Sample     *MismatchSample `json:"sample,omitempty" doc:"The latest mismatch whose payload is still kept"`
}

// MismatchSample is an event that did not fit its schema.
type MismatchSample struct {
	AccountID string    `json:"account_id"`
	EventID   string    `json:"event_id"`
	Problem   string    `json:"problem"`
	CreatedAt timestamp `json:"created_at"`
}

// UncataloguedType is a type that was published, and that the catalogue lacks.
type UncataloguedType struct {
	Name       string    `json:"name" doc:"In lower case"`
	DidYouMean *string   `json:"did_you_mean" doc:"A name in the catalogue that is spelled nearly the same"`
	Events     int64     `json:"events"`
	LastAt     timestamp `json:"last_at"`
}

func fromUnfitType(t fleet.UnfitType) UnfitType {
	unfit := UnfitType{Name: t.Name, Events: t.Events, Mismatches: t.Mismatches, Rejections: t.Rejections, LastAt: timestamp(t.LastAt)}
	if t.EventID != "" {
		unfit.Sample = &MismatchSample{t.AccountID, t.EventID, t.Problem, timestamp(t.SampledAt)}
	}
	return unfit
}

func fromUncataloguedType(t fleet.UncataloguedType) UncataloguedType {
	return UncataloguedType{t.Name, orNull(t.Meant), t.Events, timestamp(t.LastAt)}
}

func (a *api) schemas() {
	operate(a, route("GET /published-types", "getPublishedTypes", "See the types that do not fit their schema, or are not in the catalogue", http.StatusOK),
		func(ctx context.Context, op auth.Operator, _ *struct{}) (*reply[PublishedTypes], error) {
			t, err := fleet.TypesForOperator(ctx, a.DB, op, time.Now())
			return &reply[PublishedTypes]{PublishedTypes{
				timestamp(t.Since), each.Map(t.Unfit, fromUnfitType), each.Map(t.Uncatalogued, fromUncataloguedType), t.AllUncatalogued,
			}}, err
		})
}
