package listen

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
)

func TestForwarderSendsNothingStaleOrWithheldAndSaysWhatDiffers(t *testing.T) {
	got := make(chan string, 4)
	local := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got <- r.Header.Get("webhook-id") }))
	defer local.Close()
	var out strings.Builder
	f := Forwarder{To: local.URL, Secrets: []string{secret}, Out: &out, Notes: io.Discard}
	for _, e := range []feedEvent{
		{ID: "stale", StaleAt: new(time.Now())},
		{ID: "withheld", Masked: true, Withheld: true},
		{ID: "masked", Type: "a", Version: "2027-03-01", Masked: true, StaleAt: new(time.Now().Add(time.Hour))},
	} {
		f.forward(t.Context(), local.Client(), e)
	}
	if len(got) != 1 || <-got != "masked" {
		t.Errorf("it printed %s", &out)
	}
	testenv.WantIn(t, "the output", out.String(), "not sent: it has gone stale", "not sent: its payload is withheld", "a 2027-03-01  masked  200", "sensitive values masked")
}
