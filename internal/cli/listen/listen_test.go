package listen

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

const (
	secret    = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	rawSecret = "an old sender's secret"
	payload   = `{"id": 12345678901234567890, "name": "Zoë 東京 😀"}`
)

type laptop struct {
	t        *testing.T
	receiver *Receiver
	server   *httptest.Server
	out      strings.Builder
}

func start(t *testing.T, options Options) *laptop {
	l := &laptop{t: t}
	l.receiver = New(options, &l.out)
	l.server = httptest.NewServer(l.receiver)
	t.Cleanup(l.server.Close)
	return l
}

func (l *laptop) printed() string {
	l.receiver.mu.Lock()
	defer l.receiver.mu.Unlock()
	return l.out.String()
}

type reply struct {
	status           int
	text, retryAfter string
}

func (l *laptop) post(header http.Header, body string) reply {
	l.t.Helper()
	request, _ := http.NewRequestWithContext(l.t.Context(), http.MethodPost, l.server.URL+"/hook?a=1", strings.NewReader(body))
	request.Header = header
	response, err := l.server.Client().Do(request)
	testenv.Must(l.t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, string(text), response.Header.Get("Retry-After")}
}

// signed has the Standard Webhooks library sign payload with each secret.
func signed(t *testing.T, id string, age time.Duration, secrets ...string) http.Header {
	t.Helper()
	at, signatures := time.Now().Add(-age), []string{"v1a,b3RoZXI="}
	for _, secret := range secrets {
		signer, err := standardwebhooks.NewWebhookRaw([]byte(secret))
		if strings.HasPrefix(secret, "whsec_") {
			signer, err = standardwebhooks.NewWebhook(secret)
		}
		testenv.Must(t, err)
		value, err := signer.Sign(id, at, []byte(payload))
		testenv.Must(t, err)
		signatures = append(signatures, value)
	}
	return http.Header{
		"Webhook-Id": {id}, "Webhook-Event-Type": {"invoice.paid"},
		"Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {strings.Join(signatures, " ")},
	}
}

func TestAnyOfTheSecretsVerifiesAnyOfTheSignatures(t *testing.T) {
	l := start(t, Options{Secrets: []string{secret, rawSecret}})
	for i, secrets := range [][]string{{secret}, {rawSecret}, {signature.NewSecret(), secret}} {
		id := "evt_" + strconv.Itoa(i)
		got := l.post(signed(t, id, 3*time.Minute, secrets...), payload)
		if want := "200  POST /hook?a=1  invoice.paid  " + id + "\n  signature verified\n  | " + payload + "\n"; got.status != 200 || !strings.Contains(l.printed(), want) {
			t.Errorf("got %v, and printed %s", got, l.printed())
		}
	}
}

func TestARefusalSaysWhyAndIsNotATry(t *testing.T) {
	l := start(t, Options{Secrets: []string{secret}, FailFirst: 1})
	with := func(name, value string) http.Header {
		header := signed(t, "evt_1", 0, secret)
		header.Set(name, value)
		return header
	}
	for _, c := range []struct {
		header     http.Header
		body, want string
	}{
		{signed(t, "evt_1", 0, rawSecret), "", "the secret is not this endpoint's"},
		{signed(t, "evt_1", 0, secret), payload + "\n", "the body was changed"},
		{signed(t, "evt_1", 6*time.Minute, secret), "", "old, and the limit is 5m0s"},
		{signed(t, "evt_1", -7*time.Minute, secret), "", "ahead"},
		{with("webhook-id", ""), "", "webhook-id header is missing"},
		{with("webhook-signature", ""), "", "webhook-signature header is missing"},
		{with("webhook-timestamp", "noon"), "", "not a Unix time"},
	} {
		if got := l.post(c.header, cmp.Or(c.body, payload)); got.status != 401 || !strings.Contains(got.text, c.want) || !strings.Contains(l.printed(), "refused: "+got.text) {
			t.Errorf("got %v, want %s", got, c.want)
		}
	}
	if got := l.post(signed(t, "evt_1", 0, secret), payload); got.status != 503 {
		t.Errorf("the first real try got %v", got)
	}
}

