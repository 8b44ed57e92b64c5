-- +goose NO TRANSACTION
-- +goose Up

-- Each statement commits alone, so each must be safe to repeat.

-- Who has come into an account by a portal or embed link, until their access is ended.
-- The role is that of their latest link. An address that can get no mail has no row.
CREATE TABLE IF NOT EXISTS link_visitors (
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    email      text NOT NULL,
    role       text NOT NULL CHECK (role IN ('owner', 'member', 'viewer')),
    came_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (account_id, email)
);

-- A person's address, or else the name of a key or of the command line. Empty if it is not known.
ALTER TABLE api_keys
    ADD COLUMN IF NOT EXISTS created_by        text NOT NULL DEFAULT '',
    ADD COLUMN IF NOT EXISTS created_by_person boolean NOT NULL DEFAULT false;

-- Empty for a member whom the operator added.
ALTER TABLE memberships ADD COLUMN IF NOT EXISTS invited_by text NOT NULL DEFAULT '';

-- When the identity provider last vouched for them.
ALTER TABLE staff ADD COLUMN IF NOT EXISTS signed_on_at timestamptz;

-- The stored operator key that made a portal link. Revoking it ends the link and its session.
ALTER TABLE tokens ADD COLUMN IF NOT EXISTS key_id text COLLATE "C";
ALTER TABLE sessions ADD COLUMN IF NOT EXISTS key_id text COLLATE "C";

CREATE OR REPLACE FUNCTION role_rank(role text) RETURNS integer LANGUAGE sql IMMUTABLE
    RETURN array_position(ARRAY['viewer', 'member', 'owner'], role);

-- An account's people, however they come in. An address may be both a member and a visitor.
CREATE OR REPLACE VIEW account_people AS
SELECT m.account_id, u.email, m.role, true AS has_login, m.created_at AS since FROM memberships m JOIN users u ON u.id = m.user_id
UNION ALL
SELECT v.account_id, v.email, v.role, false, v.came_at FROM link_visitors v;

-- Who is mailed an account's alerts: its alert addresses; failing them, its owners; failing them,
-- its members. Twenty at most: those with a login, and then those who came last.
CREATE OR REPLACE VIEW alert_recipients AS
SELECT a.id AS account_id, told.email::text AS email, told.reason::text AS reason
FROM accounts a
CROSS JOIN LATERAL (
    SELECT ranked.email, ranked.reason
    FROM (
        SELECT c.email, c.reason, bool_or(c.has_login) AS has_login, max(c.since) AS since,
               rank() OVER (ORDER BY array_position(ARRAY['listed', 'owner', 'member'], c.reason)) AS place
        FROM (
            SELECT unnest(a.alert_emails) AS email, 'listed' AS reason, false AS has_login, NULL::timestamptz AS since
            UNION ALL
            SELECT p.email, p.role, p.has_login, p.since FROM account_people p WHERE p.account_id = a.id AND p.role <> 'viewer'
        ) c
        WHERE c.email NOT LIKE '%.invalid'
        GROUP BY c.email, c.reason
    ) ranked
    WHERE ranked.place = 1
    ORDER BY ranked.has_login DESC, ranked.since DESC, ranked.email
    LIMIT 20
) told;

-- The audit log has all of this for the time before.
WITH came AS (
    SELECT DISTINCT ON (account_id, actor) account_id, actor AS email, substring(detail FROM '^As (owner|member|viewer)') AS role, created_at
    FROM audit_log
    WHERE action = 'logged in through a portal link' AND actor NOT LIKE '%.invalid'
    ORDER BY account_id, actor, created_at DESC
), later AS (
    SELECT came.account_id, came.email, bool_or(e.action <> 'made a portal link for') AS ended,
           min(role_rank(substring(e.detail FROM '^As (owner|member|viewer)'))) AS lowest_rank
    FROM came JOIN audit_log e ON e.account_id = came.account_id AND e.subject_name = came.email AND e.created_at > came.created_at
    WHERE e.action IN ('made a portal link for', 'ended the portal-link access of', 'removed the member', 'changed the role of')
    GROUP BY came.account_id, came.email
)
INSERT INTO link_visitors (account_id, email, role, came_at)
SELECT came.account_id, came.email, (ARRAY['viewer', 'member', 'owner'])[least(role_rank(came.role), later.lowest_rank)], came.created_at
FROM came
JOIN accounts a ON a.id = came.account_id AND NOT a.deleting
LEFT JOIN later ON later.account_id = came.account_id AND later.email = came.email
WHERE came.role IS NOT NULL AND later.ended IS NOT TRUE
ON CONFLICT DO NOTHING;

UPDATE api_keys k SET created_by = coalesce(nullif(e.actor_email, ''), e.actor), created_by_person = e.actor_kind = 'person' OR e.actor_email <> ''
FROM audit_log e
WHERE e.subject_id = k.id AND e.action = 'created the API key' AND k.created_by = '';

-- An invitation is accepted in the transaction that adds the member.
UPDATE memberships m SET invited_by = invited.actor
FROM users u, audit_log accepted, audit_log invited
WHERE u.id = m.user_id AND m.invited_by = ''
  AND accepted.account_id = m.account_id AND accepted.action = 'accepted an invitation' AND accepted.actor = u.email AND accepted.created_at >= m.created_at
  AND invited.subject_id = accepted.subject_id AND invited.action = 'invited';

UPDATE staff s SET signed_on_at = (
    SELECT max(e.created_at) FROM audit_log e
    WHERE e.subject_id = s.id AND e.action IN ('logged in by single sign-on', 'replaced their password with single sign-on'))
WHERE s.oidc_subject IS NOT NULL AND s.signed_on_at IS NULL;
