// Package access ends access. Whatever logs somebody out everywhere, removes them, changes
// their role or revokes a key goes through End, so that no way in is left open.
package access

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Holder says whose access ends, and how far.
type Holder struct {
	// loginID is a user's or a staff member's. Its sessions end, but for keptSession.
	loginID, keptSession string
	staff                bool
	// email is the address whose portal links and their sessions end: in account or, if that is nil, in all.
	email   string
	account *string
	// leaves is true if the address also loses its standing in the account.
	leaves bool
	keyID  string
}

// User is a login's sessions, and its address's portal links. An account-scoped login has not
// verified the address, so it reaches only the links of the account that it is confined to.
func User(id, email string, confinedTo *string) Holder {
	return Holder{loginID: id, email: email, account: confinedTo}
}

// Staff is a staff member's sessions and impersonation.
func Staff(id string) Holder { return Holder{loginID: id, staff: true} }

// Visitor is an address's portal links to one account.
func Visitor(accountID, email string) Holder { return Holder{email: email, account: &accountID} }

// Leaver is Visitor, with the invitations for the address and by it, and its place among those who get alerts.
func Leaver(accountID, email string) Holder {
	return Holder{email: email, account: &accountID, leaves: true}
}

// Key is the portal links that an operator key made.
func Key(id string) Holder { return Holder{keyID: id} }

// Keeping spares the login's session with this token.
func (h Holder) Keeping(session string) Holder {
	h.keptSession = session
	return h
}

// Ended says what an address had.
type Ended struct {
	// Accounts are those in which it had a portal link's session open.
	Accounts []string
	// Anything is false if it had no link, session, invitation or earlier visit.
	Anything bool
}

// End runs in the transaction that takes the access away. A request that is still open, in
// any process, finds out when it looks at its key or session again: see admit.Exchange.Guard.
//
// Links go before sessions. Deleting a link waits for a transaction that is
// using it, whose session the next statement then sees.
func End(ctx context.Context, q *store.Queries, h Holder) (ended Ended, err error) {
	if h.keyID != "" {
		return ended, endLinksOfKey(ctx, q, h.keyID)
	}
	if h.email != "" {
		if ended, err = endAddress(ctx, q, h); err != nil {
			return ended, err
		}
	}
	if h.loginID != "" {
		if err := q.DeleteSessionsOfLogin(ctx, store.DeleteSessionsOfLoginParams{LoginID: h.loginID, KeptHash: auth.Hash(h.keptSession)}); err != nil {
			return ended, fmt.Errorf("ending the login's sessions: %w", err)
		}
	}
	if h.staff {
		return ended, EndImpersonations(ctx, q, h.loginID, "")
	}
	return ended, nil
}

func endLinksOfKey(ctx context.Context, q *store.Queries, keyID string) error {
	if err := q.DeletePortalLinksOfKey(ctx, keyID); err != nil {
		return fmt.Errorf("deleting the key's unused portal links: %w", err)
	}
	if err := q.DeleteLinkSessionsOfKey(ctx, keyID); err != nil {
		return fmt.Errorf("ending the sessions from the key's portal links: %w", err)
	}
	return nil
}

func endAddress(ctx context.Context, q *store.Queries, h Holder) (Ended, error) {
	links, err := q.DeletePortalLinksOfEmail(ctx, store.DeletePortalLinksOfEmailParams{Email: h.email, AccountID: h.account})
	if err != nil {
		return Ended{}, fmt.Errorf("deleting the unused portal links: %w", err)
	}
	accounts, err := q.DeleteLinkSessionsOfEmail(ctx, store.DeleteLinkSessionsOfEmailParams{Email: h.email, AccountID: h.account})
	if err != nil {
		return Ended{}, fmt.Errorf("ending the portal-link sessions: %w", err)
	}
	ended := Ended{Accounts: accounts, Anything: links > 0 || len(accounts) > 0}
	if !h.leaves {
		return ended, nil
	}
	invitations, err := q.DeleteInvitationsForOrBy(ctx, store.DeleteInvitationsForOrByParams{AccountID: *h.account, Email: h.email})
	if err != nil {
		return Ended{}, fmt.Errorf("deleting the invitations: %w", err)
	}
	visits, err := q.ForgetLinkVisitor(ctx, store.ForgetLinkVisitorParams{AccountID: *h.account, Email: h.email})
	if err != nil {
		return Ended{}, fmt.Errorf("forgetting the visitor: %w", err)
	}
	ended.Anything = ended.Anything || invitations > 0 || visits > 0
	return ended, nil
}
