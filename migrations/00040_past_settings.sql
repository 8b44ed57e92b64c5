-- +goose Up

-- Triggers keep the first two tables, so no way of changing an endpoint, a hold or a suspension can leave them out.

CREATE TABLE endpoint_revisions (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id      text COLLATE "C" NOT NULL,
    endpoint_id     text COLLATE "C" NOT NULL,
    began_at        timestamptz NOT NULL,
    ended_at        timestamptz,
    status          text NOT NULL,
    url             text NOT NULL,
    event_types     text[] NOT NULL,
    channels        text[],
    filter          text NOT NULL,
    retry_policy    text,
    max_in_flight   integer NOT NULL,
    rate_limit      integer,
    ordered         boolean NOT NULL,
    transform_id    bigint,
    capture_bytes   integer NOT NULL,
    new_url         boolean NOT NULL,
    new_credentials boolean NOT NULL,
    FOREIGN KEY (account_id, endpoint_id) REFERENCES endpoints (account_id, id) ON DELETE CASCADE
);
COMMENT ON TABLE endpoint_revisions IS 'An endpoint''s settings for a period, without its secrets. Only ended_at is ever set. Of a time with no row, we do not know.';
COMMENT ON COLUMN endpoint_revisions.new_url IS 'It began with another URL, which may be the same once it is masked.';
COMMENT ON COLUMN endpoint_revisions.new_credentials IS 'It began with another signing secret, custom header, legacy signature, OAuth2 client or certificate.';
CREATE INDEX endpoint_revisions_by_endpoint ON endpoint_revisions (endpoint_id, ended_at);
CREATE INDEX endpoint_revisions_by_end ON endpoint_revisions (ended_at) WHERE ended_at IS NOT NULL;
CREATE TRIGGER immutable BEFORE UPDATE OF id, account_id, endpoint_id, began_at, status, url, event_types, channels, filter, retry_policy,
    max_in_flight, rate_limit, ordered, transform_id, capture_bytes, new_url, new_credentials ON endpoint_revisions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();
CREATE TRIGGER early_statistics AFTER INSERT ON endpoint_revisions FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();

-- All that is known is that an endpoint has been as it is since it was last saved.
INSERT INTO endpoint_revisions (account_id, endpoint_id, began_at, status, url, event_types, channels, filter, retry_policy,
                                max_in_flight, rate_limit, ordered, transform_id, capture_bytes, new_url, new_credentials)
SELECT account_id, id, updated_at, status, url, event_types, channels, filter, retry_policy,
       max_in_flight, rate_limit, ordered, transform_id, capture_bytes, url_changed_at IS NOT DISTINCT FROM updated_at, false
FROM endpoints WHERE callback_host IS NULL;
ALTER TABLE endpoints DROP COLUMN url_changed_at;

-- +goose StatementBegin
CREATE FUNCTION add_endpoint_revision() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed_at timestamptz := CASE WHEN NEW.updated_at IS DISTINCT FROM OLD.updated_at THEN NEW.updated_at ELSE clock_timestamp() END;
    -- An edit keeps the sealed bytes of a value that it leaves alone.
    has_new_url boolean := TG_OP = 'UPDATE' AND NEW.status <> 'deleted' AND NEW.url_sealed <> OLD.url_sealed;
    has_new_credentials boolean := TG_OP = 'UPDATE' AND NEW.status <> 'deleted'
        AND (NEW.secret_sealed, NEW.extras_sealed, NEW.oauth2_sealed, NEW.tls_sealed)
            IS DISTINCT FROM (OLD.secret_sealed, OLD.extras_sealed, OLD.oauth2_sealed, OLD.tls_sealed);
BEGIN
    IF TG_OP = 'UPDATE' THEN
        IF NOT has_new_url AND NOT has_new_credentials
           AND (NEW.status, NEW.url, NEW.event_types, NEW.channels, NEW.filter, NEW.retry_policy, NEW.max_in_flight, NEW.rate_limit, NEW.ordered, NEW.transform_id, NEW.capture_bytes)
               IS NOT DISTINCT FROM
               (OLD.status, OLD.url, OLD.event_types, OLD.channels, OLD.filter, OLD.retry_policy, OLD.max_in_flight, OLD.rate_limit, OLD.ordered, OLD.transform_id, OLD.capture_bytes)
        THEN
            RETURN NULL;
        END IF;
        -- updated_at is when its transaction began, which may be before the last change if it waited for the row's lock.
        changed_at := greatest(changed_at, (SELECT r.began_at + interval '1 microsecond' FROM endpoint_revisions r WHERE r.endpoint_id = NEW.id AND r.ended_at IS NULL));
        UPDATE endpoint_revisions SET ended_at = changed_at WHERE endpoint_id = NEW.id AND ended_at IS NULL;
    END IF;
    INSERT INTO endpoint_revisions (account_id, endpoint_id, began_at, status, url, event_types, channels, filter, retry_policy,
                                    max_in_flight, rate_limit, ordered, transform_id, capture_bytes, new_url, new_credentials)
    VALUES (NEW.account_id, NEW.id, changed_at, NEW.status, NEW.url, NEW.event_types, NEW.channels, NEW.filter, NEW.retry_policy,
            NEW.max_in_flight, NEW.rate_limit, NEW.ordered, NEW.transform_id, NEW.capture_bytes, has_new_url, has_new_credentials);
    RETURN NULL;
