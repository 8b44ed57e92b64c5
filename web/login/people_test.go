package login_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/migrations"
)

// keyFrom has a client make a key on a page, and returns a client that holds it.
func keyFrom(s site.Scene, c *site.Client, page, name string) *site.Client {
	return s.Visitor().WithKey(c.Get(page).Form("#new-key").Submit("name", name).Want(200).Text("#shown-once"))
}

// joinThrough has an owner of acme invite an address, which accepts.
func joinThrough(s site.Scene, owner *site.Client, email string) {
	page := owner.Get("/a/acme/settings").Form("#invite").Submit("email", email, "role", "owner")
	s.Visitor().Use(s.API.PathIn(page.Text("#shown-once")), "name", "Invited", "password", rig.Password).Want(303)
}

func TestFrameMakesNoInvitation(t *testing.T) {
	s := site.NewScene(t, embeddable)
	frame := ownerInFrame(s, "acme", "ann@example.com")
	if frame.Get("/a/acme/settings").Want(200).Find("#invite").Length() > 0 {
		t.Error("a frame is offered the form")
	}
	s.StoresNothing("an invitation from a frame", func() {
		site.WantText(t, frame.Post("/a/acme/settings/invitations", url.Values{"email": {"private@example.com"}, "role": {"owner"}}).Want(403), "main", "in our app")
	})
	site.RowForm(frame.Get("/a/acme/settings"), ownerEmail, "role").Submit("role", "viewer").Want(303)
	if offered := frame.Get("/a/acme/settings").Find("[data-member] select[name=role] option").Length(); offered != 1 {
		t.Errorf("a frame offers a viewer %d roles", offered)
	}
	s.StoresNothing("a promotion from a frame", func() {
		site.WantText(t, site.RowForm(frame.Get("/a/acme/settings"), ownerEmail, "role").Submit("role", "owner").Want(403), "main", "in our app")
	})
	// An owner by link is an owner, so the one with a password is not the last.
	site.RowForm(frame.Get("/a/acme/settings"), ownerEmail, "remove").Submit().Want(303)
	s.Owner.Get("/a/acme").Want(303)
}

func TestOperatorRemovesTheLastOwner(t *testing.T) {
	s := site.NewScene(t)
	owner := site.JSON[struct{ Data []struct{ ID string } }](s.API.Get("/api/v1/accounts/acme/users")).Data[0].ID
	s.API.Do("DELETE", "/api/v1/accounts/acme/users/"+owner, "").Want(204)
	s.Owner.Get("/a/acme").Want(303)
}

func TestOperatorRemovesAnAddressHoweverItComesInAndSeesWhatItLeft(t *testing.T) {
	s := site.NewScene(t, embeddable)
	const ann, people = "ann+ops@example.com", "/api/v1/accounts/acme/people/"
	s.Account("other")
	tab, frame, elsewhere := s.ByLink("acme", ann, auth.Owner), ownerInFrame(s, "acme", ann), s.ByLink("other", ann, auth.Owner)
	key := keyFrom(s, frame, "/a/acme/settings", "Hers")
	keyFrom(s, s.Owner, "/a/acme/settings", "Not hers")
	joinThrough(s, tab, "private@example.com")
	unused := []string{
		s.PortalLink("acme", ann, auth.Owner), copiedInvitation(s, ann),
		s.API.PathIn(tab.Get("/a/acme/settings").Form("#invite").Submit("email", "spare@example.com").Text("#shown-once")),
	}

	for range 2 {
		left := site.JSON[struct {
			Keys []struct {
				Name      string
				CreatedBy string `json:"created_by"`
			}
			Invited []struct{ Email string }
		}](s.API.Do("DELETE", people+url.QueryEscape(strings.ToUpper(ann)), "").Want(200))
		if len(left.Keys) != 1 || left.Keys[0].Name != "Hers" || left.Keys[0].CreatedBy != ann || len(left.Invited) != 1 || left.Invited[0].Email != "private@example.com" {
			t.Errorf("she left %+v", left)
		}
	}
	tab.Get("/a/acme").Want(303)
	frame.Get("/a/acme").Want(401)
	for _, link := range unused {
		s.Visitor().Get(link).Want(404)
	}
	elsewhere.Get("/a/other").Want(200)
	key.Get("/api/v1/accounts/acme/events").Want(200)
	site.WantText(t, s.Owner.Get("/a/acme/settings"), "[data-inviter-gone]", "Invited by "+ann)
	if n := s.Count("audit_log WHERE action = 'ended the portal-link access of'"); n != 1 {
		t.Errorf("the removal is logged %d times", n)
	}

	s.API.Do("DELETE", people+"private@example.com", "").Want(200)
	if got := s.API.Do("DELETE", people+ownerEmail, "").Want(200); !strings.Contains(got.Body, `"invited":[]`) || s.Count("users") != 0 {
		t.Errorf("%d logins are left after %s", s.Count("users"), got)
	}
	s.API.Do("DELETE", people+"nobody", "").Want(422)
}

