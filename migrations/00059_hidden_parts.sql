-- +goose Up
ALTER TABLE accounts ADD COLUMN hide text[] NOT NULL DEFAULT '{}';
COMMENT ON COLUMN accounts.hide IS 'The parts of the portal that it is not offered, beside those of WAYBILL_PORTAL_HIDE.';
