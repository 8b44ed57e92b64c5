package portal_test

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// export reads a CSV export, each row by the names of its columns.
func (s scene) export(path string) (rows []map[string]string) {
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(s.Owner.Get(path).Want(200).Body, "\ufeff"))).ReadAll()
	s.Must(err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestExportLeavesNullsEmptyAndTextAsText(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	s.PublishPast(s.Scope, orders, "-1+1", "1", 2*time.Hour)
	tried := s.PublishPast(s.Scope, orders, "=cmd()", "1", time.Hour, site.FailedAt(time.Hour), rig.Past{Failure: attempt.Interrupted, Ago: time.Minute})
	s.Exec(`INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, requested_by, url, sent_at, duration_ms, failure_kind, error)
		SELECT 'att_1', account_id, event_id, endpoint_id, id, 'automatic', 1, 10, '@ann', 'http://a.example/', now(), 0, 'tls', $2 FROM deliveries WHERE id = $1`,
		tried, " =1,\"two\"\n=3'; --")

	want := []map[string]string{
		{"event_type": "'=cmd()", "state": "failed", "status": "502", "failure_kind": "", "error": "", "number": "", "of": ""},
		{"status": "", "failure_kind": "interrupted", "duration_ms": ""},
		{"status": "", "duration_ms": "0", "number": "1", "of": "10", "requested_by": "'@ann", "error": "' =1,\"two\"\n=3'; --"},
		{"event_type": "'-1+1", "state": "skipped", "attempt_id": "", "sent_at": "", "status": "", "duration_ms": ""},
	}
	rows := s.export("/a/acme/deliveries/export")
	if len(rows) != len(want) {
		t.Fatalf("the export is %q", rows)
	}
	for i, cells := range want {
		for name, value := range cells {
			if got, known := rows[i][name]; !known || got != value {
				t.Errorf("row %d has %s %q, want %q", i, name, got, value)
			}
		}
	}
}

func TestListsExportIsThePlainOneAfterAByteOrderMark(t *testing.T) {
	s := newScene(t)
	s.PublishPast(s.Scope, s.Named("Orders"), "Zoë", "1", time.Hour)
	plain := s.Owner.Get("/a/acme/deliveries/export").Body
	marked := s.Owner.Get(s.Owner.Get("/a/acme/deliveries").Find("a[download]").AttrOr("href", "")).Body
	if !strings.HasPrefix(plain, "delivery_id,") || !strings.Contains(plain, ",Zoë,") || marked != "\xef\xbb\xbf"+plain {
		t.Errorf("the exports are %q and %q", plain, marked)
	}
}

func TestExportHoldsEveryPageOfTheFilteredListAndNothingElse(t *testing.T) {
	s := newScene(t)
	other := s.Account("other")
	s.Endpoint(other, s.Receiver.URL)
	s.Publish(other, "a", "1")
	for range 26 {
		s.Named("Orders")
	}
	for _, eventType := range strings.Fields("a a a a a b a a a a a") {
		s.Publish(s.Scope, eventType, "1")
	}
	older := s.Owner.Get(s.Owner.Get("/a/acme/deliveries?event_type=a&range=1h").Find("[rel=next]").AttrOr("href", ""))
	rows, seen := s.export(older.Find("a[download]").AttrOr("href", "")), map[string]bool{}
	for _, row := range rows {
		if row["event_type"] == "a" {
			seen[row["delivery_id"]] = true
		}
	}
	if len(rows) != 260 || len(seen) != 260 {
		t.Errorf("%d rows hold %d deliveries of the type, want 260", len(rows), len(seen))
	}
	if rows := s.export("/a/acme/deliveries/export?state=failed"); len(rows) > 0 {
		t.Errorf("nothing has failed, and the export is %q", rows)
	}
	for query, cause := range map[string]string{"state=lost": "is not one of", "cause=9000": "failure kind", "since=soon": "is not a time"} {
		page := s.Owner.Get("/a/acme/deliveries/export?" + query).Want(422)
		site.WantText(t, page, "main", cause)
		if h := page.Header; !strings.HasPrefix(h.Get("Content-Type"), "text/html") || h.Get("Content-Disposition") != "" {
			t.Errorf("%s is answered with %v", query, h)
		}
	}
}
