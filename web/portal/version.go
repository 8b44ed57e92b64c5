package portal

import (
	"cmp"
	"slices"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/shape"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) compareVersions(req page.Request) error {
	return p.versionPage(req, req.QueryParam("to"), nil)
}

// versionPage compares the endpoint's version with the one that was typed, or else with the newest, or else with its former one.
func (p *Pages) versionPage(req page.Request, typed string, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	e, err := p.Endpoints.Get(req.Ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	former, formerErr := p.Endpoints.FormerVersion(req.Ctx, req.Scope, e.ID)
	calendar, own, err := account.Versions(req.Ctx, p.DB.Queries, req.Scope)
	if err := cmp.Or(formerErr, err); err != nil {
		return err
	}
	v := views.VersionChoice{Form: form, Versions: calendar.OfferedWith(own, e.Version), Former: former, EndsAt: calendar.EndOf(e.Version)}
	to := slices.Max(v.Versions)
	if to == e.Version && former != nil && slices.Contains(v.Versions, *former) {
		to = *former
	}
	if asked, err := shape.Parse("to", typed); typed != "" && err == nil && slices.Contains(v.Versions, asked) {
		to = asked
	}
	if v.Comparison, err = history.CompareVersions(req.Ctx, p.DB, req.Scope, e, calendar, to); err != nil {
		return err
	}
	if v.Tests, err = p.testsOf(req, e); err != nil {
		return err
	}
	if req.Scope.May(auth.EditEndpoints) {
		editable, err := p.Endpoints.Editable(req.Ctx, req.Scope, e.ID)
		if err != nil {
			return err
		}
		v.SettingsVersion = editable.SettingsVersion
	}
	return page.Render(req, status, views.VersionPage(req.Page, v))
}

func (p *Pages) changeVersion(req page.Request) error {
	to := req.FormValue("to")
	e, err := p.Endpoints.Update(req.Ctx, req.Scope, req.Param("id"), endpoint.Fields{Version: &to, SettingsVersion: req.OpenedAt()})
	if err != nil {
		return p.versionPage(req, to, err)
	}
	return req.Done(page.VersionChanged, req.Link("endpoints", e.ID, "version"))
}
