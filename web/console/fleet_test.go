package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// operatorScene has an admin, and an endpoint of _operator that names the fleet's alerts.
type operatorScene struct {
	site.Scene
	t      *testing.T
	admin  *site.Client
	alerts auth.Scope
}

func newOperatorScene(t *testing.T) operatorScene {
	s := operatorScene{Scene: site.NewMailScene(t), t: t}
	s.admin = s.Staff("Ada", "ada@example.com", auth.Admin)
	var err error
	s.alerts, err = s.Operator.Scope(t.Context(), account.OperatorID)
	s.Must(err)
	return s
}

// round runs the slow loop once, with mail queued and not sent.
func (s operatorScene) round() {
	s.t.Helper()
	loop := s.Jobs()
	s.Must(loop.Once(s.t.Context()))
	var err error
	loop.Mailer, err = mail.New(s.Mail.URL, "webhooks@example.com", true)
	s.Must(err)
	s.Must(loop.AllEndpoints(s.t.Context()))
}

func (s operatorScene) alertCount(kind string) int {
	return s.Count("events WHERE account_id = '_operator' AND type = $1", kind)
}

func (s operatorScene) until(what string, done func() bool) {
	s.t.Helper()
	testenv.Eventually(s.t, what, func() bool {
		s.Must(s.Jobs().Once(s.t.Context()))
		return done()
	})
}

type bulkAction struct {
	ID, State   string
	Total, Done int
}

func (s operatorScene) finish(started site.Response) (a bulkAction) {
	s.t.Helper()
	a = site.JSON[bulkAction](started.Want(202))
	s.until("the bulk action", func() bool {
		a = site.JSON[bulkAction](s.API.Get("/api/v1/bulk-actions/" + a.ID))
		return a.State == "finished"
	})
	return a
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestOurOutageRaisesOneAlertBlamesNoCustomerAndIsMendedByOneAction(t *testing.T) {
	const accounts = 300
	s := newOperatorScene(t)
	named, unnamed := rig.NewReceiver(t), rig.NewReceiver(t)
	s.Endpoint(s.alerts, named.URL, endpoint.Fields{EventTypes: &[]string{"fleet.failing", "fleet.recovered"}})
	s.Endpoint(s.alerts, unnamed.URL, endpoint.Fields{EventTypes: &[]string{"endpoint.*"}})
	once, scopes, receivers := s.Policy("once", 1, 1), []auth.Scope{}, []*rig.Receiver{}
	for i := range accounts {
		scope, to := s.Scope, rig.NewReceiver(t, rig.Status(200), hangUp, rig.Status(200))
		if i > 0 {
			scope = s.Account(fmt.Sprint("shop", i))
		}
		s.Endpoint(scope, to.URL, endpoint.Fields{RetryPolicy: once})
		scopes, receivers = append(scopes, scope), append(receivers, to)
	}
	s.StartWorker()
	var missed string
	for range 2 {
		for _, scope := range scopes {
			if id := s.PublishOne(scope); scope == s.Scope {
				missed = id
			}
		}
		s.WaitIdle()
	}
	s.round()
	site.WantText(t, s.admin.Get("/staff/fleet"), "main", "It is probably us", "300 accounts", "600 events")
	page := s.admin.Get("/staff/accounts/acme")
	if verdict := page.Find("[data-verdict]").AttrOr("data-verdict", ""); verdict != "ours" || strings.Contains(page.Text("#reply"), "crash") {
		t.Errorf("the verdict is %s, and the reply %s", verdict, page.Text("#reply"))
	}
	site.WantText(t, s.Owner.Get("/a/acme"), ".banner", "probably our fault")
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+missed), "#verdict", "probably ours")
	site.WantText(t, s.admin.Get("/staff/deliveries?state=failed&host="+strings.TrimPrefix(receivers[0].URL, "http://")), "[data-state]", "acme")

	t.Log("two hours on, an endpoint's own alert would be due")
	s.Exec(`SELECT set_config('waybill.redacting', 'on', true); UPDATE attempts SET sent_at = sent_at - interval '2 hours';
		UPDATE fleet_incidents SET began_at = began_at - interval '2 hours';
		UPDATE recent_failures SET first_at = first_at - interval '2 hours', last_at = last_at - interval '2 hours'`)
	s.round()

	const recovery = `{"action": "recover", "since": "2020-01-01", "reason": "Our network was down"`
	if dry := site.JSON[bulkAction](s.API.Do("POST", "/api/v1/bulk-actions", recovery+`, "dry_run": true}`).Want(200)); dry.Total != accounts || s.Count("recoveries") > 0 {
		t.Errorf("the dry run is %+v", dry)
	}
	if a := s.finish(s.API.Do("POST", "/api/v1/bulk-actions", recovery+"}")); a.Done != accounts || a.Total != accounts {
		t.Errorf("the action is %+v", a)
	}
	s.round()
	named.Wait(2)
	for i, to := range receivers {
		if n := len(to.Requests()); n != 3 {
			t.Fatalf("receiver %d got %d requests, want one before, one that failed and one recovered", i, n)
		}
	}
	if failing, recovered, mails := s.alertCount("fleet.failing"), s.alertCount("fleet.recovered"), s.Count("alert_mails"); failing != 1 || recovered != 1 || mails+len(unnamed.Requests())+s.alertCount("endpoint.failing") > 0 {
		t.Errorf("%d and %d alerts, %d mails and %d requests to an endpoint that did not name them", failing, recovered, mails, len(unnamed.Requests()))
	}
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "#activity", "started a recovery", "Our network was down")
}

