package publish

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/store"
)

// earlierEvents holds the events, stored before or in this group, that have one of the group's ids.
type earlierEvents map[uniqueID]earlierEvent

// uniqueID has an account and one of the four ids that are unique in it.
type uniqueID struct{ account, idempotencyKey, webhookID, sourceID, svixEventID string }

// svixEventIDLifetime is how long an eventId cannot be used again, as in Svix.
const svixEventIDLifetime = 24 * time.Hour

type earlierEvent struct {
	hash    []byte
	receipt *Receipt
}

func (e earlierEvents) load(ctx context.Context, q *store.Queries, requests []*request) error {
	var asked store.FindPublishedParams
	for _, r := range requests {
		if r.IdempotencyKey != "" || r.WebhookID != "" || r.SourceID != "" || r.SvixEventID != "" {
			asked.AccountIDs, asked.Keys = append(asked.AccountIDs, r.account), append(asked.Keys, r.IdempotencyKey)
			asked.WebhookIDs, asked.SourceIDs = append(asked.WebhookIDs, cmp.Or(r.WebhookID, r.SvixEventID)), append(asked.SourceIDs, r.SourceID)
			asked.SvixEventIDs = append(asked.SvixEventIDs, r.SvixEventID)
		}
	}
	if len(asked.AccountIDs) == 0 {
		return nil
	}
	published, err := q.FindPublished(ctx, asked)
	if err != nil {
		return fmt.Errorf("looking for earlier events with the same ids: %w", err)
	}
	for _, row := range published {
		receipt := &Receipt{ID: row.ID, Type: row.Type, CreatedAt: row.CreatedAt, WebhookID: row.WebhookID, SvixEventID: row.SvixEventID, Channels: row.Channels}
		for i, deliveryID := range row.DeliveryIDs {
			if deliveryID == row.CallbackID {
				row.EndpointIDs[i] = ""
			}
			receipt.Deliveries = append(receipt.Deliveries, Delivery{deliveryID, row.EndpointIDs[i]})
		}
		e.add(row.AccountID, row.IdempotencyKey, row.SourceID, earlierEvent{row.RequestHash, receipt})
	}
	return nil
}

func (e earlierEvents) add(account, idempotencyKey, sourceID string, event earlierEvent) {
	if idempotencyKey != "" {
		e[uniqueID{account: account, idempotencyKey: idempotencyKey}] = event
	}
	if event.receipt.WebhookID != "" {
		e[uniqueID{account: account, webhookID: event.receipt.WebhookID}] = event
	}
	// Under /svix a webhook id reads as an eventId too.
	if eventID := cmp.Or(event.receipt.SvixEventID, event.receipt.WebhookID); eventID != "" {
		key := uniqueID{account: account, svixEventID: eventID}
		if other, used := e[key]; !used || event.receipt.CreatedAt.After(other.receipt.CreatedAt) {
			e[key] = event
		}
	}
	if sourceID != "" {
		e[uniqueID{account: account, sourceID: sourceID}] = event
	}
}

// answer returns the first receipt for a repeat, a refusal for the reuse of an id, and neither for a new event.
func (e earlierEvents) answer(v *vault.Vault, r *request, now time.Time) (*Receipt, error) {
	if first, used := e[uniqueID{account: r.account, sourceID: r.SourceID}]; used {
		return first.receipt, nil
	}
	if first, used := e[uniqueID{account: r.account, idempotencyKey: r.IdempotencyKey}]; used {
		if first.hash != nil && !v.SameDigest(DigestOwner(r.account, r.IdempotencyKey), first.hash, r.hash) { // erasure removes the hash
			return nil, fault.Conflict("this Idempotency-Key published event %s, from a different request", first.receipt.ID)
		}
		return first.receipt, nil
	}
	if first, used := e[uniqueID{account: r.account, webhookID: r.WebhookID}]; used {
		return nil, &fault.Error{Kind: fault.KindConflict, Field: "webhook_id", Message: fmt.Sprintf("event %s of this account already has %q", first.receipt.ID, r.WebhookID)}
	}
	if last, used := e[uniqueID{account: r.account, svixEventID: r.SvixEventID}]; used && now.Sub(last.receipt.CreatedAt) < svixEventIDLifetime {
		return nil, &fault.Error{Kind: fault.KindConflict, Field: "eventId", Message: fmt.Sprintf("message %s has had %q for less than a day", last.receipt.ID, r.SvixEventID)}
	}
	return nil, nil
}
