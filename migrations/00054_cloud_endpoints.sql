-- An endpoint can be a queue, an event bus or a bucket. Those give an error code with any status, in their own letter case.

-- +goose Up
ALTER TABLE endpoints
    ADD COLUMN kind text NOT NULL DEFAULT 'http' CHECK (kind IN ('http', 'sqs', 'eventbridge', 's3')),
    ADD COLUMN resource text NOT NULL DEFAULT '',
    ADD COLUMN aws_sealed bytea;
COMMENT ON COLUMN endpoints.kind IS 'It never changes, so it holds for all of the endpoint''s attempts.';
COMMENT ON COLUMN endpoints.resource IS 'The queue, bus or objects as an access policy names them. Empty if the URL does not tell.';

ALTER TABLE accounts ADD COLUMN aws_external_id uuid NOT NULL DEFAULT gen_random_uuid();
COMMENT ON COLUMN accounts.aws_external_id IS 'What the account''s roles must demand. Nobody chooses it, so no account can use another''s role.';

ALTER TABLE attempts DROP CONSTRAINT refusal_is_a_code_in_a_2xx,
    ADD CONSTRAINT refusal_is_a_code_with_a_status CHECK (refusal IS NULL OR refusal ~ '^[A-Za-z0-9_.]{1,64}$' AND status IS NOT NULL) NOT VALID;
COMMENT ON COLUMN attempts.refusal IS 'The error code with which a chat service or a cloud service refused the event, even inside a 2xx.';

CREATE OR REPLACE FUNCTION cause_of(status integer, failure_kind text, refusal text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN refusal IS NOT NULL AND status / 100 = 2 THEN 'refused' ELSE coalesce(failure_kind, status::text) END;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION add_endpoint_revision() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed_at timestamptz := CASE WHEN NEW.updated_at IS DISTINCT FROM OLD.updated_at THEN NEW.updated_at ELSE clock_timestamp() END;
    -- An edit keeps the sealed bytes of a value that it leaves alone.
    has_new_url boolean := TG_OP = 'UPDATE' AND NEW.status <> 'deleted' AND NEW.url_sealed <> OLD.url_sealed;
    has_new_credentials boolean := TG_OP = 'UPDATE' AND NEW.status <> 'deleted'
        AND (NEW.secret_sealed, NEW.extras_sealed, NEW.oauth2_sealed, NEW.tls_sealed, NEW.aws_sealed)
            IS DISTINCT FROM (OLD.secret_sealed, OLD.extras_sealed, OLD.oauth2_sealed, OLD.tls_sealed, OLD.aws_sealed);
BEGIN
    IF TG_OP = 'UPDATE' THEN
        IF NOT has_new_url AND NOT has_new_credentials
           AND (NEW.status, NEW.url, NEW.event_types, NEW.channels, NEW.filter, NEW.retry_policy, NEW.max_in_flight, NEW.rate_limit, NEW.ordered, NEW.transform_id, NEW.capture_bytes, NEW.version)
               IS NOT DISTINCT FROM
               (OLD.status, OLD.url, OLD.event_types, OLD.channels, OLD.filter, OLD.retry_policy, OLD.max_in_flight, OLD.rate_limit, OLD.ordered, OLD.transform_id, OLD.capture_bytes, OLD.version)
        THEN
            RETURN NULL;
        END IF;
        -- updated_at is when its transaction began, which may be before the last change if it waited for the row's lock.
        changed_at := greatest(changed_at, (SELECT r.began_at + interval '1 microsecond' FROM endpoint_revisions r WHERE r.endpoint_id = NEW.id AND r.ended_at IS NULL));
        UPDATE endpoint_revisions SET ended_at = changed_at WHERE endpoint_id = NEW.id AND ended_at IS NULL;
    END IF;
    INSERT INTO endpoint_revisions (account_id, endpoint_id, began_at, status, url, event_types, channels, filter, retry_policy,
                                    max_in_flight, rate_limit, ordered, transform_id, capture_bytes, version, new_url, new_credentials)
    VALUES (NEW.account_id, NEW.id, changed_at, NEW.status, NEW.url, NEW.event_types, NEW.channels, NEW.filter, NEW.retry_policy,
            NEW.max_in_flight, NEW.rate_limit, NEW.ordered, NEW.transform_id, NEW.capture_bytes, NEW.version, has_new_url, has_new_credentials);
    RETURN NULL;
END
$$;
-- +goose StatementEnd
