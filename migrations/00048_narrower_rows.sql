-- +goose Up

-- Each of these cost a query and a row lock for every delivery. Each statement that writes one of these rows now
-- copies the account from its parent, and sendqueue.DeleteEvents removes the children.
ALTER TABLE events DROP CONSTRAINT events_account_id_fkey;
ALTER TABLE attempts DROP CONSTRAINT attempts_event_id_endpoint_id_account_id_delivery_id_fkey;
ALTER TABLE owed_sends DROP CONSTRAINT owed_sends_event_id_endpoint_id_account_id_delivery_id_fkey;
ALTER TABLE deliveries DROP CONSTRAINT deliveries_account_id_endpoint_id_fkey, DROP CONSTRAINT deliveries_event_id_account_id_fkey,
    DROP CONSTRAINT deliveries_policy_version_id_fkey;

-- The wider key was there for those foreign keys.
CREATE INDEX deliveries_by_event ON deliveries (event_id, endpoint_id) WITH (fillfactor = 98);
ALTER TABLE deliveries DROP CONSTRAINT deliveries_event_id_endpoint_id_account_id_id_key;
ALTER INDEX attempts_by_delivery SET (fillfactor = 96);

ALTER TABLE attempts ALTER COLUMN url DROP NOT NULL, ADD COLUMN revision_id bigint;
COMMENT ON COLUMN attempts.url IS 'Set only where no revision has it, as for history that is older than revisions. Read attempt_url.';
COMMENT ON COLUMN attempts.revision_id IS 'The endpoint''s settings when the request was leased. A callback URL has none.';

ALTER TABLE endpoints ADD COLUMN revision_id bigint;
COMMENT ON COLUMN endpoints.revision_id IS 'Its present revision, so that a claim need not look for it.';
UPDATE endpoints e SET revision_id = r.id FROM endpoint_revisions r WHERE r.endpoint_id = e.id AND r.ended_at IS NULL;

-- +goose StatementBegin
CREATE FUNCTION note_present_revision() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE endpoints SET revision_id = NEW.id WHERE id = NEW.endpoint_id;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER present AFTER INSERT ON endpoint_revisions FOR EACH ROW WHEN (NEW.ended_at IS NULL) EXECUTE FUNCTION note_present_revision();

ALTER TABLE owed_sends ADD COLUMN leased_revision_id bigint;
UPDATE owed_sends o SET leased_revision_id = (SELECT max(r.id) FROM endpoint_revisions r WHERE r.endpoint_id = o.endpoint_id AND r.url = o.leased_url)
WHERE o.leased_until IS NOT NULL;
ALTER TABLE owed_sends DROP COLUMN leased_url;
ALTER TABLE owed_sends ADD CONSTRAINT lease_is_whole CHECK (num_nulls(lease_token, leased_at, leased_until) IN (0, 3)) NOT VALID;

-- A page's transaction plans every statement afresh, which here would be for every row.
-- +goose StatementBegin
CREATE FUNCTION attempt_url(url text, revision bigint, delivery text) RETURNS text LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF url IS NOT NULL THEN
        RETURN url;
    END IF;
    RETURN coalesce((SELECT r.url FROM endpoint_revisions r WHERE r.id = revision), (SELECT d.callback_url FROM deliveries d WHERE d.id = delivery COLLATE "C"), '');
END
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION attempt_url IS 'Where an attempt went, with secrets masked.';

-- These three list only the columns that their readers use.
DROP VIEW attempts_by_time, failing_endpoints_source, successes, failures;

CREATE VIEW failures AS
SELECT id, account_id, endpoint_id, delivery_id, attempt_url(url, revision_id, delivery_id)::text AS url, sent_at, duration_ms, status, failure_kind
FROM attempts WHERE (NOT succeeded(status) OR failure_kind NOT IN ('interrupted', 'proxy')) AND NOT test;
COMMENT ON VIEW failures IS 'The attempts that count against an endpoint''s health. A test does not, nor a failure of ours.';

CREATE VIEW successes AS
SELECT id, account_id, endpoint_id, delivery_id, sent_at, duration_ms, status, failure_kind FROM attempts WHERE succeeded(status) AND NOT test;
COMMENT ON VIEW successes IS 'The attempts that count for an endpoint''s health. A test does not.';

CREATE VIEW attempts_by_time AS
SELECT id, account_id, endpoint_id, delivery_id, sent_at, duration_ms, status, failure_kind FROM successes
UNION ALL
SELECT id, account_id, endpoint_id, delivery_id, sent_at, duration_ms, status, failure_kind FROM failures
UNION ALL
SELECT id, account_id, endpoint_id, delivery_id, sent_at, duration_ms, status, failure_kind FROM attempts WHERE test OR failure_kind IN ('interrupted', 'proxy');
COMMENT ON VIEW attempts_by_time IS 'Every attempt, written so that a search by endpoint and time uses the three partial indexes.';

CREATE VIEW failing_endpoints_source AS
SELECT e.id AS endpoint_id, e.account_id, failed.at AS last_failure_at
FROM endpoints e CROSS JOIN LATERAL (SELECT max(f.sent_at) AS at FROM failures f WHERE f.endpoint_id = e.id) failed
WHERE e.status = 'active' AND failed.at > (SELECT coalesce(max(s.sent_at), '-infinity') FROM successes s WHERE s.endpoint_id = e.id);
COMMENT ON VIEW failing_endpoints_source IS 'The active endpoints whose latest attempt failed.';
