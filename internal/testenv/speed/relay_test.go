//go:build linux

package speed_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// relayTo, in the environment, makes this program the relay, and names its receiver.
const relayTo = "SPEED_RELAY_TO"

// relayRate measures the limit: a process that takes the same publishes, signs and forwards them, and stores nothing.
func relayRate(b *testing.B, to *sink) float64 {
	relay := exec.Command(os.Args[0])
	relay.Env, relay.Stderr = []string{relayTo + "=" + to.URL}, os.Stderr
	out, err := relay.StdoutPipe()
	testenv.Must(b, cmp.Or(err, relay.Start()))
	defer func() { _, _ = relay.Process.Kill(), relay.Wait() }()
	address, err := bufio.NewReader(out).ReadString('\n')
	testenv.Must(b, err)
	s := &server{b: b, address: strings.TrimSpace(address)}
	return s.flood(to, [][]byte{s.request("/accounts/a0/events", fmt.Sprintf(`{"type": "t0", "payload": %s}`, payload))})
}

// runRelay has as many requests in flight as an endpoint has by default. Its
// backlog is held under 1,000, so that publishing does not starve the sending.
func runRelay(url string) {
	const inFlight = 32
	queue := make(chan message.Message, 1000)
	secret, transport := signature.NewSecret(), &http.Transport{MaxIdleConnsPerHost: inFlight}
	for range inFlight {
		go func() {
			for m := range queue {
				if err := forward(transport, url, secret, m); err != nil {
					log.Fatal(err)
				}
			}
		}()
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event struct {
			Type    string
			Payload json.RawMessage
		}
		body, err := io.ReadAll(r.Body)
		if err := cmp.Or(err, json.Unmarshal(body, &event)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		m := message.Message{EventID: id.Event.New(), EventType: event.Type, EventTime: time.Now(), Payload: event.Payload}
		queue <- m
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprintf(w, `{"id":%q}`, m.EventID)
	})))
}

func forward(transport *http.Transport, url, secret string, m message.Message) error {
	headers, signErr := m.Headers(secret, time.Now())
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(m.Payload))
	if err := cmp.Or(signErr, err); err != nil {
		return err
	}
	for _, h := range headers {
		request.Header.Set(h.Name, h.Value)
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}
