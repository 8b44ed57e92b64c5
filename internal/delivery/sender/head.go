package sender

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxHeadBytes is curl's limit too. Only a few of the headers are kept in memory.
const maxHeadBytes = 300 << 10

const replyStart = "HTTP/"

var statusLine = regexp.MustCompile(`HTTP/(\d(?:\.\d)?)[ \t]+(\d{3})(?:\D|$)`)

// invalidReply says why what a receiver sent is not HTTP.
type invalidReply struct{ why string }

func (e *invalidReply) Error() string { return e.why }

func notHTTP(start []byte) error {
	line, _, _ := bytes.Cut(start, []byte("\n"))
	return &invalidReply{fmt.Sprintf("the response is not HTTP: it begins %q", bytes.TrimSpace(line))}
}

// head is what matters of a reply's status line and headers.
type head struct {
	status               int
	location, retryAfter string
	// resetAfter is Discord's X-RateLimit-Reset-After.
	resetAfter string
	length     string
	// encoded is true if there is a Transfer-Encoding, and chunked if it ends in chunks.
	encoded, chunked bool
	// last is true if the connection must not be used again.
	last bool
}

// headReader reads the lines before a body, up to maxHeadBytes in all.
type headReader struct {
	in   *bufio.Reader
	left int
}

// readHead reads up to the body of the final reply. After an earlier reply it skips to the
// status line, because a body is often longer than its Content-Length says.
func readHead(in *bufio.Reader, afterAnother bool) (head, error) {
	r := headReader{in, maxHeadBytes}
	if !afterAnother {
		if err := r.expectHTTP(); err != nil {
			return head{}, err
		}
	}
	for {
		line, err := r.line()
		if err != nil {
			return head{}, err
		}
		found := statusLine.FindSubmatch(line)
		if found == nil {
			if len(line) > 0 && !afterAnother {
				return head{}, notHTTP(line)
			}
			continue
		}
		h := head{last: string(found[1]) != "1.1"}
		h.status, _ = strconv.Atoi(string(found[2])) // they are digits
		switch err := r.headers(&h); {
		case h.status/100 == 1 && h.status != http.StatusSwitchingProtocols:
			if err != nil {
				return head{}, err
			}
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return head{status: h.status, location: h.location, retryAfter: h.retryAfter, resetAfter: h.resetAfter, length: "0", last: true}, nil
		default:
			return h, err
		}
	}
}

// expectHTTP does not wait for a whole line, which a binary banner may lack.
func (r *headReader) expectHTTP() error {
	for n := 1; n <= len(replyStart); {
		start, err := r.in.Peek(n)
		switch {
		case err != nil:
			return err
		case n == 1 && (start[0] == '\r' || start[0] == '\n') && r.left > 0:
			_, _ = r.in.Discard(1) // it is buffered
			r.left--
		case string(start) != replyStart[:n]:
			start, _ = r.in.Peek(r.in.Buffered())
			return notHTTP(start)
		default:
			n++
		}
	}
	return nil
}

// line returns a line without its end. Of one that is longer than the buffer, it keeps the start.
func (r *headReader) line() ([]byte, error) {
	line, more, err := r.in.ReadLine()
	r.left -= len(line) + len("\r\n")
	if more {
		line = bytes.Clone(line)
	}
	for more && err == nil && r.left >= 0 {
		var rest []byte
		rest, more, err = r.in.ReadLine()
		r.left -= len(rest)
	}
	if r.left < 0 {
		return nil, &invalidReply{fmt.Sprintf("the response's headers are past the limit of %d KiB", maxHeadBytes>>10)}
	}
	return line, err
}

func (r *headReader) headers(h *head) error {
	for {
		line, err := r.line()
		if err != nil || len(line) == 0 {
			return err
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		name, value = bytes.TrimRight(name, " \t"), bytes.TrimSpace(value)
		is := func(wanted string) bool { return len(name) == len(wanted) && strings.EqualFold(string(name), wanted) }
		switch {
		case is("content-length"):
			h.last = h.last || h.length != "" && h.length != string(value)
			h.length = string(value)
		case is("transfer-encoding"):
			h.encoded, h.chunked = true, h.chunked || bytes.HasSuffix(bytes.ToLower(value), []byte("chunked"))
		case is("connection"):
			h.last = h.last || bytes.Contains(bytes.ToLower(value), []byte("close"))
		case is("location") && h.location == "":
			h.location = string(value)
		case is("retry-after") && h.retryAfter == "":
			h.retryAfter = string(value)
		case is("x-ratelimit-reset-after"):
			h.resetAfter = string(value)
		}
	}
}

// tidy returns the reply as net/http wants it, with its body read from in.
func (h head) tidy(in *bufio.Reader) io.Reader {
	text := fmt.Appendf(make([]byte, 0, 64), "HTTP/1.1 %03d\r\n", h.status)
	header := func(name, value string) {
		if value != "" && httpguts.ValidHeaderFieldValue(value) {
			text = append(text, name+": "+value+"\r\n"...)
		}
	}
	header("Location", h.location)
	header("Retry-After", h.retryAfter)
	header("X-RateLimit-Reset-After", h.resetAfter)
	var body io.Reader
	switch length, err := strconv.ParseInt(h.length, 10, 64); {
	case h.status < http.StatusOK || h.status == http.StatusNoContent || h.status == http.StatusNotModified:
		// A body that is announced all the same may still be on its way.
		body, h.last = http.NoBody, h.last || h.status < http.StatusOK || h.encoded || length > 0
	case h.chunked:
		header("Transfer-Encoding", "chunked")
		body = &rechunker{from: httputil.NewChunkedReader(in)}
	case !h.encoded && err == nil && length >= 0:
		header("Content-Length", strconv.FormatInt(length, 10))
		body = io.LimitReader(in, length)
	default:
		body, h.last = in, true
	}
	if h.last {
		header("Connection", "close")
	}
	return io.MultiReader(bytes.NewReader(append(text, "\r\n"...)), body)
}

// rechunker writes a decoded body in chunks again. Decoding it is what finds its end.
type rechunker struct {
	from  io.Reader
	ready bytes.Buffer
	err   error
}

func (r *rechunker) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		if n, r.err = r.from.Read(p); n > 0 {
			fmt.Fprintf(&r.ready, "%x\r\n%s\r\n", n, p[:n])
		}
		if errors.Is(r.err, io.EOF) {
			r.ready.WriteString("0\r\n\r\n")
		}
	}
	return r.ready.Read(p)
}
