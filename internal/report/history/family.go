package history

import (
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/store"
)

// An account's types are listed up to mostTypesRead. Each of a family's, up to mostTypesMerged, costs an index scan.
const mostTypesRead, mostTypesMerged = 2000, 32

func isFamily(filter string) bool { return strings.HasSuffix(filter, "*") }

// typesIn lists the types that pass a filter, so that a rare one is found by index. It returns nil
// if there is no filter or they are too many. The caller then reads by time, and tests each row.
func typesIn(ctx context.Context, q *store.Queries, accountID, filter string) ([]string, error) {
	switch {
	case filter == "", filter == "*":
		return nil, nil
	case !isFamily(filter):
		return []string{filter}, nil
	}
	published, err := q.ListKnownEventTypes(ctx, store.ListKnownEventTypesParams{AccountID: accountID, PublishedOnly: true, RowLimit: mostTypesRead})
	if err != nil {
		return nil, fmt.Errorf("listing the account's event types: %w", err)
	}
	if len(published) == mostTypesRead {
		return nil, nil
	}
	family := []string{}
	for _, name := range published {
		if eventtype.Matches([]string{filter}, name) {
			family = append(family, name)
		}
	}
	if len(family) > mostTypesMerged {
		return nil, nil
	}
	return family, nil
}
