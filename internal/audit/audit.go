// Package audit keeps the append-only log of who did what. An entry is written
// in the transaction that makes its change, so neither exists without the other.
package audit

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/id"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// Action says what was done. Its value follows the actor's name in a sentence.
type Action string

// The actions. They are stored, so a value never changes.
const (
	AddedEndpoint     Action = "added the endpoint"
	ChangedEndpoint   Action = "changed the endpoint"
	PausedEndpoint    Action = "paused the endpoint"
	ResumedEndpoint   Action = "resumed the endpoint"
	DisabledEndpoint  Action = "disabled the endpoint"
	EnabledEndpoint   Action = "enabled the endpoint"
	DeletedEndpoint   Action = "deleted the endpoint"
	Dismissed         Action = "dismissed what was undelivered to the endpoint"
	SentTest          Action = "sent the test event"
	SentEvent         Action = "sent the event"
	Replayed          Action = "replayed"
	StartedRecovery   Action = "started a recovery of"
	CancelledRecovery Action = "cancelled a recovery of"
	CreatedKey        Action = "created the API key"
	RevokedKey        Action = "revoked the API key"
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

// Record logs what the scope's caller did in its account.
func Record(ctx context.Context, q *store.Queries, scope auth.Scope, note Note) error {
	return RecordAs(ctx, q, scope.Who(), scope.Account(), note)
}

// RecordAs is Record for an actor without a scope. accountID may be empty.
func RecordAs(ctx context.Context, q *store.Queries, actor auth.Actor, accountID string, note Note) error {
	row := store.InsertAuditEntryParams{
		ID: id.Entry.New(), Actor: actor.Name, ActorKind: string(actor.Kind), Reason: actor.Reason,
		Action: string(note.Action), SubjectID: note.SubjectID, SubjectName: note.SubjectName, Detail: note.Detail,
	}
	if accountID != "" {
		row.AccountID = &accountID
	}
	return q.InsertAuditEntry(ctx, row)
}

// List pages through an account's entries, or those about one subject.
func List(ctx context.Context, db *store.DB, scope auth.Scope, subjectID string, request keyset.Request) (page keyset.Page[Entry], err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		page, err = keyset.Fetch(request, func(w keyset.Window) ([]store.AuditLog, error) {
			return q.ListAuditEntries(ctx, store.ListAuditEntriesParams{
				AccountID: scope.Account(), SubjectID: subjectID, BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows(),
			})
		}, listed)
		return err
	})
	return page, err
}

func listed(row store.AuditLog) (Entry, keyset.Key) {
	entry := Entry{
		ID: row.ID, At: row.CreatedAt, Actor: auth.Actor{Name: row.Actor, Kind: auth.ActorKind(row.ActorKind), Reason: row.Reason},
		Note: Note{Action(row.Action), row.SubjectID, row.SubjectName, row.Detail},
	}
	if row.AccountID != nil {
		entry.AccountID = *row.AccountID
	}
	return entry, keyset.At(row.CreatedAt, row.ID)
}
