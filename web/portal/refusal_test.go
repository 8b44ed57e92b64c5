package portal_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func says(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

const teamsRefusal = "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429 with ContextId tcid=0"

func TestRefusalInsideA200IsRetriedAndIsAFailureEverywhere(t *testing.T) {
	s, scope := site.Acme(t)
	teams, owner := rig.NewReceiver(t, says(teamsRefusal)), s.Member(scope, "owner@example.com", auth.Owner)
	e := s.Endpoint(scope, teams.URL, endpoint.Fields{Format: new("teams"), RateLimit: new(0), CaptureBytes: new(1024), RetryPolicy: s.Policy("twice", 2, 0)})
	s.StartWorker()
	delivery := s.PublishOne(scope)
	s.WaitState(scope, delivery, history.Failed)
	s.WantCount(2, "attempts WHERE status = 200 AND refusal = '429' AND response_prefix IS NULL")
	s.WantCount(1, "failing_endpoints")
	s.CheckCaches()

	const api, label = "/api/v1/accounts/acme", "200, but refused: 429"
	s.API.Get(api + "/deliveries?cause=refused").Want(200).WantBody(`"status":200,"refusal":"429","failure_kind":null`)
	s.API.Get(api + "/deliveries?cause=200").Want(422)
	s.API.Get(api + "/endpoints/" + e.ID).Want(200).WantBody(`never_succeeded`)
	s.API.Get("/svix/api/v1/app/acme/attempt/endpoint/" + e.ID).Want(200).WantBody(`"response":"refused: 429"`)
	owner.Get("/a/acme/deliveries/export").Want(200).WantBody(",429\r\n")
	page := owner.Get("/a/acme/deliveries/" + delivery)
	site.WantText(t, page, `[data-attempt][data-status="200"] .status.bad`, label)
	site.WantText(t, page, "main", "did not post the message. It is getting too many.")
	for _, path := range []string{"", "/deliveries?cause=refused", "/endpoints/" + e.ID} {
		site.WantText(t, owner.Get("/a/acme"+path), "main .status.bad", label)
	}

	test := site.JSON[struct{ Deliveries []struct{ ID string } }](s.API.Do("POST", api+"/endpoints/"+e.ID+"/test", "").Want(202))
	s.WaitAttempts(scope, test.Deliveries[0].ID, 1)
	site.WantText(t, owner.Get("/a/acme/endpoints/"+e.ID), `[data-health="never_succeeded"]`, "Both attempts got "+label)

	teams.Script(says("1"))
	s.API.Do("POST", api+"/deliveries/"+delivery+"/replay", "").Want(202)
	s.WaitState(scope, delivery, history.Delivered)
	s.WantCount(0, "failing_endpoints")
	s.CheckCaches()
}

func TestPlainEndpointGoesByItsStatusLineAlone(t *testing.T) {
	s, scope := site.Acme(t)
	s.Endpoint(scope, rig.NewReceiver(t, says(teamsRefusal)).URL)
	s.StartWorker()
	s.WaitState(scope, s.PublishOne(scope), history.Delivered)
	s.WantCount(1, "attempts WHERE refusal IS NULL")
}

func TestSuccessesAndFailuresAreReadFromTheirPartialIndexes(t *testing.T) {
	s := site.New(t)
	for view, index := range map[string]string{"successes": "attempts_succeeded", "failures": "attempts_against_health"} {
		plan := testenv.Value[string](t, s.DB.Pool, "EXPLAIN (FORMAT YAML) SELECT id FROM "+view+" WHERE endpoint_id = 'a' ORDER BY sent_at DESC LIMIT 1")
		testenv.WantIn(t, "the plan", plan, index)
	}
}
