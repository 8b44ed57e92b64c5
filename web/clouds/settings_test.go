package clouds_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/web/api"
)

// A test that names an address of Amazon's starts no worker.
const (
	queueARN = "arn:aws:sqs:eu-west-1:123456789012:orders"
	queueURL = "https://sqs.eu-west-1.amazonaws.com/123456789012/orders"
)

var someKey = api.AWS{AccessKeyID: "AKIAXXXXXXXXXXXXXXXX", SecretAccessKey: "hunter2" + strings.Repeat("x", 33)}

func withoutRoles(t *testing.T) scene {
	t.Helper()
	t.Parallel()
	return newScene(t, config.AWS{})
}

func TestBadSettingsNameTheirCauseAndStoreNothing(t *testing.T) {
	s := withoutRoles(t)
	for cause, r := range map[string]request{
		"access_key_id: is required":       {URL: queueARN},
		"has 7 characters":                 {URL: queueARN, AWS: withSecret(someKey, "hunter2")},
		"is not an access key's id":        {URL: queueARN, AWS: api.AWS{AccessKeyID: someKey.SecretAccessKey, SecretAccessKey: someKey.AccessKeyID}},
		"is a temporary key":               {URL: queueARN, AWS: api.AWS{AccessKeyID: "ASIAXXXXXXXXXXXXXXXX"}},
		"roles are not switched on":        {URL: queueARN, AWS: api.AWS{RoleARN: "arn:aws:iam::123456789012:role/a"}},
		"must be a role's ARN":             {URL: queueARN, AWS: api.AWS{RoleARN: "arn:aws:iam::123456789012:user/a"}},
		"cannot go with an access key":     {URL: queueARN, AWS: api.AWS{RoleARN: "a", AccessKeyID: "b"}},
		"this one is of the kind http":     {URL: "https://example.com", AWS: someKey},
		"headers: is only for a plain URL": {URL: queueARN, AWS: someKey, Headers: map[string]string{"X-Key": "1"}},
		"_bytes: is only for a plain URL":  {URL: queueARN, AWS: someKey, Capture: 10},
		"is for a chat service":            {URL: queueARN, AWS: someKey, Format: "slack"},
		"10.0.0.1":                         {Kind: "s3", URL: "https://10.0.0.1/bucket", AWS: someKey},
		"http, sqs, eventbridge":           {Kind: "kafka", URL: queueARN},
	} {
		s.refuses(r, 422, cause)
	}
	path := endpoints + "/" + s.add(request{URL: queueURL, AWS: someKey}).ID
	for body, cause := range map[string]string{
		`{"kind": "http"}`:                                   "cannot be changed",
		`{"aws": null}`:                                      "cannot be removed",
		`{"url": "https://example.com/hooks"}`:               "must be a queue's URL",
		`{"aws": {"access_key_id": "AKIAYYYYYYYYYYYYYYYY"}}`: "must be typed again",
	} {
		s.StoresNothing(body, func() { s.API.Do("PATCH", path, body).Want(422).WantBody(cause) })
	}
}

func TestKeyIsWriteOnlyAndSurvivesAChangeOfTheSecretKey(t *testing.T) {
	s := withoutRoles(t)
	e := s.add(request{URL: queueARN, AWS: someKey})
	back, err := json.Marshal(request{Kind: e.Kind, URL: e.URL, AWS: e.AWS})
	s.Must(err)
	s.API.Do("PATCH", endpoints+"/"+e.ID, string(back)).Want(200).WantBody(`"secret_access_key":"****"`)
	s.WantCount(1, "endpoint_revisions")
	secret := strings.Replace(someKey.SecretAccessKey, "x", "y", 1)
	s.API.Do("PATCH", endpoints+"/"+e.ID, `{"aws": {"access_key_id": "`+someKey.AccessKeyID+`", "secret_access_key": "`+secret+`"}}`).Want(200)
	s.WantCount(1, "audit_log WHERE detail = 'New secret access key'")
	s.WantCount(1, "endpoint_revisions WHERE new_credentials")

	delivery, viewer := s.PublishOne(s.scope), s.Member(s.scope, "viewer@example.com", auth.Viewer)
	for _, shown := range []site.Response{
		s.owner.Get("/a/acme/endpoints/" + e.ID), s.owner.Get("/a/acme/endpoints/" + e.ID + "/edit"), s.owner.Get("/a/acme/deliveries/" + delivery),
		viewer.Get("/a/acme/endpoints/" + e.ID), viewer.Get("/a/acme/deliveries/" + delivery),
	} {
		if strings.Contains(shown.Want(200).Body, "hunter2") {
			t.Errorf("a page shows the secret: %s", shown)
		}
	}
	if shown := viewer.Get("/a/acme/deliveries/" + delivery).Text("#headers"); !strings.Contains(shown, "AmazonSQS.SendMessage") || strings.Contains(shown, "webhook-signature") {
		t.Errorf("a viewer sees the request as %s", shown)
	}
	if tables := s.TablesHolding("hunter2"); tables != nil {
		t.Errorf("the secret is in %v", tables)
	}

	next, err := seal.New("another-secret-key-of-a-test-installation")
	s.Must(err)
	next.Other = s.Box
	_, err = endpoint.Reseal(t.Context(), s.DB, next)
	s.Must(err)
	next.Other = nil
	set, err := endpoint.OpenCredentials(next, e.ID, nil, nil, testenv.Value[[]byte](t, s.DB.Pool, "SELECT aws_sealed FROM endpoints"))
	if s.Must(err); set.AWS.SecretAccessKey != secret {
		t.Errorf("under the new key it is %+v", set.AWS)
	}
	s.API.Do("DELETE", endpoints+"/"+e.ID, "").Want(204)
	s.WantCount(1, "endpoints WHERE aws_sealed IS NULL")
	if n := s.owner.Get("/a/acme/deliveries/" + delivery).Want(200).Find("#curl").Length(); n != 0 {
		t.Error("a deleted queue's delivery offers a request")
	}
}

