// Package account stores the operator's customers and the users who log in to them.
package account

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/base/metadata"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/store"
)

// MaxNameBytes is the length of the longest name.
const MaxNameBytes = 255

const (
	maxAlertEmails = 20
	maxLabelBytes  = 40
)

// OperatorID is the account whose events are Waybill's alerts to the operator.
const OperatorID = auth.OperatorAccount

var validID = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

var errBeingDeleted = fault.Conflict("this account is still being deleted; its id is free when that has finished")

// Account is one customer of the operator.
type Account struct {
	ID          string
	Name        string
	AlertEmails []string
	Label       string
	// Metadata is for the operator. Customers never see it.
	Metadata map[string]string
	// RequireTOTP keeps out members who log in with a password alone.
	RequireTOTP bool
	Plan
	CreatedAt time.Time
	// Alias is its id in Svix before an import, and UID is its uid under /svix. Resolve finds it by either, and either may be empty.
	Alias, UID string
	// EventsDeletedUntil is when the newest event that its own retention has deleted was published.
	EventsDeletedUntil *time.Time
	Catalog            Catalog
	SupportAccess      consent.Setting
}

func fromRow(row store.Account) Account {
	return Account{
		row.ID, row.Name, row.AlertEmails, row.Label, metadata.Decode(row.Metadata), row.RequireTOTP, planOf(row), row.CreatedAt,
		*cmp.Or(row.Alias, new("")), uidOf(row.ID, row.UID), row.EventsDeletedUntil, Catalog{row.Version, row.Features, row.Hide}, consent.Setting(row.SupportAccess),
	}
}

// Fields is an account as typed. What is nil stays as it is.
type Fields struct {
	Name        string
	AlertEmails []string
	Label       *string
	Metadata    map[string]string
	// Alias and UID, if empty, are removed.
	Alias, UID *string
	Catalog    CatalogChange
	PlanChange
}

// Put is Save with only a name and alert addresses.
func Put(ctx context.Context, db *store.DB, op auth.Operator, id, name string, alertEmails []string) (Account, bool, error) {
	return Save(ctx, db, op, id, Fields{Name: name, AlertEmails: alertEmails})
}

// Save creates an account or changes it, and reports whether it is new.
func Save(ctx context.Context, db *store.DB, op auth.Operator, id string, typed Fields) (saved Account, created bool, err error) {
	params, err := typed.clean(op, id)
	if err != nil {
		return Account{}, false, err
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		saved, created, err = typed.save(ctx, q, op, params)
		return err
	})
	if err != nil {
		return Account{}, false, err
	}
	return saved, created, nil
}

func checkID(op auth.Operator, id string) error {
	if err := op.CheckAccount(id); err != nil {
		return err
	}
	switch {
	case !validID.MatchString(id):
		return fault.Invalid("account", `an id has 1 to 128 letters, digits, "_", "-" and "."`)
	case id == OperatorID, strings.Trim(id, ".") == "": // "." and ".." cannot be put in a URL
		return fault.Invalid("account", "the id %q is reserved", id)
	}
	return nil
}

func (f Fields) clean(op auth.Operator, id string) (store.PutAccountParams, error) {
	name, nameErr := input.Line("name", f.Name, MaxNameBytes)
	emails, emailsErr := cleanEmails(f.AlertEmails)
	label, labelErr := input.OptionalLine("label", *cmp.Or(f.Label, new("")), maxLabelBytes)
	encodedMetadata, metadataErr := metadata.Encode(f.Metadata)
	params := store.PutAccountParams{ID: id, Name: name, AlertEmails: emails, Metadata: encodedMetadata}
	if f.Label != nil {
		params.Label = &label
	}
	return params, cmp.Or(checkID(op, id), nameErr, emailsErr, labelErr, metadataErr, f.check(op))
}

