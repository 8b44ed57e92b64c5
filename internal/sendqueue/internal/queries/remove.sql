-- name: CancelRetries :exec
DELETE FROM owed_sends
WHERE delivery_id = ANY(@delivery_ids::text[]) AND trigger = 'automatic' AND lease_token IS NULL;

-- name: CancelEndpointSends :many
DELETE FROM owed_sends WHERE id = ANY(ARRAY(
    SELECT some_sends.id FROM (SELECT unnest(@endpoint_ids::text[]) AS id) asked
    CROSS JOIN LATERAL (SELECT o.id FROM owed_sends o WHERE o.endpoint_id = asked.id AND o.leased_until IS NULL LIMIT @row_limit) some_sends
    LIMIT @row_limit))
RETURNING delivery_id;

-- name: EndRecoveriesOfEndpoints :exec
WITH ended AS (
    UPDATE recoveries r SET ending = 'endpoint_off', ended_at = now()
    WHERE r.endpoint_id = ANY(@endpoint_ids::text[]) AND r.ending IS NULL RETURNING r.id
)
DELETE FROM owed_sends WHERE recovery_id = ANY(ARRAY(SELECT id FROM ended)) AND leased_until IS NULL;

-- name: EndRecovery :exec
-- A recovery that has already ended keeps its first ending.
WITH sends AS (
    DELETE FROM owed_sends WHERE recovery_id = @id AND leased_until IS NULL
)
UPDATE recoveries SET ending = @ending::text, ended_at = now() WHERE recoveries.id = @id AND ending IS NULL;

-- name: ListEndpointsWithSendsOfEvents :many
SELECT DISTINCT d.endpoint_id FROM deliveries d
WHERE d.event_id = ANY(@event_ids::text[]) AND (SELECT count(*) FROM owed_sends o WHERE o.delivery_id = d.id) > 0;

-- name: DeleteEvents :many
DELETE FROM events e WHERE e.id = ANY(@event_ids::text[]) AND (@even_in_flight::boolean OR (
    SELECT count(*) FROM deliveries d CROSS JOIN LATERAL (
        SELECT FROM owed_sends o WHERE o.delivery_id = d.id AND o.leased_until IS NOT NULL LIMIT 1) leased
    WHERE d.event_id = e.id) = 0)
RETURNING e.id;

-- name: DeleteDeliveriesOfEvents :many
DELETE FROM deliveries WHERE event_id = ANY(@event_ids::text[]) RETURNING id;

-- name: DeleteSendsOfDeliveries :exec
DELETE FROM owed_sends WHERE delivery_id = ANY(@delivery_ids::text[]);

-- name: DeleteAttemptsOfDeliveries :exec
DELETE FROM attempts WHERE delivery_id = ANY(@delivery_ids::text[]);
