package api_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// The first key of RFC 8032, section 7.1.
const (
	privateKey = "whsk_nWGxne/9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A="
	publicKey  = "whpk_11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo="
)

type signer struct {
	ID, Signature, Secret string
	Standard              string `json:"standard_secret"`
	PublicKey             string `json:"public_key"`
	Earlier               []struct {
		PublicKey string `json:"public_key"`
	} `json:"earlier_public_keys"`
}

// verifyKeysInNode runs the code of the endpoint's page, and so OpenSSL's Ed25519, or for a secret the Standard Webhooks
// library. It lists, for each request, the keys that verify it.
func verifyKeysInNode(t *testing.T, page site.Response, keys []string, requests ...rig.Request) string {
	t.Helper()
	var captured []object
	for _, r := range requests {
		headers := object{}
		for name := range r.Header {
			headers[strings.ToLower(name)] = r.Header.Get(name)
		}
		captured = append(captured, object{"body": r.Body, "headers": headers})
	}
	input, err := json.Marshal(object{"keys": keys, "requests": captured})
	testenv.Must(t, err)
	return output(t, absolute(t, "bin"), "node", "--input-type=module", "-e", page.Find("#verify-node-text").Text()+`
		import { Webhook } from "standardwebhooks";
		const { keys, requests } = JSON.parse(process.argv[1]);
		const verifies = (key, body, headers) => {
			if (key.startsWith("whpk_")) return verify(key, body, headers);
			try { return new Webhook(key).verify(body, headers) !== undefined; } catch { return false; }
		};
		console.log(requests.map((r) => "[" + keys.map((key, i) => verifies(key, Buffer.from(r.body, "base64"), r.headers) ? i : "").join("") + "]").join(""));`, string(input))
}

func TestNodeVerifiesV1aThroughRotationsAndChangesOfScheme(t *testing.T) {
	s := newControlScene(t)
	viewer := s.Member(s.scope, "viewer@example.com", auth.Viewer)
	made := site.JSON[signer](s.API.Do("POST", acme+"/endpoints", `{"url": "`+s.receiver.URL+`", "transform": "'Zoë'"}`).Want(201))
	path, keys, requests := acme+"/endpoints/"+made.ID, []string{made.Secret}, []rig.Request{s.next()}
	step := func(method, to, body string) signer {
		t.Helper()
		s.API.Do(method, path+to, body).Want(200)
		keys, requests = append(keys, site.JSON[signer](s.API.Get(path+"/secret")).Secret), append(requests, s.next())
		return site.JSON[signer](s.API.Get(path))
	}

	if got := step("PATCH", "", `{"signature": "ed25519"}`); got.Signature != "ed25519" || got.PublicKey != keys[1] || len(got.Earlier) != 0 {
		t.Errorf("after the change it reads %+v", got)
	}
	if got := step("POST", "/rotate-secret", ``); got.PublicKey != keys[2] || len(got.Earlier) != 1 || got.Earlier[0].PublicKey != keys[1] {
		t.Errorf("after the rotation it reads %+v", got)
	}
	page := viewer.Get("/a/acme/endpoints/" + made.ID)
	site.WantText(t, page, "#public-key", keys[2])
	site.WantText(t, page, "[data-earlier-key]", keys[1])
	if got := step("POST", "/rotate-secret", `{"secret": "`+privateKey+`", "overlap_seconds": 0}`); got.PublicKey != publicKey || len(got.Earlier) != 0 {
		t.Errorf("with its own key it reads %+v", got)
	}
	if got := step("POST", "/rotate-secret", `{"signature": "hmac"}`); got.Signature != "hmac" || got.PublicKey != "" || len(got.Earlier) != 1 {
		t.Errorf("after the change back it reads %+v", got)
	}
	changed := rig.Request{Header: requests[3].Header, Body: []byte(`"Zoe"`)}
	if got := verifyKeysInNode(t, page, keys, append(requests, changed)...); got != "[0][01][012][3][34][]" {
		t.Errorf("the keys that verify each request are %s", got)
	}
	s.WantCount(1, "audit_log WHERE detail LIKE 'Signature: HMAC-SHA256 → Ed25519%'")
	s.WantCount(1, "audit_log WHERE detail LIKE 'Signature: Ed25519 → HMAC-SHA256%'")
	s.WantCount(4, "endpoint_revisions WHERE new_credentials")
}

