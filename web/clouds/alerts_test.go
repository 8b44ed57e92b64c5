package clouds_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func queueGetsAlertsThatAPublicKeyVerifies(t *testing.T, at servers) {
	s, q := newScene(t, config.AWS{}), at.moto.queue(t, "on-call")
	onCall := s.add(request{Kind: "sqs", URL: q.url, AWS: at.moto.key, Alerts: true, Signature: "ed25519", Format: "standard"})
	gone := s.add(request{Kind: "sqs", URL: q.url + "-gone", AWS: at.moto.key})
	s.PublishPast(s.scope, gone.ID, "a", "1", 2*time.Hour, rig.Past{Status: 500, Ago: 2 * time.Hour})
	s.startWorker()
	for range 2 {
		s.send("a", "1", history.Failed)
	}
	s.Must(s.Jobs().Once(t.Context()))
	s.WaitIdle()

	got := q.take(1)[0]
	testenv.WantIn(t, "the alert", string(got.Body), `{"type":"endpoint.failing","timestamp":"`, gone.ID, "no such queue")
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(onCall.Secret, "whpk_"))
	signed, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(got.Header.Get("webhook-signature"), "v1a,"))
	if !ed25519.Verify(key, []byte(got.Header.Get("webhook-id")+"."+got.Header.Get("webhook-timestamp")+"."+string(got.Body)), signed) {
		t.Errorf("%s does not verify %v", onCall.Secret, got.Header)
	}
}
