package web_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestDoubleClicksOnASlowLineActOnceWithoutScript(t *testing.T) {
	s := newMailScene(t)
	const latency = 200 * time.Millisecond
	slow, posts := s.Delayed(latency)
	r := site.NewReader(t, slow+"/a/acme")
	r.DisableScript()
	doubleClick := func(button string, action audit.Action) {
		t.Helper()
		before, done := posts(), s.Count("audit_log WHERE action = $1", action)
		r.SubmitTwice(button, latency/2)
		if sent, acted := posts()-before, s.Count("audit_log WHERE action = $1", action)-done; sent != 2 || acted != 1 {
			t.Errorf("%q was sent %d times and done %d times, want 2 and 1", action, sent, acted)
		}
	}

	r.Go(slow + s.Mailed(func() { s.Invite("ann@example.com", "owner") }))
	r.Fill("#name", "Ann")
	r.Fill("#password", site.NewPassword)
	doubleClick("main button", audit.Joined)
	r.Sees(".who", "ann@example.com")

	r.Go(slow + s.Mailed(func() { s.Forgot("owner@example.com") }))
	r.Fill("#password", site.NewPassword)
	doubleClick("main button", audit.ResetPassword)
	r.Sees(".who", "owner@example.com")

	r.Go(slow + s.PortalLink("acme", "bo@example.com"))
	doubleClick("main button", audit.UsedLink)
	r.Sees(".who", "bo@example.com")

	hook := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Ordered: new(true)}).ID
	r.Go(r.Home + "/deliveries/" + s.BlockQueue(s.Scope, hook))
	doubleClick("[action$=skip] button", audit.SkippedInQueue)
	r.WaitFor("#delivery[data-state=failed]")

	r.Go(r.Home + "/endpoints/" + hook + "/recover")
	doubleClick("#preview .primary", audit.StartedRecovery)
	r.WaitFor("[data-recovery=running]")

	other := s.Endpoint(s.Scope, s.Receiver.URL).ID
	r.Go(r.Home + "/deliveries/" + s.PublishPast(s.Scope, other, "a", "1", time.Hour, site.FailedAt(time.Hour)))
	doubleClick("#replay", audit.Replayed)

	r.Go(r.Home + "/settings")
	r.Fill("#name", "Poller")
	doubleClick("#new-key button", audit.CreatedKey)
	s.API.WithKey(r.Text("#shown-once")).Get("/api/v1/accounts/acme/endpoints").Want(200)

	r.Go(r.Home + "/endpoints/" + hook + "/rotate")
	r.Submit("main .primary")
	copied := r.Text("#shown-once")
	r.Reload()
	r.Sees("#shown-once", copied)
	if secret := s.API.Get("/api/v1/accounts/acme/endpoints/" + hook + "/secret"); !strings.Contains(secret.Body, copied) {
		t.Errorf("%s was copied, but %s", copied, secret)
	}
	if problems := r.ConsoleErrors(); len(problems) > 0 {
		t.Errorf("the console has %q", problems)
	}
}

func TestLivePageKeepsItsTokensAndARestoredOneGetsNewOnes(t *testing.T) {
	s := newScene(t)
	hook := s.Named("Orders")
	r := s.Browse(t)
	r.Go(r.Home + "/endpoints/" + hook)
	token := func() string {
		return browser.Eval[string](r.Page, `document.querySelector("#test [name=form_token]").value`)
	}
	opened := token()
	s.PublishPast(s.Scope, hook, "a", "1", time.Hour, site.FailedAt(time.Hour))
	r.Returns()
	r.WaitFor(".delivery-row")
	if token() != opened {
		t.Error("a refresh replaced the token")
	}
	browser.Eval[bool](r.Page, `dispatchEvent(new PageTransitionEvent("pageshow", {persisted: true}))`)
	if token() == opened {
		t.Error("the restored page kept a token that may be spent")
	}
	r.Submit("#test button")
	r.Submit("#test button")
	if n := s.Count("audit_log WHERE action = $1", audit.SentTest); n != 2 {
		t.Errorf("two deliberate tests sent %d", n)
	}
}
