package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/platform/hide"
)

// Account is one customer of the operator.
type Account struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	AlertEmails []string          `json:"alert_emails" nullable:"false"`
	Label       string            `json:"label"`
	Metadata    map[string]string `json:"metadata"`
	RequireTOTP bool              `json:"require_totp" doc:"Whether an owner has required a second factor of members who log in with a password"`
	Suspended   bool              `json:"suspended"`
	Limits      Limits            `json:"limits"`
	Version     *string           `json:"version" doc:"For its feed, its callback URLs and imported endpoints. Null is the original"`
	Features    []string          `json:"features" nullable:"false"`
	Hide        []string          `json:"hide" nullable:"false"`
	CreatedAt   timestamp         `json:"created_at"`

	SupportAccess consent.Setting `json:"support_access" enum:"open,ask"`
}

func fromAccount(a account.Account) Account {
	limits := Limits{orNone(a.MaxEndpoints), orNone(a.MaxInFlight), orNone(a.RateLimit), orNone(a.RetentionDays)}
	return Account{a.ID, a.Name, a.AlertEmails, a.Label, a.Metadata, a.RequireTOTP, a.Suspended, limits, orNull(string(a.Catalog.Version)), a.Catalog.Features, a.Catalog.Hide, timestamp(a.CreatedAt), a.SupportAccess}
}

// Limits are the operator's on one account. Null is no limit.
type Limits struct {
	MaxEndpoints  *int32 `json:"max_endpoints"`
	MaxInFlight   *int32 `json:"max_in_flight"`
	RateLimit     *int32 `json:"rate_limit_per_second"`
	RetentionDays *int32 `json:"event_retention_days" doc:"Null is the installation's retention, which also holds if it is shorter"`
}

// LimitsRequest changes an account's limits. Null is no limit, as is 0 for all but the retention.
type LimitsRequest struct {
	MaxEndpoints  clearable[int32] `json:"max_endpoints,omitzero" doc:"Replaces WAYBILL_MAX_ENDPOINTS"`
	MaxInFlight   clearable[int32] `json:"max_in_flight,omitzero" doc:"For each endpoint, whatever its own setting"`
	RateLimit     clearable[int32] `json:"rate_limit_per_second,omitzero" doc:"For each endpoint, whatever its own setting"`
	RetentionDays clearable[int32] `json:"event_retention_days,omitzero" doc:"From 8 up to WAYBILL_EVENT_RETENTION. Older events are deleted, with their attempts"`
}

// UnmarshalJSON takes null as every limit cleared.
func (l *LimitsRequest) UnmarshalJSON(text []byte) error {
	type plain LimitsRequest
	if string(text) == "null" {
		text = []byte(`{"max_endpoints": null, "max_in_flight": null, "rate_limit_per_second": null, "event_retention_days": null}`)
	}
	return decode(text, (*plain)(l))
}

func orNone(limit int32) *int32 {
	if limit == 0 {
		return nil
	}
	return &limit
}

// AccountRequest creates or changes an account. An absent field stays as it is, and null clears it.
type AccountRequest struct {
	Name        *string                      `json:"name,omitempty" doc:"Required for a new account"`
	AlertEmails clearable[[]string]          `json:"alert_emails,omitzero"`
	Label       clearable[string]            `json:"label,omitzero" doc:"A badge of up to 40 bytes on each of the account's pages, such as \"Test mode\""`
	Metadata    clearable[map[string]string] `json:"metadata,omitzero" doc:"Up to 50 strings of your own, which customers never see. Replaced whole"`
	Suspended   clearable[bool]              `json:"suspended,omitzero" doc:"Holds all of the account's sends"`
	Limits      LimitsRequest                `json:"limits,omitzero"`
	Version     clearable[string]            `json:"version,omitzero" doc:"A date, or null for the original. A new account gets the newest that is no draft. Its endpoints keep their own"`
	Features    clearable[[]string]          `json:"features,omitzero" doc:"Shows it the event types that have one of them"`
	Hide        clearable[[]string]          `json:"hide,omitzero" doc:"Parts of the portal that it is not shown, and is refused: any of transforms, filters, credentials, destinations, ordering, retry_policy, keys, members and usage"`

	SupportAccess clearable[string] `json:"support_access,omitzero" doc:"open, the default, or ask: staff then need an owner's approval to enter. An owner can set it too"`
}

