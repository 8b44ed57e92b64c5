package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/timetext"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/signature"
)

const (
	// DefaultOverlap is how long an old secret signs beside the new one.
	DefaultOverlap = 24 * time.Hour
	// LongestOverlap is the most that may be asked for.
	LongestOverlap = 30 * 24 * time.Hour
	maxOldSecrets  = 4
)

// Reveal returns an endpoint's signing secret, and logs that it was shown. Of a key it returns the public half, which anybody may read.
func (r Registry) Reveal(ctx context.Context, scope auth.Scope, id string) (string, error) {
	row, err := r.row(ctx, scope, id)
	if err != nil {
		return "", err
	}
	if public := signature.PublicKey(r.opened(row.ID, row.SecretSealed)); public != "" {
		return public, nil
	}
	if err := scope.Require(auth.RevealSecrets); err != nil {
		return "", err
	}
	if err := audit.RecordShown(ctx, r.DB, scope, audit.Note{Action: audit.RevealedSecret, SubjectID: row.ID, SubjectName: Name(row.Description, row.URL)}); err != nil {
		return "", err
	}
	return r.Box.Open(row.ID, row.SecretSealed)
}

// Signing is what a page needs to show a request.
type Signing struct {
	// Secret may be a private key, so it is only for signing. It is empty for a caller who may not reveal secrets. Custom headers are masked for all.
	Secret string
	Extras message.Extras
	// AWS has its secret masked. It is nil for a plain URL.
	AWS *credential.AWS
}

// Signing reads how an endpoint's or a callback host's requests are made now.
func (r Registry) Signing(ctx context.Context, scope auth.Scope, destinationID string) (s Signing, err error) {
	row, err := r.DB.GetDestination(ctx, store.GetDestinationParams{AccountID: scope.Account(), ID: destinationID})
	if errors.Is(err, pgx.ErrNoRows) {
		return s, nil // it was deleted, with its secrets
	}
	if err != nil {
		return s, fmt.Errorf("reading endpoint %s: %w", destinationID, err)
	}
	x, err := r.extras(row)
	s.Extras, s.AWS = x.Masked(), r.credentials(row).Masked().AWS
	if row.OAuth2Sealed != nil {
		s.Extras.Headers = append(s.Extras.Headers, message.Header{Name: "authorization", Value: "Bearer " + netpolicy.Masked})
	}
	if err != nil || !scope.May(auth.RevealSecrets) {
		s.Extras = message.Extras{Headers: s.Extras.Headers, SvixHeaders: x.SvixHeaders}
		return s, err
	}
	s.Secret, err = r.Box.Open(row.ID, row.SecretSealed)
	return s, err
}

// parseSecret takes any text where the legacy signature, the new one or else the stored one, uses the secret as text.
func (r Registry) parseSecret(row store.Endpoint, typed string, legacy *message.Legacy) (string, error) {
	x, err := r.extras(row)
	if err != nil {
		return "", err
	}
	none := &message.Legacy{}
	if input.Fold(cmp.Or(cmp.Or(legacy, none).Key, cmp.Or(x.Legacy, none).Key)) == message.TextKey {
		return signature.ParseText(typed)
	}
	return signature.ParseSecret(typed)
}

// Rotate gives an endpoint a new secret, and returns it as Reveal does. If typed is empty, one of the present scheme is made up.
// The old one signs beside it for the overlap. An overlap of zero ends every
// old secret now. A form passes the SecretVersion that it was opened at.
func (r Registry) Rotate(ctx context.Context, scope auth.Scope, endpointID, typed string, overlap time.Duration, opened ...version.Version) (secret string, err error) {
	err = r.change(ctx, scope, endpointID, func(q *store.Queries, row store.Endpoint) error {
		was := r.scheme(row)
		if secret, err = r.replaceSecret(ctx, q, &row, typed, overlap, opened...); err != nil {
			return err
		}
		if _, err := save(ctx, q, row); err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, note(audit.RotatedSecret, row, strings.Join(append(schemeChange(was, r.scheme(row)), overlapDetail(overlap)), "\n")))
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// replaceSecret changes the secrets in a locked row, which the caller saves.
func (r Registry) replaceSecret(ctx context.Context, q *store.Queries, row *store.Endpoint, typed string, overlap time.Duration, opened ...version.Version) (string, error) {
	if overlap < 0 || overlap > LongestOverlap {
		return "", fault.Invalid("overlap_seconds", "must be between 0 and %d, which is 30 days", int(LongestOverlap.Seconds()))
	}
	secret, secretErr := r.parseSecret(*row, cmp.Or(strings.TrimSpace(typed), r.scheme(*row).New()), nil)
	old, openErr := r.Box.Open(row.ID, row.SecretSealed)
	now, nowErr := q.Now(ctx)
	if err := cmp.Or(secretErr, openErr, nowErr); err != nil {
		return "", err
	}
	present := r.secretVersion(*row)
	row.SecretSealed = r.Box.Seal(row.ID, secret)
	if version.Undoes(r.secretVersion(*row), present, opened...) {
		return "", fault.Stale("", "the secret was replaced after you opened this page, and has not been rotated again. Go back to reveal the present one")
	}
	return signature.Shown(secret), r.editExtras(row, func(x *message.Extras) error {
		x.OldSecrets = x.Overlapping(now)
		if overlap == 0 {
			x.OldSecrets = nil
		} else if old != secret {
			x.OldSecrets = append(x.OldSecrets, message.OldSecret{Secret: old, Until: now.Add(overlap)})
		}
		if len(x.OldSecrets) > maxOldSecrets {
			return fault.Conflict("%d earlier secrets still sign, which is the limit; wait for an overlap to end, or rotate with none", maxOldSecrets)
		}
		return nil
	})
}

func overlapDetail(overlap time.Duration) string {
	if overlap == 0 {
		return "The old secret ended at once"
	}
	return "The old secret signs too, for " + timetext.Span(overlap)
}
