package portal

import (
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) showSchedule(req page.Request) error {
	s := views.Schedule{Down: req.QueryParam("down")}
	own, err := account.Get(req.Ctx, p.DB, req.Scope)
	if err != nil {
		return err
	}
	s.Retention = p.retentionOf(own)
	if s.Policies, err = retrypolicy.InForce(req.Ctx, p.DB, req.Scope, p.Settings.DefaultPolicy); err != nil {
		return err
	}
	if s.Endpoints, err = p.Endpoints.All(req.Ctx, req.Scope); err != nil {
		return err
	}
	if strings.TrimSpace(s.Down) != "" {
		outage, err := input.Duration("down", s.Down, time.Minute, page.LongestOutage)
		if refused, status, ok := page.FormFault(err); ok {
			s.Form = refused
			return page.Render(req, status, views.SchedulePage(req.Page, s))
		}
		hosts, err := p.Endpoints.CallbackHosts(req.Ctx, req.Scope, keyset.Request{Limit: 1})
		if err != nil {
			return err
		}
		if s.Catalog, err = eventtype.Customer(req.Scope).Index(req.Ctx, p.DB); err != nil {
			return err
		}
		s.Outage, s.Callbacks = &outage, len(hosts.Items) > 0
	}
	return req.Show(views.SchedulePage(req.Page, s))
}

func (p *Pages) retentionOf(a account.Account) diagnosis.Retention {
	return diagnosis.Retention{Attempts: a.Keeps(p.Settings.AttemptRetention), Events: a.Keeps(p.Settings.EventRetention)}
}
