package sealing_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/jobs/sealing"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// storePlain leaves events as the migration finds them. Every 400th has 1 MiB.
func storePlain(r *rig.Rig, events int) {
	r.Exec(fmt.Sprintf(`INSERT INTO events (id, account_id, sequence, type, payload, created_at)
		SELECT 'evt_' || lpad(n::text, 5, '0'), 'acme', n, 'a', convert_to(format('{"n":  %%s, "a": "é%%s"}', n, repeat('x', (n %% 400 = 0)::int << 20)), 'UTF8'), now()
		FROM generate_series(1, %d) n;
		INSERT INTO unsealed_events (before_id, total) VALUES ('evt_~', %[1]d)`, events))
}

func TestTwoWorkersSealEveryPayloadUnchangedAndTheDoctorShowsHowFarTheyAre(t *testing.T) {
	r, _ := rig.Acme(t)
	storePlain(r, 1300)
	before := rig.StoredEvents(t, r.DB, "true")
	diagnosis := func() string {
		var out strings.Builder
		(&doctor.Report{Out: &out}).Storage(t.Context(), r.DB)
		return out.String()
	}
	if more, err := sealing.Step(t.Context(), r.DB); !more || err != nil {
		t.Fatal(more, err)
	}
	testenv.WantIn(t, "the doctor", diagnosis(), "500 of about 1,300 are done")
	var workers errgroup.Group
	for range 2 {
		workers.Go(func() error { return sealing.Run(t.Context(), r.DB) })
	}
	r.Must(workers.Wait())
	r.Must(sealing.Run(t.Context(), r.DB))

	testenv.WantIn(t, "the doctor", diagnosis(), "every payload is encrypted")
	r.WantCount(0, "events WHERE payload IS NOT NULL")
	if !slices.Equal(rig.StoredEvents(t, r.DB, "true"), before) {
		t.Error("a payload has changed")
	}
	r.WantCount(1, "events e WHERE id = 'evt_00400' AND payload_size(e) = $1", len(before[399].Payload))
}

func TestSealingNeverBringsBackAnErasedPayload(t *testing.T) {
	r, _ := rig.Acme(t)
	storePlain(r, 600)
	erase := func(n int) error {
		return withdraw.Payload(t.Context(), r.DB, r.Waker.Wake, r.Operator, "acme", fmt.Sprintf("evt_%05d", n))
	}
	r.Must(erase(600))

	// An erasure has written its row, and has yet to commit.
	open := testenv.Session(t, r.DB.Pool.Config().ConnString(), "BEGIN", "SET LOCAL waybill.redacting = on",
		"INSERT INTO withdrawals (event_id, account_id, published_at, reason, erased_at) VALUES ('evt_00599', 'acme', now(), '', now())",
		"UPDATE events SET payload = 'null' WHERE id = 'evt_00599'")
	if more, err := sealing.Step(t.Context(), r.DB); !more || err != nil || r.Count("events WHERE payload IS NULL") > 0 {
		t.Fatalf("the batch did not give way: %v, %v", more, err)
	}
	testenv.Exec(t, open, "COMMIT")

	var both errgroup.Group
	both.Go(func() error { return sealing.Run(t.Context(), r.DB) })
	both.Go(func() error {
		for n := 590; n > 0; n -= 30 {
			if err := erase(n); err != nil {
				return err
			}
		}
		return nil
	})
	r.Must(both.Wait())
	r.WantCount(22, "events e JOIN withdrawals w ON w.event_id = e.id WHERE e.payload = 'null' AND e.payload_sealed IS NULL")
	r.WantCount(578, "events WHERE payload IS NULL")
}
