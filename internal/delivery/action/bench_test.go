package action_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// BenchmarkActions counts and starts each kind of action. One account has 100,000 failed
// deliveries and as many delivered ones, and 10,000 others have ten failed each. No worker runs.
//
//	go test ./internal/delivery/action -run '^$' -bench Actions -benchtime 1x
func BenchmarkActions(b *testing.B) {
	r, ctx := rig.New(b), b.Context()
	scope := r.Account("big")
	big := r.Endpoint(scope, "http://127.0.0.1:9/").ID
	r.Exec(`INSERT INTO accounts (id, name) SELECT 'a' || n, 'Sample' FROM generate_series(1, 10000) n;
		INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		SELECT 'ep_' || id, id, 'http://127.0.0.1:9/', '', '', '', '{}', 32, 'active', now(), now() FROM accounts WHERE name = 'Sample';
		INSERT INTO events (id, account_id, sequence, type, payload, created_at)
		SELECT 'evt_' || lpad((row_number() OVER ())::text, 26, '0'), p.account_id, n, 'a', '1', now() - interval '1 day' + n * interval '0.1 s'
		FROM endpoints p, generate_series(1, CASE p.account_id WHEN 'big' THEN 200000 ELSE 10 END) n;
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT 'dlv' || substr(e.id, 4), e.account_id, e.id, p.id, e.type, 1, e.created_at FROM events e JOIN endpoints p USING (account_id);
		SET session_replication_role = replica;
		INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, url, sent_at, duration_ms, status)
		SELECT 'att' || substr(d.id, 4), d.account_id, d.event_id, d.endpoint_id, d.id, 'replay', '', d.created_at, 1, CASE WHEN e.sequence > 100000 THEN 200 ELSE 500 END
		FROM deliveries d JOIN events e ON e.id = d.event_id;
		RESET session_replication_role; ANALYZE;
		INSERT INTO undelivered SELECT * FROM undelivered_source`)
	r.Exec("VACUUM ANALYZE")
	timed := func(name string, do func() error) {
		began := time.Now()
		r.Must(do())
		b.ReportMetric(time.Since(began).Seconds(), name+"-s")
	}

	timed("count-recovery-of-100k", func() error {
		_, err := resend.PreviewRecovery(ctx, r.DB, scope, big, resend.RecoveryRequest{Period: always})
		return err
	})
	timed("count-with-delivered-200k", func() error {
		_, err := resend.PreviewRecovery(ctx, r.DB, scope, big, resend.RecoveryRequest{Period: always, IncludeDelivered: true})
		return err
	})
	timed("count-replay-of-100k", func() error {
		_, err := resend.PreviewReplay(ctx, r.DB, scope, "", history.Matches(scope, history.DeliveryFilter{State: "failed"}))
		return err
	})
	for _, kind := range []string{"recover", "withdraw"} {
		request := bulk.Request{Kind: kind, Period: always, Reason: "A benchmark"}
		timed("count-"+kind+"-across", func() error {
			preview, err := bulk.Try(ctx, r.DB, r.Operator, request)
			request.PreviewID = preview.ID
			return err
		})
		timed("start-"+kind+"-across", func() error {
			_, err := bulk.Start(ctx, r.DB, r.Operator, request)
			return err
		})
		if kind == "recover" {
			timed("queue-10k-recoveries", func() error { return resend.ResumeRecoveries(ctx, r.DB) })
			timed("read-its-tally", func() error {
				_, err := bulk.Get(ctx, r.DB, r.Operator, request.PreviewID)
				return err
			})
		}
	}
	timed("withdraw-300k", func() error { return bulk.Runner{DB: r.DB, Wake: r.Waker.Wake}.Run(ctx) })
}
