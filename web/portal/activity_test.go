package portal_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestActivityNamesWhoDidWhatAndHoldsNoSecret(t *testing.T) {
	s := newScene(t)
	address := func(secret string) string {
		return strings.Replace(s.Receiver.URL, "://", "://ann:"+secret+"@", 1) + "/?token=" + secret
	}
	const api = "/api/v1/accounts/acme"
	const signing = "hunter2-is-the-signing-secret"
	settings := `{"url": "` + address("hunter2") + `", "secret": "` + signing + `", "event_types": ["invoice.*"]}`
	id := site.JSON[struct{ ID string }](s.API.Do("POST", api+"/endpoints", settings).Want(201)).ID
	path := "/a/acme/endpoints/" + id
	s.API.Do("PATCH", api+"/endpoints/"+id, settings).Want(200)
	s.API.Do("PATCH", api+"/endpoints/"+id, `{"status": "active"}`).Want(200)
	s.Owner.Get(path + "/edit").Form("main form").Submit().Want(303)
	if entries := s.Count("audit_log"); entries != 3 {
		t.Errorf("edits that changed nothing were logged: %s", s.Owner.Get("/a/acme/activity").Text("#activity"))
	}

	s.API.Do("PATCH", api+"/endpoints/"+id, `{"url": "`+address("hunter22")+`", "secret": "`+signing+`2"}`).Want(200)
	s.Owner.Get(path+"/edit").Form("main form").Submit("events", "choose", "event_types", "invoice.paid").Want(303)
	for _, status := range []string{"paused", "active", "disabled", "active"} {
		s.Owner.Post(path+"/status", url.Values{"status": {status}}).Want(303)
	}
	s.Owner.Post(path+"/test", nil).Want(303)
	s.Owner.Post("/a/acme/deliveries/"+s.PublishOne(s.Scope)+"/replay", nil).Want(303)
	s.Owner.Post(path+"/recover", url.Values{"since": {"2020-01-01"}}).Want(303)
	key := site.JSON[struct{ ID, Key string }](s.API.Do("POST", api+"/keys", `{"name": "CI"}`).Want(201))
	s.Visitor().WithKey(key.Key).Do("DELETE", api+"/endpoints/"+id, "").Want(204)
	s.API.Do("DELETE", api+"/keys/"+key.ID, "").Want(204)
	s.Endpoint(s.Account("other"), s.Receiver.URL)

	const owner = "owner@example.com "
	want := []string{
		"revoked the API key CI", "deleted the endpoint", "created the API key CI", owner + "started a recovery",
		owner + "replayed invoice.paid", owner + "sent the test event", owner + "enabled", owner + "disabled", owner + "resumed", owner + "paused",
		"Event types: invoice.* → invoice.paid", "New secret in the URL New signing secret", "added the endpoint",
		"added the member owner@example.com", "saved the account",
	}
	page := s.Owner.Get("/a/acme/activity").Want(200)
	entries := page.Find("[data-entry]")
	if entries.Length() != len(want) {
		t.Fatalf("the log has %d entries, want %d: %s", entries.Length(), len(want), page.Text("#activity"))
	}
	for i, entry := range entries.EachIter() {
		if got := strings.Join(strings.Fields(entry.Text()), " "); !strings.Contains(got, want[i]) {
			t.Errorf("entry %d reads %q, want %q in it", i, got, want[i])
		}
	}
	for _, link := range entries.Find("a").EachIter() {
		s.Owner.Get(link.AttrOr("href", "")).Want(200)
	}
	if n := s.Count("audit_log a WHERE strpos(a::text, 'hunter2') + strpos(a::text, $1) > 0", key.Key); n > 0 {
		t.Errorf("%d entries hold a secret", n)
	}
}

func TestDatabaseRefusesToRewriteTheActivityLog(t *testing.T) {
	s := newScene(t)
	s.Named("Orders")
	for _, statement := range []string{"UPDATE audit_log SET actor = 'nobody'", "DELETE FROM audit_log", "TRUNCATE audit_log"} {
		if _, err := s.DB.Pool.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), "audit_log") {
			t.Errorf("%s: got %v", statement, err)
		}
	}
}
