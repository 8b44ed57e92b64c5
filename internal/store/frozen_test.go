package store_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestWriteThatFreezesInsideACopyLosesItsLocks(t *testing.T) {
	t.Parallel()
	db, ctx := testenv.DB(t), t.Context()
	lock := func(q *store.Queries) error {
		_, err := q.Conn().Exec(ctx, "SELECT FROM installation FOR UPDATE")
		return err
	}
	copying, waiter := make(chan struct{}), make(chan error, 1)
	go func() {
		_ = db.Write(ctx, func(q *store.Queries) error {
			if err := lock(q); err != nil {
				t.Error(err)
			}
			_, err := q.Conn().CopyFrom(ctx, pgx.Identifier{"exhausted_deliveries"}, []string{"delivery_id"}, pgx.CopyFromFunc(func() ([]any, error) {
				close(copying)
				<-ctx.Done()
				return nil, ctx.Err()
			}))
			return err
		})
	}()
	<-copying
	go func() { waiter <- db.Write(ctx, lock) }()

	testenv.Eventually(t, "the frozen transaction to be ended", func() bool {
		ended, err := db.EndFrozenWrites(ctx)
		testenv.Must(t, err)
		return ended == 1
	})
	if err := <-waiter; err != nil {
		t.Errorf("the transaction that waited: %v", err)
	}
}
