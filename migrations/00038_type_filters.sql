-- +goose Up

-- Postgres inlines this. With a constant filter one branch is left, so a name is found by the indexes on lower(type).
CREATE FUNCTION is_of_type(name text, wanted text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN wanted = '' THEN true
                WHEN right(wanted, 1) = '*' THEN starts_with(lower(name), lower(left(wanted, -1)))
                ELSE lower(name) = lower(wanted) END
$$;
COMMENT ON FUNCTION is_of_type(text, text) IS 'Whether an event type passes a filter: a name, a family such as order.*, or empty for all.';
