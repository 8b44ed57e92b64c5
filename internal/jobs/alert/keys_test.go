package alert_test

import (
	"slices"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestEachKeyIsWarnedOfOnceBeforeItExpires(t *testing.T) {
	s := newScene(t)
	asked := rig.NewReceiver(t)
	s.Endpoint(s.alerts, asked.URL, endpoint.Fields{EventTypes: &[]string{"key.expiring"}})
	s.Exec("INSERT INTO staff (id, email, name, role, password_hash) VALUES ('1', 'admin@example.com', '', 'admin', '')")
	add := func(keys apikey.Set, name, life string) {
		_, _, err := keys.Create(t.Context(), name, apikey.Terms{Expires: &life})
		s.Must(err)
	}
	ours := apikey.OfAccount(s.DB, s.scope)
	add(ours, "Poller", "30 days")
	add(ours, "For one job", "1 hour")
	add(ours, "Lasting", "never")
	add(apikey.OfOperator(s.DB, auth.CommandLine()), "Publisher", "4 days")
	mailsAfter := func(passed string) int {
		s.Exec("UPDATE api_keys SET warn_at = warn_at - $1::interval, expires_at = expires_at - $1::interval", passed)
		s.runJobsInPairs()
		return len(s.box.Messages())
	}

	if early, halfway, later, lastWeek := mailsAfter("47 hours"), mailsAfter("2 hours"), mailsAfter("20 days"), mailsAfter("1 day"); early != 0 || halfway != 1 || later != 1 || lastWeek != 2 {
		t.Fatalf("the mails numbered %d, %d, %d and %d", early, halfway, later, lastWeek)
	}
	toAdmin, toAccount := s.box.Messages()[0], s.box.Messages()[1]
	if to := slices.Concat(toAdmin.To, toAccount.To); !slices.Equal(to, []string{"admin@example.com", "ops@example.com"}) {
		t.Errorf("they went to %v", to)
	}
	testenv.WantIn(t, "the admins' mail", toAdmin.Text, "The API key Publisher", "/staff/operator-keys")
	testenv.WantIn(t, "the account's mail", toAccount.Text, "The API key Poller", "No use of it has been recorded", "/a/acme/settings#keys")
	alerts := asked.Wait(2)
	testenv.WantIn(t, "the alerts", string(alerts[0].Body)+string(alerts[1].Body), `"account_id":null`, `"account_id":"acme"`)
	s.WantCount(2, "deliveries WHERE account_id = '_operator'")
	s.WantCount(1, "audit_log WHERE account_id = 'acme' AND action LIKE 'warned of the expiry%'")
}

func TestKeyWarningAdvisesOnlyWhatIsNeededAndOffered(t *testing.T) {
	s := newScene(t)
	keys, role := apikey.OfAccount(s.DB, s.scope), new("integration")
	warning := func(name string, replace bool) string {
		key, _, err := keys.Create(t.Context(), name, apikey.Terms{Expires: new("30 days"), Role: role})
		s.Must(err)
		if replace {
			_, _, err = keys.Create(t.Context(), name+" again", apikey.Terms{Role: role, Replaces: &key.ID})
			s.Must(err)
		}
		s.Exec("UPDATE api_keys SET warn_at = now() WHERE id = $1", key.ID)
		s.runJobsInPairs()
		return s.box.Messages()[len(s.box.Messages())-1].Text
	}
	testenv.WantIn(t, "the mail", warning("Replaced", true), "key Replaced", "its endpoints stay on")
	s.Exec("UPDATE accounts SET hide = '{keys}' WHERE id = 'acme'")
	testenv.WantIn(t, "the mail", warning("Alone", false), "key Alone", "they are disabled", "Only our support can make keys")
}
