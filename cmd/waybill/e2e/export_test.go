package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestExportHasAllOfOneAccountAndNoSecret(t *testing.T) {
	t.Parallel()
	const events, token = 260, "Zx8kQ2mNp4Rt7Vw1Yb5Cd9Fg3Hj6Ls0Ae" // more than a page
	c, receiver := newQuickCluster(t, testenv.DatabaseURL(t)).run(1, 1), rig.NewReceiver(t)
	api := c.api()
	c.account("other", "fixed", receiver.URL+"/theirs")
	api.Do("PUT", acme, `{"name": "Acme", "metadata": {"note": "hidden"}}`).Want(201)
	api.Do("POST", acme+"/users", `{"email": "ann@example.com", "name": "Ann", "role": "owner", "password": "hidden-password"}`).Want(201)
	api.Do("POST", acme+"/endpoints", fmt.Sprintf(`{"url": "%s/%s?key=hidden", "headers": {"X-Key": "hidden"}}`, receiver.URL, token)).Want(201)
	api.Do("POST", "/api/v1/accounts/other/events", `{"type": "theirs", "payload": 1}`).Want(202)
	for range events - 1 {
		api.Do("POST", acme+"/events", "{\"type\": \"a\", \"payload\": {\n\"n\": 9007199254740993, \"s\": \"<é>\"}}").Want(202)
	}
	api.Do("POST", acme+"/events", fmt.Sprintf(`{"type": "a", "payload": 1, "callback_url": "%s/%s"}`, receiver.URL, token)).Want(202)
	c.drain()

	file := mustAdmin(t, c.settings, "", "export", "--account", " acme ")
	kinds, last := map[string]int{}, ""
	for text := range strings.Lines(file) {
		var line struct{ Kind string }
		testenv.Must(t, json.Unmarshal([]byte(text), &line))
		kinds[line.Kind]++
		last = line.Kind
	}
	stored := func(table string) int { return c.count(table + " WHERE account_id = 'acme'") }
	want := map[string]int{"account": 1, "user": 1, "endpoint": 1, "event": events, "delivery": stored("deliveries"), "activity": stored("audit_log"), "end": 1}
	if !maps.Equal(kinds, want) || last != "end" || strings.Count(file, `"id":"att_`) != stored("attempts") {
		t.Errorf("the export has %v and ends with %q; want %v, and every attempt", kinds, last, want)
	}
	testenv.WantIn(t, "the export", file, `"payload":{"n":9007199254740993,"s":"<é>"}`, "exported the account's data")
	for _, secret := range []string{"whsec_", "hidden", token, "theirs"} {
		if strings.Contains(file, secret) {
			t.Errorf("the export holds %q", secret)
		}
	}
	if printed, said, err := admin(t, c.settings, "", "export", "--account", "nobody"); err == nil || printed != "" || !strings.Contains(said, "nobody") {
		t.Errorf("the export of an unknown account printed %q and said %q", printed, said)
	}
}
