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

-- A key without an account is the operator's. Revoking a key deletes its row.
CREATE TABLE api_keys (
    id         text COLLATE "C" PRIMARY KEY,
    account_id text COLLATE "C" REFERENCES accounts ON DELETE CASCADE,
    name       text NOT NULL,
    key_hash   bytea NOT NULL UNIQUE,
    ending     text NOT NULL, -- the last characters, to tell keys apart
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX api_keys_by_account ON api_keys (account_id, created_at, id);

-- Made on first use. It signs what is sent to the account's callback URLs.
CREATE TABLE callback_secrets (
    account_id    text COLLATE "C" PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    secret_sealed bytea NOT NULL
);
