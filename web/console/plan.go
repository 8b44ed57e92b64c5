package console

import (
	"cmp"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/account"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) setPlan(req page.Request) error {
	limit := func(field string) int32 {
		const tooHigh = 1 << 30
		return int32(max(-1, min(tooHigh, *cmp.Or(page.WholeNumber(req.FormValue(field)), new(0)))))
	}
	change := account.PlanChange{
		Suspended:    new(req.FormValue("suspended") != ""),
		MaxEndpoints: new(limit("max_endpoints")), MaxInFlight: new(limit("max_in_flight")), RateLimit: new(limit("rate_limit_per_second")),
		RetentionDays: new(limit("event_retention_days")), LongestRetention: p.EventRetention,
	}
	refusal := account.SetPlan(req.Ctx, p.DB, req.Staff, req.Param("account"), change, req.OpenedAt())
	if !fault.Is(refusal, fault.KindStale) {
		return p.caseChanged(req, page.PlanSaved, refusal)
	}
	scope, err := req.Staff.Inspect(req.Ctx, p.DB, req.Param("account"))
	if err != nil {
		return err
	}
	saved, err := account.Get(req.Ctx, p.DB, scope)
	if err != nil {
		return err
	}
	req.Request().PostForm = views.PlanValues(change.Merged(saved.Plan, req.OpenedAt()), saved.Version())
	state := "not suspended"
	if saved.Suspended {
		state = "suspended"
	}
	limits := saved.Describe()
	if saved.RetentionDays > 0 {
		limits += ". " + saved.DescribeRetention()
	}
	return p.casePage(req, fault.Stale("", "%s. The account is now %s. %s. The form holds that change and yours: check it, and save again", refusal, state, limits))
}
