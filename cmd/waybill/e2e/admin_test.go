package e2e_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// admin runs `waybill admin` to its end.
func admin(t *testing.T, settings []string, stdin string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var said strings.Builder
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"admin"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = t.TempDir(), strings.NewReader(stdin), &said
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, settings...)
	printed, err := cmd.Output()
	return string(printed), said.String(), err
}

func mustAdmin(t *testing.T, settings []string, stdin string, args ...string) string {
	t.Helper()
	stdout, stderr, err := admin(t, settings, stdin, args...)
	if err != nil {
		t.Fatalf("admin %s: %v: %s", args[0], err, stderr)
	}
	return stdout
}

func logInAt(c *site.Client, page, email, password string) site.Response {
	return c.Post(page, url.Values{"email": {email}, "password": {password}}).Want(303)
}

func wantKeyAloneThatPublishes(t *testing.T, base, printed string) {
	t.Helper()
	if !regexp.MustCompile(`^wbk_\w+\n$`).MatchString(printed) {
		t.Fatalf("create-key printed %q", printed)
	}
	operator := site.NewClient(t, base).WithKey(strings.TrimSpace(printed))
	operator.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	operator.Do("POST", acme+"/events", `{"type": "invoice.paid", "payload": 1}`).Want(202)
}

func TestAdminMakesAKeyAndStaffWithADatabaseURLAlone(t *testing.T) {
	t.Parallel()
	database := testenv.DatabaseURL(t)
	base := start(t, append(external(database, testenv.RedisURL(t)), "WAYBILL_API_KEY="), "web").url()
	settings := []string{"DATABASE_URL=" + database}
	wantKeyAloneThatPublishes(t, base, mustAdmin(t, settings, "", "create-key", "--name", "CI"))

	limited := site.NewClient(t, base).WithKey(strings.TrimSpace(mustAdmin(t, settings, "", "create-key", "--name", "CI", "--scope", "Publish", "--accounts", "ac")))
	limited.Do("POST", acme+"/events", `{"type": "invoice.paid", "payload": 1}`).Want(202)
	limited.Get(acme).Want(403)
	collector := site.NewClient(t, base).WithKey(strings.TrimSpace(mustAdmin(t, settings, "", "create-key", "--name", "Logs", "--scope", "audit", "--expires", "2099-06-30")))
	testenv.WantIn(t, "the key's description", collector.Get("/api/v1/me").Want(200).Body, `"scope":"audit"`, `"expires_at":"2099-06-30T00:00`)
	for _, unset := range []string{"--scope=", "--accounts=", "--expires="} {
		if key, _, err := admin(t, settings, "", "create-key", "--name", "CI", unset); err == nil {
			t.Errorf("%s made the key %s", unset, key)
		}
	}

	for name, stdin := range map[string]string{"unix": rig.Password + "\n", "windows": "\ufeff" + rig.Password + "\r\n", "printf": rig.Password} {
		mustAdmin(t, settings, stdin, "create-staff", "--email", name+"@example.com", "--name", name, "--role", "admin")
		staff := site.NewClient(t, base)
		logInAt(staff, "/staff/login", name+"@example.com", rig.Password)
		testenv.WantIn(t, "the audit log", staff.Get("/staff/audit").Want(200).Text("main"), "added the staff member "+name)
	}
	for _, c := range []struct{ stdin, email, role, cause string }{
		{"", "new@example.com", "admin", "password"},
		{rig.Password, "new@example.com", "owner", "role"},
		{rig.Password, "Unix@example.com", "support", "already"},
	} {
		_, said, err := admin(t, settings, c.stdin, "create-staff", "--email", c.email, "--name", "New", "--role", c.role)
		if err == nil || !strings.Contains(said, c.cause) || strings.Contains(said, rig.Password) {
			t.Errorf("%+v: got %v: %s", c, err, said)
		}
	}
}

func TestSecondFactorOutlivesAChangeOfKeyUntilItIsReset(t *testing.T) {
	t.Parallel()
	const email = "sam@example.com"
	old := external(testenv.DatabaseURL(t), testenv.RedisURL(t))
	renewed := slices.Concat(old, []string{"WAYBILL_SECRET_KEY=the-key-that-replaces-the-first-one"})
	sam := site.NewClient(t, start(t, old, "web").url())
	mustAdmin(t, old, rig.Password, "create-staff", "--email", email, "--name", "Sam")
	logInAt(sam, "/staff/login", email, rig.Password)
	offer := sam.Get("/staff/totp")
	code := func(at time.Time) string {
		code, err := totp.GenerateCode(offer.Text("#totp-secret"), at)
		testenv.Must(t, err)
		return code
	}
	offer.Form("main form").Submit("code", code(time.Now()), "present_password", rig.Password).Want(200)

	mustAdmin(t, append(renewed, "WAYBILL_OTHER_SECRET_KEY="+rig.SecretKey), "", "rotate-key")
	sam = site.NewClient(t, start(t, renewed, "web").url())
	logInAt(sam, "/staff/login", email, rig.Password).Follow().Form("main form").Submit("code", code(time.Now().Add(30*time.Second))).Want(303)

	mustAdmin(t, renewed, "", "reset-totp", "--email", email)
	if got := logInAt(sam, "/staff/login", email, rig.Password).Location(); got != "/staff" {
		t.Errorf("after the reset, the password leads to %s", got)
	}
	if _, said, err := admin(t, renewed, "", "reset-totp", "--email", email); err == nil || !strings.Contains(said, "no login with a second factor") {
		t.Errorf("a second reset: got %v: %s", err, said)
	}
}

