package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// maxSkew is far less than the five minutes that receivers allow a signature.
	maxSkew      = 30 * time.Second
	writeTimeout = 10 * time.Second
)

// Server checks Postgres itself, and its clock against ours. It needs no schema.
func (r *Report) Server(ctx context.Context, db *store.DB, poolSize int) {
	f, err := db.GetServerFacts(ctx)
	if err != nil {
		r.Check("", fmt.Errorf("reading Postgres's settings: %w", err))
		return
	}
	skew := time.Since(f.Now).Abs()
	r.require(f.Version >= 150000, "Postgres is version 15 or later", "the server is Postgres %d; upgrade it to 15 or later", f.Version/10000)
	r.require(f.Fsync, "commits reach the disk", "an acknowledged event could be lost in a crash; set fsync to on in Postgres")
	r.require(f.Autovacuum, "autovacuum is on", "autovacuum is off, so the queue will slow down; set autovacuum to on in Postgres")
	r.Check("nothing keeps vacuum from the queue's dead rows", checkVacuum(ctx, db, defaultPatience))
	r.Check("Postgres has connections to spare", checkConnections(ctx, db, poolSize))
	r.noteIf(db.Pooled, "Postgres is behind a pooler, whose own limits cannot be seen from here; its max_client_conn must cover WAYBILL_DB_MAX_CONNS for every process")
	r.require(skew < maxSkew, "the clocks agree", "this machine's clock and Postgres's differ by %s, and signatures carry Postgres's; run NTP on both", timetext.Span(skew))
}

// Writes checks that Postgres takes a write, which is rolled back.
func (r *Report) Writes(ctx context.Context, db *store.DB) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := db.CheckWritable(ctx)
	if err == nil {
		err = db.TryWrite(ctx)
	}
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		err = fmt.Errorf("%w; let the user in DATABASE_URL write every table, and see Postgres's log", err)
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w; look in pg_stat_activity for a transaction that has locked it", err)
	}
	r.Check("Postgres takes writes", err)
}

// checkConnections wants room for one more process under every limit that applies to this user.
func checkConnections(ctx context.Context, db *store.DB, poolSize int) error {
	limits, err := db.ListConnectionLimits(ctx)
	if err != nil {
		return fmt.Errorf("reading Postgres's connection limits: %w", err)
	}
	needed, lower := poolSize, "WAYBILL_DB_MAX_CONNS"
	if db.Pooled {
		// Processes share the pooler's connections, of which migrate takes two.
		needed, lower = 2, "the pooler's pool size"
	}
	for _, l := range limits {
		if int(l.Used)+needed <= int(l.Allowed) {
			continue
		}
		whose, raise := "Postgres's", "raise max_connections"
		if l.Kind != "server" {
			whose = fmt.Sprintf("the %s %s's", l.Kind, l.Name)
			raise = fmt.Sprintf("raise that with ALTER %s %s CONNECTION LIMIT", strings.ToUpper(l.Kind), l.Name)
		}
		return fmt.Errorf("%d of %s %d connections are in use, and one more process may need %d; %s, or lower %s",
			l.Used, whose, l.Allowed, needed, raise, lower)
	}
	return nil
}
