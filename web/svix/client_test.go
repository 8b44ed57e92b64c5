package svix_test

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/worker"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/web/svix"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// runClient runs a script that uses the npm package svix, which `make test` puts in bin.
func runClient(t *testing.T, s *site.Site, script string) []byte {
	t.Helper()
	var complaints strings.Builder
	node := exec.CommandContext(t.Context(), "node", "testdata/"+script, s.URL+svix.Prefix, rig.APIKey, rig.NewReceiver(t).URL)
	node.Stderr = &complaints
	printed, err := node.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &complaints)
	}
	return printed
}

func TestOfficialClientUsesEveryOperationAndOpensThePortal(t *testing.T) {
	t.Parallel()
	s := site.New(t, func(s *config.Settings) { s.SvixHeaders = true })
	s.StartWorker(func(c *worker.Config) { c.SvixHeaders = true })
	var result struct {
		Served []string
		Portal string
	}
	s.Must(json.Unmarshal(runClient(t, s, "every_operation.mjs"), &result))
	for _, route := range s.Routes {
		pattern := regexp.MustCompile("^" + route.Method + " " + regexp.MustCompile(`:\w+`).ReplaceAllString(route.Path, "[^/]+") + "$")
		if svix.Serves(route.Path) && !slices.ContainsFunc(result.Served, pattern.MatchString) {
			t.Errorf("the client did not use %s %s", route.Method, route.Path)
		}
	}
	if s.Count("attempts WHERE status IS NULL AND failure_kind = 'connection_closed'") != 1 {
		t.Error("the attempt that the client saw as 0 is not stored with a null status")
	}

	page := browser.Open(t)
	page.Go(result.Portal)
	page.Submit("main form button")
	if got := page.Text("body"); page.URL() != s.URL+"/a/acme" || !strings.Contains(got, "Acme Inc") {
		t.Fatalf("the link opened %s: %s", page.URL(), got)
	}
	delivery := testenv.Value[string](t, s.DB.Pool, "SELECT id FROM deliveries WHERE test")
	page.Go(s.URL + "/a/acme/deliveries/" + delivery)
	if !browser.Eval[bool](page, `document.body.textContent.includes("svix-signature")`) {
		t.Error("the delivery's page does not show the svix- headers that were sent")
	}
}

func TestRequestsAtOnceAndRepeatsActOnce(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	runClient(t, s, "at_once.mjs")
	if n := s.Count("audit_log WHERE account_id = 'inline' AND action = 'saved the account'"); n != 1 {
		t.Errorf("the inline application is in the activity log %d times", n)
	}
}

func TestEveryListPagesBothWaysAndEndsAtItsByteLimit(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.StartWorker()
	runClient(t, s, "paging.mjs")
}

func TestWhatCannotBeHonouredIsRefusedAndStoresNothing(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	added := s.RowsAdded(func() { runClient(t, s, "refusals.mjs") })
	if added["accounts"] != 1 || added["endpoints"] != 1 || added["events"]+added["event_types"]+added["tokens"] != 0 {
		t.Errorf("the rows added are %v", added)
	}
}
