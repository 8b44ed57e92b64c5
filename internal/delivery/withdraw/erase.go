package withdraw

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/store"
)

// Text shorter than this, such as "1", would be found everywhere, and identifies nobody.
const shortestMention = 4

// eraseQuotations removes the payloads' text and subjects from broadcasts, the audit log, mail and reasons.
func (b Batch) eraseQuotations(ctx context.Context, q *store.Queries) error {
	if err := q.Later().BeginRedacting(ctx); err != nil {
		return err
	}
	if err := b.eraseBroadcasts(ctx, q); err != nil {
		return err
	}
	if err := b.eraseSearches(ctx, q); err != nil {
		return err
	}
	quoted, err := q.ListFilterErrorsInMail(ctx, b.EventIDs)
	if err != nil {
		return err
	}
	for _, text := range quoted {
		if err := q.Later().EraseFromMail(ctx, text); err != nil {
			return err
		}
	}
	last, err := q.ListLastSubjects(ctx, b.EventIDs)
	if err != nil {
		return err
	}
	subjects := map[string][]string{}
	for _, row := range last {
		subjects[row.AccountID] = append(subjects[row.AccountID], row.Subject)
	}
	for accountID, some := range subjects {
		if err := eraseMentions(ctx, q, store.EraseMentionsParams{AccountID: accountID, AllWithdrawals: !b.OneOfMany}, some); err != nil {
			return err
		}
	}
	return nil
}

// erase removes the payloads, and the replies to them. The events go last, because the rest is found by them.
func (b Batch) erase(ctx context.Context, q *store.Queries, deliveryIDs []string) error {
	if err := q.Later().EraseSubjectsFromReasons(ctx, store.EraseSubjectsFromReasonsParams{EventIDs: b.EventIDs, Shortest: shortestMention}); err != nil {
		return err
	}
	if err := q.Later().EraseReplies(ctx, deliveryIDs); err != nil {
		return err
	}
	return q.Later().EraseEvents(ctx, b.EventIDs)
}

// eraseBroadcasts cancels the broadcasts that the events came from, since one that runs holds their payload.
func (b Batch) eraseBroadcasts(ctx context.Context, q *store.Queries) error {
	broadcastIDs, err := q.EraseBroadcastHashes(ctx, b.EventIDs)
	if err != nil || len(broadcastIDs) == 0 {
		return err
	}
	_, err = action.End(ctx, q, action.Cancelled, broadcastIDs...)
	return err
}

// eraseSearches finds, in the audit log, what staff searched for that is in these payloads.
func (b Batch) eraseSearches(ctx context.Context, q *store.Queries) error {
	logged, err := q.ListLoggedQueries(ctx, b.AccountIDs)
	if err != nil {
		return err
	}
	searches := store.EraseLoggedSearchesParams{EventIDs: b.EventIDs}
	for _, entry := range logged {
		_, query, _ := strings.Cut(entry.SubjectName, "?")
		values, _ := url.ParseQuery(query) // one that was cut short has its earlier values
		for word := range strings.FieldsSeq(values.Get("q")) {
			if word = strings.Trim(word, `"'#`); len(word) >= shortestMention && input.Storable(word) {
				searches.IDs, searches.AccountIDs, searches.Texts = append(searches.IDs, entry.ID), append(searches.AccountIDs, entry.AccountID), append(searches.Texts, word)
			}
		}
	}
	if len(searches.IDs) == 0 {
		return nil
	}
	return q.Later().EraseLoggedSearches(ctx, searches)
}

// EraseMentions removes a subject, as a whole word, from the reasons and the audit log of an account and of the installation.
func EraseMentions(ctx context.Context, q *store.Queries, accountID, subject string) error {
	return eraseMentions(ctx, q, store.EraseMentionsParams{AccountID: accountID, AllWithdrawals: true}, []string{subject})
}

func eraseMentions(ctx context.Context, q *store.Queries, where store.EraseMentionsParams, subjects []string) error {
	var spellings []string
	for _, subject := range subjects {
		if len(subject) >= shortestMention {
			spellings = append(spellings, regexp.QuoteMeta(subject), regexp.QuoteMeta(url.QueryEscape(subject)))
		}
	}
	if len(spellings) == 0 {
		return nil
	}
	if err := q.Later().BeginRedacting(ctx); err != nil {
		return err
	}
	where.Pattern = `(?<![[:alnum:]_])(?:` + strings.Join(spellings, "|") + `)(?![[:alnum:]_])`
	return q.Later().EraseMentions(ctx, where)
}
