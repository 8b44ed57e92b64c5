package testenv_test

import (
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestParallelTestsEachGetTheirOwnMigratedDatabase(t *testing.T) {
	for i := range 6 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			db := testenv.DB(t)
			testenv.Must(t, migrate.Check(t.Context(), db))
			testenv.Exec(t, db.Pool, "CREATE TABLE mine ()")
		})
	}
}

func TestEmptyDatabaseHasNoSchema(t *testing.T) {
	db := testenv.Open(t, testenv.EmptyDatabaseURL(t), 1)
	if tables := testenv.Value[int](t, db.Pool, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"); tables != 0 {
		t.Fatalf("found %d tables", tables)
	}
}

func TestEachRedisStartsEmpty(t *testing.T) {
	for range 2 {
		options, err := redis.ParseURL(testenv.RedisURL(t))
		testenv.Must(t, err)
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
