package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/openapi"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/web/admit"
)

const (
	diffCatalogID  = "diffCatalog"
	applyCatalogID = "applyCatalog"
)

// CatalogDiff is how an OpenAPI document differs from the catalogue.
type CatalogDiff struct {
	Changes  []string `json:"changes" nullable:"false" doc:"What applying it does"`
	Problems []string `json:"problems" nullable:"false" doc:"Each breaking change that has no version, and each example that misses its schema"`
	Absent   []string `json:"absent" nullable:"false" doc:"The event types that the document lacks. They stay"`
}

func anyObject() map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}}}
}

func documentRoute(pattern, id, summary string) huma.Operation {
	op := route(pattern, id, summary, http.StatusOK)
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: anyObject()}}
	return op
}

func (a *api) catalog() {
	scoped(a, documentRoute("GET /accounts/{account}/event-types/openapi.json", "getWebhooksDocument", "Get the event types as an OpenAPI 3.1 document"),
		func(ctx context.Context, scope auth.Scope, in *struct {
			InAccount
			InVersion
		}) (*huma.StreamResponse, error) {
			calendar, v, err := account.Versions(ctx, a.DB.Queries, scope)
			if err == nil && in.version() != nil {
				v, err = calendar.Known(in.Version, scope.IsOperator(), v)
			}
			return a.document(openapi.Export{Reader: eventtype.Customer(scope), Version: v}), err
		})

	operate(a, documentRoute("GET /catalog", "exportCatalog", "Get the whole catalogue, with its versions, as an OpenAPI 3.1 document"),
		func(ctx context.Context, _ auth.Operator, _ *struct{}) (*huma.StreamResponse, error) {
			calendar, err := a.DB.Calendar(ctx)
			export := openapi.Export{Reader: eventtype.Operator}
			for _, r := range calendar.Releases {
				export.Version = r.Version
			}
			return a.document(export), err
		})

	a.takeDocument(route("POST /catalog/diff", diffCatalogID, "Compare an OpenAPI 3.1 document with the catalogue", http.StatusOK), eventtype.Request.Plan)
	a.takeDocument(route("POST /catalog/apply", applyCatalogID, "Make the catalogue agree with an OpenAPI 3.1 document, all or nothing", http.StatusOK), eventtype.Request.Apply)
}

func (a *api) takeDocument(op huma.Operation, run func(eventtype.Request, context.Context, *store.DB, auth.Operator) (eventtype.Plan, error)) {
	limit := admit.BodyLimit{Bytes: maxBatchBytes, Refusal: fault.TooLarge("body", "is too large; the limit is %d bytes, so put some of the types into another file", maxBatchBytes)}
	operate(a, a.withRawBody(op, limit), func(ctx context.Context, by auth.Operator, _ *struct{}) (*reply[CatalogDiff], error) {
		var text json.RawMessage
		if err := decode(rawBody(ctx), &text); err != nil {
			return nil, fault.Malformed("body", "%v", err)
		}
		request, err := openapi.Read(ctx, text)
		if err != nil {
			return nil, err
		}
		plan, err := run(request, ctx, a.DB, by)
		if err != nil {
			return nil, err
		}
		diff, err := plan.Diff(ctx, a.DB)
		return &reply[CatalogDiff]{CatalogDiff{append([]string{}, diff.Changes...), append([]string{}, diff.Problems...), append([]string{}, diff.Absent...)}}, err
	})
	a.huma.OpenAPI().Paths[op.Path].Post.RequestBody = &huma.RequestBody{Required: true, Content: anyObject()}
}

func (a *api) document(export openapi.Export) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		_, w := humago.Unwrap(ctx)
		w.Header().Set("Content-Type", "application/json")
		body := startedWriter{Writer: w}
		err := export.Write(ctx.Context(), a.DB, &body)
		if err == nil {
			return
		}
		if body.started {
			a.Log.Info("a download was cut short", "error", err)
			panic(http.ErrAbortHandler) // breaks the connection, so that the client sees that the document is incomplete
		}
		a.refuse(ctx, err)
	}}
}

type startedWriter struct {
	io.Writer
	started bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.started = true
	return w.Writer.Write(p)
}
