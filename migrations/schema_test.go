package migrations_test

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
)

var update = flag.Bool("update", false, "write schema.sql")

func TestMain(m *testing.M) { testenv.Main(m) }

const header = `-- The present schema, for reading. "make schema" writes it from the migrations; do not edit it.

SET check_function_bodies = false;
`

// Each version of Postgres prints a schema in its own way. So this loads the file and a fresh dump, and compares what they make.
func TestSchemaFileIsWhatTheMigrationsMake(t *testing.T) {
	fresh := header + describe(t, testenv.DB(t))
	if *update {
		testenv.Must(t, os.WriteFile("schema.sql", []byte(fresh), 0o644))
	}
	committed := testenv.ReadFile(t, "schema.sql")
	if describe(t, load(t, committed)) != describe(t, load(t, fresh)) {
		t.Error("migrations/schema.sql is stale: run make schema")
	}
}

func load(t *testing.T, schema string) *store.DB {
	t.Helper()
	db := testenv.Open(t, testenv.EmptyDatabaseURL(t), 1)
	testenv.Exec(t, db.Pool, schema)
	return db
}

var (
	entryStart = regexp.MustCompile(`(?m)^--\n-- Name: .*; Type: (.*); Schema: .*\n--\n`)
	noise      = regexp.MustCompile(`(?m)^(--$|-- PostgreSQL database dump|\\unrestrict |SET default_).*\n|\b(public|pg_catalog)\.`)
	// ofTable finds the table that a key, an index, a trigger, a sequence or a comment belongs to.
	ofTable = regexp.MustCompile(`^(?:ALTER TABLE(?: ONLY)?|COMMENT ON (?:TABLE|COLUMN)|CREATE (?:UNIQUE INDEX|INDEX|TRIGGER) .*? ON) (\w+)`)
	table   = regexp.MustCompile(`^CREATE TABLE (\w+)`)
)

// describe is pg_dump's schema without its noise, and with all that belongs to a table beside
// it. Triggers' functions come first and foreign keys last, so that it loads.
func describe(t *testing.T, db *store.DB) string {
	t.Helper()
	dump := testenv.Dump(t, db, "--schema-only", "--no-owner", "--no-privileges", "--exclude-table=goose_*")
	var blocks []string
	blockOf := map[string]int{}
	kinds := entryStart.FindAllStringSubmatch(dump, -1)
	for i, entry := range entryStart.Split(dump, -1)[1:] {
		entry = strings.TrimSpace(noise.ReplaceAllString(entry, ""))
		if strings.HasPrefix(entry, "ALTER TABLE") {
			entry = strings.Join(strings.Fields(entry), " ")
		}
		switch owner := ofTable.FindStringSubmatch(entry); {
		case owner != nil && kinds[i][1] != "FK CONSTRAINT":
			blocks[blockOf[owner[1]]] += "\n" + entry
		case kinds[i][1] == "COMMENT", i > 0 && kinds[i][1] == "FK CONSTRAINT" && kinds[i-1][1] == kinds[i][1]:
			blocks[len(blocks)-1] += "\n" + entry
		default:
			if made := table.FindStringSubmatch(entry); made != nil {
				blockOf[made[1]] = len(blocks)
			}
			blocks = append(blocks, entry)
		}
	}
	var triggers, others string
	for _, block := range blocks {
		if strings.Contains(block, "() RETURNS trigger") {
			triggers += "\n" + block + "\n"
		} else {
			others += "\n" + block + "\n"
		}
	}
	return strings.ReplaceAll(triggers+others, "timestamp with time zone", "timestamptz")
}
