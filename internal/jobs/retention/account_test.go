package retention_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs/retention"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// furnish gives an account rows in as many tables as it can, and returns the ids
// by which those that do not name it are found.
func furnish(s *site.Site, t *testing.T, id, url string) []string {
	t.Helper()
	scope, path := s.Account(id), "/api/v1/accounts/"+id
	e := s.Endpoint(scope, url)
	s.Member(scope, "owner@"+id+".example.com", auth.Owner)
	s.API.Do("POST", path+"/keys", `{"name": "a key"}`).Want(201)
	s.API.Do("POST", path+"/portal-links", `{"email": "ann@example.com", "role": "viewer"}`).Want(201)
	s.API.Do("PUT", path, `{"suspended": true}`).Want(200)
	s.API.Do("PUT", path, `{"suspended": false}`).Want(200)
	s.Exec(`WITH i AS (INSERT INTO fleet_incidents (symptom, name, accounts, began_at, ended_at) VALUES ('no_response', '', 20, now(), now()) RETURNING id)
		INSERT INTO incident_endpoints SELECT $1, id FROM i`, e.ID)
	s.PublishTo(scope, url)
	failed := s.PublishPast(scope, e.ID, "a", `"of `+id+`"`, day, answered(500, 1))
	run, err := resend.StartRecovery(t.Context(), s.DB, s.Waker.Wake, scope, e.ID, resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}})
	s.Must(err)
	s.Exec("INSERT INTO alert_states VALUES ($1, now(), 1)", e.ID)
	s.Exec("INSERT INTO exhausted_deliveries VALUES ($1)", failed)
	s.Exec("INSERT INTO alert_mails (account_id, recipient, subject, body) VALUES ($1, '', '', '')", id)
	return []string{e.ID, failed, run.ID}
}

func TestDeletingAnAccountLeavesNoRowOfItAndFreesItsID(t *testing.T) {
	t.Parallel()
	const path = "/api/v1/accounts/leaving"
	web, url := site.New(t), rig.NewReceiver(t).URL
	s := scene{Rig: web.Rig, t: t}
	ids := furnish(web, t, "leaving", url)
	others := append(furnish(web, t, "staying", url), "staying", "both@example.com")
	s.User(s.Account("staying"), "both@example.com", auth.Member)
	before := map[string]string{}
	for _, id := range others {
		before[id] = s.rowsWith(id)
	}
	web.API.Do("POST", path+"/users", `{"email": "both@example.com", "name": "Both", "role": "member"}`).Want(201)

	web.API.Do("DELETE", path, "").Want(204)
	for _, id := range ids {
		if left := s.rowsWith(id); left != "" {
			t.Errorf("%s is still in %s", id, left)
		}
	}
	if left := s.rowsWith("leaving"); left != "audit_log:1" || s.Count("audit_log WHERE account_id IS NULL AND subject_name = 'leaving'") != 1 {
		t.Errorf("want only the entry that says it was deleted, but it is in %s", left)
	}
	for id, was := range before {
		if is := s.rowsWith(id); is != was {
			t.Errorf("%s was in %s, and is in %s", id, was, is)
		}
	}
	s.CheckCaches()
	web.API.Do("DELETE", path, "").Want(404)
	web.API.Do("POST", path+"/events", `{"type": "a", "payload": 1}`).Want(404)
	web.API.Do("DELETE", "/api/v1/accounts/_operator", "").Want(409)

	web.API.Do("PUT", path, `{"name": "Another"}`).Want(201)
	web.API.Do("POST", path+"/events", `{"type": "a", "payload": 1}`).Want(202)
	s.WantCount(1, "events WHERE account_id = 'leaving'")
}

func TestWorkerFinishesADeletionThatTheCallerLeft(t *testing.T) {
	s := newScene(t)
	s.addMany("event", 600, 1, 1)
	_, err := s.DB.CloseAccount(t.Context(), "acme")
	s.Must(err)
	s.prune()
	if left := s.rowsWith("acme"); left != "" {
		t.Errorf("it is still in %s", left)
	}
}

func TestLateWorkerLeavesAloneTheNewAccountUnderADeletedID(t *testing.T) {
	s := newScene(t)
	_, err := retention.DeleteAccount(t.Context(), s.DB, s.Operator, "acme")
	s.Must(err)
	scope := s.Account("acme")
	s.Endpoint(scope, s.receiver.URL)
	s.PublishOne(scope)

	s.Must(retention.Purge(t.Context(), s.DB, "acme"))
	s.WantCount(1, "owed_sends")
}

func TestAccountCanBeDeletedWhileItsRequestIsInFlight(t *testing.T) {
	s := newScene(t)
	hold, release := rig.Hold(500)
	s.receiver.Script(hold)
	stop := s.StartWorker()
	s.PublishOne(s.scope)
	s.receiver.Wait(1)
	if finished, err := retention.DeleteAccount(t.Context(), s.DB, s.Operator, "acme"); !finished || err != nil {
		t.Fatalf("finished is %t: %v", finished, err)
	}
	release()
	stop()
	if left := s.rowsWith(s.endpoint); left != "" {
		t.Errorf("it is still in %s", left)
	}
}
