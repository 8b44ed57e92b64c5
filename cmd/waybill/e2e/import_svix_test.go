package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

func TestImportFromASecondWaybillKeepsIDsAndSecretsAndIsSafeToRunTwice(t *testing.T) {
	t.Parallel()
	const root, applications = "/svix/api/v1", 101
	source, receiver := site.New(t), rig.NewReceiver(t)
	for i := range applications - 1 {
		source.Account(fmt.Sprint("customer", i))
	}
	source.API.Do("POST", root+"/event-type", `{"name": "a", "description": "A", "schemas": {"1": {"type":"object"}}}`).Want(201)
	app := site.JSON[svixapi.Application](source.API.Do("POST", root+"/app", `{"name": "Acme", "metadata": {"plan": "gold"}}`).Want(201))
	source.API.Do("PATCH", root+"/app/"+app.ID, `{"uid": "acme"}`).Want(200)
	hook := site.JSON[svixapi.Endpoint](source.API.Do("POST", root+"/app/acme/endpoint",
		`{"url": "`+receiver.URL+`", "uid": "main", "eventTypes": ["a"], "channels": ["north"], "headers": {"Authorization": "Bearer private"}}`).Want(201))
	hookPath := root + "/app/" + app.ID + "/endpoint/" + hook.ID
	secret := site.JSON[svixapi.Secret](source.API.Get(hookPath + "/secret")).Key

	settings := external(testenv.DatabaseURL(t), testenv.RedisURL(t))
	ours := site.NewClient(t, start(t, settings, "serve").url()).WithKey(rig.APIKey)
	run := func(token string) (string, string, error) {
		return admin(t, append(settings, "SVIX_AUTH_TOKEN="+token), "", "import-svix", "--url", source.URL+"/svix/")
	}
	for _, token := range []string{"", "wrong"} {
		if _, notes, err := run(token); err == nil || !strings.Contains(notes, "SVIX_AUTH_TOKEN") {
			t.Errorf("with the token %q: %v: %s", token, err, notes)
		}
	}
	first, notes, err := run(rig.APIKey)
	if err != nil || !strings.HasPrefix(first, "acme\t"+hook.ID+"\tep_") || !strings.Contains(notes, ": the header Authorization\n") || !strings.Contains(notes, "Applications: 101 added, 0 there") {
		t.Fatalf("%v: %s%s", err, first, notes)
	}
	ours.Do("PATCH", hookPath+"/headers", `{"headers": {"Authorization": "Bearer private"}}`).Want(204)
	const nothingNew = "Event types: 0 added, 1 there already. Applications: 0 added, 101 there already. Endpoints: 0 added, 1 there already.\n"
	if second, notes, err := run(rig.APIKey); err != nil || second != first || !strings.HasSuffix(notes, "up to date in its status\n"+nothingNew) {
		t.Fatalf("the second run: %v: %s%s", err, second, notes)
	}

	if got := site.JSON[svixapi.Application](ours.Get(root + "/app/acme").Want(200)); got.ID != app.ID || got.Metadata["plan"] != "gold" {
		t.Errorf("the application is %+v", got)
	}
	ours.Get(root + "/event-type/a").Want(200).WantBody(`{"1":{"type":"object"}}`)
	ours.Do("POST", root+"/app/"+app.ID+"/msg", `{"eventType": "a", "channels": ["north"], "payload": {"n": 1}}`).Want(202)
	request := receiver.Wait(1)[0]
	site.WantSigned(t, request, secret, `{"n": 1}`)
	if request.Header.Get("Svix-Signature") != request.Header.Get("Webhook-Signature") {
		t.Errorf("the receiver got the headers %v", request.Header)
	}
}
