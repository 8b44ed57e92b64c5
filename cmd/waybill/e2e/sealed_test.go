package e2e_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/release"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const (
	iban          = "DE02120300000000202051"
	markedPayload = `{"iban":  "` + iban + `", "` + iban + `": 1}`
	markedEvent   = `{"type": "a", "payload": ` + markedPayload + `}`
)

// markedHistory is an installation that has met the marker in every way that stores something.
type markedHistory struct {
	t        *testing.T
	settings []string
	db       *store.DB
	echo     *rig.Receiver
	// repeats has the ids that requests with an idempotency key got, and reads is what read first gave.
	repeats map[string]string
	reads   []string
}

func newMarkedHistory(t *testing.T) *markedHistory {
	database, company := testenv.EmptyDatabaseURL(t), testenv.EmptyDatabaseURL(t)
	testenv.Session(t, company, outbox.Schema, "INSERT INTO waybill_outbox (account, type, payload) VALUES ('acme', 'a', '"+markedPayload+"')")
	settings := append(external(database, testenv.RedisURL(t)), "WAYBILL_OUTBOX_URL="+company)
	h := &markedHistory{t: t, settings: settings, db: testenv.Open(t, database, 2), repeats: map[string]string{}}
	h.echo = rig.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // on a kept connection, the garbled response would pass for the rest of an earlier one
		switch r.URL.Path {
		case "/redirect":
			w.Header().Set("Location", "/rejected?"+iban[:8])
			w.WriteHeader(http.StatusFound)
		case "/garbled":
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, iban+"\r\n\r\n")
			conn.Close()
		default:
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.Copy(w, r.Body)
		}
	})
	return h
}

func (h *markedHistory) fill(v version) {
	v.command("", "migrate")
	web := v.startWeb()
	operator := web.operator
	operator.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	operator.Do("PUT", "/api/v1/event-types/a", `{"schema": {"properties": {"iban": {}}, "additionalProperties": false}}`).Want(201)
	for path, fields := range map[string]string{
		"/echo": `"capture_response_bytes": 1024`, "/redirect": `"description": ""`, "/garbled": `"description": ""`,
		"/filter": `"filter": "payload[payload.iban + 'x'] == 1"`, "/transform": `"transform": "{'a': payload[payload.iban + 'x']}"`,
	} {
		operator.Do("POST", acme+"/endpoints", fmt.Sprintf(`{"url": %q, %s}`, h.echo.URL+path, fields)).Want(201)
	}
	for _, path := range []string{acme + "/events", "/api/v1/broadcasts"} {
		h.repeats[path] = site.JSON[struct{ ID string }](operator.Do("POST", path, markedEvent, "Idempotency-Key", "once").Want(202)).ID
	}
	operator.Do("POST", "/api/v1/events/batch", `{"events": [{"account": "acme", `+markedEvent[1:]+`]}`).Want(200)
	operator.Do("POST", "/svix/api/v1/app/acme/msg", `{"eventType": "a", "payload": `+markedPayload+`}`).Want(202)
	operator.Do("POST", acme+"/events", `{"type": "a", "payload": ["`+iban+`", "`+strings.Repeat("x", 100_000)+`"]}`).Want(202)
	erased := site.JSON[receiptJSON](operator.Do("POST", acme+"/events", markedEvent).Want(202)).ID

	worker := v.startWorker()
	testenv.Eventually(h.t, "an attempt at each delivery of the seven events", func() bool {
		return testenv.Value[int](h.t, h.db.Pool, "SELECT count(DISTINCT delivery_id) FROM attempts") == 7*4
	})
	worker.stop()
	operator.Do("DELETE", acme+"/events/"+erased+"/payload", "").Want(204)
	if found := operator.Get(acme + "/events?q=" + iban).Want(200).Body; strings.Count(found, `"type":"a"`) != 6 {
		h.t.Errorf("the search finds %.2000s", found)
	}
	operator.Do("POST", "/api/v1/broadcasts", markedEvent).Want(202) // with no worker, it keeps its payload
	h.reads = h.read(operator)
	web.stop()
}

// read returns what the API says of the first event's payload, and the texts of its attempts.
func (h *markedHistory) read(operator *site.Client) (texts []string) {
	event := h.repeats[acme+"/events"]
	texts = append(texts, fmt.Sprintf("%s", site.JSON[struct {
		ID, Type string
		Payload  json.RawMessage
	}](operator.Get(acme+"/events/"+event).Want(200))))
	for _, listed := range site.JSON[struct{ Data []struct{ ID string } }](operator.Get(acme + "/deliveries?event_id=" + event).Want(200)).Data {
		type attempt struct {
			URL, Error, Location string
			Prefix               string `json:"response_prefix"`
		}
		texts = append(texts, fmt.Sprint(site.JSON[struct{ Attempts []attempt }](operator.Get(acme + "/deliveries/" + listed.ID).Want(200)).Attempts[0]))
	}
	if len(texts) != 5 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(text, iban[:8]) }) {
		h.t.Fatalf("not all of these quote the payload, so the test would prove less: %q", texts)
	}
	return texts
}

