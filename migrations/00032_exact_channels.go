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
// another endpoint of the account has is that endpoint's id, and had leaked. The activity log gets both.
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
		gains, losses := map[string][]string{}, map[string][]string{}
		var endpointID string
		var own, ofEvent, taken []string
		_, err := pgx.ForEachRow(rows, []any{&endpointID, &own, &ofEvent, &taken}, func() error {
			for _, name := range ofEvent {
				into := gains
				if slices.Contains(taken, name) {
					into = losses
				}
				matched := slices.ContainsFunc(own, func(o string) bool { return strings.EqualFold(o, name) })
				if matched && !slices.Contains(into[endpointID], name) {
					into[endpointID] = append(into[endpointID], name)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		var changes pgx.Batch
		note := func(endpointID, what string, names []string) {
			changes.Queue(`
				INSERT INTO audit_log (id, account_id, actor, actor_kind, reason, action, subject_id, subject_name, detail)
				SELECT $1, account_id, 'The system', 'system', '', 'changed the endpoint', id,
				       coalesce(nullif(split_part(description, E'\n', 1), ''), substring(url FROM '://(.*)'), url), $3
				FROM endpoints WHERE id = $2`, id.Entry.New(), endpointID, "Letter case now matters in channels, so "+what+strings.Join(names, ", "))
		}
		for endpointID, names := range gains {
			changes.Queue("UPDATE endpoints SET channels = channels || $2::text[] WHERE id = $1", endpointID, names)
			note(endpointID, "it also takes these spellings, which had reached it: ", names)
		}
		for endpointID, names := range losses {
			note(endpointID, "it no longer gets these spellings, which are another endpoint's channels: ", names)
		}
		return tx.SendBatch(ctx, &changes).Close()
	})
}
