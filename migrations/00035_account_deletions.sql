-- +goose NO TRANSACTION
-- +goose Up

-- The outbox asks when an account's id was last deleted. The entry has that id as its
-- subject_id, which erasure leaves alone. The oldest entries have it only as their subject_name.
DROP INDEX CONCURRENTLY IF EXISTS audit_log_account_deletions;
CREATE INDEX CONCURRENTLY audit_log_account_deletions ON audit_log ((coalesce(nullif(subject_id, ''), subject_name)), created_at)
    WHERE action = 'deleted the account';
