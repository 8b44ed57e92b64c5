package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestImportedEndpointKeepsItsSecretAndItsOrderThroughKilledWorkers(t *testing.T) {
	t.Parallel()
	settings := external(testenv.DatabaseURL(t), testenv.RedisURL(t))
	if start(t, settings, "migrate").wait() != 0 {
		t.Fatal("could not migrate")
	}
	operator := site.NewClient(t, start(t, settings, "web").url()).WithKey(rig.APIKey)
	operator.Do("PUT", "/api/v1/retry-policies/quick", `{"delays_seconds": [0.05], "max_attempts": 5, "timeout_seconds": 3}`).Want(201)

	const secret = "the secret of the earlier sender"
	own := rig.NewReceiver(t, rig.Status(200), rig.Hang, rig.Status(200))
	file := filepath.Join(t.TempDir(), "endpoints.jsonl")
	lines := "\ufeff" + `{"id": "7", "account": "acme", "url": "` + own.URL + `", "secret": "` + secret + `", "ordered": true, "retry_policy": "quick",` +
		` "legacy_signature": {"header": "X-Signature", "prefix": "sha256="}}` + "\r\n\r\n" + `{"id": "8", "account": "acme", "url": "example.com"}` + "\r\n"
	testenv.Must(t, os.WriteFile(file, []byte(lines), 0o600))
	var printed []string
	for range 2 {
		p := start(t, settings, "admin", "import", file)
		if p.wait() != 1 || !strings.Contains(p.stderr.String(), "line 3: url: must start with https://") {
			t.Fatal("the import did not name its bad line")
		}
		printed = append(printed, p.stdout.String())
	}
	if !strings.HasPrefix(printed[0], "7\tep_") || printed[1] != printed[0] {
		t.Fatalf("two imports printed %q", printed)
	}

	for n := range 4 {
		operator.Do("POST", "/api/v1/accounts/acme/events", fmt.Sprintf(`{"type": "tick", "payload": %d}`, n)).Want(202)
	}
	workers := []*process{start(t, settings, "worker"), start(t, settings, "worker")}
	own.Wait(2)
	for _, worker := range workers {
		worker.kill()
	}
	start(t, settings, "worker")
	start(t, settings, "worker")
	for i, request := range own.Wait(5) {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(request.Body)
		if string(request.Body) != "01123"[i:i+1] || request.Header.Get("X-Signature") != "sha256="+hex.EncodeToString(mac.Sum(nil)) {
			t.Errorf("request %d is %s, with %v", i, request.Body, request.Header)
		}
	}
}
