package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// Each test runs every shell block of one guide. Only the addresses are the test's own.

func TestGuideAddsWaybillToAProduct(t *testing.T) {
	t.Parallel()
	c := newQuickCluster(t, testenv.DatabaseURL(t)).run(1, 1, "WAYBILL_EMBED_ORIGINS=https://app.example.com")
	script := withAddresses(t, guide(t, "add-to-your-product"), "https://ops.example.com", rig.NewReceiver(t).URL)
	said := run(t, t.TempDir(), script, "WAYBILL_BASE_URL="+c.webs[0].url(), "WAYBILL_API_KEY="+rig.APIKey)

	testenv.WantIn(t, "the answers", said, "/embed?token=", `"alert_emails":["oncall@example.com"]`)
	testenv.WantIn(t, "the account's events", c.api().Get(acme+"/events").Want(200).Body, "invoice.paid", "usr_81442")
	testenv.WantIn(t, "the operator's endpoints", c.api().Get("/api/v1/accounts/_operator/endpoints").Want(200).Body, "/waybill")
}

func TestGuideTestsWebhooksInCI(t *testing.T) {
	t.Parallel()
	steps := guide(t, "test-in-ci")
	folder := t.TempDir()
	sh, keyboard := openShell(t, folder, []string{pathWithWaybill(), "HOME=" + folder, "TMPDIR=" + folder})
	fmt.Fprint(keyboard, strings.Replace(steps[0], "--port 3000", "--port 0", 1))
	portal, receiver := sh.url(), sh.await(&sh.stderr, `Listening for webhooks at (\S+),`)[0]
	children := descendants(t, sh)
	fmt.Fprint(keyboard, withAddresses(t, steps[1:], "http://127.0.0.1:8080", portal, "http://127.0.0.1:3000", receiver), "exit\n")

	if code := sh.wait(); code != 0 || len(running(t, children)) > 0 {
		t.Errorf("the job ended with %d, and left running: %v", code, running(t, children))
	}
	testenv.WantIn(t, "the job's output", sh.stdout.String(), "signature verified", "true\ntrue\n")
}

func TestGuideGoesLive(t *testing.T) {
	t.Parallel()
	c := newCluster(t).run(1, 1, withMetrics)
	web, restored := c.webs[0], testenv.EmptyDatabaseURL(t)
	var postgresPrograms string
	testenv.Must(t, c.db.Pool.QueryRow(t.Context(), "SELECT setting FROM pg_config WHERE name = 'BINDIR'").Scan(&postgresPrograms))
	settings := slices.Concat(c.settings, []string{
		pathWithWaybill(postgresPrograms), "PASSWORD=" + rig.Password, "NEW_DATABASE_URL=" + restored, "WAYBILL_ALLOW_NETWORKS=", "WAYBILL_BASE_URL=" + web.url(),
		"WAYBILL_METRICS_ADDR=" + web.await(&web.stderr, `serving metrics.*address\W+(127\.0\.0\.1:\d+)\D`)[0],
	})
	testenv.Eventually(t, "the doctor to see the worker", func() bool { return start(t, c.settings, "doctor").wait() == 0 })
	said := run(t, t.TempDir(), "echo \"$PASSWORD\" | {\n"+withAddresses(t, guide(t, "go-live"))+"}", settings...)

	testenv.WantIn(t, "the output", said, "wbl_", "workers running: 1")
	onTheCopy := start(t, slices.Concat(c.settings, []string{"DATABASE_URL=" + restored}), "web")
	logInAt(site.NewClient(t, onTheCopy.url()), "/staff/login", "you@example.com", rig.Password).Follow().Want(200)
}

func TestGuideLeadsACustomerToAVerifiedTest(t *testing.T) {
	t.Parallel()
	c, hook := newQuickCluster(t, testenv.DatabaseURL(t)).run(1, 1), rig.NewReceiver(t)
	c.api().Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	c.api().Do("POST", acme+"/events", anEvent).Want(202)
	key := site.JSON[struct{ Key string }](c.api().Do("POST", acme+"/keys", `{"name": "Laptop"}`).Want(201)).Key
	script := withAddresses(t, guide(t, "receive-webhooks"), "https://api.example.com", hook.URL)
	said := run(t, t.TempDir(), script, "PORTAL="+c.webs[0].url(), "ACCOUNT=acme", "API_KEY="+key)

	secret, _, _ := strings.Cut(said, "\n")
	site.WantSigned(t, hook.Wait(1)[0], secret, `{"test":true}`)
	testenv.WantIn(t, "the answers", said, `"findings"`, `"id": "dlv_`, `"remaining"`, "invoice.paid")
}

func guide(t *testing.T, name string) []string {
	t.Helper()
	return shellBlocks(t, "docs/guides/"+name+".md")
}

// withAddresses joins steps into a script, and replaces each address with the one after it.
// An example's host that is left over would take the test off this machine.
func withAddresses(t *testing.T, steps []string, pairs ...string) string {
	t.Helper()
	script := strings.NewReplacer(pairs...).Replace(strings.Join(steps, ""))
	if strings.Contains(script, "https://") {
		t.Fatalf("the guide has an address that this test does not replace:\n%s", script)
	}
	return script
}

func pathWithWaybill(folders ...string) string {
	return "PATH=" + strings.Join(append(folders, filepath.Dir(binary), os.Getenv("PATH")), string(os.PathListSeparator))
}