func TestAdminJoinsARunningServeThroughItsDataFolder(t *testing.T) {
	t.Parallel()
	data := "--data=" + filepath.Join(t.TempDir(), "data")
	base := start(t, nil, "serve", data).url()
	mustAdmin(t, nil, rig.Password+"\n", "create-staff", data, "--email", "sam@example.com", "--name", "Sam")
	wantKeyAloneThatPublishes(t, base, mustAdmin(t, nil, "", "create-key", data, "--name", "CI"))

	sam := site.NewClient(t, base)
	logInAt(sam, "/staff/login", "sam@example.com", rig.Password).Follow().Want(200)
	sam.Get("/staff/team").Want(403)

	if _, said, err := admin(t, nil, "", "create-key", "--name", "CI"); err != nil || !strings.Contains(said, "Making a new database") {
		t.Errorf("without --data: got %v: %s", err, said)
	}
}

func TestEndpointsAndCallbacksStillDeliverAfterTheSecretKeyIsChanged(t *testing.T) {
	t.Parallel()
	const newKey = "the-key-that-replaces-the-first-one"
	old := external(testenv.DatabaseURL(t), testenv.RedisURL(t))
	alone := slices.Concat(old, []string{"WAYBILL_SECRET_KEY=" + newKey})
	both := slices.Concat(alone, []string{"WAYBILL_OTHER_SECRET_KEY=" + rig.SecretKey})
	hook, callback := rig.NewReceiver(t), rig.NewReceiver(t)
	type made struct{ ID, Secret string }
	create := func(c *site.Client) made {
		body := `{"url": "` + hook.URL + `/?token=of-the-hook", "headers": {"X-Key": "of-the-header"}}`
		return site.JSON[made](c.Do("POST", acme+"/endpoints", body, "Idempotency-Key", "once").Want(201))
	}

	web := start(t, old, "web")
	operator := site.NewClient(t, web.url()).WithKey(rig.APIKey)
	operator.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	deleted := site.JSON[made](operator.Do("POST", acme+"/endpoints", `{"url": "`+hook.URL+`"}`).Want(201))
	operator.Do("DELETE", acme+"/endpoints/"+deleted.ID, "").Want(204)
	e := create(operator)
	rotated := site.JSON[made](operator.Do("POST", acme+"/endpoints/"+e.ID+"/rotate-secret", "").Want(200))
	operator.Do("POST", acme+"/events", `{"type": "a", "payload": 1, "callback_url": "`+callback.URL+`/?token=of-the-callback"}`).Want(202)
	ofCallbacks := site.JSON[made](operator.Get(acme + "/callback-secret").Want(200))
	operator.Do("POST", acme+"/users", `{"email": "ann@example.com", "name": "Ann", "role": "owner", "password": "`+rig.Password+`"}`).Want(201)
	cookie, _, _ := strings.Cut(logInAt(operator, "/login", "ann@example.com", rig.Password).Header.Get("Set-Cookie"), ";")
	web.stop()

	// A process with both keys serves an earlier session and an earlier secret throughout.
	between := site.NewClient(t, start(t, both, "web").url())
	stillServes := func() {
		t.Helper()
		if page := between.Post("/a/acme/endpoints/"+e.ID, nil, "Cookie", cookie).Want(200); !strings.Contains(page.Text("main"), rotated.Secret) {
			t.Errorf("the secret is not revealed: %s", page)
		}
	}
	stillServes()

	if _, said, err := admin(t, alone, "", "rotate-key"); err == nil || !strings.Contains(said, "WAYBILL_OTHER_SECRET_KEY") {
		t.Errorf("without the old key: got %v: %s", err, said)
	}
	mustAdmin(t, both, "", "rotate-key")
	mustAdmin(t, both, "", "rotate-key")
	stillServes()
	if start(t, old, "worker").wait() == 0 {
		t.Error("the old key still starts a worker")
	}

	operator = site.NewClient(t, start(t, alone, "serve").url()).WithKey(rig.APIKey)
	toHook, toCallback := hook.Wait(1)[0], callback.Wait(1)[0]
	site.WantSigned(t, toHook, e.Secret, "1")
	site.WantSigned(t, toHook, rotated.Secret, "1")
	site.WantSigned(t, toCallback, ofCallbacks.Secret, "1")
	if toHook.URI != "/?token=of-the-hook" || toHook.Header.Get("X-Key") != "of-the-header" || toCallback.URI != "/?token=of-the-callback" {
		t.Errorf("the receivers got %+v and %+v", toHook, toCallback)
	}
	if again := create(operator); again.ID != e.ID {
		t.Error("the idempotency key made a second endpoint")
	}
}
