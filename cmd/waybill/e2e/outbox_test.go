package e2e_test

import (
	"slices"
	"testing"

	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestDoctorAndMetricsTellRowsThatWaitByThemselvesFromLateOnes(t *testing.T) {
	t.Parallel()
	company := testenv.EmptyDatabaseURL(t)
	testenv.Session(t, company, outbox.Schema, `INSERT INTO waybill_outbox (account, type, payload, created_at, error)
		SELECT 'acme', 'a', '1', now() - interval '5 minutes',
		       unnest(ARRAY['waiting for the account acme', 'waiting for the account acme', 'published, and kept until a standby has its event #1#2#3'])`)
	settings := slices.Concat(external(testenv.DatabaseURL(t), testenv.RedisURL(t)), []string{"WAYBILL_OUTBOX_URL=" + company, withMetrics})
	doctor := start(t, settings, "doctor")
	doctor.wait()
	testenv.WantIn(t, "the doctor's report", doctor.stdout.String(), "the outbox is on time", "the outbox has no refused rows", "does not exist yet: 2", "in case of a failover: 1")
	start(t, settings, "web").awaitMetrics("waybill_outbox_oldest_seconds 0", `waybill_outbox_rows{state="refused"} 0`,
		`waybill_outbox_rows{state="awaiting_account"} 2`, `waybill_outbox_rows{state="awaiting_standby"} 1`)
}
