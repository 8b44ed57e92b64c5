package clouds_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/web/api"
)

// moto checks a trust policy only within one account. So all live there, and Waybill is told that its own is this one.
const operatorAccount = "999999999999"

var denied = answer(403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")

type roleScene struct {
	scene
	moto       moto
	sts        *front
	operator   string
	externalID string
}

func newRoleScene(t *testing.T, m moto, operator string) roleScene {
	t.Helper()
	own, sts := m.user(t, operator, "sts:AssumeRole"), newFront(t, m.URL)
	sts.proxy.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte("<Account>"+motoAccount), []byte("<Account>"+operatorAccount), 1)))
		return err
	}
	// moto passes a condition whose key the request lacks, where AWS denies.
	sts.pass = func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if form, _ := url.ParseQuery(string(body)); form.Has("RoleArn") && !form.Has("ExternalId") && !strings.HasSuffix(form.Get("RoleArn"), "/open") {
			denied(w, r)
			return
		}
		sts.proxy.ServeHTTP(w, r)
	}
	s := roleScene{scene: newScene(t, config.AWS{STSURL: sts.URL, AccessKeyID: own.AccessKeyID, SecretAccessKey: own.SecretAccessKey}), moto: m, sts: sts, operator: operator}
	s.externalID = testenv.Value[string](t, s.DB.Pool, "SELECT aws_external_id::text FROM accounts WHERE id = 'acme'")
	return s
}

// trust is the policy on the form, as moto takes it: with the operator's user in place of their account.
func (s roleScene) trust() string {
	s.t.Helper()
	shown := s.owner.Get("/a/acme/endpoints/new?kind=sqs").Find("#trust-policy").Text()
	testenv.WantIn(s.t, "the trust policy", shown, s.externalID, "arn:aws:iam::"+operatorAccount+":root")
	return strings.Replace(shown, operatorAccount+":root", motoAccount+":user/"+s.operator, 1)
}

// role makes one that may send to queues.
func (s roleScene) role(name, trust string) api.AWS {
	s.t.Helper()
	s.moto.iam(s.t, "CreateRole", url.Values{"RoleName": {name}, "AssumeRolePolicyDocument": {trust}})
	s.moto.iam(s.t, "PutRolePolicy", url.Values{"RoleName": {name}, "PolicyName": {"own"}, "PolicyDocument": {allowing("sqs:SendMessage")}})
	return api.AWS{Region: region, RoleARN: "arn:aws:iam::" + motoAccount + ":role/" + name}
}

func roleSendsWithItsOwnCredentials(t *testing.T, at servers) {
	s, q, way := newRoleScene(t, at.moto, "waybill-a"), at.moto.queue(t, "by-role"), newFront(t, at.moto.URL)
	role := s.role("good", s.trust())
	e := s.add(request{Kind: "sqs", URL: way.URL + q.path, AWS: role})
	if e.AWS.ExternalID != s.externalID {
		t.Errorf("it reads back as %+v", e.AWS)
	}
	own, before := s.settings.AccessKeyID, s.sts.signedBy(s.settings.AccessKeyID)
	s.owner.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("description", "An edit that needs no STS").Want(303)
	for range 5 {
		s.Publish(s.scope, "order.paid", oddPayload)
	}
	s.startWorker()
	s.WaitIdle()
	site.WantSigned(t, q.take(5)[0].Request, e.Secret, oddPayload)
	if asked := s.sts.signedBy(own) - before; asked != 1 || way.signedBy(own) != 0 || way.signedBy("ASIA") != 5 {
		t.Errorf("STS was asked %d times; our own key signed %d of the queue's requests, and the role's %d", asked, way.signedBy(own), way.signedBy("ASIA"))
	}

	s.Account("rival")
	body, err := json.Marshal(request{Kind: "sqs", URL: q.url, AWS: role})
	s.Must(err)
	s.API.Do("POST", "/api/v1/accounts/rival/endpoints", string(body)).Want(422).WantBody("could not be assumed")
	role.ExternalID = s.externalID
	body, err = json.Marshal(request{Kind: "sqs", URL: q.url, AWS: role})
	s.Must(err)
	s.API.Do("POST", "/api/v1/accounts/rival/endpoints", string(body)).Want(422).WantBody("cannot be chosen")
}

