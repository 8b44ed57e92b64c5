package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestMigrateAndTheMainFlowWorkThroughPgBouncer(t *testing.T) {
	t.Parallel()
	direct := testenv.NewServer(t).URL
	settings := external(testenv.PgBouncerURL(t, direct, 5), testenv.RedisURL(t))
	admin := testenv.Session(t, direct)
	count := func(from string) (n int) {
		t.Helper()
		testenv.Must(t, admin.QueryRow(t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
		return n
	}
	for round := range 2 {
		for _, migrate := range []*process{start(t, settings, "migrate"), start(t, settings, "migrate")} {
			if migrate.wait() != 0 {
				t.Fatalf("a migrate of round %d failed", round)
			}
		}
		if count("pg_locks WHERE locktype = 'advisory'") != 0 {
			t.Fatal("migrate left its lock behind")
		}
	}

	processes := []*process{start(t, settings, "web"), start(t, settings, "worker"), start(t, settings, "worker")}
	base := processes[0].url()
	api := site.NewClient(t, base).WithKey(rig.APIKey)
	api.Do("PUT", "/api/v1/retry-policies/brief", `{"delays_seconds": [0.05], "max_attempts": 2}`).Want(201)
	api.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	addEndpoint := func(eventType, more string, script ...http.HandlerFunc) (*rig.Receiver, string) {
		hook := rig.NewReceiver(t, script...)
		body := fmt.Sprintf(`{"url": %q, "event_types": [%q], "retry_policy": "brief"%s}`, hook.URL, eventType, more)
		return hook, "/endpoints/" + site.JSON[endpointJSON](api.Do("POST", acme+"/endpoints", body).Want(201)).ID
	}
	plain, _ := addEndpoint("burst", "")
	ordered, _ := addEndpoint("step", `, "ordered": true`, rig.Status(500), rig.Status(200))
	limited, _ := addEndpoint("step", `, "rate_limit_per_second": 5`)
	broken, brokenPath := addEndpoint("step", "", rig.Status(500))

	publishTwiceAtOnce(t, base, 300)
	for n := range 10 {
		api.Do("POST", acme+"/events", fmt.Sprintf(`{"type": "step", "payload": %d}`, n)).Want(202)
	}
	awaitEmptyQueue := func() {
		testenv.Eventually(t, "the queue to empty", func() bool { return count("owed_sends") == 0 })
	}
	plain.Wait(300)
	awaitEmptyQueue()
	var order string
	for _, request := range ordered.Requests() {
		order += string(request.Body)
	}
	if got := fmt.Sprint(count("events"), len(plain.Requests()), len(limited.Requests()), len(broken.Requests()), " "+order); got != "310 300 10 20 00123456789" {
		t.Errorf("the events, the requests to three endpoints and the order at the fourth are %s", got)
	}

	broken.Script()
	recovery := site.JSON[struct{ ID string }](api.Do("POST", acme+brokenPath+"/recover", `{"since": "2020-01-01", "per_second": 200}`).Want(202))
	testenv.Eventually(t, "the recovery to finish", func() bool {
		return site.JSON[struct{ State string }](api.Get(acme+"/recoveries/"+recovery.ID).Want(200)).State == "finished"
	})
	awaitEmptyQueue()
	if sent, left := len(broken.Requests()), count("delivery_states WHERE state <> 'delivered'"); sent != 30 || left != 0 {
		t.Errorf("after the recovery the endpoint has had %d requests, and %d deliveries are not delivered", sent, left)
	}

	api.Do("POST", acme+"/users", `{"email": "ann@example.com", "name": "Ann", "role": "owner", "password": "`+rig.Password+`"}`).Want(201)
	ann := site.NewClient(t, base)
	ann.Post("/login", url.Values{"email": {"ann@example.com"}, "password": {rig.Password}}).Want(303)
	delivery := site.JSON[pageJSON[struct{ ID string }]](api.Get(acme + "/deliveries").Want(200)).Data[0].ID
	for _, page := range []string{"", "/endpoints", brokenPath, "/deliveries", "/deliveries?state=failed", "/deliveries/" + delivery, "/events", "/events?q=299", "/activity"} {
		ann.Get("/a/acme" + page).Want(200)
	}
	api.Get(acme + "/feed").Want(200)
	api.Get("/readyz").Want(200)
	testenv.Eventually(t, "the doctor to find nothing wrong", func() bool {
		doctor := start(t, settings, "doctor")
		return doctor.wait() == 0 && strings.Contains(doctor.stdout.String(), "behind a pooler")
	})
	for _, p := range processes {
		if log := p.stderr.String(); strings.Contains(log, `"ERROR"`) || strings.Contains(log, "SQLSTATE") {
			t.Errorf("%s logged a failure", p.cmd)
		}
	}
}

// publishTwiceAtOnce sends each of n events twice under one key, n requests at once, and repeats none that fails.
func publishTwiceAtOnce(t *testing.T, base string, n int) {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	var all errgroup.Group
	all.SetLimit(n)
	for i := range 2 * n {
		all.Go(func() error {
			_, err := postEvent(t.Context(), client, base+acme, fmt.Sprint(i/2), fmt.Sprintf(`{"type": "burst", "payload": %d}`, i/2))
			return err
		})
	}
	testenv.Must(t, all.Wait())
}
