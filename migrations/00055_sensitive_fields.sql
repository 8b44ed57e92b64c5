-- +goose Up
ALTER TABLE event_types ADD COLUMN may_mark boolean GENERATED ALWAYS AS (encode(schema, 'escape') ~* 'x-sensitive|\\u00') STORED;
ALTER TABLE version_changes ADD COLUMN may_mark boolean GENERATED ALWAYS AS (encode(schema, 'escape') ~* 'x-sensitive|\\u00') STORED;
COMMENT ON COLUMN event_types.may_mark IS 'True unless the schema surely marks nothing as sensitive. A key can be written with escapes.';

ALTER TABLE impersonations ADD COLUMN revealed_event_id text COLLATE "C" NOT NULL DEFAULT '';
COMMENT ON COLUMN impersonations.revealed_event_id IS 'The one event whose sensitive values the staff member sees.';
