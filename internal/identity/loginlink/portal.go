package loginlink

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	defaultLinkSeconds = 5 * 60
	longestLinkSeconds = 7 * 24 * 3600
)

// LinkRequest asks for a portal link, as typed.
type LinkRequest struct {
	Email, Role string
	// ExpiresInSeconds is nil for five minutes.
	ExpiresInSeconds *int
	// Next is a page of the account, as a path or as a URL of this portal. It may be empty.
	Next string
	// Embed asks for a link that works only in a frame.
	Embed bool
	// Theme may be empty.
	Theme string
}

// MakePortalLink lets the operator's own app log its user in to one account, in one role.
func (l Links) MakePortalLink(ctx context.Context, op auth.Operator, accountID string, r LinkRequest) (link Link, err error) {
	scope, err := op.Scope(ctx, accountID)
	if err != nil {
		return link, err
	}
	email, emailErr := input.Email("email", r.Email)
	role, roleErr := auth.ParseRole(r.Role)
	seconds := *cmp.Or(r.ExpiresInSeconds, new(defaultLinkSeconds))
	next, nextErr := input.OptionalLine("next", r.Next, 4096)
	if err := cmp.Or(emailErr, roleErr, nextErr); err != nil {
		return link, err
	}
	if seconds < 1 || seconds > longestLinkSeconds {
		return link, fault.Invalid("expires_in_seconds", "must be between 1 and %d", longestLinkSeconds)
	}
	purpose, theme := PortalLink, input.Fold(r.Theme)
	if theme != "" {
		if _, err := input.Choice("theme", theme, "light", "dark", "system"); err != nil {
			return link, err
		}
	}
	if r.Embed {
		purpose = EmbedLink
		if !l.Embeddable {
			return link, fault.Invalid("embed", "no page may frame the portal; set WAYBILL_EMBED_ORIGINS to your dashboard's origin, such as https://app.example.com")
		}
	}
	if next, err = l.URLs.LandingPage(accountID, next); err != nil {
		return link, err
	}
	err = l.DB.Write(ctx, func(q *store.Queries) (err error) {
		link, err = l.issue(ctx, q, purpose, time.Duration(seconds)*time.Second, store.CreateTokenParams{
			Email: email, AccountID: &accountID, Role: new(string(role)), Next: next, Theme: theme, MadeBy: scope.Actor(), KeyID: op.KeyID(),
		})
		if err != nil {
			return err
		}
		// A lower role holds as soon as the operator's app says so. A higher one waits until the link is used.
		if err := q.LowerLinkVisitor(ctx, store.LowerLinkVisitorParams{AccountID: accountID, Email: email, Role: string(role)}); err != nil {
			return fmt.Errorf("lowering the visitor's role: %w", err)
		}
		if r.Embed {
			return nil // there is one for every page load, so only its use is logged
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.MadeLink, SubjectID: link.ID, SubjectName: email, Detail: "As " + string(role)})
	})
	return link, err
}

// Entry is the session that a portal link started, and what was stored with the link.
type Entry struct{ Session, AccountID, Next, Theme string }

// UsePortalLink starts a session that holds the link's account and role, and no user.
// The purpose is PortalLink or EmbedLink.
func (l Links) UsePortalLink(ctx context.Context, purpose Purpose, token string) (entry Entry, err error) {
	err = l.use(ctx, purpose, token, func(q *store.Queries, link store.Token) (err error) {
		entry = Entry{AccountID: *link.AccountID, Next: link.Next, Theme: link.Theme}
		if entry.Session, err = auth.BeginFromLink(ctx, q, link, purpose.hash); err != nil {
			return err
		}
		if err := q.NoteLinkVisitor(ctx, store.NoteLinkVisitorParams{AccountID: *link.AccountID, Email: link.Email, Role: *link.Role}); err != nil {
			return fmt.Errorf("noting the visitor: %w", err)
		}
		if purpose == EmbedLink { // under the lock on the visitor's row, so that two frames at once count once
			return audit.RecordEmbeddedVisit(ctx, q, *link.AccountID, link.Email, *cmp.Or(link.KeyID, new("")), auth.Role(*link.Role))
		}
		return audit.RecordAs(ctx, q, personActor(link.Email), *link.AccountID, audit.Note{Action: audit.UsedLink, SubjectID: link.ID, Detail: "As " + *link.Role})
	})
	return entry, err
}
