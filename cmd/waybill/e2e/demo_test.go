package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/demo"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const (
	shop          = "/api/v1/accounts/sample-shop"
	readmePayload = `{"type": "order.created", "order": 10482, "total": "49.90"}`
)

// One test covers every step, because a first start is slow.
func TestDemoRunsTheReadmeWithoutRedisAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	// The demo must leave alone the services that the environment names.
	settings := []string{
		"PATH=" + pathWithout("redis-server"), "WAYBILL_HOST=",
		"DATABASE_URL=postgres://" + receiver.Refusing(t) + "/real", "REDIS_URL=redis://" + receiver.Refusing(t),
	}
	data := t.TempDir()
	first := start(t, settings, "demo", "--data", data)
	printed := first.await(&first.stdout, `The Waybill demo is at http://localhost:(\d+)\n`)[0]
	if first.url() != "http://127.0.0.1:"+printed {
		t.Fatalf("the demo printed port %s and listens at %s", printed, first.url())
	}
	first.await(&first.stderr, "in-process Redis")
	curl := shellBlocks(t, "README.md")[1]
	first.await(&first.stdout, regexp.QuoteMeta(strings.Replace(curl, ":8080/", ":"+printed+"/", 1)))

	operator := site.NewClient(t, first.url()).WithKey(demo.APIKey)
	answer := site.Paste(t, t.TempDir(), curl, "8080", first.url())
	got := first.await(&first.stdout, `receiver got:\n  webhook-id: (.+)\n  webhook-timestamp: (.+)\n  webhook-signature: (.+)\n  (.+)\n`)
	eventID := got[0]
	if !strings.Contains(answer, eventID) {
		t.Fatalf("curl printed %s, and the receiver got %s", answer, eventID)
	}
	delivery := site.JSON[struct{ Data []deliveryJSON }](operator.Get(shop + "/deliveries?event_id=" + eventID).Want(200)).Data[0]
	secret := site.JSON[endpointJSON](operator.Get(shop + "/endpoints/" + delivery.EndpointID + "/secret").Want(200)).Secret
	site.WantSigned(t, rig.Request{
		Header: http.Header{"Webhook-Id": {eventID}, "Webhook-Timestamp": {got[1]}, "Webhook-Signature": {got[2]}}, Body: []byte(got[3]),
	}, secret, readmePayload)

	wantSampleLoginsToWork(t, first.url())

	own := rig.NewReceiver(t)
	added := site.JSON[endpointJSON](operator.Do("POST", shop+"/endpoints", `{"url": "`+own.URL+`", "event_types": ["kept"]}`).Want(201))
	operator.Do("PATCH", shop+"/endpoints/"+added.ID, `{"status": "paused"}`).Want(200)
	operator.Do("POST", shop+"/events", `{"type": "kept", "payload": "owed across a kill"}`).Want(202)
	children := descendants(t, first)
	first.kill()

	second := start(t, settings, "demo", "--data", data)
	operator = site.NewClient(t, second.url()).WithKey(demo.APIKey)
	operator.Get(shop + "/events/" + eventID).Want(200)
	if n := len(site.JSON[struct{ Data []endpointJSON }](operator.Get(shop + "/endpoints")).Data); n != 13 {
		t.Errorf("after a restart there are %d endpoints, want the twelve samples and ours", n)
	}
	operator.Do("PATCH", shop+"/endpoints/"+added.ID, `{"status": "active"}`).Want(200)
	site.WantSigned(t, own.Wait(1)[0], added.Secret, `"owed across a kill"`)
	testenv.Eventually(t, "the children of the killed demo to end", func() bool { return len(running(t, children)) == 0 })

	children = descendants(t, second)
	second.stop()
	if left := running(t, children); len(left) > 0 {
		t.Errorf("SIGTERM left running: %v", left)
	}
}

func wantSampleLoginsToWork(t *testing.T, url string) {
	t.Helper()
	for _, login := range demo.Logins {
		form := site.NewClient(t, url).Get("/login").Form(`[data-samples] form:has([value="` + login.Email + `"])`)
		if login.Staff {
			form.Submit().Follow().Want(200).Form(`form[action="/staff/logout"]`)
			continue
		}
		overview := form.Submit().Follow().Follow().Want(200)
		if who := overview.Text(".who span"); who != login.Email {
			t.Errorf("the button for %s logged in %q", login.Email, who)
		}
		if login.Email == "owner@example.com" && !strings.Contains(overview.Text("[data-health]"), "failed every delivery for three days") {
			t.Errorf("no sample endpoint has failed for three days: %s", overview)
		}
	}
}

func pathWithout(program string) string {
	return strings.Join(slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		_, err := os.Stat(filepath.Join(folder, program))
		return err == nil
	}), string(filepath.ListSeparator))
}
