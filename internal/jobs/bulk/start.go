package bulk

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/resend"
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
	// PerSecond is a recovery's rate for each endpoint. It is nil for the default.
	PerSecond *int
	// PreviewID names the preview whose set is to be acted on. Without it, the action counts as it starts.
	PreviewID string
}

// Preview is what a Request would do.
type Preview struct {
	action.Action
	AccountsTouched int64
	// Broadcasts counts the running ones that it would stop.
	Broadcasts int

	choice version.Version
}

func (r Request) check(ctx context.Context, db *store.DB, by auth.Authority) (p Preview, err error) {
	kind, kindErr := input.Choice("action", r.Kind, kinds...)
	reason, reasonErr := input.OptionalLine("reason", r.Reason, 500)
	perSecond, rateErr := resend.Rate(r.PerSecond)
	if err := cmp.Or(by.Check(), kindErr, reasonErr, rateErr); err != nil {
		return p, err
	}
	p.Action = action.Action{ID: id.BulkAction.New(), Kind: kind, PerSecond: perSecond, Reason: reason, By: by.Who()}
	period, err := p.Choose(ctx, db, r.Period)
	if err != nil {
		return p, err
	}
	p.Reach, err = r.Clean(ctx, db.Queries, false)
	p.choice = version.Of(period.Since, period.Until, strings.Join(p.EventTypes, "\n"), strings.Join(p.Accounts, "\n"))
	return p, err
}

// Try counts an action, and keeps the set for Start. It needs no reason.
func Try(ctx context.Context, db *store.DB, by auth.Authority, r Request) (Preview, error) {
	p, err := r.check(ctx, db, by)
	if err != nil {
		return p, err
	}
	err = action.Preview(ctx, db, "", func(q *store.Queries) error { return p.count(ctx, q) })
	return p, err
}

func (p *Preview) count(ctx context.Context, q *store.Queries) error {
	return p.Count(ctx, q, p.choice, func() error {
		if p.Kind == action.Recover {
			return p.addDeliveries(ctx, q)
		}
		covered, err := broadcastsOf(ctx, q, p.Action)
		if err != nil {
			return err
		}
		p.Broadcasts = len(covered.running)
		p.AccountsTouched, err = addEvents(ctx, q, &p.Action, store.ListEventsInActionParams{
			Since: p.Since, Until: p.Until, Patterns: eventtype.LikePatterns(p.EventTypes), SourceIDs: covered.sourceIDs,
		})
		return err
	})
}

// addDeliveries refuses a recovery that a hold would stop.
func (p *Preview) addDeliveries(ctx context.Context, q *store.Queries) error {
	held, err := resend.Add(ctx, q, &p.Action, resend.Offer{Since: p.Since, Until: p.Until, Patterns: eventtype.LikePatterns(p.EventTypes), Accounts: p.Accounts})
	if err != nil {
		return err
	}
	if held.Name != "" {
		return fault.Conflict("the hold %s covers some of these deliveries; release it, or leave them out", held.Name)
	}
	p.AccountsTouched, err = q.CountAccountsOfAction(ctx, p.ID)
	return err
}

// addEvents gives an action more members, and says in how many accounts they are.
func addEvents(ctx context.Context, q *store.Queries, a *action.Action, which store.ListEventsInActionParams) (accounts int64, err error) {
	which.ActionID, which.Listed, which.Accounts = a.ID, a.Total, a.Accounts
	added, err := q.ListEventsInAction(ctx, which)
	if err != nil {
		return 0, fmt.Errorf("listing the events: %w", err)
	}
	a.Total += added.Total
	return added.Accounts, nil
}

// Start begins an action. Once it returns, no event that a withdrawal or an erasure covers leaves. Starting a preview again returns its action.
func Start(ctx context.Context, db *store.DB, by auth.Authority, r Request) (action.Action, error) {
	p, err := r.check(ctx, db, by)
	if err != nil {
		return p.Action, err
	}
	if p.Reason == "" {
		return p.Action, fault.Invalid("reason", "is required; customers read it")
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		if err := p.take(ctx, q, r.PreviewID); err != nil || p.State != action.Counted {
			return err
		}
		return begin(ctx, q, &p.Action)
	})
	if err != nil {
		return p.Action, err
	}
	return Get(ctx, db, by, p.ID)
}

// take gives the action its members: those of a preview, or else those that match now.
func (p *Preview) take(ctx context.Context, q *store.Queries, previewID string) error {
	if previewID == "" {
		return p.count(ctx, q)
	}
	counted, err := action.TakePreview(ctx, q, "", previewID, p.Kind, p.choice)
	counted.PerSecond, counted.Reason, counted.By = p.PerSecond, p.Reason, p.By
	p.Action = counted
	return err
}

func begin(ctx context.Context, q *store.Queries, a *action.Action) (err error) {
	a.By.Reason = a.Reason
	entry := note(*a)
	if a.Since != nil {
		entry.SubjectName = a.String()
	} else {
		entry.Detail = "In " + Where(*a)
	}
	if err := audit.RecordAs(ctx, q.Later(), a.By, "", entry); err != nil {
		return err
	}
	if a.Kind == action.Recover {
		return beginRecoveries(ctx, q, a)
	}
	if err := stopBroadcasts(ctx, q, a); err != nil {
		return err
	}
	return a.Begin(ctx, q)
}

func beginRecoveries(ctx context.Context, q *store.Queries, a *action.Action) error {
	shares, err := resend.Begin(ctx, q, a)
	if err != nil {
		return err
	}
	for _, share := range shares {
		if err := share.Record(ctx, q, a.By); err != nil {
			return err
		}
	}
	return q.Later().NoteBulkRecoveries(ctx, a.ID)
}
