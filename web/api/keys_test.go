package api_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type keyJSON struct {
	ID, Key, Role string
	ExpiresAt     *time.Time `json:"expires_at"`
	LastUsedAt    *time.Time `json:"last_used_at"`
}

// addKey makes a key of acme with more fields, such as `"role": "viewer"`, and a client that holds it.
func (s scene) addKey(fields ...string) (keyJSON, *site.Client) {
	s.t.Helper()
	body := "{" + strings.Join(append(fields, `"name": "A test"`), ", ") + "}"
	key := site.JSON[keyJSON](s.API.Do("POST", acme+"/keys", body).Want(201))
	return key, s.Visitor().WithKey(key.Key)
}

func TestKeyTakesItsRoleAndExpiryAsPeopleTypeThem(t *testing.T) {
	s := newScene(t)
	if key, _ := s.addKey(`"expires_at": null`); key.Role != "member" || key.ExpiresAt != nil || key.LastUsedAt != nil {
		t.Errorf("by default a key is %+v", key)
	}
	now, midsummer := time.Now(), time.Date(2099, 6, 30, 0, 0, 0, 0, time.UTC)
	for typed, want := range map[string]time.Time{
		" 2099-06-30 ": midsummer, "2099-06-30t02:00+02:00": midsummer, "2099-06-30 00:00:00 UTC": midsummer,
		"90d": now.Add(90 * 24 * time.Hour), "12 Hours": now.Add(12 * time.Hour), "6 months": now.UTC().AddDate(0, 6, 0), "1Y": now.UTC().AddDate(1, 0, 0),
	} {
		key, _ := s.addKey(`"role": " Viewer "`, `"expires_at": "`+typed+`"`)
		if key.Role != "viewer" || key.ExpiresAt.Sub(want).Abs() > time.Minute {
			t.Errorf("%q gives a %s key until %v, want %v", typed, key.Role, key.ExpiresAt, want)
		}
	}
	s.WantCount(3, "audit_log WHERE detail = 'As viewer. It expires at 00:00 UTC on 30 Jun 2099'")

	member, _ := s.addKey()
	foreign, _, err := apikey.OfAccount(s.DB, s.Account("other")).Create(t.Context(), "Theirs", apikey.Terms{Role: new("integration")})
	s.Must(err)
	for fields, cause := range map[string]string{
		`"role": "owner"`:                   "not one of member, viewer, integration",
		`"role": ""`:                        "not one of",
		`"expires_at": ""`:                  "neither a time",
		`"expires_at": "30/06/2099"`:        "neither a time",
		`"expires_at": "90"`:                "neither a time",
		`"expires_at": "2099-02-30"`:        "is not a time",
		`"expires_at": "2099-06-30T10:00"`:  "has no time zone",
		`"expires_at": "2020-01-01"`:        "must be in the future",
		`"expires_at": "0 days"`:            "must be in the future",
		`"expires_at": "999 years"`:         "within 100 years",
		`"replaces": "` + member.ID + `"`:   "one of this account's integration keys",
		`"replaces": "` + foreign.ID + `"`:  "one of this account's integration keys",
		`"replaces": "x", "role": "viewer"`: "only for the role integration",
		`"replaces": "key_\u0000"`:          "replaces",
	} {
		s.refuses(fields, 422, cause, func() site.Response { return s.API.Do("POST", acme+"/keys", `{"name": "Bad", `+fields+`}`) })
	}
}

func TestMeDescribesEveryKindOfKey(t *testing.T) {
	s := newScene(t)
	viewerKey, viewer := s.addKey(`"role": "viewer"`, `"expires_at": "2099-06-30"`)
	collectorKey, text, err := apikey.CreateLimited(t.Context(), s.DB, auth.CommandLine(), "Logs", auth.Limit{Only: auth.Audit})
	s.Must(err)
	for client, want := range map[*site.Client]string{
		s.API:                     `null,"name":null,"account_id":null,"role":null,"scope":"all","account_prefix":null,"expires_at":null`,
		viewer:                    `"` + viewerKey.ID + `","name":"A test","account_id":"acme","role":"viewer","scope":null,"account_prefix":null,"expires_at":"2099-06-30T00:00:00.000000Z"`,
		s.Visitor().WithKey(text): `"` + collectorKey.ID + `","name":"Logs","account_id":null,"role":null,"scope":"audit","account_prefix":null,"expires_at":null`,
	} {
		if got := strings.TrimSpace(client.Get(base + "/me").Want(200).Body); got != `{"id":`+want+"}" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestExpiredKeySaysSoAndStaysListed(t *testing.T) {
	s := newScene(t)
	key, client := s.addKey(`"expires_at": "1 hour"`)
	s.Exec("UPDATE api_keys SET expires_at = '2020-01-02 03:04:05Z'")
	s.refuses("an expired key", 401, "expired at 2020-01-02T03:04:05Z", func() site.Response { return client.Get(acme + "/events") })
	testenv.WantIn(t, "the refusal under /svix", client.Get("/svix/api/v1/app").Want(401).Body, "expired")
	testenv.WantIn(t, "the list", s.API.Get(acme+"/keys").Want(200).Body, key.ID, `"last_used_at":null`)
}

func TestBusyKeyIsWrittenOnceAMinute(t *testing.T) {
	s := newScene(t)
	s.Exec(`CREATE TABLE key_writes (id text);
		CREATE FUNCTION note_key_write() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO key_writes VALUES (new.id); RETURN new; END';
		CREATE TRIGGER noted AFTER UPDATE ON api_keys FOR EACH ROW WHEN (new.last_used_at > now() - interval '1 minute') EXECUTE FUNCTION note_key_write()`)
	_, text, err := apikey.CreateLimited(t.Context(), s.DB, auth.CommandLine(), "Publisher", auth.Limit{Only: auth.Publish})
	s.Must(err)
	publish := func() { s.Visitor().WithKey(text).Do("POST", acme+"/events", `{"type": "a", "payload": 1}`).Want(202) }
	for minute := 1; minute <= 2; minute++ {
		publish()
		testenv.Eventually(t, "the use to be recorded", func() bool { return s.Count("key_writes") == minute })
		var publishers sync.WaitGroup
		for range 50 {
			publishers.Go(publish)
		}
		publishers.Wait()
		// Another key's first use shows that a flush has followed those requests.
		other, client := s.addKey()
		client.Get(base + "/me").Want(200)
		testenv.Eventually(t, "a later flush", func() bool { return s.Count("key_writes WHERE id = $1", other.ID) == 1 })
		if listed := site.JSON[struct{ Data []keyJSON }](s.API.Get(acme + "/keys")).Data[0]; listed.LastUsedAt == nil {
			t.Errorf("the list has %+v", listed)
		}
		s.Exec(fmt.Sprintf("DELETE FROM key_writes WHERE id = '%s'; UPDATE api_keys SET last_used_at = now() - interval '61 seconds'", other.ID))
		s.WantCount(minute, "key_writes")
	}
}
