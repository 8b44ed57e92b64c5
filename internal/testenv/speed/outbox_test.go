//go:build linux

package speed_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
)

// BenchmarkMissingAccounts times one account's lone rows beside 100,000 rows that wait for their accounts.
func BenchmarkMissingAccounts(b *testing.B) {
	to := newSink(b, 0, false)
	for _, crowd := range []struct{ name, account string }{{"One missing account", "'absent'"}, {"100,000 missing accounts", "'absent-' || n"}} {
		s, url := newOutboxServer(b, *binary, to)
		testenv.Session(b, s.dataURL, "UPDATE accounts SET created_at = now() - interval '1 day'") // a new one may have waiting rows of its own
		conn := testenv.Session(b, url)
		insert := func(rows string) error {
			_, err := conn.Exec(b.Context(), "INSERT INTO waybill_outbox (account, type, payload) "+rows, string(payload))
			return err
		}
		publish := func() error { return insert("VALUES ('a0', 't0', $1)") }
		testenv.Must(b, insert("SELECT "+crowd.account+", 't0', $1 FROM generate_series(1, 100000) n"))

		var waits []float64
		arrived := time.Now()
		for unmarked := true; unmarked; {
			began, want := time.Now(), to.count.Load()+1
			testenv.Must(b, publish())
			waits = append(waits, float64(to.await(want).Sub(began).Milliseconds()))
			testenv.Must(b, conn.QueryRow(b.Context(), "SELECT coalesce(max(account) > 'a0', false) FROM waybill_outbox WHERE error IS NULL").Scan(&unmarked))
		}
		show(crowd.name+": setting aside, s", "%.1f", []float64{time.Since(arrived).Seconds()})
		show("  a lone row meanwhile, ms", "%.0f", waits)
		to.showWaits("  a lone row afterwards", func(int) { time.Sleep(rand.N(200 * time.Millisecond)) }, publish)
		s.stop()
	}
}
