package sender

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

const (
	maxBodyBytes = 64 << 10
	// Draining
	// only saves a connection, so it gets less time than a prefix that a
	// customer asked to see, or that may hold a refusal.
	drainWait   = 100 * time.Millisecond
	captureWait = time.Second
)

// readReply fills in what the reply says. Calling abort ends a read of its body.
func readReply(o *attempt.Outcome, reply *http.Response, r Request, abort context.CancelFunc) {
	status := reply.StatusCode
	if status < 100 || status > 599 {
		o.FailureKind = new(attempt.InvalidResponse)
		o.Error = new(errorText(fmt.Errorf("HTTP status %03d is outside 100 to 599", status), r))
		return
	}
	o.Status = new(int32(status))
	if location := reply.Header.Get("Location"); location != "" && status/100 == 3 {
		o.Location = new(storable(r.mask(netpolicy.Mask(location)), netpolicy.MaxURLBytes))
	}
	readRetryAfter := func(status int) {
		if wait, ok := r.Format.RetryAfter(status, reply.Header, time.Now()); ok {
			o.RetryAfter = new(wait)
		}
	}
	readRetryAfter(status)

	// The body of a 101 is the bare connection, where abort would not end a read.
	if status == http.StatusSwitchingProtocols {
		return
	}
	if r.Kind.IsCloud() {
		o.Refusal = r.Kind.Refusal(status, readBody(reply, cloud.RefusalBytes, abort))
		return
	}
	if reply.ContentLength == 0 {
		return
	}
	if n := r.Format.RefusalBytes(); n > 0 && o.Succeeded() {
		o.Refusal = r.Format.Refusal(readBody(reply, n, abort))
		if transform.Throttled(o.Refusal) {
			readRetryAfter(http.StatusTooManyRequests)
		}
		return
	}
	keep := min(r.CaptureBytes, attempt.MaxPrefixBytes)
	if o.Succeeded() || keep <= 0 {
		readBody(reply, 0, abort)
		return
	}
	// An error page often repeats the request. Reading past the limit lets a secret
	// that straddles it be masked.
	if body := readBody(reply, keep+3*len(r.URL)+len(strings.Join(r.secrets(), "")), abort); body != nil {
		masked := r.mask(string(body))
		o.ResponsePrefix = []byte(masked[:min(len(masked), keep)])
	}
}

// readBody returns up to keep bytes, and reads on a little so that the
// connection can be used again. Errors do not matter: the status stands.
func readBody(reply *http.Response, keep int, abort context.CancelFunc) []byte {
	var prefix []byte
	if keep > 0 {
		timeout := time.AfterFunc(captureWait, abort)
		buf := make([]byte, keep)
		if n, _ := io.ReadFull(reply.Body, buf); n > 0 {
			prefix = buf[:n]
		}
		timeout.Stop()
	}
	if reply.ContentLength <= maxBodyBytes {
		timeout := time.AfterFunc(drainWait, abort)
		_, _ = io.CopyN(io.Discard, reply.Body, int64(maxBodyBytes-len(prefix)))
		timeout.Stop()
	}
	return prefix
}