func TestOnlyFailuresThatBeginTogetherOnUnrelatedHostsAreOurs(t *testing.T) {
	ownHost := func(i int) string { return fmt.Sprintf("http://127.0.0.1:%d/", 10000+i) }
	together := func(int) time.Duration { return time.Minute }
	refused, rejected := rig.Past{Failure: attempt.Connect}, rig.Past{Status: 400}
	for _, c := range []struct {
		name    string
		host    func(int) string
		ago     func(int) time.Duration
		failure rig.Past
		working int
		want    string
	}{
		{"at different times", ownHost, func(i int) time.Duration { return time.Duration(1+3*i) * time.Minute }, refused, 0, ""},
		{"together, while most work", ownHost, together, refused, 31, ""},
		{"on one host", func(int) string { return ownHost(0) }, together, refused, 3, "host"},
		{"one type", ownHost, together, rejected, 3, "rejected"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newOperatorScene(t)
			for i := range 30 + c.working {
				scope, last, url := s.Account(fmt.Sprint("shop", i)), c.failure, c.host(i)
				if last.Ago = c.ago(i); i >= 30 {
					last, url = rig.Past{Status: 200, Ago: time.Second}, ownHost(i)
				}
				e := s.Endpoint(scope, url).ID
				s.PublishPast(scope, e, "invoice.paid", "1", 3*time.Hour, site.PassedAt(3*time.Hour))
				s.PublishPast(scope, e, "invoice.paid", "1", last.Ago, last)
				if c.want == "rejected" { // other types are still accepted
					s.PublishPast(scope, e, "order.created", "1", time.Second, site.PassedAt(time.Second))
				}
			}
			s.round()
			fleet := s.admin.Get("/staff/fleet")
			if got := fleet.Find("[data-incident]").AttrOr("data-incident", ""); got != c.want || (s.alertCount("fleet.failing") == 1) != (c.want == "rejected") {
				t.Errorf("the incident is %q, with %d alerts", got, s.alertCount("fleet.failing"))
			}
			reply := map[string]string{"host": "an outage of that host", "rejected": "began to reject our invoice.paid events"}[c.want]
			site.WantText(t, s.admin.Get("/staff/accounts/shop1"), "#reply", reply)
			if c.want == "rejected" {
				s.finish(s.API.Do("POST", "/api/v1/bulk-actions", `{"action": "withdraw", "since": "2020-01-01", "event_types": ["invoice.*"], "reason": "Bad"}`))
				s.until("the end", func() bool { return s.alertCount("fleet.recovered") == 1 })
			}
		})
	}
}

