// Package apikey keeps API keys: an account's own, and the operator's. A key is
// shown once, and stored as a hash.
package apikey

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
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
	Limit     auth.Limit
	// CreatedBy is a person's address, or the name of a key or of the command line. It is empty if it is not known.
	CreatedBy string
	// MakerGone is true if a person made it who has left the account or, for an operator key, is no longer an admin.
	MakerGone bool
}

func fromRow(row store.ApiKey) Key {
	return Key{
		ID: row.ID, Name: row.Name, Ending: row.Ending, CreatedAt: row.CreatedAt, CreatedBy: row.CreatedBy,
		Limit: auth.StoredLimit(row.Scope, row.AccountPrefix),
	}
}

func listed(row store.ListKeysRow) (Key, keyset.Key) {
	key := fromRow(row.ApiKey)
	key.MakerGone = row.MakerGone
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

// CreateLimited makes an operator key with a limit, which may be the zero Limit.
func CreateLimited(ctx context.Context, db *store.DB, by auth.Staff, name string, limit auth.Limit) (key Key, secret string, err error) {
	keys := OfOperator(db, by)
	keys.limit = limit
	return keys.Create(ctx, name)
}

func (s Set) log(ctx context.Context, q *store.Queries, note audit.Note) error {
	return audit.RecordAs(ctx, q, s.actor, *cmp.Or(s.account, new("")), note)
}

// Create makes a key, and returns it with its secret text.
func (s Set) Create(ctx context.Context, name string) (key Key, secret string, err error) {
	name, err = input.Line("name", name, 255)
	if err := cmp.Or(s.refusal, s.createRefusal, err); err != nil {
		return key, "", err
	}
	scope, role := new(s.limit.Scope()), (*string)(nil)
	if s.account != nil {
		scope, role = nil, new(string(auth.Member))
	}
	secret, hash := auth.NewKey(s.limit)
	err = s.db.Write(ctx, func(q *store.Queries) error {
		row, err := q.CreateKey(ctx, store.CreateKeyParams{
			ID: id.Key.New(), AccountID: s.account, Name: name, KeyHash: hash, Ending: secret[len(secret)-4:],
			Scope: scope, Role: role, AccountPrefix: s.limit.Prefix,
			CreatedBy: cmp.Or(s.actor.Address(), s.actor.Name), CreatedByPerson: s.actor.Address() != "",
		})
		if err != nil {
			return fmt.Errorf("saving the API key: %w", err)
		}
		key = fromRow(row)
		note := audit.Note{Action: audit.CreatedKey, SubjectID: row.ID, SubjectName: name}
		if s.limit.Set() {
			note.Detail = "It may " + s.limit.String()
		}
		return s.log(ctx, q, note)
	})
	if err != nil {
		return Key{}, "", err
	}
	return key, secret, nil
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

// Revoke deletes a key, which stops working at once. So do the portal links that it made.
func (s Set) Revoke(ctx context.Context, keyID string) error {
	if s.refusal != nil {
		return s.refusal
	}
	return s.db.Write(ctx, func(q *store.Queries) error { return s.revoke(ctx, q, keyID, "") })
}

func (s Set) revoke(ctx context.Context, q *store.Queries, keyID, why string) error {
	name, err := q.DeleteKey(ctx, store.DeleteKeyParams{AccountID: s.account, ID: keyID})
	if err != nil {
		return store.Missing(err, "key", keyID)
	}
	if s.account == nil { // an account's key makes no links
		if _, err := access.End(ctx, q, access.Key(keyID)); err != nil {
			return err
		}
	}
	return s.log(ctx, q, audit.Note{Action: audit.RevokedKey, SubjectID: keyID, SubjectName: name, Detail: why})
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
		if err := (Set{actor: audit.System}).revoke(ctx, q, keyID, why); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether a key of the set is still there.
func (s Set) Has(ctx context.Context, keyID string) (bool, error) {
	keys, err := s.All(ctx)
	return slices.ContainsFunc(keys, func(k Key) bool { return k.ID == keyID }), err
}
