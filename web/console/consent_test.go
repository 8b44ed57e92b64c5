package console_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/views/ui"
)

const acmeCase = "/staff/accounts/acme"

// asking is acme with support_access set to ask, a mail server, and Sam of support.
type asking struct {
	site.Scene
	t   *testing.T
	sam *site.Client
}

func newAsking(t *testing.T, changes ...func(*config.Settings)) asking {
	s := asking{Scene: site.NewMailScene(t, changes...), t: t}
	s.sam = s.Staff("Sam", "sam@example.com", auth.Support)
	s.setAccess(`" Ask "`).Want(200).WantBody(`"support_access":"ask"`)
	return s
}

func (s asking) setAccess(value string) site.Response {
	return s.API.Do("PUT", site.AcmeAPI, `{"support_access": `+value+`}`)
}

func (s asking) ask(mode auth.Mode) site.Response {
	return s.sam.Get(acmeCase).Form("#impersonate").Submit("reason", "Ticket 7", "mode", string(mode)).Follow()
}

func (s asking) answer(action string) site.Form {
	return s.Owner.Get("/a/acme").Form(`#access-requests [action$=` + action + `]`)
}

// mailed sends what is queued, and returns it.
func (s asking) mailed() []mailbox.Message {
	before, jobs := len(s.Mail.Messages()), s.Jobs()
	var err error
	jobs.Mailer, err = mail.New(s.Mail.URL, "webhooks@example.com", true)
	s.Must(err)
	s.Must(jobs.SendMail(s.t.Context()))
	return s.Mail.Messages()[before:]
}

func (s asking) wantMail(to string, parts ...string) {
	s.t.Helper()
	all := s.mailed()
	i := slices.IndexFunc(all, func(m mailbox.Message) bool { return m.To[0] == to })
	if i < 0 {
		s.t.Fatalf("%s got none of the mails %v", to, all)
	}
	testenv.WantIn(s.t, "the mail to "+to, all[i].Subject+"\n"+all[i].Text, parts...)
}

func (s asking) wantActivity(parts ...string) {
	s.t.Helper()
	site.WantText(s.t, s.Owner.Get("/a/acme/activity"), "#activity", parts...)
}

func (s asking) wantOutside(staff *site.Client) {
	s.t.Helper()
	if to := staff.Get("/a/acme/events").Want(303).Location(); !strings.HasPrefix(to, acmeCase) {
		s.t.Errorf("staff are sent to %s", to)
	}
}

func TestStaffAskAnOwnerApprovesInTheFrameStaffReplayAndTheOwnerEndsTheVisit(t *testing.T) {
	var hostPage string
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, hostPage) }))
	t.Cleanup(host.Close)
	app := strings.Replace(host.URL, "127.0.0.1", "localhost", 1)
	s := newAsking(t, func(s *config.Settings) { s.EmbedOrigins = config.Origins{app} })
	link := s.API.PortalLink("acme", `{"email": "ann@example.com", "role": "owner", "embed": true, "next": "/a/acme/activity"}`)
	hostPage = fmt.Sprintf(`<!DOCTYPE html><title>App</title><script src="%[1]s/static/embed.js"></script><waybill-portal src="%[1]s%[2]s"></waybill-portal>`, s.URL, link)
	failed := s.PublishPast(s.Scope, s.Named("Orders"), "invoice.paid", "1", time.Hour, site.FailedAt(time.Hour))
	s.StartWorker()

	owner := browser.Open(t)
	owner.Go(app)
	frame := owner.Frame(s.URL)
	frame.WaitFor("#activity")

	staff := browser.Open(t)
	staff.Go(s.URL + "/staff/login")
	staff.Fill("#email", "sam@example.com")
	staff.Fill("#password", rig.Password)
	staff.Submit("main form button")
	staff.Go(s.URL + acmeCase + "?focus=" + failed)
	staff.Fill("#reason", "Ticket 7")
	staff.Fill("#mode", "replay")
	staff.Submit("#impersonate button")
	staff.WaitFor("[data-access=waiting]")
	s.wantMail("ann@example.com", "Support asks for access", "Sam", "Ticket 7", "replay", s.URL+"/a/acme/settings")

	testenv.WantIn(t, "the frame's banner", frame.Text("[data-access=waiting]"), "Sam", "Ticket 7", "replay")
	frame.Fill("[name=length]", "8 h")
	frame.Click("[action$=approve] button")
	frame.WaitFor("[data-access=approved]")
	s.WantCount(1, "access_requests WHERE expires_at BETWEEN now() + interval '7 hours' AND now() + interval '8 hours'")
	s.wantMail("sam@example.com", "was approved by ann@example.com")

	staff.WaitFor("#enter button")
	staff.Submit("#enter button")
	staff.Submit("#replay")
	staff.WaitFor("[data-state=delivered]")
	s.Receiver.Wait(1)

	staff.Go(s.URL + "/a/acme/activity")
	frame.Click("[data-access=approved] button")
	testenv.WantIn(t, "the page that was polling", staff.Text("[data-access=ended]"), "ann@example.com")
	s.wantOutside(s.sam)
	s.wantActivity("Sam Staff asked for access", "ann@example.com approved access for Sam", "Sam Staff started a visit", "Sam Staff replayed",
		"ann@example.com ended the access of Sam", "Sam Staff ended their visit An owner ended their access")
}

