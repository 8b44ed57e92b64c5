package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/web/admit"
	"github.com/waybill-project/waybill/web/problem"
)

type callerKey struct{}

func callerOf(ctx context.Context) auth.Caller {
	caller, _ := ctx.Value(callerKey{}).(auth.Caller) // the zero Caller is refused everything
	return caller
}

// authenticate runs before every operation, and before its body is read.
func (a *api) authenticate(ctx huma.Context, next func(huma.Context)) {
	scheme, key, _ := strings.Cut(ctx.Header("Authorization"), " ")
	caller, err := a.Keys.Authenticate(strings.TrimSpace(key))
	if !strings.EqualFold(scheme, "Bearer") {
		err = fault.Unauthenticated(`send an API key in the header "Authorization: Bearer KEY"`)
	}
	if account := ctx.Param("account"); err == nil && account != "" {
		err = caller.CheckAccount(account)
	}
	err = cmp.Or(err, checkLimit(caller.Operator().Limit(), ctx.Operation()))
	if err != nil {
		a.refuse(ctx, err)
		return
	}
	r, w := humago.Unwrap(ctx)
	admit.From(w).Guard(r, a.Keys.Recheck(caller))
	next(huma.WithValue(ctx, callerKey{}, caller))
}

func (a *api) operatorOnly(ctx huma.Context, next func(huma.Context)) {
	if err := callerOf(ctx.Context()).Operator().CheckHeld(); err != nil {
		a.refuse(ctx, err)
		return
	}
	next(ctx)
}

func (a *api) refuse(ctx huma.Context, err error) {
	p := problem.From(ctx.Context(), a.Log, err)
	if p.Status == http.StatusUnauthorized {
		ctx.SetHeader("WWW-Authenticate", "Bearer")
	}
	_ = huma.WriteErr(a.huma, ctx, p.Status, p.Detail()) // fails only if the client has disconnected
}

// route describes an operation: "GET /accounts", its id, its summary, and its
// status on success.
func route(pattern, id, summary string, status int) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, DefaultStatus: status}
}

func register[I, O any](a *api, op huma.Operation, handle func(context.Context, *I) (*O, error)) {
	if !slices.Contains(rawBodies, op.OperationID) {
		op.Middlewares = append(op.Middlewares, a.admit)
	}
	op.Middlewares = append(op.Middlewares, a.confine)
	op.BodyReadTimeout = -1 // package admit has read the body by then, under its own deadlines
	huma.Register(a.huma, op, func(ctx context.Context, in *I) (*O, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, Model(problem.From(ctx, a.Log, err))
		}
		return out, nil
	})
}

// forOperator makes an operation need an operator key.
func (a *api) forOperator(op huma.Operation) huma.Operation {
	op.Middlewares = append(huma.Middlewares{a.operatorOnly}, op.Middlewares...)
	op.Description = "Needs an operator key."
	return op
}

// operate registers an operation that acts across accounts.
func operate[I, O any](a *api, op huma.Operation, handle func(context.Context, auth.Operator, *I) (*O, error)) {
	register(a, a.forOperator(op), func(ctx context.Context, in *I) (*O, error) {
		return handle(ctx, callerOf(ctx).Operator(), in)
	})
}

// scoped registers an operation on the account in its path.
func scoped[I interface{ account() string }, O any](a *api, op huma.Operation, handle func(context.Context, auth.Scope, *I) (*O, error)) {
	register(a, op, func(ctx context.Context, in *I) (*O, error) {
		scope, err := callerOf(ctx).Scope(ctx, (*in).account())
		if err != nil {
			return nil, err
		}
		return handle(ctx, scope, in)
	})
}

// InAccount is the path of an account. huma reads embedded inputs only if
// they are exported.
type InAccount struct {
	Account string `path:"account" doc:"The account's id, chosen by the operator"`
}

func (in InAccount) account() string { return in.Account }

// Item is the path of one thing in an account.
type Item struct {
	InAccount
	ID string `path:"id"`
}

type reply[T any] struct {
	Body T
}

// putReply answers 201 for a new thing and 200 for one that was there.
type putReply[T any] struct {
	Status int
	Body   T
}

func put[T any](body T, created bool) *putReply[T] {
	if created {
		return &putReply[T]{http.StatusCreated, body}
	}
	return &putReply[T]{http.StatusOK, body}
}

// putRoute documents both answers of a putReply.
func putRoute[T any](a *api, pattern, id, summary string) huma.Operation {
	op := route(pattern, id, summary, http.StatusOK)
	op.Responses = map[string]*huma.Response{
		"201":     {Description: "Created", Content: content[T](a, "application/json")},
		"default": {Description: "Error", Content: content[huma.ErrorModel](a, "application/problem+json")},
	}
	return op
}

func content[T any](a *api, mediaType string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: a.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")}}
}
