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
