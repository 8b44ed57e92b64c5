package netpolicy_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv/seed"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// tokenURLs have their token in braces.
var tokenURLs = []string{
	"https://hooks.example.com/hooks/catch/1234567/{2k9xq4b}/",
	"https://hooks.example.com/hooks/catch/1234567/{bonusat}/silent/",
	"https://hook.example.com/{r8w2mfx0q7lc5ktn3vbz9d1yhs6jg4pe}",
	"https://maker.example.com/trigger/paid/json/with/key/{TOKEN}",
	"https://example.com/key/{token}/{sesame}",
	"https://example.com/webhook/{3f2b8c1e-9d4a-4e6f-b1a7-5c0d2e8f9a31}",
	"https://example.com/macros/s/{AKfycbx7Qm-Zp_2LtVw9Rk}/exec",
	"https://example.com/in/{tok_9fX2kLq8Zr.json}/{deadbeefcafe}",
	"https://example.com/in/{k7%2BQz9%2Fx2W%3D}",
	"https://example.com/in?page=2&id={q7Lc5kTn3vBz}#{r8w2mfx0q7lc}",
	"https://example.com/in?{cjh3Mm1meDBxN2xjNWs=}",
	"hooks.example.com/hooks/catch/1234567/{2k9xq4b}/",
	"/login?next={%2Fwebhook%2Fr8w2mfx0q7lc5ktn}",
}

func TestTokensAreMaskedForAllButThoseWhoMayEdit(t *testing.T) {
	for _, marked := range tokenURLs {
		var url, want string
		for i, part := range strings.Split(strings.ReplaceAll(marked, "}", "{"), "{") {
			url += part
			if i%2 == 1 {
				part = netpolicy.Masked
			}
			want += part
		}
		if got := netpolicy.Mask(url); got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
		if got := netpolicy.MaskCredentials(url); got != url {
			t.Errorf("%s: an editor reads %s", url, got)
		}
	}
}

func TestOrdinaryPathsReadAsTheyWereTyped(t *testing.T) {
	for path := range strings.FieldsSeq(`
		/api/v2/orders /v1beta1/events /oauth2callback /oauth/token /webhooks/stripe-payment-succeeded /handleIncomingWebhook
		/wp-json/wc/v3/webhooks/12 /index.php?route=callback&page=2 /2024-01-15/invoices /customers/1234567890/hooks /k8s/b2b/i18n
		/integrations/dynamics365/auth0 /us-east-1/prod2/s3 /bestellungen/benachrichtigung /заказы/%D0%BE%D0%BF%D0%BB%D0%B0%D1%82%D0%B0
		/WEBHOOKS/ORDER_CREATED /api/keys/rotated /.netlify/functions/webhook_receiver_v2 /Handlers/PaymentCallback.ashx / //`) {
		if url := "https://r8w2mfx0q7lc.example.com" + path; netpolicy.Mask(url) != url {
			t.Errorf("%s became %s", url, netpolicy.Mask(url))
		}
	}
}

func TestRandomTokensAreMasked(t *testing.T) {
	const lower, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	upper, random := strings.ToUpper(lower), rand.New(rand.NewPCG(seed.Read(t), 2))
	for _, alphabet := range []string{digits + "abcdef", lower, lower + digits, upper + "234567", lower + upper + digits, lower + upper + digits + "-_"} {
		for range 300 {
			token := make([]byte, 32)
			for i := range token {
				token[i] = alphabet[random.IntN(len(alphabet))]
			}
			if got := netpolicy.Mask("https://example.com/" + string(token)); got != "https://example.com/****" {
				t.Errorf("%s is shown", got)
			}
		}
	}
}

func TestMaskInFindsAPathsTokenInAReply(t *testing.T) {
	got := netpolicy.MaskIn(`{"error":"no hook 2k9xq4b at \/hooks\/catch\/1234567\/2k9xq4b"}`, "https://example.com/hooks/catch/1234567/2k9xq4b/")
	if want := `{"error":"no hook **** at \/hooks\/catch\/1234567\/****"}`; got != want {
		t.Errorf("got %s", got)
	}
}