func TestPrivateKeySignsTestsAndCurlAndIsShownNowhere(t *testing.T) {
	s := newControlScene(t)
	owner, viewer := s.Member(s.scope, "owner@example.com", auth.Owner), s.Member(s.scope, "viewer@example.com", auth.Viewer)
	created := s.API.Do("POST", acme+"/endpoints", `{"url": "`+s.receiver.URL+`", "secret": "`+privateKey+`", "format": "standard"}`).Want(201)
	made := site.JSON[signer](created)
	if made.Signature != "ed25519" || made.Secret != publicKey || made.Standard != publicKey || made.PublicKey != publicKey {
		t.Errorf("it was made as %+v", made)
	}
	path, pagePath := acme+"/endpoints/"+made.ID, "/a/acme/endpoints/"+made.ID
	s.API.Do("PATCH", path, `{"secret": "`+publicKey+`", "signature": "ed25519"}`).Want(200)
	s.WantCount(1, "endpoint_revisions")

	const payload = `{ "n": 1.50, "big": 12345678901234567890 }`
	event := s.Publish(s.scope, "invoice.paid", payload)
	sent := s.receiver.Wait(1)[0]
	if want := `{"type":"invoice.paid","timestamp":"` + event.CreatedAt.UTC().Format("2006-01-02T15:04:05.999999Z") + `","data":` + payload + `}`; string(sent.Body) != want {
		t.Errorf("the body is %s, want %s", sent.Body, want)
	}
	s.API.Do("POST", path+"/test", "").Want(202)
	delivery := owner.Get("/a/acme/deliveries/" + event.Deliveries[0].ID)
	shown := rig.Request{Header: map[string][]string{}, Body: sent.Body}
	for line := range strings.Lines(delivery.Find("#headers pre").Text()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		shown.Header.Set(name, value)
	}
	site.WantText(t, delivery, "#curl", shown.Header.Get("webhook-signature"))
	if got := verifyKeysInNode(t, owner.Get(pagePath), []string{publicKey}, sent, s.receiver.Wait(2)[1], shown); got != "[0][0][0]" {
		t.Errorf("the event, the test and the page's headers verify as %s", got)
	}
	if strings.Contains(viewer.Get("/a/acme/deliveries/"+event.Deliveries[0].ID).Body, "v1a,") {
		t.Error("a viewer was given a signature")
	}

	rotated := owner.Get(pagePath + "/rotate").Form("main form").Submit()
	site.WantText(t, rotated, "#shown-once", site.JSON[signer](s.API.Get(path)).PublicKey, "whpk_")
	for _, r := range []site.Response{created, delivery, rotated, s.API.Get(path), s.API.Get(path + "/secret"), owner.Post(pagePath, nil), owner.Get("/a/acme/activity")} {
		if strings.Contains(r.Body, privateKey[5:40]) || strings.Contains(r.Body, "ed25519\n") || strings.Contains(r.Body, `ed25519\n`) {
			t.Errorf("a private key is in %s", r)
		}
	}
	if tables := s.TablesHolding(privateKey[5:40]); len(tables) > 0 {
		t.Errorf("the private key is in %v", tables)
	}

	before := site.JSON[signer](s.API.Get(path))
	next, err := seal.New("the-next-secret-key-of-a-test-installation")
	s.Must(err)
	both := *next
	both.Other = s.Box
	_, err = endpoint.Reseal(t.Context(), s.DB, &both)
	s.Must(err)
	after, err := endpoint.Registry{DB: s.DB, Box: next}.Get(t.Context(), s.scope, made.ID)
	if err != nil || after.PublicKey != before.PublicKey || len(after.EarlierKeysAt(event.CreatedAt)) != 1 {
		t.Errorf("under another secret key it reads %+v, %v", after, err)
	}
}

func TestSignatureThatCannotWorkIsRefusedAndStoresNothing(t *testing.T) {
	s := newControlScene(t)
	url, legacy := `"url": "`+s.receiver.URL+`"`, `"legacy_signature": {"header": "X-Old"}`
	old := acme + "/endpoints/" + site.JSON[signer](s.API.Do("POST", acme+"/endpoints", `{`+url+`, `+legacy+`}`).Want(201)).ID
	s.StoresNothing("a refused signature", func() {
		for _, c := range [][4]string{
			{"POST", acme + "/endpoints", url + `, "signature": "rsa"`, "ed25519"},
			{"POST", acme + "/endpoints", url + `, "signature": "hmac", "secret": "` + privateKey + `"`, "must be ed25519"},
			{"POST", acme + "/endpoints", url + `, "signature": "ed25519", "secret": "sixteen bytes or more"`, "begins with whsk_"},
			{"POST", acme + "/endpoints", url + `, "secret": "` + publicKey + `"`, "is a public key"},
			{"POST", acme + "/endpoints", url + `, "signature": "ed25519", ` + legacy, "needs a shared secret"},
			{"PATCH", old, `"signature": "ed25519"`, "needs a shared secret"},
			{"POST", old + "/rotate-secret", `"secret": "` + privateKey + `"`, "needs a shared secret"},
			{"POST", acme + "/callback-secret/rotate", `"signature": "ed25519"`, "HMAC alone"},
		} {
			testenv.WantIn(t, c[2], s.API.Do(c[0], c[1], "{"+c[2]+"}").Want(422).Body, c[3])
		}
	})
	s.API.Do("PATCH", old, `{"signature": "ed25519", "legacy_signature": null}`).Want(200)
}

func TestRefusalOfV1aIsExplained(t *testing.T) {
	s := newControlScene(t)
	id := s.addEndpoint(object{"url": s.receiver.URL, "signature": "ed25519"}).ID
	s.receiver.Script(rig.Status(401))
	s.WaitAttempts(s.scope, s.PublishOne(s.scope), 1)
	testenv.WantIn(t, "the findings", s.API.Get(acme+"/endpoints/"+id).Body, "A library that checks only v1 refuses them")
}

func TestEd25519WorksUnderSvix(t *testing.T) {
	s := newControlScene(t)
	const endpoints = "/svix/api/v1/app/acme/endpoint"
	id := site.JSON[signer](s.API.Do("POST", endpoints, `{"url": "`+s.receiver.URL+`", "secret": "`+privateKey+`"}`).Want(201)).ID
	key := func() string { return site.JSON[struct{ Key string }](s.API.Get(endpoints + "/" + id + "/secret")).Key }
	keys := []string{key()}
	s.API.Do("POST", endpoints+"/"+id+"/secret/rotate", `{}`).Want(200)
	got := s.next()
	page := s.Member(s.scope, "viewer@example.com", auth.Viewer).Get("/a/acme/endpoints/" + id)
	got.Header.Set("webhook-signature", got.Header.Get("svix-signature"))
	if verified := verifyKeysInNode(t, page, append(keys, key()), got); keys[0] != publicKey || key() == publicKey || verified != "[01]" {
		t.Errorf("the keys %s and %s verify svix-signature as %s", keys[0], key(), verified)
	}
}
