package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/store"
)

// patience says when a snapshot is too old: after idle in any case, and after busy
// once that many transactions have passed. If its start is unknown, the count decides.
type patience struct {
	idle, busy   time.Duration
	transactions int64
}

var defaultPatience = patience{idle: 5 * time.Minute, busy: 30 * time.Second, transactions: 10_000}

// checkVacuum names the oldest thing that keeps dead rows alive. Each send leaves
// some in the queue, and every claim has to step over those that vacuum must keep.
func checkVacuum(ctx context.Context, db *store.DB, p patience) error {
	blockers, err := db.ListVacuumBlockers(ctx)
	if err != nil {
		return fmt.Errorf("looking for old transactions: %w", err)
	}
	if len(blockers) == 0 {
		return nil
	}
	// Only the oldest is judged, because later snapshots inherit its age.
	oldest := blockers[0]
	open, known := store.Seconds(oldest.SecondsOpen), oldest.SecondsOpen >= 0
	far := oldest.Behind >= p.transactions
	if tooOld := open >= p.idle || far && (!known || open >= p.busy); !tooOld {
		return nil
	}
	age := fmt.Sprintf("is %d transactions behind", oldest.Behind)
	if known {
		age += " after " + timetext.Span(open)
	}
	who, cure := describeBlocker(oldest)
	return fmt.Errorf("%s %s, so vacuum cannot remove the queue's dead rows and delivery slows down; %s", who, age, cure)
}

func describeBlocker(b store.ListVacuumBlockersRow) (who, cure string) {
	switch b.Kind {
	case "prepared":
		return "the prepared transaction " + b.Name,
			fmt.Sprintf("in the database %s, run COMMIT PREPARED %[2]s or ROLLBACK PREPARED %[2]s", b.Detail, b.Name)
	case "slot":
		return "the replication slot " + b.Name,
			fmt.Sprintf("end the long query on its standby or, if that standby is gone, run SELECT pg_drop_replication_slot(%s)", b.Name)
	case "standby":
		return fmt.Sprintf("a standby (pid %s, %s)", b.Name, b.Detail), "end the long query on it, or turn its hot_standby_feedback off"
	}
	return fmt.Sprintf("a transaction (pid %s, %s)", b.Name, b.Detail), fmt.Sprintf("let it finish, or end it with SELECT pg_terminate_backend(%s)", b.Name)
}
