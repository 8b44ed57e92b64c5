package e2e_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// No container engine runs in the tests. So these give the binary the environment that each recipe yields.

func TestComposeRecipeYieldsAWorkingEnvironmentAndKeepsItsKeys(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	makeEnvFile, _, _ := strings.Cut(blockWith(t, "docs/operations.md", "docker compose up"), "docker compose")
	run(t, folder, makeEnvFile)
	envFile := testenv.ReadFile(t, filepath.Join(folder, ".env"))
	if again := run(t, folder, "set +e\n"+makeEnvFile+"ls -l .env"); testenv.ReadFile(t, filepath.Join(folder, ".env")) != envFile || !strings.Contains(again, "-rw-------") {
		t.Errorf("the keys must be private, and survive a second run: %s", again)
	}
	for _, required := range regexp.MustCompile(`\$\{(\w+):\?`).FindAllStringSubmatch(testenv.ReadFile(t, "../../../compose.yaml"), -1) {
		if !strings.Contains(envFile, required[1]+"=") {
			t.Errorf("compose.yaml needs %s, which the recipe does not set", required[1])
		}
	}
	wantToServeOverHTTPS(t, strings.Fields(envFile))
}

func TestChartRecipeYieldsAWorkingEnvironment(t *testing.T) {
	t.Parallel()
	recipe := blockWith(t, "docs/deploying.md", "helm upgrade")
	pod := render(t, regexp.MustCompile(`--set|\S+\.\w+=\S+`).FindAllString(recipe, -1)...)["Deployment/waybill-web"].Spec.Template.Spec
	var settings []string
	for _, e := range pod.Containers[0].Env {
		settings = append(settings, e.Name+"="+e.Value)
	}
	makeSecret, _, _ := strings.Cut(recipe, "helm upgrade")
	for argument := range strings.FieldsSeq(run(t, ".", `kubectl() { echo "$@"; }`+"\n"+makeSecret, "DATABASE_URL=", "REDIS_URL=")) {
		if setting, isKey := strings.CutPrefix(argument, "--from-literal="); isKey {
			settings = append(settings, setting)
		}
	}
	wantToServeOverHTTPS(t, settings)
}

// wantToServeOverHTTPS runs the three roles. Only the addresses of the services and the ports are the test's own.
func wantToServeOverHTTPS(t *testing.T, settings []string) {
	t.Helper()
	installation := version{t, binary, append(settings,
		"DATABASE_URL="+testenv.EmptyDatabaseURL(t), "REDIS_URL="+testenv.RedisURL(t), "PORT=0", withMetrics, "WAYBILL_DRAIN_DELAY=0s")}
	installation.command("", "migrate")
	web := installation.startWeb()
	installation.startWorker()
	operator := web.visitor().WithKey(strings.TrimSpace(installation.command("", "admin", "create-key", "--name", "production")))
	installation.command(rig.Password, "admin", "create-staff", "--email", "you@example.com", "--name", "You", "--role", "admin")

	operator.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	operator.Do("POST", acme+"/events", anEvent).Want(202)
	link := site.JSON[struct{ URL string }](operator.Do("POST", acme+"/portal-links", `{"email": "ann@example.com", "role": "owner"}`).Want(201)).URL
	cookie := logInAt(web.visitor(), "/staff/login", "you@example.com", rig.Password).Header.Get("Set-Cookie")
	if !strings.HasPrefix(link, "https://webhooks.example.com/") || !strings.Contains(cookie, "; Secure") {
		t.Errorf("a portal link is %s, and a cookie %s", link, cookie)
	}
}

// blockWith returns the shell block of a page that has some words.
func blockWith(t *testing.T, page, words string) string {
	t.Helper()
	blocks := shellBlocks(t, page)
	i := slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, words) })
	if i < 0 {
		t.Fatalf("%s has no block with %q", page, words)
	}
	return blocks[i]
}
