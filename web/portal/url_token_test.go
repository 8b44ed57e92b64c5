package portal_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/credential"
)

func TestTokenInAPathIsReadOnlyByThoseWhoMayEditIt(t *testing.T) {
	t.Parallel()
	const token, path = "2k9xq4b", "/hooks/catch/1234567/2k9xq4b/"
	s, to := site.New(t), rig.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/login?from="+r.URL.Path)
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, "nothing at "+r.URL.Path)
	})
	acme := s.Account("acme")
	alerts, err := s.Operator.Scope(t.Context(), account.OperatorID)
	s.Must(err)
	s.Endpoint(alerts, rig.NewReceiver(t).URL)
	e := s.Endpoint(acme, to.URL+path, endpoint.Fields{CaptureBytes: new(200), RetryPolicy: s.Policy("once", 1, 1)})
	oauth := s.Endpoint(acme, to.URL, endpoint.Fields{
		EventTypes: &[]string{"none"}, OAuth2: &credential.OAuth2{TokenURL: to.URL + path, ClientID: "a", ClientSecret: "b"},
	})
	stop := s.StartWorker()
	d := s.WaitState(acme, s.PublishOne(acme), history.Failed)
	callback := s.WaitAttempts(acme, s.PublishTo(acme, to.URL+path), 1)
	stop()
	s.Must(s.Jobs().Once(t.Context()))
	if got := to.Requests()[0].URI; got != path {
		t.Errorf("the request went to %s", got)
	}

	member, viewer := s.Member(acme, "member@example.com", auth.Member), s.Member(acme, "viewer@example.com", auth.Viewer)
	staff := s.Staff("Sam", "sam@example.com", auth.Admin)
	staff.Impersonate("acme", "Ticket 1", auth.ReplayMode)
	page := "/a/acme/endpoints/" + e.ID
	editors := []string{page, "/a/acme/endpoints", "/a/acme/endpoints/" + oauth.ID, "/a/acme/deliveries/" + d.ID, "/a/acme/deliveries/" + callback.ID}
	for _, address := range append(editors, "/a/acme/deliveries", "/a/acme/deliveries/export", "/a/acme/activity", "/a/acme/events/"+d.EventID) {
		for _, reader := range []*site.Client{viewer, staff} {
			if body := reader.Get(address).Want(200).Body; strings.Contains(body, token) || !strings.Contains(body, "/hooks/catch/1234567/****/") {
				t.Errorf("%s shows the token, or no masked URL", address)
			}
		}
	}
	for _, address := range []string{"/staff/accounts/acme", "/staff/accounts/acme?focus=" + e.ID, "/staff/fleet", "/staff/audit"} {
		if strings.Contains(staff.Get(address).Want(200).Body, token) {
			t.Errorf("%s shows the token", address)
		}
	}
	for _, address := range append(editors, page+"/edit") {
		if !strings.Contains(member.Get(address).Want(200).Body, to.URL+path) {
			t.Errorf("%s keeps the path from a member", address)
		}
	}
	site.WantText(t, member.Get("/a/acme/deliveries/"+d.ID), "#curl", "localhost:3000"+path)
	for _, address := range []string{"/endpoints", "/endpoints/" + e.ID, "/deliveries", "/deliveries/" + callback.ID} {
		if body := s.API.Get("/api/v1/accounts/acme" + address).Want(200).Body; !strings.Contains(body, `url":"`+to.URL+path) {
			t.Errorf("the API's %s keeps the path from the operator: %s", address, body)
		}
	}

	if s.Count("events WHERE account_id = '_operator'") == 0 {
		t.Error("no alert was raised")
	}
	if tables := s.TablesHolding(token); len(tables) > 0 {
		t.Errorf("the token is in clear in %v", tables)
	}
}

func TestNewTokenCountsAsANewURL(t *testing.T) {
	t.Parallel()
	s, to := site.New(t), rig.NewReceiver(t, rig.Status(http.StatusNotFound))
	acme := s.Account("acme")
	e := s.Endpoint(acme, to.URL+"/with/key/first?token=sesame")
	member := s.Member(acme, "member@example.com", auth.Member)
	s.StartWorker()
	delivery := "/a/acme/deliveries/" + s.WaitState(acme, s.PublishOne(acme), history.Retrying).ID

	// The form holds the path, and a mask for the query's secret.
	member.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("description", "Orders").Want(303)
	site.WantText(t, member.Get(delivery), "main", "needs a fix")

	member.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("url", to.URL+"/with/key/second?token=sesame").Want(303)
	site.WantText(t, member.Get(delivery), "main", "URL has changed since the last attempt")
	site.WantText(t, member.Get("/a/acme/activity"), "main", "New secret in the URL")
}
