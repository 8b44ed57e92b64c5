package endpoint_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

func TestEd25519KeyIsRefusedAsASecretAndAStoredOneGoesOnSigning(t *testing.T) {
	t.Parallel()
	const key = "whsk_c2FtcGxlIGtleSwgbm90IGEgcmVhbCBvbmUgYXQgYWxs"
	r, to, ctx := rig.New(t), rig.NewReceiver(t), t.Context()
	acme := r.Account("acme")
	e := r.Endpoint(acme, to.URL)
	for _, typed := range []string{key, " WHSK" + key[4:], "whpk" + key[4:]} {
		_, _, made := r.Endpoints.Create(ctx, acme, endpoint.Fields{URL: &to.URL, Secret: &typed}, "")
		_, asText := r.Endpoints.Update(ctx, acme, e.ID, endpoint.Fields{Secret: &typed, Legacy: &message.Legacy{Header: "X-Sig", Key: message.TextKey}})
		_, rotated := r.Endpoints.Rotate(ctx, acme, e.ID, typed, 0)
		for _, err := range []error{made, asText, rotated} {
			if !fault.Is(err, fault.KindInvalid) || !strings.Contains(err.Error(), "ed25519") {
				t.Errorf("%s got %v", typed, err)
			}
		}
	}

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
}
