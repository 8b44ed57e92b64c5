package speed_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
)

// BenchmarkOrderByKey gives the rate at which a backlog drains to a receiver that takes 50 ms.
func BenchmarkOrderByKey(b *testing.B) {
	const keys, blockedKeys = 1000, 100_000
	drain := func(settings string, events, blocked int) (rates []float64) {
		to, s := newSink(b, 50*time.Millisecond, false), newServer(b)
		defer s.kill()
		s.addEndpoints(to.URL, 1, 1)
		publish := func(prefix string, n, among int) {
			c := s.dial()
			for sent := 0; sent < n; sent += together {
				batch := make([]string, together)
				for i := range batch {
					batch[i] = fmt.Sprintf(`{"account": "a0", "type": "t0", "ordering_key": "%s%d", "payload": 1}`, prefix, (sent+i)%among)
				}
				testenv.Must(b, c.publish(s.request("/events/batch", `{"events": [`+strings.Join(batch, ", ")+`]}`)))
			}
		}
		s.exec("UPDATE endpoints SET status = 'paused', " + settings)
		publish("failing", 2*blocked, max(1, blocked))
		s.exec(fmt.Sprint("UPDATE owed_sends SET number = 2, due_at = now() + interval '1 day' WHERE sequence <= (SELECT min(sequence) - 1 FROM owed_sends) + ", blocked),
			"UPDATE owed_sends SET state = 'blocked' WHERE number = 1", "VACUUM ANALYZE owed_sends")
		for range *runs {
			s.exec("UPDATE endpoints SET status = 'paused'")
			publish("k", events, keys)
			before := to.count.Load()
			s.exec("UPDATE endpoints SET status = 'active'")
			start := to.await(before + 1)
			rates = append(rates, float64(events-1)/to.await(before+int64(events)).Sub(start).Seconds())
		}
		return rates
	}
	show("Ordered as a whole, a second", "%.1f", drain("ordered = true", together, 0))
	show("Unordered, a second", "%.0f", drain("ordered = false", 3*keys, 0))
	show("By 1,000 keys, a second", "%.0f", drain("ordered = true, by_key = true", 3*keys, 0))
	show("The same, beside 100,000 blocked keys", "%.0f", drain("ordered = true, by_key = true", 3*keys, blockedKeys))
}
