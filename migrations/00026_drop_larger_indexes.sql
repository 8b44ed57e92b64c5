-- +goose NO TRANSACTION
-- +goose Up

DROP INDEX CONCURRENTLY IF EXISTS events_by_time;
DROP INDEX CONCURRENTLY IF EXISTS events_by_type;
DROP INDEX CONCURRENTLY IF EXISTS deliveries_by_account;
DROP INDEX CONCURRENTLY IF EXISTS deliveries_by_endpoint;
DROP INDEX CONCURRENTLY IF EXISTS deliveries_by_type;

-- These keys only rise, so room that is left in a page is never used.
ALTER INDEX events_pkey SET (fillfactor = 98);
ALTER INDEX events_account_id_sequence_key SET (fillfactor = 98);
ALTER INDEX deliveries_pkey SET (fillfactor = 98);
ALTER INDEX deliveries_event_id_endpoint_id_account_id_id_key SET (fillfactor = 98);
ALTER INDEX attempts_pkey SET (fillfactor = 98);
