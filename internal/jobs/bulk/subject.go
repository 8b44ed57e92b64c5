package bulk

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// SubjectPreview is what the erasure of a subject would do. The subject itself is not stored.
type SubjectPreview struct {
	action.Action
	Subject string
	// Spellings are other subjects of the account that differ in letter case alone. Their events are left alone.
	Spellings []string
}

// TrySubject counts an account's events that carry a subject, and keeps the set for StartErasure.
// It refuses a subject that only letter case keeps from every event.
func TrySubject(ctx context.Context, db *store.DB, by auth.Authority, accountID, typedSubject string) (p SubjectPreview, err error) {
	err = action.Preview(ctx, db, "", func(q *store.Queries) error {
		p, err = countSubject(ctx, q, by, accountID, typedSubject)
		return err
	})
	return p, err
}

func countSubject(ctx context.Context, q *store.Queries, by auth.Authority, accountID, typedSubject string) (p SubjectPreview, err error) {
	p.Subject, err = input.Line("subject", typedSubject, publish.MaxSubjectBytes)
	if err := cmp.Or(by.Check(), err); err != nil {
		return p, err
	}
	if _, err := q.GetAccount(ctx, accountID); err != nil {
		return p, store.Missing(err, "account", accountID)
	}
	p.Action = action.Action{ID: id.BulkAction.New(), Kind: action.Erase, Until: time.Now(), Reach: hold.Reach{Accounts: []string{accountID}}}
	err = p.Count(ctx, q, version.Of(accountID), func() error {
		_, err := addEvents(ctx, q, &p.Action, store.ListEventsInActionParams{Subject: &p.Subject})
		return err
	})
	if err != nil {
		return p, err
	}
	if p.Spellings, err = q.ListSubjectSpellings(ctx, store.ListSubjectSpellingsParams{AccountID: accountID, Subject: p.Subject}); err != nil {
		return p, fmt.Errorf("looking for the subject in another letter case: %w", err)
	}
	if p.Total == 0 && len(p.Spellings) > 0 {
		return p, fault.Invalid("subject", "is on no event in that letter case, but %q is; nothing was erased", p.Spellings[0])
	}
	return p, nil
}

// StartErasure starts a preview from TrySubject. Starting it again returns its action.
func StartErasure(ctx context.Context, db *store.DB, by auth.Authority, accountID, previewID string) (action.Action, error) {
	return eraseSubject(ctx, db, by, func(q *store.Queries) (action.Action, error) {
		return action.TakePreview(ctx, q, "", previewID, action.Erase, version.Of(accountID))
	})
}

// EraseSubject is TrySubject and StartErasure in one.
func EraseSubject(ctx context.Context, db *store.DB, by auth.Authority, accountID, typedSubject string) (action.Action, error) {
	return eraseSubject(ctx, db, by, func(q *store.Queries) (action.Action, error) {
		p, err := countSubject(ctx, q, by, accountID, typedSubject)
		return p.Action, err
	})
}

func eraseSubject(ctx context.Context, db *store.DB, by auth.Authority, take func(*store.Queries) (action.Action, error)) (a action.Action, err error) {
	if err := by.Check(); err != nil {
		return a, err
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		if a, err = take(q); err != nil || a.State != action.Counted {
			return err
		}
		a.Reason, a.By = withdraw.ErasureReason, by.Who()
		return begin(ctx, q, &a)
	})
	if err != nil {
		return a, err
	}
	return Get(ctx, db, by, a.ID)
}