func (r AccountRequest) fields(name string, longestRetention time.Duration) account.Fields {
	f := account.Fields{Name: name, Label: r.Label.value, PlanChange: account.PlanChange{
		Suspended: r.Suspended.value, MaxEndpoints: r.Limits.MaxEndpoints.value, MaxInFlight: r.Limits.MaxInFlight.value, RateLimit: r.Limits.RateLimit.value,
		RetentionDays: r.Limits.RetentionDays.value, LongestRetention: longestRetention,
	}}
	f.Catalog = account.CatalogChange{Version: r.Version.value, Features: r.Features.value, Hide: r.Hide.value}
	// Whoever sends 0 may mean "keep nothing", so it is refused as out of range, and does not clear the limit.
	if days := r.Limits.RetentionDays; days.value != nil && *days.value == 0 && !days.null {
		f.RetentionDays = new(int32(-1))
	}
	if emails := r.AlertEmails.value; emails != nil {
		f.AlertEmails = append([]string{}, *emails...)
	}
	if metadata := r.Metadata.value; metadata != nil {
		f.Metadata = map[string]string{}
		maps.Copy(f.Metadata, *metadata)
	}
	return f
}

func (a *api) saveAccount(ctx context.Context, op auth.Operator, id string, r AccountRequest) (account.Account, bool, error) {
	if r.Name == nil {
		saved, err := account.Edit(ctx, a.DB, op, id, func(was account.Account) (account.Fields, error) { return r.fields(was.Name, a.EventRetention), nil })
		if !fault.Is(err, fault.KindNotFound) {
			return saved, false, err
		}
	}
	return account.Save(ctx, a.DB, op, id, r.fields(*cmp.Or(r.Name, new("")), a.EventRetention))
}

func (a *api) accounts() {
	operate(a, putRoute[Account](a, "PUT /accounts/{account}", "putAccount", "Create or change an account. An absent field stays as it is, and null clears it"),
		func(ctx context.Context, op auth.Operator, in *struct {
			InAccount
			Body AccountRequest
		}) (*putReply[Account], error) {
			stored, created, err := a.saveWithSupportAccess(ctx, op, in.Account, in.Body)
			return put(fromAccount(stored), created), err
		})

	scoped(a, a.forOperator(route("GET /accounts/{account}", "getAccount", "Get an account", http.StatusOK)),
		func(ctx context.Context, scope auth.Scope, _ *InAccount) (*reply[Account], error) {
			found, err := account.Get(ctx, a.DB, scope)
			return &reply[Account]{fromAccount(found)}, err
		})

	operate(a, route("DELETE /accounts/{account}", "deleteAccount", "Delete an account and all its data. 202 means that workers finish the job", http.StatusNoContent),
		func(ctx context.Context, op auth.Operator, in *InAccount) (*struct{ Status int }, error) {
			finished, err := retention.DeleteAccount(ctx, a.DB, op, in.Account)
			if !finished {
				return &struct{ Status int }{http.StatusAccepted}, err
			}
			return &struct{ Status int }{http.StatusNoContent}, err
		})

	operate(a, route("GET /accounts", "listAccounts", "List accounts", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *Paging) (*reply[List[Account]], error) {
			page, err := account.List(ctx, a.DB, op, in.request())
			return list(page, fromAccount), err
		})
}

func (a *api) refuseHidden(ctx context.Context, scope auth.Scope, part hide.Part) error {
	hidden, err := account.Hidden(ctx, a.DB, scope, a.Endpoints.Hide)
	return cmp.Or(err, hidden.Refuse(part))
}
