package web_test

import (
	"context"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/submission"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/views/ui"
)

func keyForm(c *site.Client) site.Form {
	return c.Get("/a/acme/settings").Form("#new-key").Fill("name", "Poller")
}

func ageForms(s site.Scene, by string) {
	s.Exec("UPDATE form_submissions SET created_at = created_at - $1::interval, expires_at = expires_at - $1::interval", by)
}

func TestReloadShowsTheFirstResultForTenMinutesAndNeverActsAgain(t *testing.T) {
	s := site.NewScene(t)
	s.Exec("DELETE FROM form_submissions") // the login's
	form := keyForm(s.Owner)
	key := form.Submit().Want(200).Text("#shown-once")
	if s.Count("form_submissions WHERE position($1 IN result_sealed) = 0", []byte(key)) != 1 {
		t.Error("want one result, in which the key cannot be read")
	}
	ageForms(s, "9 minutes")
	s.Must(s.Jobs().Once(t.Context()))
	site.WantText(t, form.Submit().Want(200), "#shown-once", key)

	ageForms(s, "1 minute")
	site.WantText(t, form.Submit().Want(409), "main", "already done")
	ageForms(s, "13 days")
	s.Must(s.Jobs().Once(t.Context()))
	site.WantText(t, form.Submit().Want(409), "main", "already done")
	if s.Count("api_keys") != 1 || s.Count("form_submissions WHERE result_sealed IS NOT NULL") != 0 {
		t.Error("a second key was made, or the result was kept")
	}
	ageForms(s, "1 day")
	if s.Must(s.Jobs().Once(t.Context())); s.Count("form_submissions") != 0 {
		t.Error("the form is remembered for longer than a session lasts")
	}
}

func TestOtherValuesOrACorrectionMakeAnotherIntent(t *testing.T) {
	s := site.NewScene(t)
	form := keyForm(s.Owner)
	form.Submit("name", " ").Want(422)
	first, second := form.Submit("name", "One").Want(200), form.Submit("name", "Two").Want(200)
	if first.Text("#shown-once") == second.Text("#shown-once") {
		t.Error("another name got the first key")
	}
	s.WantCount(2, "api_keys")

	add := s.Owner.Get("/a/acme/endpoints/new").Form("main form")
	add.Submit("url", s.Receiver.URL+"/one").Want(303)
	add.Submit("url", s.Receiver.URL+"/two").Want(303)
	s.WantCount(2, "endpoints")
}

func TestFormWithoutATokenIsRefusedButALogoutNeedsNone(t *testing.T) {
	s := site.NewScene(t)
	for _, form := range []site.Form{
		keyForm(s.Owner),
		s.Owner.Get("/a/acme/endpoints/new").Form("main form").Fill("url", s.Receiver.URL),
		s.Visitor().Get("/login").Form("main form").Fill("email", "owner@example.com", "password", rig.Password),
	} {
		form.Del(ui.TokenField)
		s.StoresNothing(form.Action(), func() {
			site.WantText(t, form.Submit().Want(400), "main", "has no form_token, so nothing was done", "load its page again")
		})
	}
	copied := s.Owner.Twin()
	s.Owner.Do("POST", "/logout", "").Want(303)
	copied.Get("/a/acme").Want(303)
}

func TestRefusedFormWorksOnceItsCauseIsGone(t *testing.T) {
	s := site.NewScene(t)
	form := site.RowForm(s.Owner.Get("/a/acme/settings"), "owner@example.com", "role").Fill("role", "member")
	site.WantText(t, form.Submit().Want(409), "main", "last owner")
	s.User(s.Scope, "ann@example.com", auth.Owner)
	form.Submit().Want(303)
	form.Submit().Want(303) // though they may no longer do it
}

func TestSecretIsShownAgainOnlyToItsSessionWithItsRole(t *testing.T) {
	s := site.NewScene(t)
	for name, lose := range map[string]func(ann *site.Client, email string){
		"out":  func(ann *site.Client, _ string) { ann.Twin().Post("/logout", nil).Want(303) },
		"anew": func(ann *site.Client, email string) { site.LogIn(ann.Get("/login"), email, rig.Password).Want(303) },
		"removed": func(_ *site.Client, email string) {
			site.RowForm(s.Owner.Get("/a/acme/settings"), email, "remove").Submit().Want(303)
		},
		"demoted": func(_ *site.Client, email string) {
			site.RowForm(s.Owner.Get("/a/acme/settings"), email, "role").Submit("role", "viewer").Want(303)
		},
	} {
		ann := s.Member(s.Scope, name+"@example.com", auth.Owner)
		form := keyForm(ann)
		key := form.Submit().Want(200).Text("#shown-once")
		lose(ann, name+"@example.com")
		for _, c := range []*site.Client{ann, s.Owner, s.Visitor()} {
			if got := c.Post(form.Action(), form.Values); got.Status == 200 || strings.Contains(got.Body, key) {
				t.Errorf("%s: %s", name, got)
			}
		}
	}
	s.WantCount(4, "api_keys")
}

