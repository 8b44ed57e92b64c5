package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) showSettings(req request) error { return p.settingsPage(req, views.Settings{}, nil) }

// settingsPage shows the settings with what an action has just made, or with its refusal.
func (p *portal) settingsPage(req request, s views.Settings, refusal error) error {
	form, status, ok := optionalFormFault(refusal)
	if !ok {
		return refusal
	}
	s.Form, s.Typed = form, req.Request().PostForm
	s.JustRemoved = slices.Contains([]notice{memberRemoved, visitorEnded}, notice(req.QueryParam("done")))
	var err error
	if s.Account, err = account.Get(req.ctx, p.DB, req.Scope); err != nil {
		return err
	}
	if s.Members, err = account.AllUsers(req.ctx, p.DB, req.Scope); err != nil {
		return err
	}
	if s.Recipients, err = account.AlertRecipients(req.ctx, p.DB, req.Scope); err != nil {
		return err
	}
	if s.Invitations, err = p.links.Invitations(req.ctx, req.Scope); err != nil {
		return err
	}
	if s.Visitors, err = p.links.Visitors(req.ctx, req.Scope); err != nil {
		return err
	}
	if req.Scope.May(auth.ManageKeys) {
		if s.Keys, err = apikey.OfAccount(p.DB, req.Scope).All(req.ctx); err != nil {
			return err
		}
	}
	return render(req, status, views.SettingsPage(req.Page, s))
}

func (p *portal) settingsChanged(req request, n notice, err error) error {
	if err != nil {
		return p.settingsPage(req, views.Settings{}, err)
	}
	return req.done(n, req.Link("settings"))
}

func (p *portal) setRole(req request) error {
	return p.settingsChanged(req, roleSaved, account.SetRole(req.ctx, p.DB, req.Scope, req.Param("id"), req.FormValue("role"), req.openedAt()))
}

func (p *portal) removeMember(req request) error {
	err := account.RemoveUser(req.ctx, p.DB, req.Scope, req.Param("id"))
	if err == nil && req.Param("id") == req.Person.UserID {
		return req.Redirect(http.StatusSeeOther, "/")
	}
	return p.settingsChanged(req, memberRemoved, err)
}

func (p *portal) invite(req request) error {
	// Checked before the limit, so that a viewer cannot use up the account's invitations.
	if err := req.Scope.Require(auth.Invite); err != nil {
		return err
	}
	if err := p.take(req, invitations.For(req.Scope.Account())); err != nil {
		return p.settingsPage(req, views.Settings{}, err)
	}
	link, err := p.links.Invite(req.ctx, req.Scope, req.FormValue("email"), req.FormValue("role"))
	if err != nil || link.Mailed {
		return p.settingsChanged(req, invitationMailed, err)
	}
	return p.settingsPage(req, views.Settings{NewInvitation: link}, nil)
}

func (p *portal) withdrawInvitation(req request) error {
	return p.settingsChanged(req, invitationWithdrawn, p.links.Withdraw(req.ctx, req.Scope, req.Param("id")))
}

func (p *portal) createKey(req request) error {
	_, key, err := apikey.OfAccount(p.DB, req.Scope).Create(req.ctx, req.FormValue("name"))
	return p.settingsPage(req, views.Settings{NewKey: key}, err)
}

func (p *portal) revokeKey(req request) error {
	return p.settingsChanged(req, keyRevoked, apikey.OfAccount(p.DB, req.Scope).Revoke(req.ctx, req.Param("id")))
}

func (p *portal) setAlerts(req request) error {
	emails := splitList(strings.ReplaceAll(req.FormValue("alert_emails"), ";", ","))
	refusal := account.SetAlertEmails(req.ctx, p.DB, req.Scope, emails, req.openedAt())
	if !fault.Is(refusal, fault.KindStale) {
		return p.settingsChanged(req, alertsSaved, refusal)
	}
	saved, err := account.Get(req.ctx, p.DB, req.Scope)
	if err != nil {
		return err
	}
	for i := range emails {
		emails[i], _ = input.Email("", emails[i]) // each has just been checked
	}
	form := req.Request().PostForm
	form.Set("alert_emails", strings.Join(version.Merge(emails, saved.AlertEmails, req.openedAt().Has), ", "))
	form.Set(views.VersionField, string(version.Of(saved.AlertEmails...)))
	return p.settingsPage(req, views.Settings{}, fault.Stale("alert_emails", "these were changed after you opened the page, so nothing was saved. The field now holds that change and yours: check it, and save again"))
}

func (p *portal) endVisitor(req request) error {
	email := req.FormValue("email")
	err := account.EndVisitor(req.ctx, p.DB, req.Scope, email)
	if err == nil && req.Person.ByLink() && input.Fold(email) == req.Person.Email {
		return req.Redirect(http.StatusSeeOther, req.Link())
	}
	return p.settingsChanged(req, visitorEnded, err)
}
