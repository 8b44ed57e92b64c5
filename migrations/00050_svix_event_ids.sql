-- Events that are stored already keep their eventId as their webhook_id, and go on being sent under it.

-- +goose Up
ALTER TABLE events ADD COLUMN svix_event_id text COLLATE "C";
COMMENT ON COLUMN events.svix_event_id IS 'The eventId of a message under /svix. It is never sent, and a publish checks under its counter''s lock that it is unique for a day.';
CREATE INDEX events_by_svix_event_id ON events (svix_event_id, account_id, created_at) WHERE svix_event_id IS NOT NULL;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION allow_only_erasure() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- A damaged ciphertext may be restored too. Without the key, no other would open.
    seals boolean := OLD.payload IS DISTINCT FROM 'null' AND NEW.payload IS NULL AND NEW.payload_sealed IS NOT NULL AND NEW.subject IS NOT DISTINCT FROM OLD.subject;
    erases boolean := NEW.payload = 'null' AND num_nonnulls(NEW.payload_sealed, NEW.request_hash, NEW.subject) = 0;
BEGIN
    IF erases THEN
        erases := EXISTS (SELECT FROM withdrawals w WHERE w.event_id = OLD.id AND w.erased_at IS NOT NULL);
    END IF;
    IF (NEW.id, NEW.account_id, NEW.sequence, NEW.type, NEW.idempotency_key, NEW.test, NEW.created_at, NEW.webhook_id, NEW.channels, NEW.source_id, NEW.svix_event_id)
       IS DISTINCT FROM
       (OLD.id, OLD.account_id, OLD.sequence, OLD.type, OLD.idempotency_key, OLD.test, OLD.created_at, OLD.webhook_id, OLD.channels, OLD.source_id, OLD.svix_event_id)
       OR (seals OR erases) IS NOT TRUE
    THEN
        RAISE EXCEPTION 'an event can only be erased' USING ERRCODE = 'restrict_violation';
    END IF;
    RETURN NEW;
END
$$;
-- +goose StatementEnd