func TestRemovingSomebodyShowsTheKeysThatTheyMade(t *testing.T) {
	s := site.NewScene(t)
	const settings, operatorKeys, email = "/a/acme/settings", "/staff/operator-keys", "ann@example.com"
	admin := s.Staff("Ada", "ada@example.com", auth.Admin)
	keyFrom(s, s.Owner, settings, "Stays")
	keyFrom(s, admin, operatorKeys, "Stays")
	for name, c := range map[string]struct {
		makeKey func() *site.Client
		removal func() site.Form
	}{
		"a member": {
			func() *site.Client { return keyFrom(s, s.Member(s.Scope, email, auth.Owner), settings, "Hers") },
			func() site.Form { return site.RowForm(s.Owner.Get(settings), email, "remove") },
		},
		"a visitor": {
			func() *site.Client { return keyFrom(s, s.ByLink("acme", email, auth.Owner), settings, "Hers") },
			func() site.Form { return s.Owner.Get(settings).Form("[data-visitor] form") },
		},
		"an admin": {
			func() *site.Client { return keyFrom(s, s.Staff("Ann", email, auth.Admin), operatorKeys, "Hers") },
			func() site.Form { return site.RowForm(admin.Get("/staff/team"), email, "remove") },
		},
	} {
		key := c.makeKey()
		page := c.removal().Submit().Follow()
		site.WantText(t, page, "[data-left-behind]", "1 key still works", "Hers", "by "+email)
		if got := key.Get("/api/v1/accounts/acme/events"); got.Status != 200 {
			t.Errorf("the key of %s: %s", name, got)
		}
		page.Form("[data-left-behind] form").Submit().Want(303)
		key.Get("/api/v1/accounts/acme/events").Want(401)
	}
}

func TestRevokingAnOperatorKeyEndsThePortalLinksThatItMade(t *testing.T) {
	s := site.NewScene(t)
	keys := apikey.OfOperator(s.DB, auth.CommandLine())
	key, text, err := keys.Create(t.Context(), "Leaked")
	s.Must(err)
	link := func() string {
		return s.Visitor().WithKey(text).PortalLink("acme", `{"email": "ann@example.com", "role": "owner"}`)
	}
	inside, unused, bystander := s.Visitor(), link(), s.ByLink("acme", "ann@example.com", auth.Owner)
	inside.Use(link()).Follow().Want(200)
	s.RevokeKey(key)
	inside.Get("/a/acme").Want(303)
	s.Visitor().Get(unused).Want(404)
	bystander.Get("/a/acme").Want(200)
}

func TestMigrationReadsVisitorsMakersAndInvitersFromTheAuditLog(t *testing.T) {
	s := site.NewScene(t)
	for _, name := range []string{"ended", "back", "lowered", "raised", "removed"} {
		s.ByLink("acme", name+"@example.com", auth.Member)
	}
	s.ByLink("acme", "visitor@portal.invalid", auth.Member)
	s.PortalLink("acme", "absent@example.com", auth.Owner)
	s.PortalLink("acme", "lowered@example.com", auth.Viewer)
	s.PortalLink("acme", "raised@example.com", auth.Owner)
	s.AddUser(s.Scope, "removed@example.com", auth.Member)
	for _, name := range []string{"ended", "back", "removed"} {
		s.API.Do("DELETE", "/api/v1/accounts/acme/people/"+name+"@example.com", "").Want(200)
	}
	keyFrom(s, s.ByLink("acme", "back@example.com", auth.Owner), "/a/acme/settings", "a")
	s.API.Do("POST", "/api/v1/accounts/acme/keys", `{"name": "b"}`).Want(201)
	keyFrom(s, s.Staff("Ada", "ada@example.com", auth.Admin), "/staff/operator-keys", "c")
	joinThrough(s, s.Owner, "invited@example.com")

	check := func(when string) {
		const want = "back@example.com owner, lowered@example.com viewer, raised@example.com member; " +
			"back@example.com true, the API false, ada@example.com true; owner@example.com"
		got := testenv.Value[string](t, s.DB.Pool, `SELECT concat_ws('; ',
			(SELECT string_agg(email || ' ' || role, ', ' ORDER BY email) FROM link_visitors),
			(SELECT string_agg(created_by || ' ' || created_by_person, ', ' ORDER BY name) FROM api_keys),
			(SELECT string_agg(invited_by, '') FROM memberships))`)
		if got != want {
			t.Errorf("%s: got %s", when, got)
		}
	}
	check("as it is written")
	s.Exec("DELETE FROM link_visitors; UPDATE api_keys SET created_by = '', created_by_person = false; UPDATE memberships SET invited_by = ''")
	names, err := fs.Glob(migrations.FS, "*_people.sql")
	s.Must(err)
	migration, err := fs.ReadFile(migrations.FS, names[0])
	s.Must(err)
	s.Exec(string(migration))
	check("as it is migrated")
}

