package main_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/store"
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

// The steps are those of a rolling upgrade, with events published from before the migration on.
func TestUpgradeFromAReleaseKeepsItsDataAndNeedsNoDowntime(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release.Release) {
		database := testenv.EmptyDatabaseURL(t)
		settings := external(database, testenv.RedisURL(t))
		released, today := version{t, r.Binary(t), settings}, version{t, binary, settings}
		db, err := store.Open(t.Context(), database, 1)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(db.Close)

		t.Log("the release fills a database")
		released.command("", "migrate")
		oldWeb, oldWorker := released.startWeb(), released.startWorker()
		before := fillAccount(oldWeb, "before")
		var later *laterFeatures
		if r != release.First {
			later = fillLaterFeatures(oldWeb)
		}
		load := startTraffic(t, oldWeb)
		lists := takeSnapshot(oldWeb.operator, "/api/v1/accounts", "/api/v1/retry-policies", "/api/v1/event-types")

		t.Log("today's migrations run under the release's traffic")
		load.awaitMore()
		acknowledged := load.acknowledged()
		today.command("", "migrate")
		t.Logf("%d events were published meanwhile", load.acknowledged()-acknowledged)
		load.awaitMore()

		// These processes still have the statements that they prepared on the old schema.
		t.Log("the release reads and writes the new schema")
		before.answers.wantSame(t, oldWeb.operator)
		lists.wantSame(t, oldWeb.operator)
		after := fillAccount(oldWeb, "after")
		load.awaitMore()

		t.Log("both versions run side by side, and the release can still restart")
		newWeb, newWorker, restarted := today.startWeb(), today.startWorker(), released.startWorker()
		load.sendTo(released.startWeb(), oldWeb, newWeb)
		load.awaitMore()
		wantNoFailureLogged(oldWeb.process, oldWorker, restarted, newWeb.process, newWorker)
		oldWorker.stop()
		restarted.stop()

		t.Log("today's worker delivers alone")
		load.awaitMore()
		load.stopAndCheck(newWeb)
		lists = takeSnapshot(oldWeb.operator, "/api/v1/accounts", "/api/v1/retry-policies", "/api/v1/event-types")
		oldWeb.stop()

		t.Log("today's binary takes over the release's data")
		lists.wantSame(t, newWeb.operator)
		for _, account := range []*filledAccount{before, after} {
			account.web = newWeb
			account.answers.wantSame(t, newWeb.operator)
			account.wantRepeatsToGiveTheFirstResults()
			account.wantLoginsAndKeysToWork()
			account.wantQueuedSendsDelivered(db)
			account.wantFeedToResume()
		}
		if later != nil {
			later.wantAllToOpen(newWeb)
		}
	})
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
