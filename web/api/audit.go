package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
)

// AuditEntry says who did what. Its actor, action and subject_name make a sentence.
type AuditEntry struct {
	ID          string         `json:"id"`
	CreatedAt   timestamp      `json:"created_at"`
	AccountID   *string        `json:"account_id" doc:"Null for an entry about the installation"`
	Actor       string         `json:"actor"`
	ActorKind   auth.ActorKind `json:"actor_kind" enum:"person,key,staff,system"`
	ActorEmail  *string        `json:"actor_email" doc:"A staff member's. Null for an account's own key"`
	Action      audit.Action   `json:"action" doc:"Such as \"added the endpoint\". The words of an action never change"`
	SubjectID   *string        `json:"subject_id"`
	SubjectName *string        `json:"subject_name" doc:"As it was at the time"`
	Detail      *string        `json:"detail"`
	Reason      *string        `json:"reason" doc:"The one that staff or the operator gave"`
}

func fromEntry(e audit.Entry) AuditEntry {
	return AuditEntry{
		e.ID, timestamp(e.At), orNull(e.AccountID), e.Actor.Name, e.Actor.Kind, orNull(e.Actor.Email),
		e.Action, orNull(e.SubjectID), orNull(e.SubjectName), orNull(e.Detail), orNull(e.Actor.Reason),
	}
}

// AuditEntries is one page of the audit log, oldest first.
type AuditEntries struct {
	Data       []AuditEntry `json:"data" nullable:"false"`
	NextCursor string       `json:"next_cursor" doc:"Never null. Keep it, and send it with the next poll"`
	HasMore    bool         `json:"has_more" doc:"Whether to ask again at once, even after an empty page"`
}

func fromEntries(feed audit.Feed) *reply[AuditEntries] {
	return &reply[AuditEntries]{AuditEntries{each.Map(feed.Entries, fromEntry), feed.Next, feed.More}}
}

func (a *api) auditLog() {
	operate(a, route("GET /audit", "readAudit", "Follow the audit log of the installation and every account, oldest first", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *struct {
			Paging
			Period
		}) (*reply[AuditEntries], error) {
			feed, err := audit.FollowAll(ctx, a.DB, op, input.Period(in.Period), in.request())
			return fromEntries(feed), err
		})

	register(a, route("GET /accounts/{account}/audit", "readAccountAudit", "Follow an account's activity, oldest first", http.StatusOK),
		func(ctx context.Context, in *struct {
			AccountPage
			Period
		}) (*reply[AuditEntries], error) {
			caller := callerOf(ctx)
			scope, err := caller.AuditScope(ctx, in.Account)
			if err != nil {
				return nil, err
			}
			feed, err := audit.Follow(ctx, a.DB, scope, input.Period(in.Period), in.request())
			if caller.Operator().CheckHeld() != nil {
				feed.Entries = each.Map(feed.Entries, audit.Entry.ForCustomer)
			}
			return fromEntries(feed), err
		})
}
