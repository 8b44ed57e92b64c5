package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/base/vault"
)

// keyring lets the queries of a pool, and of its transactions, reach its vault.
type keyring struct{ opened *atomic.Pointer[vault.Vault] }

func (k keyring) vault() *vault.Vault { return k.opened.Load() }

// Vault seals and opens what is stored of payloads. It is nil before Unlock.
func (q *Queries) Vault() *vault.Vault { return q.db.(interface{ vault() *vault.Vault }).vault() }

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

// Unlock loads the data keys. Each secret key has one of its own, which is made here. So a process that has been
// given the next secret key can read what is sealed after the change, and the old key's backups do not open that.
func (db *DB) Unlock(ctx context.Context, box *seal.Box) error {
	return db.Write(ctx, func(q *Queries) error {
		rows, err := q.addDataKeys(ctx, box)
		if err != nil {
			return fmt.Errorf("loading the data keys: %w", err)
		}
		keys, err := OpenDataKeys(rows, box)
		if err != nil {
			return err
		}
		own := rows[slices.IndexFunc(rows, func(k DataKey) bool { return bytes.Equal(k.MadeFor, box.Check()) })]
		opened, err := vault.New(keys, uint16(own.ID))
		db.shared.opened.Store(opened)
		return err
	})
}

// OpenDataKeys fails if one that payloads may need does not open.
func OpenDataKeys(rows []DataKey, box *seal.Box) (keys []vault.Key, err error) {
	for _, row := range rows {
		secret, err := box.Open(row.owner(), row.SecretSealed)
		switch {
		case err == nil:
			keys = append(keys, vault.Key{ID: uint16(row.ID), Secret: []byte(secret)})
		case row.InUse:
			return nil, errKeyMissing
		}
	}
	return keys, nil
}

var errKeyMissing = errors.New("some payloads are encrypted under another secret key, with which a process has run; " +
	"give that key as WAYBILL_OTHER_SECRET_KEY, and run `waybill admin rotate-key`")

func (k DataKey) owner() string { return fmt.Sprintf("data key %x", k.MadeFor) }

func (q *Queries) addDataKeys(ctx context.Context, box *seal.Box) ([]DataKey, error) {
	if err := q.Later().LockDataKeys(ctx); err != nil {
		return nil, err
	}
	for b := box; b != nil; b = b.Other {
		secret := make([]byte, vault.KeyBytes)
		_, _ = rand.Read(secret) // it never fails
		key := DataKey{MadeFor: b.Check()}
		if err := q.Later().AddDataKey(ctx, AddDataKeyParams{MadeFor: key.MadeFor, SecretSealed: b.Seal(key.owner(), string(secret)), InUse: b == box}); err != nil {
			return nil, err
		}
	}
	return q.ListDataKeys(ctx)
}

// ResealDataKeys encrypts the data keys again under the Box's own key, and returns how many it wrote.
// It leaves one that does not open: Unlock has shown that no process has sealed with it.
func (db *DB) ResealDataKeys(ctx context.Context, box *seal.Box) (count int, err error) {
	rows, err := db.ListDataKeys(ctx)
	if err != nil {
		return 0, fmt.Errorf("listing the data keys: %w", err)
	}
	for _, row := range rows {
		secret, unopened := box.Open(row.owner(), row.SecretSealed)
		if unopened != nil {
			continue
		}
		if err := db.ResealDataKey(ctx, ResealDataKeyParams{ID: row.ID, SecretSealed: box.Seal(row.owner(), secret)}); err != nil {
			return count, fmt.Errorf("saving data key %d: %w", row.ID, err)
		}
		count++
	}
	return count, nil
}
