package portal

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/identity/throttle"
	"github.com/waybill-project/waybill/internal/identity/totp"
	"github.com/waybill-project/waybill/internal/report/usage"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) showSettings(req page.Request) error {
	return p.settingsPage(req, views.Settings{}, nil)
}

// settingsPage shows the settings with what an action has just made, or with its refusal.
func (p *Pages) settingsPage(req page.Request, s views.Settings, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	s.Form, s.Typed = form, req.Request().PostForm
	s.JustRemoved = slices.Contains([]page.Notice{page.MemberRemoved, page.VisitorEnded}, page.Notice(req.QueryParam("done")))
	var err error
	if s.Account, err = account.Get(req.Ctx, p.DB, req.Scope); err != nil {
		return err
	}
	s.Retention = p.retentionOf(s.Account)
	if s.Members, err = account.AllUsers(req.Ctx, p.DB, req.Scope); err != nil {
		return err
	}
	if s.Recipients, err = account.AlertRecipients(req.Ctx, p.DB, req.Scope); err != nil {
		return err
	}
	if s.AlertEndpoints, err = p.Endpoints.All(req.Ctx, req.Scope); err != nil {
		return err
	}
	s.AlertEndpoints = slices.DeleteFunc(s.AlertEndpoints, func(e endpoint.Endpoint) bool { return !e.Alerts })
	if s.Invitations, err = p.Links.Invitations(req.Ctx, req.Scope); err != nil {
		return err
	}
	if s.Visitors, err = p.Links.Visitors(req.Ctx, req.Scope); err != nil {
		return err
	}
	if req.Scope.May(auth.ManageKeys) {
		keys := apikey.OfAccount(p.DB, req.Scope)
		if s.Keys, err = keys.All(req.Ctx); err != nil {
			return err
		}
		if s.Integrations, err = keys.Integrations(req.Ctx); err != nil {
			return err
		}
	}
	return page.Render(req, status, views.SettingsPage(req.Page, s))
}

func (p *Pages) settingsChanged(req page.Request, n page.Notice, err error) error {
	if err != nil {
		return p.settingsPage(req, views.Settings{}, err)
	}
	return req.Done(n, req.Link("settings"))
}

func (p *Pages) setRole(req page.Request) error {
	return p.settingsChanged(req, page.RoleSaved, account.SetRole(req.Ctx, p.DB, req.Scope, req.Param("id"), req.FormValue("role"), req.OpenedAt()))
}

func (p *Pages) removeMember(req page.Request) error {
	err := account.RemoveUser(req.Ctx, p.DB, req.Scope, req.Param("id"))
	if err == nil && req.Param("id") == req.Person.UserID {
		return req.Redirect(http.StatusSeeOther, "/")
	}
	return p.settingsChanged(req, page.MemberRemoved, err)
}

var invitations = throttle.Rule{Name: "invitations", Limit: 100, Per: 24 * time.Hour}

func (p *Pages) invite(req page.Request) error {
	// Checked before the limit, so that a viewer cannot use up the account's invitations.
	if err := req.Scope.Require(auth.Invite); err != nil {
		return err
	}
	if err := page.TakeTry(req, p.Limiter, invitations.For(req.Scope.Account())); err != nil {
		return p.settingsPage(req, views.Settings{}, err)
	}
	link, err := p.Links.Invite(req.Ctx, req.Scope, req.FormValue("email"), req.FormValue("role"))
	if err != nil || link.Mailed {
		return p.settingsChanged(req, page.InvitationMailed, err)
	}
	req.ShowsSecret(link.ID, req.Link("settings"))
	return p.settingsPage(req, views.Settings{NewInvitation: link}, nil)
}

func (p *Pages) hasInvitation(req page.Request, id string) (bool, error) {
	open, err := p.Links.Invitations(req.Ctx, req.Scope)
	return slices.ContainsFunc(open, func(link loginlink.Link) bool { return link.ID == id }), err
}

