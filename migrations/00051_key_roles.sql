-- An earlier release would take a viewer's key, or an expired one, for a full key, so it must not run beside this.

-- +goose Up
ALTER TABLE api_keys
    ADD COLUMN scope text CHECK (scope IN ('all', 'publish', 'catalog', 'audit')),
    ADD COLUMN role text CHECK (role IN ('member', 'viewer', 'integration')),
    ADD COLUMN integration_id text COLLATE "C",
    ADD COLUMN expires_at timestamptz,
    ADD COLUMN warn_at timestamptz,
    ADD COLUMN cut_off_at timestamptz,
    ADD COLUMN last_used_at timestamptz;
UPDATE api_keys SET role = 'member' WHERE account_id IS NOT NULL;
UPDATE api_keys SET scope = CASE WHEN publish_only THEN 'publish' ELSE 'all' END WHERE account_id IS NULL;
ALTER TABLE api_keys DROP COLUMN publish_only,
    ADD CONSTRAINT operator_key_has_a_scope CHECK ((scope IS NOT NULL) = (account_id IS NULL)),
    ADD CONSTRAINT account_key_has_a_role CHECK ((role IS NOT NULL) = (account_id IS NOT NULL)),
    ADD CONSTRAINT integration_key_has_an_integration CHECK ((integration_id IS NOT NULL) = (role IS NOT DISTINCT FROM 'integration'));
CREATE INDEX api_keys_to_warn_of ON api_keys (warn_at) WHERE warn_at IS NOT NULL;
CREATE INDEX api_keys_to_cut_off ON api_keys (cut_off_at) WHERE cut_off_at IS NOT NULL;
COMMENT ON COLUMN api_keys.integration_id IS 'Shared by an integration key and those that replace it. It is the id of the first.';
COMMENT ON COLUMN api_keys.warn_at IS 'When to warn that it will expire. Null once that is done.';
COMMENT ON COLUMN api_keys.cut_off_at IS 'When an integration key''s expiry may end its integration. Null once that is seen to.';
COMMENT ON COLUMN api_keys.last_used_at IS 'Up to a minute behind.';

CREATE TABLE revoked_integration_keys (
    id             text COLLATE "C" PRIMARY KEY,
    account_id     text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    integration_id text COLLATE "C" NOT NULL,
    name           text NOT NULL
);
CREATE INDEX revoked_integration_keys_by_account ON revoked_integration_keys (account_id);
COMMENT ON TABLE revoked_integration_keys IS 'Lets a leaked key be revoked first, and replaced afterwards.';

ALTER TABLE endpoints ADD COLUMN integration_id text COLLATE "C",
    DROP CONSTRAINT endpoints_disabled_for_check, ADD CONSTRAINT endpoints_disabled_for_check CHECK (disabled_for IN ('gone', 'failing', 'key_ended'));
CREATE INDEX endpoints_by_integration ON endpoints (integration_id) WHERE integration_id IS NOT NULL;
COMMENT ON COLUMN endpoints.integration_id IS 'That of the integration key that made it. It never changes.';

ALTER TABLE callback_secrets ADD COLUMN extras_sealed bytea;
COMMENT ON COLUMN callback_secrets.extras_sealed IS 'As in endpoints: the earlier secrets, which sign until their overlap ends.';
