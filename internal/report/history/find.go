package history

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// shortestCutID is how much of an id, after its prefix, is looked up as the start of
	// one. That much is shared by the ids of one second, in all accounts, which bounds the scan.
	shortestCutID = 8
	// mostFound bounds what a lookup by index returns.
	mostFound = 20
)

var idInText = regexp.MustCompile(`(?i)\b(?:` +
	strings.Join([]string{string(id.Event), string(id.Delivery), string(id.Attempt), string(id.Endpoint), string(id.Recovery)}, "|") + `)[0-9a-z]+`)

// Found is the thing that an id leads to.
type Found struct {
	ID string
	// Callback is true for a host of callback URLs.
	Callback bool
}

// Find looks up the id in a text, such as a line of a log. It returns nil unless
// that leads to just one of the account's things. An attempt leads to its delivery.
func Find(ctx context.Context, db *store.DB, scope auth.Scope, typed string) (*Found, error) {
	found, err := findAll(ctx, db, scope, typed)
	if err != nil || len(found) != 1 {
		return nil, err
	}
	return &found[0], nil
}

// findAll lists what the id in a text may lead to, if it was cut off.
func findAll(ctx context.Context, db *store.DB, scope auth.Scope, typed string) (found []Found, err error) {
	first := id.Clean(cmp.Or(idInText.FindString(typed), typed))
	last := first
	if _, rest, _ := strings.Cut(first, "_"); len(rest) >= shortestCutID {
		last += "~" // sorts after every character of an id
	}
	asked := store.FindByIDParams{AccountID: scope.Account(), First: first, Last: last, RowLimit: mostFound}
	rows, err := store.ReadRows(ctx, db, "what an id leads to", (*store.Queries).FindByID, asked)
	for _, row := range rows {
		if !slices.Contains(found, Found(row)) {
			found = append(found, Found(row))
		}
	}
	return found, err
}