END
$$;
-- +goose StatementEnd
-- It names no sealed column, so sealing with a new key is no change. A callback host has no settings.
CREATE TRIGGER revised AFTER INSERT OR UPDATE OF updated_at, status, url, event_types, channels, filter, retry_policy,
    max_in_flight, rate_limit, ordered, transform_id, capture_bytes ON endpoints
    FOR EACH ROW WHEN (NEW.callback_host IS NULL) EXECUTE FUNCTION add_endpoint_revision();

CREATE TABLE hold_periods (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id  text COLLATE "C" REFERENCES accounts ON DELETE CASCADE,
    hold_id     text COLLATE "C",
    event_types text[] NOT NULL,
    began_at    timestamptz NOT NULL,
    ended_at    timestamptz,
    CHECK (account_id IS NOT NULL OR hold_id IS NOT NULL)
);
COMMENT ON TABLE hold_periods IS 'When an account''s events were held. No account_id is every account, no event_types is every type, and no hold_id is a suspension.';
CREATE INDEX hold_periods_by_account ON hold_periods (account_id, ended_at);
CREATE INDEX hold_periods_by_end ON hold_periods (ended_at, hold_id);

-- The log has the start of those in force. A hold's created_at may be that of an earlier reach.
INSERT INTO hold_periods (account_id, hold_id, event_types, began_at)
SELECT a.id, h.id, h.event_types, coalesce((SELECT min(l.created_at) FROM audit_log l WHERE l.subject_id = h.id), now())
FROM holds h LEFT JOIN accounts a ON a.id = ANY(h.accounts) WHERE a.id IS NOT NULL OR h.accounts = '{}';
INSERT INTO hold_periods (account_id, event_types, began_at)
SELECT a.id, '{}', coalesce((SELECT max(l.created_at) FROM audit_log l WHERE l.account_id = a.id AND l.action = 'suspended the account'), now())
FROM accounts a WHERE a.suspended;

-- +goose StatementBegin
CREATE FUNCTION keep_hold_period() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- Both use the transaction's time, so a hold that is replaced leaves no gap.
    IF TG_OP <> 'INSERT' THEN
        UPDATE hold_periods SET ended_at = greatest(began_at, now()) WHERE ended_at IS NULL AND hold_id = OLD.id;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO hold_periods (account_id, hold_id, event_types, began_at)
        SELECT a.id, NEW.id, NEW.event_types, now() FROM accounts a WHERE a.id = ANY(NEW.accounts)
        UNION ALL
        SELECT NULL, NEW.id, NEW.event_types, now() WHERE NEW.accounts = '{}';
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER period AFTER INSERT OR DELETE OR UPDATE OF id, event_types, accounts ON holds FOR EACH ROW EXECUTE FUNCTION keep_hold_period();

-- +goose StatementBegin
CREATE FUNCTION keep_suspension_period() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.suspended AND OLD.suspended IS NOT TRUE THEN
        INSERT INTO hold_periods (account_id, event_types, began_at) VALUES (NEW.id, '{}', clock_timestamp());
    ELSIF OLD.suspended AND NOT NEW.suspended THEN
        UPDATE hold_periods SET ended_at = clock_timestamp() WHERE account_id = NEW.id AND ended_at IS NULL AND hold_id IS NULL;
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER suspension_period AFTER INSERT OR UPDATE OF suspended ON accounts FOR EACH ROW EXECUTE FUNCTION keep_suspension_period();

CREATE TABLE incident_endpoints (
    endpoint_id text COLLATE "C" NOT NULL REFERENCES endpoints ON DELETE CASCADE,
    incident_id bigint NOT NULL REFERENCES fleet_incidents ON DELETE CASCADE,
    PRIMARY KEY (endpoint_id, incident_id)
);
COMMENT ON TABLE incident_endpoints IS 'Whom an incident covered: the endpoints that began to fail in it, with its symptom.';
CREATE INDEX incident_endpoints_by_incident ON incident_endpoints (incident_id);

-- For earlier incidents the attempts are the record: it failed during one, and was not failing as that began.
INSERT INTO incident_endpoints (endpoint_id, incident_id)
SELECT e.id, i.id FROM fleet_incidents i CROSS JOIN endpoints e
WHERE (SELECT min(f.sent_at) FROM failures f WHERE f.endpoint_id = e.id AND f.sent_at >= i.began_at) <= coalesce(i.ended_at, now())
  AND (SELECT coalesce(max(f.sent_at), '-infinity') FROM failures f WHERE f.endpoint_id = e.id AND f.sent_at < i.began_at)
      <= (SELECT coalesce(max(s.sent_at), '-infinity') FROM successes s WHERE s.endpoint_id = e.id AND s.sent_at < i.began_at);
