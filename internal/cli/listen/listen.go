// Package listen is for trying webhooks out. A Receiver verifies and prints each one,
// and fails or stalls when told to. A Forwarder posts an account's feed to a local server.
package listen

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

const (
	// maxBodyBytes leaves room for an operator who raised the payload limit.
	maxBodyBytes = 16 << 20
	maxReading   = 8
	maxIDs       = 10_000
)

// Options say how to answer. The zero value verifies nothing, and answers 200.
type Options struct {
	// Secrets have passed signature.ParseSecret or ParsePublicKey. Any one of them may have signed.
	Secrets []string
	// Status answers every webhook. With FailFirst, a status outside 2xx answers
	// only the tries that fail, and later ones get 200.
	Status int
	// FailFirst is how many tries of each webhook-id fail, with 503 by default.
	FailFirst int
	Stall     time.Duration
	// RetryAfter, if positive, goes with each failure that was asked for.
	RetryAfter time.Duration
}

// Receiver is an http.Handler that takes webhooks on any path.
type Receiver struct {
	options Options
	// reading bounds the bodies that are in memory at once.
	reading chan struct{}

	mu   sync.Mutex
	out  io.Writer
	seen *lru.Cache[idHash, history]
}

// idHash gives ids of any length one size.
type idHash = [sha256.Size]byte

type history struct {
	tries    int
	accepted bool
}

// New returns a receiver that prints to out.
func New(options Options, out io.Writer) *Receiver {
	seen, _ := lru.New[idHash, history](maxIDs) // it fails only for a size of zero
	return &Receiver{options: options, out: out, reading: make(chan struct{}, maxReading), seen: seen}
}

func (rc *Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "waybill listen is running; webhooks come as POST", http.StatusMethodNotAllowed)
		return
	}
	status, refusal := rc.receive(w, r)
	if refusal != nil {
		http.Error(w, refusal.Error(), status)
		return
	}
	select {
	case <-time.After(rc.options.Stall):
	case <-r.Context().Done():
		// Returning would answer 200.
		panic(http.ErrAbortHandler)
	}
	if !success(status) && rc.options.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((rc.options.RetryAfter+time.Second-1)/time.Second)))
	}
	w.WriteHeader(status)
}

// receive reads, verifies and prints a webhook. It returns before any stall, so
// that a stalled request holds no body in memory.
func (rc *Receiver) receive(w http.ResponseWriter, r *http.Request) (status int, refusal error) {
	rc.reading <- struct{}{}
	defer func() { <-rc.reading }()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	note := "signature not verified: no secret was given"
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status, refusal = http.StatusRequestEntityTooLarge, fmt.Errorf("the body is past the limit of %d MiB", maxBodyBytes>>20)
	} else if err != nil {
		status, refusal = http.StatusBadRequest, fmt.Errorf("the body did not arrive whole: %w", err)
	} else if len(rc.options.Secrets) > 0 {
		note, status, refusal = "signature verified", http.StatusUnauthorized, verify(rc.options.Secrets, r.Header, body, time.Now())
	}

	rc.mu.Lock()
	defer rc.mu.Unlock()
	if refusal != nil {
		note = "refused: " + refusal.Error()
	} else {
		var before history
		if status, before = rc.count(r.Header.Get("webhook-id")); before.accepted {
			note += "; duplicate: this webhook-id was accepted before"
		} else if before.tries > 0 {
			note += fmt.Sprintf("; try %d", before.tries+1)
		}
		if rc.options.Stall > 0 {
			note += "; stalling for " + rc.options.Stall.String()
		}
	}
	report(rc.out, r, status, note, body)
	return status, refusal
}

// count records one more try of an id, and picks the status that answers it.
func (rc *Receiver) count(id string) (status int, before history) {
	key := sha256.Sum256([]byte(id))
	before, _ = rc.seen.Get(key)
	status = cmp.Or(rc.options.Status, http.StatusOK)
	switch failing := before.tries < rc.options.FailFirst; {
	case failing && success(status):
		status = http.StatusServiceUnavailable
	case !failing && rc.options.FailFirst > 0 && !success(status):
		status = http.StatusOK
	}
	// Requests without an id are not copies of one another.
	rc.seen.Add(key, history{before.tries + 1, id != "" && (before.accepted || success(status))})
	return status, before
}

func success(status int) bool { return attempt.Outcome{Status: new(int32(status))}.Succeeded() }