func failureOfSTSIsOursAndADenialIsTheirs(t *testing.T, at servers) {
	s, q := newRoleScene(t, at.moto, "waybill-b"), at.moto.queue(t, "revoked")
	s.add(request{Kind: "sqs", URL: q.url, AWS: s.role("revoked", s.trust())})
	s.sts.play(answer(400, "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>"), hang)
	stop := s.startWorker()
	d := s.send("order.paid", "{}", history.Delivered) // its policy allows one attempt, and ours spend none
	testenv.WantIn(t, "the timeline", s.page(d).Text(".timeline"), "Our side failed", "This was our fault", "for the role: Throttling")
	if len(d.Attempts) < 3 || s.Count("failures") != 0 {
		t.Errorf("there were %d attempts, and %d count against the endpoint", len(d.Attempts), s.Count("failures"))
	}

	stop()
	at.moto.iam(t, "UpdateAssumeRolePolicy", url.Values{"RoleName": {"revoked"}, "PolicyDocument": {strings.Replace(s.trust(), s.externalID, "another", 1)}})
	s.startWorker()
	d = s.send("order.paid", "{}", history.Failed)
	testenv.WantIn(t, "the timeline", s.page(d).Text("#delivery"), "AWS did not let us assume", "It did not reach the queue", "AccessDenied")
	s.WantCount(1, "failures")
	q.take(1)
}

// It starts no worker, so nothing is sent to the address of Amazon's.
func badRoleOrKeyNamesItsCauseAndStoresNothing(t *testing.T, at servers) {
	s := newRoleScene(t, at.moto, "waybill-c")
	trust, key := s.trust(), at.moto.key
	lead, _, _ := strings.Cut(trust, `"Condition"`)
	open := s.role("open", strings.TrimRight(lead, ", \n")+"}}")
	for _, c := range []struct {
		aws   api.AWS
		cause string
	}{
		{open, "can be assumed without your external id"},
		{s.role("stranger", strings.Replace(trust, s.externalID, "another", 1)), "allows arn:aws:iam::999999999999:root with the external id " + s.externalID},
		{api.AWS{RoleARN: " ARN:AWS:IAM::" + operatorAccount + ":role/admin"}, "is in our own AWS account"},
		{withSecret(key, "hunter2"+key.SecretAccessKey[7:]), "is not that key's secret"},
		{api.AWS{AccessKeyID: "AKIAXXXXXXXXXXXXXXXX", SecretAccessKey: key.SecretAccessKey}, "is not an active key"},
	} {
		s.refuses(request{URL: queueARN, AWS: c.aws}, 422, c.cause)
	}

	good := s.role("fine", trust)
	assumed := answer(200, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASIA</AccessKeyId></Credentials></AssumeRoleResult></AssumeRoleResponse>")
	s.sts.play(assumed, denied, assumed) // a policy that takes any external id
	s.refuses(request{URL: queueARN, AWS: good}, 422, "can be assumed without your external id")
	s.sts.play(assumed, answer(500, ""))
	s.refuses(request{URL: queueARN, AWS: good}, 503, "this is our fault")

	e := s.add(request{URL: queueARN, AWS: key})
	s.StoresNothing("an edit to an open role", func() {
		s.API.Do("PATCH", endpoints+"/"+e.ID, `{"aws": {"role_arn": "`+open.RoleARN+`"}}`).Want(422)
	})
	s.owner.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("aws.access_key_id", "", "aws.role_arn", good.RoleARN).Want(303)
	if got := site.JSON[made](s.API.Get(endpoints + "/" + e.ID)).AWS; got != (api.AWS{Region: region, RoleARN: good.RoleARN, ExternalID: s.externalID}) {
		t.Errorf("after the change to a role, it reads %+v", got)
	}
}

func ownIdentityComesFromWhatTheEnvironmentSays(t *testing.T, at servers) {
	token := filepath.Join(t.TempDir(), "token")
	testenv.Must(t, os.WriteFile(token, []byte("the-token\n"), 0o600))
	key := at.moto.key
	agent := testenv.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "the-token" {
			answer(200, `{"AccessKeyId": "`+key.AccessKeyID+`", "SecretAccessKey": "`+key.SecretAccessKey+`"}`)(w, r)
		}
	})
	// moto wants a signature even on this exchange, which has none.
	exchange := newFront(t, at.moto.URL)
	exchange.play(answer(200, "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>"+key.AccessKeyID+"</AccessKeyId><SecretAccessKey>"+
		key.SecretAccessKey+"</SecretAccessKey><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"))
	for _, environment := range [][]string{
		{"WAYBILL_AWS_STS_URL=" + at.moto.URL, "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + agent, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=" + token},
		{"WAYBILL_AWS_STS_URL=" + exchange.URL, "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/pod", "AWS_WEB_IDENTITY_TOKEN_FILE=" + token},
	} {
		settings, err := config.Load(environment)
		testenv.Must(t, err)
		if who, err := awssts.New(settings.AWS, slog.New(slog.DiscardHandler)).Principal(t.Context()); who != "arn:aws:iam::"+motoAccount+":root" {
			t.Errorf("%v: got %q, %v", environment, who, err)
		}
	}
	if _, err := config.Load([]string{"WAYBILL_AWS_STS_URL=" + at.moto.URL}); err == nil || !strings.Contains(err.Error(), "has no AWS identity") {
		t.Errorf("with no identity: %v", err)
	}
}
