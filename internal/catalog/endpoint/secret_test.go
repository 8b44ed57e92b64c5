package endpoint_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

func TestWhskSecretOfAnEarlierReleaseSignsWithHMACUntilItIsRotatedTo(t *testing.T) {
	t.Parallel()
	const key = "whsk_c2FtcGxlIGtleSwgbm90IGEgcmVhbCBvbmUsIGV2ZXI=" // it would do as a private key
	r, to, ctx := rig.New(t), rig.NewReceiver(t), t.Context()
	acme := r.Account("acme")
	e := r.Endpoint(acme, to.URL)
	r.Exec("UPDATE endpoints SET secret_sealed = $1", r.Box.Seal(e.ID, key))
	_, err := r.Endpoints.Update(ctx, acme, e.ID, endpoint.Fields{Secret: new(key), Description: new("Saved whole again")})
	r.Must(err)
	r.StartWorker()
	r.PublishOne(acme)
	got := to.Wait(1)[0]
	signed := got.Header.Get("Webhook-Id") + "." + got.Header.Get("Webhook-Timestamp") + "."
	if want := "v1," + base64.StdEncoding.EncodeToString(signature.Digest([]byte(key), []byte(signed), got.Body)); got.Header.Get("Webhook-Signature") != want {
		t.Errorf("it is signed %s, want %s", got.Header.Get("Webhook-Signature"), want)
	}
	if shown, err := r.Endpoints.Reveal(ctx, acme, e.ID); shown != key {
		t.Errorf("it is revealed as %q, %v", shown, err)
	}

	public, err := r.Endpoints.Rotate(ctx, acme, e.ID, key, time.Hour)
	r.Must(err)
	r.PublishOne(acme)
	if got := to.Wait(2)[1].Header.Get("Webhook-Signature"); !strings.HasPrefix(public, "whpk_") || !strings.HasPrefix(got, "v1a,") || !strings.Contains(got, " v1,") {
		t.Errorf("after the rotation to %s it is signed %s", public, got)
	}
}
