package migrations

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/seal"
)

// sealLegacyKeys moves legacy_key into the sealed settings of its signature. Any value but
// "text" is the default, which needs no entry there, so most databases need no secret key for this.
func sealLegacyKeys(ctx context.Context, conn *pgx.Conn, box *seal.Box) error {
	rows, _ := conn.Query(ctx, "SELECT id, extras_sealed FROM endpoints WHERE legacy_key = 'text' AND extras_sealed IS NOT NULL")
	var changes pgx.Batch
	var id string
	var sealed []byte
	_, err := pgx.ForEachRow(rows, []any{&id, &sealed}, func() error {
		resealed, err := withTextKey(box, id, sealed)
		if err != nil {
			return fmt.Errorf("the legacy signature of %s is encrypted, so run migrate with the installation's WAYBILL_SECRET_KEY: %w", id, err)
		}
		changes.Queue("UPDATE endpoints SET extras_sealed = $2 WHERE id = $1", id, resealed)
		return nil
	})
	if err != nil {
		return err
	}
	return conn.SendBatch(ctx, &changes).Close()
}

func withTextKey(box *seal.Box, id string, sealed []byte) ([]byte, error) {
	if box == nil {
		return nil, errors.New("it is not set")
	}
	text, err := box.Open(id, sealed)
	if err != nil {
		return nil, err
	}
	var extras map[string]json.RawMessage
	var legacy map[string]string
	if err := errors.Join(json.Unmarshal([]byte(text), &extras), json.Unmarshal(extras["legacy"], &legacy)); err != nil {
		return nil, err
	}
	legacy["key"] = "text"
	extras["legacy"], _ = json.Marshal(legacy) // what was just read always marshals
	changed, _ := json.Marshal(extras)
	return box.Seal(id, string(changed)), nil
}
