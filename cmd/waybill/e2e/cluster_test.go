package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/cli/localdb"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/store/migrate"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// cluster is an installation whose every part a test may stop and start again.
// Its Postgres has fsync on.
type cluster struct {
	t               testing.TB
	folder          string
	postgres, redis *localdb.Service
	db              *store.DB
	settings        []string
	webs, workers   []*process
	client          *http.Client
	urls            sync.Map // of each web, by its index in webs
}

// newCluster starts Postgres, with settings of the form name=value, and Redis.
func newCluster(t testing.TB, postgresSettings ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, folder: t.TempDir()}
	dir, err := localdb.OpenDir(c.folder)
	c.must(err)
	t.Cleanup(func() { dir.Close() })
	c.postgres, err = dir.StartScratchPostgres(t.Context(), postgresSettings...)
	c.must(err)
	t.Cleanup(func() { _ = c.postgres.Stop() })
	c.redis, err = dir.StartRedis(t.Context())
	c.must(err)
	t.Cleanup(func() { _ = c.redis.Stop() })
	c.db, err = store.Open(t.Context(), c.postgres.URL, 2)
	c.must(err)
	t.Cleanup(c.db.Close)
	_, err = migrate.Run(t.Context(), c.db, migrate.Options{Log: slog.Default()})
	c.must(err)
	c.settings = external(c.postgres.URL, c.redis.URL)
	c.client = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	return c
}

// newQuickCluster uses a database of the tests' shared Postgres, so only its processes can be stopped.
func newQuickCluster(t testing.TB, databaseURL string) *cluster {
	t.Helper()
	db, err := store.Open(t.Context(), databaseURL, 2)
	c := &cluster{t: t, db: db, settings: external(databaseURL, testenv.RedisURL(t)), client: &http.Client{}}
	c.must(err)
	t.Cleanup(db.Close)
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// run starts the processes, with more settings.
func (c *cluster) run(webs, workers int, settings ...string) *cluster {
	c.t.Helper()
	c.settings = slices.Concat(c.settings, settings)
	c.webs, c.workers = make([]*process, webs), make([]*process, workers)
	c.startMissing()
	return c
}

// startMissing starts each process that is not running.
func (c *cluster) startMissing() {
	c.t.Helper()
	for role, all := range map[string][]*process{"web": c.webs, "worker": c.workers} {
		for i, p := range all {
			if p == nil || p.exited() {
				all[i] = start(c.t, c.settings, role)
			}
		}
	}
	for i, web := range c.webs {
		c.urls.Store(i, web.url())
	}
	for _, worker := range c.workers {
		worker.await(&worker.stderr, "delivering webhooks")
	}
	// A connection that has carried no request would hold up a web's shutdown for a second.
	c.t.Cleanup(c.client.CloseIdleConnections)
}

func (c *cluster) api() *site.Client { return site.NewClient(c.t, c.webs[0].url()).WithKey(rig.APIKey) }

func (c *cluster) policy(name, spec string) {
	c.t.Helper()
	c.api().Do("PUT", "/api/v1/retry-policies/"+name, spec).Want(201)
}

// account makes an account with an endpoint at each URL.
func (c *cluster) account(id, policy string, urls ...string) {
	c.t.Helper()
	api := c.api()
	api.Do("PUT", "/api/v1/accounts/"+id, `{"name": "A customer"}`).Want(201)
	for _, url := range urls {
		api.Do("POST", "/api/v1/accounts/"+id+"/endpoints", fmt.Sprintf(`{"url": %q, "retry_policy": %q}`, url, policy)).Want(201)
	}
}

// publish retries as a client should: it tries one web after another,
// under one idempotency key, until the event is acknowledged. Any goroutine may call it.
func (c *cluster) publish(ctx context.Context, web int, account, key, payload string) (eventID string, err error) {
	for ; ctx.Err() == nil; web++ {
		base, _ := c.urls.Load(web % len(c.webs))
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprint(base, "/api/v1/accounts/", account, "/events"),
			strings.NewReader(`{"type": "invoice.paid", "payload": `+payload+`}`))
		if err != nil {
			return "", err
		}
		request.Header = http.Header{"Authorization": {"Bearer " + rig.APIKey}, "Content-Type": {"application/json"}, "Idempotency-Key": {key}}
		if reply, err := c.client.Do(request); err == nil {
			body, err := io.ReadAll(reply.Body)
			reply.Body.Close()
			if err == nil && reply.StatusCode == http.StatusAccepted {
				var receipt struct{ ID string }
				err = json.Unmarshal(body, &receipt)
				return receipt.ID, err
			}
			if err == nil && (reply.StatusCode != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "") {
				return "", fmt.Errorf("a publish answered %d %s", reply.StatusCode, body)
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	return "", ctx.Err()
}

func (c *cluster) count(from string, args ...any) (n int) {
	c.t.Helper()
	c.must(c.db.Pool.QueryRow(c.t.Context(), "SELECT count(*) FROM "+from, args...).Scan(&n))
	return n
}

// drain waits until the queue is empty. It fails only if the queue stops shrinking.
func (c *cluster) drain() {
	c.t.Helper()
	for left := c.count("owed_sends"); left > 0; {
		testenv.Eventually(c.t, fmt.Sprintf("any of the last %d owed sends to be made", left), func() bool {
			before := left
			left = min(left, c.count("owed_sends"))
			return left < before
		})
		time.Sleep(100 * time.Millisecond)
	}
}

// pace sends 0, 1, 2 and so on, perSecond of them a second, until more returns false.
func pace(ctx context.Context, perSecond int, more func(n int) bool) <-chan int {
	numbers := make(chan int)
	go func() {
		defer close(numbers)
		for n, began := 0, time.Now(); more(n); n++ {
			time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / time.Duration(perSecond))))
			select {
			case numbers <- n:
			case <-ctx.Done():
				return
			}
		}
	}()
	return numbers
}
