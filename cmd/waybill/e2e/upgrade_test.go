package e2e_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/release"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// forEachRelease runs a test for each release. It builds their binaries
// before it goes parallel, so that the compiler slows no test that has a deadline.
func forEachRelease(t *testing.T, test func(t *testing.T, r release.Release)) {
	for _, r := range release.All {
		r.Binary(t)
	}
	t.Parallel()
	for _, r := range release.All {
		t.Run(r.String(), func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
}

func TestAPIKeepsEveryReleasedOperationParameterAndField(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release.Release) {
		documentOf := func(path string) release.Document {
			v := version{t, path, external(testenv.EmptyDatabaseURL(t), testenv.RedisURL(t))}
			v.command("", "migrate")
			return site.JSON[release.Document](v.startWeb().operator.Get("/api/v1/openapi.json").Want(200))
		}
		released := documentOf(r.Binary(t))
		if len(released.Paths) == 0 {
			t.Fatal("the released document has no paths")
		}
		for _, change := range release.BreakingChanges(released, documentOf(binary)) {
			t.Error(change)
		}
	})
}

// The first release connects to Postgres itself, and the later ones through PgBouncer.
func TestUpgradeFromAReleaseWaitsForItsProcessesToStopAndKeepsItsData(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release.Release) {
		direct, redis, pooled := testenv.EmptyDatabaseURL(t), testenv.RedisURL(t), r != release.First
		database := direct
		if pooled {
			database = testenv.PgBouncerURL(t, direct, 10)
		}
		settings := external(database, redis)
		released, today := version{t, r.Binary(t), settings}, version{t, binary, settings}

		t.Log("the release fills a database")
		released.command("", "migrate")
		oldWeb, oldWorker := released.startWeb(), released.startWorker()
		account := fillAccount(oldWeb, "before")
		var later *laterFeatures
		if r != release.First {
			later = fillLaterFeatures(oldWeb)
		}
		lists := takeSnapshot(oldWeb.operator, "/api/v1/accounts", "/api/v1/retry-policies", "/api/v1/event-types")

		t.Log("migrate refuses while the release runs, and the release goes on")
		today.wantMigrateRefused()
		if pooled {
			version{t, binary, external(direct, redis)}.wantMigrateRefused()
		}
		account.answers.wantSame(t, oldWeb.operator)
		wantNoFailureLogged(oldWeb.process, oldWorker)
		oldWorker.stop()
		if pooled {
			t.Log("a web that is idle behind a pooler cannot be seen, and stores nothing afterwards")
			today.command("", "migrate")
			oldWeb.operator.Do("POST", account.path+"/events", `{"type": "late", "payload": 1}`).Want(500)
			oldWeb.operator.Do("POST", account.path+"/endpoints", `{"url": "https://example.com`+tokenPath+`"}`).Want(500)
			oldWeb.stop()
		} else {
			today.wantMigrateRefused()
			oldWeb.stop()
			today.command("", "migrate")
		}

		t.Log("today's binary takes over the release's data")
		db := testenv.Open(t, direct, 1)
		newWeb, newWorker := today.startWeb(), today.startWorker()
		lists.wantSame(t, newWeb.operator)
		account.web = newWeb
		account.answers.wantSame(t, newWeb.operator)
		account.wantRepeatsToGiveTheFirstResults()
		account.wantLoginsAndKeysToWork()
		account.wantQueuedSendsDelivered(db)
		account.wantFeedToResume()
		if later != nil {
			later.wantAllToOpen(newWeb)
		}
		wantNoFailureLogged(newWeb.process, newWorker)
	})
}

func (v version) wantMigrateRefused() {
	v.t.Helper()
	p := startBinary(v.t, v.binary, v.settings, "migrate")
	if code := p.wait(); code != 1 || !strings.Contains(p.stderr.String(), "stop them, run this again") {
		v.t.Fatalf("migrate exited with %d: %s", code, &p.stderr)
	}
}

// version is one build of waybill, with the settings of an installation.
type version struct {
	t        *testing.T
	binary   string
	settings []string
}

// command runs a command that must succeed, and returns its standard output.
func (v version) command(stdin string, args ...string) string {
	v.t.Helper()
	cmd := exec.Command(v.binary, args...)
	cmd.Dir, cmd.Stdin = v.t.TempDir(), strings.NewReader(stdin)
	p := launch(v.t, v.settings, cmd)
	if code := p.wait(); code != 0 {
		v.t.Fatalf("%s exited with %d: %s", cmd, code, &p.stderr)
	}
	return p.stdout.String()
}

// webProcess is a running `waybill web`.
type webProcess struct {
	*process
	version  version
	operator *site.Client
}

func (v version) startWeb() webProcess {
	v.t.Helper()
	p := startBinary(v.t, v.binary, append([]string{"WAYBILL_LOG_FORMAT=json"}, v.settings...), "web")
	return webProcess{p, v, site.NewClient(v.t, p.url()).WithKey(rig.APIKey)}
}

// visitor returns a client with no key and no cookies.
func (w webProcess) visitor() *site.Client { return site.NewClient(w.t, w.url()) }

func (v version) startWorker() *process {
	v.t.Helper()
	p := startBinary(v.t, v.binary, append([]string{"WAYBILL_LOG_FORMAT=json"}, v.settings...), "worker")
	p.await(&p.stderr, "delivering webhooks")
	return p
}

// A background job whose query no longer fits the schema only logs a warning,
// so any line that quotes a Postgres error counts too.
var failureLine = regexp.MustCompile(`.*("level":"ERROR"|SQLSTATE).*`)

func wantNoFailureLogged(processes ...*process) {
	for _, p := range processes {
		if line := failureLine.FindString(p.stderr.String()); line != "" {
			p.t.Errorf("%s logged %s", p.cmd, line)
		}
	}
}
