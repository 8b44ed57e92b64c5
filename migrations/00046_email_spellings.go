package migrations

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/id"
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
		if _, err := tx.Exec(ctx, respell); err != nil {
			return err
		}
		return noteMerges(ctx, tx)
	})
}

// noteMerges writes each merge in the log of every account that the login now has, or else in the installation's.
func noteMerges(ctx context.Context, tx pgx.Tx) error {
	rows, _ := tx.Query(ctx, `
		SELECT m.account_id, h.heir, h.email, concat('Both have one mailbox. The login that was spelt ', h.old, ' is gone, with its password',
		    CASE WHEN h.factor IS NULL THEN '.' WHEN EXISTS (SELECT FROM second_factors f WHERE f.id = h.factor)
		         THEN '. Its second factor now guards this one.' ELSE ' and its second factor.' END)
		FROM heirs h LEFT JOIN memberships m ON m.user_id = h.heir AND NOT h.is_staff WHERE h.id <> h.heir`)
	var (
		notes               pgx.Batch
		account             *string
		heir, email, detail string
	)
	_, err := pgx.ForEachRow(rows, []any{&account, &heir, &email, &detail}, func() error {
		notes.Queue(`
			INSERT INTO audit_log (id, account_id, actor, actor_kind, reason, action, subject_id, subject_name, detail)
			VALUES ($1, $2, 'The system', 'system', '', 'merged another login into', $3, $4, $5)`, id.Entry.New(), account, heir, email, detail)
		return nil
	})
	if err != nil {
		return err
	}
	return tx.SendBatch(ctx, &notes).Close()
}

// Of two logins, the one that stays has a password, and then the higher role, so that no password gains a role in its own account.
// If it has no second factor it takes the other's, and its sessions end, so that a password alone reaches nothing that a factor guarded.
const respell = `
CREATE TEMPORARY TABLE heirs ON COMMIT DROP AS
SELECT u.id, false AS is_staff, u.email AS old, coalesce(s.new, u.email) AS email, f.id AS factor,
    first_value(u.id) OVER (PARTITION BY coalesce(s.new, u.email), u.confined_to ORDER BY u.password_hash IS NULL,
        (SELECT min(array_position('{owner,member,viewer}', m.role)) FROM memberships m WHERE m.user_id = u.id),
        f.id IS NULL, u.created_at, u.id) AS heir
FROM users u LEFT JOIN spellings s ON s.old = u.email LEFT JOIN second_factors f ON f.user_id = u.id
WHERE coalesce(s.new, u.email) IN (SELECT new FROM spellings)
UNION ALL
SELECT t.id, true, t.email, coalesce(s.new, t.email), f.id,
    first_value(t.id) OVER (PARTITION BY coalesce(s.new, t.email) ORDER BY t.role <> 'admin', f.id IS NULL, t.created_at, t.id)
FROM staff t LEFT JOIN spellings s ON s.old = t.email LEFT JOIN second_factors f ON f.staff_id = t.id;

-- Single sign-on has no second factor of ours.
UPDATE second_factors f SET user_id = CASE WHEN NOT h.is_staff THEN h.heir END, staff_id = CASE WHEN h.is_staff THEN h.heir END
FROM (SELECT DISTINCT ON (heir) * FROM heirs WHERE factor IS NOT NULL ORDER BY heir, id <> heir, id) h
WHERE f.id = h.factor AND NOT EXISTS (SELECT FROM staff t WHERE t.id = h.heir AND t.oidc_subject IS NOT NULL);
DELETE FROM sessions WHERE coalesce(user_id, staff_id) IN (SELECT heir FROM heirs WHERE id <> heir);

INSERT INTO memberships (account_id, user_id, role, created_at, invited_by)
SELECT DISTINCT ON (m.account_id, h.heir) m.account_id, h.heir, m.role, m.created_at, m.invited_by
FROM memberships m JOIN heirs h ON h.id = m.user_id ORDER BY m.account_id, h.heir, array_position('{owner,member,viewer}', m.role)
ON CONFLICT (account_id, user_id) DO UPDATE SET role = excluded.role;
DELETE FROM users WHERE id IN (SELECT id FROM heirs WHERE id <> heir);
DELETE FROM staff WHERE id IN (SELECT id FROM heirs WHERE id <> heir);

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
