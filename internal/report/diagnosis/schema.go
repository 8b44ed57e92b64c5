package diagnosis

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/store"
)

// mismatchSample is how many of an account's mismatches are counted.
const mismatchSample = 100

// OfPayload has a finding if an event was accepted although it did not fit its schema.
func OfPayload(ctx context.Context, db *store.DB, scope auth.Scope, eventID string) (found []Finding, err error) {
	mismatches, err := db.ListEventMismatches(ctx, store.ListEventMismatchesParams{AccountID: scope.Account(), EventID: eventID})
	if err != nil {
		return nil, fmt.Errorf("reading the event's schema mismatch: %w", err)
	}
	for _, m := range mismatches {
		problem, err := mask.OpenQuote(ctx, db.Queries, scope, m.EventID, m.EventType, m.Problem)
		if err != nil {
			return nil, err
		}
		f := mismatchFinding(m, say("This event's payload did not fit our schema for {}.", code(m.EventType)))
		f.add(Cause, "{}. We accepted it all the same, so their handler may have failed on it.", code(problem))
		found = append(found, f)
	}
	return found, nil
}

// OfPayloads says which of an account's publishes did not fit their schemas since a time.
func OfPayloads(ctx context.Context, db *store.DB, scope auth.Scope, since time.Time) (found []Finding, err error) {
	rejected, err := db.ListAccountRejections(ctx, store.ListAccountRejectionsParams{AccountID: scope.Account(), Since: since})
	if err != nil {
		return nil, fmt.Errorf("counting the account's rejected publishes: %w", err)
	}
	if len(rejected) > 0 {
		found = append(found, ofRejections(rejected))
	}
	mismatches, err := db.ListAccountMismatches(ctx, store.ListAccountMismatchesParams{AccountID: scope.Account(), Since: since, RowLimit: mismatchSample})
	if err != nil {
		return nil, fmt.Errorf("listing the account's schema mismatches: %w", err)
	}
	if len(mismatches) == 0 {
		return found, nil
	}
	latest := mismatches[0]
	problem, err := mask.OpenQuote(ctx, db.Queries, scope, latest.EventID, latest.EventType, latest.Problem)
	if err != nil {
		return nil, err
	}
	f := mismatchFinding(latest, say("{} did not fit our schemas.", cappedEvents(int64(len(mismatches)), mismatchSample)))
	f.add(Cause, "In the latest, of type {} at {}, {}. We accepted it all the same, so their handler may have failed on it.",
		code(latest.EventType), minute(latest.CreatedAt), code(problem))
	return append(found, f), nil
}

func mismatchFinding(m store.SchemaMismatch, headline Text) Finding {
	return Finding{Kind: SchemaMismatch, Verdict: Ours, Step: Nothing, Subject: Subject{Kind: id.Event, ID: m.EventID}, Headline: headline}
}

// ofRejections takes the types with the latest first.
func ofRejections(rejected []store.ListAccountRejectionsRow) Finding {
	var total int64
	var types []string
	for _, r := range rejected {
		total, types = total+r.Rejections, append(types, r.EventType)
	}
	slices.Sort(types)
	f := Finding{
		Kind: SchemaRejected, Verdict: Ours, Step: Nothing, Subject: Subject{Kind: id.Event},
		Headline: say("Our schemas rejected {} for this account.", count(total, "publish", "publishes")),
	}
	f.add(Cause, "The latest was at {} ({}). A rejected publish makes no event, so nothing is sent unless our publisher mends it and tries again.",
		minute(rejected[0].LastAt), names(types))
	return f
}
