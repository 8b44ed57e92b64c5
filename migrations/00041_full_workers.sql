-- +goose Up

CREATE TABLE full_workers (
    worker      text,
    crowd       text,
    reported_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (worker, crowd)
);
COMMENT ON TABLE full_workers IS 'What each worker is full of. It renews its rows every second while that lasts.';