func TestInvitationThatIsBeingAcceptedDoesNotDeadlockWithARemoval(t *testing.T) {
	s := site.NewScene(t)
	form := s.Visitor().Get(copiedInvitation(s, "ann@example.com")).Form("main form").Fill("name", "Ann", "password", site.NewPassword)
	removal := testenv.Session(t, s.DB.Pool.Config().ConnString(), "BEGIN; SELECT FROM accounts WHERE id = 'acme' FOR NO KEY UPDATE")
	defer form.SubmitAndHangUp()()
	testenv.Eventually(t, "the acceptance to wait", func() bool {
		return s.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
	})
	testenv.Exec(t, removal, "SELECT FROM tokens FOR UPDATE NOWAIT; DELETE FROM tokens; COMMIT")
}

func ownerInFrame(s site.Scene, account, email string) *site.Client {
	return s.Visitor().Embed(s.API.PortalLink(account, fmt.Sprintf(`{"email": %q, "role": "owner", "embed": true}`, email)))
}

func TestSettingsAndConsoleNameExactlyThoseWhoAreMailed(t *testing.T) {
	s := site.NewMailScene(t, embeddable)
	s.Account("shop")
	reader, staff := s.ByLink("shop", "viewer@example.com", auth.Viewer), s.Staff("Sam", "sam@example.com", auth.Support)
	want := func(after, reason string, names ...string) {
		t.Helper()
		var emails []string
		for _, name := range names {
			emails = append(emails, name+"@example.com")
		}
		s.Exec("DELETE FROM alert_mails")
		s.Must(s.DB.QueueAlertMail(t.Context(), store.QueueAlertMailParams{AccountID: "shop", Subject: "A test"}))
		if s.Count("alert_mails") != len(emails) || s.Count("alert_mails WHERE recipient = ANY($1)", emails) != len(emails) {
			t.Errorf("after %s, %d mails are queued, want those to %q", after, s.Count("alert_mails"), emails)
		}
		for _, page := range []site.Response{reader.Get("/a/shop/settings"), staff.Get("/staff/accounts/shop")} {
			said := page.Text("[data-alerts=" + reason + "]")
			if said == "" || strings.Count(said, "@") != len(emails) || !strings.Contains(said, strings.Join(emails, ", ")) {
				t.Errorf("after %s, want %s %q, but the page reads %q", after, reason, emails, page.Text("[data-alerts]"))
			}
		}
	}
	s.PortalLink("shop", "absent@example.com", auth.Owner)
	s.ByLink("shop", "visitor@portal.invalid", auth.Member)
	want("a viewer, an unused link and an address that takes no mail", "nobody")
	s.ByLink("shop", "bo@example.com", auth.Member)
	want("a member", "member", "bo")
	ownerInFrame(s, "shop", "Ann@Example.com")
	s.ByLink("shop", "cy@example.com", auth.Owner)
	s.Exec("DELETE FROM sessions WHERE role = 'owner'")
	want("two owners, whose sessions are over", "owner", "ann", "cy")
	s.PortalLink("shop", "bo@example.com", auth.Owner)
	s.PortalLink("shop", "cy@example.com", auth.Viewer)
	want("unused links with a higher role and a lower one", "owner", "ann")

	di := s.ByLink("shop", "di@example.com", auth.Owner)
	di.Get("/a/shop/settings").Form(`[data-earlier-visitor="ann@example.com"] form`).Submit().Want(303)
	s.API.Do("POST", "/api/v1/accounts/shop/users", `{"email": "di@example.com", "name": "Di", "role": "owner"}`).Want(201)
	want("the end of one's access, and a login for another", "owner", "di")
	di.Post("/a/shop/settings/alerts", url.Values{"alert_emails": {"ops@example.com"}}).Want(303)
	want("an alert address", "listed", "ops")

	di.Post("/a/shop/settings/alerts", nil).Want(303)
	s.Exec(`INSERT INTO link_visitors SELECT 'shop', 'o' || n || '@example.com', 'owner', now() - n * interval '1 day' FROM generate_series(10, 99) n`)
	var latest []string
	for n := 10; n < 29; n++ {
		latest = append(latest, fmt.Sprint("o", n))
	}
	want("ninety more owners", "owner", slices.Concat([]string{"di"}, latest)...)
}

func TestWithoutAMailServerThePortalAndTheConsoleSaySo(t *testing.T) {
	s := site.NewScene(t)
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	for _, page := range []site.Response{
		s.Owner.Get("/a/acme/settings"), s.ByLink("acme", "bo@example.com", auth.Viewer).Get("/a/acme/settings"), staff.Get("/staff"), staff.Get("/staff/accounts/acme"),
	} {
		site.WantText(t, page, "[data-alerts=no_mail]", "Nobody is mailed")
		if strings.Contains(page.Body, "Alerts go to") {
			t.Errorf("the page promises mail: %s", page)
		}
	}
}
