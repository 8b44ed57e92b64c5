package demo

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/cloud"
)

const (
	// usualAddress is tried first, so that the sample URLs stay the same from
	// one start to the next.
	usualAddress = "127.0.0.1:8909"
	pathPrefix   = "/sample"
	// maxRemembered bounds the tries map, which would otherwise grow as long as the demo runs.
	maxRemembered = 10_000
)

// receivers is one loopback server that stands in for the sample customer's.
type receivers struct {
	url    string
	server *http.Server

	mu    sync.Mutex
	tries map[string]int
}

func startReceivers(out io.Writer) (*receivers, error) {
	listener, err := listenOn(usualAddress)
	if err != nil {
		return nil, fmt.Errorf("listening for the sample receivers: %w", err)
	}
	mux := http.NewServeMux()
	rs := &receivers{
		url: "http://" + listener.Addr().String() + pathPrefix, tries: map[string]int{},
		server: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second},
	}
	for _, s := range scenarios {
		pattern := "POST " + pathPrefix + s.path
		if s.kind == cloud.SQS { // a message goes to the service's own address, and names its queue in the body
			pattern = "POST " + pathPrefix + "/{$}"
		}
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err == nil && s.path == healthyPath && !bytes.HasPrefix(body, []byte(samplePrefix)) {
				report(out, r, body)
			}
			s.serve(w, r, rs.count(s.path+r.Header.Get("webhook-id")))
		})
	}
	go rs.server.Serve(listener) //nolint:errcheck // it ends only when it is closed
	return rs, nil
}

// report prints an event that the user published, as it arrived.
func report(out io.Writer, r *http.Request, body []byte) {
	fmt.Fprintf(out, "The sample receiver got:\n  webhook-id: %s\n  webhook-timestamp: %s\n  webhook-signature: %s\n  %.2000s\n",
		r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"), r.Header.Get("webhook-signature"), body)
}

func (rs *receivers) count(key string) int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.tries) >= maxRemembered {
		clear(rs.tries)
	}
	rs.tries[key]++
	return rs.tries[key]
}

func isSampleURL(url, path string) bool {
	return strings.HasPrefix(url, "http://127.0.0.1:") && strings.HasSuffix(url, pathPrefix+path)
}