func TestRefusalAndExpiryLetNobodyInAndLeaveTheirRecords(t *testing.T) {
	s := newAsking(t)
	s.ask(auth.ReadMode)
	s.wantOutside(s.sam)
	if member := s.Member(s.Scope, "member@example.com", auth.Member); member.Get("/a/acme").Find("[data-access]").Length() > 0 {
		t.Error("a member is asked")
	}
	late := s.answer("approve")
	s.answer("refuse").Submit().Want(303)
	site.WantText(t, late.Submit().Want(409), "[role=alert]", "already refused by owner@example.com")
	site.WantText(t, s.sam.Get(acmeCase), "[data-access=refused]", "owner@example.com")
	s.wantMail("sam@example.com", "was refused by owner@example.com")
	s.wantOutside(s.sam)

	s.ask(auth.ReplayMode)
	site.WantText(t, late.Submit().Want(409), "[role=alert]", "replaced") // it showed read-only access
	late = s.answer("approve")
	s.Exec("UPDATE access_requests SET expires_at = now()")
	late.Submit().Want(409)
	s.Must(consent.CloseExpired(t.Context(), s.DB))
	s.Must(consent.CloseExpired(t.Context(), s.DB))
	s.WantCount(1, "audit_log WHERE action = $1", audit.RequestExpired)
	s.wantActivity("owner@example.com refused access to Sam", "The system closed the unanswered request of Sam", "It expired at")
	s.WantCount(0, "impersonations")
}

func TestApprovalIsForOnePersonOneModeOneReasonAndATime(t *testing.T) {
	s := newAsking(t)
	s.ask(auth.ReadMode)
	s.answer("approve").Submit("length", "for ever").Want(422)
	s.answer("approve").Submit("length", " 10 Min").Want(303)
	other := s.Staff("Ada", "ada@example.com", auth.Admin)
	other.Impersonate("acme", "Ticket 7", auth.ReadMode)
	s.wantOutside(other)

	s.sam.Post(acmeCase+"/impersonate", url.Values{"reason": {"Ticket 7"}, "mode": {"replay"}}).Want(409)
	enter := s.sam.Get(acmeCase).Form("#enter")
	s.sam.Impersonate("acme", "something else", auth.ReadMode)
	s.sam.Get("/a/acme/events").Want(200)
	s.WantCount(1, "impersonations i JOIN access_requests r USING (staff_id, reason, expires_at)")
	s.wantActivity("Read-only, for up to 10 minutes")

	s.sam.Get(acmeCase).Form("[action$=give-up]").Submit().Want(303)
	s.wantOutside(s.sam)
	site.WantText(t, enter.Submit().Want(409), "#way-in", "access has ended")
	s.WantCount(2, "audit_log WHERE action = $1", audit.AskedForAccess)
}

