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
	dir := testenv.Dir(c.t, c.folder)
	var err error
	c.postgres, err = dir.StartScratchPostgres(t.Context(), postgresSettings...)
	testenv.Must(c.t, err)
	t.Cleanup(func() { _ = c.postgres.Stop() })
	c.redis, err = dir.StartRedis(t.Context())
	testenv.Must(c.t, err)
	t.Cleanup(func() { _ = c.redis.Stop() })
	c.db = testenv.Open(t, c.postgres.URL, 2)
	_, err = migrate.Run(t.Context(), c.db, migrate.Options{Log: slog.Default()})
	testenv.Must(c.t, err)
	c.settings = external(c.postgres.URL, c.redis.URL)
	c.client = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	return c
}

// newQuickCluster uses a database of the tests' shared Postgres, so only its processes can be stopped.
func newQuickCluster(t testing.TB, databaseURL string) *cluster {
	t.Helper()
	return &cluster{t: t, db: testenv.Open(t, databaseURL, 2), settings: external(databaseURL, testenv.RedisURL(t)), client: &http.Client{}}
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
		got, err := postEvent(ctx, c.client, fmt.Sprint(base, "/api/v1/accounts/", account), key, `{"type": "invoice.paid", "payload": `+payload+`}`)
		if err == nil {
			var receipt struct{ ID string }
			err = json.Unmarshal([]byte(got.Body), &receipt)
			return receipt.ID, err
		}
		if got.Status != 0 && (got.Status != http.StatusServiceUnavailable || got.Header.Get("Retry-After") == "") {
			return "", err
		}
		time.Sleep(50 * time.Millisecond)
	}
	return "", ctx.Err()
}

// postEvent publishes, and fails on any answer but 202. The status is 0 if no whole answer came.
// Without an idempotency key, net/http never sends the request again.
func postEvent(ctx context.Context, client *http.Client, accountURL, key, event string) (site.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, accountURL+"/events", strings.NewReader(event))
	if err != nil {
		return site.Response{}, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + rig.APIKey}, "Content-Type": {"application/json"}}
	if key == "" {
		request.GetBody = nil
	} else {
		request.Header.Set("Idempotency-Key", key)
	}
	reply, err := client.Do(request)
	if err != nil {
		return site.Response{}, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return site.Response{}, err
	}
	if reply.StatusCode != http.StatusAccepted {
		err = fmt.Errorf("a publish answered %d %s", reply.StatusCode, body)
	}
	return site.Response{Status: reply.StatusCode, Header: reply.Header, Body: string(body)}, err
}

func (c *cluster) count(from string, args ...any) int {
	c.t.Helper()
	return testenv.Value[int](c.t, c.db.Pool, "SELECT count(*) FROM "+from, args...)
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
