package e2e_test

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestListenForwardsEveryEventThroughARestartOfEitherEnd(t *testing.T) {
	t.Parallel()
	settings := external(testenv.DatabaseURL(t), testenv.RedisURL(t))
	web, other := start(t, settings, "web"), start(t, settings, "web")
	from, operator := web.url(), site.NewClient(t, other.url()).WithKey(rig.APIKey)
	operator.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	key := site.JSON[struct{ Key string }](operator.Do("POST", acme+"/keys", `{"name": "Laptop"}`).Want(201)).Key
	publish := func(eventType, payload string) {
		operator.Do("POST", acme+"/events", `{"type": "`+eventType+`", "payload": `+payload+`}`).Want(202)
	}
	publish("invoice.old", "0")

	// The laptop's server is behind a door that can be closed.
	laptop := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no \x1b[2Jsuch order", http.StatusInternalServerError)
	}, rig.Status(204))
	target, _ := url.Parse(laptop.URL)
	open := func(address string) net.Listener {
		listener, err := net.Listen("tcp", address)
		testenv.Must(t, err)
		go http.Serve(listener, httputil.NewSingleHostReverseProxy(target)) //nolint:errcheck // it ends when it is closed
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	opened := open("127.0.0.1:0")
	door := opened.Addr().String()
	listen := start(t, []string{"WAYBILL_LISTEN_KEY=" + key}, "listen", "--from", from+"/a/acme/", "--account=acme", "--forward-to", door+"/hooks", "--event-types", "Invoice.*")
	secret := listen.await(&listen.stderr, `(whsec_\S+)`)[0]

	payloads := []string{`{"z":1,  "a":12345678901234567890}`, `"` + strings.Repeat("é", 500_000) + `"`}
	publish("order.created", "0")
	publish("invoice.paid", payloads[0]+`, "webhook_id": "msg_own"`)
	listen.await(&listen.stdout, `invoice.paid  msg_own  500  in .*\n  \| no \\x1b\[2Jsuch order`)

	web.stop() // a waiting poll must not hold this up
	listen.await(&listen.stderr, "Lost the feed")
	for n := range 100 {
		payloads = append(payloads, strconv.Itoa(n))
	}
	for _, payload := range payloads[1:] {
		publish("invoice.paid", payload)
	}
	opened.Close()
	start(t, append(settings, "PORT="+from[strings.LastIndex(from, ":")+1:]), "web").url()
	listen.await(&listen.stderr, "Nothing answers at")
	open(door)
	laptop.Wait(len(payloads))
	listen.stop()
	for i, got := range laptop.Requests() {
		if site.WantSigned(t, got, secret, payloads[i]); got.URI != "/hooks" {
			t.Errorf("it went to %s", got.URI)
		}
		if id := got.Header.Get("webhook-id"); i == 0 && id != "msg_own" || i > 0 && !strings.HasPrefix(id, "evt_") {
			t.Errorf("request %d has the webhook-id %q", i, id)
		}
	}

	for cause, flags := range map[string][]string{
		"answered 401":             {"--from", from, "--account=acme", "--key=hunter2", "--forward-to", door},
		"answered 404":             {"--from", from, "--account=other", "--key", key, "--forward-to", door},
		"connection refused":       {"--from", "http://" + receiver.Refusing(t), "--account=acme", "--key", key, "--forward-to", door},
		"--forward-to needs a URL": {"--from", from, "--account=acme", "--key", key},
		"WAYBILL_LISTEN_KEY":       {"--from", from, "--account=acme", "--forward-to", door},
	} {
		p := start(t, nil, append([]string{"listen"}, flags...)...)
		if code, said := p.wait(), p.stderr.String(); code != 1 || !strings.Contains(said, cause) || strings.Contains(said, key) {
			t.Errorf("want %q; it exited with %d, and said %s", cause, code, said)
		}
	}
}