// traces lists the spellings of the marker, and the plain digests of its requests, that a dump has.
func (h *markedHistory) traces() (found []string) {
	published, broadcast := sha256.Sum256([]byte("a\x00\x00"+markedPayload)), sha256.Sum256([]byte("a\x00"+markedPayload))
	spellings := []string{iban[:8], hex.EncodeToString([]byte(iban[:8])), hex.EncodeToString(published[:8]), hex.EncodeToString(broadcast[:8])}
	for shift := range 3 {
		spellings = append(spellings, base64.RawStdEncoding.EncodeToString([]byte(iban[shift:shift+12])))
	}
	for line := range strings.Lines(testenv.Dump(h.t, h.db)) {
		if i := slices.IndexFunc(spellings, func(s string) bool { return strings.Contains(line, s) }); i >= 0 {
			found = append(found, fmt.Sprintf("%s in %.300s", spellings[i], line))
		}
	}
	return found
}

func (h *markedHistory) wantSealedAndWhole(operator *site.Client) {
	if found := h.traces(); found != nil {
		h.t.Errorf("the dump holds:\n%s", strings.Join(found, "\n"))
	}
	if got := h.read(operator); !slices.Equal(got, h.reads) {
		h.t.Errorf("the API gives %q, and gave %q", got, h.reads)
	}
	for path, first := range h.repeats {
		if got := site.JSON[struct{ ID string }](operator.Do("POST", path, markedEvent, "Idempotency-Key", "once").Want(202)).ID; got != first {
			h.t.Errorf("a repeat at %s gives %s, want %s", path, got, first)
		}
		operator.Do("POST", path, `{"type": "a", "payload": {}}`, "Idempotency-Key", "once").Want(409)
	}
}

func TestADumpHoldsNothingOfAPayload(t *testing.T) {
	t.Parallel()
	h := newMarkedHistory(t)
	today := version{t, binary, h.settings}
	h.fill(today)
	h.wantSealedAndWhole(today.startWeb().operator)
}

func TestTheReleasesPayloadsAreSealedInTheBackgroundThroughAKill(t *testing.T) {
	released := release.All[len(release.All)-1].Binary(t)
	t.Parallel()
	h := newMarkedHistory(t)
	h.fill(version{t, released, h.settings})
	testenv.Exec(t, h.db.Pool, `INSERT INTO events (id, account_id, sequence, type, payload, created_at)
		SELECT 'evt_00' || lpad(n::text, 4, '0'), 'acme', -n, 'old', $1, now() FROM generate_series(1, 1200) n`, []byte(markedPayload))
	if found := h.traces(); len(found) < 1230 {
		t.Fatalf("the release's dump has only %d traces, so the search for them is too weak", len(found))
	}
	today := version{t, binary, h.settings}
	today.command("", "migrate")
	operator := today.startWeb().operator
	if got := h.read(operator); !slices.Equal(got, h.reads) {
		t.Errorf("before sealing, the API gives %q, and gave %q", got, h.reads)
	}

	// A locked row stops the worker in its second batch.
	lock := testenv.Session(t, h.db.Pool.Config().ConnString(), "BEGIN", "SELECT FROM events WHERE id = 'evt_000600' FOR UPDATE")
	worker := today.startWorker()
	testenv.Eventually(t, "the first batch", func() bool { return testenv.Value[int](t, h.db.Pool, "SELECT done FROM unsealed_events") > 0 })
	worker.kill()
	testenv.Exec(t, lock, "ROLLBACK")
	worker = today.startWorker()
	testenv.Eventually(t, "the rest, and the broadcast", func() bool {
		return testenv.Value[bool](t, h.db.Pool, "SELECT NOT EXISTS (SELECT FROM unsealed_events) AND NOT EXISTS (SELECT FROM actions WHERE ended_at IS NULL)")
	})
	h.wantSealedAndWhole(operator)
	for _, e := range rig.StoredEvents(t, rig.Open(t, h.db.Pool.Config().ConnString(), 1), "payload_bytes < 1000") {
		if e.Payload != markedPayload {
			t.Errorf("%s has %s", e.ID, e.Payload)
		}
	}
	wantNoFailureLogged(worker)
}
