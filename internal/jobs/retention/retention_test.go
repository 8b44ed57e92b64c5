package retention_test

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const day = 24 * time.Hour

// scene is one account with one endpoint. Attempts are kept for 30 days, and events for 90.
type scene struct {
	*rig.Rig
	t        *testing.T
	scope    auth.Scope
	endpoint string
	receiver *rig.Receiver
}

func newScene(t *testing.T) scene {
	t.Helper()
	t.Parallel()
	s := scene{Rig: rig.New(t), t: t, receiver: rig.NewReceiver(t)}
	s.scope = s.Account("acme")
	s.endpoint = s.Endpoint(s.scope, s.receiver.URL).ID
	return s
}

func answered(status int, days int) rig.Past {
	return rig.Past{Status: status, Ago: time.Duration(days) * day}
}

func (s scene) past(days int, attempts ...rig.Past) string {
	s.t.Helper()
	return s.PublishPast(s.scope, s.endpoint, "a", "1", time.Duration(days)*day, attempts...)
}

// prune runs the jobs of two workers at once, and then of one, since either may have lost the pruning lock.
func (s scene) prune() {
	s.t.Helper()
	var both errgroup.Group
	for range 2 {
		both.Go(func() error { return s.Jobs().Once(s.t.Context()) })
	}
	s.Must(both.Wait())
	s.Must(s.Jobs().Once(s.t.Context()))
}

// rowsWith counts, for each table that has any, the rows that hold a text, plainly or as bytes.
func (s scene) rowsWith(text string) string {
	s.t.Helper()
	return testenv.Value[string](s.t, s.DB.Pool, `
		SELECT coalesce(string_agg(tablename || ':' || n, ' ' ORDER BY tablename), '') FROM pg_tables,
		LATERAL (SELECT (xpath('//n/text()', query_to_xml(format(
			'SELECT count(*) AS n FROM %I t WHERE strpos(t::text, %L) + strpos(t::text, %L) > 0',
			tablename, $1::text, encode(convert_to($1, 'UTF8'), 'hex')), true, false, '')))[1]::text AS n) found
		WHERE schemaname = 'public' AND n <> '0'`, text)
}

func TestAttemptsGoTogetherByTheNewestAndNeverWhileASendIsOwed(t *testing.T) {
	s := newScene(t)
	retrying, replaying := s.past(40, answered(500, 40)), s.past(40, answered(500, 40))
	s.Owe(retrying, 2)
	s.Must(resend.Replay(t.Context(), s.DB, s.Waker.Wake, s.scope, replaying))
	cases := []struct {
		name, id string
		state    history.State
		attempts int
	}{
		{"delivered long ago", s.past(40, answered(500, 40), answered(200, 31)), history.Expired, 0},
		{"failed long ago", s.past(40, answered(500, 40)), history.Expired, 0},
		{"interrupted long ago", s.past(40, rig.Past{Failure: attempt.Interrupted, Ago: 40 * day}), history.Expired, 0},
		{"skipped long ago", s.past(40), history.Expired, 0},
		{"skipped lately", s.past(29), history.Skipped, 0},
		{"tried again lately", s.past(40, answered(200, 40), answered(500, 29)), history.Delivered, 2},
		{"still retrying", retrying, history.Retrying, 1},
		{"being replayed", replaying, history.Failed, 1},
	}
	s.prune()
	for _, c := range cases {
		if d := s.Delivery(s.scope, c.id); d.State != c.state || len(d.Attempts) != c.attempts {
			t.Errorf("%s: it is %s with %d attempts, want %s with %d", c.name, d.State, len(d.Attempts), c.state, c.attempts)
		}
	}
	s.CheckCaches()
}

func TestExpiredEventsPayloadIsGoneFromEveryTableEvenBehindAPause(t *testing.T) {
	s := newScene(t)
	old := s.PublishPast(s.scope, s.endpoint, "a", `"past its time"`, 91*day, answered(500, 1))
	s.Owe(old, 2)
	s.PublishPast(s.scope, s.endpoint, "a", `"still kept"`, 89*day)
	s.SetStatus(s.scope, s.endpoint, endpoint.Paused)
	s.Exec("INSERT INTO exhausted_deliveries VALUES ($1)", old)
	s.prune()

	if left := s.rowsWith("past its time") + s.rowsWith(old); left != "" {
		t.Errorf("it is still in %s", left)
	}
	if kept := s.rowsWith("still kept"); kept != "events:1" {
		t.Errorf("the younger payload is in %q", kept)
	}
}

