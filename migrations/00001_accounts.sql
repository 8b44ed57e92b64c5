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
    deleting     boolean NOT NULL DEFAULT false, -- it is closed, and its rows are going
    created_at   timestamptz NOT NULL DEFAULT now()
);

-- A login whose address was proved by mail or vouched for by the operator may
-- join any account. One made from a copied invitation link proves nothing about
-- its address, so it is confined to the account that invited it.
CREATE TABLE users (
    id            text COLLATE "C" PRIMARY KEY,
    email         text NOT NULL,
    confined_to   text COLLATE "C" REFERENCES accounts ON DELETE CASCADE,
    name          text NOT NULL,
    password_hash text,
    created_at    timestamptz NOT NULL DEFAULT now(),
    UNIQUE NULLS NOT DISTINCT (email, confined_to)
);

CREATE TABLE memberships (
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    user_id    text COLLATE "C" NOT NULL REFERENCES users ON DELETE CASCADE,
    role       text NOT NULL CHECK (role IN ('owner', 'member', 'viewer')),
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (account_id, user_id)
);
CREATE INDEX memberships_by_user ON memberships (user_id);

CREATE TABLE staff (
    id            text COLLATE "C" PRIMARY KEY,
    email         text NOT NULL UNIQUE,
    name          text NOT NULL,
    role          text NOT NULL CHECK (role IN ('support', 'admin')),
    password_hash text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now()
);

-- A session is a user's, a staff member's, or a portal link's. The last holds
-- one account and role, and no user.
CREATE TABLE sessions (
    token_hash   bytea PRIMARY KEY,
    user_id      text COLLATE "C" REFERENCES users ON DELETE CASCADE,
    staff_id     text COLLATE "C" REFERENCES staff ON DELETE CASCADE,
    account_id   text COLLATE "C" REFERENCES accounts ON DELETE CASCADE,
    email        text,
    role         text CHECK (role IN ('owner', 'member', 'viewer')),
    idle_limit   interval NOT NULL,
    last_seen_at timestamptz NOT NULL DEFAULT now(),
    expires_at   timestamptz NOT NULL,
    CHECK (num_nonnulls(user_id, staff_id, account_id) = 1),
    CHECK (num_nulls(account_id, email, role) IN (0, 3))
);
CREATE INDEX sessions_by_user ON sessions (user_id);
CREATE INDEX sessions_by_account ON sessions (account_id, email);

-- Single-use links. Using one deletes its row.
CREATE TABLE tokens (
    id         text COLLATE "C" PRIMARY KEY,
    token_hash bytea NOT NULL UNIQUE,
    purpose    text NOT NULL CHECK (purpose IN ('portal_link', 'invitation', 'reset')),
    email      text NOT NULL,
    account_id text COLLATE "C" REFERENCES accounts ON DELETE CASCADE,
    role       text CHECK (role IN ('owner', 'member', 'viewer')),
    next       text NOT NULL,
    made_by    text NOT NULL,
    mailed     boolean NOT NULL DEFAULT false, -- it went by mail, and was shown to nobody
    expires_at timestamptz NOT NULL,
    CHECK (num_nulls(account_id, role) = CASE purpose WHEN 'reset' THEN 2 ELSE 0 END)
);
CREATE INDEX tokens_by_account ON tokens (account_id, purpose);

-- A staff member's present visit to an account. The audit log keeps the past ones.
CREATE TABLE impersonations (
    id         text COLLATE "C" PRIMARY KEY,
    staff_id   text COLLATE "C" NOT NULL UNIQUE REFERENCES staff ON DELETE CASCADE,
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    mode       text NOT NULL CHECK (mode IN ('read', 'replay')),
    reason     text NOT NULL,
    expires_at timestamptz NOT NULL
);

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
