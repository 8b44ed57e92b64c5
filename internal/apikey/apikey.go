// Package apikey keeps the keys with which a customer reads their own account
// through the API. A key is shown once, and stored as a hash.
package apikey

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/id"
	"github.com/waybill-project/waybill/internal/input"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// Key describes a key without revealing it.
type Key struct {
	ID, Name string
	// Ending holds the key's last characters.
	Ending    string
	CreatedAt time.Time
}

func fromRow(row store.ApiKey) Key { return Key{row.ID, row.Name, row.Ending, row.CreatedAt} }

// Create makes a key for the scope's account, and returns it with its secret text.
func Create(ctx context.Context, db *store.DB, scope auth.Scope, name string) (Key, string, error) {
	if err := scope.Require(auth.ManageKeys); err != nil {
		return Key{}, "", err
	}
	name, err := input.Line("name", name, 255)
	if err != nil {
		return Key{}, "", err
	}
	secret, hash := auth.NewKey()
	var row store.ApiKey
	err = db.Write(ctx, func(q *store.Queries) (err error) {
		row, err = q.CreateKey(ctx, store.CreateKeyParams{
			ID: id.Key.New(), AccountID: new(scope.Account()), Name: name, KeyHash: hash, Ending: secret[len(secret)-4:],
		})
		if err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.CreatedKey, SubjectID: row.ID, SubjectName: name})
	})
	return fromRow(row), secret, err
}

// List pages through an account's keys.
func List(ctx context.Context, db *store.DB, scope auth.Scope, page keyset.Request) (keyset.Page[Key], error) {
	return keyset.Fetch(page, func(w keyset.Window) ([]store.ApiKey, error) {
		return db.ListKeys(ctx, store.ListKeysParams{
			AccountID: new(scope.Account()), BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
		})
	}, func(row store.ApiKey) (Key, keyset.Key) { return fromRow(row), keyset.At(row.CreatedAt, row.ID) })
}

// Revoke ends a key at once.
func Revoke(ctx context.Context, db *store.DB, scope auth.Scope, keyID string) error {
	if err := scope.Require(auth.ManageKeys); err != nil {
		return err
	}
	return db.Write(ctx, func(q *store.Queries) error {
		name, err := q.DeleteKey(ctx, store.DeleteKeyParams{AccountID: new(scope.Account()), ID: keyID})
		if err != nil {
			return store.Missing(err, "key", keyID)
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.RevokedKey, SubjectID: keyID, SubjectName: name})
	})
}
