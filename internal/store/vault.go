package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/base/vault"
)

// keyring lets the queries of a pool, and of its transactions, reach its vault.
type keyring struct{ opened *atomic.Pointer[vault.Vault] }

func (k keyring) vault() *vault.Vault { return k.opened.Load() }

// Vault seals and opens what is stored of payloads. It is nil before Unlock.
func (q *Queries) Vault() *vault.Vault { return q.db.(interface{ vault() *vault.Vault }).vault() }

// WithholdingQuotes returns the same pool for a reader who may see nothing that repeats a part of a payload.
// Whatever reads through it finds the notice in place of each such text.
func (db *DB) WithholdingQuotes(notice string) *DB {
	closed := *db
	closed.shared.opened = new(atomic.Pointer[vault.Vault])
	closed.shared.opened.Store(db.Vault().Withholding(notice))
	closed.Queries = New(closed.shared)
	return &closed
}

// OpenPayload returns a payload from its row's two columns, or vault.ErrUnreadable. Every reader goes through here.
func (q *Queries) OpenPayload(ownerID string, plain, sealed []byte) ([]byte, error) {
	if plain != nil {
		return plain, nil
	}
	return q.Vault().Open(ownerID, sealed)
}

// OpenPayloadStart is OpenPayload for the first vault.StartBytes of each column.
func (q *Queries) OpenPayloadStart(ownerID string, plain, sealed []byte) ([]byte, error) {
	if plain != nil {
		return plain, nil
	}
	return q.Vault().OpenStart(ownerID, sealed)
}

// Unlock checks the secret key against the database, so that a process with the wrong one fails at start, and loads the data keys.
// Each secret key has one of its own, which is made here: a process that has been given the next secret key can thus read
// what is sealed after the change. All are stored under the database's secret key, so a mistyped one loses no payload.
func (db *DB) Unlock(ctx context.Context, box *seal.Box) error {
	return db.Write(ctx, func(q *Queries) error {
		check, err := q.KeepKeyCheck(ctx, box.Check())
		if err != nil {
			return fmt.Errorf("checking WAYBILL_SECRET_KEY against the database: %w", err)
		}
		keeper := box.With(check)
		if keeper == nil {
			return errWrongKey
		}
		for b := box; b != nil; b = b.Other {
			key, secret := DataKey{MadeFor: b.Check()}, make([]byte, vault.KeyBytes)
			_, _ = rand.Read(secret) // it never fails
			if err := q.AddDataKey(ctx, AddDataKeyParams{MadeFor: key.MadeFor, SecretSealed: keeper.Seal(key.owner(), string(secret))}); err != nil {
				return fmt.Errorf("adding a data key: %w", err)
			}
		}
		opened, err := q.OpenVault(ctx, box)
		db.shared.opened.Store(opened)
		return err
	})
}

var errWrongKey = errors.New("WAYBILL_SECRET_KEY is not the key that this database's secrets are encrypted with; " +
	"set it to that key, or give that key as WAYBILL_OTHER_SECRET_KEY while you change it")

// OpenVault opens the data keys, and writes nothing. It returns nil if there are none.
func (q *Queries) OpenVault(ctx context.Context, box *seal.Box) (*vault.Vault, error) {
	rows, err := q.ListDataKeys(ctx)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	keys, own := make([]vault.Key, len(rows)), rows[0].ID
	for i, row := range rows {
		secret, err := row.open(box)
		if err != nil {
			return nil, err
		}
		keys[i] = vault.Key{ID: uint16(row.ID), Secret: []byte(secret)}
		if bytes.Equal(row.MadeFor, box.Check()) {
			own = row.ID
		}
	}
	return vault.New(keys, uint16(own))
}

func (k DataKey) owner() string { return fmt.Sprintf("data key %x", k.MadeFor) }

func (k DataKey) open(box *seal.Box) (string, error) {
	secret, err := box.Open(k.owner(), k.SecretSealed)
	if err != nil {
		return "", fmt.Errorf("data key %d does not open; if a change of key was cut short, give both keys and run `waybill admin rotate-key` again, "+
			"and otherwise restore that row of data_keys from a backup", k.ID)
	}
	return secret, nil
}

// ResealDataKeys encrypts the data keys again under the Box's own key, and returns how many it wrote.
func (db *DB) ResealDataKeys(ctx context.Context, box *seal.Box) (int, error) {
	rows, err := db.ListDataKeys(ctx)
	if err != nil {
		return 0, fmt.Errorf("listing the data keys: %w", err)
	}
	for _, row := range rows {
		secret, err := row.open(box)
		if err != nil {
			return 0, err
		}
		if err := db.ResealDataKey(ctx, ResealDataKeyParams{ID: row.ID, SecretSealed: box.Seal(row.owner(), secret)}); err != nil {
			return 0, fmt.Errorf("saving data key %d: %w", row.ID, err)
		}
	}
	return len(rows), nil
}
