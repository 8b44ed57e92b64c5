package api_test

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type auditPage struct {
	Data []struct {
		ID, Action  string
		SubjectName string `json:"subject_name"`
	}
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more"`
}

// collector follows a log, and keeps its cursor.
type collector struct {
	client       *site.Client
	path, cursor string
}

// poll returns the subjects' names of the entries that are new.
func (c *collector) poll() (names []string) {
	for more := true; more; {
		page := site.JSON[auditPage](c.client.Get(c.path + "&cursor=" + c.cursor).Want(200))
		for _, entry := range page.Data {
			names = append(names, entry.SubjectName)
		}
		c.cursor, more = page.NextCursor, page.HasMore
	}
	return names
}

func (s scene) wantPoll(c *collector, want ...string) {
	s.t.Helper()
	if got := c.poll(); !slices.Equal(got, want) {
		s.t.Errorf("%s gave %.200q, and not %.200q", c.path, got, want)
	}
}

func (s scene) note(q *store.Queries, name string) error {
	return audit.Record(s.t.Context(), q, s.scope, audit.Note{Action: audit.Replayed, SubjectName: name})
}

func TestAuditCursorGetsAnEntryThatCommitsLateAndDoesNotWaitForIt(t *testing.T) {
	s := newScene(t)
	all, own := &collector{client: s.API, path: base + "/audit?limit=2"}, &collector{client: s.API, path: acme + "/audit?limit=2"}
	all.poll()
	own.poll()
	s.Must(s.DB.Write(t.Context(), func(slow *store.Queries) error {
		s.Must(s.note(slow, "slow"))
		for _, name := range []string{"a", "b", "c"} {
			s.Must(s.note(s.DB.Queries, name))
		}
		s.wantPoll(all, "a", "b", "c")
		s.wantPoll(own, "a", "b", "c")
		return nil
	}))
	s.API.Do("PUT", base+"/accounts/other", `{"name": "Other"}`).Want(201)
	s.wantPoll(all, "slow", "Other")
	s.wantPoll(own, "slow")
	s.wantPoll(all)
}

func TestAuditCursorFromBeforeARestoreMissesNothingAfterIt(t *testing.T) {
	s := newScene(t)
	c := &collector{client: s.API, path: base + "/audit?"}
	c.poll()
	restore := testenv.Backup(t, s.DB)
	for range 5 {
		s.Must(s.note(s.DB.Queries, "lost"))
	}
	c.poll()
	restore()
	s.wantPoll(c)
	s.Must(s.note(s.DB.Queries, "after"))
	s.wantPoll(c, "after")
}

func TestAuditLogFromBeforeTheUpgradeComesOldestFirstWithinItsPeriod(t *testing.T) {
	s := newScene(t)
	s.Exec(`INSERT INTO audit_log (id, account_id, actor, actor_kind, reason, action, subject_id, subject_name, detail, created_at)
		SELECT 'log_' || md5(n::text), 'acme', 'a', 'key', '', 'replayed', '', n, '', '2020-01-01Z'::timestamptz + n * interval '1 hour' FROM generate_series(0, 2499) n`)
	var want []string
	for n := 50 * 24; n < 91*24; n++ {
		want = append(want, fmt.Sprint(n))
	}
	s.wantPoll(&collector{client: s.API, path: acme + "/audit?limit=250&since=2020-02-20&until=2020-04-01T00:00:00Z"}, want...)

	otherLists := site.JSON[auditPage](s.API.Get(base + "/retry-policies?limit=1")).NextCursor
	for query, field := range map[string]string{"cursor=x": "cursor", "cursor=" + otherLists: "cursor", "since=soon": "since", "since=2021-01-01&until=2020-01-01": "until"} {
		s.API.Get(base + "/audit?" + query).Want(422).WantBody(field)
	}
}

func TestAccountsOwnCallersGetNoMoreThanTheActivityPageShows(t *testing.T) {
	s := newScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Admin)
	sam.Get("/staff/accounts/acme").Want(200)
	sam.Impersonate("acme", `=HYPERLINK("x")`, auth.ReadMode)
	_, own, err := apikey.OfAccount(s.DB, s.scope).Create(t.Context(), "own")
	s.Must(err)
	_, collectors, err := apikey.CreateLimited(t.Context(), s.DB, auth.CommandLine(), "logs", auth.Limit{Only: auth.Audit})
	s.Must(err)

	download := s.Member(s.scope, "viewer@example.com", auth.Viewer).Get("/a/acme/activity/export").Want(200)
	for _, answer := range []site.Response{download, s.API.WithKey(own).Get(acme + "/audit").Want(200)} {
		if answer.WantBody("started a visit"); strings.Contains(answer.Body, "sam@example.com") || strings.Contains(answer.Body, "stf_") {
			t.Errorf("a customer learns more of staff than their names: %s", answer.Body)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(download.Body)).ReadAll()
	s.Must(err)
	if !slices.ContainsFunc(rows, func(row []string) bool { return row[8] == `'=HYPERLINK("x")` }) || len(rows) != 1+s.Count("audit_log WHERE account_id = 'acme'") {
		t.Errorf("the CSV has the rows %q", rows)
	}
	for _, answer := range []site.Response{sam.Get("/staff/audit/export"), s.API.WithKey(collectors).Get(base + "/audit"), s.API.WithKey(collectors).Get(acme + "/audit")} {
		answer.Want(200).WantBody("sam@example.com")
	}
}

func TestEmbeddedPageLoadsAreOneEntryUntilSomethingChanges(t *testing.T) {
	s := newScene(t, func(s *config.Settings) { s.EmbedOrigins = config.Origins{"https://app.example.com"} })
	before, entries := s.Count("audit_log"), 0
	load := func(role string, added int) {
		t.Helper()
		for range 3 {
			s.Visitor().Embed(s.API.PortalLink("acme", `{"email": "ann@example.com", "role": "`+role+`", "embed": true}`))
		}
		entries += added
		s.WantCount(before+entries, "audit_log")
	}
	load("viewer", 1)
	load("viewer", 0)
	load("owner", 1)
	load("viewer", 1)
	s.API.Do("DELETE", acme+"/people/ann@example.com", "").Want(200)
	load("viewer", 2)
	s.Exec("SET LOCAL waybill.redacting = on; UPDATE audit_log SET created_at = created_at - interval '12 hours'")
	load("viewer", 1)
	site.WantText(t, s.Staff("Sam", "sam@example.com", auth.Support).Get("/staff?q=ann@example.com"), "[data-account=acme]", "opened the portal")
}
