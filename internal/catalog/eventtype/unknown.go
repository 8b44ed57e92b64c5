package eventtype

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// maxTypos is how many letters a name may be off by, for a known one to be offered in its place.
const maxTypos = 2

// Unknown is a subscription that matches no type in the catalogue, and none of the account's events.
type Unknown struct {
	Name string
	// Meant is a known name or wildcard that is spelled nearly the same. It may be empty.
	Meant string
}

// FindUnknown returns the subscriptions that may be typing errors. With no type
// known at all, there is nothing to go by, and it returns none.
func FindUnknown(ctx context.Context, db *store.DB, scope auth.Scope, subscriptions []string) (unknown []Unknown, err error) {
	if len(subscriptions) == 0 {
		return nil, nil
	}
	const limit = 2000
	known, err := db.ListKnownEventTypes(ctx, store.ListKnownEventTypesParams{AccountID: scope.Account(), RowLimit: limit})
	if err != nil {
		return nil, fmt.Errorf("listing the known event types: %w", err)
	}
	if len(known) == 0 || len(known) >= limit { // a list that was cut short proves nothing either
		return nil, nil
	}
	const mostOffered = 10
	for _, pattern := range subscriptions {
		if slices.ContainsFunc(known, func(name string) bool { return Matches([]string{pattern}, name) }) {
			continue
		}
		u := Unknown{Name: pattern}
		if len(unknown) < mostOffered {
			u.Meant = Nearest(pattern, known)
		}
		unknown = append(unknown, u)
	}
	return unknown, nil
}

// Meant returns the name in the catalogue that is spelled nearly the same as a published one, or "".
func Meant(published string, catalog []Entry) (meant string) {
	fewest := maxTypos + 1
	for _, entry := range catalog {
		if typos := typosBetween(strings.ToLower(published), strings.ToLower(entry.Name)); typos < fewest {
			meant, fewest = entry.Name, typos
		}
	}
	return meant
}

// Family is the wildcard for a name's first part: invoice.* for invoice.paid. It is empty for a name in one part.
func Family(name string) string {
	if end := strings.IndexAny(name, separators); end >= 0 {
		return name[:end+1] + "*"
	}
	return ""
}

// Nearest returns the known name, in lower case, or its family, that is spelled nearly as a subscription is, or "".
func Nearest(pattern string, known []string) (meant string) {
	pattern = strings.ToLower(pattern)
	fewest := maxTypos + 1
	for _, name := range known {
		if Family(name) == pattern+".*" {
			return Family(name)
		}
		if strings.HasSuffix(pattern, "*") {
			name = Family(name)
		}
		if typos := typosBetween(pattern, name); typos < fewest {
			meant, fewest = name, typos
		}
	}
	return meant
}

// typosBetween is more than maxTypos if what was typed cannot be taken for the name.
func typosBetween(typed, name string) int {
	if max(len(name)-len(typed), len(typed)-len(name)) > maxTypos {
		return maxTypos + 1
	}
	if typos := editDistance(typed, name); typos < len(typed)/2 {
		return typos
	}
	return maxTypos + 1
}

// editDistance counts the bytes that must be added, removed or replaced to turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			replaced := diagonal
			if a[i] != b[j] {
				replaced++
			}
			diagonal, row[j+1] = row[j+1], min(replaced, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
