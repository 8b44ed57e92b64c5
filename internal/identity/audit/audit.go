// Package audit keeps the append-only log of who did what. An entry is written
// in the transaction that makes its change, so neither exists without the other.
package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// System is the actor of what Waybill does by itself.
var System = auth.Actor{Name: "The system", Kind: auth.BySystem}

// Note is what happened, and to what. It never holds a secret.
type Note struct {
	Action Action
	// SubjectID may be empty. SubjectName is the subject's name at the time.
	SubjectID, SubjectName string
	Detail                 string
}

// Entry is one line of the log.
type Entry struct {
	ID string
	At time.Time
	// AccountID is empty for an entry about the installation.
	AccountID string
	Actor     auth.Actor
	Note
}

// ForCustomer leaves out what an account's Activity page does not show: the address and the id of a staff member,
// and which of the operator's keys let a visitor in.
func (e Entry) ForCustomer() Entry {
	e.Actor.Email = ""
	if id.Staff.Names(e.SubjectID) || e.Action == OpenedEmbedded {
		e.SubjectID = ""
	}
	return e
}

// Record logs what the scope's caller did in its account.
func Record(ctx context.Context, q *store.Queries, scope auth.Scope, note Note) error {
	return RecordAs(ctx, q, scope.Who(), scope.Account(), note)
}

// RecordAs is Record for an actor without a scope. accountID may be empty.
func RecordAs(ctx context.Context, q *store.Queries, actor auth.Actor, accountID string, note Note) error {
	row := store.InsertAuditEntryParams{
		ID: id.Entry.New(), Actor: actor.Name, ActorEmail: actor.Email, ActorKind: string(actor.Kind), Reason: actor.Reason,
		Action: string(note.Action), SubjectID: note.SubjectID, SubjectName: note.SubjectName, Detail: note.Detail,
	}
	if accountID != "" {
		row.AccountID = &accountID
	}
	if err := q.InsertAuditEntry(ctx, row); err != nil {
		return fmt.Errorf("writing %q to the audit log: %w", note.Action, err)
	}
	return nil
}

// RecordEmbeddedVisit logs that somebody opened the portal in a frame, with a link from an operator key. A frame needs
// a link for every page load, so a visit that is like their last one, within 12 hours, is not logged again.
func RecordEmbeddedVisit(ctx context.Context, q *store.Queries, accountID, email, keyID string, role auth.Role) error {
	err := q.InsertAuditEntryUnlessRepeated(ctx, store.InsertAuditEntryUnlessRepeatedParams{
		ID: id.Entry.New(), AccountID: accountID, Actor: email, ActorKind: string(auth.ByPerson), Action: string(OpenedEmbedded), SubjectID: keyID, Detail: "As " + string(role),
	})
	if err != nil {
		return fmt.Errorf("writing a visit to the audit log: %w", err)
	}
	return nil
}

// RecordInAccounts is RecordAs in each of many accounts.
func RecordInAccounts(ctx context.Context, q *store.Queries, actor auth.Actor, accountIDs []string, note Note) error {
	rows := store.InsertAuditEntryInAccountsParams{
		AccountIDs: accountIDs, Actor: actor.Name, ActorEmail: actor.Email, ActorKind: string(actor.Kind), Reason: actor.Reason,
		Action: string(note.Action), SubjectID: note.SubjectID, SubjectName: note.SubjectName, Detail: note.Detail,
	}
	for range accountIDs {
		rows.IDs = append(rows.IDs, id.Entry.New())
	}
	if err := q.InsertAuditEntryInAccounts(ctx, rows); err != nil {
		return fmt.Errorf("writing %q to the accounts' activity: %w", note.Action, err)
	}
	return nil
}

type unseenKey struct{}

// Unseen marks the context of a request whose answer's body is dropped, as a HEAD's is.
func Unseen(ctx context.Context) context.Context { return context.WithValue(ctx, unseenKey{}, true) }

// IsUnseen reports whether Unseen marked the context.
func IsUnseen(ctx context.Context) bool { return ctx.Value(unseenKey{}) != nil }

// RecordShown is Record for something that the caller is about to be shown.
func RecordShown(ctx context.Context, db *store.DB, scope auth.Scope, note Note) error {
	if IsUnseen(ctx) {
		return nil
	}
	return Record(ctx, db.Queries, scope, note)
}

// RecordView is RecordShown for a page view. A view that was logged in the last half
// hour is not logged again, so a page that refreshes itself counts once.
func RecordView(ctx context.Context, db *store.DB, scope auth.Scope, note Note) error {
	logged, err := db.HasRecentAuditEntry(ctx, store.HasRecentAuditEntryParams{
		AccountID: scope.Account(), SubjectID: note.SubjectID, Action: string(note.Action), SubjectName: note.SubjectName,
	})
	if err != nil {
		return fmt.Errorf("looking for a recent view in the audit log: %w", err)
	}
	if logged {
		return nil
	}
	return RecordShown(ctx, db, scope, note)
}

// RecordSearch logs that staff searched the account's events. It takes no text, for that is often a
// person's name, which an erasure could not find again. The further steps of a search count with its first.
func RecordSearch(ctx context.Context, db *store.DB, scope auth.Scope, subjectID string, continued bool) error {
	note := Note{Action: Searched, SubjectID: subjectID}
	if continued {
		return RecordView(ctx, db, scope, note)
	}
	return RecordShown(ctx, db, scope, note)
}

// ListAll pages through the entries of every account and of the installation.
func ListAll(ctx context.Context, db *store.DB, reader auth.Staff, request keyset.Request) (keyset.Page[Entry], error) {
	if err := reader.Require(auth.Admin); err != nil {
		return keyset.Page[Entry]{}, err
	}
	return keyset.Fetch(request, func(w keyset.Window) ([]store.AuditLog, error) {
		rows, err := db.ListAllAuditEntries(ctx, store.ListAllAuditEntriesParams{BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows()})
		if err != nil {
			return nil, fmt.Errorf("listing the audit log: %w", err)
		}
		return rows, nil
	}, listed)
}

// List pages through an account's entries, or those about one subject.
func List(ctx context.Context, db *store.DB, scope auth.Scope, subjectID string, request keyset.Request) (keyset.Page[Entry], error) {
	return keyset.Fetch(request, func(w keyset.Window) ([]store.AuditLog, error) {
		return store.ReadRows(ctx, db, "the account's audit log", (*store.Queries).ListAuditEntries, store.ListAuditEntriesParams{
			AccountID: scope.Account(), SubjectID: subjectID, BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
		})
	}, listed)
}

func listed(row store.AuditLog) (Entry, keyset.Key) {
	entry := Entry{
		ID: row.ID, At: row.CreatedAt, Actor: auth.Actor{Name: row.Actor, Kind: auth.ActorKind(row.ActorKind), Email: row.ActorEmail, Reason: row.Reason},
		Note: Note{Action(row.Action), row.SubjectID, row.SubjectName, row.Detail},
	}
	if row.AccountID != nil {
		entry.AccountID = *row.AccountID
	}
	return entry, keyset.At(row.CreatedAt, row.ID)
}

// Operate runs an operator's change to the installation, and logs it in the same transaction.
func Operate(ctx context.Context, db *store.DB, op auth.Operator, note Note, change func(*store.Queries) error) error {
	return db.Write(ctx, func(q *store.Queries) error {
		if err := change(q); err != nil {
			return err
		}
		return RecordAs(ctx, q, op.Who(), "", note)
	})
}
