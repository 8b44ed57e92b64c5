package support

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
)

// Match is an event that a search found. It has no payload: to read one, staff give a reason and impersonate.
type Match struct {
	ID, Type  string
	Test      bool
	CreatedAt time.Time
	// Where says which part of the event holds the text.
	Where string
	Fared map[history.State]int64
}

// Matches is one step of a search in an account's events.
type Matches struct {
	Search history.Search
	// Only is set, and the rest is not, if the text names one thing by its id.
	Only *history.Found
	// Older were found by index, beyond the step's reach.
	Items, Older []Match
	// LookedBackTo is set if the step stopped short of the oldest event. Next goes on from there.
	LookedBackTo *time.Time
	Next         string
}

// SearchEvents is the customer's own search, for staff. The account's audit log gets the fact, and not the text.
// In an account that has not let them in it matches only ids, since a match would tell what a payload holds.
func SearchEvents(ctx context.Context, db *store.DB, by auth.Staff, scope auth.Scope, text string, request keyset.Request) (Matches, error) {
	closed, err := consent.IsClosed(ctx, db, by, scope.Account())
	if err != nil {
		return Matches{}, err
	}
	var r history.Results
	if closed {
		r, err = history.SearchIDs(ctx, db, scope, text)
	} else {
		r, err = history.SearchEvents(ctx, db, scope, history.EventFilter{Text: text}, request)
	}
	if err != nil {
		return Matches{}, err
	}
	if err := audit.RecordSearch(ctx, db, scope, by.ID(), request.Cursor != ""); err != nil {
		return Matches{}, err
	}
	place := placeFinder(r.Search.Terms)
	match := func(e history.Event) Match { return Match{e.ID, e.Type, e.Test, e.CreatedAt, place(e), r.Fared[e.ID]} }
	return Matches{r.Search, r.Only, each.Map(r.Items, match), each.Map(r.Older, match), r.LookedBackTo, r.Next}, nil
}

// placeFinder tells order 10482 from order 104821, which staff cannot do without the payload.
func placeFinder(terms []string) func(history.Event) string {
	anyTerm := "(?:" + strings.Join(each.Map(terms, regexp.QuoteMeta), "|") + ")"
	anywhere := regexp.MustCompile("(?i)" + anyTerm)
	wholeWord := regexp.MustCompile(`(?i)(?:^|[^\pL\pN])` + anyTerm + `(?:$|[^\pL\pN])`)
	is := func(name *string) bool {
		return name != nil && slices.ContainsFunc(terms, func(term string) bool { return strings.EqualFold(term, *name) })
	}
	return func(e history.Event) string {
		switch {
		case is(e.WebhookID):
			return "It is the webhook id"
		case is(e.SvixEventID):
			return "It is the eventId"
		case is(e.IdempotencyKey):
			return "It is the idempotency key"
		case is(e.Subject):
			return "It is the subject"
		}
		switch payload := history.Readable(string(e.Payload)); {
		case wholeWord.MatchString(payload):
			return "In the payload"
		case anywhere.MatchString(payload):
			return "In the payload, inside a longer word or number"
		}
		return "In the payload, the type or an id"
	}
}
