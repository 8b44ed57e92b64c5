package testenv_test

import (
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestParallelTestsEachGetTheirOwnMigratedDatabase(t *testing.T) {
	for i := range 6 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			db := testenv.DB(t)
			if err := migrate.Check(t.Context(), db); err != nil {
				t.Fatal(err)
			}
			if _, err := db.Pool.Exec(t.Context(), "CREATE TABLE mine ()"); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestEmptyDatabaseHasNoSchema(t *testing.T) {
	db, err := store.Open(t.Context(), testenv.EmptyDatabaseURL(t), 1)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var tables int
	err = db.Pool.QueryRow(t.Context(), "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").Scan(&tables)
	if err != nil || tables != 0 {
		t.Fatalf("found %d tables, error %v", tables, err)
	}
}

func TestEachRedisStartsEmpty(t *testing.T) {
	for range 2 {
		options, err := redis.ParseURL(testenv.RedisURL(t))
		if err != nil {
			t.Fatal(err)
		}
		client := redis.NewClient(options)
		count, err := client.Incr(t.Context(), "visits").Result()
		client.Close()
		if err != nil || count != 1 {
			t.Fatalf("visit number %d, error %v", count, err)
		}
	}
}

func TestEventuallyReturnsAsSoonAsTheConditionHolds(t *testing.T) {
	calls := 0
	testenv.Eventually(t, "the third call", func() bool { calls++; return calls >= 3 })
	if calls != 3 {
		t.Fatalf("asked %d times", calls)
	}
}
