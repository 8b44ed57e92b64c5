package doctor

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
)

// Outbox checks the operator's table, if there is one.
func (r *Report) Outbox(ctx context.Context, o *outbox.Outbox) {
	s := o.Status(ctx)
	if s == nil {
		return
	}
	if s.Problem != nil {
		r.Check("", fmt.Errorf("the outbox cannot be drained: %w", s.Problem))
		return
	}
	if s.Lock != nil {
		r.Check("", fmt.Errorf("rows of the outbox that are locked: %d. %s", s.Lock.Rows, s.Lock))
	} else {
		r.require(!s.Late(), fmt.Sprintf("the outbox is on time (%d rows waiting)", s.Waiting),
			"the outbox is %s behind; check that a worker is running with WAYBILL_OUTBOX_URL, and see its log", timetext.Span(s.Oldest))
	}
	r.require(s.Refused == 0, "the outbox has no refused rows",
		"rows of the outbox that were refused: %d; read their error column or /staff/publishing, then correct each and set its error to NULL, or delete it", s.Refused)
	r.noteIf(s.MayHideRows, "that holds for the rows that row security shows to the role in WAYBILL_OUTBOX_URL; "+
		"its policy has a condition, and a row that fails it would never be published; to be sure, "+outbox.RowSecurityCure)
	r.noteIf(s.AwaitingAccount > 0, fmt.Sprintf(
		"rows of the outbox whose account does not exist yet: %d; they go once it is made, and are refused after an hour; /staff/publishing lists them", s.AwaitingAccount))
	r.noteIf(s.AwaitingStandby > 0, fmt.Sprintf(
		"rows of the outbox that are published, and kept in case of a failover: %d; each goes once every standby is seen to have its event, or after %s",
		s.AwaitingStandby, timetext.Span(outbox.MaxStandbyLag)))
}
