package store_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/pgproxy"
)

// atCommit runs a statement of PL/pgSQL while each transaction that added a note commits.
func atCommit(t *testing.T, url, statement string) {
	testenv.Session(t, url, "CREATE TABLE notes (n int)", "CREATE TABLE seen (setting text)",
		"CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+statement+"; RETURN NULL; END $$",
		"CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION at_commit()")
}

// waysToWrite each add a note.
func waysToWrite(t *testing.T, db *store.DB) map[string]func() error {
	const add = "INSERT INTO notes VALUES (1) RETURNING n"
	exec := func(q *store.Queries) error {
		_, err := q.Conn().Exec(t.Context(), add)
		return err
	}
	return map[string]func() error{
		"Write":    func() error { return db.Write(t.Context(), exec) },
		"Pipeline": func() error { return db.Pipeline(t.Context(), exec) },
		"Exec":     func() error { return exec(db.Queries) },
		"QueryRow": func() error { return db.Conn().QueryRow(t.Context(), add).Scan(new(int)) },
		"Query": func() error { // as sqlc reads rows
			rows, err := db.Conn().Query(t.Context(), add)
			if err != nil {
				return err
			}
			defer rows.Close()
			for rows.Next() {
				continue
			}
			return rows.Err()
		},
	}
}

func TestEveryCommitIsDurableWhateverTheDefaultAndLeavesAPoolerAsItWas(t *testing.T) {
	for byDefault, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		t.Run(byDefault, func(t *testing.T) {
			t.Parallel()
			direct := testenv.EmptyDatabaseURL(t)
			atCommit(t, direct, "INSERT INTO seen VALUES (current_setting('synchronous_commit'))")
			admin := testenv.Session(t, direct, "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET synchronous_commit = "+byDefault+"', current_database()); END $$")
			for _, db := range []*store.DB{testenv.Open(t, direct, 1), testenv.Open(t, testenv.PgBouncerURL(t, direct, 1), 1)} {
				for way, write := range waysToWrite(t, db) {
					testenv.Must(t, write())
					var used, left string
					testenv.Must(t, admin.QueryRow(t.Context(), "DELETE FROM seen RETURNING setting").Scan(&used))
					testenv.Must(t, db.Pool.QueryRow(t.Context(), "SHOW synchronous_commit").Scan(&left))
					if used != want || left != byDefault {
						t.Errorf("%s (pooled: %t) committed with %s, and left the connection with %s", way, db.Pooled, used, left)
					}
				}
			}
		})
	}
}

func TestCommitThatFailsIsReportedAndASingleStatementTakesOneRoundTrip(t *testing.T) {
	t.Parallel()
	url := testenv.EmptyDatabaseURL(t)
	atCommit(t, url, "IF EXISTS (SELECT FROM seen) THEN RAISE 'refused at the commit'; END IF")
	proxy := pgproxy.New(t, url, 0)
	ways := waysToWrite(t, testenv.Open(t, proxy.URL, 1))
	for _, way := range []string{"Exec", "QueryRow", "Query"} {
		err := ways[way]() // prepares the statements
		if trips := proxy.RoundTrips(func() { err = ways[way]() }); err != nil || trips != 1 {
			t.Errorf("%s took %d round trips, with the error %v", way, trips, err)
		}
	}
	testenv.Session(t, url, "INSERT INTO seen VALUES ('')")
	for way, write := range ways {
		if err := write(); err == nil || !strings.Contains(err.Error(), "refused at the commit") {
			t.Errorf("%s gave %v", way, err)
		}
	}
}
