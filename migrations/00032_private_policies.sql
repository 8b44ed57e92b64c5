-- +goose Up

-- Whether customers see a policy, and may choose it.
ALTER TABLE retry_policies ADD COLUMN public boolean NOT NULL DEFAULT false;
UPDATE retry_policies SET public = true WHERE built_in;
