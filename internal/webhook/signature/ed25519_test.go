package signature_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/webhook/signature"
)

func keyText(prefix, hexadecimal string) string {
	key, _ := hex.DecodeString(hexadecimal)
	return prefix + base64.StdEncoding.EncodeToString(key)
}

// The first key of RFC 8032, section 7.1.
const (
	seed   = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"
	public = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
)

func TestPrivateKeyIsTakenWithOrWithoutItsPublicHalfAndOnlyThatIsShown(t *testing.T) {
	want, at := keyText("whpk_", public), time.Unix(1700000000, 0)
	for _, typed := range []string{keyText("whsk_", seed), " " + keyText("whsk_", seed+public) + "\n"} {
		secret, err := signature.ParseSecret(typed)
		if err != nil || signature.Shown(secret) != want || signature.Standard(secret) != want {
			t.Fatalf("%q is shown as %q and %q, %v", typed, signature.Shown(secret), signature.Standard(secret), err)
		}
		signed, _ := signature.Sign(secret, "evt_1", at, []byte("{}"))
		offered := []string{"v1,b3RoZXI=", "v1a,b3RoZXI=", "v1a,!", signed}
		if !signature.Verify(want, "evt_1", at, []byte("{}"), offered) || signature.Verify(want, "evt_2", at, []byte("{}"), offered) {
			t.Errorf("%s does not verify for its own request alone", signed)
		}
	}
}

func TestPublicKeyNeverVerifiesAsAnHMACSecret(t *testing.T) {
	key, at := keyText("whpk_", public), time.Now()
	if forged, _ := signature.Sign(key, "evt_1", at, nil); signature.Verify(key, "evt_1", at, nil, []string{forged}) {
		t.Errorf("%s was accepted", forged)
	}
}

func TestWhatIsNoPrivateKeyIsRefusedWithItsCause(t *testing.T) {
	for typed, cause := range map[string]string{
		keyText("whpk_", public):          "is a public key",
		keyText("whsk_", seed[2:]):        "32 or 64 bytes",
		keyText("WHSK_", seed):            "must be whsk_",
		"whsk_not base64, but long":       "standard base64",
		keyText("whsk_", seed+seed):       "its second half",
		keyText("ed25519\n", seed+public): "line breaks",
	} {
		for _, parse := range []func(string) (string, error){signature.ParseSecret, signature.ParseText} {
			if _, err := parse(typed); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), typed[9:]) {
				t.Errorf("%q got %v, want %q", typed, err, cause)
			}
		}
	}
}

func BenchmarkSchemes(b *testing.B) {
	for _, scheme := range []signature.Scheme{signature.HMAC, signature.Ed25519} {
		secret, _ := signature.ParseSecret(scheme.New())
		for _, size := range []int{1 << 10, 256 << 10} {
			b.Run(fmt.Sprint(scheme, "/", size), func(b *testing.B) {
				body, at := make([]byte, size), time.Now()
				for b.Loop() {
					_, _ = signature.Sign(secret, "evt_1", at, body)
				}
			})
		}
	}
}
