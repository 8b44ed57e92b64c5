-- +goose NO TRANSACTION
-- +goose Up

-- Each statement commits alone, so each must be safe to repeat.

-- A Svix application has an id and a uid. One of them is the account's id, and this is the other.
ALTER TABLE accounts ADD COLUMN IF NOT EXISTS alias text COLLATE "C";

DROP INDEX CONCURRENTLY IF EXISTS accounts_by_alias;
CREATE UNIQUE INDEX CONCURRENTLY accounts_by_alias ON accounts (alias) WHERE alias IS NOT NULL AND NOT deleting;
