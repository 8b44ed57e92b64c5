package web

import (
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/views"
)

const longestOutage = 366 * 24 * time.Hour

func (p *portal) showSchedule(req request) (err error) {
	s := views.Schedule{Down: req.QueryParam("down")}
	s.Retention = diagnosis.Retention{Attempts: p.Settings.AttemptRetention, Events: p.Settings.EventRetention}
	if s.Policies, err = retrypolicy.InForce(req.ctx, p.DB, req.Scope, p.Settings.DefaultPolicy); err != nil {
		return err
	}
	if s.Endpoints, err = p.endpoints.All(req.ctx, req.Scope); err != nil {
		return err
	}
	if strings.TrimSpace(s.Down) != "" {
		outage, err := input.Duration("down", s.Down, time.Minute, longestOutage)
		if refused, status, ok := formFault(err); ok {
			s.Form = refused
			return render(req, status, views.SchedulePage(req.Page, s))
		}
		s.Outage = &outage
	}
	return req.show(views.SchedulePage(req.Page, s))
}
