package withdraw

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// Text shorter than this, such as "1", would be found everywhere, and identifies nobody.
	shortestMention = 4
	// startLength is how many characters of each subject go into the expression that finds the candidate rows.
	startLength = 6
)

// ordinary matches a subject that is one word or a short number. Outside its own account it is more likely a ticket's number, or just a word.
var ordinary = regexp.MustCompile(`^(?:\pL+|\d{1,8})$`)

// eraseMentions removes each account's subjects, as whole words, from its reasons and its audit log, and from those of the installation.
func eraseMentions(ctx context.Context, q *store.Queries, byAccount map[string][]string, allWithdrawals bool) error {
	var all []string
	for _, accountID := range slices.Sorted(maps.Keys(byAccount)) { // in one order, so that two erasures do not deadlock
		all = append(all, byAccount[accountID]...)
		spellings, starts := spell(byAccount[accountID])
		if len(spellings) == 0 {
			continue
		}
		where := store.EraseMentionsInAccountParams{AccountID: accountID, Subjects: spellings, Starts: starts, AllWithdrawals: allWithdrawals}
		if err := q.Later().EraseMentionsInAccount(ctx, where); err != nil {
			return err
		}
	}
	spellings, starts := spell(slices.DeleteFunc(all, ordinary.MatchString))
	if len(spellings) == 0 {
		return nil
	}
	return q.Later().EraseSharedMentions(ctx, store.EraseSharedMentionsParams{Subjects: spellings, Starts: starts})
}

// spell gives the subjects as they are and as a logged address has them, and an expression for their starts.
// The longest come first, so that erasing "Anna" does not leave half of "Anna Lee".
func spell(subjects []string) (spellings []string, starts string) {
	for _, subject := range subjects {
		if len(subject) >= shortestMention {
			spellings = append(spellings, subject, url.QueryEscape(subject), url.PathEscape(subject))
		}
	}
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	spellings = slices.Compact(spellings)
	quoted := each.Map(spellings, func(s string) string { return regexp.QuoteMeta(fmt.Sprintf("%.*s", startLength, s)) })
	slices.Sort(quoted)
	return spellings, strings.Join(slices.Compact(quoted), "|")
}
