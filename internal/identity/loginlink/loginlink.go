// Package loginlink handles portal links, invitations and password resets. Each
// link works once, is stored as a hash, and is used up only by a POST, so a mail
// scanner that opens it does no harm.
package loginlink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/totp"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/store"
)

// Purpose is what a link is for.
type Purpose string

// The purposes. They are stored in tokens.purpose.
const (
	PortalLink Purpose = "portal_link"
	Invitation Purpose = "invitation"
	Reset      Purpose = "reset"
	// EmbedLink is a portal link for a frame. It is stored as a PortalLink, under auth.EmbedHash.
	EmbedLink Purpose = "embed_link"
)

func (p Purpose) stored() string {
	if p == EmbedLink {
		return string(PortalLink)
	}
	return string(p)
}

func (p Purpose) hash(token string) []byte {
	token = strings.TrimSpace(token)
	if p == EmbedLink {
		return auth.EmbedHash(token)
	}
	return auth.Hash(token)
}

// URLs knows the portal's pages, which this package does not. ui.URLs implements it.
type URLs interface {
	// LoginLink is the URL that a person opens to use a token.
	LoginLink(purpose Purpose, token string) string
	// LandingPage checks the page that a portal link is asked to open, and returns its path.
	LandingPage(accountID, next string) (string, error)
}

// Links makes login links and redeems them.
type Links struct {
	DB *store.DB
	// Mailer is nil where no mail can be sent.
	Mailer *mail.Mailer
	URLs   URLs
	// Product is the portal's name, for mail.
	Product string
	Log     *slog.Logger
	TOTP    totp.Factors
	// Embeddable is true if some origin may frame the portal.
	Embeddable bool
	// NoPasswords is true if portal links are the only way in.
	NoPasswords bool
}

// Link describes a link that has not been used.
type Link struct {
	ID, Email, AccountID, AccountName, MadeBy string
	Role                                      auth.Role
	// Mailed is true if the link was mailed and never shown to the inviter, so that
	// using it verifies the address.
	Mailed    bool
	ExpiresAt time.Time
	// URL is known only when the link has just been made.
	URL string
}

func fromRow(row store.Token) Link {
	return Link{
		ID: row.ID, Email: row.Email, AccountID: *cmp.Or(row.AccountID, new("")), MadeBy: row.MadeBy,
		Role: auth.Role(*cmp.Or(row.Role, new(""))), Mailed: row.Mailed, ExpiresAt: row.ExpiresAt,
	}
}

// issue stores a new token's hash, and returns the link that holds the token.
func (l Links) issue(ctx context.Context, q *store.Queries, purpose Purpose, lifetime time.Duration, params store.CreateTokenParams) (Link, error) {
	token, _ := auth.NewToken()
	params.ID, params.TokenHash, params.Purpose, params.LifetimeSeconds = id.Token.New(), purpose.hash(token), purpose.stored(), lifetime.Seconds()
	row, err := q.CreateToken(ctx, params)
	if err != nil {
		return Link{}, fmt.Errorf("saving the %s token: %w", purpose, err)
	}
	link := fromRow(row)
	link.URL = l.URLs.LoginLink(purpose, token)
	return link, nil
}

var errLinkGone = &fault.Error{Kind: fault.KindNotFound, Message: "this link has been used, withdrawn or has expired; ask for a new one"}

// Peek describes a link without using it.
func (l Links) Peek(ctx context.Context, purpose Purpose, token string) (Link, error) {
	row, err := l.DB.PeekToken(ctx, store.PeekTokenParams{TokenHash: purpose.hash(token), Purpose: purpose.stored()})
	if errors.Is(err, pgx.ErrNoRows) {
		return Link{}, errLinkGone
	} else if err != nil {
		return Link{}, fmt.Errorf("reading the %s token: %w", purpose, err)
	}
	link := fromRow(row.Token)
	link.AccountName = row.AccountName
	return link, nil
}

// use deletes a link's token and runs fn in one transaction, so the link is used
// up only if fn succeeds.
func (l Links) use(ctx context.Context, purpose Purpose, token string, fn func(*store.Queries, store.Token) error) error {
	return l.DB.Write(ctx, func(q *store.Queries) error {
		row, err := spend(ctx, q, purpose, token)
		if err != nil {
			return err
		}
		return fn(q, row)
	})
}

func spend(ctx context.Context, q *store.Queries, purpose Purpose, token string) (store.Token, error) {
	row, err := q.UseToken(ctx, store.UseTokenParams{TokenHash: purpose.hash(token), Purpose: purpose.stored()})
	if errors.Is(err, pgx.ErrNoRows) {
		return row, errLinkGone
	} else if err != nil {
		return row, fmt.Errorf("using the %s token: %w", purpose, err)
	}
	return row, nil
}

func personActor(email string) auth.Actor { return auth.Actor{Name: email, Kind: auth.ByPerson} }
