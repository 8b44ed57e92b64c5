package admit_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/web"
	"github.com/waybill-project/waybill/web/admit"
	"github.com/waybill-project/waybill/web/problem"
)

const mib = 1 << 20

var (
	limit = admit.BodyLimit{Bytes: mib, Refusal: fault.TooLarge("body", "is too large")}
	page  = bytes.Repeat([]byte("x"), 3*mib)
)

// routes serves, for the account in the path, a publish, a call that echoes the
// size of its body, and a long page.
func routes(gate *admit.Gate) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := gate.Begin(w)
		defer e.End()
		if err := answer(e, r); err != nil {
			e.WriteHeader(problem.From(r.Context(), slog.New(slog.DiscardHandler), err).Status)
		}
	})
}

func answer(e *admit.Exchange, r *http.Request) error {
	route, account, _ := strings.Cut(r.URL.Path[1:], "/")
	switch route {
	case "publish":
		body, err := e.AdmitPublish(r, account, limit)
		if err != nil {
			return err
		}
		fmt.Fprint(e, len(body))
	case "call":
		if err := e.Admit(r, admit.Customer(account), admit.Small, limit); err != nil {
			return err
		}
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(e, n)
	default:
		if err := e.Admit(r, admit.Customer(account), admit.Page, admit.NoBody); err != nil {
			return err
		}
		_, _ = e.Write(page)
	}
	return nil
}

type scene struct {
	*admit.Gate
	t      *testing.T
	server *httptest.Server
}

func newScene(t *testing.T, stall time.Duration) scene {
	t.Parallel()
	s := scene{admit.New(admit.Config{MaxPayloadBytes: mib, StallTimeout: stall}), t, httptest.NewUnstartedServer(nil)}
	s.server.Config = web.NewServer(routes(s.Gate), slog.New(slog.DiscardHandler))
	s.server.Start()
	t.Cleanup(s.server.Close)
	return s
}

// begin sends the head of a request, and neither sends its body nor reads its reply.
func (s scene) begin(path string, bodyBytes int) net.Conn {
	conn := testenv.Dial(s.t, s.server.Listener.Addr().String())
	sendHead(conn, path, bodyBytes)
	return conn
}

func sendHead(conn net.Conn, path string, bodyBytes int) {
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", path, bodyBytes)
}

func readReply(t *testing.T, from io.Reader) (status int, body string, err error) {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(from), nil)
	testenv.Must(t, err)
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(content), err
}

// finish sends a request's body, and expects it to succeed.
func (s scene) finish(conn net.Conn, bodyBytes int) {
	s.t.Helper()
	_, _ = conn.Write(page[:bodyBytes])
	if status, _, err := readReply(s.t, conn); status != http.StatusOK || err != nil {
		s.t.Errorf("got %d, %v", status, err)
	}
}

func (s scene) awaitUsage(account string, held, waiting int) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprintf("%s to hold %d bytes with %d waiting", account, held, waiting), func() bool {
		h, w := s.Usage(admit.Customer(account))
		return h == held && w == waiting
	})
}

func TestOneAccountHoldsHalfOfABudgetAndItsOtherRequestsWaitAndSucceed(t *testing.T) {
	for route, c := range map[string]struct{ bodyBytes, weight, share int }{
		"publish": {mib, mib + 32<<10, 16 * mib},
		"call":    {mib, mib + 32<<10, 8 * mib},
		"page":    {0, 7 * mib, 32 * mib},
	} {
		t.Run(route, func(t *testing.T) {
			const requests = 20
			s, admitted := newScene(t, time.Hour), c.share/c.weight
			var conns []net.Conn
			for i := 1; i <= requests; i++ {
				conns = append(conns, s.begin("/"+route+"/busy", c.bodyBytes))
				s.awaitUsage("busy", min(i, admitted)*c.weight, max(i-admitted, 0))
			}
			s.finish(s.begin("/"+route+"/quiet", c.bodyBytes), c.bodyBytes)
			for _, conn := range conns {
				s.finish(conn, c.bodyBytes)
			}
			s.awaitUsage("busy", 0, 0)
		})
	}
}

func TestSmallCallPassesItsAccountsStalledUploads(t *testing.T) {
	s := newScene(t, time.Hour)
	for range 8 {
		s.begin("/call/busy", mib)
	}
	s.awaitUsage("busy", 7*(mib+32<<10), 1)
	s.finish(s.begin("/call/busy", 100), 100)
}

func TestReaderThatStallsIsCutOffAndItsBytesAreFreed(t *testing.T) {
	s := newScene(t, 50*time.Millisecond)
	conn := s.begin("/page/acme", 0)
	reply := bufio.NewReader(conn)
	if _, err := reply.Peek(1); err != nil {
		t.Fatal(err)
	}
	s.awaitUsage("acme", 0, 0)
	if _, body, err := readReply(t, reply); err == nil {
		t.Errorf("the reply of %d bytes looks whole", len(body))
	}
}

func TestUploadThatStallsGets408AndItsBytesAreFreed(t *testing.T) {
	s := newScene(t, 50*time.Millisecond)
	for _, path := range []string{"/publish/acme", "/call/acme"} {
		for _, size := range []int{10, mib} {
			if status, _, _ := readReply(t, s.begin(path, size)); status != http.StatusRequestTimeout {
				t.Errorf("%s of %d bytes got %d", path, size, status)
			}
		}
	}
	s.awaitUsage("acme", 0, 0)
}

func TestBodyOfUnknownLengthIsReadUpToTheLimit(t *testing.T) {
	s := newScene(t, time.Hour)
	for size, want := range map[int]string{1: "200 1", mib: "200 1048576", mib + 1: "413 "} {
		reply, err := s.server.Client().Post(s.server.URL+"/publish/acme", "", io.MultiReader(bytes.NewReader(page[:size])))
		testenv.Must(t, err)
		body, _ := io.ReadAll(reply.Body)
		if reply.Body.Close(); fmt.Sprint(reply.StatusCode, " ", string(body)) != want {
			t.Errorf("%d bytes got %d %s", size, reply.StatusCode, body)
		}
	}
}
