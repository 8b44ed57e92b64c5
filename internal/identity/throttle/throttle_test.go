package throttle

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
)

var (
	logins = Rule{Name: "login", Limit: 3, Per: time.Hour}
	quiet  = slog.New(slog.DiscardHandler)
)

func connect(t *testing.T, url string) *redis.Client {
	t.Helper()
	client, err := wakeup.OpenRedis(url, true)
	testenv.Must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// allowed makes ten tries at once on each limiter.
func allowed(ctx context.Context, rule Rule, key string, limiters ...*Limiter) int {
	var n atomic.Int64
	var group sync.WaitGroup
	for i := range 10 * len(limiters) {
		group.Go(func() {
			if limiters[i%len(limiters)].Take(ctx, rule, key) == 0 {
				n.Add(1)
			}
		})
	}
	group.Wait()
	return int(n.Load())
}

// inRedis runs a step again if a slow machine made a limiter time out and fall back to memory.
func inRedis(t *testing.T, client *redis.Client, step func(a, b *Limiter)) {
	t.Helper()
	testenv.Eventually(t, "Redis to answer in time", func() bool {
		client.FlushAll(t.Context())
		a, b := New(client, quiet), New(client, quiet)
		step(a, b)
		return len(a.local.windows)+len(b.local.windows) == 0 && a.failed.Load() == nil && b.failed.Load() == nil
	})
}

// runScenario returns how many tries are allowed at each stage, and one wait.
func runScenario(ctx context.Context, a, b *Limiter) (counts [4]int, wait time.Duration) {
	a.Refund(ctx, logins, "ann@example.com") // a refund before any try must not raise the limit
	counts[0] = allowed(ctx, logins, "ann@example.com", a, b)
	wait = b.Take(ctx, logins, "ann@example.com")
	b.Refund(ctx, logins, "ann@example.com")
	counts[1] = allowed(ctx, logins, "ann@example.com", a, b)
	counts[2] = allowed(ctx, logins, "bob@example.com", a, b)
	counts[3] = allowed(ctx, Rule{"reset", 2, time.Hour}, "ann@example.com", a, b)
	return counts, wait
}

func wantStory(t *testing.T, counts [4]int, wait time.Duration) {
	t.Helper()
	if counts != [4]int{3, 1, 3, 2} || wait <= 0 || wait > logins.Per {
		t.Errorf("allowed %v, with a wait of %s", counts, wait)
	}
}

func TestProcessesShareHashedCountersEvenWhenCallersHangUp(t *testing.T) {
	client := connect(t, testenv.RedisURL(t))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	var counts [4]int
	var wait time.Duration
	inRedis(t, client, func(a, b *Limiter) { counts, wait = runScenario(gone, a, b) })
	wantStory(t, counts, wait)
	keys := client.Keys(t.Context(), "*").Val()
	for _, key := range keys {
		if len(keys) != 3 || strings.Contains(key, "example") || client.PTTL(t.Context(), key).Val() <= 0 {
			t.Errorf("%s among %q is readable, stray or never expires", key, keys)
		}
	}
}

func TestLimitsHoldWhileRedisRefusesOrHangs(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer silent.Close()
	for _, address := range []string{receiver.Refusing(t), silent.Addr().String()} {
		var log strings.Builder
		l := New(connect(t, "redis://"+address), slog.New(slog.NewTextHandler(&log, nil)))
		counts, wait := runScenario(t.Context(), l, l)
		wantStory(t, counts, wait)
		if strings.Count(log.String(), "Redis is away") != 1 {
			t.Errorf("logged %s", &log)
		}
	}
}

func TestCountingReturnsToRedisAfterAnOutage(t *testing.T) {
	client := connect(t, testenv.RedisURL(t))
	l := New(client, quiet)
	client.ConfigSet(t.Context(), "maxmemory", "1")
	if l.Take(t.Context(), logins, "ann"); len(l.local.windows) != 1 {
		t.Fatal("a full Redis took the try")
	}
	client.ConfigSet(t.Context(), "maxmemory", "0")
	testenv.Eventually(t, "a counter in Redis", func() bool {
		l.Take(t.Context(), logins, "ann")
		return client.DBSize(t.Context()).Val() == 1
	})
}

func TestRefusedTriesDoNotKeepAWindowOpen(t *testing.T) {
	brief := Rule{"brief", 1, 200 * time.Millisecond}
	for _, url := range []string{testenv.RedisURL(t), "redis://" + receiver.Refusing(t)} {
		l := New(connect(t, url), quiet)
		l.Take(t.Context(), brief, "ann")
		testenv.Eventually(t, "the window to end", func() bool { return l.Take(t.Context(), brief, "ann") == 0 })
	}
}

func TestAFloodOfKeysNeitherGrowsMemoryNorFreesABlockedKey(t *testing.T) {
	m, now := memory{windows: map[string]window{}}, time.Now()
	for range logins.Limit {
		m.take(logins, "ann", now)
	}
	for i := range 5 * maxWindows {
		m.take(logins, strconv.Itoa(i), now)
	}
	if wait := m.take(logins, "ann", now.Add(time.Minute)); len(m.windows) != maxWindows || wait != 59*time.Minute {
		t.Errorf("%d windows, and a wait of %s", len(m.windows), wait)
	}
}

func TestOnlyTrustedProxiesMayNameTheClient(t *testing.T) {
	trusted := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fe80::/10")}
	for _, c := range []struct{ peer, forwarded, want string }{
		{"192.0.2.1:5", "198.51.100.1", "192.0.2.1/32"},
		{"192.168.0.1:5", "198.51.100.1", "192.168.0.1/32"},
		{"10.0.0.1:5", "", "10.0.0.1/32"},
		{"10.0.0.1:5", "198.51.100.1, 192.0.2.1, 10.0.0.2", "192.0.2.1/32"},
		{"10.0.0.1:5", "198.51.100.1\n192.0.2.1:4711", "192.0.2.1/32"},
		{"10.0.0.1:5", "192.0.2.1, unknown", "10.0.0.1/32"},
		{"10.0.0.1:5", "10.0.0.3,10.0.0.2", "10.0.0.3/32"},
		{"[::ffff:10.0.0.1]:5", "::ffff:192.0.2.1", "192.0.2.1/32"},
		{"[fe80::1%eth0]:5", "[2001:db8:1:2:3::4]:80", "2001:db8:1:2::/64"},
		{"[2001:db8::1]:5", "", "2001:db8::/64"},
		{"@", "192.0.2.1", "invalid Prefix"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": strings.Split(c.forwarded, "\n")}}
		if got := ClientOf(r, trusted).Key(); got != c.want {
			t.Errorf("%s for %q: got %s, want %s", c.peer, c.forwarded, got, c.want)
		}
	}
}

func TestWithNoTrustedProxyOnlyAPrivatePeersLastHopDividesItsCount(t *testing.T) {
	for _, c := range []struct{ peer, forwarded, want string }{
		{"192.0.2.1:5", "198.51.100.1", "192.0.2.1/32"},
		{"10.0.0.1:5", "", "10.0.0.1/32"},
		{"10.0.0.1:5", "192.0.2.1, unknown", "10.0.0.1/32"},
		{"10.0.0.1:5", "198.51.100.1, 192.0.2.1", "192.0.2.1/32 through 10.0.0.1/32"},
		{"100.64.0.9:5", "192.0.2.1:80", "192.0.2.1/32 through 100.64.0.9/32"},
		{"[::1]:5", "2001:db8:1:2:3::4", "2001:db8:1:2::/64 through ::/64"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": {c.forwarded}}}
		if got := ClientOf(r, nil).Key(); got != c.want {
			t.Errorf("%s for %q: got %s, want %s", c.peer, c.forwarded, got, c.want)
		}
	}
}