func TestSpentLinkLetsInNoOtherBrowserAndNotItsOwnAfterALogout(t *testing.T) {
	s := site.NewScene(t)
	ann, other := s.Visitor(), s.Visitor()
	link := s.PortalLink("acme", "ann@example.com", auth.Owner)
	form := ann.Get(link).Form("main form")
	other.Get(link).Want(200)
	form.Submit().Want(303)
	for _, c := range []*site.Client{other, s.Visitor()} {
		c.Post(form.Action(), form.Values).Want(404)
		c.Get("/a/acme").Want(303)
	}
	form.Submit().Follow().Form("header form").Submit().Want(303)
	form.Submit().Want(404)
	ann.Get("/a/acme").Want(303)
}

func TestLoginFormWorksAgainAfterALogout(t *testing.T) {
	s := site.NewScene(t)
	form := s.Visitor().Get("/login").Form("main form").Fill("email", "owner@example.com", "password", rig.Password)
	for range 2 {
		page := form.Submit().Land()
		site.WantText(t, page, ".who", "owner@example.com")
		page.Form("header form").Submit().Want(303)
	}
}

// blockKeys makes the creation of a key wait, until the function that it returns is called.
func blockKeys(t *testing.T, s site.Scene) (waiting, release func()) {
	tx, err := s.DB.Pool.Begin(t.Context())
	s.Must(err)
	release = sync.OnceFunc(func() { _ = tx.Rollback(context.Background()) })
	t.Cleanup(release)
	_, err = tx.Exec(t.Context(), "LOCK api_keys IN SHARE MODE")
	s.Must(err)
	return func() {
		testenv.Eventually(t, "the key to wait", func() bool {
			return s.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
		})
	}, release
}

func TestCancelledRequestFinishesAndAnotherProcessBehindAPoolerShowsItsResult(t *testing.T) {
	s := site.NewScene(t)
	s.Exec("DELETE FROM form_submissions") // the login's
	// With one connection for the first request, the waiting ones and a page must share the other.
	second := s.BehindPooler(2)
	form := keyForm(s.Owner.At(second))
	waiting, release := blockKeys(t, s)
	hangUp := form.SubmitAndHangUp()
	waiting()
	hangUp()

	time.AfterFunc(300*time.Millisecond, release)
	answers := append(form.SubmitAtOnce(8), s.Owner.Post(form.Action(), form.Values))
	for _, answer := range answers {
		site.WantText(t, answer.Want(200), "#shown-once", "wbk_", answers[0].Text("#shown-once"))
	}
	if s.Count("api_keys") != 1 || s.Count("form_submissions") != 1 {
		t.Error("want one key from one form")
	}
}

func TestFormWhoseProcessDiedOrFailedIsNotRepeatedUnasked(t *testing.T) {
	s := site.NewScene(t)
	died := keyForm(s.Owner)
	died.Submit().Want(200)
	s.Exec("UPDATE form_submissions SET result_sealed = NULL, lease_ends_at = now() + interval '200 milliseconds'")

	failed := keyForm(s.Owner)
	s.Exec("ALTER TABLE api_keys RENAME TO away")
	failed.Submit().Want(500)
	s.Exec("ALTER TABLE away RENAME TO api_keys")

	for i, form := range []site.Form{died, failed} {
		page := form.Submit().Want(409)
		if site.WantText(t, page, "main", "may already be done"); s.Count("api_keys") != 1+i {
			t.Error("the form was repeated")
		}
		site.WantText(t, page.Form("main form").Submit().Want(200), "#shown-once", "wbk_")
	}
}

func TestStrangersLeaveABoundedNumberOfRows(t *testing.T) {
	s := site.NewScene(t)
	keyForm(s.Owner).Submit().Want(200)
	s.StoresNothing("a stranger's refused forms", func() {
		for _, path := range []string{"/login", "/staff/login", "/portal-link", "/logout", "/a/acme/settings/keys"} {
			s.Visitor().Post(path, url.Values{ui.TokenField: {"made up"}})
		}
	})
	s.Exec("DELETE FROM form_submissions")
	s.ByLink("acme", "ann@example.com", auth.Owner)
	s.Exec(`INSERT INTO form_submissions (form_hash, share_hash, created_at, expires_at)
		SELECT int4send(n), share_hash, created_at - n * interval '1 ms', expires_at FROM form_submissions, generate_series(1, $1) n`, submission.MaxPerShare+5)
	keyForm(s.Owner).Submit().Want(200)
	s.ByLink("acme", "bo@example.com", auth.Owner)
	if all, kept := s.Count("form_submissions"), s.Count("form_submissions WHERE result_sealed IS NOT NULL"); all != submission.MaxPerShare+1 || kept != 3 {
		t.Errorf("there are %d rows and %d results, want the strangers' newest and the account's one", all, kept)
	}
}

func TestDoubleClicksOnASlowLineActOnceWithoutScript(t *testing.T) {
	s := site.NewMailScene(t)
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

	r.Go(slow + s.PortalLink("acme", "bo@example.com", auth.Owner))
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
	s := site.NewScene(t)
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
