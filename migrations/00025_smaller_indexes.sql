-- +goose NO TRANSACTION
-- +goose Up

-- While a table has about one row for each endpoint, a list's index looks as good as a key to
-- a foreign-key check. So "small", as in migration 11, now grows with the number of endpoints.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION analyze_while_small() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM pg_class
    WHERE oid = TG_RELID AND CASE WHEN pg_relation_size(oid) >= 2 * 8192::bigint * greatest(relpages, 1) THEN
        reltuples < 1000 + 4 * (SELECT e.reltuples FROM pg_class e WHERE e.oid = 'endpoints'::regclass) AND pg_has_role(relowner, 'USAGE') END;
    IF FOUND THEN
        EXECUTE format('ANALYZE (SKIP_LOCKED) %s', TG_RELID::regclass);
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- The lists' indexes end at the time, without an id. A group's rows share their time, so Postgres
-- stores such a key once for all of them, and a list sorts the few rows of each time by itself.
-- Each is dropped first, because a build that was interrupted leaves an invalid index. A repeat
-- finds the old ones still there, for they go in the next migration.

DROP INDEX CONCURRENTLY IF EXISTS events_by_account_time;
CREATE INDEX CONCURRENTLY events_by_account_time ON events (account_id, created_at);

DROP INDEX CONCURRENTLY IF EXISTS events_by_type_time;
CREATE INDEX CONCURRENTLY events_by_type_time ON events (account_id, lower(type), created_at);

DROP INDEX CONCURRENTLY IF EXISTS deliveries_by_account_time;
CREATE INDEX CONCURRENTLY deliveries_by_account_time ON deliveries (account_id, created_at);

DROP INDEX CONCURRENTLY IF EXISTS deliveries_by_endpoint_time;
CREATE INDEX CONCURRENTLY deliveries_by_endpoint_time ON deliveries (endpoint_id, created_at);

DROP INDEX CONCURRENTLY IF EXISTS deliveries_by_type_time;
CREATE INDEX CONCURRENTLY deliveries_by_type_time ON deliveries (endpoint_id, lower(event_type), created_at);
