-- +goose NO TRANSACTION
-- +goose Up

-- Each statement commits alone, so that none holds one table's lock while it
-- waits for another's. So each must be safe to repeat.

ALTER TABLE events
    ADD COLUMN IF NOT EXISTS webhook_id text COLLATE "C", -- the operator's own id, sent in place of ours
    ADD COLUMN IF NOT EXISTS channels   text[],
    ADD COLUMN IF NOT EXISTS source_id  uuid; -- the outbox row or the broadcast that it came from

DROP INDEX CONCURRENTLY IF EXISTS events_by_webhook_id;
CREATE UNIQUE INDEX CONCURRENTLY events_by_webhook_id ON events (webhook_id, account_id) WHERE webhook_id IS NOT NULL;
DROP INDEX CONCURRENTLY IF EXISTS events_by_source;
CREATE UNIQUE INDEX CONCURRENTLY events_by_source ON events (source_id, account_id) WHERE source_id IS NOT NULL;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION allow_only_erasure() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (NEW.id, NEW.account_id, NEW.sequence, NEW.type, NEW.idempotency_key, NEW.test, NEW.created_at, NEW.webhook_id, NEW.channels, NEW.source_id)
       IS DISTINCT FROM
       (OLD.id, OLD.account_id, OLD.sequence, OLD.type, OLD.idempotency_key, OLD.test, OLD.created_at, OLD.webhook_id, OLD.channels, OLD.source_id)
       OR NEW.payload <> 'null' OR num_nonnulls(NEW.request_hash, NEW.subject) > 0
       OR NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = OLD.id AND w.erased_at IS NOT NULL)
    THEN
        RAISE EXCEPTION 'an event can only be erased' USING ERRCODE = 'restrict_violation';
    END IF;
    RETURN NEW;
END
$$;
-- +goose StatementEnd

ALTER TABLE endpoints
    ADD COLUMN IF NOT EXISTS channels    text[],
    ADD COLUMN IF NOT EXISTS external_id text COLLATE "C",
    ADD COLUMN IF NOT EXISTS metadata    jsonb;

DROP INDEX CONCURRENTLY IF EXISTS endpoints_by_external_id;
CREATE UNIQUE INDEX CONCURRENTLY endpoints_by_external_id ON endpoints (external_id, account_id)
    WHERE external_id IS NOT NULL AND status <> 'deleted';
