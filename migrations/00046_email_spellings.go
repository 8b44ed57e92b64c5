package migrations

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/seal"
)

// respellEmails stores each address as logins now look it up. Two logins that turn out to have
// one mailbox become one, with the accounts of both. The activity log keeps the spellings of its time.
func respellEmails(ctx context.Context, conn *pgx.Conn, _ *seal.Box) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `
			SELECT DISTINCT email FROM (
			    SELECT email FROM users UNION ALL SELECT email FROM staff UNION ALL SELECT email FROM link_visitors
			    UNION ALL SELECT email FROM sessions UNION ALL SELECT unnest(ARRAY[email, made_by]) FROM tokens
			    UNION ALL SELECT invited_by FROM memberships UNION ALL SELECT created_by FROM api_keys
			    UNION ALL SELECT unnest(alert_emails) FROM accounts UNION ALL SELECT recipient FROM alert_mails) stored
			WHERE email ~ '[^ -~]' AND email ~ '^[^ ]+@[^ ]+$'`)
		old, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil || len(old) == 0 {
			return err
		}
		folded := make([]string, len(old))
		for i, email := range old {
			folded[i] = input.FoldEmail(email)
		}
		if _, err := tx.Exec(ctx, "CREATE TEMPORARY TABLE spellings (old text PRIMARY KEY, new text) ON COMMIT DROP"); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "INSERT INTO spellings SELECT * FROM unnest($1::text[], $2::text[])", old, folded); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, respell)
		return err
	})
}

// Of two logins, the one that stays has a password, and then the higher role, so that no password gains a role in its own account.
const respell = `
CREATE TEMPORARY TABLE heirs ON COMMIT DROP AS
SELECT u.id, first_value(u.id) OVER (PARTITION BY coalesce(s.new, u.email), u.confined_to ORDER BY u.password_hash IS NULL,
    (SELECT min(array_position('{owner,member,viewer}', m.role)) FROM memberships m WHERE m.user_id = u.id),
    EXISTS (SELECT FROM second_factors f WHERE f.user_id = u.id) DESC, u.created_at, u.id) AS heir
FROM users u LEFT JOIN spellings s ON s.old = u.email WHERE coalesce(s.new, u.email) IN (SELECT new FROM spellings);

INSERT INTO memberships (account_id, user_id, role, created_at, invited_by)
SELECT DISTINCT ON (m.account_id, h.heir) m.account_id, h.heir, m.role, m.created_at, m.invited_by
FROM memberships m JOIN heirs h ON h.id = m.user_id ORDER BY m.account_id, h.heir, array_position('{owner,member,viewer}', m.role)
ON CONFLICT (account_id, user_id) DO UPDATE SET role = excluded.role;
DELETE FROM users WHERE id IN (SELECT id FROM heirs WHERE id <> heir);

DELETE FROM staff WHERE id IN (SELECT id FROM (
    SELECT t.id, row_number() OVER (PARTITION BY coalesce(s.new, t.email) ORDER BY t.role <> 'admin', t.created_at, t.id) AS place
    FROM staff t LEFT JOIN spellings s ON s.old = t.email) ranked WHERE place > 1);

DELETE FROM link_visitors WHERE (account_id, email) IN (SELECT account_id, email FROM (
    SELECT v.account_id, v.email, row_number() OVER (PARTITION BY v.account_id, coalesce(s.new, v.email) ORDER BY v.came_at DESC) AS place
    FROM link_visitors v LEFT JOIN spellings s ON s.old = v.email) ranked WHERE place > 1);

UPDATE users SET email = s.new FROM spellings s WHERE email = s.old;
UPDATE staff SET email = s.new FROM spellings s WHERE email = s.old;
UPDATE link_visitors SET email = s.new FROM spellings s WHERE email = s.old;
UPDATE sessions SET email = s.new FROM spellings s WHERE email = s.old;
UPDATE tokens SET email = s.new FROM spellings s WHERE email = s.old;
UPDATE tokens SET made_by = s.new FROM spellings s WHERE made_by = s.old;
UPDATE memberships SET invited_by = s.new FROM spellings s WHERE invited_by = s.old;
UPDATE api_keys SET created_by = s.new FROM spellings s WHERE created_by = s.old;
UPDATE alert_mails SET recipient = s.new FROM spellings s WHERE recipient = s.old;
UPDATE accounts SET alert_emails = ARRAY(
    SELECT coalesce(s.new, e.email) FROM unnest(alert_emails) WITH ORDINALITY e (email, place) LEFT JOIN spellings s ON s.old = e.email
    GROUP BY 1 ORDER BY min(e.place))
WHERE alert_emails && ARRAY(SELECT old FROM spellings)`
