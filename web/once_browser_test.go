package web_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/testenv/browser"
)

func TestDoubleClicksOnASlowLineActOnceWithoutScript(t *testing.T) {
	s := newMailScene(t)
	const latency = 200 * time.Millisecond
	slow, posts := s.Delayed(latency)
	r := &reader{Page: browser.Open(t), t: t, home: slow + "/a/acme"}
	r.DisableScript()
	doubleClick := func(button string, action audit.Action) {
		t.Helper()
		before, done := posts(), s.Count("audit_log WHERE action = $1", action)
		r.SubmitTwice(button, latency/2)
		if sent, acted := posts()-before, s.Count("audit_log WHERE action = $1", action)-done; sent != 2 || acted != 1 {
			t.Errorf("%q was sent %d times and done %d times, want 2 and 1", action, sent, acted)
		}
	}

	r.Go(slow + s.mailed(func() { s.invite("ann@example.com", "owner") }))
	r.Fill("#name", "Ann")
	r.Fill("#password", newPassword)
	doubleClick("main button", audit.Joined)
	r.sees(".who", "ann@example.com")

	r.Go(slow + s.mailed(func() { s.forgot("owner@example.com") }))
	r.Fill("#password", newPassword)
	doubleClick("main button", audit.ResetPassword)
	r.sees(".who", "owner@example.com")

	r.Go(slow + s.portalLink("acme", "bo@example.com"))
	doubleClick("main button", audit.UsedLink)
	r.sees(".who", "bo@example.com")

	hook := s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{Ordered: new(true)}).ID
	r.Go(r.home + "/deliveries/" + s.BlockQueue(s.scope, hook))
	doubleClick("[action$=skip] button", audit.SkippedInQueue)
	r.WaitFor("#delivery[data-state=failed]")

	r.Go(r.home + "/endpoints/" + hook + "/recover")
	doubleClick("#preview .primary", audit.StartedRecovery)
	r.WaitFor("[data-recovery=running]")

	other := s.Endpoint(s.scope, s.receiver.URL).ID
	r.Go(r.home + "/deliveries/" + s.PublishPast(s.scope, other, "a", "1", time.Hour, failedAt(time.Hour)))
	doubleClick("#replay", audit.Replayed)

	r.Go(r.home + "/settings")
	r.Fill("#name", "Poller")
	doubleClick("#new-key button", audit.CreatedKey)
	s.API.WithKey(r.Text("#shown-once")).Get("/api/v1/accounts/acme/endpoints").Want(200)

	r.Go(r.home + "/endpoints/" + hook + "/rotate")
	r.Submit("main .primary")
	copied := r.Text("#shown-once")
	r.Reload()
	r.sees("#shown-once", copied)
	if secret := s.API.Get("/api/v1/accounts/acme/endpoints/" + hook + "/secret"); !strings.Contains(secret.Body, copied) {
		t.Errorf("%s was copied, but %s", copied, secret)
	}
	if problems := r.ConsoleErrors(); len(problems) > 0 {
		t.Errorf("the console has %q", problems)
	}
}

func TestLivePageKeepsItsTokensAndARestoredOneGetsNewOnes(t *testing.T) {
	s := newScene(t)
	hook := s.named("Orders")
	r := s.browse(t)
	r.Go(r.home + "/endpoints/" + hook)
	token := func() string {
		return browser.Eval[string](r.Page, `document.querySelector("#test [name=form_token]").value`)
	}
	opened := token()
	s.PublishPast(s.scope, hook, "a", "1", time.Hour, failedAt(time.Hour))
	r.returns()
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
