package admit

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/fair"
)

// stepBytes is how much a client must send or read within each StallTimeout.
const stepBytes = 32 << 10

// Exchange is one request and its reply. It is the request's ResponseWriter, and
// holds its part of the budgets until End.
type Exchange struct {
	http.ResponseWriter
	gate *Gate

	who         Caller
	body, reply fair.Grant
	// expected is the weight of the route's Size.
	expected int
	// bodyEnded is true once the body has been read from the socket. net/http then
	// watches for a disconnect, and a read deadline would cancel the request.
	bodyEnded bool
	guard     guard
}

// Begin wraps a request's writer. The caller must call End.
func (g *Gate) Begin(w http.ResponseWriter) *Exchange { return &Exchange{ResponseWriter: w, gate: g} }

// End gives back all that the request holds.
func (e *Exchange) End() {
	e.body.Release()
	e.reply.Release()
}

// From returns the Exchange that w is or wraps. It panics if there is none.
func From(w http.ResponseWriter) *Exchange {
	for {
		if e, ok := w.(*Exchange); ok {
			return e
		}
		w = w.(interface{ Unwrap() http.ResponseWriter }).Unwrap()
	}
}

// Admit waits for the turn of any request but a publish. Unless limit is NoBody, it
// reads the body into memory, and leaves it in r for the handler.
func (e *Exchange) Admit(r *http.Request, who Caller, size Size, limit BodyLimit) (err error) {
	if err := e.gate.checkRate(who); err != nil {
		return e.refuse(r, err)
	}
	var body []byte
	if limit != NoBody && r.ContentLength != 0 {
		if body, err = e.upload(r, who, limit); err != nil {
			return e.refuse(r, err)
		}
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	e.who, e.expected = who, size.bytes(e.gate.config.MaxPayloadBytes)
	if e.reply, err = take(r.Context(), e.gate.replies, who, e.expected+parsedPerByte*len(body)); err != nil {
		return err
	}
	return e.checkAfterWaiting()
}

func (e *Exchange) upload(r *http.Request, who Caller, limit BodyLimit) ([]byte, error) {
	if r.ContentLength > 0 && r.ContentLength <= freeBytes && r.Header.Get("Content-Encoding") == "" {
		return e.readBody(r, limit)
	}
	return e.takeAndRead(r, e.gate.uploads, who, limit)
}

// AdmitPublish waits for the turn of a publish to an account, and returns its body.
func (e *Exchange) AdmitPublish(r *http.Request, account string, limit BodyLimit) ([]byte, error) {
	body, err := e.takeAndRead(r, e.gate.publishes, Caller{account: account, share: account}, limit)
	if err != nil {
		return nil, e.refuse(r, err)
	}
	return body, e.checkAfterWaiting()
}

// refuse has the connection closed if a body is unread. To keep it open, net/http
// would wait for that body before it sent the refusal.
func (e *Exchange) refuse(r *http.Request, err error) error {
	if r.ContentLength != 0 && !e.bodyEnded {
		e.Header().Set("Connection", "close")
	}
	return err
}

// WriteHeader sets a deadline, for a reply that has no body.
func (e *Exchange) WriteHeader(status int) {
	e.renewWriteDeadline()
	e.ResponseWriter.WriteHeader(status)
}

// Write renews the deadline at each step, so a reply may take any time while it moves.
func (e *Exchange) Write(p []byte) (written int, err error) {
	// The body's parsed form is garbage by now, and the reply's real size is known.
	e.reply.Resize(max(e.expected, 2*len(p)))
	for step := range slices.Chunk(p, stepBytes) {
		if err := e.checkBeforeWriting(len(step)); err != nil {
			return written, err
		}
		e.renewWriteDeadline()
		n, err := e.ResponseWriter.Write(step)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (e *Exchange) renewWriteDeadline() {
	_ = http.NewResponseController(e.ResponseWriter).SetWriteDeadline(e.stallDeadline()) // if it fails, so does the write
}

func (e *Exchange) stallDeadline() time.Time { return time.Now().Add(e.gate.config.StallTimeout) }

// Unwrap is for http.ResponseController.
func (e *Exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }
