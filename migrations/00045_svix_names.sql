-- +goose Up
ALTER TABLE accounts ADD COLUMN uid text COLLATE "C";
COMMENT ON COLUMN accounts.uid IS 'The uid of its Svix application, where that is not its id. Empty if the application has none.';
UPDATE accounts SET uid = alias, alias = NULL WHERE starts_with(id, 'app_') AND alias IS NOT NULL;
CREATE UNIQUE INDEX accounts_by_uid ON accounts (uid) WHERE uid <> '' AND NOT deleting;

ALTER TABLE endpoints ADD COLUMN imported_sealed bytea;
COMMENT ON COLUMN endpoints.imported_sealed IS 'A digest of each setting as an import last gave it, by which the next tells who has changed what.';
