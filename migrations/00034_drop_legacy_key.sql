-- +goose Up

ALTER TABLE endpoints DROP COLUMN legacy_key;
