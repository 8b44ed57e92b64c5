-- +goose Up
CREATE TABLE daily_tallies (
    endpoint_id    text COLLATE "C" NOT NULL REFERENCES endpoints ON DELETE CASCADE,
    starts_at      timestamptz NOT NULL,
    successes      bigint NOT NULL,
    error_statuses bigint NOT NULL,
    no_responses   bigint NOT NULL,
    reply_ms       bigint NOT NULL,
    PRIMARY KEY (endpoint_id, starts_at)
);
COMMENT ON TABLE daily_tallies IS 'A cache of daily_tallies_source. It takes over the hours that attempt_tallies drops.';
CREATE INDEX daily_tallies_by_time ON daily_tallies (starts_at);

CREATE VIEW daily_tallies_source AS
SELECT a.endpoint_id, date_bin('1 day', a.sent_at, 'epoch') AS starts_at, count(*) FILTER (WHERE succeeded(a.status, a.refusal)) AS successes,
       count(a.status) - count(*) FILTER (WHERE succeeded(a.status, a.refusal)) AS error_statuses, count(a.failure_kind) AS no_responses,
       coalesce(sum(a.duration_ms) FILTER (WHERE a.status IS NOT NULL), 0) AS reply_ms
FROM attempts a
WHERE a.sent_at < date_bin('1 hour', now(), 'epoch') - interval '96 hours' AND a.sent_at >= date_bin('1 day', now(), 'epoch') - interval '720 hours'
  AND (a.failure_kind IN ('interrupted', 'proxy')) IS NOT TRUE AND NOT EXISTS (SELECT FROM deliveries d WHERE d.id = a.delivery_id AND d.test)
  AND EXISTS (SELECT FROM endpoints e WHERE e.id = a.endpoint_id)
GROUP BY 1, 2;

DELETE FROM attempt_tallies WHERE starts_at < date_bin('1 hour', now(), 'epoch') - interval '96 hours';
INSERT INTO daily_tallies SELECT * FROM daily_tallies_source;
