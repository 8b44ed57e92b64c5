package signature_test

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

func encoded(keyBytes int) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, keyBytes))
}

func TestSignatureMatchesTheStandardsCheckValue(t *testing.T) {
	got, err := signature.Sign("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek",
		time.Unix(1614265330, 999_999_999), []byte(`{"test": 2432232314}`))
	if want := "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestOfficialLibraryVerifiesBothKindsOfSecret(t *testing.T) {
	const raw = "a secret from an earlier sender"
	made := signature.NewSecret()
	for secret, forLibrary := range map[string]string{made: made, raw: base64.StdEncoding.EncodeToString([]byte(raw))} {
		verifier, err := standardwebhooks.NewWebhook(forLibrary)
		if err != nil {
			t.Fatal(err)
		}
		id, now, body := "evt_"+strings.Repeat("long", 30), time.Now(), []byte(`{"name": "Zoë"}`)
		signed, err := signature.Sign(secret, id, now, body)
		if err != nil {
			t.Fatal(err)
		}
		header := http.Header{
			"Webhook-Id":        {id},
			"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)},
			"Webhook-Signature": {signed},
		}
		if err := verifier.Verify(body, header); err != nil {
			t.Errorf("%q: %v", secret, err)
		}
		if verifier.Verify([]byte(`{"name": "Zoe"}`), header) == nil {
			t.Errorf("%q: a changed body verified", secret)
		}
	}
}

func TestNewSecretsDifferAndHold32Bytes(t *testing.T) {
	secret := signature.NewSecret()
	if len(secret) != len(encoded(32)) || !strings.HasPrefix(secret, "whsec_") || secret == signature.NewSecret() {
		t.Errorf("got %q", secret)
	}
}

func TestUsableSecretsAreTrimmedAndKept(t *testing.T) {
	for _, secret := range []string{
		signature.NewSecret(), encoded(24), encoded(64), strings.Repeat("a", 16), strings.Repeat("é", 128), "inner spaces are fine",
	} {
		if got, err := signature.ParseSecret(" " + secret + "\n"); got != secret || err != nil {
			t.Errorf("%q: got %q, %v", secret, got, err)
		}
	}
}

func TestRefusedSecretNamesTheCause(t *testing.T) {
	for secret, cause := range map[string]string{
		"":                                     "16 and 256",
		strings.Repeat("a", 15):                "not 15",
		strings.Repeat("a", 257):               "not 257",
		"whsec_":                               "24 and 64",
		encoded(23):                            "not 23",
		encoded(65):                            "not 65",
		"whsec_this is not base64 at all, no!": "base64",
		encoded(24) + "\nAAAA":                 "control",
		"sixteen bytes and\x00more":            "control",
		"sixteen bytes and\xffmore":            "UTF-8",
	} {
		_, err := signature.ParseSecret(secret)
		if !fault.Is(err, fault.KindInvalid) || !strings.HasPrefix(err.Error(), "secret: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want a refusal with %q", secret, err, cause)
		}
	}
}

func TestNothingIsSignedWithAnUnusableSecret(t *testing.T) {
	for _, secret := range []string{"", "whsec_"} {
		if got, err := signature.Sign(secret, "evt_1", time.Now(), nil); err == nil {
			t.Errorf("%q signed to %q", secret, got)
		}
	}
}
