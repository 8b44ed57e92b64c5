// Package consent lets an account decide when the operator's staff may enter it. Its setting, its requests
// and the start of each impersonation change under the account's lock, so no visit slips past a refusal.
package consent

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Setting is an account's support_access.
type Setting string

// Under Open, staff give a reason and enter. Under Ask, an owner must approve first.
const (
	Open Setting = "open"
	Ask  Setting = "ask"
)

// ParseSetting reads a setting as typed.
func ParseSetting(typed string) (Setting, error) {
	return input.Choice("support_access", typed, Open, Ask)
}

// URLs gives the pages that mail links to. ui.URLs implements it.
type URLs interface {
	Settings(accountID string) string
	Case(accountID string) string
}

// Desk takes requests and their answers, and tells whom they concern.
type Desk struct {
	DB   *store.DB
	URLs URLs
	// Product is the portal's name, for mail.
	Product string
	// CanMail is false if no mail server is set up.
	CanMail bool
}

// Set changes the setting. Ask ends the visits that are running, since nobody has approved them.
// Open is mailed to the owners.
func (d Desk) Set(ctx context.Context, scope auth.Scope, to Setting) error {
	if err := scope.Require(auth.Consent); err != nil {
		return err
	}
	return write(ctx, d.DB, scope.Account(), func(a lockedAccount) error {
		if a.setting == to {
			return nil
		}
		if err := a.q.SetSupportAccess(ctx, store.SetSupportAccessParams{ID: a.id, SupportAccess: string(to)}); err != nil {
			return fmt.Errorf("saving the account's support access: %w", err)
		}
		if to == Ask {
			return a.beginAsking(ctx, scope)
		}
		if err := a.q.DeleteAccessRequests(ctx, each.Map(a.requests, func(r Request) string { return r.ID })); err != nil {
			return fmt.Errorf("deleting the account's requests for access: %w", err)
		}
		if err := audit.Record(ctx, a.q, scope, audit.Note{Action: audit.ChangedSupportAccess, Detail: "Staff may enter without asking"}); err != nil {
			return err
		}
		return d.mailOwners(ctx, a, openedMail(a.name, scope.Who()))
	})
}

func (a lockedAccount) beginAsking(ctx context.Context, scope auth.Scope) error {
	if err := audit.Record(ctx, a.q, scope, audit.Note{Action: audit.ChangedSupportAccess, Detail: "Staff must ask an owner first"}); err != nil {
		return err
	}
	return access.EndImpersonationsOf(ctx, a.q, a.id, "", "The account now wants to be asked first")
}
