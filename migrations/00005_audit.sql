-- +goose Up

-- Who did what, and why. An entry without an account is about the installation.
CREATE TABLE audit_log (
    id           text COLLATE "C" PRIMARY KEY,
    account_id   text COLLATE "C" REFERENCES accounts ON DELETE CASCADE,
    actor        text NOT NULL,
    actor_email  text NOT NULL DEFAULT '', -- a staff member's, whose name may not be unique
    actor_kind   text NOT NULL CHECK (actor_kind IN ('person', 'key', 'staff', 'system')),
    reason       text NOT NULL,
    action       text NOT NULL,
    subject_id   text COLLATE "C" NOT NULL,
    subject_name text NOT NULL,
    detail       text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX audit_log_by_account ON audit_log (account_id, created_at, id);
CREATE INDEX audit_log_by_subject ON audit_log (subject_id, created_at, id);
CREATE INDEX audit_log_by_time ON audit_log (created_at, id);

-- An entry goes only with its account.
-- +goose StatementBegin
CREATE FUNCTION keep_audit_entry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.account_id IS NULL OR EXISTS (SELECT FROM accounts WHERE id = OLD.account_id) THEN
        RAISE EXCEPTION 'audit_log is append-only' USING ERRCODE = 'restrict_violation';
    END IF;
    RETURN OLD;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER kept BEFORE DELETE ON audit_log FOR EACH ROW EXECUTE FUNCTION keep_audit_entry();
CREATE TRIGGER immutable BEFORE UPDATE OR TRUNCATE ON audit_log FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();