func TestEachIDFailsAsToldAndIsADuplicateOnceAccepted(t *testing.T) {
	for _, c := range []struct {
		options    Options
		want       []int
		duplicates int
	}{
		{Options{}, []int{200, 200, 200, 200}, 2},
		{Options{Status: 410}, []int{410, 410, 410, 410}, 0},
		{Options{FailFirst: 2}, []int{503, 503, 200, 503}, 0},
		{Options{FailFirst: 1, Status: 429}, []int{429, 200, 200, 429}, 1},
		{Options{FailFirst: 1, Status: 204}, []int{503, 204, 204, 503}, 1},
	} {
		c.options.RetryAfter = 1500 * time.Millisecond
		l := start(t, c.options)
		var statuses []int
		for _, id := range []string{"a", "a", "a", "b"} {
			got := l.post(signed(t, id, 0), payload)
			if statuses = append(statuses, got.status); (got.retryAfter == "2") == success(got.status) {
				t.Errorf("%+v: got %v", c.options, got)
			}
		}
		if out := l.printed(); !slices.Equal(statuses, c.want) || strings.Count(out, "duplicate") != c.duplicates || strings.Count(out, "not verified") != 4 {
			t.Errorf("%+v: got %v, and printed %s", c.options, statuses, out)
		}
	}
}

func TestStalledWebhooksArePrintedAtOnceAndEndWithTheirSenders(t *testing.T) {
	l := start(t, Options{Stall: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	results := make(chan error, 2*maxReading)
	for range cap(results) {
		go func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, l.server.URL, strings.NewReader(payload))
			response, err := l.server.Client().Do(request)
			if err == nil {
				response.Body.Close()
			}
			results <- err
		}()
	}
	testenv.Eventually(t, "every webhook to be printed", func() bool { return strings.Count(l.printed(), "stalling for 1h") == cap(results) })
	cancel()
	for range cap(results) {
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func TestNothingSentCanControlTheTerminal(t *testing.T) {
	l := start(t, Options{})
	l.post(http.Header{"Webhook-Id": {"a\u009bb"}, "Webhook-Event-Type": {"c\xffd"}}, "\x1b[2J\r\a\x00\u202e\x7f\"é\"\nnext")
	testenv.WantIn(t, "the output", l.printed(), `c\xffd  a\u009bb`+"\n")
	testenv.WantIn(t, "the output", l.printed(), `  | \x1b[2J\r\a\x00\u202e\x7f"é"`+"\n  | next\n")
}

func TestBodiesOutputAndRememberedIDsAreBounded(t *testing.T) {
	l := start(t, Options{})
	if got := l.post(http.Header{}, strings.Repeat("a", maxBodyBytes+1)); got.status != 413 || len(l.printed()) > 2*maxPrintedBytes {
		t.Errorf("got %v, and printed %d bytes", got, len(l.printed()))
	}
	rc := New(Options{}, io.Discard)
	for i := range 2 * maxIDs {
		rc.count(strconv.Itoa(i))
	}
	if _, before := rc.count(strconv.Itoa(maxIDs)); rc.seen.Len() != maxIDs || !before.accepted {
		t.Errorf("%d ids are kept, and the oldest has %+v", rc.seen.Len(), before)
	}
}

func TestPublicKeyVerifiesV1a(t *testing.T) {
	key, err := signature.ParseSecret(signature.Ed25519.New())
	testenv.Must(t, err)
	l, header := start(t, Options{Secrets: []string{signature.PublicKey(key)}}), signed(t, "evt_1", 0, secret)
	if got := l.post(header, payload); got.status != 401 {
		t.Errorf("without its signature it got %v", got)
	}
	seconds, _ := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64)
	v1a, err := signature.Sign(key, "evt_1", time.Unix(seconds, 0), []byte(payload))
	testenv.Must(t, err)
	header.Add("Webhook-Signature", v1a)
	if got := l.post(header, payload); got.status != 200 {
		t.Errorf("with it it got %v", got)
	}
}