func TestUsageEqualsACountOfItsOwnAndOutlivesRetention(t *testing.T) {
	s := newOperatorScene(t)
	const day = 24 * time.Hour
	hook := s.Endpoint(s.Scope, s.Receiver.URL).ID
	s.PublishPast(s.Scope, hook, "a", `"old"`, 100*day, site.FailedAt(100*day), site.PassedAt(100*day))
	s.Publish(s.Account("other"), "a", "12345")
	s.StartWorker()
	_, err := s.Publisher.Test(t.Context(), s.Scope, hook, "")
	s.Must(err)
	for range 2 {
		s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "a", "payload": [1, 2]}`, "Idempotency-Key", "k").Want(202)
	}
	s.WaitIdle()
	today, old := time.Now().UTC().Format(time.DateOnly), time.Now().UTC().Add(-100*day).Format(time.DateOnly)
	own := fmt.Sprintf("acme,%s,1,1,6\r\nacme,%s,1,2,5\r\n", today, old)
	for range 2 { // before the counts are folded, and after that and retention
		const columns = "account_id,day,events,attempts,payload_bytes\r\n"
		if got := s.Owner.Get("/a/acme/usage/export").Body; got != columns+own {
			t.Errorf("the account's usage is %q", got)
		}
		if got := s.admin.Get("/staff/usage/export").Body; got != columns+"other,"+today+",1,0,5\r\n"+own {
			t.Errorf("all usage is %q", got)
		}
		wantExcelButton(t, s.Owner, "/a/acme/usage")
		wantExcelButton(t, s.admin, "/staff/usage")
		want := `{"data":[{"account_id":"acme","day":"` + old + `","events":1,"attempts":2,"payload_bytes":5}],"next_cursor":null}`
		if got := s.API.Get("/api/v1/usage?until=" + today + "&since=" + old + "T12:00:00Z").Body; strings.TrimSpace(got) != want {
			t.Errorf("the API has %s", got)
		}
		s.round()
	}
	if s.Count("count_log") > 0 || s.CountPayload(`"old"`) > 0 {
		t.Error("the counts were not folded, or retention did not run")
	}
}

func TestPlanBelongsToTheOperator(t *testing.T) {
	s := newOperatorScene(t)
	told := rig.NewReceiver(t)
	s.Endpoint(s.alerts, told.URL, endpoint.Fields{EventTypes: &[]string{"endpoint.switched_off"}})
	answer, release := rig.Hold(200)
	s.Receiver.Script(answer)
	hook := s.Endpoint(s.Scope, s.Receiver.URL).ID
	key := s.Visitor().WithKey(site.JSON[struct{ Key string }](s.API.Do("POST", site.AcmeAPI+"/keys", `{"name": "a"}`)).Key)
	s.API.Do("PUT", site.AcmeAPI, `{"name": "Acme", "suspended": true, "limits": {"max_endpoints": 1, "max_in_flight": 2, "rate_limit_per_second": 50}}`).Want(200)
	s.API.Do("PUT", site.AcmeAPI, `{"name": "Acme"}`).Want(200)
	key.Do("PUT", site.AcmeAPI, `{"name": "Acme", "suspended": false}`).Want(403)
	key.Do("POST", site.AcmeAPI+"/endpoints", `{"url": "`+s.Receiver.URL+`"}`).Want(409)
	key.Do("PATCH", site.AcmeAPI+"/endpoints/"+hook, `{"max_in_flight": 3}`).Want(422)
	key.Do("PATCH", site.AcmeAPI+"/endpoints/"+hook, `{"rate_limit_per_second": 51}`).Want(422)
	key.Do("PATCH", site.AcmeAPI+"/endpoints/"+hook, `{"description": "Other settings can be saved", "status": "paused"}`).Want(200)
	key.Do("PATCH", site.AcmeAPI+"/endpoints/"+hook, `{"status": "active"}`).Want(200)
	key.Do("POST", site.AcmeAPI+"/endpoints/"+hook+"/test", `{}`).Want(409)

	s.StartWorker()
	var last string
	for range 6 {
		last = s.PublishOne(s.Scope)
	}
	s.awaitSetAside(6)
	s.round()
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+last), "main", "This account is suspended", "Held, because")
	if body := string(told.Wait(1)[0].Body); !strings.Contains(body, `"status":"paused"`) || len(s.Receiver.Requests()) > 0 {
		t.Errorf("the alert is %s, and %d requests left", body, len(s.Receiver.Requests()))
	}

	form := s.admin.Get("/staff/accounts/acme").Form(`[action$=plan]`)
	form.Del("suspended")
	form.Submit().Want(303)
	s.until("all to be due", func() bool { return s.Count("owed_sends WHERE due_at < now() - interval '0.7 seconds'") == 6 })
	if n := len(s.Receiver.Wait(2)); n != 2 {
		t.Errorf("%d requests are in flight, past the account's limit", n)
	}
	release()
	s.WaitState(s.Scope, last, history.Delivered)
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "#activity", "suspended the account", "ended the account's suspension", "Up to 1 endpoint")
}

// wantExcelButton checks that a page's button gives the page's plain export after a byte-order mark.
func wantExcelButton(t *testing.T, c *site.Client, path string) {
	t.Helper()
	plain := c.Get(path + "/export").Want(200).Body
	marked := c.Get(c.Get(path).Find("a[data-download]").AttrOr("href", "")).Body
	if !strings.HasPrefix(plain, "account_id,") || marked != "\xef\xbb\xbf"+plain {
		t.Errorf("the exports of %s are %q and %q", path, plain, marked)
	}
}

func TestFailureCountsAgainstTheHostThatItWentTo(t *testing.T) {
	s := site.NewScene(t)
	to := s.Endpoint(s.Scope, "http://127.0.0.1:9/old").ID
	s.PublishPast(s.Scope, to, "a", "1", 0, rig.Past{Status: 500})
	s.Edit(s.Scope, to, endpoint.Fields{URL: new("http://127.0.0.1:10/new")})
	s.Exec("SELECT fold_counts(100)")
	s.WantCount(1, "fleet_failures WHERE kind = 'host' AND name = '127.0.0.1:9'")
}
