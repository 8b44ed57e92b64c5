package e2e_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/waybill-project/waybill/internal/testenv"
)

func TestListenVerifiesAndFailsAsToldWithoutAnySettings(t *testing.T) {
	const secret = "raw, with a comma in it"
	signer, _ := standardwebhooks.NewWebhookRaw([]byte(secret))
	flags := []string{"listen", "--port=0", "--fail-first=1", "--retry-after=2 min", "--stall=1ms"}
	for _, p := range []*process{
		start(t, []string{"WAYBILL_LISTEN_SECRET=" + secret, "PORT=unreadable"}, flags...),
		start(t, nil, append(flags, "--secret", secret, "--secret", "the secret before this one")...),
	} {
		url := p.await(&p.stderr, `(http://127\.0\.0\.1:\d+),`)[0]
		for _, want := range []string{"503 120", "200 "} {
			now := time.Now()
			signature, _ := signer.Sign("evt_1", now, []byte("{}"))
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("{}"))
			request.Header = http.Header{"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature}}
			response, err := http.DefaultClient.Do(request)
			testenv.Must(t, err)
			response.Body.Close()
			if got := strconv.Itoa(response.StatusCode) + " " + response.Header.Get("Retry-After"); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		p.await(&p.stdout, "signature verified; try 2")
	}
}

func TestListenSaysWhenItDoesNotVerify(t *testing.T) {
	p := start(t, []string{"WAYBILL_LISTEN_SECRET="}, "listen", "--port=0")
	p.await(&p.stderr, "Signatures are not verified")
}

func TestListenNamesTheFlagAtFaultAndNeverTheSecret(t *testing.T) {
	for _, flag := range []string{"--status=99", "--stall=soon", "--retry-after=5", "--secret=whsec_hunter2", "--secret="} {
		p := start(t, nil, "listen", "--port=0", flag)
		name, _, _ := strings.Cut(flag, "=")
		if code, said := p.wait(), p.stderr.String(); code != 1 || !strings.Contains(said, name) || strings.Contains(said, "hunter2") {
			t.Errorf("%s: exited with %d, and said %s", flag, code, said)
		}
	}
}