func (f Fields) save(ctx context.Context, q *store.Queries, op auth.Operator, params store.PutAccountParams) (saved Account, created bool, err error) {
	if err := refuseOthersName(ctx, q, params.ID); err != nil {
		return saved, false, err
	}
	before, err := q.GetAccount(ctx, params.ID)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return saved, false, fmt.Errorf("reading the account: %w", err)
	}
	row, err := q.PutAccount(ctx, params)
	if errors.Is(err, pgx.ErrNoRows) {
		return saved, false, errBeingDeleted
	}
	if err != nil {
		return saved, false, fmt.Errorf("saving the account: %w", err)
	}
	renamed, err := f.setNames(ctx, q, op, params.ID, before)
	if err != nil {
		return saved, false, err
	}
	if saved, err = f.apply(ctx, q, op, params.ID); err != nil {
		return saved, false, err
	}
	if err := f.Catalog.save(ctx, q, op, &saved); err != nil {
		return saved, false, err
	}
	if !renamed && row.Name == before.Name && slices.Equal(row.AlertEmails, before.AlertEmails) && row.Label == before.Label && bytes.Equal(row.Metadata, before.Metadata) {
		return saved, row.Created, nil
	}
	detail := slices.Clone(params.AlertEmails)
	if row.Label != before.Label {
		detail = append(detail, "label: "+cmp.Or(row.Label, "none"))
	}
	return saved, row.Created, audit.RecordAs(ctx, q, op.Who(), params.ID, audit.Note{Action: audit.SavedAccount, SubjectName: params.Name, Detail: strings.Join(detail, ", ")})
}

// SetAlertEmails replaces the addresses that the account's alerts are mailed to. A
// form passes the version of the addresses that it showed.
func SetAlertEmails(ctx context.Context, db *store.DB, scope auth.Scope, typed []string, opened ...version.Version) error {
	emails, err := cleanEmails(append([]string{}, typed...))
	if err := cmp.Or(scope.Require(auth.EditAlerts), err); err != nil {
		return err
	}
	return writeLocked(ctx, db, scope.Account(), func(q *store.Queries) error {
		was, err := q.GetAccount(ctx, scope.Account())
		if err != nil {
			return fmt.Errorf("reading the account: %w", err)
		}
		if version.Undoes(version.Of(emails...), version.Of(was.AlertEmails...), opened...) {
			return fault.Stale("alert_emails", "these were changed after you opened the page, so nothing was saved")
		}
		if err := q.SetAlertEmails(ctx, store.SetAlertEmailsParams{ID: scope.Account(), AlertEmails: emails}); err != nil {
			return fmt.Errorf("saving the alert addresses: %w", err)
		}
		return audit.Record(ctx, q, scope, audit.Note{Action: audit.ChangedAlerts, Detail: cmp.Or(strings.Join(emails, ", "), "None")})
	})
}

func cleanEmails(typed []string) ([]string, error) {
	if len(typed) > maxAlertEmails {
		return nil, fault.Invalid("alert_emails", "has %d addresses; the limit is %d", len(typed), maxAlertEmails)
	}
	emails := typed[:0:0] // nil stays nil
	for _, entry := range typed {
		email, err := input.Email("alert_emails", entry)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(emails, email) {
			emails = append(emails, email)
		}
	}
	return emails, nil
}

// Get returns the scope's account.
func Get(ctx context.Context, db *store.DB, scope auth.Scope) (Account, error) {
	row, err := db.GetAccount(ctx, scope.Account())
	return fromRow(row), store.Missing(err, "account", scope.Account())
}

// List pages through the accounts that the key reaches.
func List(ctx context.Context, db *store.DB, op auth.Operator, page keyset.Request) (keyset.Page[Account], error) {
	if err := op.CheckAccount(op.Limit().Prefix); err != nil {
		return keyset.Page[Account]{}, err
	}
	return keyset.Fetch(page, func(w keyset.Window) ([]store.Account, error) {
		rows, err := db.ListAccounts(ctx, store.ListAccountsParams{Prefix: op.Limit().Prefix, BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows()})
		if err != nil {
			return nil, fmt.Errorf("listing accounts: %w", err)
		}
		return rows, nil
	}, func(row store.Account) (Account, keyset.Key) {
		return fromRow(row), keyset.At(row.CreatedAt, row.ID)
	})
}
