package web_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const newPassword = "a password chosen later"

// mailScene is a scene that can send mail.
type mailScene struct {
	scene
	box *mailbox.Mailbox
}

func newMailScene(t *testing.T, changes ...func(*config.Settings)) mailScene {
	t.Helper()
	box := mailbox.New(t)
	changes = append(changes, func(s *config.Settings) { s.SMTPURL, s.MailFrom = box.URL, "webhooks@example.com" })
	return mailScene{newScene(t, changes...), box}
}

// mailed returns the link in the mail that send causes.
func (s mailScene) mailed(send func()) string {
	before := len(s.box.Messages())
	send()
	return s.API.PathIn(s.box.Wait(before + 1)[before].Text)
}

func (s scene) invite(email, role string) site.Response {
	return s.owner.Get("/a/acme/settings").Form("#invite").Submit("email", email, "role", role)
}

func (s scene) copiedInvitation(email string) string {
	return s.API.PathIn(s.invite(email, "member").Want(200).Text("#shown-once"))
}

func (s scene) forgot(email string, headers ...string) site.Response {
	return s.Visitor().Post("/forgot", url.Values{"email": {email}}, headers...)
}

func (s scene) tryLogin(email, password string, headers ...string) site.Response {
	return s.Visitor().Post("/login", url.Values{"email": {email}, "password": {password}}, headers...)
}

func TestMailedInvitationWorksOnceAndOpeningItDoesNotUseItUp(t *testing.T) {
	s := newMailScene(t)
	link := s.mailed(func() {
		if page := s.invite(" Ann@Example.com ", "viewer").Follow(); strings.Contains(page.Body, "token=") {
			t.Error("the inviter is shown a link that was mailed")
		}
	})
	if mail := s.box.Messages()[0]; !slices.Equal(mail.To, []string{"ann@example.com"}) || !strings.Contains(mail.Text, s.URL+link) {
		t.Errorf("the mail is %+v", mail)
	}
	s.StoresNothing("opening the link", func() { s.Visitor().Get(link).Want(200) })
	s.Visitor().Get(strings.Replace(link, "invitation", "reset", 1)).Want(404)

	ann := s.Visitor()
	form := ann.Get(link).Form("main form")
	form.Submit("name", "Ann", "password", "short").Want(422)
	form.Submit("password", "").Want(422)
	form.Submit("password", newPassword).Follow().Want(200)
	ann.Get("/a/acme/endpoints/new").Want(403)
	wantText(t, s.Visitor().Post(form.Action(), form.Values).Want(404), "main", "has been used")
	s.invite("ann@example.com", "owner").Want(409)
	wantText(t, s.owner.Get("/a/acme/activity"), "#activity", "owner@example.com invited ann@example.com", "ann@example.com accepted")
}

func TestInvitationEndsWhenItExpiresIsReplacedOrWithdrawnOrItsMakerIsDemoted(t *testing.T) {
	s := newScene(t)
	s.Member(s.scope, "second@example.com", auth.Owner)
	for _, end := range []func(){
		func() { s.Exec("UPDATE tokens SET expires_at = expires_at - interval '7 days'") },
		func() { s.copiedInvitation("ann@example.com") },
		func() { s.owner.Get("/a/acme/settings").Form("[data-invitation] form").Submit().Want(303) },
		func() {
			rowForm(s.owner.Get("/a/acme/settings"), "owner@example.com", "role").Submit("role", "member").Want(303)
		},
	} {
		form := s.Visitor().Get(s.copiedInvitation("ann@example.com")).Form("main form")
		end()
		form.Submit("name", "Ann", "password", newPassword).Want(404)
	}
}

func TestLoginFromACopiedLinkNeverReachesAnotherAccount(t *testing.T) {
	s := newMailScene(t)
	const ann = "ann@example.com"
	realAnn := s.Member(s.Account("earlier"), ann, auth.Owner)

	// With the mail refused, the inviter holds the link and may use it themselves.
	s.box.Refuse(550)
	link, holder := s.copiedInvitation(ann), s.Visitor()
	wantText(t, holder.Get(link), "main", "this account alone")
	holder.Use(link, "name", "Not Ann", "password", newPassword).Follow().Want(200)
	s.box.Refuse(0)

	s.Account("later")
	s.API.Do("POST", "/api/v1/accounts/later/users", `{"email": "`+ann+`", "name": "Ann", "role": "owner"}`).Want(201)
	for _, account := range []string{"earlier", "later"} {
		holder.Post("/login", url.Values{"email": {ann}, "password": {newPassword}, "next": {"/a/" + account}}).Follow().Want(404)
		realAnn.Get("/a/" + account).Want(200)
	}
	realAnn.Get("/a/acme").Want(404)
	s.tryLogin(ann, rig.Password).Want(303)

	// A password reset verifies the address, and replaces the account-scoped login.
	realAnn.Use(s.mailed(func() { s.forgot(ann).Want(200) }), "password", "what only Ann knows").Want(303)
	if n := realAnn.Get("/a/acme").Want(200).Find("[data-switcher] a").Length(); n != 3 {
		t.Errorf("the switcher has %d accounts, want 3", n)
	}
	holder.Get("/a/acme").Want(303)
	s.tryLogin(ann, newPassword).Want(401)
}

