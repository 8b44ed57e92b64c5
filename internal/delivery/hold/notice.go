package hold

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/store"
)

// Notice is a hold or a suspension, as a customer may see it.
type Notice struct {
	Suspension bool
	// Text may be empty.
	Text string
	// EventTypes is empty for all.
	EventTypes []string
}

// Notices are those on one account, a suspension first.
type Notices []Notice

// On returns the holds on an account.
func On(ctx context.Context, q *store.Queries, accountID string) (notices Notices, err error) {
	rows, err := q.ListHoldsOnAccount(ctx, accountID)
	if err != nil {
		return nil, fmt.Errorf("listing the account's holds: %w", err)
	}
	for _, row := range rows {
		notices = append(notices, Notice{row.Suspension, row.Notice, row.EventTypes})
	}
	return notices, nil
}

// Of returns a hold on the event type, or nil.
func (all Notices) Of(eventType string) *Notice {
	if i := slices.IndexFunc(all, func(n Notice) bool { return eventtype.Matches(n.EventTypes, eventType) }); i >= 0 {
		return &all[i]
	}
	return nil
}

// Refuse refuses a send that a person asked for, such as "replay", if its type is held.
func (all Notices) Refuse(eventType, verb string) error {
	switch n := all.Of(eventType); {
	case n == nil:
		return nil
	case n.Suspension:
		return fault.Conflict("this account is suspended, so you cannot %s; nothing is sent until that ends", verb)
	default:
		return fault.Conflict("we are holding %s, so you cannot %s until the hold ends", Reach{EventTypes: n.EventTypes}.Events(), verb)
	}
}