func TestEventWithARequestInFlightGoesOnceThatIsRecorded(t *testing.T) {
	s := newScene(t)
	hold, release := rig.Hold(200)
	s.receiver.Script(hold)
	s.Must(resend.Replay(t.Context(), s.DB, s.Waker.Wake, s.scope, s.past(91)))
	s.StartWorker()
	s.receiver.Wait(1)
	s.prune()
	release()
	s.WaitIdle()
	if n := s.Count("successes"); n != 1 {
		t.Errorf("%d successes were recorded", n)
	}
	s.prune()
	s.WantCount(0, "events")
}

func TestRecoveryWhoseEventsExpireFinishesWithTheRest(t *testing.T) {
	s := newScene(t)
	for range 60 {
		s.past(91, answered(500, 20))
	}
	s.Must(resend.Replay(t.Context(), s.DB, s.Waker.Wake, s.scope, s.past(92, answered(500, 20))))
	kept := s.past(10, answered(500, 10))
	run, err := resend.StartRecovery(t.Context(), s.DB, s.Waker.Wake, s.scope, s.endpoint,
		resend.RecoveryRequest{Period: input.Period{Since: "2020-01-01"}, PerSecond: new(10)})
	s.Must(err)
	s.prune()
	s.StartWorker()
	s.WaitState(s.scope, kept, history.Delivered)
	s.prune()

	run, err = resend.GetRecovery(t.Context(), s.DB, s.scope, run.ID)
	s.Must(err)
	if left := s.Count("action_members") + s.Count("recoveries WHERE ending IS NULL"); run.Remaining() != 0 || left > 0 || len(s.receiver.Requests()) != 1 {
		t.Errorf("the recovery is %+v, with %d rows left, after %d requests", run, left, len(s.receiver.Requests()))
	}
	s.CheckCaches()
}

// addMany writes events of one instant, each with a failed attempt at another.
func (s scene) addMany(name string, n, published, tried int) {
	s.t.Helper()
	s.Exec(`WITH e AS (
			INSERT INTO events (id, account_id, sequence, type, payload, created_at)
			SELECT $1::text || i, 'acme', hashtextextended($1 || i, 0), 'a', '1', now() - $3::interval FROM generate_series(1, $2::int) i RETURNING *
		), d AS (
			INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
			SELECT id, account_id, id, $5, type, 1, created_at FROM e RETURNING *
		)
		INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, url, sent_at, status, duration_ms)
		SELECT id, account_id, id, endpoint_id, id, 'automatic', 1, 10, '', now() - $4::interval, 500, 1 FROM d`,
		name, n, time.Duration(published)*day, time.Duration(tried)*day, s.endpoint)
}

func TestPruningGoesOnPastAWholeBatchThatMustStay(t *testing.T) {
	s := newScene(t)
	s.addMany("ancient", 600, 100, 20)
	s.addMany("owed", 600, 50, 50)
	s.addMany("old", 1200, 40, 40)
	s.Exec(`INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, due_at)
		SELECT account_id, id, endpoint_id, id, 'automatic', 2, now() FROM deliveries WHERE id LIKE 'owed%'`)
	s.Must(sendqueue.RebuildCaches(t.Context(), s.DB.Queries))
	s.prune()

	for from, want := range map[string]int{
		"events": 1800, "attempts": 600, "attempts WHERE id LIKE 'owed%'": 600, "delivery_states WHERE state = 'expired'": 1200,
	} {
		s.WantCount(want, from)
	}
	s.CheckCaches()
}

func TestDeletedEndpointGoesWithItsLastEvent(t *testing.T) {
	s := newScene(t)
	s.past(91, answered(200, 91))
	s.SetStatus(s.scope, s.endpoint, endpoint.Deleted)
	s.prune()
	if left := s.rowsWith(s.endpoint); !strings.HasPrefix(left, "audit_log:") || strings.Contains(left, " ") {
		t.Errorf("it is still in %s", left)
	}
}

func TestExpiredSessionsAndLinksGo(t *testing.T) {
	s := newScene(t)
	s.Exec(`INSERT INTO sessions (token_hash, account_id, email, role, idle_limit, last_seen_at, expires_at) VALUES
		('1', 'acme', 'live', 'owner', '1 hour', now(), now() + '1 hour'),
		('2', 'acme', 'idle', 'owner', '1 hour', now() - interval '2 hours', now() + '1 hour'),
		('3', 'acme', 'over', 'owner', '1 hour', now(), now())`)
	s.Exec(`INSERT INTO tokens (id, token_hash, purpose, email, next, made_by, expires_at) VALUES
		('1', '1', 'reset', 'live', '', '', now() + '1 hour'), ('2', '2', 'reset', 'over', '', '', now())`)
	s.prune()
	for _, table := range []string{"sessions", "tokens"} {
		if all, live := s.Count(table), s.Count(table+" WHERE email = 'live'"); all != 1 || live != 1 {
			t.Errorf("%s has %d rows, %d of them live", table, all, live)
		}
	}
}
