package withdraw

import (
	"context"

	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/store"
)

// eraseQuotations removes the payloads' text and subjects from broadcasts, the audit log and reasons.
func (b Batch) eraseQuotations(ctx context.Context, q *store.Queries) error {
	if err := q.Later().BeginRedacting(ctx); err != nil {
		return err
	}
	if err := b.eraseBroadcasts(ctx, q); err != nil {
		return err
	}
	last, err := q.ListLastSubjects(ctx, b.EventIDs)
	if err != nil {
		return err
	}
	subjects := map[string][]string{}
	for _, row := range last {
		subjects[row.AccountID] = append(subjects[row.AccountID], row.Subject)
	}
	return eraseMentions(ctx, q, subjects, !b.OneOfMany)
}

// erase removes the payloads, and the responses to them. The events go last, because the rest is found by them.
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