func TestFormTellsTheKindFromWhatIsPastedAndKeepsWhatWasTyped(t *testing.T) {
	s := withoutRoles(t)
	for pasted, want := range map[string]string{
		" " + queueURL + " ": "sqs " + queueURL,
		queueARN:             "sqs " + queueURL,
		"arn:aws:events:eu-west-1:123456789012:event-bus/shop": "eventbridge https://events.eu-west-1.amazonaws.com",
	} {
		blank := s.owner.Get("/a/acme/endpoints/new")
		asked := blank.Form("main form").Submit("url", pasted, "description", "Typed first").Want(200)
		form := asked.Form("main form")
		if strings.Contains(blank.Body, "aws.") || form.Get("aws.region") != region || form.Has("headers") || form.Has("aws.role_arn") {
			t.Errorf("after %s the form has %v", pasted, form.Values)
		}
		saved := form.Submit("aws.access_key_id", " akiaxxxxxxxxxxxxxxxx", "aws.secret_access_key", someKey.SecretAccessKey+" ").Want(303)
		s.WantCount(1, "endpoints WHERE $1 LIKE '%' || id || '%' AND kind || ' ' || url = $2 AND description = 'Typed first'", saved.Location(), want)
	}

	form := s.owner.Get("/a/acme/endpoints/new").Form("main form").To("/a/acme/endpoints?try=kind")
	form = form.Submit("to", "s3", "description", "Archive").Want(200).Form("main form")
	refused := form.Submit("url", "s3://archive/in", "aws.access_key_id", someKey.AccessKeyID, "aws.secret_access_key", someKey.SecretAccessKey).Want(422)
	testenv.WantIn(t, "the region's note", refused.Text(`[id="aws.region-note"]`), "because the address names none")
	saved := refused.Form("main form").Submit("aws.region", "EU-West-1").Land()
	testenv.WantIn(t, "the endpoint's page", saved.Text("main"), "Archive", "https://archive.s3.eu-west-1.amazonaws.com/in", "arn:aws:s3:::archive/in/*")
}

func TestAddressGuardStopsABucketAtAPrivateAddress(t *testing.T) {
	s := withoutRoles(t)
	receiver := rig.NewReceiver(t)
	s.add(request{Kind: "s3", URL: receiver.URL + "/bucket", AWS: someKey})
	s.Endpoints.Network.Allow = nil
	s.startWorker()
	if d := s.send("order.paid", "{}", history.Failed); !d.Attempts[0].FailedWith(attempt.Blocked) || len(receiver.Requests()) > 0 {
		t.Errorf("got %+v", d.Attempts[0].Outcome)
	}
}

func TestSvixClientCannotTurnABucketIntoAPlainURL(t *testing.T) {
	s := withoutRoles(t)
	e := s.add(request{Kind: "s3", URL: "https://storage.example.com/bucket", AWS: someKey})
	path := "/svix/api/v1/app/acme/endpoint/" + e.ID
	s.API.Do("PUT", path, `{"url": "`+e.URL+`", "description": "Renamed"}`).Want(200)
	s.API.Do("PATCH", path, `{"url": "https://example.com/hooks"}`).Want(422).WantBody("S3 bucket")
	s.WantCount(1, "endpoints WHERE kind = 's3' AND description = 'Renamed' AND aws_sealed IS NOT NULL AND url = $1", e.URL)
}

func TestFirstStepsOfABusSayWhatATestCannotShow(t *testing.T) {
	s := withoutRoles(t)
	e := s.add(request{URL: "arn:aws:events:eu-west-1:123456789012:event-bus/shop", AWS: someKey})
	site.WantText(t, s.owner.Get("/a/acme/endpoints/"+e.ID), "#first-steps", "with a key or a role", "a bus that does not exist")
}
