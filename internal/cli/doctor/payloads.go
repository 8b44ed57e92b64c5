package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/store"
)

// Payloads opens the data keys as a process does at its start, and tries again the payloads that one could not decrypt.
func (r *Report) Payloads(ctx context.Context, db *store.DB, s config.Settings) {
	const tried, shown = 20, 5
	v, err := openVault(ctx, db, s)
	if !r.Check("the secret key opens the data keys", err) || v == nil {
		return
	}
	events, err := db.ListUnreadableEvents(ctx, tried)
	if err != nil {
		r.Check("", fmt.Errorf("listing the payloads that could not be decrypted: %w", err))
		return
	}
	var damaged, sound []string
	for _, e := range events {
		if _, err := v.Open(e.ID, e.PayloadSealed); err != nil {
			damaged = append(damaged, e.ID+" of "+e.AccountID)
		} else if e.Recent {
			sound = append(sound, e.ID+" of "+e.AccountID)
		}
	}
	list := func(names []string) string { return strings.Join(names[:min(len(names), shown)], ", ") }
	r.require(damaged == nil, "no send or poll has met a damaged payload",
		"some stored payloads do not decrypt, and are not sent (%s); restore each from a backup and replay it, or withdraw it and publish it again under a new idempotency key", list(damaged))
	r.noteIf(sound != nil, "in the last hour a process could not decrypt payloads that open now ("+list(sound)+"); "+
		"unless you have restored them, it was started before the secret key was changed, so restart it with both keys")
}

func openVault(ctx context.Context, db *store.DB, s config.Settings) (*vault.Vault, error) {
	box, boxErr := seal.New(s.SecretKey)
	other, otherErr := seal.New(s.OtherSecretKey)
	if err := cmp.Or(boxErr, otherErr); err != nil {
		return nil, err
	}
	box.Other = other
	return db.OpenVault(ctx, box)
}
