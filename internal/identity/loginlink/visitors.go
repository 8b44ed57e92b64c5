package loginlink

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// MaxVisitors is how many visitors are listed.
const MaxVisitors = 200

// Visitor is an address that has come into an account through a portal link, and whose access has not been ended.
type Visitor struct {
	Email string
	// Role is the highest among their open sessions and their latest link.
	Role auth.Role
	// Sessions counts those that are open. It may be 0.
	Sessions int64
	LastSeen time.Time
}

// Visitors lists who comes into an account through portal links, those who are in now first.
func (l Links) Visitors(ctx context.Context, scope auth.Scope) ([]Visitor, error) {
	rows, err := l.DB.ListLinkVisitors(ctx, store.ListLinkVisitorsParams{AccountID: scope.Account(), RowLimit: MaxVisitors})
	if err != nil {
		return nil, fmt.Errorf("listing the visitors: %w", err)
	}
	visitors := make([]Visitor, len(rows))
	for i, row := range rows {
		visitors[i] = Visitor{row.Email, auth.Role(row.Role), row.Sessions, row.LastSeenAt}
	}
	return visitors, nil
}