func TestInvitationNeverChangesAPasswordOrLogsInSomebodyWhoHasOne(t *testing.T) {
	s := newMailScene(t)
	other := s.Account("other")
	ann, bo := s.Member(other, "ann@example.com", auth.Owner), s.Member(other, "bo@example.com", auth.Owner)

	holder := s.Visitor()
	form := holder.Get(s.mailed(func() { s.invite("ann@example.com", "member") })).Form("main form")
	form.Set("password", newPassword)
	wantText(t, form.Submit().Follow(), "h1", "Log in")
	holder.Get("/a/other").Want(303)
	ann.Get("/a/acme").Want(200)
	s.tryLogin("ann@example.com", newPassword).Want(401)

	// A copied link joins an existing login only from that login's own session.
	s.box.Refuse(451)
	bo.Use(s.copiedInvitation("bo@example.com")).Follow().Want(200)
	bo.Get("/a/other").Want(200)
}

func TestResetWorksOnceEndsEverySessionAndDoesNotSayWhoExists(t *testing.T) {
	s := newMailScene(t)
	unknown := s.forgot("other@example.com").Want(200)
	expired := s.mailed(func() {
		if known := s.forgot("owner@example.com").Want(200); strings.ReplaceAll(known.Body, "owner@", "other@") != unknown.Body {
			t.Errorf("%s, but %s", known, unknown)
		}
	})
	s.Exec("UPDATE tokens SET expires_at = expires_at - interval '1 hour'")
	s.Visitor().Get(expired).Want(404)

	ask := func() { s.forgot(" Owner@Example.com").Want(200) }
	spare, link := s.mailed(ask), s.mailed(ask)
	s.StoresNothing("opening the link", func() { s.Visitor().Get(link).Want(200) })
	s.owner.Get("/a/acme").Want(200)
	form := s.Visitor().Get(link).Form("main form")
	form.Submit("password", "short").Want(422)
	form.Submit("password", newPassword).Follow().Follow().Want(200)

	s.Visitor().Post(form.Action(), form.Values).Want(404)
	s.Visitor().Get(spare).Want(404)
	s.owner.Get("/a/acme").Want(303)
	s.tryLogin("owner@example.com", rig.Password).Want(401)
	s.tryLogin("owner@example.com", newPassword).Want(303)
	for _, mail := range s.box.Messages() {
		if !slices.Equal(mail.To, []string{"owner@example.com"}) {
			t.Errorf("a mail went to %v", mail.To)
		}
	}
}

func TestLastOwnerCannotLeave(t *testing.T) {
	s := newScene(t)
	page := s.owner.Get("/a/acme/settings")
	owner := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get("/api/v1/accounts/acme/users")).Data[0].ID
	path := "/a/acme/settings/members/" + owner
	wantText(t, s.owner.Post(path+"/remove", nil).Want(409), "main", "last owner")
	s.owner.Post(path+"/role", url.Values{"role": {"member"}}).Want(409)

	s.API.Do("POST", "/api/v1/accounts/acme/users", `{"email": "ann@example.com", "name": "Ann", "role": "owner"}`).Want(201)
	rowForm(page, "owner@example.com", "remove").Submit().Want(303)
	s.owner.Get("/a/acme").Want(303)
}

func TestNamesAndReasonsStayTextInPagesAndMail(t *testing.T) {
	s := newMailScene(t)
	const text = `<script>alert(1)</script> "Zoë" '; -- =cmd()`
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"name": "`+strings.ReplaceAll(text, `"`, `\"`)+`"}`).Want(200)
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"name": "Acme\r\nBcc: eve@example.com"}`).Want(422)
	s.invite("ann@example.com\r\nBcc: eve@example.com", "viewer").Want(422)
	link := s.mailed(func() { s.invite("ann@example.com", "viewer") })
	if mail := s.box.Messages()[0]; !strings.Contains(mail.Subject, text) || !strings.Contains(mail.Text, text) || len(mail.To) != 1 {
		t.Errorf("the mail is %+v", mail)
	}
	invitation := s.Visitor().Get(link)
	invitation.Form("main form").Submit("name", text, "password", newPassword).Want(303)
	sam := s.Staff(text, "sam@example.com", auth.Admin)
	sam.Impersonate("acme", text+"\nsecond line", auth.ReadMode)

	activity := s.owner.Get("/a/acme/activity")
	wantText(t, activity, "#activity", "Reason: "+text+" second line")
	for _, page := range []site.Response{
		invitation, activity, s.owner.Get("/a/acme/settings"), sam.Get("/a/acme"), sam.Get("/staff/team"), sam.Get("/staff/audit"),
		sam.Get("/staff/accounts/acme"), sam.Get("/staff?q=" + url.QueryEscape(text)),
	} {
		if wantText(t, page.Want(200), "body", text); strings.Contains(page.Body, "<script>alert") {
			t.Errorf("the text is markup: %s", page)
		}
	}
}