func (p *Pages) withdrawInvitation(req page.Request) error {
	return p.settingsChanged(req, page.InvitationWithdrawn, p.Links.Withdraw(req.Ctx, req.Scope, req.Param("id")))
}

func (p *Pages) createKey(req page.Request) error {
	terms := apikey.Terms{Role: req.Given("role"), Expires: req.Given("expires_at")}
	if id.Key.Names(req.FormValue("role")) { // the one list offers the roles, and the keys to replace
		terms.Role, terms.Replaces = nil, terms.Role
	}
	made, key, err := apikey.OfAccount(p.DB, req.Scope).Create(req.Ctx, req.FormValue("name"), terms)
	req.ShowsSecret(made.ID, req.Link("settings"))
	return p.settingsPage(req, views.Settings{NewKey: key}, err)
}

func (p *Pages) hasKey(req page.Request, id string) (bool, error) {
	return apikey.OfAccount(p.DB, req.Scope).Has(req.Ctx, id)
}

func (p *Pages) revokeKey(req page.Request) error {
	disabled, err := endpoint.RevokeKey(req.Ctx, p.DB, req.Scope, req.Param("id"))
	if disabled > 0 {
		return p.settingsChanged(req, page.IntegrationEnded, err)
	}
	return p.settingsChanged(req, page.KeyRevoked, err)
}

func (p *Pages) setAlerts(req page.Request) error {
	emails := page.SplitList(strings.ReplaceAll(req.FormValue("alert_emails"), ";", ","))
	refusal := account.SetAlertEmails(req.Ctx, p.DB, req.Scope, emails, req.OpenedAt())
	if !fault.Is(refusal, fault.KindStale) {
		return p.settingsChanged(req, page.AlertsSaved, refusal)
	}
	saved, err := account.Get(req.Ctx, p.DB, req.Scope)
	if err != nil {
		return err
	}
	for i := range emails {
		emails[i], _ = input.Email("", emails[i]) // each has just been checked
	}
	merged, holds := version.Merge(emails, saved.AlertEmails, req.OpenedAt().Has), "The field now holds that change and yours"
	if len(merged) == 0 && len(emails) > 0 && len(saved.AlertEmails) > 0 { // none would mean the owners, which neither person chose
		merged, holds = emails, "Alerts now go to "+strings.Join(saved.AlertEmails, ", ")+". Both changes together would leave no address, so the field holds yours alone"
	}
	form := req.Request().PostForm
	form.Set("alert_emails", strings.Join(merged, ", "))
	form.Set(ui.VersionField, string(version.Of(saved.AlertEmails...)))
	return p.settingsPage(req, views.Settings{}, fault.Stale("alert_emails", "these were changed after you opened the page, so nothing was saved. %s: check it, and save again", holds))
}

func (p *Pages) endVisitor(req page.Request) error {
	email := req.FormValue("email")
	err := account.EndVisitor(req.Ctx, p.DB, req.Scope, email)
	if err == nil && req.Person.ByLink() && input.FoldEmail(email) == req.Person.Email {
		return req.Redirect(http.StatusSeeOther, req.Link())
	}
	return p.settingsChanged(req, page.VisitorEnded, err)
}

func (p *Pages) showUsage(req page.Request) error {
	days, err := usage.OfAccount(p.DB, req.Scope, req.UsagePeriod()).List(req.Ctx, req.Paging())
	form, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	return page.Render(req, status, views.UsagePage(req.Page, form, req.QueryParams(), days))
}

func (p *Pages) exportUsage(req page.Request) error {
	report := usage.OfAccount(p.DB, req.Scope, req.UsagePeriod())
	return req.SendCSV("usage", func(to io.Writer) error { return report.Export(req.Ctx, to) })
}

func (p *Pages) requireTOTPOfMembers(req page.Request) error {
	return p.settingsChanged(req, page.RuleSaved, totp.RequireOfMembers(req.Ctx, p.DB, req.Scope, req.Person, req.FormValue("required") == "true"))
}
