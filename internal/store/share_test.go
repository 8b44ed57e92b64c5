package store_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
)

// occupy starts 30 of an account's transactions, which last until the test ends.
// It returns how many got a connection.
func occupy(t *testing.T, db *store.DB, account string) (held int) {
	t.Helper()
	const callers = 30
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for range callers {
		running.Go(func() {
			ctx := fair.WithAccount(t.Context(), account)
			_ = db.Read(ctx, func(*store.Queries) error { <-ctx.Done(); return ctx.Err() })
		})
	}
	testenv.Eventually(t, "each caller to run or wait", func() bool {
		var waiting int
		held, waiting = db.Turns(account)
		return held+waiting == callers
	})
	return held
}

func TestAccountsTogetherHoldHalfOfThePoolAndOneHoldsHalfOfThat(t *testing.T) {
	for maxConns, want := range map[int]struct{ first, all int }{2: {1, 1}, 3: {1, 1}, 4: {1, 2}, 10: {2, 5}, 16: {4, 8}} {
		t.Run(fmt.Sprint(maxConns), func(t *testing.T) {
			db := testenv.Open(t, testenv.DatabaseURL(t), maxConns)
			if held := occupy(t, db, "first"); held != want.first {
				t.Errorf("one account holds %d connections, want %d", held, want.first)
			}
			if want.first < want.all {
				if _, err := db.Now(fair.WithAccount(t.Context(), "quiet")); err != nil {
					t.Fatal(err)
				}
			}
			all := want.first
			for i := range maxConns {
				all += occupy(t, db, fmt.Sprint("account", i))
			}
			if all != want.all {
				t.Fatalf("accounts hold %d connections, want %d", all, want.all)
			}
			testenv.Eventually(t, "the pool to agree", func() bool { return int(db.Pool.Stat().AcquiredConns()) == all })
			if _, err := db.Now(t.Context()); err != nil {
				t.Errorf("work of no account got %v", err)
			}
		})
	}
}

func TestEveryKindOfQueryWaitsForItsTurnAndGivesItBack(t *testing.T) {
	db := testenv.Open(t, testenv.DatabaseURL(t), 2)
	for name, query := range map[string]func(context.Context) error{
		"one row":      func(ctx context.Context) error { _, err := db.Now(ctx); return err },
		"many rows":    func(ctx context.Context) error { _, err := db.FindKeys(ctx, nil); return err },
		"no rows":      func(ctx context.Context) error { _, err := db.Conn().Exec(ctx, "SELECT"); return err },
		"transactions": func(ctx context.Context) error { return db.Write(ctx, func(*store.Queries) error { return nil }) },
	} {
		answered := make(chan error, 1)
		err := db.Read(fair.WithAccount(t.Context(), "first"), func(*store.Queries) error {
			go func() { answered <- query(fair.WithAccount(t.Context(), "second")) }()
			testenv.Eventually(t, name+" to wait", func() bool { _, waiting := db.Turns("second"); return waiting == 1 })
			return nil
		})
		if err := cmp.Or(err, <-answered); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if held, _ := db.Turns("second"); held != 0 {
			t.Errorf("%s kept its turn", name)
		}
	}
}

func TestQueryOnThePoolInsideATransactionDoesNotWaitForItself(t *testing.T) {
	db, ctx := testenv.Open(t, testenv.DatabaseURL(t), 2), fair.WithAccount(t.Context(), "acme")
	if err := db.Write(ctx, func(*store.Queries) error { _, err := db.Now(ctx); return err }); err != nil {
		t.Error(err)
	}
}
