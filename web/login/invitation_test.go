package login_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func copiedInvitation(s site.Scene, email string) string {
	return s.API.PathIn(s.Invite(email, "member").Want(200).Text("#shown-once"))
}

func TestMailedInvitationWorksOnceAndOpeningItDoesNotUseItUp(t *testing.T) {
	s := site.NewMailScene(t)
	link := s.Mailed(func() {
		if page := s.Invite(" Ann@Example.com ", "viewer").Follow(); strings.Contains(page.Body, "token=") {
			t.Error("the inviter is shown a link that was mailed")
		}
	})
	if mail := s.Mail.Messages()[0]; !slices.Equal(mail.To, []string{"ann@example.com"}) || !strings.Contains(mail.Text, s.URL+link) {
		t.Errorf("the mail is %+v", mail)
	}
	s.StoresNothing("opening the link", func() { s.Visitor().Get(link).Want(200) })
	s.Visitor().Get(strings.Replace(link, "invitation", "reset", 1)).Want(404)

	ann := s.Visitor()
	form := ann.Get(link).Form("main form")
	form.Submit("name", "Ann", "password", "short").Want(422)
	form.Submit("password", "").Want(422)
	form.Submit("password", site.NewPassword).Follow().Want(200)
	ann.Get("/a/acme/endpoints/new").Want(403)
	site.WantText(t, s.Visitor().Post(form.Action(), form.Values).Want(404), "main", "has been used")
	s.Invite("ann@example.com", "owner").Want(409)
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "#activity", "owner@example.com invited ann@example.com", "ann@example.com accepted")
}

func TestInvitationEndsWhenItExpiresIsReplacedOrWithdrawnOrItsMakerIsDemoted(t *testing.T) {
	s := site.NewScene(t)
	s.Member(s.Scope, "second@example.com", auth.Owner)
	for _, end := range []func(){
		func() { s.Exec("UPDATE tokens SET expires_at = expires_at - interval '7 days'") },
		func() { copiedInvitation(s, "ann@example.com") },
		func() { s.Owner.Get("/a/acme/settings").Form("[data-invitation] form").Submit().Want(303) },
		func() {
			site.RowForm(s.Owner.Get("/a/acme/settings"), "owner@example.com", "role").Submit("role", "member").Want(303)
		},
	} {
		form := s.Visitor().Get(copiedInvitation(s, "ann@example.com")).Form("main form")
		end()
		form.Submit("name", "Ann", "password", site.NewPassword).Want(404)
	}
}

func TestLoginFromACopiedLinkNeverReachesAnotherAccount(t *testing.T) {
	s := site.NewMailScene(t)
	const ann = "ann@example.com"
	realAnn := s.Member(s.Account("earlier"), ann, auth.Owner)

	// With the mail refused, the inviter holds the link and may use it themselves.
	s.Mail.Refuse(550)
	link, holder := copiedInvitation(s, ann), s.Visitor()
	site.WantText(t, holder.Get(link), "main", "this account alone")
	holder.Use(link, "name", "Not Ann", "password", site.NewPassword).Follow().Want(200)
	s.Mail.Refuse(0)

	s.Account("later")
	s.API.Do("POST", "/api/v1/accounts/later/users", `{"email": "`+ann+`", "name": "Ann", "role": "owner"}`).Want(201)
	for _, account := range []string{"earlier", "later"} {
		holder.Post("/login", url.Values{"email": {ann}, "password": {site.NewPassword}, "next": {"/a/" + account}}).Follow().Want(404)
		realAnn.Get("/a/" + account).Want(200)
	}
	realAnn.Get("/a/acme").Want(404)
	s.TryLogin(ann, rig.Password).Want(303)

	// A password reset verifies the address, and replaces the account-scoped login.
	realAnn.Use(s.Mailed(func() { s.Forgot(ann).Want(200) }), "password", "what only Ann knows").Want(303)
	if n := realAnn.Get("/a/acme").Want(200).Find("[data-switcher] a").Length(); n != 3 {
		t.Errorf("the switcher has %d accounts, want 3", n)
	}
	holder.Get("/a/acme").Want(303)
	s.TryLogin(ann, site.NewPassword).Want(401)
}

