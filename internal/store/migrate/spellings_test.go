package migrate_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestMigrationGivesEachMailboxOneSpellingAndOneLogin(t *testing.T) {
	t.Parallel()
	db := migratedTo(t, 27)
	const ann = "ann@xn--bcher-kva.example"
	execAll(t, db, `
		INSERT INTO accounts (id, name, alert_emails) VALUES ('acme', '', '{z@example.com,ann@bücher.example,`+ann+`}'), ('other', '', '{}');
		INSERT INTO users (id, email, confined_to, name, password_hash) VALUES
			('owner', 'ann@bücher.example', NULL, '', 'a'), ('viewer', '`+ann+`', NULL, '', 'b'), ('confined', 'ann@bücher.example', 'other', '', 'c'),
			('pasted', E'\u200Bbo@example.com', NULL, '', 'd'), ('accented', 'josé@example.com', NULL, '', 'e');
		INSERT INTO memberships (account_id, user_id, role) VALUES
			('acme', 'owner', 'owner'), ('acme', 'viewer', 'viewer'), ('other', 'viewer', 'member'), ('other', 'confined', 'viewer');
		INSERT INTO staff (id, email, name, role, password_hash) VALUES ('1', '`+ann+`', '', 'support', 'a'), ('2', 'ann@bücher.example', '', 'admin', 'b');`)
	_, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet})
	testenv.Must(t, err)

	wantRows(t, db, "SELECT id || ' ' || email FROM users", "accented josé@example.com", "confined "+ann, "owner "+ann, "pasted bo@example.com")
	wantRows(t, db, "SELECT concat_ws(' ', account_id, user_id, role) FROM memberships", "acme owner owner", "other confined viewer", "other owner member")
	wantRows(t, db, "SELECT role || ' ' || email FROM staff", "admin "+ann)
	wantRows(t, db, "SELECT alert_emails::text FROM accounts WHERE id = 'acme'", "{z@example.com,"+ann+"}")
}

func TestMergedLoginIsLoggedAndKeepsASecondFactor(t *testing.T) {
	t.Parallel()
	db := migratedTo(t, 27)
	const ann, bo = "ann@xn--bcher-kva.example", "bo@xn--bcher-kva.example"
	execAll(t, db, `
		INSERT INTO accounts (id, name) VALUES ('acme', ''), ('guarded', ''), ('both', '');
		INSERT INTO users (id, email, name, password_hash) VALUES
			('owner', 'ann@bücher.example', '', 'a'), ('careful', '`+ann+`', '', 'b'),
			('bo2', 'bo@bücher.example', '', 'c'), ('bo1', '`+bo+`', '', 'd'), ('alone', 'cy@bücher.example', '', 'e');
		INSERT INTO memberships (account_id, user_id, role) VALUES
			('acme', 'owner', 'owner'), ('guarded', 'careful', 'member'), ('both', 'bo2', 'owner'), ('both', 'bo1', 'viewer');
		INSERT INTO staff (id, email, name, role, password_hash) VALUES ('support', '`+ann+`', '', 'support', 'a'), ('admin', 'ann@bücher.example', '', 'admin', 'b');
		INSERT INTO sessions (token_hash, user_id, staff_id, idle_limit, expires_at) VALUES
			('a', 'owner', NULL, '1h', now() + '1h'), ('b', NULL, 'admin', '1h', now() + '1h'), ('c', 'alone', NULL, '1h', now() + '1h');
		INSERT INTO second_factors (id, user_id, staff_id, secret_sealed, last_step, recovery_hashes) VALUES
			('of_careful', 'careful', NULL, '', 0, '{}'), ('of_support', NULL, 'support', '', 0, '{}'),
			('of_bo1', 'bo1', NULL, '', 0, '{}'), ('of_bo2', 'bo2', NULL, '', 0, '{}');`)
	_, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet})
	testenv.Must(t, err)

	wantRows(t, db, "SELECT concat_ws(' ', id, user_id, staff_id) FROM second_factors", "of_bo2 bo2", "of_careful owner", "of_support admin")
	wantRows(t, db, "SELECT coalesce(user_id, staff_id) FROM sessions", "alone")
	const moved = " Both have one mailbox. The login that was spelt " + ann + " is gone, with its password. Its second factor now guards this one."
	wantRows(t, db, "SELECT concat_ws(' ', coalesce(account_id, 'staff'), subject_id, detail) FROM audit_log WHERE action = 'merged another login into'",
		"acme owner"+moved,
		"both bo2 Both have one mailbox. The login that was spelt "+bo+" is gone, with its password and its second factor.",
		"guarded owner"+moved, "staff admin"+moved)
}
