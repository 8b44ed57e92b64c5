package store_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/pgproxy"
)

func TestDeferredStatementThatFailsIsNamedAndUndoesItsTransaction(t *testing.T) {
	t.Parallel()
	db, ctx := testenv.DB(t), t.Context()
	for name, then := range map[string]func(*store.Queries) error{
		"at the commit": func(*store.Queries) error { return nil },
		"at a query whose error is ignored": func(q *store.Queries) error {
			_, _ = q.Now(ctx)
			return q.Later().SetKeyCheck(ctx, []byte("later"))
		},
	} {
		err := db.Write(ctx, func(q *store.Queries) error {
			first := q.Later().SetKeyCheck(ctx, []byte("first"))
			refused := q.Later().CreateCallbackHost(ctx, store.CreateCallbackHostParams{AccountID: "absent"})
			return cmp.Or(first, refused, then(q))
		})
		if err == nil || !strings.Contains(err.Error(), "running CreateCallbackHost") || store.Unavailable(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if stored, err := db.KeepKeyCheck(ctx, []byte("none")); err != nil || string(stored) != "none" {
		t.Errorf("the failed transactions left %q, with error %v", stored, err)
	}
}

func TestQueriesThatGoTogetherRunInOrderInOneRoundTrip(t *testing.T) {
	t.Parallel()
	proxy, ctx := pgproxy.New(t, testenv.DatabaseURL(t), 0), t.Context()
	db := testenv.Open(t, proxy.URL, 1)
	var first, second []string
	unknown := func(into *[]string, ids ...string) func(*store.Queries) error {
		return func(q *store.Queries) (err error) { *into, err = q.ListUnknownAccounts(ctx, ids); return err }
	}
	both := func(id string) error {
		return db.Write(ctx, func(q *store.Queries) error {
			return q.Together(ctx, unknown(&first, id), func(*store.Queries) error { return nil }, unknown(&second, "b", "Zoë"))
		})
	}
	if err := both("\x00"); err == nil || store.Unavailable(err) {
		t.Errorf("a query that Postgres refuses gave %v", err)
	}
	_ = both("a") // prepares the statements
	var err error
	trips := proxy.RoundTrips(func() { err = both("a") })
	if slices.Sort(second); err != nil || trips != 2 || !slices.Equal(first, []string{"a"}) || !slices.Equal(second, []string{"Zoë", "b"}) {
		t.Errorf("got %q and %q in %d round trips with the commit, and %v", first, second, trips, err)
	}
}

func TestArraysReachPostgresWithTheirNullsAndEmptyValues(t *testing.T) {
	t.Parallel()
	var got string
	err := testenv.DB(t).Pool.QueryRow(t.Context(), "SELECT concat_ws(' ', $1::text[], $2::bytea[], $3::int[], $4::bigint[], $5::text[], $6::text[] IS NULL, $5 = '{}')",
		[]string{"", "NULL", "é"}, [][]byte{nil, {}, {0}}, []int32{-1, 7}, []int64{-1 << 40}, []string{}, []string(nil)).Scan(&got)
	if want := `{"","NULL",é} {NULL,"\\x","\\x00"} {-1,7} {-1099511627776} {} t t`; err != nil || got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

func TestOnlyManyQueriesGoTogetherAndNoOtherRuns(t *testing.T) {
	t.Parallel()
	db, ctx := testenv.DB(t), t.Context()
	for name, query := range map[string]func(*store.Queries) error{
		":exec":         func(q *store.Queries) error { return q.SetKeyCheck(ctx, []byte("changed")) },
		"a later :exec": func(q *store.Queries) error { return q.Later().SetKeyCheck(ctx, []byte("changed")) },
		":one":          func(q *store.Queries) error { _, err := q.KeepKeyCheck(ctx, []byte("changed")); return err },
	} {
		var refusal error
		err := db.Write(ctx, func(q *store.Queries) error {
			refusal = q.Together(ctx, query)
			return nil // commits whatever has run
		})
		if facts, _ := db.GetUpkeepFacts(ctx); refusal == nil || err != nil || facts.KeyCheck != nil {
			t.Errorf("%s got %v, and stored %q: %v", name, refusal, facts.KeyCheck, err)
		}
	}
}
