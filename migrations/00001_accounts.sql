-- +goose Up

-- One row of facts about this installation as a whole.
CREATE TABLE installation (
    singleton             boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    -- A value sealed with WAYBILL_SECRET_KEY, so that a wrong key stops the
    -- process at start and not at its first send.
    key_check             bytea,
    -- Attempts from before this time may be gone. Null while none are.
    history_pruned_before timestamptz
);
INSERT INTO installation DEFAULT VALUES;

CREATE TABLE accounts (
    id           text COLLATE "C" PRIMARY KEY CHECK (id ~ '^[A-Za-z0-9_.-]{1,128}$'),
    name         text NOT NULL,
    alert_emails text[] NOT NULL DEFAULT '{}',
    created_at   timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE users (
    id            text COLLATE "C" PRIMARY KEY,
    email         text NOT NULL UNIQUE,
    name          text NOT NULL,
    password_hash text,
    created_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE memberships (
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    user_id    text COLLATE "C" NOT NULL REFERENCES users ON DELETE CASCADE,
    role       text NOT NULL CHECK (role IN ('owner', 'member', 'viewer')),
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (account_id, user_id)
);
CREATE INDEX memberships_by_user ON memberships (user_id);

CREATE TABLE sessions (
    token_hash bytea PRIMARY KEY,
    user_id    text COLLATE "C" NOT NULL REFERENCES users ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_by_user ON sessions (user_id);
