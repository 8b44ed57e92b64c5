package rig

import (
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
)

// Open returns another pool on a migrated database, which can read and write payloads.
func Open(t testing.TB, databaseURL string, maxConns int) *store.DB {
	t.Helper()
	db := testenv.Open(t, databaseURL, maxConns)
	box, err := seal.New(SecretKey)
	testenv.Must(t, err)
	testenv.Must(t, db.Unlock(t.Context(), box))
	return db
}

// Stored is an event with its payload opened.
type Stored struct{ ID, Account, Payload string }

// StoredEvents returns the events that meet a condition, in each account's order.
func StoredEvents(t testing.TB, db *store.DB, where string) (events []Stored) {
	t.Helper()
	var e Stored
	var plain, sealed []byte
	rows, _ := db.Pool.Query(t.Context(), "SELECT id, account_id, payload, payload_sealed FROM events WHERE "+where+" ORDER BY account_id, sequence")
	_, err := pgx.ForEachRow(rows, []any{&e.ID, &e.Account, &plain, &sealed}, func() error {
		payload, err := db.OpenPayload(e.ID, plain, sealed)
		e.Payload = string(payload)
		events = append(events, e)
		return err
	})
	testenv.Must(t, err)
	return events
}

// CountPayload counts the events that have exactly this payload.
func (r *Rig) CountPayload(payload string) (n int) {
	r.t.Helper()
	for _, e := range StoredEvents(r.t, r.DB, "true") {
		if e.Payload == payload {
			n++
		}
	}
	return n
}

var sealedQuote = regexp.MustCompile(`sealed:[\w+/]+`)

// Unsealed is all that the holder of the secret key can read of the events' payloads, and of the texts that quote them.
func Unsealed(t testing.TB, db *store.DB) string {
	t.Helper()
	var all strings.Builder
	for _, e := range StoredEvents(t, db, "true") {
		all.WriteString(e.Payload + "\n")
		quotes := testenv.Value[string](t, db.Pool, `SELECT concat_ws(' ', filtered_out, (SELECT problem FROM schema_mismatches WHERE event_id = e.id),
			(SELECT string_agg(concat_ws(' ', error, location, encode(response_prefix, 'escape')), ' ') FROM attempts WHERE event_id = e.id))
			FROM events e WHERE id = $1`, e.ID)
		for _, quote := range sealedQuote.FindAllString(quotes, -1) {
			all.WriteString(db.Vault().OpenQuote(e.ID, "\x01"+quote) + "\n")
		}
	}
	return all.String()
}
