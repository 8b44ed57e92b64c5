-- Waybill's outbox. Insert a row in your own transaction:
--   INSERT INTO waybill_outbox (account, type, payload) VALUES ('acme', 'invoice.paid', '{"id": 1}');
-- Waybill publishes it once it is committed, and deletes it.
CREATE TABLE IF NOT EXISTS waybill_outbox (
    account         text COLLATE "C" NOT NULL,
    type            text NOT NULL,
    payload         text NOT NULL, -- one JSON value; receivers get these bytes
    -- Optional, as in a publish.
    idempotency_key text,
    callback_url    text,
    subject         text,
    webhook_id      text,
    channels        text[],
    version         text, -- the date of the shape that the payload has
    ordering_key    text,
    ttl_seconds     integer, -- counted from created_at
    traceparent     text, -- the W3C trace context that its attempts continue
    -- Leave these to their defaults. error says why a row is still here. To have a refused row tried again, set it to NULL.
    id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    position        bigint GENERATED ALWAYS AS IDENTITY,
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    error           text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);
CREATE INDEX IF NOT EXISTS waybill_outbox_waiting ON waybill_outbox (account, position) WHERE error IS NULL;
CREATE INDEX IF NOT EXISTS waybill_outbox_refused ON waybill_outbox (position) WHERE error IS NOT NULL;

-- The role in WAYBILL_OUTBOX_URL needs only this:
--   GRANT SELECT, DELETE, UPDATE (error) ON waybill_outbox TO waybill;
-- If the table has row security, as some hosts switch on for every table, it also needs:
--   CREATE POLICY waybill ON waybill_outbox TO waybill USING (true);
