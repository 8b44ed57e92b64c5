-- +goose Up

-- A search's text is often a person's name, and the log no longer takes it.
SET LOCAL waybill.redacting = on;
UPDATE audit_log SET detail = 'A search, whose text is not kept',
    subject_name = rtrim(regexp_replace(subject_name, '(?<=[?&])(?:q|%71)=[^&]*&?|(?<=[?])\[erased\]$', '', 'g'), '?&')
WHERE actor_kind = 'staff' AND action IN ('viewed', 'was refused access to', 'could not open')
  AND subject_name ~ '^/.*(?:[?&](?:q|%71)=[^&]|[?]\[erased\]$)';

-- Postgres takes most of a minute to compile one expression for 250 long subjects. This compiles a small one, and only for a text that holds its subject.
-- +goose StatementBegin
CREATE FUNCTION without_mentions(written text, subjects text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    folded text := lower(written);
    subject text;
BEGIN
    FOREACH subject IN ARRAY subjects LOOP
        IF strpos(folded, lower(subject)) > 0 THEN
            subject := regexp_replace(subject, '[][\\^$.|?*+(){}]', '\\\&', 'g');
            written := regexp_replace(written, '(?<![[:alnum:]_])' || subject || '(?![[:alnum:]_])', '[erased]', 'gi');
        END IF;
    END LOOP;
    RETURN written;
END
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION without_mentions(text, text[]) IS 'Replaces each subject, where it stands as a whole word in any letter case, with [erased].';

CREATE FUNCTION mentions(written text, starts text, subjects text[]) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN written ~* starts THEN without_mentions(written, subjects) <> written ELSE false END
$$;
COMMENT ON FUNCTION mentions(text, text, text[]) IS 'Whether without_mentions would change a text. starts is a regular expression that matches the start of every subject.';
