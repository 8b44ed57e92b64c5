package staff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/access"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/sso"
	"github.com/waybill-project/waybill/internal/store"
)

// SignOn starts the session of somebody whom the identity provider has vouched for, and
// adds them to the staff at their first login. A login that has their address becomes theirs
// only if connecting is that login, which then loses its password; otherwise it is the zero Staff.
func SignOn(ctx context.Context, db *store.DB, who sso.Identity, connecting auth.Staff) (session string, err error) {
	var refusal error
	actor := auth.Actor{Name: who.Name, Kind: auth.ByStaff, Email: who.Email}
	err = db.Write(ctx, func(q *store.Queries) error {
		// The lock on the installation's row serializes first logins, which have no row of their own yet.
		if _, err := q.LockInstallation(ctx); err != nil {
			return fmt.Errorf("locking the installation: %w", err)
		}
		all, err := q.LockStaff(ctx)
		if err != nil {
			return fmt.Errorf("locking the staff: %w", err)
		}
		known := find(all, func(s store.Staff) bool {
			return s.OIDCSubject != nil && *s.OIDCIssuer == who.Issuer && *s.OIDCSubject == who.Subject
		})
		namesake := find(all, func(s store.Staff) bool { return s.Email == who.Email })
		if err := followGroups(ctx, q, known, who); err != nil {
			return err
		}
		if refusal = refuseSignOn(who, known, namesake, connecting); refusal != nil {
			return audit.RecordAs(ctx, q, actor, "", audit.Note{Action: audit.RefusedSignOn, SubjectID: known.ID, Detail: refusal.Error()})
		}
		saved := store.PutSingleSignOnStaffParams{
			ID: cmp.Or(known.ID, connecting.ID(), id.Staff.New()), Email: who.Email, Name: who.Name, Role: string(who.Role), Issuer: who.Issuer, Subject: who.Subject,
		}
		if known.ID != "" && namesake.ID != "" {
			saved.Email = known.Email // their new address may be another login's
		}
		note := audit.Note{Action: audit.SignedOn, SubjectID: saved.ID, Detail: "As " + saved.Role}
		if known.ID == "" && connecting.ID() != "" {
			note.Action = audit.ConnectedSignOn
			if err := dropPasswordLogin(ctx, q, saved.ID); err != nil {
				return err
			}
		}
		if err := q.PutSingleSignOnStaff(ctx, saved); err != nil {
			return fmt.Errorf("saving the staff member: %w", err)
		}
		if known.ID != "" && known.Email != saved.Email {
			if err := q.RenameOperatorKeysMaker(ctx, store.RenameOperatorKeysMakerParams{OldEmail: known.Email, NewEmail: saved.Email}); err != nil {
				return fmt.Errorf("moving their keys to their new address: %w", err)
			}
		}
		if session, err = auth.BeginStaff(ctx, q, saved.ID, "", auth.AllFactors); err != nil {
			return err
		}
		return audit.RecordAs(ctx, q, actor, "", note)
	})
	return session, cmp.Or(err, refusal)
}

// followGroups takes away what the provider no longer gives. known is zero at a first login.
// Somebody whose groups are unknown loses their sessions and no more, since the fault may pass.
func followGroups(ctx context.Context, q *store.Queries, known store.Staff, who sso.Identity) error {
	if known.ID == "" {
		return nil
	}
	if known.Role == string(auth.Admin) && who.Role != auth.Admin && !who.GroupsUnknown {
		if err := apikey.RevokeUnconfirmed(ctx, q, known.Email, *cmp.Or(known.SignedOnAt, &known.CreatedAt)); err != nil {
			return err
		}
	}
	switch {
	case who.Role == "" && !who.GroupsUnknown:
		return remove(ctx, q, audit.System, known, known.Email+", who is in no group that gives access")
	case who.Refusal != nil && string(who.Role) != known.Role:
		_, err := access.End(ctx, q, access.Staff(known.ID))
		return err
	}
	return nil
}

func find(all []store.Staff, matches func(store.Staff) bool) store.Staff {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return store.Staff{}
}

// refuseSignOn takes the login with this identity, and the one with this address. Either may be zero.
func refuseSignOn(who sso.Identity, known, namesake store.Staff, connecting auth.Staff) error {
	switch {
	case who.Refusal != nil:
		return who.Refusal
	case connecting.ID() != "" && namesake.ID != connecting.ID():
		return fault.Conflict("your identity provider logged you in as %s, and your login here is %s; the two must match", who.Email, connecting.Email)
	case known.ID != "", namesake.ID == "", connecting.ID() != "":
		return nil
	case namesake.OIDCSubject != nil:
		return fault.Conflict("another identity has the staff login of %s; an admin can remove it under Staff", who.Email)
	}
	return fault.Conflict("there is a staff login with a password for %s; log in with it and choose single sign-on under Your login, or have an admin remove it", who.Email)
}

func dropPasswordLogin(ctx context.Context, q *store.Queries, staffID string) error {
	if err := q.DeleteSecondFactor(ctx, staffID); err != nil {
		return fmt.Errorf("deleting the second factor: %w", err)
	}
	_, err := access.End(ctx, q, access.Staff(staffID))
	return err
}
