package portal_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestCustomerPicksSlackSeesThePreviewSavesAndGetsAPassingTest(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	r := s.Browse(t)
	pickSlack := func() {
		r.Go(r.Home + "/endpoints/new")
		r.Fill("#url", s.Receiver.URL+"/services/T01/B02/hunter2")
		r.Click("#advanced > summary")
		r.Click("#body summary")
		r.Fill("#format", "slack")
		r.Submit("#preview-body")
	}
	pickSlack()
	r.Sees("#body", "a test event's body", `"plain_text"`)
	s.Publish(s.Scope, "deal.won", `{"note": "<!channel> Zoë"}`)
	pickSlack()
	r.Sees("[data-body-preview]", "deal.won", "note: &lt;!channel&gt; Zoë")
	r.Submit("main form .primary")
	r.Click("#settings > summary")
	r.Sees(".facts", "The Slack format", "/services/T01/B02/****")
	r.Submit("#test button")
	r.WaitFor("[data-test=delivered]")
	if got := s.Receiver.Wait(1)[0]; got.URI != "/services/T01/B02/hunter2" || !bytes.Contains(got.Body, []byte(`"text":"test: true"`)) {
		t.Errorf("%s got %s", got.URI, got.Body)
	}
}

func TestDeliveryShowsTheBodyOfEachAttemptAfterTheTransformHasChanged(t *testing.T) {
	s := newScene(t)
	hook := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Transform: new(`{"total": payload.amount}`), RetryPolicy: s.Policy("patient", 3, 3600)}).ID
	s.StartWorker()
	id := s.Publish(s.Scope, "invoice.paid", `{"total": 12, "note": "<script>"}`).Deliveries[0].ID
	path := "/a/acme/deliveries/" + id
	s.WaitAttempts(s.Scope, id, 1)
	page := s.Owner.Get(path)
	site.WantText(t, page, "[data-status=none]", "Transform failed", `there is no key "amount"`, "Your handler did not run")
	site.WantText(t, page, "#delivery", "needs a fix from you")

	var d history.Delivery
	for i, f := range []endpoint.Fields{{Transform: new(`{"sum": payload.total, "text": payload.note}`)}, {Transform: new(""), Format: new("CloudEvents")}, {Format: new("")}} {
		s.Edit(s.Scope, hook, f)
		s.Owner.Get(path).Form("[action$=replay]").Submit().Want(303)
		d = s.WaitAttempts(s.Scope, id, i+2)
	}
	s.Must(s.Endpoints.Delete(t.Context(), s.Scope, hook))
	viewer := s.Member(s.Scope, "viewer@example.com", auth.Viewer)
	site.WantText(t, viewer.Get(path), "#bodies", "payload.amount", "The transform fails on this event", `"text": "<script>"`, `"specversion": "1.0"`, "The payload, as it was published")
	for i, sent := range s.Receiver.Requests() {
		query := "/body?attempt=" + d.Attempts[i+1].ID
		if page, api := viewer.Get(path+query).Body, s.API.Get("/api/v1/accounts/acme/deliveries/"+id+query).Body; page != string(sent.Body) || api != page {
			t.Errorf("sent %s, and shows %s and %s", sent.Body, page, api)
		}
	}
	if got := s.Receiver.Requests(); len(got) != 3 || got[1].Header.Get("Content-Type") != "application/cloudevents+json" {
		t.Errorf("the receiver got %v", got)
	}
	viewer.Get(path + "/body?attempt=" + d.Attempts[0].ID).Want(409)
}

func TestFormKeepsCredentialsThatItCannotShow(t *testing.T) {
	s, ca := newScene(t), receiver.NewAuthority(t)
	certificate, key := receiver.AsPEM(t, ca.Issue(t, "acme"))
	pasted := func(pem string) string { return "  " + strings.ReplaceAll(pem, "\n", "\r\n  ") }
	page := s.Owner.Get("/a/acme/endpoints/new").Form("main form").Submit(
		"url", s.Receiver.URL, "format", "teams", "tls.client_certificate", pasted(certificate), "tls.client_key", pasted(key),
		"oauth2.token_url", " https://auth.example.com/token ", "oauth2.client_id", "acme", "oauth2.client_secret", "hunter2", "oauth2.scopes", "a, b",
	).Follow()
	site.WantText(t, page, ".facts", "The client acme at https://auth.example.com/token", "Scopes: a b", `"acme", valid until`, "Microsoft Teams")
	edit := page.Find(`a[href$="/edit"]`).AttrOr("href", "")
	stored := func() string {
		row, err := s.DB.GetEndpoint(t.Context(), store.GetEndpointParams{AccountID: "acme", ID: strings.Split(edit, "/")[4]})
		s.Must(err)
		set, err := endpoint.OpenCredentials(s.Box, row.ID, row.OAuth2Sealed, row.TLSSealed, row.AWSSealed)
		s.Must(err)
		return fmt.Sprint(row.Format, set.OAuth2, set.TLS)
	}
	before, form := stored(), s.Owner.Get(edit)
	if strings.Contains(form.Body, "hunter2") || strings.Contains(form.Body, "PRIVATE KEY") || !strings.Contains(before, "hunter2") || !strings.Contains(before, key) {
		t.Fatalf("stored %s, and shows %s", before, form.Text("form"))
	}
	form.Form("main form").Submit("description", "Mine").Want(303)
	refused := s.Owner.Get(edit).Form("main form").Submit("oauth2.token_url", "https://other.example.com/token")
	if site.WantText(t, refused.Want(422), "#oauth2[open] .field-error", "typed again"); stored() != before {
		t.Errorf("%s became %s", before, stored())
	}
	s.Owner.Get(edit).Form("main form").Submit("oauth2.token_url", "", "tls.client_certificate", "", "format", "").Want(303)
	if got := stored(); got != "<nil> <nil>" {
		t.Errorf("emptied, it holds %s", got)
	}
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "main", "OAuth2: acme at https://auth.example.com/token a b → none", "Body: Microsoft Teams → the payload")
}
