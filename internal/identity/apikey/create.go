package apikey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Terms are a new key's, as typed. Nil is the default. Empty is refused, so that an
// unset shell variable does not make a key that does more, or lasts longer, than was meant.
type Terms struct {
	// Role and Replaces are for an account's key. Replaces is the id of an integration key, whose endpoints the new one inherits.
	Role, Replaces *string
	// Expires is a time, a length of time from now, or "never".
	Expires *string
}

// CreateLimited makes an operator key with a limit, which may be the zero Limit.
func CreateLimited(ctx context.Context, db *store.DB, by auth.Staff, name string, limit auth.Limit, terms ...Terms) (key Key, secret string, err error) {
	keys := OfOperator(db, by)
	keys.limit = limit
	return keys.Create(ctx, name, terms...)
}

// Create makes a key, and returns it with its secret text.
func (s Set) Create(ctx context.Context, name string, terms ...Terms) (key Key, secret string, err error) {
	name, err = input.Line("name", name, 255)
	if err := cmp.Or(s.refusal, s.createRefusal, err); err != nil {
		return key, "", err
	}
	secret, hash := auth.NewKey(s.limit)
	row := store.CreateKeyParams{
		ID: id.Key.New(), AccountID: s.account, Name: name, KeyHash: hash, Ending: secret[len(secret)-4:],
		CreatedBy: cmp.Or(s.actor.Address(), s.actor.Name), CreatedByPerson: s.actor.Address() != "",
	}
	err = s.db.Write(ctx, func(q *store.Queries) error {
		detail, err := s.setTerms(ctx, q, &row, cmp.Or(terms...))
		if err != nil {
			return err
		}
		saved, err := q.CreateKey(ctx, row)
		if err != nil {
			return fmt.Errorf("saving the API key: %w", err)
		}
		key = fromRow(saved)
		return s.log(ctx, q, audit.Note{Action: audit.CreatedKey, SubjectID: key.ID, SubjectName: name, Detail: detail})
	})
	if err != nil {
		return Key{}, "", err
	}
	return key, secret, nil
}

// setTerms fills in what the key may do and until when, and says what is not the default.
func (s Set) setTerms(ctx context.Context, q *store.Queries, row *store.CreateKeyParams, terms Terms) (detail string, err error) {
	if s.account == nil {
		row.Scope, row.AccountPrefix = new(s.limit.Scope()), s.limit.Prefix
		if s.limit.Set() {
			detail = "It may " + s.limit.String()
		}
	} else if detail, err = setRole(ctx, q, row, terms); err != nil {
		return "", err
	}
	if terms.Expires == nil {
		return detail, nil
	}
	now, err := q.Now(ctx)
	if err != nil {
		return "", fmt.Errorf("reading the database's clock: %w", err)
	}
	if row.ExpiresAt, err = parseExpiry(*terms.Expires, now); row.ExpiresAt == nil {
		return detail, err
	}
	row.WarnAt = warningTime(now, row.ExpiresAt)
	if row.IntegrationID != nil {
		row.CutOffAt = row.ExpiresAt
	}
	return strings.TrimPrefix(detail+". It expires at "+timetext.Minute(*row.ExpiresAt), ". "), nil
}

func setRole(ctx context.Context, q *store.Queries, row *store.CreateKeyParams, terms Terms) (detail string, err error) {
	role := auth.MemberKey
	if terms.Replaces != nil {
		role = auth.IntegrationKey
	}
	if terms.Role != nil {
		if role, err = auth.ParseKeyRole(*terms.Role); err != nil {
			return "", err
		}
	}
	row.Role = new(string(role))
	switch {
	case terms.Replaces != nil && role != auth.IntegrationKey:
		return "", fault.Invalid("replaces", "is only for the role integration; a %s key sees every endpoint", role)
	case terms.Replaces != nil:
		return inherit(ctx, q, row, *terms.Replaces)
	case role == auth.IntegrationKey:
		row.IntegrationID = &row.ID
	case role == auth.MemberKey:
		return "", nil
	}
	return "As " + string(role), nil
}

func inherit(ctx context.Context, q *store.Queries, row *store.CreateKeyParams, typedID string) (detail string, err error) {
	replacedID, err := input.OptionalLine("replaces", id.Clean(typedID), 255)
	if err != nil {
		return "", err
	}
	replaced, err := q.GetReplacedKey(ctx, store.GetReplacedKeyParams{AccountID: *row.AccountID, ID: replacedID})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("reading the key to replace: %w", err)
	}
	if replaced.IntegrationID == nil {
		return "", fault.Invalid("replaces", "must be the id of one of this account's integration keys, present or revoked")
	}
	row.IntegrationID = replaced.IntegrationID
	return "As integration, with the endpoints of the key " + replaced.Name, nil
}
