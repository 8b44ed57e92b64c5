-- name: CountStrayRows :one
-- Rows of the four tables without foreign keys whose parent is gone, or is another account's. It looks at the oldest
-- row_limit of each, where retention would leave them behind, and at as many of the newest.
SELECT
    (SELECT count(*) FROM ((SELECT id, account_id FROM events ORDER BY id LIMIT @row_limit::int) UNION (SELECT id, account_id FROM events ORDER BY id DESC LIMIT @row_limit::int)) e
     WHERE NOT EXISTS (SELECT FROM accounts a WHERE a.id = e.account_id OFFSET 0)) AS events,
    (SELECT count(*) FROM ((SELECT id, account_id, event_id, endpoint_id FROM deliveries ORDER BY id LIMIT @row_limit::int)
                           UNION (SELECT id, account_id, event_id, endpoint_id FROM deliveries ORDER BY id DESC LIMIT @row_limit::int)) d
     WHERE NOT EXISTS (SELECT FROM events e WHERE e.id = d.event_id AND e.account_id = d.account_id OFFSET 0)
        OR NOT EXISTS (SELECT FROM endpoints p WHERE p.id = d.endpoint_id AND p.account_id = d.account_id OFFSET 0)) AS deliveries,
    (SELECT count(*) FROM ((SELECT id, account_id, event_id, endpoint_id, delivery_id FROM attempts ORDER BY id LIMIT @row_limit::int)
                           UNION (SELECT id, account_id, event_id, endpoint_id, delivery_id FROM attempts ORDER BY id DESC LIMIT @row_limit::int)) a
     WHERE NOT EXISTS (SELECT FROM deliveries d WHERE d.id = a.delivery_id
                         AND ((d.account_id, d.event_id, d.endpoint_id) = (a.account_id, a.event_id, a.endpoint_id)) IS TRUE OFFSET 0)) AS attempts,
    (SELECT count(*) FROM ((SELECT id, account_id, event_id, endpoint_id, delivery_id FROM owed_sends ORDER BY id LIMIT @row_limit::int)
                           UNION (SELECT id, account_id, event_id, endpoint_id, delivery_id FROM owed_sends ORDER BY id DESC LIMIT @row_limit::int)) o
     WHERE NOT EXISTS (SELECT FROM deliveries d WHERE d.id = o.delivery_id
                         AND ((d.account_id, d.event_id, d.endpoint_id) = (o.account_id, o.event_id, o.endpoint_id)) IS TRUE OFFSET 0)) AS owed_sends;
