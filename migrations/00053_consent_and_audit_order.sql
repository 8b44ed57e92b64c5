-- +goose Up
ALTER TABLE accounts ADD COLUMN support_access text NOT NULL DEFAULT 'open' CHECK (support_access IN ('open', 'ask'));

CREATE TABLE access_requests (
    id          text COLLATE "C" PRIMARY KEY,
    account_id  text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    staff_id    text COLLATE "C" NOT NULL REFERENCES staff ON DELETE CASCADE,
    mode        text NOT NULL CHECK (mode IN ('read', 'replay')),
    reason      text NOT NULL,
    state       text NOT NULL CHECK (state IN ('waiting', 'approved', 'emergency', 'refused', 'ended')),
    answered_by text NOT NULL DEFAULT '',
    expires_at  timestamptz NOT NULL,
    UNIQUE (account_id, staff_id)
);
COMMENT ON TABLE access_requests IS 'A staff member''s latest request to enter an account whose support_access is ask. It changes under the account''s lock, and the audit log keeps the past ones.';
COMMENT ON COLUMN access_requests.expires_at IS 'When it stops waiting, or its access ends, or the console stops showing its answer.';

CREATE FUNCTION closed_to_staff(account text, staff_member text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM accounts a WHERE a.id = account COLLATE "C" AND a.support_access = 'ask') AND NOT EXISTS (
        SELECT FROM access_requests r
        WHERE r.account_id = account COLLATE "C" AND r.staff_id = staff_member COLLATE "C" AND r.state IN ('approved', 'emergency') AND r.expires_at > now())
$$;
COMMENT ON FUNCTION closed_to_staff IS 'True if the account wants to be asked, and has not let this staff member in.';

ALTER TABLE audit_log ADD COLUMN sequence bigint;
COMMENT ON COLUMN audit_log.sequence IS 'The order in which collectors get the entries. It is given after the commit, and is never less than created_at in microseconds.';
CREATE INDEX audit_log_unnumbered ON audit_log (created_at, id) WHERE sequence IS NULL;
CREATE UNIQUE INDEX audit_log_by_sequence ON audit_log (sequence) WHERE sequence IS NOT NULL;
CREATE INDEX audit_log_by_account_sequence ON audit_log (account_id, sequence) WHERE sequence IS NOT NULL;
CREATE INDEX audit_log_by_embedded_visitor ON audit_log (actor, account_id) WHERE action = 'opened the portal inside our app';

CREATE TABLE audit_counter (
    singleton     boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    last_sequence bigint NOT NULL DEFAULT 0
);
COMMENT ON TABLE audit_counter IS 'One row. Whoever numbers entries of audit_log holds its lock, so numbers become visible in their order.';
INSERT INTO audit_counter DEFAULT VALUES;
