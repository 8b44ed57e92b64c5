//go:build linux

package speed_test

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/release"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// BenchmarkUpgrade takes a million invoices of the latest release, each with an attempt whose URL has a token to mask.
// It times the migrations, for which the service is stopped, and then the sealing. Every payload must come out as it went in.
func BenchmarkUpgrade(b *testing.B) {
	const events = 1_000_000
	to, released := newSink(b, 0, false), release.All[len(release.All)-1].Binary(b)
	var migrated, sealed, grown []float64
	for range *runs {
		s := startServer(b, released, 0)
		s.addEndpoints(to.URL+"/with/key/sample", 1, 1)
		s.store(events, false, fmt.Sprintf(`'{"n":  ' || i || ',%s'`, invoice[1:]))
		s.stop()
		const size = "SELECT pg_total_relation_size('events')::float8"
		before := s.number(size)
		migrate, began := exec.CommandContext(b.Context(), *binary, "migrate"), time.Now()
		migrate.Env = s.cmd.Env
		if said, err := migrate.CombinedOutput(); err != nil {
			b.Fatalf("migrate ended with %v: %s", err, said)
		}
		migrated, began = append(migrated, time.Since(began).Seconds()), time.Now()

		s = startServerOn(b, s.dataURL, *binary, 0)
		for conn := s.connect(); testenv.Value[bool](b, conn, "SELECT EXISTS (SELECT FROM unsealed_events)"); {
			time.Sleep(time.Second)
		}
		sealed, grown = append(sealed, time.Since(began).Seconds()), append(grown, s.number(size)/before)
		s.wantNumberedInvoices(events)
		s.stop()
	}
	show("Migrating a million events and attempts, s", "%.0f", migrated)
	show("Sealing them, s", "%.0f", sealed)
	show("  the table's size, of what it was", "%.2f", grown)
}

// wantNumberedInvoices opens every payload, and repeats the publish of every thousandth.
func (s *server) wantNumberedInvoices(events int) {
	db := rig.Open(s.b, s.dataURL, 1)
	var id string
	var n int
	var sealed []byte
	rows, _ := db.Pool.Query(s.b.Context(), "SELECT id, sequence, payload_sealed FROM events")
	tag, err := pgx.ForEachRow(rows, []any{&id, &n, &sealed}, func() error {
		want := fmt.Appendf(nil, `{"n":  %d,%s`, n, invoice[1:])
		if got, err := db.Vault().Open(id, sealed); err != nil || !bytes.Equal(got, want) {
			return fmt.Errorf("%s has %.40q: %w", id, got, err)
		}
		if n%1000 == 0 {
			key := fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, n)))
			repeat := s.api.Do("POST", "/api/v1/accounts/a0/events", fmt.Sprintf(`{"type": "t0", "payload": %s}`, want), "Idempotency-Key", key).Want(202)
			s.api.Do("POST", "/api/v1/accounts/a0/events", `{"type": "t0", "payload": 1}`, "Idempotency-Key", key).Want(409)
			if got := site.JSON[struct{ ID string }](repeat).ID; got != id {
				return fmt.Errorf("a repeat of %s gives %s", id, got)
			}
		}
		return nil
	})
	if err != nil || tag.RowsAffected() != int64(events) {
		s.b.Fatalf("%d events are whole: %v", tag.RowsAffected(), err)
	}
}
