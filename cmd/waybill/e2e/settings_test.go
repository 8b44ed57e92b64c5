package e2e_test

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestAStartThatCannotWorkNamesTheCauseAndTheCureInOneLine(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	database, redis := testenv.DatabaseURL(t), testenv.RedisURL(t)
	good := external(database, redis)
	// This process binds the database to its secret key, and occupies a port.
	taken := strings.TrimPrefix(start(t, good, "web").url(), "http://127.0.0.1:")
	closed := receiver.Refusing(t)
	file := filepath.Join(t.TempDir(), "file")
	testenv.Must(t, os.WriteFile(file, nil, 0o600))
	edit := func(text string, change func(*url.URL)) string {
		u := testenv.URL(t, text)
		change(u)
		return u.String()
	}
	wrongPassword := func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), password) }
	down := "DATABASE_URL=postgres://ann:" + password + "@" + closed + "/waybill"

	for _, c := range []struct{ name, command, setting, cause, cure string }{
		{"web without a database", "web", "DATABASE_URL=", "DATABASE_URL is not set", "postgres://"},
		{"migrate without a database", "migrate", "DATABASE_URL=", "DATABASE_URL is not set", "postgres://"},
		{"worker without Redis", "worker", "REDIS_URL=", "REDIS_URL is not set", "redis://"},
		{"no secret key", "serve", "WAYBILL_SECRET_KEY=", "WAYBILL_SECRET_KEY is not set", "openssl rand"},
		{"a short secret key", "web", "WAYBILL_SECRET_KEY=" + password, "WAYBILL_SECRET_KEY has 7 characters", "openssl rand"},
		{"another secret key", "worker", "WAYBILL_SECRET_KEY=" + strings.Repeat(password, 5), "WAYBILL_SECRET_KEY is not the key", "set it to that key"},
		{"a short API key", "web", "WAYBILL_API_KEY=" + password, "WAYBILL_API_KEY has 7 characters", "24 or more"},
		{"a port that is a word", "web", "PORT=eighty", `PORT is "eighty"`, "such as 8080"},
		{"a port out of range", "web", "PORT=70000", `PORT is "70000"`, "such as 8080"},
		{"a port that is taken", "web", "PORT=" + taken, "address already in use", "set PORT"},
		{"a demo whose port is taken", "demo", "PORT=" + taken, "address already in use", "set PORT"},
		{"web without a base URL", "web", "WAYBILL_BASE_URL=", "WAYBILL_BASE_URL is not set", "such as https://"},
		{"worker without a base URL", "worker", "WAYBILL_BASE_URL=", "WAYBILL_BASE_URL is not set", "such as https://"},
		{"serve with a database and no base URL", "serve", "WAYBILL_BASE_URL= ", "WAYBILL_BASE_URL is not set", "such as https://"},
		{"a base URL without a scheme", "web", "WAYBILL_BASE_URL=webhooks.example.com", "WAYBILL_BASE_URL is", "https://"},
		{"a base URL with a query", "web", "WAYBILL_BASE_URL=https://webhooks.example.com?a=b", "WAYBILL_BASE_URL is", "such as https://"},
		{"a network that is a name", "worker", "WAYBILL_ALLOW_NETWORKS=loopback", "WAYBILL_ALLOW_NETWORKS is", "CIDRs"},
		{"a pool of no connections", "worker", "WAYBILL_DB_MAX_CONNS=0", "WAYBILL_DB_MAX_CONNS is", "from 2"},
		{"an unknown retry policy", "web", "WAYBILL_DEFAULT_RETRY_POLICY=often", `"often"`, "use exponential"},
		{"a brand colour that is a word", "web", "WAYBILL_BRAND_COLOR=purple", `WAYBILL_BRAND_COLOR is "purple"`, "hex colour"},
		{"a brand logo that is not there", "serve", "WAYBILL_BRAND_LOGO=" + file + ".png", "cannot read WAYBILL_BRAND_LOGO", "path of an image"},
		{"a database URL that cannot be read", "web", "DATABASE_URL=postgres://ann:" + password + "%@" + closed, "DATABASE_URL cannot be read", "postgres://USER"},
		{"a Redis URL without a scheme", "web", "REDIS_URL=" + closed, "REDIS_URL cannot be read", "redis://"},
		{"web with Postgres down", "web", down, "cannot reach Postgres", "start it, or correct DATABASE_URL"},
		{"worker with Postgres down", "worker", down, "connection refused", "start it, or correct DATABASE_URL"},
		{"migrate with Postgres down", "migrate", down, closed, "start it, or correct DATABASE_URL"},
		{"a wrong Postgres password", "migrate", "DATABASE_URL=" + edit(database, wrongPassword), "password authentication failed", "DATABASE_URL"},
		{"a database that does not exist", "web", "DATABASE_URL=" + edit(database, func(u *url.URL) { u.Path = "/absent" }), `"absent" does not exist`, "DATABASE_URL"},
		{"a database that is not migrated", "web", "DATABASE_URL=" + testenv.EmptyDatabaseURL(t), "schema is at version 0", "waybill migrate"},
		{"worker with Redis down", "worker", "REDIS_URL=redis://:" + password + "@" + closed, "cannot use Redis at " + closed, "start it, or correct REDIS_URL"},
		{"serve with Redis down", "serve", "REDIS_URL=redis://" + closed, "cannot use Redis at " + closed, "start it, or correct REDIS_URL"},
		{"a wrong Redis password", "worker", "REDIS_URL=" + edit(redis, wrongPassword), "WRONGPASS", "correct REDIS_URL"},
		{"a data folder that is a file", "serve --data=" + file, "DATABASE_URL=", "cannot create the data folder", "--data"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := start(t, append(slices.Clone(good), c.setting), strings.SplitN(c.command, " ", 2)...)
			if p.wait() == 0 {
				t.Error("it exited with 0")
			}
			said := p.stdout.String() + p.stderr.String()
			if strings.Count(said, "\n") != 1 || !strings.Contains(said, c.cause) || !strings.Contains(said, c.cure) {
				t.Errorf("want one line with %q and %q", c.cause, c.cure)
			}
			if strings.Contains(said, password) {
				t.Error("it printed a secret")
			}
		})
	}
}

func TestWebWarnsAndStillAcceptsEventsWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	web := start(t, external(testenv.DatabaseURL(t), "redis://"+receiver.Refusing(t)), "web")
	operator := site.NewClient(t, web.url()).WithKey(rig.APIKey)
	web.await(&web.stderr, "stored but not sent.*correct REDIS_URL")

	operator.Get("/readyz").Want(200)
	operator.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	operator.Do("POST", acme+"/endpoints", `{"url": "`+rig.NewReceiver(t).URL+`"}`).Want(201)
	operator.Do("POST", acme+"/events", `{"type": "invoice.paid", "payload": 1}`).Want(202)
}

func TestServeWithNoSettingIsForThisMachineAlone(t *testing.T) {
	t.Parallel()
	serve := start(t, []string{"WAYBILL_HOST="}, "serve")
	found := serve.await(&serve.stderr, `"url":"http://localhost:(\d+)","address":"(.*)"`)
	if found[1] != "127.0.0.1:"+found[0] {
		t.Errorf("its links have the port %s, and it listens on %s", found[0], found[1])
	}
}
