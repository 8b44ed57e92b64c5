// Package apikey keeps API keys: an account's own, and the operator's. A key is
// shown once, and stored as a hash.
package apikey

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Key describes a key without revealing it.
type Key struct {
	ID, Name string
	// Ending holds the key's last characters.
	Ending    string
	CreatedAt time.Time
	// AccountID and Role are for an account's key, and Limit is for an operator's.
	AccountID string
	Role      auth.KeyRole
	Limit     auth.Limit
	// Integration is shared by an integration key and those that replace it.
	Integration string
	// ExpiresAt is nil for never. LastUsedAt is up to a minute behind, and nil if no use has been recorded.
	ExpiresAt, LastUsedAt *time.Time
	// Expired and ExpiresSoon are set in lists. A key expires soon from the time of its warning.
	Expired, ExpiresSoon bool
	// CreatedBy is a person's address, or the name of a key or of the command line. It is empty if it is not known.
	CreatedBy string
	// MakerGone is true if a person made it who has left the account or, for an operator key, is no longer an admin.
	MakerGone bool
}

func fromRow(row store.ApiKey) Key {
	none := new("")
	return Key{
		ID: row.ID, Name: row.Name, Ending: row.Ending, CreatedAt: row.CreatedAt, CreatedBy: row.CreatedBy,
		AccountID: *cmp.Or(row.AccountID, none), Role: auth.KeyRole(*cmp.Or(row.Role, none)), Integration: *cmp.Or(row.IntegrationID, none),
		Limit: auth.StoredLimit(row.Scope, row.AccountPrefix), ExpiresAt: row.ExpiresAt, LastUsedAt: row.LastUsedAt,
	}
}

func listed(row store.ListKeysRow) (Key, keyset.Key) {
	key := fromRow(row.ApiKey)
	key.MakerGone = row.MakerGone
	key.Expired = key.ExpiresAt != nil && !key.ExpiresAt.After(row.Now)
	if from := warningTime(key.CreatedAt, key.ExpiresAt); from != nil {
		key.ExpiresSoon = !key.Expired && !from.After(row.Now)
	}
	return key, keyset.At(key.CreatedAt, key.ID)
}

// Set is one account's keys, or the operator's, as one caller may use them.
type Set struct {
	db *store.DB
	// account is nil for the operator's keys.
	account *string
	actor   auth.Actor
	// refusal is what every method returns if the caller may not manage these keys.
	refusal error
	// createRefusal is the same for Create, which asks more of an admin.
	createRefusal error
	// limit is that of the keys that Create makes.
	limit auth.Limit
}

// OfAccount is the keys of the scope's account.
func OfAccount(db *store.DB, scope auth.Scope) Set {
	return Set{db: db, account: new(scope.Account()), actor: scope.Who(), refusal: scope.Require(auth.ManageKeys)}
}

// OfOperator is the operator's keys.
func OfOperator(db *store.DB, by auth.Staff) Set {
	return Set{db: db, actor: by.Who(), refusal: by.Require(auth.Admin), createRefusal: by.RequireToGrant()}
}

func (s Set) log(ctx context.Context, q *store.Queries, note audit.Note) error {
	return audit.RecordAs(ctx, q, s.actor, *cmp.Or(s.account, new("")), note)
}

// List pages through the keys.
func (s Set) List(ctx context.Context, page keyset.Request) (keyset.Page[Key], error) {
	if s.refusal != nil {
		return keyset.Page[Key]{}, s.refusal
	}
	return keyset.Fetch(page, func(w keyset.Window) ([]store.ListKeysRow, error) {
		rows, err := s.db.ListKeys(ctx, store.ListKeysParams{AccountID: s.account, BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows()})
		if err != nil {
			return nil, fmt.Errorf("listing API keys: %w", err)
		}
		return rows, nil
	}, listed)
}

// All returns every key.
func (s Set) All(ctx context.Context) ([]Key, error) {
	return keyset.All(func(page keyset.Request) (keyset.Page[Key], error) { return s.List(ctx, page) })
}

// RevokeOfOperator deletes an operator key, which stops working at once. So do the portal links that it made.
func RevokeOfOperator(ctx context.Context, db *store.DB, by auth.Staff, keyID string) error {
	return db.Write(ctx, func(q *store.Queries) error {
		_, err := OfOperator(db, by).revoke(ctx, q, keyID, "")
		return err
	})
}

// RevokeOfAccount deletes an account's key, and returns its integration if it has one, for the caller to cut off.
func RevokeOfAccount(ctx context.Context, q *store.Queries, scope auth.Scope, keyID string) (integration *string, err error) {
	return OfAccount(nil, scope).revoke(ctx, q, keyID, "")
}

func (s Set) revoke(ctx context.Context, q *store.Queries, keyID, why string) (integration *string, err error) {
	if s.refusal != nil {
		return nil, s.refusal
	}
	key, err := q.DeleteKey(ctx, store.DeleteKeyParams{AccountID: s.account, ID: keyID})
	if err != nil {
		return nil, store.Missing(err, "key", keyID)
	}
	if s.account == nil { // an account's key makes no links
		if _, err := access.End(ctx, q, access.Key(keyID)); err != nil {
			return nil, err
		}
	}
	return key.IntegrationID, s.log(ctx, q, audit.Note{Action: audit.RevokedKey, SubjectID: keyID, SubjectName: key.Name, Detail: why})
}

// RevokeUnconfirmed is for an admin whom the identity provider no longer names as one. It revokes the keys
// that they made since it last did. Those older than a session stay, since publishing may depend on them by now.
func RevokeUnconfirmed(ctx context.Context, q *store.Queries, email string, lastConfirmed time.Time) error {
	ids, err := q.ListRecentOperatorKeysOf(ctx, store.ListRecentOperatorKeysOfParams{Email: email, Since: lastConfirmed, WithinSeconds: auth.ShortLifetime.Seconds()})
	if err != nil {
		return fmt.Errorf("listing the former admin's keys: %w", err)
	}
	why := "Made by " + email + ", who may have left the admins' group by then"
	for _, keyID := range ids {
		if _, err := (Set{actor: audit.System}).revoke(ctx, q, keyID, why); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether a key of the set still works.
func (s Set) Has(ctx context.Context, keyID string) (bool, error) {
	keys, err := s.All(ctx)
	return slices.ContainsFunc(keys, func(k Key) bool { return k.ID == keyID && !k.Expired }), err
}
