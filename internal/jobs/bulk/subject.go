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

// EveryAccount stands in place of an account's id, to erase a subject wherever it is.
const EveryAccount = ""

// accountsListed is how many accounts a SubjectPreview names.
const accountsListed = 100

// SubjectPreview is what the erasure of a subject would do. The subject itself is not stored.
type SubjectPreview struct {
	action.Action
	Subject string
	// Spellings are other subjects that differ in letter case alone. Their events are left alone.
	Spellings       []string
	AccountsTouched int64
	// ByAccount has the accounts with the most events. One subject may mean another person in each.
	ByAccount []AccountCount
}

// AccountCount is how many of an action's members are in one account.
type AccountCount = store.CountMembersByAccountRow

// TrySubject counts the events, of one account or of EveryAccount, that carry a subject, and keeps
// the set for EraseSubject. It refuses a subject that only letter case keeps from every event.
func TrySubject(ctx context.Context, db *store.DB, by auth.Authority, accountID, typedSubject string) (p SubjectPreview, err error) {
	err = action.Preview(ctx, db, "", func(q *store.Queries) error {
		if p, err = countSubject(ctx, q, by, accountID, typedSubject); err != nil {
			return err
		}
		if p.ByAccount, err = q.CountMembersByAccount(ctx, store.CountMembersByAccountParams{ActionID: p.ID, RowLimit: accountsListed}); err != nil {
			return fmt.Errorf("counting the subject's events by account: %w", err)
		}
		return nil
	})
	return p, err
}

func countSubject(ctx context.Context, q *store.Queries, by auth.Authority, accountID, typedSubject string) (p SubjectPreview, err error) {
	p.Subject, err = input.Line("subject", typedSubject, publish.MaxSubjectBytes)
	if err := cmp.Or(by.Check(), err); err != nil {
		return p, err
	}
	p.Action = action.Action{ID: id.BulkAction.New(), Kind: action.Erase, Until: time.Now(), Reach: hold.Reach{Accounts: []string{}}}
	if accountID != EveryAccount {
		if _, err := q.GetAccount(ctx, accountID); err != nil {
			return p, store.Missing(err, "account", accountID)
		}
		p.Accounts = []string{accountID}
	}
	err = p.Count(ctx, q, version.Of(accountID), func() (err error) {
		p.AccountsTouched, err = addEvents(ctx, q, &p.Action, store.ListEventsInActionParams{Subject: &p.Subject})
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

// EraseSubject starts a preview that TrySubject made for the same account and subject or, if
// previewID is empty, counts as it starts. Starting a preview again returns its action.
func EraseSubject(ctx context.Context, db *store.DB, by auth.Authority, accountID, typedSubject, previewID string) (a action.Action, err error) {
	if err := by.Check(); err != nil {
		return a, err
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		if a, err = takeSubject(ctx, q, by, accountID, typedSubject, previewID); err != nil || a.State != action.Counted {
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

func takeSubject(ctx context.Context, q *store.Queries, by auth.Authority, accountID, typedSubject, previewID string) (action.Action, error) {
	if previewID == "" {
		p, err := countSubject(ctx, q, by, accountID, typedSubject)
		return p.Action, err
	}
	subject, err := input.Line("subject", typedSubject, publish.MaxSubjectBytes)
	if err != nil {
		return action.Action{}, err
	}
	a, err := action.TakePreview(ctx, q, "", previewID, action.Erase, version.Of(accountID))
	if err != nil {
		return a, err
	}
	// Not even a digest of the subject is stored, so it is compared with the counted events.
	other, err := q.ActionHasOtherSubject(ctx, store.ActionHasOtherSubjectParams{ActionID: a.ID, Subject: subject})
	if err != nil {
		return a, fmt.Errorf("comparing the subject with its preview: %w", err)
	}
	if other {
		return a, action.ErrRecount
	}
	return a, nil
}

// Where names the accounts in which a subject is erased.
func Where(erasure action.Action) string {
	if len(erasure.Accounts) == 0 {
		return "all accounts"
	}
	return erasure.Accounts[0]
}