func TestBrokenGlassIsMailedBeforeWaitingAlertsAndAnOwnerCanEndIt(t *testing.T) {
	s := newAsking(t)
	s.Exec("INSERT INTO alert_mails (account_id, recipient, subject, body) VALUES ('acme', 'alerts@example.com', 'An alert', '')")
	s.sam.Post(acmeCase+"/break-glass", url.Values{"emergency": {"Outage"}}).Want(403)
	ada := s.Staff("Ada", "ada@example.com", auth.Admin)
	glass := ada.Get(acmeCase).Form("#glass form")
	site.WantText(t, glass.Submit("emergency", " ").Want(422), "#glass", "required")
	glass.Submit("emergency", "Payouts are stuck").Follow().Want(200)
	first := s.mailed()[0]
	testenv.WantIn(t, "the first mail", first.To[0]+first.Subject+first.Text, "owner@example.com", "emergency access", "Ada", "Payouts are stuck")
	site.WantText(t, s.Owner.Get("/a/acme"), "[data-access=emergency]", "Ada", "Payouts are stuck")

	s.answer("refuse").Submit().Want(303)
	s.wantOutside(ada)
	s.wantActivity("Ada Staff took emergency access, without consent", "Reason: Payouts are stuck", "owner@example.com ended the access of Ada")
}

func TestAskEndsRunningVisitsAndOpenIsMailedToTheOwners(t *testing.T) {
	s := newAsking(t)
	s.API.Do("PUT", site.AcmeAPI, `{"name": "Renamed", "support_access": "never"}`).Want(422).WantBody("support_access")
	s.API.Do("PUT", site.AcmeAPI, `{"label": "Live"}`).Want(200).WantBody(`"support_access":"ask"`)
	s.WantCount(0, "accounts WHERE name = 'Renamed'")
	s.ask(auth.ReadMode)
	s.mailed()

	s.setAccess("null").Want(200).WantBody(`"support_access":"open"`)
	s.setAccess(`"open"`).Want(200)
	s.WantCount(1, "alert_mails")
	s.wantMail("owner@example.com", "no longer has to ask", "changed by the API")
	s.WantCount(0, "access_requests")

	s.sam.Impersonate("acme", "Ticket 8", auth.ReadMode)
	s.sam.Get("/a/acme/events").Want(200)
	s.Owner.Get("/a/acme/settings").Form("#support-access form").Submit().Want(303)
	s.wantOutside(s.sam)
	s.wantActivity("owner@example.com changed support access Staff must ask an owner first", "ended their visit The account now wants to be asked first")
}

func TestNoVisitSlipsPastASettingOrARefusalThatComesAtTheSameTime(t *testing.T) {
	s := newAsking(t)
	desk, purpose := consent.Desk{DB: s.DB, URLs: ui.URLs{}}, consent.Purpose{Reason: "Ticket 7", Mode: auth.ReadMode}
	session, err := auth.LogInStaff(t.Context(), s.DB, "sam@example.com", rig.Password)
	s.Must(err)
	sam, err := auth.ResumeStaff(t.Context(), s.DB, session)
	s.Must(err)
	race := func(stop func() error) {
		var both errgroup.Group
		both.Go(stop)
		both.Go(func() error {
			if err := staff.Impersonate(t.Context(), s.DB, sam, "acme", purpose); !errors.Is(err, consent.ErrNeeded) {
				return err
			}
			return nil
		})
		s.Must(both.Wait())
		s.WantCount(0, "impersonations")
	}
	for range 20 {
		s.Must(desk.Set(t.Context(), s.Scope, consent.Open))
		race(func() error { return desk.Set(t.Context(), s.Scope, consent.Ask) })

		s.Exec("INSERT INTO access_requests SELECT 'ask_1', 'acme', id, 'read', 'Ticket 7', 'approved', '', now() + interval '1 hour' FROM staff")
		race(func() error { return desk.Refuse(t.Context(), s.Scope, "ask_1") })
	}
}

func TestRequestWaitsInAnAccountWithoutAnOwnerAndTheConsoleSaysSo(t *testing.T) {
	s := newAsking(t)
	s.Exec("DELETE FROM memberships")
	site.WantText(t, s.sam.Get(acmeCase), "[data-told]", "No owner", "Nobody is mailed")
	s.ByLink("acme", "member@example.com", auth.Member)
	site.WantText(t, s.ask(auth.ReadMode), "[data-told]", "No owner", "member@example.com")
	s.wantMail("member@example.com", "An owner can approve")

	s.Owner = s.ByLink("acme", "late@example.com", auth.Owner)
	s.answer("approve").Submit().Want(303)
	s.sam.Get(acmeCase).Form("#enter").Submit().Follow().Want(200)
}
