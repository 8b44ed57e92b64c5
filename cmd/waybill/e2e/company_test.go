package e2e_test

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill-project/waybill/internal/cli/localdb"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// company is an application with a Postgres of its own, which publishes through the outbox. Its
// table of orders says which transactions committed, even if a crash swallowed the answer.
type company struct {
	t        *testing.T
	folder   string
	postgres *localdb.Service
	pool     *pgxpool.Pool
}

func newCompany(t *testing.T) *company {
	c := &company{t: t, folder: t.TempDir()}
	dir := testenv.Dir(c.t, c.folder)
	var err error
	c.postgres, err = dir.StartScratchPostgres(t.Context())
	testenv.Must(c.t, err)
	t.Cleanup(func() { _ = c.postgres.Stop() })
	testenv.Session(t, c.postgres.URL, outbox.Schema, "CREATE TABLE orders (key text PRIMARY KEY)")
	config, err := pgxpool.ParseConfig(c.postgres.URL)
	testenv.Must(c.t, err)
	config.MaxConns = 32
	c.pool, err = pgxpool.NewWithConfig(t.Context(), config)
	testenv.Must(c.t, err)
	t.Cleanup(c.pool.Close)
	return c
}

// order runs one transaction. A fifth of them roll back, and a fifth commit long after later ones.
func (c *company) order(n int, account string) {
	ctx, key := c.t.Context(), fmt.Sprint("order-", n)
	_ = pgx.BeginFunc(ctx, c.pool, func(tx pgx.Tx) error { // the orders table says what became of it
		_, err := tx.Exec(ctx, `WITH placed AS (INSERT INTO orders VALUES ($1))
			INSERT INTO waybill_outbox (account, type, payload) VALUES ($2, 'order.placed', $3)`, key, account, strconv.Quote(key))
		switch n % 5 {
		case 0:
			time.Sleep(150 * time.Millisecond)
			return tx.Rollback(ctx)
		case 1:
			time.Sleep(400 * time.Millisecond)
		}
		return err
	})
}

func (c *company) restart(signal syscall.Signal, down time.Duration) {
	testenv.Must(c.t, syscall.Kill(postmasterOf(c.t, c.folder), signal))
	_ = c.postgres.Stop() // waits for it, and may say that it had stopped
	time.Sleep(down)
	testenv.Must(c.t, c.postgres.StartAgain(c.t.Context()))
	c.pool.Reset()
}

func (c *company) awaitEmptyOutbox() {
	testenv.Eventually(c.t, "the outbox to be empty", func() bool {
		var left bool
		return c.pool.QueryRow(c.t.Context(), "SELECT EXISTS (SELECT FROM waybill_outbox)").Scan(&left) == nil && !left
	})
}

// check matches events with committed orders one to one, and has the receiver expect them.
func (c *company) check(waybill *cluster, receiver *recordingReceiver) {
	rows, _ := c.pool.Query(c.t.Context(), "SELECT key FROM orders")
	orders, err := pgx.CollectRows(rows, pgx.RowTo[string])
	testenv.Must(c.t, err)
	events := map[string][]string{}
	for _, e := range rig.StoredEvents(c.t, rig.Open(c.t, waybill.db.Pool.Config().ConnString(), 1), "type = 'order.placed'") {
		key := strings.Trim(e.Payload, `"`)
		events[key] = append(events[key], e.ID)
	}
	for _, key := range orders {
		if len(events[key]) != 1 {
			c.t.Fatalf("%s was committed, and has the events %v", key, events[key])
		}
		receiver.acknowledge(key, events[key][0])
	}
	if len(events) != len(orders) || len(orders) == 0 {
		c.t.Errorf("%d orders were committed, and %d have events", len(orders), len(events))
	}
	c.t.Logf("%d of the events came through the outbox", len(orders))
}