func TestInvitationNeverChangesAPasswordOrLogsInSomebodyWhoHasOne(t *testing.T) {
	s := site.NewMailScene(t)
	other := s.Account("other")
	ann, bo := s.Member(other, "ann@example.com", auth.Owner), s.Member(other, "bo@example.com", auth.Owner)

	holder := s.Visitor()
	form := holder.Get(s.Mailed(func() { s.Invite("ann@example.com", "member") })).Form("main form")
	form.Set("password", site.NewPassword)
	site.WantText(t, form.Submit().Follow(), "h1", "Log in")
	holder.Get("/a/other").Want(303)
	ann.Get("/a/acme").Want(200)
	s.TryLogin("ann@example.com", site.NewPassword).Want(401)

	// A copied link joins an existing login only from that login's own session.
	s.Mail.Refuse(451)
	bo.Use(copiedInvitation(s, "bo@example.com")).Follow().Want(200)
	bo.Get("/a/other").Want(200)
}

func TestResetWorksOnceEndsEverySessionAndDoesNotSayWhoExists(t *testing.T) {
	s := site.NewMailScene(t)
	unknown := s.Forgot("other@example.com").Want(200)
	expired := s.Mailed(func() {
		if known := s.Forgot("owner@example.com").Want(200); strings.ReplaceAll(known.Body, "owner@", "other@") != unknown.Body {
			t.Errorf("%s, but %s", known, unknown)
		}
	})
	s.Exec("UPDATE tokens SET expires_at = expires_at - interval '1 hour'")
	s.Visitor().Get(expired).Want(404)

	ask := func() { s.Forgot(" Owner@Example.com").Want(200) }
	spare, link := s.Mailed(ask), s.Mailed(ask)
	s.StoresNothing("opening the link", func() { s.Visitor().Get(link).Want(200) })
	s.Owner.Get("/a/acme").Want(200)
	form := s.Visitor().Get(link).Form("main form")
	form.Submit("password", "short").Want(422)
	form.Submit("password", site.NewPassword).Follow().Follow().Want(200)

	s.Visitor().Post(form.Action(), form.Values).Want(404)
	s.Visitor().Get(spare).Want(404)
	s.Owner.Get("/a/acme").Want(303)
	s.TryLogin("owner@example.com", rig.Password).Want(401)
	s.TryLogin("owner@example.com", site.NewPassword).Want(303)
	for _, mail := range s.Mail.Messages() {
		if !slices.Equal(mail.To, []string{"owner@example.com"}) {
			t.Errorf("a mail went to %v", mail.To)
		}
	}
}

func TestLastOwnerCannotLeave(t *testing.T) {
	s := site.NewScene(t)
	page := s.Owner.Get("/a/acme/settings")
	owner := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get("/api/v1/accounts/acme/users")).Data[0].ID
	path := "/a/acme/settings/members/" + owner
	site.WantText(t, s.Owner.Post(path+"/remove", nil).Want(409), "main", "last owner")
	s.Owner.Post(path+"/role", url.Values{"role": {"member"}}).Want(409)

	s.API.Do("POST", "/api/v1/accounts/acme/users", `{"email": "ann@example.com", "name": "Ann", "role": "owner"}`).Want(201)
	site.RowForm(page, "owner@example.com", "remove").Submit().Want(303)
	s.Owner.Get("/a/acme").Want(303)
}

func TestNamesAndReasonsStayTextInPagesAndMail(t *testing.T) {
	s := site.NewMailScene(t)
	const text = `<script>alert(1)</script> "Zoë" '; -- =cmd()`
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"name": "`+strings.ReplaceAll(text, `"`, `\"`)+`"}`).Want(200)
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"name": "Acme\r\nBcc: eve@example.com"}`).Want(422)
	s.Invite("ann@example.com\r\nBcc: eve@example.com", "viewer").Want(422)
	link := s.Mailed(func() { s.Invite("ann@example.com", "viewer") })
	if mail := s.Mail.Messages()[0]; !strings.Contains(mail.Subject, text) || !strings.Contains(mail.Text, text) || len(mail.To) != 1 {
		t.Errorf("the mail is %+v", mail)
	}
	invitation := s.Visitor().Get(link)
	invitation.Form("main form").Submit("name", text, "password", site.NewPassword).Want(303)
	sam := s.Staff(text, "sam@example.com", auth.Admin)
	sam.Impersonate("acme", text+"\nsecond line", auth.ReadMode)

	activity := s.Owner.Get("/a/acme/activity")
	site.WantText(t, activity, "#activity", "Reason: "+text+" second line")
	for _, page := range []site.Response{
		invitation, activity, s.Owner.Get("/a/acme/settings"), sam.Get("/a/acme"), sam.Get("/staff/team"), sam.Get("/staff/audit"),
		sam.Get("/staff/accounts/acme"), sam.Get("/staff?q=" + url.QueryEscape(text)),
	} {
		if site.WantText(t, page.Want(200), "body", text); strings.Contains(page.Body, "<script>alert") {
			t.Errorf("the text is markup: %s", page)
		}
	}
}
