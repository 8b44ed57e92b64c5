package bulk

import (
	"cmp"
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Request asks for an action, as typed.
type Request struct {
	Kind string
	// Period bounds when the events were published. Since is required.
	input.Period
	hold.Reach
	// Reason is shown to customers.
	Reason string
	// PerSecond is a recovery's pace for each endpoint. It is nil for the default.
	PerSecond *int
}

func (r Request) check(ctx context.Context, db *store.DB, by auth.Authority) (a Action, err error) {
	kind, kindErr := input.Choice("action", r.Kind, Withdraw, Recover, Erase)
	since, until, periodErr := r.Parse()
	reason, reasonErr := input.OptionalLine("reason", r.Reason, 500)
	if err := cmp.Or(by.Check(), kindErr, periodErr, reasonErr); err != nil {
		return a, err
	}
	a = Action{ID: id.BulkAction.New(), Kind: kind, Since: since, PerSecond: *cmp.Or(r.PerSecond, new(resend.DefaultPerSecond)), Reason: reason, By: by.Who()}
	if a.Until, err = db.Now(ctx); err != nil {
		return a, fmt.Errorf("reading the database's clock: %w", err)
	}
	switch {
	case since == nil:
		return a, fault.Invalid("since", "is required")
	case since.After(a.Until):
		return a, fault.Invalid("since", "is in the future; check its date and its time zone")
	case a.PerSecond < 1 || a.PerSecond > resend.MaxPerSecond:
		return a, fault.Invalid("per_second", "must be between 1 and %d", resend.MaxPerSecond)
	case until != nil && until.Before(a.Until):
		a.Until = *until
	}
	a.Reach, err = r.Clean(ctx, db.Queries)
	return a, err
}

// Preview is what a Request would do now. Its Action has no id.
type Preview struct {
	Action
	AccountsTouched int64
}

// Try previews an action, and changes nothing. It needs no reason.
func Try(ctx context.Context, db *store.DB, by auth.Authority, r Request) (p Preview, err error) {
	if p.Action, err = r.check(ctx, db, by); err != nil {
		return p, err
	}
	p.ID = ""
	err = db.Read(ctx, func(q *store.Queries) error {
		if p.Kind == Recover {
			counts, err := p.countDeliveries(ctx, q)
			p.Total, p.AccountsTouched = counts.Total, counts.Accounts
			return err
		}
		counts, err := q.CountBulkEvents(ctx, store.CountBulkEventsParams{Since: *p.Since, Until: p.Until, Patterns: eventtype.LikePatterns(p.EventTypes), Accounts: p.Accounts})
		if err != nil {
			return fmt.Errorf("counting the events: %w", err)
		}
		p.Total, p.AccountsTouched = counts.Total, counts.Accounts
		return nil
	})
	return p, err
}

// countDeliveries refuses a recovery that a hold would stop.
func (a Action) countDeliveries(ctx context.Context, q *store.Queries) (store.CountBulkDeliveriesRow, error) {
	counts, err := q.CountBulkDeliveries(ctx, store.CountBulkDeliveriesParams{Since: *a.Since, Until: a.Until, Patterns: eventtype.LikePatterns(a.EventTypes), Accounts: a.Accounts})
	if err != nil {
		return counts, fmt.Errorf("counting the deliveries: %w", err)
	}
	if counts.HeldBy != "" {
		return counts, fault.Conflict("the hold %s covers some of these deliveries; release it, or leave them out", counts.HeldBy)
	}
	return counts, nil
}

// Start begins an action.
func Start(ctx context.Context, db *store.DB, by auth.Authority, r Request) (Action, error) {
	a, err := r.check(ctx, db, by)
	if err != nil {
		return a, err
	}
	if a.Reason == "" {
		return a, fault.Invalid("reason", "is required; customers read it")
	}
	patterns := eventtype.LikePatterns(a.EventTypes)
	err = db.Write(ctx, func(q *store.Queries) (err error) {
		if a.Kind == Recover {
			if _, err := a.countDeliveries(ctx, q); err != nil {
				return err
			}
			if err := a.create(ctx, q); err != nil {
				return err
			}
			return q.InsertBulkRecoveries(ctx, store.InsertBulkRecoveriesParams{ActionID: a.ID, Since: *a.Since, Until: a.Until, Patterns: patterns, Accounts: a.Accounts})
		}
		events := store.InsertBulkEventsParams{ActionID: a.ID, Since: *a.Since, Until: a.Until, Patterns: patterns, Accounts: a.Accounts}
		if events.SourceIDs, err = a.stopBroadcasts(ctx, q); err != nil {
			return err
		}
		if a.Total, err = q.InsertBulkEvents(ctx, events); err != nil {
			return fmt.Errorf("listing the events: %w", err)
		}
		return a.create(ctx, q)
	})
	if err != nil {
		return a, err
	}
	return Get(ctx, db, by, a.ID)
}

// EraseSubject begins the erasure of an account's events that carry a subject. The subject itself is not stored.
func EraseSubject(ctx context.Context, db *store.DB, by auth.Authority, accountID, typedSubject string) (Action, error) {
	subject, err := input.Line("subject", typedSubject, publish.MaxSubjectBytes)
	if err := cmp.Or(by.Check(), err); err != nil {
		return Action{}, err
	}
	a := Action{ID: id.BulkAction.New(), Kind: Erase, Reach: hold.Reach{EventTypes: []string{}, Accounts: []string{accountID}}, Reason: withdraw.ErasureReason, By: by.Who()}
	err = db.Write(ctx, func(q *store.Queries) (err error) {
		if _, err := q.GetAccount(ctx, accountID); err != nil {
			return store.Missing(err, "account", accountID)
		}
		if a.Until, err = q.Now(ctx); err != nil {
			return fmt.Errorf("reading the database's clock: %w", err)
		}
		if a.Total, err = q.InsertBulkEventsOfSubject(ctx, store.InsertBulkEventsOfSubjectParams{ActionID: a.ID, AccountID: accountID, Subject: subject}); err != nil {
			return fmt.Errorf("listing the subject's events: %w", err)
		}
		if a.Total == 0 { // otherwise its mentions go with its last event
			if err := withdraw.EraseMentions(ctx, q, accountID, subject); err != nil {
				return fmt.Errorf("erasing the subject's mentions: %w", err)
			}
		}
		return a.create(ctx, q)
	})
	if err != nil {
		return a, err
	}
	return Get(ctx, db, by, a.ID)
}

func (a Action) create(ctx context.Context, q *store.Queries) error {
	err := q.CreateBulkAction(ctx, store.CreateBulkActionParams{
		ID: a.ID, Action: string(a.Kind), Since: a.Since, Until: a.Until, EventTypes: a.EventTypes, Accounts: a.Accounts, PerSecond: int32(a.PerSecond),
		Reason: a.Reason, Actor: a.By.Name, ActorEmail: a.By.Email, ActorKind: string(a.By.Kind), Total: a.Total,
	})
	if err != nil {
		return fmt.Errorf("saving the bulk action: %w", err)
	}
	note := a.note()
	a.By.Reason = a.Reason
	if a.Since != nil {
		note.SubjectName = a.String()
	} else {
		note.Detail = "In " + a.Accounts[0]
	}
	return audit.RecordAs(ctx, q, a.By, "", note)
}
