package netpolicy_test

import (
	"cmp"
	"testing"

	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
)

// masks maps a URL to its masked form, or to "" where it has no secret.
var masks = map[string]string{
	"https://user:p@ss@example.com/a@b":                   "https://****@example.com/a@b",
	"https://sk_live_1@example.com":                       "https://****@example.com",
	"//user:pass@example.com":                             "//****@example.com",
	"user:pass@example.com/hook":                          "****@example.com/hook",
	"https://example.com/?token=a&page=2&API_KEY=b=c":     "https://example.com/?token=****&page=2&API_KEY=****",
	"/x?sig=1&code=2&auth=3&password=4&client_secret=5":   "/x?sig=****&code=****&auth=****&password=****&client_secret=****",
	"/x?X-Amz-Signature=1&apiKey=2&authId=3&%74oken=4":    "/x?X-Amz-Signature=****&apiKey=****&authId=****&%74oken=****",
	"/x?token=a;b?c":                                      "/x?token=****",
	"/x?page=1;token=a":                                   "/x?page=****",
	"/done#access_token=abc&state=1":                      "/done#access_token=****&state=1",
	"/login?next=%2Fhook%3Ftoken%3Dabc&lang=en":           "/login?next=****&lang=en",
	"/login?next=%252Fhook%253Ftoken%253Dabc":             "/login?next=****",
	"/login?next=https://u:p@example.com/":                "/login?next=****",
	"/login?next=%2Fhook%3Fpage%3D2":                      "",
	"https://example.com/@me?to=a@example.com&token=&x":   "",
	"https://example.com/?design=1&author=2&keyword=100%": "",
	"\xff%zz?&&==#":                                       "",
	"":                                                    "",
}

func TestMaskHidesSecretsAndNothingElse(t *testing.T) {
	for url, masked := range masks {
		if got := netpolicy.Mask(url); got != cmp.Or(masked, url) {
			t.Errorf("%q: got %q", url, got)
		}
	}
}

func TestMaskInFindsSecretsThatAReplyRepeats(t *testing.T) {
	const url = "https://admin:p%40ssword@example.com/hook?token=sésame&key=7&page=2"
	for text, want := range map[string]string{
		`bad line "/hook?token=s%C3%A9same&key=7&page=2"`: `bad line "/hook?token=****&key=****&page=2"`,
		"p@ssword p%40ssword sésame":                      "**** **** ****",
		"Basic YWRtaW46cEBzc3dvcmQ=":                      "Basic ****",
		"lookup admin.example.com on 127.0.0.1:53":        "lookup admin.example.com on 127.0.0.1:53",
	} {
		if got := netpolicy.MaskIn(text, url); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func FuzzMaskingTwiceChangesNothingMore(f *testing.F) {
	for url := range masks {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		once := netpolicy.Mask(url)
		if twice := netpolicy.Mask(once); twice != once {
			t.Fatalf("%q became %q and then %q", url, once, twice)
		}
		if target, err := netpolicy.Split(once); err == nil && target.Authorization != "" && target.Authorization != "Basic KioqKjo=" {
			t.Fatalf("%q still has credentials", once)
		}
	})
}

const uuid = "00000000-0000-0000-0000-000000000000"

// chatURLs gives each URL as an editor reads it, or nothing for one that holds no secret.
var chatURLs = map[string]string{
	"https://chat.example.com/services/T01/B02/hunter2":                 "https://chat.example.com/services/T01/B02/****",
	"https://chat.example.com/triggers/E01/123/hunter2?a=b":             "https://chat.example.com/triggers/E01/123/****?a=b",
	"https://chat.example.com/api/v10/webhooks/123/hunter2-_X/slack":    "https://chat.example.com/api/v10/webhooks/123/****/slack",
	"https://chat.example.com/api/webhooks/123/TOKEN":                   "https://chat.example.com/api/webhooks/123/****",
	"https://chat.example.com/bot123:hunter2/sendMessage":               "https://chat.example.com/bot123:****/sendMessage",
	"https://chat.example.com/hooks/hunter2hunter2hunter2abcde":         "https://chat.example.com/hooks/****",
	"https://a.example.com/webhookb2/x/IncomingWebhook/hunter2/" + uuid: "https://a.example.com/webhookb2/x/IncomingWebhook/****",
	"http://deploy:2468#hunter2@example.com/":                           "http://****@example.com/",
	"http://deploy:2468/hunter2@example.com/":                           "http://****@example.com/",

	"https://example.com/api/webhooks/12/orders/" + uuid:      "",
	"https://example.com/api/webhooks/12/34":                  "",
	"https://example.com/services/TAX/V1/calculate":           "",
	"https://example.com/hooks/abcdefghijklmnopqrstuvwxyz-eu": "",
	"https://example.com:8443/@acme/hook":                     "",
	"http://localhost:3000/?to=ann@example.com":               "",
}

func TestChatTokensAndCutPasswordsAreMaskedForEditorsToo(t *testing.T) {
	for url, want := range chatURLs {
		if got := netpolicy.MaskCredentials(url); got != cmp.Or(want, url) {
			t.Errorf("%s became %s", url, got)
		}
	}
}
