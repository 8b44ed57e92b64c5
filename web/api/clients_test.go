package api_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

// These tests run other people's code against the server. `make test` puts it in bin.
const root = "../.."

func output(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, printed)
	}
	return strings.TrimSpace(string(printed))
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	whole, err := filepath.Abs(filepath.Join(root, path))
	testenv.Must(t, err)
	return whole
}

func TestGeneratedClientPublishesAndReadsANullStatus(t *testing.T) {
	s := newScene(t)
	s.Endpoint(s.scope, receiver.NewRaw(t, receiver.HangUp).URL)
	s.StartWorker()
	dir := t.TempDir()
	s.Must(os.CopyFS(dir, os.DirFS("testdata/client")))
	s.Must(os.WriteFile(filepath.Join(dir, "openapi.json"), []byte(s.API.Get(base+"/openapi-3.0.json").Want(200).Body), 0o600))
	output(t, dir, absolute(t, "bin/oapi-codegen"), "-package", "main", "-generate", "types,client", "-o", "client.go", "openapi.json")
	if got := output(t, dir, "go", "run", ".", s.URL+base, rig.APIKey); got != "status <nil>, connection_closed" {
		t.Errorf("the client printed %q", got)
	}
}

func TestNodeLibrariesVerifyBeforeDuringAndAfterARotation(t *testing.T) {
	s := newControlScene(t)
	e := s.addEndpoint(object{"url": s.receiver.URL})
	rotate := func(body string) string {
		return site.JSON[endpointJSON](s.API.Do("POST", acme+"/endpoints/"+e.ID+"/rotate-secret", body).Want(200)).Secret
	}
	secrets := []string{e.Secret}
	requests := []rig.Request{s.next()}
	secrets = append(secrets, rotate(""))
	requests = append(requests, s.next())
	secrets = append(secrets, rotate(`{"overlap_seconds": 0}`))
	requests = append(requests, s.next())
	secrets = append(secrets, rotate(`{"overlap_seconds": 1}`))
	testenv.Eventually(t, "the overlap to end", func() bool {
		return s.Count("endpoints WHERE updated_at < now() - interval '1 s'") == 1
	})
	requests = append(requests, s.next())

	const want = "standardwebhooks: 0 01 2 3\nsvix: 0 01 2 3"
	if got := verifyInNode(t, secrets, requests); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOfficialLibrariesVerifyWithEverySecretThatIsShown(t *testing.T) {
	s := newControlScene(t)
	owner, hex := s.Member(s.scope, "owner@example.com", auth.Owner), strings.Repeat("0123456789abcdef", 4)
	id := s.addEndpoint(object{
		"url": s.receiver.URL, "secret": hex, "transform": `{"text": "Zoë " + type}`, "legacy_signature": object{"header": "X-Old", "key": "text"},
	}).ID
	var secrets []string
	var requests []rig.Request
	for _, next := range []string{"whsec_not base64, but long enough", ""} {
		fromAPI := site.JSON[object](s.API.Get(acme + "/endpoints/" + id + "/secret"))["standard_secret"].(string)
		if fromPage := owner.Post("/a/acme/endpoints/"+id, nil).Text("#standard-secret"); fromPage != fromAPI {
			t.Errorf("the page shows %q, and the API %q", fromPage, fromAPI)
		}
		secrets, requests = append(secrets, fromAPI), append(requests, s.next())
		s.API.Do("POST", acme+"/endpoints/"+id+"/rotate-secret", `{"secret": "`+next+`"}`).Want(200)
	}
	secrets = append(secrets, owner.Post("/a/acme/endpoints/"+id, nil).Text("#secret-value"))
	requests = append(requests, s.next())
	for _, secret := range secrets {
		site.WantSigned(t, requests[2], secret, `{"text":"Zoë invoice.paid"}`)
	}
	if got := verifyInNode(t, secrets, requests); got != "standardwebhooks: 0 01 012\nsvix: 0 01 012" {
		t.Errorf("got %q", got)
	}
}

// verifyInNode lists, for each library and each request, the secrets that verify it.
func verifyInNode(t *testing.T, secrets []string, requests []rig.Request) string {
	t.Helper()
	var captured []object
	for _, r := range requests {
		headers := object{}
		for name := range r.Header {
			headers[strings.ToLower(name)] = r.Header.Get(name)
		}
		captured = append(captured, object{"body": string(r.Body), "headers": headers})
	}
	input, err := json.Marshal(object{"secrets": secrets, "requests": captured})
	testenv.Must(t, err)
	return output(t, absolute(t, "bin"), "node", "-e", verifyScript, string(input))
}

const verifyScript = `(async () => {
	const { secrets, requests } = JSON.parse(process.argv[1]);
	for (const name of ["standardwebhooks", "svix"]) {
		const { Webhook } = await import(name);
		const verifies = (secret, r) => { try { new Webhook(secret).verify(r.body, r.headers); return true; } catch { return false; } };
		console.log(name + ":", ...requests.map((r) => secrets.map((secret, i) => verifies(secret, r) ? i : "").join("")));
	}
})()`

func TestExampleReceiversAcceptOursAndRefuseAnotherSecret(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	built := filepath.Join(t.TempDir(), "receiver")
	output(t, root, "go", "build", "-o", built, "./docs/examples/go")
	script, err := os.ReadFile(absolute(t, "docs/examples/node/receiver.mjs"))
	s.Must(err)
	for name, command := range map[string][]string{"go": {built}, "node": {"node", "--input-type=module", "-e", string(script)}} {
		secret := signature.NewSecret()
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = absolute(t, "bin"), append(os.Environ(), "PORT=0", "WEBHOOK_SECRET="+secret)
		stdout, err := cmd.StdoutPipe()
		s.Must(cmp.Or(err, cmd.Start()))
		t.Cleanup(func() { _ = cmd.Wait() }) // cancelling the test's context has killed it
		var url string
		if _, err := fmt.Fscanf(stdout, "listening on %s", &url); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		s.addEndpoint(object{"url": url, "event_types": []string{name}, "secret": secret})
		s.addEndpoint(object{"url": url, "event_types": []string{name}})
		for i, d := range s.publish(name, `{"name": "Zoë"}`).Deliveries {
			if got := s.WaitAttempts(s.scope, d.ID, 1).Attempts[0]; !got.HasStatus([]int{204, 401}[i]) {
				t.Errorf("the %s receiver answered delivery %d with %s", name, i, got.Cause())
			}
		}
	}
}
