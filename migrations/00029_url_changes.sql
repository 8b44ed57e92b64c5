-- +goose Up

-- Two URLs that differ only in a secret are the same once they are masked.
ALTER TABLE endpoints ADD COLUMN url_changed_at timestamptz;
