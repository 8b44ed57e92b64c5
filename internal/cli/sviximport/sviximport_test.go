package sviximport_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/cli/sviximport"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A second Waybill has none of these: headers that can be read, transformations, flags, versions and older field names.
func TestImportBringsWhatItCanFromSvixAndNamesTheRest(t *testing.T) {
	r, receiver := rig.New(t), rig.NewReceiver(t)
	r.Account("acme")
	replies := map[string]string{
		"/event-type": `{"done": true, "data": [{"name": "hidden", "featureFlags": ["beta"]},
			{"name": "a", "deprecated": true, "schemas": {"2": {"title": "old"}, "10": {"examples": [{"n":1}]}}}]}`,
		"/app": `{"done": true, "data": [{"id": "app_1", "uid": "acme", "name": "Another name"}, {"id": "app_2", "name": "No uid", "rateLimit": 7}]}`,
		"/app/app_1/endpoint": `{"done": true, "data": [{"id": "ep_bad", "url": "ftp://example.com"},
			{"id": "ep_1", "url": "` + receiver.URL + `", "filterTypes": ["a"]}, {"id": "ep_2", "url": "` + receiver.URL + `", "eventTypes": ["b"]}]}`,
		"/app/app_2/endpoint":                     `{"done": true, "data": []}`,
		"/app/app_1/endpoint/ep_2/transformation": `{"enabled": true}`,
	}
	for _, id := range []string{"ep_bad", "ep_1", "ep_2"} {
		replies["/app/app_1/endpoint/"+id+"/secret"] = `{"key": "whsec_` + strings.Repeat("A", 32) + `"}`
		replies["/app/app_1/endpoint/"+id+"/headers"] = `{"headers": {"x-team": "billing"}, "sensitive": ["authorization"]}`
	}
	var requests atomic.Int32
	server := testenv.Serve(t, func(w http.ResponseWriter, request *http.Request) {
		reply, known := replies[strings.TrimPrefix(request.URL.Path, "/api/v1")]
		if requests.Add(1) == 2 {
			w.WriteHeader(http.StatusTooManyRequests)
		} else if !known {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, reply)
	})
	source, err := sviximport.NewSource(server, "a token")
	r.Must(err)
	run := func(wantNotes ...string) {
		t.Helper()
		var notes strings.Builder
		err := (&sviximport.Import{From: source, Endpoints: r.Endpoints, Operator: r.Operator, Out: io.Discard, Notes: &notes}).Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), "not imported: 1;") {
			t.Errorf("the import ended with %v", err)
		}
		testenv.WantIn(t, "the list of notes", notes.String(), wantNotes...)
	}
	run(`"hidden": left out`, "latest of its 2 schemas", "deprecation", `"ep_bad" of acme: not imported: url`, ": authorization\n", `"ep_2" of acme: its JavaScript`)

	if r.Count("accounts WHERE (id, name, alias) = ('acme', 'acme', 'app_1') OR (id, rate_limit) = ('app_2', 7)") != 2 {
		t.Error("the accounts are not as they should be")
	}
	if got, err := eventtype.Get(t.Context(), r.DB, "a"); err != nil || string(got.Example) != `{"n":1}` {
		t.Errorf("got %+v, %v", got, err)
	}
	scope := r.Account("acme")
	if got, err := r.Endpoints.Resolve(t.Context(), scope, "ep_2"); err != nil || got.Status != endpoint.Paused {
		t.Errorf("got %+v, %v", got, err)
	}
	r.StartWorker()
	r.Publish(scope, "a", "{}")
	if got := receiver.Wait(1)[0].Header; got.Get("X-Team") != "billing" {
		t.Errorf("the receiver got the headers %v", got)
	}

	replies["/app/app_1/endpoint/ep_1/secret"] = `{"key": "whsec_` + strings.Repeat("B", 32) + `"}`
	entries := r.Count("audit_log")
	run("differs in its secret\n", "Endpoints: 0 added, 2 there already")
	if r.Count("audit_log") != entries {
		t.Error("the second run changed something")
	}
}
