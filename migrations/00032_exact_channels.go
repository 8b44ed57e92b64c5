package migrations

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/seal"
)

// keepChannelSpellings gives each endpoint the other spellings of its channels by which events
// have reached it, so that those still do once channels are compared exactly. A spelling that
// another endpoint of the account has is that endpoint's id, and had leaked.
//
// It is in Go because the old comparison was, and lower() depends on the database's locale.
func keepChannelSpellings(ctx context.Context, conn *pgx.Conn, _ *seal.Box) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		// A delivery that a person asked for, or a test, went whatever the channels.
		rows, _ := tx.Query(ctx, `
			SELECT DISTINCT e.id, e.channels, v.channels,
			       ARRAY(SELECT unnest(o.channels) FROM endpoints o WHERE o.account_id = e.account_id AND o.status <> 'deleted')
			FROM endpoints e
			CROSS JOIN LATERAL (
			    SELECT DISTINCT ev.channels FROM deliveries d JOIN events ev ON ev.id = d.event_id
			    WHERE d.endpoint_id = e.id AND d.requested_by IS NULL AND NOT ev.channels && e.channels) v
			WHERE e.channels IS NOT NULL AND e.status <> 'deleted'
			ORDER BY 1, 3`)
		gains := map[string][]string{}
		var endpointID string
		var own, ofEvent, taken []string
		_, err := pgx.ForEachRow(rows, []any{&endpointID, &own, &ofEvent, &taken}, func() error {
			for _, name := range ofEvent {
				matched := slices.ContainsFunc(own, func(o string) bool { return strings.EqualFold(o, name) })
				if matched && !slices.Contains(taken, name) && !slices.Contains(gains[endpointID], name) {
					gains[endpointID] = append(gains[endpointID], name)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		var changes pgx.Batch
		for endpointID, names := range gains {
			changes.Queue(`
				WITH changed AS (UPDATE endpoints SET channels = channels || $2::text[] WHERE id = $1 RETURNING *)
				INSERT INTO audit_log (id, account_id, actor, actor_kind, reason, action, subject_id, subject_name, detail)
				SELECT $3, account_id, 'The system', 'system', '', 'changed the endpoint', id,
				       coalesce(nullif(split_part(description, E'\n', 1), ''), substring(url FROM '://(.*)'), url),
				       'Letter case now matters in channels, so it also takes these spellings, which had reached it: ' || array_to_string($2::text[], ', ')
				FROM changed`, endpointID, names, id.Entry.New())
		}
		return tx.SendBatch(ctx, &changes).Close()
	})
}
